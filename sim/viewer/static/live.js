// A live drive: its messages as they come, and a clock that follows them.

import { Clip } from "./clip.js";
import { Clock } from "./clock.js";
import { complain } from "./dom.js";
import { Side } from "./side.js";
import { Steering } from "./steering.js";
import { clamp } from "./track.js";

/** The picture glides towards the newest message, and is never further behind it. */
const MOST_BEHIND_MS = 150;
const KEPT_MS = 3000;

/** The drive keeps the time, so the controls only ask. */
export class LiveClock extends Clock {
  live = true;
  newestMs = 0;

  seek() {}

  setPlaying(playing) {
    this.send({ type: this.lockStep ? "step" : playing ? "resume" : "pause" });
  }

  setRate(rate) {
    if (rate) this.send({ type: "rate", rate });
  }

  tick(now) {
    const rate = Number(this.rate) || 0;
    const [elapsedMs, leastMs] = [now - (this.lastFrame ?? now), this.newestMs - MOST_BEHIND_MS * rate];
    this.lastFrame = now;
    this.moveTo(this.playing ? clamp(this.ms + elapsedMs * rate, leastMs, this.newestMs) : this.newestMs);
  }
}

export class LiveSide extends Side {
  #clip;

  constructor(recording, about, clock) {
    super(recording, about, clock);
    const socket = new WebSocket(`ws://${location.host}/`);
    this.steering = new Steering(this.part("steering"), recording, (message) => socket.send(JSON.stringify(message)));
    clock.send = (message) => this.ended || this.steering.send(message);
    socket.addEventListener("open", () => clock.send({ type: "status" }));
    socket.addEventListener("message", ({ data }) => this.#take(JSON.parse(data)));
    socket.addEventListener("close", () => {
      if (!this.ended) complain(new Error("The connection to the drive is lost."));
      this.#end();
    });
    this.log.add([]);
  }

  ready() {
    return Boolean(this.#clip);
  }

  async load() {}

  paint(staged) {
    const { ms } = this.clock;
    if (staged) this.paintStage(this.#clip, ms, [ms, ms]);
    this.log.paint(ms);
  }

  #take(message) {
    const { about, clock } = this;
    const { type, t_ms } = message;
    if (type === "error") return this.steering.refused(message.message);
    if (type === "snapshot") [this.#clip, about.road] = [new Clip({ messages: [message] }), message.road];
    else this.#clip?.apply(message);
    if (type === "status") {
      Object.assign(clock, { playing: !message.paused, rate: message.rate, lockStep: message.live === "lock-step" });
    }
    if (type === "action" || type === "event") this.log.add([message]);
    if (type === "event" && message.name === "crash") about.crashes.push({ ...message.detail, t_ms });
    if (type === "event" && message.name === "road") about.road = message.detail;
    if (type === "actors") this.#clip.trim(t_ms - KEPT_MS - MOST_BEHIND_MS * (Number(clock.rate) || 0));
    if (type === "end") this.#end();
    clock.newestMs = Math.max(clock.newestMs, t_ms);
    clock.onChange();
  }

  #end() {
    [this.ended, this.clock.playing] = [true, false];
    this.tell("ended");
    this.part("steering").inert = true;
    this.clock.onChange();
  }
}
