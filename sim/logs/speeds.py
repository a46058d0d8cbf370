"""A logged speed as one that a single car could have driven, or a refusal that names the likely cause."""

import re
from collections.abc import Sequence
from math import ceil

import numpy as np

from sim.errors import InputError
from sim.files.durations import format_duration
from sim.logs.column import Floats, LogColumn, Signal
from sim.logs.times import spread_repeats, without_spikes
from sim.logs.units import SPEED

TOP_SPEED_MPS = 100.0
TOP_ACCEL_MPS2 = 15.0  # Road tyres give about 1 g.
NOISE_MPS = 3.0
ZERO_ERROR_MPS = 0.2  # A sensor at rest may show a little less than 0, but -1 km/h marks "no reading".
CREEP_MPS = 1.0  # A satellite receiver at rest shows less.
SHORTEST_PAUSE_S = 60.0
FEWEST_LOGGED_ROWS = 20  # A shorter table may be typed, with a row only where the speed changes.
VEHICLE = re.compile(r"(veh|vehicle|car|track|object)[ _]?id|vehicle", re.IGNORECASE)


def check_count(signal: Signal, drive: str = "") -> None:
    if (count := len(signal.values.cells)) < 2:
        problem = f"expected at least 2 rows with a time and a speed{drive and f' in drive {drive}'}, found {count}"
        raise InputError(problem, signal.values.path, field=signal.values.name)


def driven(signal: Signal, t_s: Floats, speed_mps: Floats, unit: str, max_gap_ms: int | None) -> tuple[Floats, Floats]:
    """Times that rise strictly from 0, and their speeds, with the car at rest through each pause."""
    speeds, times, t_s = signal.values, signal.times, np.round(t_s - t_s[0], 6)
    _check_single_series(speeds, signal.tags, t_s, speed_mps)
    check_speeds(speeds, speed_mps, unit)
    check_order(signal, t_s)
    if t_s[-1] == 0:
        raise times.error(-1, "expected at least 2 different times")
    t_s, rows = spread_repeats(t_s, speed_mps)
    speed_mps = np.maximum(speed_mps[rows], 0)
    if not signal.spans_pauses:
        _check_acceleration(speeds.take(rows), t_s, speed_mps)
        t_s, speed_mps = _fill_pauses(times.take(rows), t_s, speed_mps, max_gap_ms and max_gap_ms / 1000)
    return t_s, speed_mps


def check_speeds(column: LogColumn, speed_mps: Floats, unit: str) -> None:
    no_reading = 'If that marks "no reading", list it under `absent`'
    column.refuse(speed_mps < -ZERO_ERROR_MPS, "expected a speed of 0 or more", no_reading)
    top_speed = f"{TOP_SPEED_MPS / SPEED[unit].size:.0f} {unit}"
    advice = f"Is `unit: {unit}` right? {no_reading}. {_where_advice(column)}"
    column.refuse(speed_mps > TOP_SPEED_MPS, f"expected at most {top_speed}", advice)


def check_order(signal: Signal, t_s: Floats) -> None:
    if (falls := np.flatnonzero(np.diff(t_s) < 0)).size:
        row, column = int(falls[0]), signal.times
        advice = _where_advice(column, next((it for it in signal.tags if it.cells[row] != it.cells[row + 1]), None))
        if 3540 <= t_s[row] - t_s[row + 1] <= 3600:
            advice += ". If the clock changed to winter time, give the times in UTC or with their offsets"
        raise column.error(row + 1, f"time goes backwards: expected {column.cells[row]!r} or later", advice)


def _where_advice(column: LogColumn, tag: LogColumn | None = None) -> str:
    if not column.has_lines:
        return "Is it the right signal and, for CAN frames, the right `dbc` and `bus`?"
    example = f", such as `where: {{{tag.name}: {tag.cells[0][:60]}}}`" if tag else ""
    every = f". Under `log`, `drives: {tag.name}` takes each in turn" if tag else ""
    return f"If the log holds several vehicles, signals or drives, pick one with `where`{example}{every}"


