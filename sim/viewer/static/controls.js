// The buttons and keys that steer the clock and the timeline.

import { RATES } from "./clock.js";
import { byId, option, setAttribute, setText } from "./dom.js";
import { linkTo } from "./link.js";
import { clockText } from "./words.js";

/** Browsers refuse an address that changes too often. */
const SETTLE_MS = 300;

export class Controls {
  #settling;

  constructor(clock, zoom, sides) {
    Object.assign(this, { clock, zoom, episode: sides[0].about.episode });
    const step = (ms) => (event) => clock.seek(clock.ms + ms * (event.shiftKey ? 10 : 1));
    const shiftRate = (by) => () => clock.setRate(RATES[RATES.indexOf(clock.rate) + by]);
    const marks = (kind) => sides.flatMap((side) => side.log[kind]);
    const jump = (times, pick, endMs) => {
      if (endMs === undefined && !times.length) return;
      clock.seek(times.reduce((best, ms) => pick(best, ms), endMs ?? times[0]));
    };
    const after = (kind) => marks(kind).filter((ms) => ms > clock.ms);
    const before = (kind) => marks(kind).filter((ms) => ms < clock.ms - (clock.playing ? 500 * clock.rate : 0));
    const buttons = {
      play: () => clock.setPlaying(!clock.playing),
      previous: () => jump(before("marks"), Math.max, clock.fromMs),
      next: () => jump(after("marks"), Math.min, clock.untilMs),
      difference: () => jump(after("differences"), Math.min),
      "copy-link": () => this.#copyLink(),
      help: () => byId("keys").showModal(),
    };
    const keys = {
      " ": buttons.play,
      k: buttons.play,
      p: buttons.previous,
      n: buttons.next,
      d: buttons.difference,
      ArrowLeft: step(-1000),
      ArrowRight: step(1000),
      ",": step(-100),
      ".": step(100),
      Home: () => clock.seek(clock.fromMs),
      End: () => clock.seek(clock.untilMs),
      "[": shiftRate(-1),
      "]": shiftRate(1),
      "+": () => zoom.by(1 / 2),
      "=": () => zoom.by(1 / 2),
      "-": () => zoom.by(2),
      0: () => zoom.by(Infinity),
      "/": () => sides[0].part("search").focus(),
      "?": buttons.help,
    };
    for (const [id, act] of Object.entries(buttons)) byId(id).addEventListener("click", act);
    for (const type of ["keydown", "keyup"]) {
      addEventListener(type, (event) => {
        const act = keys[event.key] ?? keys[event.key.toLowerCase()];
        if (!act || isTaken(event)) return;
        event.preventDefault(); // Firefox presses the button that has the focus when Space comes up.
        if (type === "keydown") act(event);
      });
    }
    byId("rate").append(...RATES.map((rate) => option(rate, `${rate}×`)));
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
    if (this.clock.live) return;
    // A link to the address that the page has already would not be noticed.
    if (playing && !this.wasPlaying) history.replaceState(null, "", linkTo(this.episode));
    if (!playing) this.#settling = setTimeout(() => this.#keepInAddress(), SETTLE_MS);
    this.wasPlaying = playing;
  }

  #link() {
    return linkTo(this.episode, this.clock.ms, this.zoom.stretch);
  }

  #keepInAddress() {
    history.replaceState(null, "", this.#link());
  }

  async #copyLink() {
    const label = byId("copy-link").querySelector("span");
    try {
      await navigator.clipboard.writeText(new URL(this.#link(), location).href);
      setText(label, "Copied");
    } catch {
      this.clock.setPlaying(false);
      setText(label, "In the address bar");
    }
    setTimeout(() => setText(label, "Copy link"), 2000);
  }
}

/** Whether the key belongs to the browser, or to what has the focus. Space never belongs to a button: Enter does. */
function isTaken({ key, target, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey || altKey || target.closest("dialog, input:not([type=range]), form select")) return true;
  return Boolean(target.closest("select") && /^(Arrow|Home|End)/.test(key));
}
