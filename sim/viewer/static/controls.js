// The buttons and keys that steer the clock and the timeline.

import { RATES } from "./clock.js";
import { byId, element, setAttribute, setText } from "./dom.js";
import { linkTo } from "./link.js";
import { clockText } from "./words.js";

/** Browsers refuse an address that changes too often. */
const SETTLE_MS = 300;

export class Controls {
  #settling;

  constructor(clock, timeline, log, episode) {
    Object.assign(this, { clock, episode });
    const step = (ms) => (event) => clock.seek(clock.ms + ms * (event.shiftKey ? 10 : 1));
    const shiftRate = (by) => () => clock.setRate(RATES[RATES.indexOf(clock.rate) + by]);
    const buttons = {
      play: () => clock.setPlaying(!clock.playing),
      previous: () => clock.seek(log.markBefore(clock.ms - (clock.playing ? 500 * clock.rate : 0)) ?? clock.fromMs),
      next: () => clock.seek(log.markAfter(clock.ms) ?? clock.untilMs),
      "zoom-in": () => timeline.zoom(1 / 2),
      "zoom-out": () => timeline.zoom(2),
      "zoom-all": () => timeline.zoom(Infinity),
      "copy-link": () => this.#copyLink(),
      help: () => byId("keys").showModal(),
    };
    const keys = {
      " ": buttons.play,
      k: buttons.play,
      p: buttons.previous,
      n: buttons.next,
      ArrowLeft: step(-1000),
      ArrowRight: step(1000),
      ",": step(-100),
      ".": step(100),
      Home: () => clock.seek(clock.fromMs),
      End: () => clock.seek(clock.untilMs),
      "[": shiftRate(-1),
      "]": shiftRate(1),
      "+": buttons["zoom-in"],
      "=": buttons["zoom-in"],
      "-": buttons["zoom-out"],
      0: buttons["zoom-all"],
      "?": buttons.help,
    };
    for (const [id, act] of Object.entries(buttons)) byId(id).addEventListener("click", act);
    addEventListener("keydown", (event) => {
      const act = keys[event.key] ?? keys[event.key.toLowerCase()];
      if (!act || isTaken(event)) return;
      event.preventDefault();
      act(event);
    });
    byId("rate").append(...RATES.map((rate) => Object.assign(element("option", "", `${rate}×`), { value: rate })));
    byId("rate").addEventListener("change", (event) => clock.setRate(Number(event.target.value)));
    Object.assign(byId("position"), { min: clock.fromMs, max: clock.untilMs });
    byId("position").addEventListener("input", (event) => clock.seek(event.target.valueAsNumber));
    // With room for the longest time, the slider does not move under the pointer.
    byId("time").style.minWidth = `${clockText(clock.untilMs, 3).length - 0.8}ch`;
    setText(byId("length"), clockText(clock.untilMs, 0));
  }

  paint() {
    const { ms, playing, rate, fromMs, untilMs } = this.clock;
    setText(byId("time"), clockText(ms, playing ? 1 : 3));
    setAttribute(byId("play"), "aria-label", playing ? "Pause" : "Play");
    setAttribute(byId("play").querySelector("use"), "href", playing ? "#icon-pause" : "#icon-play");
    if (this.shownRate !== rate) byId("rate").value = this.shownRate = rate;
    byId("position").value = ms;
    byId("position").style.setProperty("--played", `${(100 * (ms - fromMs)) / (untilMs - fromMs || 1)}%`);
    setAttribute(byId("position"), "aria-valuetext", clockText(ms, 0));
    clearTimeout(this.#settling);
    if (!playing) this.#settling = setTimeout(() => this.#keepInAddress(), SETTLE_MS);
  }

  #keepInAddress() {
    history.replaceState(null, "", linkTo(this.episode, this.clock.ms));
  }

  async #copyLink() {
    this.#keepInAddress();
    const label = byId("copy-link").querySelector("span");
    try {
      await navigator.clipboard.writeText(location.href);
      setText(label, "Copied");
    } catch {
      setText(label, "In the address bar");
    }
    setTimeout(() => setText(label, "Copy link"), 2000);
  }
}

/** Whether the key belongs to the browser, or to what has the focus. */
function isTaken({ key, target, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey || altKey || target.closest("dialog, input[type=number]")) return true;
  return (
    Boolean(target.closest("button, a") && key === " ") ||
    Boolean(target.closest("select") && /^( |Arrow|Home|End)/.test(key))
  );
}
