// Draws the timeline's axis, signals and lanes on canvases.

import { colourOf } from "./look.js";
import { clockText } from "./words.js";

export const HEIGHTS = { signal: 34, lane: 17 };

const [INK, MUTED, RULE, SHADE] = ["#1c2430", "#5f6b7a", "#eceff3", "#dfe4ea"];
const TICKS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400];
const TICK_ROOM = 64;

function prepared(canvas, height) {
  const width = canvas.clientWidth;
  canvas.style.height = `${height}px`;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return [pen, width];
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

export function drawAxis(canvas, view) {
  const [pen, width] = prepared(canvas, 22);
  Object.assign(pen, { font: `11px ${getComputedStyle(canvas).fontFamily}`, fillStyle: MUTED });
  for (const { x, text } of ticks(view, width)) {
    pen.fillRect(x, 16, 1, 6);
    if (x + 4 + pen.measureText(text).width < width) pen.fillText(text, x + 4, 15);
  }
}

export function drawRows(canvas, view, { signals, lanes }, strips) {
  const lanesTop = signals.length * HEIGHTS.signal;
  const height = lanesTop + lanes.length * HEIGHTS.lane;
  const [pen, width] = prepared(canvas, height);
  pen.fillStyle = RULE;
  for (const { x } of ticks(view, width)) pen.fillRect(x, 0, 1, height);
  for (let y = 0; y < height; y += y < lanesTop ? HEIGHTS.signal : HEIGHTS.lane) pen.fillRect(0, y, width, 1);
  for (const strip of strips) {
    const binMs = (strip.until_ms - strip.from_ms) / strip.bins;
    const xOf = (bin) => ((strip.from_ms + bin * binMs - view.fromMs) / view.lengthMs) * width;
    for (const [index, signal] of signals.entries()) drawSignal(pen, xOf, index * HEIGHTS.signal, signal, strip.lines);
    for (const [index, name] of lanes.entries()) {
      if (Object.hasOwn(strip.lanes, name)) drawLane(pen, xOf, lanesTop + index * HEIGHTS.lane, strip.lanes[name]);
    }
  }
}

function drawSignal(pen, xOf, top, { truth, reported, low, high }, lines) {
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
  stroke(truth, "#aab4c0", 3);
  stroke(reported, colourOf(null), 1.25);
}

/** A bar is as tall as it is severe. */
function drawLane(pen, xOf, top, { running, hazards, calls, rejected }) {
  const middle = top + HEIGHTS.lane / 2 + 0.5;
  const bars = (runs, colour, height, leastWidth = 2) => {
    pen.fillStyle = colour;
    for (const [first, after] of runs) {
      pen.fillRect(xOf(first), middle - height / 2, Math.max(xOf(after) - xOf(first), leastWidth), height);
    }
  };
  bars(hazards, SHADE, HEIGHTS.lane - 1);
  for (const { severity, runs } of running) bars(runs, colourOf(severity), severity === null ? 6 : 4 + 3.5 * severity);
  bars(calls, INK, 12, 1.5);
  Object.assign(pen, { fillStyle: INK, font: "bold 13px sans-serif", textAlign: "center", textBaseline: "middle" });
  for (const [first] of rejected) pen.fillText("×", xOf(first), middle);
}
