// Puts the page together. Every frame is painted from one clip and one time, and from nothing else.

import { Clip } from "./clip.js";
import { Clock } from "./clock.js";
import { Controls } from "./controls.js";
import { byId, complain, setAttribute, setText } from "./dom.js";
import { reducedMotion } from "./effects.js";
import { offerEpisodes, parametersText } from "./episodes.js";
import { Grid } from "./grid.js";
import { paintInterior } from "./interior.js";
import { linked } from "./link.js";
import { Log } from "./log.js";
import { Overlays } from "./overlays.js";
import { paintRoad } from "./road.js";
import { read, Shelf } from "./source.js";
import { Timeline } from "./timeline.js";
import { worldAt } from "./world.js";

class Viewer {
  #asked = false;
  #waiting = true;

  constructor(tools, about) {
    const repaint = () => this.#askForFrame();
    const onError = (error) => {
      this.clock.playing = false;
      this.controls.paint();
      complain(error);
    };
    this.about = about;
    this.tools = new Map(tools.map((tool) => [tool.name, tool]));
    this.clock = new Clock(about.from_ms, about.until_ms, repaint);
    this.clips = new Shelf({ size: 12, unpack: (messages) => new Clip(messages), onArrival: repaint, onError });
    this.overlays = new Overlays(tools);
    this.grid = new Grid(tools);
    this.log = new Log(this.tools, this.clock);
    this.timeline = new Timeline(about, this.clock);
    this.controls = new Controls(this.clock, this.timeline, this.log, about.episode);
    reducedMotion.addEventListener("change", repaint);
    setText(byId("speed-unit"), this.tools.get("get_vehicle_speed")?.units.value ?? "");
  }

  /** The clip that the clock is in, or a later one, if it is here. If not, it is sent for. */
  #clip(ahead = 0) {
    const { episode, from_ms, until_ms, clip_ms } = this.about;
    const number = Math.floor((this.clock.ms - from_ms) / clip_ms) + ahead;
    const fromMs = from_ms + number * clip_ms;
    return { clip: fromMs <= until_ms ? this.clips.get(`${episode}/clip/${number}`) : undefined, fromMs };
  }

  #askForFrame() {
    this.#clip(); // so that it is on its way while the browser waits for the frame
    if (!this.#asked) requestAnimationFrame((now) => this.#frame(now));
    this.#asked = true;
  }

  #frame(now) {
    this.#asked = false;
    this.clock.tick(now, this.#waiting);
    const { ms, playing } = this.clock;
    const { clip, fromMs } = this.#clip();
    this.#waiting = !clip;
    if (clip) this.#paint(clip, ms, worldAt(clip, ms, fromMs, fromMs + this.about.clip_ms));
    if (clip && playing) this.#clip(1);
    // These need no clip, so they are laid out while one is on its way.
    this.log.paint(ms);
    this.timeline.paint(clip, ms);
    this.controls.paint();
    if (playing && clip) this.#askForFrame();
  }

  #paint(clip, ms, world) {
    paintRoad(world, ms);
    paintInterior(world, clip.payloads("get_vehicle_speed").at(ms)?.value);
    this.overlays.paint(clip, ms);
    this.grid.paint(clip, ms);
    // The rest takes longer to read, so it comes after the first picture.
    if (!document.body.dataset.shownMs) {
      this.log
        .load(this.about.episode)
        .then(() => this.timeline.load(this.tools))
        .catch(complain);
    }
    setAttribute(document.body, "data-shown-ms", ms);
  }
}

function introduce(recording, about) {
  document.title = `${about.scenario} · das-sim`;
  setText(byId("scenario"), about.scenario);
  const facts = [about.start?.replace("T", " "), about.seed !== null && `seed ${about.seed}`, parametersText(about)];
  setText(byId("facts"), facts.filter(Boolean).join(" · "));
  setText(byId("outcome"), about.outcome);
  if (!recording.complete)
    setText(byId("notice"), "This recording is incomplete: its run was stopped, or is still going.");
}

async function start() {
  const recording = await read("recording");
  const wanted = () => (recording.episodes > 1 ? linked().episode : undefined) ?? recording.episode;
  const episode = wanted();
  let clock;
  addEventListener("hashchange", () => (wanted() === episode ? clock?.seek(linked().ms ?? 0) : location.reload()));
  offerEpisodes(recording, episode);
  const about = await read(`${episode}/about`);
  introduce(recording, about);
  ({ clock } = new Viewer(recording.tools, about));
  clock.seek(linked().ms ?? 0);
  clock.setPlaying(linked().ms === undefined && !reducedMotion.matches);
}

start().catch(complain);
