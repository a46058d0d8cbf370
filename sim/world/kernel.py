"""The compiled loop that runs between two events: advance, sense, record, and stop if something watched has flipped."""

from math import isnan
from typing import Any, NamedTuple

import numpy as np

from sim.world.core import Trace, compiled
from sim.world.layout import QUANTITY_POSITIONS, QUANTITY_SCALES
from sim.world.models import tick
from sim.world.sensing.sensors import rounded, sense
from sim.world.watches import any_flips, differs, list_flips, shortlist


class Parts(NamedTuple):
    """All the memory that the kernel works on."""

    cells: Any
    """The reported Context columns, the true quantities, and then the memory of `state`."""
    state: Any
    """One record: the world, and the sensors' and channels' tables."""
    history: Any
    sources: Any
    """The cell that each Context column is sensed in."""
    sensed: Any
    pinned: Any
    """What is reported in place of what is sensed, unless it is missing."""
    changed_ms: Any
    car_trace: Trace
    lead_trace: Trace
    watchlists: Any
    shortlisted: Any
    flipped: Any
    values: Any
    """With `steady` and `resting`, as in `Samples`."""
    steady: Any
    resting: Any
    moving: Any
    """Room for a list of the columns that are not steady."""


def advance(parts: Parts, row: int, first_tick: int, ticks: int, tick_ms: int) -> tuple[int, int]:
    """Run up to `ticks` ticks into `values`, from `row`. Returns how many ran, and how many watches `flipped` lists."""
    cells, history, state = parts.cells, parts.history, parts.state[0]
    world, time = state.world, state.world.time
    bits, resting = cells.view(np.int64), parts.resting.view(np.float64)
    moving = _list_moving(parts, parts.resting)
    watched = shortlist(parts.watchlists, parts.steady, resting, parts.shortlisted)
    for done in range(ticks):
        count = first_tick + done
        time.now_ms, time.elapsed_s = count * tick_ms, time.tick_s if count else 0.0
        tick(world, parts.car_trace, parts.lead_trace)
        _measure(cells[len(parts.sources) :], history[count & (len(history) - 1)])
        sense(state.sensors, state.channels, history, world.faults, world.weather, time, count)
        _report(parts, time.now_ms)
        if _any_stirs(parts, bits):
            moving = _list_moving(parts, bits)
            watched = shortlist(parts.watchlists, parts.steady, resting, parts.shortlisted)
        sample = parts.values[:, row + done]
        for index in range(moving):
            sample[parts.moving[index]] = cells[parts.moving[index]]
        if any_flips(parts.shortlisted[:watched], cells):
            return done + 1, list_flips(parts.watchlists, cells, parts.flipped)
    return ticks, list_flips(parts.watchlists, cells, parts.flipped)


@compiled
def _measure(quantities: Any, latest: Any) -> None:
    """The world's fields lie just behind the quantities."""
    count = len(QUANTITY_POSITIONS)
    fields = quantities[count:]
    for index in range(count):
        latest[index] = fields[QUANTITY_POSITIONS[index]]
    for index in range(count):
        quantities[index] = latest[index] = rounded(latest[index], QUANTITY_SCALES[index])


@compiled
def _report(parts: Parts, now_ms: float) -> None:
    cells, sensed, pinned, changed_ms = parts.cells, parts.sensed, parts.pinned, parts.changed_ms
    for index in range(len(parts.sources)):
        sensed[index] = cells[parts.sources[index]]
    for index in range(len(sensed)):
        value = sensed[index] if isnan(pinned[index]) else pinned[index]
        changed_ms[index] = now_ms if differs(value, cells[index]) else changed_ms[index]
        cells[index] = value


@compiled
def _any_stirs(parts: Parts, bits: Any) -> bool:
    stirred = 0
    for index in range(len(parts.steady)):
        stirred |= (bits[index] ^ parts.resting[index]) & parts.steady[index]
    return stirred != 0


@compiled
def _list_moving(parts: Parts, bits: Any) -> int:
    """List and count the columns to write: all that have left their resting value in this block."""
    count = 0
    for index in range(len(parts.steady)):
        if bits[index] != parts.resting[index] or not parts.steady[index]:
            parts.steady[index], parts.moving[count] = 0, index
            count += 1
    return count
