// The panels of one episode. The page has one side, or two in step.

import { Clip } from "./clip.js";
import { byId, complain, fromTemplate, partsOf, setText } from "./dom.js";
import { parametersText } from "./episodes.js";
import { Grid } from "./grid.js";
import { Interior } from "./interior.js";
import { Log } from "./log.js";
import { Overlays } from "./overlays.js";
import { RoadView } from "./road.js";
import { read, Shelf } from "./source.js";
import { Timeline } from "./timeline.js";
import { clamp } from "./track.js";
import { clockText } from "./words.js";
import { worldAt } from "./world.js";

export class Side {
  constructor(recording, about, clock) {
    const root = byId("sides").appendChild(fromTemplate("side").firstElementChild);
    const [{ tools }, part] = [recording, partsOf(root)];
    Object.assign(this, { about, clock, part, tools: new Map(tools.map((tool) => [tool.name, tool])) });
    this.road = new RoadView(part("road-view"), clock.onChange);
    this.interior = new Interior(root, clock.onChange);
    this.overlays = new Overlays(root, tools);
    this.grid = new Grid(root, tools);
    this.log = new Log(part("calls"), this.tools, clock);
    const facts = [
      `recording ${recording.name}`,
      `policy ${recording.policy ?? "unknown"}`,
      `episode ${about.episode}`,
      about.seed !== null && `seed ${about.seed}`,
      about.start?.replace("T", " "),
      parametersText(about),
    ];
    setText(part("scenario"), about.scenario);
    setText(part("facts"), facts.filter(Boolean).join(" · "));
    setText(part("notes"), recording.notes.join(" "));
    setText(part("speed-unit"), this.tools.get("get_vehicle_speed")?.units.value ?? "");
    this.tell(about.outcome);
  }

  tell(outcome) {
    setText(this.part("outcome"), outcome);
    this.part("outcome").dataset.outcome = outcome;
  }

  /** `stretch` is the times that the clip is for. */
  paintStage(clip, ms, stretch) {
    const world = worldAt(clip, ms, this.about, stretch);
    this.road.paint(world);
    this.interior.paint(world, ms, clip.payloads("get_vehicle_speed").at(ms)?.value);
    this.overlays.paint(clip, ms, !this.clock.playing, world.daylight < 0.5);
    this.grid.paint(clip, ms);
  }
}

export class RecordedSide extends Side {
  constructor(recording, about, clock, zoom) {
    super(recording, about, clock);
    const onError = (error) => {
      complain(error);
      if (clock.playing) clock.setPlaying(false);
    };
    this.clips = new Shelf({ size: 12, unpack: (it) => new Clip(it), onArrival: clock.onChange, onError });
    this.timeline = new Timeline(this.part("timeline"), about, clock, zoom);
  }

  /** Beside a longer episode, it stays at its own end. */
  get ms() {
    return clamp(this.clock.ms, this.about.from_ms, this.about.until_ms);
  }

  /** Whether the present clip is here. If not, it is sent for. */
  ready() {
    return Boolean(this.#clip().clip);
  }

  /** What takes longer to read than the first picture may wait for. */
  async load() {
    const { entries, marks_ms } = await read(`${this.about.path}/log`);
    this.log.add(entries, marks_ms);
    this.timeline.load(this.tools, entries).catch(complain);
  }

  paint(staged) {
    const [{ ms }, { clip, stretch }] = [this, this.#clip()];
    if (staged) this.paintStage(clip, ms, stretch);
    if (staged && this.clock.playing) this.#clip(1);
    // These need no clip, so they are laid out while one is on its way.
    setText(this.part("stopped"), ms === this.clock.ms ? "" : `stands at ${clockText(ms)}`);
    this.timeline.paint(clip, ms);
    this.log.paint(ms);
  }

  #clip(ahead = 0) {
    const { path, from_ms, until_ms, clip_ms } = this.about;
    const number = Math.floor((this.ms - from_ms) / clip_ms) + ahead;
    const fromMs = from_ms + number * clip_ms;
    const clip = fromMs <= until_ms ? this.clips.get(`${path}/clip/${number}`) : undefined;
    return { clip, stretch: [fromMs, fromMs + clip_ms] };
  }
}
