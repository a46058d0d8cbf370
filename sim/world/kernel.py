"""The compiled loop that runs between two events: advance, sense, record, and stop if something watched has flipped."""

from collections.abc import Iterable, Mapping
from math import isnan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.conditions import MISSING
from sim.conditions.watches import Watched, differs, due_ms, pause, see_sample, see_timers
from sim.errors import InputError, unknown
from sim.runtime.compiler import compiled, kernel
from sim.tools.samples import MOST_ACTORS, ActorRows, Samples
from sim.tools.sensors import Settings
from sim.world.gauges import GAUGE, gauge_name
from sim.world.layout import CellLayout
from sim.world.logged import (
    Logged,
    Playback,
    playback,
    set_quantities,
)
from sim.world.models import STATES, Memory, tick
from sim.world.road.actors import BLANK, Actor, ActorTable, Scene, ScriptTables
from sim.world.road.manoeuvres import CONDITION_FIELDS
from sim.world.scripted import MOVER
from sim.world.sensors import rounded, sense
from sim.world.state import Floats, Integers, Positions, Trace

NO_NEWS = -1
_NO_TRACE = np.zeros((2, 1))
_NO_SCRIPT = ScriptTables(np.zeros(0, MOVER), np.zeros((0, 2, 5)), np.zeros((2, 5)), np.zeros(0, GAUGE))
_NO_ACTORS, _ACTOR = np.tile(BLANK, MOST_ACTORS), np.dtype(Actor)


class KernelArrays(NamedTuple):
    """All the memory that the kernel works on."""

    cells: Floats
    """The reported Context columns, the true quantities, the models' fields, and the sensors' arrays."""
    measured: Positions
    """The cell of each true quantity's field."""
    scales: Floats
    state: NDArray[np.void]
    """One record: the world, and the sensors' and channels' tables."""
    history: Floats
    sources: Positions
    """The cell that each Context column is sensed in."""
    sensed: Floats
    pinned: Floats
    """What is reported in place of what is sensed, unless it is missing."""
    changed_ms: Floats
    scene: Scene
    log: Playback
    values: Floats
    """With `kept`, `steady` and `resting`, as in `Samples`."""
    kept: Integers
    steady: Integers
    resting: Integers
    moving: Positions
    """Room for a list of the columns that are not steady."""
    actor_rows: ActorRows


def advance(
    arrays: KernelArrays, watched: Watched, row: int, first_tick: int, until_ms: int, tick_ms: int
) -> tuple[int, int, int]:
    """Run ticks into `values` from `row`, and the timers between them, until that time, news or a full block.

    Returns how many ticks ran, the time of the news or NO_NEWS, and when the next tick or timer is due.
    """
    bits, room, done, news_ms = arrays.cells.view(np.int64), len(arrays.actor_rows.per_tick) - row, 0, NO_NEWS
    moving = _list_moving(arrays, arrays.resting)
    while news_ms == NO_NEWS:
        next_tick_ms = (first_tick + done) * tick_ms
        now_ms = int(min(due_ms(watched), next_tick_ms))
        if now_ms > until_ms or (now_ms == next_tick_ms and done == room):
            break
        if now_ms < next_tick_ms:
            if done:
                pause(watched, arrays.cells)
            news_ms = now_ms if see_timers(watched, now_ms) else NO_NEWS
            continue
        _take_sample(arrays, first_tick + done, now_ms)
        if _any_wakes(arrays, bits):
            moving = _list_moving(arrays, bits)
        sample = arrays.values[:, row + done]
        for index in range(moving):
            sample[arrays.moving[index]] = arrays.cells[arrays.moving[index]]
        if len(arrays.actor_rows.entry) and _sample_actors(arrays, row + done):
            room = done + 1
        done, news_ms = done + 1, now_ms if see_sample(watched, arrays.cells, now_ms) else NO_NEWS
    if done:
        pause(watched, arrays.cells)
    return done, news_ms, int(min(due_ms(watched), (first_tick + done) * tick_ms))


