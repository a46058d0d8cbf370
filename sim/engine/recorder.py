"""The block of samples that episodes fill, one after another, and its way into a recording."""

from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, Protocol
from weakref import WeakSet

import numpy as np

from sim.animation.journal import Journal
from sim.animation.status import StatusLayer
from sim.recording.part import Part
from sim.recording.tables import EpisodeRow, Hazard
from sim.runtime.compiler import fresh, kernel
from sim.tools import Registry
from sim.tools.samples import BLOCK_ROWS, Samples
from sim.world import TRUTH
from sim.world.kernel import Kernel, cells_by_name
from sim.world.sensing.catalogue import SENSORS
from sim.world.sensing.settings import Settings
from sim.world.sensing.tables import SensorTables

CROWDED_POOL = 1000


class Sink(Protocol):
    part: Part

    def checkpoint(self) -> None:
        """All tables have reached the same time, so `part` may be committed and replaced."""


class Recorder:
    """Short episodes share a block, so that the cost of writing one is spread over many.

    Any number may be set up ahead, but each must end before the next begins.
    """

    def __init__(self, registry: Registry, sink: Sink | None, block_rows: int = BLOCK_ROWS) -> None:
        """With no sink, episodes run and nothing is kept."""
        self.registry, self._sink = registry, sink
        self.samples = Samples([*registry.columns.values(), *TRUTH] if sink else [], block_rows)
        self.cell_of = cells_by_name(registry)
        self.sensor_tables = lru_cache(maxsize=16)(self._sensor_tables)
        self.machines: WeakSet[Kernel] = WeakSet()
        """Those that may hold codes of the samples' pool."""
        self._tracks: list[Track] = []

    def _sensor_tables(self, settings: tuple[Settings, ...], tick_ms: int) -> SensorTables:
        return SensorTables(self.registry, settings, tick_ms, self.samples.pool)

    def begin(self, row: EpisodeRow, journal: Journal, tick_ms: int) -> "Track":
        """The next samples are this episode's, until its track ends."""
        if self._sink:
            self._sink.part.episodes.append(row)
        else:
            self._tracks.clear()
        self._tracks.append(Track(self.registry, row, journal, tick_ms, self.samples.filled))
        return self._tracks[-1]

    def make_room(self) -> None:
        """The block is full: write it, with all else that came before the next tick."""
        self.flush()
        if self._sink:
            self._sink.checkpoint()
        if len(self.samples.pool) > CROWDED_POOL:
            self.samples.pool.keep_only(chain.from_iterable(machine.codes_in_use() for machine in self.machines))

    def flush(self) -> None:
        """Write the block. Call it once more after the last episode."""
        samples, tracks = self.samples, self._tracks
        ends = [*(track.first_row for track in tracks[1:]), samples.filled]
        for track, end_row in zip(tracks, ends, strict=False):
            track.hand_over(samples, end_row, self._sink.part if self._sink else None)
        if self._sink:
            self._sink.part.add_samples(samples)
        self._tracks = [track for track in tracks if not track.ended]
        samples.restart()


class Track:
    """One episode's share of the block. Its Context animations and hazards are worked out when the block is written.

    To do that for all the block's episodes in a row takes a third less time than to do it as each one ends.
    """

    def __init__(self, registry: Registry, row: EpisodeRow, journal: Journal, tick_ms: int, first_row: int) -> None:
        self.row, self.first_row, self.ended = row, first_row, False
        self._registry, self._journal, self._tick_ms, self._next_ms = registry, journal, tick_ms, 0

    @cached_property
    def _status(self) -> StatusLayer:
        return StatusLayer(self._registry, self._journal)

    @cached_property
    def _hazards(self) -> "HazardFinder":
        return HazardFinder(self.row.episode)

    def end(self, t_ms: int, outcome: str) -> None:
        self.row.duration_ms, self.row.outcome, self.ended = t_ms, outcome, True

    def hand_over(self, samples: Samples, end_row: int, part: Part | None) -> None:
        row, rows, first_ms = self.row, range(self.first_row, end_row), self._next_ms
        self.first_row, self._next_ms = 0, first_ms + len(rows) * self._tick_ms
        if self.ended:
            before_ms = row.duration_ms + 1
        else:
            before_ms, row.duration_ms = self._next_ms, max(self._next_ms - self._tick_ms, 0)
        if not part:
            self._journal.drain(before_ms)
            return
        samples.episode[rows.start : rows.stop] = row.episode
        samples.t_ms[rows.start : rows.stop] = np.arange(first_ms, self._next_ms, self._tick_ms)
        self._status.scan(samples, rows, before_ms)
        if self.ended:
            self._status.end(row.duration_ms)
        part.hazards += self._hazards.scan(samples, rows)
        part.add_rows(row.episode, self._journal.drain(before_ms))


_KINDS = [(tool, sensor.hazard) for tool, sensor in SENSORS.items() if sensor.hazard]
_FROM_END = {column.name: position - len(TRUTH) for position, column in enumerate(TRUTH)}
_TESTS = np.array(
    [(_FROM_END[it.quantity], it.sign, it.threshold, False) for _, it in _KINDS],
    [("column", "i8"), ("sign", "f8"), ("threshold", "f8"), ("passed", "?")],
)


def _find_edges(values: Any, steady: Any, first_row: int, end_row: int, tests: Any, edges: Any) -> int:
    """List each row and test at which the test's result changes, as one number that sorts by row."""
    count = 0
    for index in range(len(tests)):
        test = tests[index]
        column, sign, threshold, passed = values[test.column], test.sign, test.threshold, test.passed
        for row in range(first_row, min(first_row + 1, end_row) if steady[test.column] else end_row):
            if (sign * column[row] >= sign * threshold) != passed:
                edges[count], count, passed = row * len(tests) + index, count + 1, not passed
        test.passed = passed
    return count


class HazardFinder:
    """For one episode. The samples' last columns must be the truth's."""

    def __init__(self, episode: int) -> None:
        self._episode, self._tests = episode, fresh(_TESTS)
        self._open: dict[int, Hazard] = {}

    def scan(self, samples: Samples, rows: range) -> list[Hazard]:
        """Those that begin in these rows, in order. Their ends are filled in when found."""
        edges = np.empty(len(rows) * len(_KINDS), np.int64)
        arguments = samples.values, samples.steady, rows.start, rows.stop, self._tests, edges
        count = kernel(_find_edges, "the search for hazards", *arguments)(*arguments)
        begun = []
        for edge in sorted(edges[:count].tolist()):
            row, kind = divmod(edge, len(_KINDS))
            if kind in self._open:
                self._open.pop(kind).end_ms = int(samples.t_ms[row])
            else:
                tool, hazard = _KINDS[kind]
                self._open[kind] = Hazard(self._episode, int(samples.t_ms[row]), hazard.kind, tool)
                begun.append(self._open[kind])
        return begun
