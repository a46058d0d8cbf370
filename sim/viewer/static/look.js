// How one tool looks at one moment: presence, colour, strength and opacity, all from the recorded messages.

import { clamp, TRANSITION_MS } from "./track.js";

const BLUE = [0, 122, 255];
const BY_SEVERITY = [
  [0, 168, 150],
  [255, 204, 0],
  [255, 59, 48],
  [176, 38, 214],
];
/** An overlay shows from its first instant. */
const FIRST_PRESENCE = 0.35;
/** The opacity of a drawn overlay with no confidence. Words never fade with it. */
const FAINTEST = 0.6;

const channelsOf = (severity) => BY_SEVERITY[severity] ?? BLUE;

/** `tool.tone` is the severity whose colour an animation takes if it has none. */
export const colourOf = (tool, severity) => `rgb(${channelsOf(severity ?? tool?.tone).join(" ")})`;

/** A paused picture has no transitions, so that it shows the state of its instant and nothing of the one before. */
export function lookAt(clip, tool, ms, paused) {
  const [animations, payloads] = [clip.animations(tool.name), clip.payloads(tool.name)];
  const [running, transitionMs] = [animations.at(ms), paused ? 0 : TRANSITION_MS];
  const fading = !running && ms - animations.changedAt(ms) < transitionMs;
  // What fades out keeps the look and the words that it last had.
  const shown = running ?? (fading ? animations.values[animations.indexAt(ms) - 1] : undefined);
  const shownMs = fading ? Math.max(animations.changedAt(ms) - 1, shown?.started_ms ?? 0) : ms;
  const graded = (numberOf) =>
    animations.eased(ms, transitionMs, (it) => numberOf((it ?? shown)?.severity ?? tool.tone));
  const confidenceOf = (payload) => (typeof payload?.confidence === "number" ? payload.confidence : 1);
  return {
    state: running ? "running" : fading ? "fading" : "idle",
    presence: clamp(animations.eased(ms, transitionMs, Boolean), running ? FIRST_PRESENCE : 0, 1),
    severity: shown?.severity,
    emphasis: Boolean(shown?.emphasis),
    colour: `rgb(${[0, 1, 2].map((at) => Math.round(graded((it) => channelsOf(it)[at]))).join(" ")})`,
    onColour: (shown?.severity ?? tool.tone) === 1 ? "#1c2430" : "#fff",
    strength: graded((severity) => 0.6 + 0.3 * (severity ?? 1)),
    opacity: FAINTEST + (1 - FAINTEST) * clamp(payloads.eased(shownMs, transitionMs, confidenceOf), 0, 1),
    ageMs: shown ? ms - shown.started_ms : 0,
    sinceMs: ms - payloads.changedAt(ms),
    payloads,
    shownMs,
    paused,
    transitionMs,
  };
}
