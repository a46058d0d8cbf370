// The timeline's rows, the stretch that they show, and scrubbing and zooming in it.

import { byId, complain, element, setText } from "./dom.js";
import { read, Shelf } from "./source.js";
import { drawAxis, drawRows, HEIGHTS } from "./strips.js";
import { clamp } from "./track.js";
import { clockText, valueText } from "./words.js";

const NARROWEST_MS = 2000;

export class Timeline {
  rows = { signals: [], lanes: [] };
  #readouts = [];
  #heads = document.querySelectorAll(".playhead");
  #stale = true;
  #strips = [];

  constructor(about, clock) {
    Object.assign(this, { about, clock, wholeMs: Math.max(about.until_ms - about.from_ms, 1) });
    this.view = { fromMs: about.from_ms, lengthMs: this.wholeMs };
    this.shelf = new Shelf({ size: 24, onArrival: () => this.#redraw(), onError: complain });
    for (const surface of [byId("axis"), byId("strips")]) this.#listenTo(surface);
    new ResizeObserver(() => this.#redraw()).observe(byId("plot"));
  }

  async load(tools) {
    this.rows = await read(`${this.about.episode}/rows`);
    const row = (kind, title) => {
      const node = element("div", kind);
      node.append(element("span", "", title));
      node.style.height = `${HEIGHTS[kind]}px`;
      return byId("row-labels").appendChild(node);
    };
    this.#readouts = this.rows.signals.map((it) => row("signal", it.title).appendChild(element("b", "")));
    for (const name of this.rows.lanes) row("lane", tools.get(name).label).title = name;
    this.loaded = true;
    this.#redraw();
  }

  /** The time `aboutMs` keeps its place on the screen. */
  zoom(factor, aboutMs = this.clock.ms) {
    const lengthMs = clamp(this.view.lengthMs * factor, NARROWEST_MS, this.wholeMs);
    this.#show(aboutMs - (aboutMs - this.view.fromMs) * (lengthMs / this.view.lengthMs), lengthMs);
  }

  paint(clip, ms) {
    const shareOf = () => (ms - this.view.fromMs) / this.view.lengthMs;
    if (ms !== this.paintedMs && (shareOf() < 0 || shareOf() > 1)) this.#show(ms - this.view.lengthMs / 5);
    this.paintedMs = ms;
    for (const head of this.#heads) head.style.translate = `${(100 * shareOf()).toFixed(3)}%`;
    if (this.#stale) this.#draw();
    this.rows.signals.forEach((signal, index) => {
      const [owner, field] = (signal.reported ?? signal.truth).split(".");
      const track = signal.reported ? clip?.payloads(owner) : clip?.truth;
      if (clip) setText(this.#readouts[index], valueText(track.at(ms)?.[field], signal.unit));
    });
  }

  #show(fromMs, lengthMs = this.view.lengthMs) {
    const firstMs = this.about.from_ms;
    this.view = { fromMs: clamp(fromMs, firstMs, firstMs + this.wholeMs - lengthMs), lengthMs };
    this.#redraw();
  }

  #redraw() {
    this.#stale = true;
    this.clock.onChange();
  }

  #draw() {
    this.#stale = false;
    const { fromMs, lengthMs } = this.view;
    const wanted = this.loaded ? this.#paths().map((path) => this.shelf.get(path)) : [undefined];
    // Until the right strips have come, the last ones stand in.
    if (wanted.every(Boolean)) this.#strips = wanted;
    byId("timeline").setAttribute("aria-busy", !wanted.every(Boolean));
    setText(byId("stretch"), `${clockText(fromMs, 0)} – ${clockText(fromMs + lengthMs, 0)}`);
    drawAxis(byId("axis"), this.view);
    drawRows(byId("strips"), this.view, this.rows, this.#strips);
  }

  /** Of the coarsest level that has a bin for every two pixels or so. */
  #paths() {
    const { episode, strips: counts, from_ms } = this.about;
    const coarsest = counts.findIndex((count) => this.wholeMs / count <= 2 * this.view.lengthMs);
    const level = coarsest < 0 ? counts.length - 1 : coarsest;
    const numberAt = (ms) => Math.min(Math.floor(((ms - from_ms) / this.wholeMs) * counts[level]), counts[level] - 1);
    const [first, last] = [this.view.fromMs, this.view.fromMs + this.view.lengthMs].map(numberAt);
    return Array.from({ length: last - first + 1 }, (_, index) => `${episode}/strip/${level}/${first + index}`);
  }

  #listenTo(surface) {
    const msAt = (event) => this.view.fromMs + clamp(event.offsetX / surface.clientWidth, 0, 1) * this.view.lengthMs;
    surface.addEventListener("pointerdown", (event) => {
      surface.setPointerCapture(event.pointerId);
      // A finger may be about to scroll the page.
      if (event.pointerType !== "touch") this.clock.seek(msAt(event));
    });
    for (const type of ["pointermove", "pointerup"]) {
      surface.addEventListener(type, (event) => {
        if (surface.hasPointerCapture(event.pointerId)) this.clock.seek(msAt(event));
      });
    }
    const onWheel = (event) => {
      const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
      if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(clamp(event.deltaY / 100, -0.5, 0.5)), msAt(event));
      else if (Math.abs(sideways) < Math.abs(event.deltaY)) return;
      else this.#show(this.view.fromMs + (sideways / surface.clientWidth) * this.view.lengthMs);
      event.preventDefault();
    };
    surface.addEventListener("wheel", onWheel, { passive: false });
  }
}
