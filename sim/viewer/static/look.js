// How one tool looks at one moment: presence, colour, strength and opacity, all from the recorded messages.

import { clamp, TRANSITION_MS } from "./track.js";

const BLUE = [0, 122, 255];
const BY_SEVERITY = [
  [0, 168, 150],
  [255, 204, 0],
  [255, 59, 48],
  [255, 59, 48],
];
/** An overlay shows from its first instant, which is where a jump to the next event lands. */
const FIRST_PRESENCE = 0.35;
const FAINTEST = 0.35;

const channelsOf = (severity) => BY_SEVERITY[severity] ?? BLUE;

export const colourOf = (severity) => `rgb(${channelsOf(severity).join(" ")})`;

/** `ungraded` is the severity whose colour an animation takes if it has none. */
export function lookAt(clip, tool, ms, ungraded) {
  const [animations, payloads] = [clip.animations(tool), clip.payloads(tool)];
  const running = animations.at(ms);
  const fading = !running && ms - animations.changedAt(ms) < TRANSITION_MS;
  // What fades out keeps the look and the words that it last had.
  const shown = running ?? (fading ? animations.values[animations.indexAt(ms) - 1] : undefined);
  const shownMs = fading ? Math.max(animations.changedAt(ms) - 1, shown?.started_ms ?? 0) : ms;
  const graded = (numberOf) => animations.eased(ms, (it) => numberOf((it ?? shown)?.severity ?? ungraded));
  const presence = clamp(animations.eased(ms, Boolean), running ? FIRST_PRESENCE : 0, 1);
  const confidence = payloads.eased(shownMs, (it) => (typeof it?.confidence === "number" ? it.confidence : 1));
  return {
    state: running ? "running" : fading ? "fading" : "idle",
    presence,
    severity: shown?.severity,
    emphasis: Boolean(shown?.emphasis),
    colour: `rgb(${[0, 1, 2].map((at) => Math.round(graded((it) => channelsOf(it)[at]))).join(" ")})`,
    onColour: (shown?.severity ?? Number(ungraded)) === 1 ? "#1c2430" : "#fff",
    strength: graded((severity) => 0.6 + 0.3 * (severity ?? 1)),
    opacity: FAINTEST + (1 - FAINTEST) * clamp(confidence, 0, 1),
    ageMs: shown ? ms - shown.started_ms : 0,
    sinceMs: ms - payloads.changedAt(ms),
    payloads,
    shownMs,
  };
}
