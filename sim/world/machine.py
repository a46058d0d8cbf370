"""One episode's memory, and the call into the kernel that advances it."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from sim.compiled import kernel
from sim.conditions import MISSING
from sim.tools import Registry
from sim.tools.samples import Samples
from sim.world.core import Trace
from sim.world.kernel import Parts, advance
from sim.world.layout import INITIAL, MODELS, NAMED_TRUTH, POSITION, QUANTITIES, RECORD, Memory
from sim.world.sensing.catalogue import SENSORS
from sim.world.sensing.tables import CHANNEL_TABLE, SENSOR_TABLE, SensorTables, first_cell
from sim.world.watches import WATCH

_STATE = np.dtype([("world", RECORD), ("sensors", SENSOR_TABLE), ("channels", CHANNEL_TABLE)])
_TOOLS, _FIRST_STUCK = tuple(SENSORS), len(INITIAL) + first_cell("sensors", "stuck")
_NO_TRACE = np.zeros((2, 1))


def cells_by_name(registry: Registry) -> dict[str, int]:
    """Where each name of the condition language is among a machine's cells."""
    return {name: cell for cell, name in enumerate((*registry.columns, *NAMED_TRUTH))}


def cell_of_field(registry: Registry, model: type, field: str) -> int:
    return len(registry.columns) + len(QUANTITIES) + POSITION[model, field]


class Machine:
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
