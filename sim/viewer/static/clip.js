// A snapshot and the messages after it, applied once, so that any moment among them can be looked up.

import { countUpTo, LazyTrack, Track } from "./track.js";

const NOTHING = new Track(undefined);
const FURTHEST_SAMPLES_MS = 1000;
/** An actor that is further than this from where its speed would take it has been put somewhere else. */
const JUMP_M = 5;

export class Clip {
  #payloads = new Map();
  #animations = new Map();
  #actors = new Track([]);
  truth = new Track({});

  /** A recording's truth and actors come by column, and a live drive's as messages. */
  constructor({ messages: [snapshot, ...messages], truth, actors }) {
    for (const [tool, payload] of Object.entries({ ...snapshot.context, ...snapshot.actions })) {
      this.#payloads.set(tool, new Track(payload));
    }
    for (const running of snapshot.animations) this.#animations.set(running.tool, new Track(running));
    if (snapshot.truth) this.truth.add(snapshot.t_ms, snapshot.truth);
    if (snapshot.actors) this.#actors.add(snapshot.t_ms, snapshot.actors);
    for (const message of messages) this.apply(message);
    if (truth) this.truth = new LazyTrack({}, truth.t_ms, (row) => rowOf(truth, row));
    if (actors) {
      const ticks = actors.find((it) => it.actor === "ego")?.t_ms ?? [];
      this.#actors = new LazyTrack([], ticks, (row) => actors.flatMap((it) => rowsAt(it, ticks[row])));
    }
  }

  apply(message) {
    const { type, t_ms, tool } = message;
    if (type === "truth") this.truth.add(t_ms, message.state);
    if (type === "actors") this.#actors.add(t_ms, message.actors);
    if (type === "context") trackIn(this.#payloads, tool).add(t_ms, message.state);
    if (type === "action" && !("error" in message)) trackIn(this.#payloads, tool).add(t_ms, message.arguments);
    if (type === "animation") {
      const track = trackIn(this.#animations, tool);
      const started_ms = message.event === "start" ? t_ms : track.values.at(-1)?.started_ms;
      track.add(t_ms, message.event === "stop" ? undefined : { ...message, started_ms });
    }
  }

  /** Forgets what no time from `ms` on needs. */
  trim(ms) {
    for (const track of [this.truth, this.#actors, ...this.#payloads.values(), ...this.#animations.values()]) {
      track.trim(ms);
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
    const { now, next, share } = around(this.truth, ms);
    const truth = { ...now };
    for (const [name, value] of Object.entries(next ?? {})) {
      if (typeof truth[name] === "number") truth[name] += (value - truth[name]) * share;
    }
    return truth;
  }

  /** Those who are there, likewise, each with the `yaw` of its path and its acceleration. */
  actorsAt(ms) {
    const { now, next, share, apartS } = around(this.#actors, ms);
    return now.map((actor) => {
      const then = next?.find((it) => it.actor === actor.actor) ?? {};
      const [aheadM, asideM] = [then.s_m - actor.s_m, then.d_m - actor.d_m];
      if (!(Math.hypot(aheadM, asideM) < actor.speed_mps * apartS + JUMP_M)) return { ...actor, yaw: 0 };
      return {
        ...actor,
        s_m: actor.s_m + aheadM * share,
        d_m: actor.d_m + asideM * share,
        yaw: actor.speed_mps > 3 && aheadM && actor.heading_deg % 180 === 0 ? Math.atan(asideM / aheadM) : 0,
        accel_mps2: (then.speed_mps - actor.speed_mps) / apartS,
      };
    });
  }
}

/** The sample at a time and, if it follows soon, the next, with the share of the way there. */
function around(track, ms) {
  const index = track.indexAt(ms);
  const [now, apartMs] = [track.value(index), track.times[index + 1] - track.times[index]];
  if (!(apartMs <= FURTHEST_SAMPLES_MS)) return { now };
  return { now, next: track.value(index + 1), share: (ms - track.times[index]) / apartMs, apartS: apartMs / 1000 };
}

/** From columns, of which one with a single value for all rows is that value. What is missing is left out. */
function rowOf(columns, row) {
  const cells = Object.entries(columns).map(([name, it]) => [name, Array.isArray(it) ? it[row] : it]);
  return Object.fromEntries(cells.filter(([, value]) => value !== null));
}

function rowsAt(columns, ms) {
  const row = countUpTo(columns.t_ms, ms) - 1;
  return columns.t_ms[row] === ms ? [rowOf(columns, row)] : [];
}

function trackIn(tracks, tool) {
  if (!tracks.has(tool)) tracks.set(tool, new Track(undefined));
  return tracks.get(tool);
}
