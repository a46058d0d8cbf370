"""The block of samples that episodes fill, one after another, and its way into a recording."""

from functools import cached_property, lru_cache
from typing import Protocol

import numpy as np

from sim.animation.journal import Journal
from sim.animation.status import StatusLayer
from sim.engine.hazards import HazardFinder
from sim.recording.part import Part
from sim.recording.tables import EpisodeRow
from sim.tools import Registry
from sim.tools.samples import BLOCK_ROWS, Samples
from sim.world import TRUTH
from sim.world.machine import cells_by_name
from sim.world.sensing.settings import Settings
from sim.world.sensing.tables import SensorTables


class Sink(Protocol):
    part: Part

    def checkpoint(self) -> None:
        """All tables have reached the same time, so `part` may be committed and replaced."""


class Recorder:
    """Short episodes share a block, so that the cost of writing one is spread over many."""

    def __init__(self, registry: Registry, sink: Sink | None, block_rows: int = BLOCK_ROWS) -> None:
        """With no sink, episodes run and nothing is kept."""
        self.registry, self.sink = registry, sink
        self.samples = Samples([*registry.columns.values(), *TRUTH] if sink else [], block_rows)
        self.cell_of = cells_by_name(registry)
        self.sensor_tables = lru_cache(maxsize=16)(self._sensor_tables)

    def _sensor_tables(self, settings: tuple[Settings, ...], tick_ms: int) -> SensorTables:
        return SensorTables(self.registry, settings, tick_ms, self.samples.pool)

    def flush(self) -> None:
        """Write the block. Call it once more after the last episode."""
        if self.sink:
            self.sink.part.add_samples(self.samples)
        self.samples.restart()


class Track:
    """One episode's share of the recording: it works out Context animations and hazards from the new samples."""

    def __init__(self, recorder: Recorder, row: EpisodeRow, journal: Journal, tick_ms: int) -> None:
        self._recorder, self._journal, self._tick_ms = recorder, journal, tick_ms
        self.row = row
        self._hazards = HazardFinder(row.episode)
        self._first_row, self._ticks_taken = recorder.samples.filled, 0
        if recorder.sink:
            recorder.sink.part.episodes.append(row)

    @cached_property
    def _status(self) -> StatusLayer:
        return StatusLayer(self._recorder.registry, self._journal)

    def make_room(self, next_tick_ms: int) -> None:
        """The block is full: write it, with all else that came before the next tick."""
        self._take(next_tick_ms)
        self._pass_on(next_tick_ms)
        self.row.duration_ms = max(next_tick_ms - self._tick_ms, 0)
        self._recorder.flush()
        self._first_row = 0
        if self._recorder.sink:
            self._recorder.sink.checkpoint()

    def end(self, t_ms: int, outcome: str) -> None:
        self._take(t_ms + 1)
        self._status.end(t_ms)
        self._pass_on(t_ms + 1)
        self.row.duration_ms, self.row.outcome = t_ms, outcome

    def _take(self, before_ms: int) -> None:
        samples, sink = self._recorder.samples, self._recorder.sink
        if sink:
            rows, ticks = slice(self._first_row, samples.filled), samples.filled - self._first_row
            samples.episode[rows] = self.row.episode
            samples.t_ms[rows] = np.arange(self._ticks_taken, self._ticks_taken + ticks) * self._tick_ms
            self._ticks_taken += ticks
            self._status.scan(samples, self._first_row, before_ms)
            sink.part.hazards += self._hazards.scan(samples, self._first_row)

    def _pass_on(self, before_ms: int) -> None:
        rows = self._journal.drain(before_ms)
        if self._recorder.sink:
            self._recorder.sink.part.add_rows(self.row.episode, rows)
