"""From a file to a `SpeedLog`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sim.errors import InputError
from sim.scenario.speed_log.dates import DATE_ORDERS
from sim.scenario.speed_log.plausibility import (
    TOP_SPEED_MPS,
    refuse_impossible_changes,
    refuse_several_series,
    stand_through_pauses,
    where_advice,
)
from sim.scenario.speed_log.table import Column, Floats, read_columns
from sim.scenario.speed_log.times import HHMMSS, read_times, spread_repeats
from sim.scenario.speed_log.units import SPEED_SPELLINGS, TIME_UNITS, UNITS, check_labels, choose, without_units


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
    unit = choose("unit", unit, UNITS)
    time_unit = None if time_unit is None else choose("time_unit", time_unit, [*TIME_UNITS, HHMMSS])
    date_order = None if date_order is None else choose("date_order", date_order, DATE_ORDERS)

    times, speeds, *tags = read_columns(path, time, speed, where, encoding)
    if len(speeds.cells) < 2:
        problem = f"expected at least 2 rows with a time and a speed, found {len(speeds.cells)}"
        raise InputError(problem, path, field=speeds.name)
    speeds = without_units(speeds, SPEED_SPELLINGS)
    speed_mps = speeds.numbers() * UNITS[unit]
    t_s = read_times(times, time_unit, date_order, speed_mps)
    refuse_several_series(speeds, tags, t_s, speed_mps)
    _check_speeds(speeds, speed_mps, unit)
    _check_order(times, t_s, tags)

    t_s, rows = spread_repeats(t_s, speed_mps)
    refuse_impossible_changes(speeds.take(rows), t_s, speed_mps[rows])
    return SpeedLog(*stand_through_pauses(times.take(rows), t_s, speed_mps[rows], max_gap and max_gap / 1000))


def _check_speeds(column: Column, speed_mps: Floats, unit: str) -> None:
    check_labels(column, "unit", unit, UNITS)
    column.refuse(speed_mps < 0, "expected a speed of 0 or more")
    top_speed = f"{TOP_SPEED_MPS / UNITS[unit]:.0f} {unit}"
    advice = f"Is `unit: {unit}` right? {where_advice(None)}"
    column.refuse(speed_mps > TOP_SPEED_MPS, f"expected at most {top_speed}", advice)


def _check_order(column: Column, t_s: Floats, tags: list[Column]) -> None:
    if (falls := np.flatnonzero(np.diff(t_s) < 0)).size:
        row = int(falls[0])
        advice = where_advice(next((tag for tag in tags if tag.cells[row] != tag.cells[row + 1]), None))
        if 3540 <= t_s[row] - t_s[row + 1] <= 3600:
            advice += ". If the clock changed to winter time, give the times in UTC or with their offsets"
        raise column.error(row + 1, f"time goes backwards: expected {column.cells[row]!r} or later", advice)
    if t_s[-1] == 0:
        raise column.error(-1, "expected at least 2 different times")
