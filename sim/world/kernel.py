"""The compiled loop that runs between two events: advance, sense, record, and stop if something watched has flipped."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from sim.conditions import MISSING
from sim.runtime.compiler import compiled, kernel
from sim.tools import Registry
from sim.tools.samples import Samples
from sim.world.hooks import Trace
from sim.world.models import (
    INITIAL,
    MODELS,
    NAMED_TRUTH,
    POSITION,
    QUANTITIES,
    QUANTITY_POSITIONS,
    QUANTITY_SCALES,
    RECORD,
    Memory,
    tick,
)
from sim.world.sensing.catalogue import SENSORS
from sim.world.sensing.sensors import rounded, sense
from sim.world.sensing.tables import CHANNEL_TABLE, SENSOR_TABLE, SensorTables, first_cell

WATCH = np.dtype([("cell", "u8"), ("outcomes", "i8"), ("number", "f8"), ("holds", "i8"), ("heeded", "i8")])
"""A cell compared with a number. The bits of `outcomes` say whether that holds below, at and above the number.

A flip is reported only if it is `heeded`, and clears that.
"""
ANY_CHANGE = -1
"""In place of `outcomes`: every new value is a flip, and stays heeded. `number` is then the last value."""

# Noise makes a comparison's result unpredictable, so these compute where they might branch.


@compiled
def differs(one: float, other: float) -> bool:
    return (one != other) & (not (isnan(one) & isnan(other)))


@compiled
def _holds(watch: Any, value: float) -> int:
    side = int(value < watch.number) | int(value == watch.number) << 1 | int(value > watch.number) << 2
    return int(watch.outcomes & side > 0)


@compiled
def _has_flipped(watch: Any, value: float) -> bool:
    return differs(value, watch.number) if watch.outcomes == ANY_CHANGE else bool(_holds(watch, value) != watch.holds)


@compiled
def shortlist(watchlists: Any, steady: Any, resting: Any, room: Any) -> int:
    """Copy into `room` those that can flip while the `steady` cells keep their `resting` values, and count them."""
    count = 0
    for watches in watchlists:
        for watch in watches:
            rests = watch.cell < len(steady) and steady[watch.cell] != 0
            if watch.heeded and (not rests or _has_flipped(watch, resting[watch.cell])):
                room[count] = watch
                count += 1
    return count


@compiled
def any_flips(watches: Any, cells: Any) -> bool:
    flips = 0
    for watch in watches:
        flips += _has_flipped(watch, cells[watch.cell])
    return flips > 0


@compiled
def list_flips(watchlists: Any, cells: Any, flipped: Any) -> int:
    """Number the watches on through all the lists, put those that have flipped in `flipped`, and count them.

    Also brings the watches that nobody heeds up to date, since Python may read them next.
    """
    flips = number = 0
    for watches in watchlists:
        for watch in watches:
            value = cells[watch.cell]
            if watch.heeded and _has_flipped(watch, value):
                watch.heeded, flipped[flips] = watch.outcomes == ANY_CHANGE, number
                flips += 1
            if watch.outcomes == ANY_CHANGE:
                watch.number = value
            else:
                watch.holds = _holds(watch, value)
            number += 1
    return flips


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


_STATE = np.dtype([("world", RECORD), ("sensors", SENSOR_TABLE), ("channels", CHANNEL_TABLE)])
_TOOLS, _FIRST_STUCK = tuple(SENSORS), len(INITIAL) + first_cell("sensors", "stuck")
_NO_TRACE = np.zeros((2, 1))


def cells_by_name(registry: Registry) -> dict[str, int]:
    """Where each name of the condition language is among a machine's cells."""
    return {name: cell for cell, name in enumerate((*registry.columns, *NAMED_TRUTH))}


def cell_of_field(registry: Registry, model: type, field: str) -> int:
    return len(registry.columns) + len(QUANTITIES) + POSITION[model, field]


class Kernel:
    def __init__(self, tables: SensorTables, traces: Mapping[str, Trace], tick_ms: int, samples: Samples) -> None:
        self.tick_ms, self.next_tick = tick_ms, 0
        self._tables, self._samples, self._traces = tables, samples, traces
        cells, self._sources = _at_first(tables)
        self._cells = cells.copy()
        self._sensed, self._pinned = np.zeros(len(tables.columns)), np.full(len(tables.columns), MISSING)
        self._history = np.zeros((tables.history_ticks, len(QUANTITIES)))
        self._fields = self._cells[len(tables.sources) + len(QUANTITIES) :]
        memory = Memory.from_buffer(self._fields)
        self.states = {model: getattr(memory, name) for name, model in MODELS.items()}
        self.cells = self._cells.data
        """As of the last tick: the reported Context columns, then the true quantities, then the models' fields."""
        self.changed_ms = np.zeros(len(tables.columns))
        """When each Context column last changed."""
        self.stuck = _named(self._fields[_FIRST_STUCK:], _TOOLS)
        """Whether each tool's sensor is stuck, as an attribute of that name."""

    @cached_property
    def pins(self) -> Any:
        """What each Context column is pinned to, as an attribute of that name."""
        return _named(self._pinned, self._tables.columns)

    def start(self, watchlists: tuple[Any, ...]) -> None:
        """From now on, `run` stops at each flip of a watch."""
        samples, watches = self._samples, sum(map(len, watchlists))
        self._flipped = np.empty(watches, np.int64)
        self._parts = Parts(
            cells=self._cells,
            state=np.frombuffer(self._fields, _STATE, 1),
            history=self._history,
            sources=self._sources,
            sensed=self._sensed,
            pinned=self._pinned,
            changed_ms=self.changed_ms,
            car_trace=self._traces.get("car", _NO_TRACE),
            lead_trace=self._traces.get("lead", _NO_TRACE),
            watchlists=watchlists,
            shortlisted=np.empty(watches, WATCH),
            flipped=self._flipped,
            values=samples.values,
            steady=samples.steady,
            resting=samples.resting,
            moving=np.empty(len(samples.steady), np.uint64),
        )
        self._advance = kernel(advance, "the simulation kernel", self._parts, 0, 0, 0, 0)

    def run(self, last_tick: int) -> list[int]:
        """Sample ticks up to `last_tick`, or until the block is full or watches flip. Returns those that did."""
        samples = self._samples
        ticks = min(last_tick + 1 - self.next_tick, samples.capacity - samples.filled)
        done, flips = self._advance(self._parts, samples.filled, self.next_tick, ticks, self.tick_ms)
        self.next_tick += done
        samples.filled += done
        flipped: list[int] = self._flipped[:flips].tolist() if flips else []
        return flipped

    def codes_in_use(self) -> list[float]:
        """Every value that might be a code of the pool."""
        named = self._cells[: len(self._sources) + len(QUANTITIES) + len(INITIAL)]
        codes: list[float] = np.unique(np.concatenate((named, self._history.ravel(), self._sensed))).tolist()
        return codes


@lru_cache(maxsize=16)
def _at_first(tables: SensorTables) -> tuple[Any, Any]:
    """The cells before the first tick, and where among them each Context column is sensed."""
    before_tables = np.concatenate((np.full(len(tables.sources) + len(QUANTITIES), MISSING), INITIAL))
    return np.concatenate((before_tables, tables.cells)), tables.sources + len(before_tables)


def _named(floats: Any, names: tuple[str, ...]) -> Any:
    return np.frombuffer(floats, _record_of(names), 1)[0]


@lru_cache(maxsize=16)
def _record_of(names: tuple[str, ...]) -> np.dtype[Any]:
    return np.dtype((np.record, [(name, "f8") for name in names]))
