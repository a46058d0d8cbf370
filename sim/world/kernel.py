"""The compiled loop that runs between two events: advance, sense, record, and stop if something watched has flipped."""

from math import isnan
from typing import Any

import numpy as np

from sim.world.core import Trace, compiled
from sim.world.models import tick
from sim.world.sensing.sensors import rounded, sense

WATCH = np.dtype([("cell", "i8"), ("outcomes", "i8"), ("number", "f8"), ("last", "f8")])
"""A cell compared with a number. The bits of `outcomes` say whether that holds below, at and above the number."""
ANY_CHANGE = -1
"""In place of `outcomes`: every new value is a flip."""


@compiled
def _same(one: float, other: float) -> bool:
    return one == other or (isnan(one) and isnan(other))


@compiled
def _holds(watch: Any, value: float) -> int:
    side = int(value < watch.number) | int(value == watch.number) << 1 | int(value > watch.number) << 2
    return int(watch.outcomes & side != 0)


def advance(
    worlds: Any,
    cells: Any,
    gauges: Any,
    history: Any,
    sensors: Any,
    channels: Any,
    outputs: Any,
    watches: Any,
    flipped: Any,
    car_trace: Trace,
    lead_trace: Trace,
    values: Any,
    row: int,
    first_tick: int,
    ticks: int,
    tick_ms: int,
) -> tuple[int, int]:
    """Run up to `ticks` ticks into `values`, from `row`. Returns how many ran, and how many watches `flipped` lists.

    `cells` holds the reported Context columns, then the true quantities, then the memory of `worlds[0]`.
    """
    world, time = worlds[0], worlds[0].time
    quantities, fields = cells[len(outputs) :], cells[len(outputs) + len(gauges) :]
    for done in range(ticks):
        time.now_ms = (first_tick + done) * tick_ms
        time.elapsed_s = time.tick_s if time.now_ms else 0.0
        tick(world, car_trace, lead_trace)

        latest = history[(first_tick + done) & (len(history) - 1)]
        for index in range(len(gauges)):
            quantities[index] = latest[index] = rounded(fields[gauges[index].position], gauges[index].scale)
        sense(sensors, channels, history, outputs, world.faults, world.weather, time)
        for index in range(len(outputs)):
            output = outputs[index]
            reported = output.sensed if isnan(output.pinned) else output.pinned
            if not _same(reported, cells[index]):
                cells[index], output.changed_ms = reported, time.now_ms

        for index in range(len(values)):
            values[index, row + done] = cells[index]

        flips = 0
        for index in range(len(watches)):
            watch = watches[index]
            value = cells[watch.cell]
            if not _same(value, watch.last):
                if watch.outcomes == ANY_CHANGE or _holds(watch, value) != _holds(watch, watch.last):
                    flipped[flips] = index
                    flips += 1
                watch.last = value
        if flips:
            return done + 1, flips
    return ticks, 0
