// One episode's timeline: its rows, its readout, and scrubbing and zooming in it.

import { complain, element, partsOf, setText } from "./dom.js";
import { crashText } from "./road.js";
import { read, Shelf } from "./source.js";
import { drawAxis, drawRows, HEIGHTS } from "./strips.js";
import { clamp } from "./track.js";
import { clockText, spaced, valueText } from "./words.js";

/** How near the pointer has to be to a mark, in pixels. */
const REACH = 5;

export class Timeline {
  rows = { signals: [], lanes: [] };
  #marks = { crashes: [], onsets: [] };
  #values = [];
  #strips = [];
  #drawn;

  constructor(root, about, clock, zoom) {
    Object.assign(this, { root, about, clock, zoom, part: partsOf(root), heads: root.querySelectorAll(".playhead") });
    this.shelf = new Shelf({ size: 24, onArrival: () => this.redraw(), onError: complain });
    for (const surface of root.querySelectorAll("canvas")) this.#listenTo(surface);
    for (const [name, factor] of Object.entries({ in: 1 / 2, out: 2, all: Infinity })) {
      this.part(`zoom-${name}`).addEventListener("click", () => zoom.by(factor));
    }
    new ResizeObserver(() => this.redraw()).observe(this.part("plot"));
  }

  async load(tools, entries) {
    const { signals, lanes } = await read(`${this.about.path}/rows`);
    this.rows = { signals, lanes: lanes.map((name) => tools.get(name)) };
    this.#marks = {
      crashes: entries.filter((it) => it.name === "crash"),
      onsets: entries.filter((it) => it.type === "onset"),
    };
    const row = (kind, title) => {
      const node = element("div", kind);
      node.append(element("span", "", title));
      node.style.height = `${HEIGHTS[kind]}px`;
      return this.part("row-labels").appendChild(node);
    };
    this.#values = signals.map((it) => row("signal", it.title).appendChild(element("b", "")));
    for (const tool of this.rows.lanes) row("lane", tool.label).title = tool.name;
    this.loaded = true;
    this.redraw();
  }

  paint(clip, ms) {
    for (const head of this.heads) head.style.translate = `${(100 * this.zoom.shareAt(this.clock.ms)).toFixed(3)}%`;
    if (this.#drawn !== this.zoom.view) this.#draw();
    for (const [index, signal] of (clip ? this.rows.signals : []).entries()) {
      const [owner, field] = (signal.reported ?? signal.truth).split(".");
      const track = signal.reported ? clip.payloads(owner) : clip.truth;
      setText(this.#values[index], valueText(track.at(ms)?.[field], signal.unit));
    }
  }

  redraw() {
    this.#drawn = undefined;
    this.clock.onChange();
  }

  #draw() {
    const { view } = this.zoom;
    this.#drawn = view;
    const wanted = this.loaded ? this.#paths(view).map((path) => this.shelf.get(path)) : [undefined];
    // Until the right strips have come, the last ones stand in.
    if (wanted.every(Boolean)) this.#strips = wanted;
    this.root.setAttribute("aria-busy", !wanted.every(Boolean));
    setText(this.part("stretch"), `${clockText(view.fromMs, 0)} – ${clockText(view.fromMs + view.lengthMs, 0)}`);
    drawAxis(this.part("axis"), view, this.#marks.crashes);
    drawRows(this.part("strips"), view, this.rows, this.#strips, this.#marks);
  }

  /** Of the coarsest level that has a bin for every two pixels or so. */
  #paths({ fromMs, lengthMs }) {
    const { path, strips: counts, from_ms, until_ms } = this.about;
    const wholeMs = Math.max(until_ms - from_ms, 1);
    const coarsest = counts.findIndex((count) => wholeMs / count <= 2 * lengthMs);
    const level = coarsest < 0 ? counts.length - 1 : coarsest;
    const numberAt = (ms) => clamp(Math.floor(((ms - from_ms) / wholeMs) * counts[level]), 0, counts[level] - 1);
    const [first, last] = [fromMs, fromMs + lengthMs].map(numberAt);
    return Array.from({ length: last - first + 1 }, (_, index) => `${path}/strip/${level}/${first + index}`);
  }

  /** The time, the marks near it, the lane at height `y`, and every signal. */
  #linesAt(ms, y, reachMs) {
    const { signals, lanes } = this.rows;
    const near = (marks) => marks.filter((it) => Math.abs(it.t_ms - ms) <= reachMs).slice(0, 3);
    const tool = lanes[Math.floor((y - signals.length * HEIGHTS.signal) / HEIGHTS.lane)];
    const onsets = near(this.#marks.onsets.filter((it) => it.tool === tool?.name));
    const lines = [
      clockText(ms),
      ...near(this.#marks.crashes).map((it) => `${crashText(it.detail)}, ${clockText(it.t_ms)}`),
      ...onsets.map((it) => `True onset of ${spaced(it.kind)}, ${clockText(it.t_ms)}`),
    ];
    const strip = this.#strips.find((it) => it.from_ms <= ms && ms < it.until_ms);
    if (!strip) return lines;
    const bin = Math.floor((strip.bins * (ms - strip.from_ms)) / (strip.until_ms - strip.from_ms));
    if (tool) lines.push(`${tool.label}: ${laneText(strip.lanes[tool.name], bin)}`);
    for (const { title, unit, ...names } of signals) {
      const text = (name) => valueText(strip.lines[name].findLast(([place]) => place < bin + 1)?.[1], unit);
      const both = Object.entries({ true: names.truth, reported: names.reported }).filter(([, name]) => name);
      lines.push(`${title}: ${both.map(([kind, name]) => `${text(name)} ${kind}`).join(", ")}`);
    }
    return lines;
  }

  #readOut(event, ms) {
    const [readout, strips] = [this.part("readout"), this.part("strips").getBoundingClientRect()];
    const lines = this.#linesAt(ms, event.clientY - strips.top, (REACH * this.zoom.view.lengthMs) / strips.width);
    setText(readout, lines.join("\n"));
    const [card, width] = [this.root.getBoundingClientRect(), readout.offsetWidth];
    const x = event.clientX + (event.clientX + width + 20 < card.right ? 14 : -14 - width) - card.left;
    readout.style.translate = `${Math.max(x, 0)}px ${event.clientY - card.top - readout.offsetHeight - 8}px`;
  }

  #listenTo(surface) {
    const { clock, zoom } = this;
    const msAt = (event) => zoom.view.fromMs + clamp(event.offsetX / surface.clientWidth, 0, 1) * zoom.view.lengthMs;
    surface.addEventListener("pointerdown", (event) => {
      surface.setPointerCapture(event.pointerId);
      // A finger may be about to scroll the page.
      if (event.pointerType !== "touch") clock.seek(msAt(event));
    });
    for (const type of ["pointermove", "pointerup"]) {
      surface.addEventListener(type, (event) => {
        if (surface.hasPointerCapture(event.pointerId)) clock.seek(msAt(event));
        this.#readOut(event, msAt(event));
      });
    }
    surface.addEventListener("pointerleave", () => setText(this.part("readout"), ""));
    const onWheel = (event) => {
      const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
      if (event.ctrlKey || event.metaKey) zoom.by(Math.exp(clamp(event.deltaY / 100, -0.5, 0.5)), msAt(event));
      else if (Math.abs(sideways) < Math.abs(event.deltaY)) return;
      else zoom.show(zoom.view.fromMs + (sideways / surface.clientWidth) * zoom.view.lengthMs);
      event.preventDefault();
    };
    surface.addEventListener("wheel", onWheel, { passive: false });
  }
}

function laneText(lane, bin) {
  const covers = (runs = []) => runs.some(([first, after]) => first <= bin && bin < after);
  const running = lane?.running.findLast((it) => covers(it.runs));
  const state = running ? (running.severity === null ? "running" : `severity ${running.severity}`) : "idle";
  const more = { "true hazard": lane?.hazards, called: lane?.calls, "a call rejected": lane?.rejected };
  return [state, ...Object.keys(more).filter((it) => covers(more[it]))].join(", ");
}
