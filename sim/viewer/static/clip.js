// A snapshot and the messages after it, applied once, so that any moment among them can be looked up.

import { Track } from "./track.js";

const NOTHING = new Track(undefined);
const FURTHEST_SAMPLES_MS = 1000;

export class Clip {
  #payloads = new Map();
  #animations = new Map();

  constructor({ messages: [snapshot, ...messages], truth }) {
    for (const [tool, payload] of Object.entries({ ...snapshot.context, ...snapshot.actions })) {
      this.#payloads.set(tool, new Track(payload));
    }
    for (const running of snapshot.animations) this.#animations.set(running.tool, new Track(running));
    for (const message of messages) this.#apply(message);
    this.truth = samplesOf(truth);
  }

  #apply(message) {
    const { type, t_ms, tool } = message;
    if (type === "context") trackIn(this.#payloads, tool).add(t_ms, message.state);
    if (type === "action" && !("error" in message)) trackIn(this.#payloads, tool).add(t_ms, message.arguments);
    if (type === "animation") {
      const track = trackIn(this.#animations, tool);
      const started_ms = message.event === "start" ? t_ms : track.values.at(-1)?.started_ms;
      track.add(t_ms, message.event === "stop" ? undefined : { ...message, started_ms });
    }
  }

  /** A Context tool's state or an Action's last accepted arguments: undefined before there are any. */
  payloads(tool) {
    return this.#payloads.get(tool) ?? NOTHING;
  }

  /** A tool's running animation: undefined while it is idle. */
  animations(tool) {
    return this.#animations.get(tool) ?? NOTHING;
  }

  /** The true quantities, with numbers taken between two samples so that things glide. */
  truthAt(ms) {
    const { times, values } = this.truth;
    const index = this.truth.indexAt(ms);
    const [truth, apartMs] = [{ ...values[index] }, times[index + 1] - times[index]];
    if (apartMs <= FURTHEST_SAMPLES_MS) {
      for (const [name, next] of Object.entries(values[index + 1])) {
        if (typeof truth[name] === "number") truth[name] += ((next - truth[name]) * (ms - times[index])) / apartMs;
      }
    }
    return truth;
  }
}

/** From columns. A quantity that is missing is left out, as in a message. */
function samplesOf({ t_ms, ...columns }) {
  const [samples, named] = [new Track({}), Object.entries(columns)];
  for (const [row, ms] of t_ms.entries()) {
    const sample = {};
    for (const [name, values] of named) if (values[row] !== null) sample[name] = values[row];
    samples.add(ms, sample);
  }
  return samples;
}

function trackIn(tracks, tool) {
  if (!tracks.has(tool)) tracks.set(tool, new Track(undefined));
  return tracks.get(tool);
}
