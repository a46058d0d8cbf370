"""One episode's memory, and the call into the kernel that advances it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sim.compiled import fresh, kernel
from sim.conditions import MISSING
from sim.tools import Registry
from sim.tools.samples import Samples
from sim.world.core import Trace
from sim.world.kernel import CHANGED_MS, PINNED, SENSED, advance
from sim.world.layout import (
    INITIAL,
    MODELS,
    NAMED_TRUTH,
    POSITION,
    QUANTITIES,
    QUANTITY_POSITIONS,
    QUANTITY_SCALES,
    RECORD,
    Memory,
)
from sim.world.sensing.tables import SensorTables

_NO_TRACE = np.zeros((2, 1))


def cells_by_name(registry: Registry) -> dict[str, int]:
    """Where each name of the condition language is among a machine's cells."""
    return {name: cell for cell, name in enumerate((*registry.columns, *NAMED_TRUTH))}


def cell_of_field(registry: Registry, model: type, field: str) -> int:
    return len(registry.columns) + len(QUANTITIES) + POSITION[model, field]


class Machine:
    def __init__(self, tables: SensorTables, traces: Mapping[str, Trace], tick_ms: int, samples: Samples) -> None:
        self.tick_ms, self.next_tick = tick_ms, 0
        self._samples, self._traces = samples, traces
        self._sensors, self._channels = fresh(tables.sensors), fresh(tables.channels)
        self._outputs = tables.outputs.copy()
        self._history = np.zeros((tables.history_ticks, len(QUANTITIES)))
        self._cells = np.concatenate((np.full(self._outputs.shape[1] + len(QUANTITIES), MISSING), INITIAL))
        self.cells = self._cells.data
        """As of the last tick: the reported Context columns, then the true quantities, then the models' fields."""
        self._fields = self._cells[-len(INITIAL) :]
        memory = Memory.from_buffer(self._fields)
        self.states = {model: getattr(memory, name) for name, model in MODELS.items()}
        self.changed_ms = self._outputs[CHANGED_MS]
        """When each Context column last changed."""
        self.pins = np.frombuffer(self._outputs[PINNED], tables.columns_as_fields)[0]
        """What each Context column is pinned to, as an attribute of that name."""
        self.sensors = _SensorRows(tables.tools, self._sensors)

    def start(self, watchlists: tuple[Any, ...]) -> None:
        """From now on, `run` stops at each flip of a watch."""
        self._flipped = np.zeros(sum(map(len, watchlists)), np.int64)
        self._advance = kernel(advance, "the simulation kernel")
        self._arguments = (
            np.frombuffer(self._fields, RECORD),
            self._cells,
            QUANTITY_POSITIONS,
            QUANTITY_SCALES,
            self._history,
            self._sensors,
            self._channels,
            self._outputs,
            watchlists,
            self._flipped,
            self._traces.get("car", _NO_TRACE),
            self._traces.get("lead", _NO_TRACE),
            self._samples.values,
            self._samples.steady,
            self._samples.resting,
            np.empty(len(self._samples.steady), np.uint64),
        )

    def run(self, last_tick: int) -> list[int]:
        """Sample ticks up to `last_tick`, or until the block is full or watches flip. Returns those that did."""
        samples = self._samples
        ticks = min(last_tick + 1 - self.next_tick, samples.capacity - samples.filled)
        done, flips = self._advance(*self._arguments, samples.filled, self.next_tick, ticks, self.tick_ms)
        self.next_tick += done
        samples.filled += done
        flipped: list[int] = self._flipped[:flips].tolist() if flips else []
        return flipped

    def codes_in_use(self) -> list[float]:
        """Every value that might be a code of the pool."""
        codes: list[float] = np.unique(
            np.concatenate((self._cells, self._history.ravel(), self._outputs[SENSED]))
        ).tolist()
        return codes


class _SensorRows(dict[str, Any]):
    """A tool's row of the sensor table, or None. Each is made once, since a hold knows its target by identity."""

    def __init__(self, tools: list[str], sensors: Any) -> None:
        self._tools, self._sensors = tools, sensors

    def __missing__(self, tool: str) -> Any:
        return self.setdefault(tool, self._sensors[self._tools.index(tool)] if tool in self._tools else None)
