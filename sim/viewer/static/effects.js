// The effects that all overlays share. Each is a function of recording time, so a pause freezes it.
//
// An effect gets `ageMs` since its animation started, `sinceMs` since the tool's last payload, `strength` from the
// severity, and `presence` from 0 to 1. It gives any of `opacity`, `scale`, `x`, `y` and `turn`.

import { TRANSITION_MS } from "./track.js";

const wave = (ms, periodMs) => Math.sin((2 * Math.PI * ms) / periodMs);
const swell = (ms, periodMs) => (1 - Math.cos((2 * Math.PI * ms) / periodMs)) / 2;
const loop = (ms, periodMs) => (ms % periodMs) / periodMs;

const EFFECTS = {
  fade: ({ presence }) => ({ opacity: presence }),
  tint: ({ presence, strength }) => ({ opacity: 0.28 * presence * strength }),
  slide: ({ presence }) => ({ y: 10 * (1 - presence) }),
  pulse: ({ ageMs, strength, presence }) => ({ scale: 1 + 0.13 * strength * presence * swell(ageMs, 1000) }),
  glow: ({ ageMs, presence }) => ({ opacity: 1 - 0.28 * presence * swell(ageMs, 1400) }),
  blink: ({ ageMs, presence }) => ({ opacity: 1 - 0.75 * presence * swell(ageMs, 800) ** 2 }),
  shake: ({ ageMs, strength, presence }) => ({ x: 2.5 * strength * presence * wave(ageMs, 170 - 40 * strength) }),
  jolt: ({ sinceMs }) => ({ x: sinceMs < TRANSITION_MS ? 4 * wave(sinceMs, 125) : 0 }),
  sway: ({ ageMs, strength, presence }) => ({ x: 7 * strength * presence * wave(ageMs, 1500) }),
  tighten: ({ strength, presence }) => ({ scale: 1.14 - (0.1 + 0.04 * strength) * presence }),
  spin: ({ ageMs }) => ({ turn: 360 * loop(ageMs, 1200) }),
  rise: ({ ageMs }) => ({ y: 14 - 34 * loop(ageMs, 1800), opacity: swell(ageMs, 1800) }),
  sink: ({ ageMs }) => ({ y: 34 * loop(ageMs, 1800) - 20, opacity: swell(ageMs, 1800) }),
  progress: ({ ageMs }) => ({ opacity: swell(ageMs, 1200), x: 60 * (loop(ageMs, 1200) - 0.5) }),
};

/** These only follow the presence, so they stay when motion is reduced. */
const STILL = new Set(["fade", "tint"]);

export const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

/** Several effects at once. A pause never catches a blink in the dark. */
export function combined(names, cue) {
  const sum = { opacity: 1, scale: 1, x: 0, y: 0, turn: 0 };
  for (const name of names) {
    if (reducedMotion.matches && !STILL.has(name)) continue;
    for (const [key, value] of Object.entries(EFFECTS[name](cue))) {
      if (key === "opacity" && cue.paused && !STILL.has(name)) continue;
      sum[key] = key === "opacity" || key === "scale" ? sum[key] * value : sum[key] + value;
    }
  }
  return sum;
}