@compiled
def _take_sample(arrays: KernelArrays, count: int, now_ms: int) -> None:
    history, state = arrays.history, arrays.state[0]
    world, time = state.world, state.world.time
    time.now_ms, time.elapsed_s = now_ms, time.tick_s if count else 0.0
    tick(world, arrays.scene, arrays.log)
    _measure(arrays, history[count & (len(history) - 1)])
    sense(state.arrays.sensors, state.arrays.channels, history, world.faults, world.weather, time, count, arrays.log)
    _report(arrays, time.now_ms)


@compiled
def _measure(arrays: KernelArrays, latest: Floats) -> None:
    cells, scales = arrays.cells, arrays.scales
    quantities = cells[len(arrays.sources) :]
    for index in range(len(scales)):
        latest[index] = cells[arrays.measured[index]]
    set_quantities(arrays.log, latest)
    for index in range(len(scales)):
        quantities[index] = latest[index] = rounded(latest[index], scales[index])


@compiled
def _report(arrays: KernelArrays, now_ms: float) -> None:
    cells, sensed, pinned, changed_ms = arrays.cells, arrays.sensed, arrays.pinned, arrays.changed_ms
    for index in range(len(arrays.sources)):
        sensed[index] = cells[arrays.sources[index]]
    for index in range(len(sensed)):
        value = sensed[index] if isnan(pinned[index]) else pinned[index]
        changed_ms[index] = now_ms if differs(value, cells[index]) else changed_ms[index]
        cells[index] = value


@compiled
def _sample_actors(arrays: KernelArrays, tick_row: int) -> bool:
    """Add a row for each actor that is there, and say whether the next tick's might not fit."""
    rows, scene, road = arrays.actor_rows, arrays.scene, arrays.state[0].world.road
    first = filled = rows.counts[0]
    for place in range(int(road.count)):
        actor = scene.actors[scene.order[place]]
        if actor.present:
            if actor.entry >= rows.counts[1] or rows.labels[int(actor.entry)] != actor.label:
                actor.entry, rows.labels[rows.counts[1]] = rows.counts[1], actor.label
                rows.counts[1] += 1
            rows.entry[filled], rows.s_m[filled] = actor.entry, rounded(actor.s_m, 100.0)
            rows.d_m[filled], rows.speed_mps[filled] = rounded(actor.d_m, 100.0), rounded(actor.speed_mps, 100.0)
            filled += 1
    rows.counts[0], rows.per_tick[tick_row] = filled, filled - first
    return bool(filled + MOST_ACTORS > len(rows.entry))


@compiled
def _any_wakes(arrays: KernelArrays, bits: Integers) -> bool:
    changed = 0
    for index in range(len(arrays.steady)):
        changed |= (bits[index] ^ arrays.resting[index]) & arrays.steady[index]
    return changed != 0


@compiled
def _list_moving(arrays: KernelArrays, bits: Integers) -> int:
    """List and count the columns to write: all that have left their resting value in this block."""
    count = 0
    for index in range(len(arrays.steady)):
        if arrays.kept[index] and (bits[index] != arrays.resting[index] or not arrays.steady[index]):
            arrays.steady[index], arrays.moving[count] = 0, index
            count += 1
    return count


