// The stretch of time that the timelines show.

import { clamp } from "./track.js";

const NARROWEST_MS = 2000;

export class Zoom {
  /** It is replaced, and never changed. */
  view;

  constructor(clock) {
    Object.assign(this, { clock, wholeMs: Math.max(clock.untilMs - clock.fromMs, 1) });
    this.view = { fromMs: clock.fromMs, lengthMs: this.wholeMs };
  }

  /** Its two ends, unless it is everything. */
  get stretch() {
    const { fromMs, lengthMs } = this.view;
    return lengthMs < this.wholeMs ? [fromMs, fromMs + lengthMs] : undefined;
  }

  shareAt(ms) {
    return (ms - this.view.fromMs) / this.view.lengthMs;
  }

  show(fromMs, wantedMs = this.view.lengthMs) {
    const [firstMs, lengthMs] = [this.clock.fromMs, clamp(wantedMs, NARROWEST_MS, this.wholeMs)];
    this.view = { fromMs: clamp(fromMs, firstMs, firstMs + this.wholeMs - lengthMs), lengthMs };
    this.clock.onChange();
  }

  /** The time `aboutMs` keeps its place: unless given, the playhead if it is in view, and otherwise the middle. */
  by(factor, aboutMs) {
    const { fromMs, lengthMs } = this.view;
    const stillMs = aboutMs ?? (this.#holds(this.clock.ms) ? this.clock.ms : fromMs + lengthMs / 2);
    const newMs = clamp(lengthMs * factor, NARROWEST_MS, this.wholeMs);
    this.show(stillMs - this.shareAt(stillMs) * newMs, newMs);
  }

  /** Goes after a playhead that has moved out of view. */
  follow(ms) {
    if (ms !== this.followedMs && !this.#holds(ms)) this.show(ms - this.view.lengthMs / 5);
    this.followedMs = ms;
  }

  #holds(ms) {
    return this.shareAt(ms) >= 0 && this.shareAt(ms) <= 1;
  }
}
