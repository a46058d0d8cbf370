// Draws the timeline's axis, signals and lanes on canvases.

import { colourOf } from "./look.js";
import { clockText } from "./words.js";

export const HEIGHTS = { signal: 34, lane: 18 };

const TICKS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400];
const TICK_ROOM = 64;

/** A cleared canvas, with the theme's colours and the place of a time. */
function prepared(canvas, height, { fromMs, lengthMs }) {
  const [width, style] = [canvas.clientWidth, getComputedStyle(canvas)];
  canvas.style.height = `${height}px`;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = Object.assign(canvas.getContext("2d"), { font: `11px ${style.fontFamily}` });
  pen.scale(devicePixelRatio, devicePixelRatio);
  const colour = (name) => style.getPropertyValue(`--${name}`);
  return { pen, width, colour, xAt: (ms) => ((ms - fromMs) / lengthMs) * width };
}

function ticks({ fromMs, lengthMs }, width) {
  const leastMs = (TICK_ROOM * lengthMs) / width;
  const stepMs = 1000 * (TICKS_S.find((it) => 1000 * it >= leastMs) ?? Math.ceil(leastMs / 86_400_000) * 86_400);
  const found = [];
  for (let ms = Math.ceil(fromMs / stepMs) * stepMs; ms < fromMs + lengthMs; ms += stepMs) {
    found.push({ x: Math.round(((ms - fromMs) / lengthMs) * width), text: clockText(ms, stepMs < 1000 ? 1 : 0) });
  }
  return found;
}

export function drawAxis(canvas, view, crashes) {
  const { pen, width, colour, xAt } = prepared(canvas, 22, view);
  pen.fillStyle = colour("muted");
  for (const { x, text } of ticks(view, width)) {
    pen.fillRect(x, 16, 1, 6);
    if (x + 4 + pen.measureText(text).width < width) pen.fillText(text, x + 4, 15);
  }
  for (const x of crashes.map((it) => xAt(it.t_ms)).filter((it) => it >= 0 && it <= width)) {
    const left = Math.min(x - 1, width - 40);
    Object.assign(pen, { fillStyle: colour("red") }).fillRect(left, 3, 40, 19);
    Object.assign(pen, { fillStyle: "white" }).fillText("Crash", left + 5, 16);
  }
}

export function drawRows(canvas, view, { signals, lanes }, strips, { crashes, onsets }) {
  const lanesTop = signals.length * HEIGHTS.signal;
  const height = lanesTop + lanes.length * HEIGHTS.lane;
  const sheet = prepared(canvas, height, view);
  const { pen, width, colour, xAt } = sheet;
  pen.fillStyle = colour("rule");
  for (const { x } of ticks(view, width)) pen.fillRect(x, 0, 1, height);
  for (let y = 0; y < height; y += y < lanesTop ? HEIGHTS.signal : HEIGHTS.lane) pen.fillRect(0, y, width, 1);
  for (const strip of strips) {
    const xOf = (bin) => xAt(strip.from_ms + (bin * (strip.until_ms - strip.from_ms)) / strip.bins);
    for (const [at, signal] of signals.entries()) drawSignal(sheet, xOf, at * HEIGHTS.signal, signal, strip.lines);
    for (const [at, tool] of lanes.entries()) {
      if (Object.hasOwn(strip.lanes, tool.name)) {
        drawLane(sheet, xOf, lanesTop + at * HEIGHTS.lane, tool, strip.lanes[tool.name]);
      }
    }
  }
  pen.fillStyle = colour("ink");
  for (const [at, tool] of lanes.entries()) {
    const [top, own] = [lanesTop + at * HEIGHTS.lane + 1, onsets.filter((it) => it.tool === tool.name)];
    for (const x of new Set(own.map((it) => Math.round(xAt(it.t_ms))))) {
      if (x >= 0 && x <= width) pen.fill(new Path2D(`M${x - 4} ${top}h8l-4 6z`));
    }
  }
  pen.fillStyle = colour("red");
  for (const { t_ms } of crashes) pen.fillRect(xAt(t_ms) - 1, 0, 2, height);
}

function drawSignal({ pen, colour }, xOf, top, { truth, reported, low, high }, lines) {
  const yOf = (value) => top + 4 + (HEIGHTS.signal - 8) * (high > low ? (high - value) / (high - low) : 0.5);
  const stroke = (name, strokeStyle, lineWidth) => {
    Object.assign(pen, { strokeStyle, lineWidth, lineJoin: "round" }).beginPath();
    let joined = false;
    for (const [bin, value] of name ? lines[name] : []) {
      if (value !== null) pen[joined ? "lineTo" : "moveTo"](xOf(bin), yOf(value));
      joined = value !== null;
    }
    pen.stroke();
  };
  stroke(truth, colour("truth"), 3);
  stroke(reported, colour("link"), 1.25);
}

/** A bar is as tall as it is severe. */
function drawLane({ pen, colour }, xOf, top, tool, { running, hazards, calls, rejected }) {
  const middle = top + HEIGHTS.lane / 2 + 0.5;
  const bars = (runs, fill, height, leastWidth = 2) => {
    pen.fillStyle = fill;
    for (const [first, after] of runs) {
      pen.fillRect(xOf(first), middle - height / 2, Math.max(xOf(after) - xOf(first), leastWidth), height);
    }
  };
  bars(hazards, colour("hazard"), HEIGHTS.lane - 1);
  for (const { severity, runs } of running) {
    bars(runs, colourOf(tool, severity), severity === null ? 6 : 4 + 3.5 * severity);
  }
  bars(calls, colour("ink"), 12, 1.5);
  Object.assign(pen, { font: "bold 13px sans-serif", textAlign: "center", textBaseline: "middle" });
  for (const [first] of rejected) pen.fillText("×", xOf(first), middle);
}