def _check_single_series(speeds: LogColumn, tags: Sequence[LogColumn], t_s: Floats, speed_mps: Floats) -> None:
    """Refuse rows that a tag, or the speeds at each time, show to be of different vehicles or signals."""
    for tag in tags:
        series = tag.cells.rank("dense").to_numpy()
        if VEHICLE.fullmatch(tag.name) or _are_interleaved(series, t_s, speed_mps):
            other = (tag.cells != tag.cells[0]) & (tag.cells != "")
            tag.refuse(other, f"expected rows of {tag.cells[0][:60]!r} only", _where_advice(speeds, tag))

    # Of rows that share a time, one car's speed is nearest to the row above. With several it is to the time before.
    sharing = np.flatnonzero(np.diff(t_s) == 0) + 1
    _, stamp, counts = np.unique(t_s, return_inverse=True, return_counts=True)
    rows = sharing[(stamp[sharing] > 0) & (counts[stamp[sharing]] == counts[stamp[sharing] - 1])]
    from_above = abs(speed_mps[rows] - speed_mps[rows - 1])
    from_before = abs(speed_mps[rows] - speed_mps[np.maximum(rows - counts[stamp[rows]], 0)])
    if len(rows) >= FEWEST_LOGGED_ROWS and from_before.sum() < from_above.sum() / 3:
        raise speeds.error(int(rows[from_above.argmax()]), "expected one speed at each time", _where_advice(speeds))


def _are_interleaved(series: Floats, t_s: Floats, speed_mps: Floats) -> bool:
    """Whether the series share the same stretch of time, and each is smoother alone than all are together."""
    steps, switches = np.diff(t_s), series[1:] != series[:-1]
    if series.max() > len(series) / 2:
        return False
    order = np.argsort(series, kind="stable")
    alone = abs(np.diff(speed_mps[order]))[np.diff(series[order]) == 0].sum()
    together = abs(np.diff(speed_mps)).sum()
    if (steps == 0).any() and switches[steps == 0].all():
        return bool(alone < together)
    logged = len(series) >= FEWEST_LOGGED_ROWS and np.median(steps) <= 2
    return bool(logged and switches.mean() > 0.4 and alone < together / 2)


def _check_acceleration(speeds: LogColumn, t_s: Floats, speed_mps: Floats) -> None:
    """Refuse speeds that again and again change faster than a car's. A crash or a sensor's spike does so once."""

    def too_fast(t_s: Floats, speed_mps: Floats) -> Floats:
        return (abs(np.diff(speed_mps)) > TOP_ACCEL_MPS2 * np.diff(t_s) + NOISE_MPS).astype(float)

    expected = f"expected speeds that a car can drive, but they keep changing by over {TOP_ACCEL_MPS2:.0f} m/s²"
    advice = f"{_where_advice(speeds)}" + ". Otherwise check `unit` and `time_unit`" * speeds.has_lines
    jumps = too_fast(t_s, speed_mps)
    bursts = np.convolve(jumps, np.ones(40))[: len(jumps)] >= 24
    if bursts.any() or jumps.sum() >= max(5, len(jumps) / 3):
        raise speeds.error(int((bursts if bursts.any() else jumps).argmax()) + 1, expected, advice)
    # In a dense log each step is within the noise, so rows a quarter of a second apart are compared too.
    rows = np.unique(t_s // 0.25, return_index=True)[1]
    jumps = too_fast(t_s[rows], without_spikes(speed_mps)[rows])
    if jumps.sum() >= max(5, len(jumps) / 10):
        raise speeds.error(int(rows[jumps.argmax() + 1]), expected, advice)


def _fill_pauses(times: LogColumn, t_s: Floats, speed_mps: Floats, max_gap_s: float | None) -> tuple[Floats, Floats]:
    """Add rows that keep a car at rest through each pause in logging. Refuse a pause while it moves."""
    steps = np.diff(t_s)
    usual_s = np.quantile(steps, 0.5, method="lower")
    if max_gap_s is None:
        paused = (steps >= SHORTEST_PAUSE_S) & (steps > usual_s * (10 if len(t_s) >= FEWEST_LOGGED_ROWS else 60))
    else:
        paused = steps > max_gap_s
    faster_mps = np.maximum(speed_mps[1:], speed_mps[:-1])
    for row in np.flatnonzero(paused & (faster_mps > CREEP_MPS))[:1].tolist():
        pause = format_duration(ceil(steps[row]) * 1000)
        advice = f"Split the log there or, if the car drove on, set `max_gap: {pause}`"
        if abs(steps[row] - 3600) <= 2 * usual_s:
            advice += ". If the clock changed to summer time, give the times in UTC or with their offsets"
        raise times.error(row + 1, f"the log pauses for {pause} while the car moves: expected an earlier time", advice)
    rows = np.flatnonzero(paused & (faster_mps > 0))
    edge_s = np.minimum(1, steps[rows] / 3)
    at, rest_s = np.repeat(rows + 1, 2), np.column_stack([t_s[rows] + edge_s, t_s[rows + 1] - edge_s]).ravel()
    return np.insert(t_s, at, rest_s), np.insert(speed_mps, at, 0)
