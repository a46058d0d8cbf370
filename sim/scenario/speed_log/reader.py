"""Read a speed log, and refuse one that no single car could have driven, naming the likely cause."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from math import ceil
from pathlib import Path

import numpy as np

from sim.errors import InputError, unknown
from sim.files.durations import format_duration
from sim.scenario.speed_log.table import (
    SPEED_SPELLINGS,
    TIME_UNITS,
    UNITS,
    Floats,
    LogColumn,
    check_labels,
    open_text,
    read_columns,
    strip_units,
)
from sim.scenario.speed_log.times import DATE_ORDERS, HHMMSS, read_times, spread_repeats, without_spikes

TOP_SPEED_MPS = 100.0
TOP_ACCEL_MPS2 = 15.0  # Road tyres give about 1 g.
NOISE_MPS = 3.0
CREEP_MPS = 1.0  # A satellite receiver at rest shows less.
SHORTEST_PAUSE_S = 60.0
FEWEST_LOGGED_ROWS = 20  # A shorter table may be typed, with a row only where the speed changes.
VEHICLE = re.compile(r"(veh|vehicle|car|track|object)[ _]?id|vehicle", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class SpeedLog:
    """Two or more speeds. `t_s` rises strictly from 0."""

    t_s: Floats
    speed_mps: Floats


def read_speed_log(
    path: Path,
    *,
    time: str | int,
    speed: str | int,
    unit: str,
    where: Mapping[str, str] = {},
    time_unit: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
    max_gap: int | None = None,
) -> SpeedLog:
    """Read the columns `time` and `speed` of the rows that have both and match `where`.

    A column is given by its name, or by its position from 1. `max_gap` is in milliseconds.
    Raises `InputError` for whatever could be misread. The error names no file if an option itself is wrong.
    """
    unit = _choice("unit", unit, UNITS)
    time_unit = None if time_unit is None else _choice("time_unit", time_unit, [*TIME_UNITS, HHMMSS])
    date_order = None if date_order is None else _choice("date_order", date_order, DATE_ORDERS)

    with open_text(path, encoding) as text:
        times, speeds, *tags = read_columns(path, text, time, speed, where)
    if len(speeds.cells) < 2:
        problem = f"expected at least 2 rows with a time and a speed, found {len(speeds.cells)}"
        raise InputError(problem, path, field=speeds.name)
    speeds = strip_units(speeds, SPEED_SPELLINGS)
    speed_mps = speeds.numbers() * UNITS[unit]
    t_s = read_times(times, time_unit, date_order, speed_mps)
    _check_single_series(speeds, tags, t_s, speed_mps)
    _check_speeds(speeds, speed_mps, unit)
    _check_order(times, t_s, tags)

    t_s, rows = spread_repeats(t_s, speed_mps)
    _check_acceleration(speeds.take(rows), t_s, speed_mps[rows])
    return SpeedLog(*_fill_pauses(times.take(rows), t_s, speed_mps[rows], max_gap and max_gap / 1000))


def _choice(option: str, value: str, valid: Collection[str]) -> str:
    """Return the entry of `valid` that `value` spells in any letter case."""
    if (chosen := value.strip().lower()) not in valid:
        raise InputError(unknown(option, value, valid), field=option)
    return chosen


def _check_speeds(column: LogColumn, speed_mps: Floats, unit: str) -> None:
    check_labels(column, "unit", unit, UNITS, SPEED_SPELLINGS)
    column.refuse(speed_mps < 0, "expected a speed of 0 or more")
    top_speed = f"{TOP_SPEED_MPS / UNITS[unit]:.0f} {unit}"
    advice = f"Is `unit: {unit}` right? {_where_advice(None)}"
    column.refuse(speed_mps > TOP_SPEED_MPS, f"expected at most {top_speed}", advice)


def _check_order(column: LogColumn, t_s: Floats, tags: list[LogColumn]) -> None:
    if (falls := np.flatnonzero(np.diff(t_s) < 0)).size:
        row = int(falls[0])
        advice = _where_advice(next((tag for tag in tags if tag.cells[row] != tag.cells[row + 1]), None))
        if 3540 <= t_s[row] - t_s[row + 1] <= 3600:
            advice += ". If the clock changed to winter time, give the times in UTC or with their offsets"
        raise column.error(row + 1, f"time goes backwards: expected {column.cells[row]!r} or later", advice)
    if t_s[-1] == 0:
        raise column.error(-1, "expected at least 2 different times")


def _where_advice(tag: LogColumn | None) -> str:
    example = f", such as `where: {{{tag.name}: {tag.cells[0][:60]}}}`" if tag else ""
    return f"If the log holds several vehicles, signals or drives, pick one with `where`{example}"


def _check_single_series(speeds: LogColumn, tags: list[LogColumn], t_s: Floats, speed_mps: Floats) -> None:
    """Refuse rows that a tag, or the speeds at each time, show to be of different vehicles or signals."""
    for tag in tags:
        series = tag.cells.rank("dense").to_numpy()
        if VEHICLE.fullmatch(tag.name) or _are_interleaved(series, t_s, speed_mps):
            other = (tag.cells != tag.cells[0]) & (tag.cells != "")
            tag.refuse(other, f"expected rows of {tag.cells[0][:60]!r} only", _where_advice(tag))

    # Of rows that share a time, one car's speed is nearest to the row above. With several it is to the time before.
    sharing = np.flatnonzero(np.diff(t_s) == 0) + 1
    _, stamp, counts = np.unique(t_s, return_inverse=True, return_counts=True)
    rows = sharing[(stamp[sharing] > 0) & (counts[stamp[sharing]] == counts[stamp[sharing] - 1])]
    from_above = abs(speed_mps[rows] - speed_mps[rows - 1])
    from_before = abs(speed_mps[rows] - speed_mps[np.maximum(rows - counts[stamp[rows]], 0)])
    if len(rows) >= FEWEST_LOGGED_ROWS and from_before.sum() < from_above.sum() / 3:
        raise speeds.error(int(rows[from_above.argmax()]), "expected one speed at each time", _where_advice(None))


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
    advice = f"{_where_advice(None)}. Otherwise check `unit` and `time_unit`"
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
