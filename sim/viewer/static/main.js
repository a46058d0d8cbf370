// Puts the page together. Every frame is painted from one time and each side's clip, and from nothing else.

import { Clock } from "./clock.js";
import { Controls } from "./controls.js";
import { complain, setAttribute } from "./dom.js";
import { reducedMotion } from "./effects.js";
import { offerEpisodes } from "./episodes.js";
import { linked } from "./link.js";
import { LiveClock, LiveSide } from "./live.js";
import { RecordedSide } from "./side.js";
import { isFile, read } from "./source.js";
import { followTheme } from "./theme.js";
import { Zoom } from "./zoom.js";

class Viewer {
  sides = [];
  #asked = false;
  #waiting = true;

  constructor(recordings, abouts) {
    const [{ live }, repaint] = [recordings[0], () => this.#askForFrame()];
    const fromMs = Math.min(...abouts.map((it) => it.from_ms));
    const untilMs = Math.max(...abouts.map((it) => it.until_ms));
    document.body.dataset.mode = live ? "live" : recordings.length > 1 ? "paired" : "single";
    document.title = `${abouts[0].scenario} · ${recordings.map((it) => it.name).join(" and ")} · das-sim`;
    this.clock = new (live ? LiveClock : Clock)(fromMs, untilMs, repaint);
    this.zoom = new Zoom(this.clock);
    const Kind = live ? LiveSide : RecordedSide;
    this.sides = recordings.map((recording, at) => new Kind(recording, abouts[at], this.clock, this.zoom));
    this.controls = new Controls(this.clock, this.zoom, this.sides);
    reducedMotion.addEventListener("change", repaint);
  }

  /** Goes where the address says. A link with a time pauses, and one with no zoom keeps the present one. */
  follow({ ms, zoom }) {
    if (Number.isNaN(ms)) complain(new Error("This link's time cannot be read. Write it as t=33.6 or t=0:33.6."));
    if (zoom) this.zoom.show(zoom[0], zoom[1] - zoom[0]);
    if (Number.isFinite(ms)) this.clock.seek(ms);
    if (zoom) this.zoom.followedMs = this.clock.ms;
    if (ms !== undefined) this.clock.setPlaying(false);
  }

  #askForFrame() {
    for (const side of this.sides) side.ready(); // so that its clip is on its way while the browser waits for the frame
    if (!this.#asked) requestAnimationFrame((now) => this.#frame(now));
    this.#asked = true;
  }

  #frame(now) {
    this.#asked = false;
    this.clock.tick(now, this.#waiting);
    const { ms, playing } = this.clock;
    this.#waiting = !this.sides.every((side) => side.ready());
    this.zoom.follow(ms);
    for (const side of this.sides) side.paint(!this.#waiting);
    this.controls.paint();
    if (this.#waiting) return;
    if (!document.body.dataset.shownMs) this.#loadTheRest().catch(complain);
    setAttribute(document.body, "data-shown-ms", ms);
    if (playing) this.#askForFrame();
  }

  async #loadTheRest() {
    await Promise.all(this.sides.map((side) => side.load()));
    const [first, second] = this.sides.map((side) => side.log);
    second?.compareWith(first);
    if (second) first.compareWith(second);
  }
}

async function start() {
  let viewer;
  followTheme(() => {
    for (const side of viewer?.sides ?? []) side.timeline?.redraw();
  });
  const asked = isFile ? undefined : linked().episode;
  addEventListener("hashchange", () => {
    const { episode } = linked();
    const shown = viewer?.sides[0].about.episode ?? asked;
    if (isFile || episode === undefined || episode === shown) viewer?.follow(linked());
    else location.reload();
  });
  const recordings = await read(`recordings${asked === undefined ? "" : `?episode=${asked}`}`);
  offerEpisodes(recordings[0]);
  const paths = recordings.map((it) => `${it.path}${it.episode}`);
  const abouts = await Promise.all(paths.map(async (path) => ({ path, ...(await read(`${path}/about`)) })));
  viewer = new Viewer(recordings, abouts);
  if (recordings[0].live) return;
  viewer.clock.setPlaying(!reducedMotion.matches);
  viewer.follow(linked());
}

start().catch(complain);
