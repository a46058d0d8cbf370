// The time that is shown, and how it moves.

import { clamp } from "./track.js";

export const RATES = [0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60];
/** After a longer wait, as in a hidden tab, the replay goes on from where it was. */
const LONGEST_FRAME_MS = 250;

export class Clock {
  playing = false;
  rate = 1;
  #exactMs;
  #lastFrame;

  constructor(fromMs, untilMs, onChange) {
    Object.assign(this, { fromMs, untilMs, onChange });
    this.#exactMs = fromMs;
  }

  get ms() {
    return Math.floor(this.#exactMs);
  }

  seek(ms) {
    this.moveTo(Math.round(ms));
    this.onChange();
  }

  moveTo(ms) {
    this.#exactMs = clamp(ms, this.fromMs, this.untilMs);
  }

  setPlaying(playing) {
    if (playing && this.ms === this.untilMs) this.#exactMs = this.fromMs;
    this.playing = playing;
    this.#lastFrame = undefined;
    this.onChange();
  }

  setRate(rate) {
    this.rate = rate ?? this.rate;
    this.onChange();
  }

  /** Called for each frame. While `held`, time waits for the messages to arrive. */
  tick(now, held) {
    const elapsedMs = Math.min(now - (this.#lastFrame ?? now), LONGEST_FRAME_MS);
    this.#lastFrame = now;
    if (!this.playing || held) return;
    this.#exactMs = Math.min(this.#exactMs + elapsedMs * this.rate, this.untilMs);
    this.playing = this.#exactMs < this.untilMs;
  }
}