class Kernel:
    """One episode's memory, and the call into the compiled loop that advances it."""

    def __init__(
        self,
        layout: CellLayout,
        settings: tuple[Settings, ...],
        tick_ms: int,
        samples: Samples,
        gauges: Floats | None = None,
    ) -> None:
        self.layout, self.tick_ms, self._next_tick, self._samples = layout, tick_ms, 0, samples
        self.next_ms = 0
        """When the next tick or timer is due."""
        gauges = np.zeros(0) if gauges is None else gauges
        self._cells = np.concatenate((layout.initial, layout.sensors.cells(settings, tick_ms), gauges, _NO_ACTORS))
        self._first_gauge = len(self._cells) - len(_NO_ACTORS) - len(gauges)
        self.gauges = self._cells[self._first_gauge : -len(_NO_ACTORS)]
        self.script = _NO_SCRIPT
        for cell, sensor in layout.noise_cells:
            self._cells[cell] = settings[sensor].noise
        self._actors = self._cells[-len(_NO_ACTORS) :]
        self.actors = ActorTable.from_buffer(self._actors)
        self.cells = self._cells.data
        """As of the last tick: the reported Context columns, then the true quantities, then the models' fields."""
        self._sensed, self._pinned = np.zeros(len(layout.sources)), np.full(len(layout.sources), MISSING)
        history_ticks = 1 << max(it.delay_ticks(tick_ms) for it in settings).bit_length()
        self._history = np.zeros((history_ticks, len(layout.measured)))
        memory = Memory.from_buffer(self._cells[layout.first_built_in :])
        self.states = {model: getattr(memory, name) for name, model in STATES.items()}
        self.changed_ms = np.zeros(len(layout.sources))
        """When each Context column last changed."""
        self.stuck = np.frombuffer(self._cells[layout.first_stuck :], layout.by_sensor, 1)[0]
        """Whether each tool's sensor is stuck, as an attribute of that name."""
        self.pins = np.frombuffer(self._pinned, layout.by_column, 1)[0]
        """What each Context column is pinned to, as an attribute of that name."""

    def start(
        self, watched: Watched, traces: Mapping[str, Trace], curves: Floats, logged: Mapping[str, Logged]
    ) -> None:
        layout, samples = self.layout, self._samples
        logs = traces.get("car", _NO_TRACE), traces.get("lead", _NO_TRACE)
        self._arrays = KernelArrays(
            cells=self._cells,
            measured=layout.measured,
            scales=layout.models.scales,
            state=np.frombuffer(self._cells[layout.first_built_in :], layout.state, 1),
            history=self._history,
            sources=layout.sources,
            sensed=self._sensed,
            pinned=self._pinned,
            changed_ms=self.changed_ms,
            scene=Scene(
                np.frombuffer(self._actors, _ACTOR), np.zeros(MOST_ACTORS, np.uint32), curves, *logs, self.script
            ),
            log=playback(layout.feeds(logged, samples.pool) if logged else (), self._cells),
            values=samples.values,
            kept=samples.kept,
            steady=samples.steady,
            resting=samples.resting,
            moving=np.empty(len(samples.steady), np.uint64),
            actor_rows=samples.actors,
        )
        arguments = self._arrays, watched, 0, 0, 0, 0
        self._advance = kernel(advance, "the simulation kernel", *arguments, variant=layout.variant)

    def run(self, until_ms: int, watched: Watched) -> int:
        """Go on to that time, or until the block is full or there is news. Returns the time of that, or NO_NEWS."""
        samples = self._samples
        done, news_ms, self.next_ms = self._advance(
            self._arrays, watched, samples.filled, self._next_tick, until_ms, self.tick_ms
        )
        self._next_tick += done
        samples.filled += done
        return news_ms

    @property
    def next_tick_ms(self) -> int:
        return self._next_tick * self.tick_ms

    def truth(self, name: str) -> Any:
        """A true quantity as of the last tick, or None while its subject is absent."""
        if (column := self.layout.models.named_truth.get(f"truth.{name}")) is None:
            raise InputError(unknown("true quantity", name, (it.name for it in self.layout.models.truth)))
        code = self.cells[self.layout.cell_of[column.name]]
        return column.value(code) if code == code else None

    def actor_cells(self, names: Iterable[str]) -> dict[str, int]:
        """Where conditions find the fields of the named actors, which have the rows from 1."""
        first = len(self._cells) - len(self._actors)
        return {
            f"actors.{name}.{field}": first + row * len(BLANK) + getattr(Actor, field).offset // 8
            for row, name in enumerate(names, 1)
            for field in CONDITION_FIELDS
        }

    def gauge_cells(self) -> dict[str, int]:
        """Where conditions find the gauges' values."""
        cells = range(self._first_gauge, self._first_gauge + len(self.gauges), GAUGE.itemsize // 8)
        return {gauge_name(at): cell for at, cell in enumerate(cells)}

    def codes_in_use(self) -> list[float]:
        """Every value that might be a code of the pool."""
        named = self._cells[: len(self.layout.initial)]
        codes: list[float] = np.unique(
            np.concatenate((named, self._actors, self._history.ravel(), self._sensed))
        ).tolist()
        return codes
