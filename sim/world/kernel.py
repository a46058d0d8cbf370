"""The compiled loop that runs between two events: advance, sense, record, and stop if something watched has flipped."""

from collections.abc import Iterable, Mapping
from math import isnan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.conditions import MISSING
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
from sim.world.road.actors import BLANK, Actor, ActorTable, Road, Scene, ScriptTables
from sim.world.road.manoeuvres import CONDITION_FIELDS
from sim.world.scripted import MOVER
from sim.world.sensors import rounded, sense
from sim.world.state import Floats, Integers, Positions, Trace

_NO_TRACE = np.zeros((2, 1))
_NO_SCRIPT = ScriptTables(np.zeros(0, MOVER), np.zeros((0, 2, 5)), np.zeros((2, 5)), np.zeros(0, GAUGE))
_NO_ACTORS, _ACTOR = np.tile(BLANK, MOST_ACTORS), np.dtype(Actor)


class Watch:
    """A cell compared with a number. A flip is reported only if the watch is `armed`, and disarms it."""

    cell: np.uint64
    outcomes: np.int64
    """Its bits say whether the comparison holds below, at and above the number."""
    number: float
    holds: int
    armed: int


WATCH = np.dtype(list(Watch.__annotations__.items()))
Watches = NDArray[Any]
ANY_CHANGE = -1
"""In place of `outcomes`: every new value is a flip, and stays armed. `number` is then the last value."""

# Noise makes a comparison's result unpredictable, so these compute where they might branch.


@compiled
def differs(one: float, other: float) -> bool:
    return (one != other) & (not (isnan(one) & isnan(other)))


@compiled
def _holds(watch: Watch, value: float) -> int:
    side = int(value < watch.number) | int(value == watch.number) << 1 | int(value > watch.number) << 2
    return int(watch.outcomes & side > 0)


@compiled
def _has_flipped(watch: Watch, value: float) -> bool:
    return differs(value, watch.number) if watch.outcomes == ANY_CHANGE else bool(_holds(watch, value) != watch.holds)


@compiled
def shortlist(watchlists: tuple[Watches, ...], steady: Integers, resting: Floats, room: Watches) -> int:
    """Copy into `room` those that can flip while the `steady` cells keep their `resting` values, and count them."""
    count = 0
    for watches in watchlists:
        for watch in watches:
            rests = watch.cell < len(steady) and steady[watch.cell] != 0
            if watch.armed and (not rests or _has_flipped(watch, resting[watch.cell])):
                room[count] = watch
                count += 1
    return count


@compiled
def any_flips(watches: Watches, cells: Floats) -> bool:
    flips = 0
    for watch in watches:
        flips += _has_flipped(watch, cells[watch.cell])
    return flips > 0


@compiled
def list_flips(watchlists: tuple[Watches, ...], cells: Floats, flipped: Integers) -> int:
    """Number the watches on through all the lists, put those that have flipped in `flipped`, and count them.

    Also brings the watches that are not armed up to date, since Python may read them next.
    """
    flips = number = 0
    for watches in watchlists:
        for watch in watches:
            value = cells[watch.cell]
            if watch.armed and _has_flipped(watch, value):
                watch.armed, flipped[flips] = watch.outcomes == ANY_CHANGE, number
                flips += 1
            if watch.outcomes == ANY_CHANGE:
                watch.number = value
            else:
                watch.holds = _holds(watch, value)
            number += 1
    return flips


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
    watchlists: tuple[Watches, ...]
    shortlisted: Watches
    flipped: Integers
    values: Floats
    """With `kept`, `steady` and `resting`, as in `Samples`."""
    kept: Integers
    steady: Integers
    resting: Integers
    moving: Positions
    """Room for a list of the columns that are not steady."""
    actor_rows: ActorRows


def advance(arrays: KernelArrays, row: int, first_tick: int, ticks: int, tick_ms: int) -> tuple[int, int]:
    """Run up to `ticks` ticks into `values`, from `row`. Returns how many ran, and how many watches `flipped` lists."""
    cells, history, state = arrays.cells, arrays.history, arrays.state[0]
    world, time = state.world, state.world.time
    bits, resting = cells.view(np.int64), arrays.resting.view(np.float64)
    moving = _list_moving(arrays, arrays.resting)
    watched = shortlist(arrays.watchlists, arrays.steady, resting, arrays.shortlisted)
    for done in range(ticks):
        count = first_tick + done
        time.now_ms, time.elapsed_s = count * tick_ms, time.tick_s if count else 0.0
        tick(world, arrays.scene, arrays.log)
        _measure(arrays, history[count & (len(history) - 1)])
        sense(
            state.arrays.sensors, state.arrays.channels, history, world.faults, world.weather, time, count, arrays.log
        )
        _report(arrays, time.now_ms)
        if _any_wakes(arrays, bits):
            moving = _list_moving(arrays, bits)
            watched = shortlist(arrays.watchlists, arrays.steady, resting, arrays.shortlisted)
        sample = arrays.values[:, row + done]
        for index in range(moving):
            sample[arrays.moving[index]] = cells[arrays.moving[index]]
        is_full = len(arrays.actor_rows.entry) > 0 and _sample_actors(
            arrays.actor_rows, row + done, arrays.scene, world.road
        )
        if any_flips(arrays.shortlisted[:watched], cells) or is_full:
            return done + 1, list_flips(arrays.watchlists, cells, arrays.flipped)
    return ticks, list_flips(arrays.watchlists, cells, arrays.flipped)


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
def _sample_actors(rows: ActorRows, tick_row: int, scene: Scene, road: Road) -> bool:
    """Add a row for each actor that is there, and say whether the next tick's might not fit."""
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
        self.layout, self.tick_ms, self.next_tick, self._samples = layout, tick_ms, 0, samples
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
        self, watchlists: tuple[Watches, ...], traces: Mapping[str, Trace], curves: Floats, logged: Mapping[str, Logged]
    ) -> None:
        """From now on, `run` stops at each flip of a watch."""
        layout, samples, watches = self.layout, self._samples, sum(map(len, watchlists))
        self._flipped = np.empty(watches, np.int64)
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
                np.frombuffer(self._actors, _ACTOR), np.zeros(MOST_ACTORS, np.int64), curves, *logs, self.script
            ),
            log=playback(layout.feeds(logged, samples.pool) if logged else (), self._cells),
            watchlists=watchlists,
            shortlisted=np.empty(watches, WATCH),
            flipped=self._flipped,
            values=samples.values,
            kept=samples.kept,
            steady=samples.steady,
            resting=samples.resting,
            moving=np.empty(len(samples.steady), np.uint64),
            actor_rows=samples.actors,
        )
        self._advance = kernel(advance, "the simulation kernel", self._arrays, 0, 0, 0, 0, variant=layout.variant)

    def run(self, last_tick: int) -> list[int]:
        """Sample ticks up to `last_tick`, or until the block is full or watches flip. Returns those that did."""
        samples = self._samples
        ticks = min(last_tick + 1 - self.next_tick, samples.capacity - samples.filled)
        done, flips = self._advance(self._arrays, samples.filled, self.next_tick, ticks, self.tick_ms)
        self.next_tick += done
        samples.filled += done
        flipped: list[int] = self._flipped[:flips].tolist() if flips else []
        return flipped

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
