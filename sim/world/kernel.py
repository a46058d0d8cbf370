"""The compiled loop that runs between two events: advance, sense, record, and stop if something watched has flipped."""

from math import isnan
from typing import Any

import numpy as np

from sim.world.core import Trace, compiled
from sim.world.models import tick
from sim.world.sensing.sensors import rounded, sense

WATCH = np.dtype([("cell", "u8"), ("outcomes", "i8"), ("number", "f8"), ("holds", "i8"), ("heeded", "i8")])
"""A cell compared with a number. The bits of `outcomes` say whether that holds below, at and above the number.

A flip is reported only if it is `heeded`, and clears that.
"""
ANY_CHANGE = -1
"""In place of `outcomes`: every new value is a flip, and stays heeded. `number` is then the last value."""

SENSED, PINNED, CHANGED_MS = range(3)
"""The rows of `outputs`, which has a column for each Context column. What is pinned is reported, unless missing."""

# Noise makes a test of whether a value has changed unpredictable, so these loops compute where they might branch.


@compiled
def _differs(one: float, other: float) -> bool:
    return (one != other) & (not (isnan(one) & isnan(other)))


@compiled
def _measure(fields: Any, positions: Any, scales: Any, quantities: Any, latest: Any) -> None:
    for index in range(len(positions)):
        latest[index] = fields[positions[index]]
    for index in range(len(positions)):
        quantities[index] = latest[index] = rounded(latest[index], scales[index])


@compiled
def _report(sensed: Any, pinned: Any, changed_ms: Any, reported: Any, now_ms: float) -> None:
    for index in range(len(sensed)):
        value = sensed[index] if isnan(pinned[index]) else pinned[index]
        changed_ms[index] = now_ms if _differs(value, reported[index]) else changed_ms[index]
        reported[index] = value


@compiled
def _holds(watch: Any, value: float) -> int:
    side = int(value < watch.number) | int(value == watch.number) << 1 | int(value > watch.number) << 2
    return int(watch.outcomes & side > 0)


@compiled
def _any_flip(watchlists: Any, cells: Any) -> bool:
    for watches in watchlists:
        for index in range(len(watches)):
            if watches[index].heeded and _has_flipped(watches[index], cells[watches[index].cell]):
                return True
    return False


@compiled
def _has_flipped(watch: Any, value: float) -> bool:
    return _differs(value, watch.number) if watch.outcomes == ANY_CHANGE else bool(_holds(watch, value) != watch.holds)


@compiled
def _list_flips(watchlists: Any, cells: Any, flipped: Any) -> int:
    """Also brings the watches that nobody heeds up to date, since Python may read them next."""
    flips = first = 0
    for watches in watchlists:
        for index in range(len(watches)):
            watch = watches[index]
            value = cells[watch.cell]
            if watch.heeded and _has_flipped(watch, value):
                watch.heeded, flipped[flips] = watch.outcomes == ANY_CHANGE, first + index
                flips += 1
            if watch.outcomes == ANY_CHANGE:
                watch.number = value
            else:
                watch.holds = _holds(watch, value)
        first += len(watches)
    return flips


@compiled
def _any_stirs(bits: Any, resting: Any, steady: Any) -> bool:
    stirred = 0
    for index in range(len(steady)):
        stirred |= (bits[index] ^ resting[index]) & steady[index]
    return stirred != 0


@compiled
def _list_moving(bits: Any, resting: Any, steady: Any, moving: Any) -> int:
    """The columns to write: all that have left their resting value in this block."""
    count = 0
    for index in range(len(steady)):
        if bits[index] != resting[index] or not steady[index]:
            steady[index], moving[count] = 0, index
            count += 1
    return count


def advance(
    worlds: Any,
    cells: Any,
    positions: Any,
    scales: Any,
    history: Any,
    sensors: Any,
    channels: Any,
    outputs: Any,
    watchlists: Any,
    flipped: Any,
    car_trace: Trace,
    lead_trace: Trace,
    values: Any,
    steady: Any,
    resting: Any,
    moving: Any,
    row: int,
    first_tick: int,
    ticks: int,
    tick_ms: int,
) -> tuple[int, int]:
    """Run up to `ticks` ticks into `values`, from `row`. Returns how many ran, and how many watches `flipped` lists.

    The watches are numbered on through all of `watchlists`.
    `steady` and `resting` are those of `Samples`, and `moving` is room for a list of the other columns.
    `cells` holds the reported Context columns, then the true quantities, then the memory of `worlds[0]`.
    """
    world, time = worlds[0], worlds[0].time
    sensed, pinned, changed_ms = outputs[SENSED], outputs[PINNED], outputs[CHANGED_MS]
    quantities, fields = cells[len(sensed) :], cells[len(sensed) + len(positions) :]
    bits = cells.view(np.int64)
    count_moving = _list_moving(resting, resting, steady, moving)
    for done in range(ticks):
        count = first_tick + done
        time.now_ms, time.elapsed_s = count * tick_ms, time.tick_s if count else 0.0
        tick(world, car_trace, lead_trace)
        _measure(fields, positions, scales, quantities, history[count & (len(history) - 1)])
        sense(sensors, channels, history, sensed, world.faults, world.weather, time, count)
        _report(sensed, pinned, changed_ms, cells, time.now_ms)
        if _any_stirs(bits, resting, steady):
            count_moving = _list_moving(bits, resting, steady, moving)
        sample = values[:, row + done]
        for index in range(count_moving):
            sample[moving[index]] = cells[moving[index]]
        if _any_flip(watchlists, cells):
            return done + 1, _list_flips(watchlists, cells, flipped)
    return ticks, _list_flips(watchlists, cells, flipped)
