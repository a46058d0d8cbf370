// One thing's values over time, and the transitions between them.

export const TRANSITION_MS = 500;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Fast out, slow in: the curve cubic-bezier(0.4, 0, 0.2, 1). */
function ease(share) {
  if (share <= 0 || share >= 1) return clamp(share, 0, 1);
  const curve = (s, first, second) => 3 * (1 - s) * s * ((1 - s) * first + s * second) + s ** 3;
  let along = 0.5;
  for (let step = 0.25; step > 1e-5; step /= 2) along += curve(along, 0.4, 0.2) < share ? step : -step;
  return curve(along, 0, 1);
}

/** How many of some ascending times are at or before `ms`. */
export function countUpTo(times, ms) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] <= ms) low = middle + 1;
    else high = middle;
  }
  return low;
}

export class Track {
  times = [-Infinity];

  constructor(first) {
    this.values = [first];
  }

  add(ms, value) {
    this.times.push(ms);
    this.values.push(value);
  }

  /** Forgets what no time from `ms` on needs. */
  trim(ms) {
    const count = Math.max(this.indexAt(ms) - 1, 0);
    for (const list of [this.times, this.values]) list.splice(1, count);
  }

  indexAt(ms) {
    return countUpTo(this.times, ms) - 1;
  }

  value(index) {
    return this.values[index];
  }

  at(ms) {
    return this.value(this.indexAt(ms));
  }

  changedAt(ms) {
    return this.times[this.indexAt(ms)];
  }

  /**
   * A number that follows from the value, with every change spread over a transition. Changes that overlap add up,
   * so the result depends on the last `transitionMs` alone, and not on how the viewer came to be here.
   */
  eased(ms, transitionMs, numberOf) {
    let index = this.indexAt(ms);
    let result = Number(numberOf(this.value(index)));
    for (; ms - this.times[index] < transitionMs; index--) {
      const change = numberOf(this.value(index)) - numberOf(this.value(index - 1));
      if (change) result -= change * (1 - ease((ms - this.times[index]) / transitionMs));
    }
    return result;
  }
}

/** Its values are made when they are first asked for. A scrub needs two of a clip's hundreds. */
export class LazyTrack extends Track {
  constructor(first, times, make) {
    super(first);
    Object.assign(this, { times: [-Infinity, ...times], make });
  }

  value(index) {
    this.values[index] ??= this.make(index - 1);
    return this.values[index];
  }
}
