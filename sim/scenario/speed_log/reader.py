"""From a file to a `SpeedLog`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sim.errors import InputError
from sim.scenario.speed_log.dates import DATE_ORDERS
from sim.scenario.speed_log.table import Column, read_columns
from sim.scenario.speed_log.times import read_times, spread_repeats
from sim.scenario.speed_log.units import TIME_UNITS, UNITS, check_labels, choose

TOP_SPEED_MPS = 100.0


@dataclass(frozen=True, eq=False)
class SpeedLog:
    """Two or more speeds. `t_s` rises strictly from 0."""

    t_s: NDArray[np.float64]
    speed_mps: NDArray[np.float64]


def read_speed_log(
    path: Path,
    *,
    time: str,
    speed: str,
    unit: str,
    where: Mapping[str, str] = {},
    time_unit: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
) -> SpeedLog:
    """Read the columns `time` and `speed` of the rows that have both and match `where`.

    Raises `InputError` for whatever could be misread. The error names no file if an option itself is wrong.
    """
    unit = choose("unit", unit, UNITS)
    time_unit = None if time_unit is None else choose("time_unit", time_unit, TIME_UNITS)
    date_order = None if date_order is None else choose("date_order", date_order, DATE_ORDERS)

    times, speeds = read_columns(path, time, speed, where, encoding)
    if len(speeds.cells) < 2:
        problem = f"expected at least 2 rows with a time and a speed, found {len(speeds.cells)}"
        raise InputError(problem, path, field=speeds.name)
    speed_mps = _read_speeds(speeds, unit)
    t_s = read_times(times, time_unit, date_order)
    if t_s[-1] == 0:
        raise times.error(-1, "expected at least 2 different times")
    return SpeedLog(*spread_repeats(t_s, speed_mps))


def _read_speeds(column: Column, unit: str) -> NDArray[np.float64]:
    check_labels(column, "unit", unit, UNITS)
    speed_mps = column.numbers() * UNITS[unit]
    column.refuse(speed_mps < 0, "expected a speed of 0 or more")
    top_speed = f"{TOP_SPEED_MPS / UNITS[unit]:.0f} {unit}"
    column.refuse(speed_mps > TOP_SPEED_MPS, f"expected at most {top_speed}", f"Is `unit: {unit}` right?")
    return speed_mps
