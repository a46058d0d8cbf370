"""The cars ahead, one after another, from a logged gap."""

import numpy as np

from sim.logs.column import Floats
from sim.logs.times import INSTANT_S, without_spikes

# Assumed.
JUMP_M, JUMP_SHARE, TOP_ACCEL_MPS2 = 3.0, 0.05, 10.0
"""What a sensor's noise and the cars' accelerations explain. A gap that jumps by more is to another car."""
ACCEL_OVER_S = 1.0
SPEED_NOISE_MPS, SMOOTHING_S = 0.1, (0.1, 1.5)
"""A gap is smoothed just enough to leave this much noise in the speed that it gives, within these times."""
USUAL_JERK_MPS3 = 2.0


def follow_gap(gap: Floats | None, speed: Floats | None, our_speed: Floats | None) -> dict[str, Floats]:
    """The lead's `vehicle` number (0 for none), `gap_m`, `speed_mps` and `accel_mps2`, each as seconds and values.

    The arguments are seconds and values too, with NaN while there is no lead. Where its speed is not logged, it follows
    from the gap and ours. If ours is not logged either, it is `relative` to ours. No value blends two vehicles.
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
    our_m = np.zeros(len(t_s)) if our_speed is None else _distance_m(our_speed, t_s)
    runs = [nobody] if t_s[0] > 0 else []
    for number, (first, end) in enumerate(zip(firsts, [*firsts[1:], len(t_s)], strict=True), start=1):
        until_s = t_s[end] - INSTANT_S / 2 if end < len(t_s) else np.inf
        own = speed[:, slice(*speed[0].searchsorted([t_s[first], until_s]))]
        if np.isnan(gap_m[first]):
            runs.append(np.array([[t_s[first], 0, 0, 0, 0, 0]]).T)
            continue
        times = np.union1d(t_s[first:end], own[0])
        gaps = np.interp(times, t_s[first:end], gap_m[first:end])
        speeds = np.interp(times, *own) if own.size else _speed_mps(times, gaps, our_m[first:end])
        ones, relative = np.ones(len(times)), not own.size and (our_speed is None or len(times) == 1)
        runs.append(
            np.array([times, number * ones, relative * ones, gaps, speeds, _slope(times, speeds, ACCEL_OVER_S)])
        )
        if until_s < np.inf:
            runs.append(np.vstack([[max(until_s, times[-1])], runs[-1][1:, -1:]]))
    return _named(np.hstack(runs))


def _samples(trace: Floats) -> Floats:
    """The last at each time, without the points that only hold a value up to an absence."""
    return trace[:, np.r_[np.diff(trace[0]) > 1.5 * INSTANT_S, True]]


def _named(rows: Floats) -> dict[str, Floats]:
    names = ("vehicle", "relative", "gap_m", "speed_mps", "accel_mps2")
    return {name: np.array([rows[0], row]) for name, row in zip(names, rows[1:], strict=True)}


def _distance_m(speed: Floats, at_s: Floats) -> Floats:
    t_s = np.union1d(speed[0], at_s)
    distance_m: Floats = _integral(t_s, np.interp(t_s, *speed))[t_s.searchsorted(at_s)]
    return distance_m


def _speed_mps(t_s: Floats, gap_m: Floats, our_m: Floats) -> Floats:
    """The slope of the lead's own distance, averaged. More smoothing would hide braking, and less would invent it."""
    rows = np.unique(np.floor(t_s / SMOOTHING_S[0] + 1e-3), return_index=True)[1]
    over_s = SMOOTHING_S[0]
    if len(rows) > 3:
        step_s = np.median(np.diff(t_s[rows]))
        # Two means of n samples that lie T apart give a slope with √(2 / n) / T times the samples' noise.
        needed_s = (_noise_m(t_s[rows], gap_m[rows], step_s) * np.sqrt(2 * step_s) / SPEED_NOISE_MPS) ** (2 / 3)
        over_s = np.clip(needed_s, *SMOOTHING_S)
    return _slope(t_s, _integral(t_s, _slope(t_s, our_m + gap_m, over_s)), over_s)


def _noise_m(t_s: Floats, gap_m: Floats, step_s: float) -> float:
    """The standard deviation of what is not motion: scatter, or rounding where the gap moves in single steps."""
    moved_m = np.diff(gap_m)
    thirds_m = np.diff(moved_m / np.diff(t_s), 2) * step_s  # White noise has 20 times its variance in these.
    scatter = (np.mean(thirds_m**2) - (USUAL_JERK_MPS3 * step_s**3) ** 2) / 20
    singles_m = moved_m[1:-1][(moved_m[:-2] == 0) & (moved_m[1:-1] != 0) & (moved_m[2:] == 0)]
    rounding = np.median(singles_m**2) / 12 if singles_m.size else 0.0
    return float(np.sqrt(max(scatter, rounding)))


def _integral(t_s: Floats, values: Floats) -> Floats:
    return np.concatenate(([0], np.cumsum(np.diff(t_s) * (values[1:] + values[:-1]) / 2)))


def _slope(t_s: Floats, values: Floats, over_s: float) -> Floats:
    """Over that much time around each sample."""
    before, after = (np.clip(t_s + side * over_s / 2, t_s[0], t_s[-1]) for side in (-1, 1))
    slope: Floats = (np.interp(after, t_s, values) - np.interp(before, t_s, values)) / np.maximum(after - before, 1e-9)
    return slope
