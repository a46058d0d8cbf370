"""The cars ahead, one after another, from a logged gap."""

import numpy as np

from sim.logs.column import Floats
from sim.logs.times import INSTANT_S, without_spikes

# Assumed.
JUMP_M, JUMP_SHARE, TOP_ACCEL_MPS2 = 3.0, 0.05, 10.0
"""What a sensor's noise and the cars' accelerations explain. A gap that jumps by more is to another car."""
SLOPE_OVER_S = 1.0


def follow_gap(gap: Floats | None, speed: Floats | None) -> dict[str, Floats]:
    """The lead's `vehicle` number (0 for none), `gap_m`, `speed_mps` and `accel_mps2`, each as seconds and values.

    `gap` and `speed` are seconds and values too, with NaN while there is no lead. Where no speed is logged, the gap's
    slope stands in, and `relative` says so. No value is blended from two vehicles.
    """
    nobody = np.zeros((6, 1))
    if gap is None:
        return _named(nobody)
    t_s, gap_m = _samples(gap)
    steps, moved_m = np.diff(t_s), np.diff(gap_m)
    usual_m = without_spikes(np.nan_to_num(moved_m / steps)) * steps if len(steps) else steps
    same = abs(moved_m - usual_m) <= JUMP_M + JUMP_SHARE * gap_m[1:] + TOP_ACCEL_MPS2 / 2 * steps**2
    firsts = np.r_[0, np.flatnonzero(~same & ~(np.isnan(gap_m[1:]) & np.isnan(gap_m[:-1]))) + 1]
    speed = np.zeros((2, 0)) if speed is None else (speed := _samples(speed))[:, ~np.isnan(speed[1])]
    runs = [nobody] if t_s[0] > 0 else []
    for number, (first, end) in enumerate(zip(firsts, [*firsts[1:], len(t_s)], strict=True), start=1):
        until_s = t_s[end] - INSTANT_S / 2 if end < len(t_s) else np.inf
        own = speed[:, slice(*speed[0].searchsorted([t_s[first], until_s]))]
        if np.isnan(gap_m[first]):
            runs.append(np.array([[t_s[first], 0, 0, 0, 0, 0]]).T)
            continue
        times = np.union1d(t_s[first:end], own[0])
        gaps = np.interp(times, t_s[first:end], gap_m[first:end])
        speeds = np.interp(times, *own) if own.size else _slope(times, gaps)
        ones = np.ones(len(times))
        runs.append(np.array([times, number * ones, ones * (not own.size), gaps, speeds, _slope(times, speeds)]))
        if until_s < np.inf:
            runs.append(np.vstack([[max(until_s, times[-1])], runs[-1][1:, -1:]]))
    return _named(np.hstack(runs))


def _samples(trace: Floats) -> Floats:
    """The last at each time, without the points that only hold a value up to an absence."""
    return trace[:, np.r_[np.diff(trace[0]) > 1.5 * INSTANT_S, True]]


def _named(rows: Floats) -> dict[str, Floats]:
    names = ("vehicle", "relative", "gap_m", "speed_mps", "accel_mps2")
    return {name: np.array([rows[0], row]) for name, row in zip(names, rows[1:], strict=True)}


def _slope(t_s: Floats, values: Floats) -> Floats:
    """Over the second around each sample, since from one sample to the next it would be mostly noise."""
    before, after = (np.clip(t_s + side * SLOPE_OVER_S / 2, t_s[0], t_s[-1]) for side in (-1, 1))
    slope: Floats = (np.interp(after, t_s, values) - np.interp(before, t_s, values)) / np.maximum(after - before, 1e-9)
    return slope
