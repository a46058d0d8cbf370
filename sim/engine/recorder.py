"""The block of samples that episodes fill, one after another, and its way into a recording."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from itertools import count
from math import inf
from pathlib import Path
from re import sub
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sim.animation.journal import Journal, Rows
from sim.animation.status import StatusLayer
from sim.engine.plan import Plan
from sim.files.outputs import refusing_unwritable, tidy_folders
from sim.recording.folder import Folder, claim
from sim.recording.format import EpisodeRow, Hazard
from sim.recording.writer import Part, Writer
from sim.runtime.compiler import fresh, kernel
from sim.tools import Registry
from sim.tools.samples import BLOCK_ROWS, Samples
from sim.world.kernel import Kernel
from sim.world.layout import CellLayout
from sim.world.road.actors import describe_label
from sim.world.state import Floats, Integers

DEFAULT_FOLDER = Path("recordings")
CROWDED_POOL = 1000
UNRECORDED_BLOCK_ROWS = 2048


Listener = Callable[[Samples, range, Rows], None]
"""Is shown each of an episode's samples and journal rows once, in order."""


class Sink(Protocol):
    part: Part

    def checkpoint(self) -> None:
        """All tables have reached the same time, so `part` may be committed and replaced."""


class Observer(Protocol):
    """Is shown an episode block by block, whether or not that is recorded."""

    @property
    def animated(self) -> tuple[str, ...]:
        """The Context tools whose animations it needs."""

    def take(self, samples: Samples, rows: range, journal: Rows) -> None: ...


class Recorder:
    """Short episodes share a block, so that the cost of writing one is spread over many. They run one at a time."""

    def __init__(self, plan: Plan, sink: Sink | None, block_rows: int = 0, needed: Collection[str] = ()) -> None:
        """With no sink nothing is written, and the block holds only the columns that an observer has `needed`."""
        self.registry, self._sink = plan.registry, sink
        self.layout = CellLayout(plan.registry, plan.models)
        columns = [*plan.registry.columns.values(), *plan.models.truth] if sink or needed else []
        self.samples = Samples(columns, block_rows or (BLOCK_ROWS if sink else UNRECORDED_BLOCK_ROWS), bool(sink))
        self.samples.pool = self.layout.sensors.pool.copy()
        if needed and not sink:
            self.samples.kept[:] = [name in needed for name in self.layout.cell_of]
        self._tracks: list[Track] = []

    def begin(self, row: EpisodeRow, journal: Journal, kernel: Kernel | None, observer: Observer | None) -> "Track":
        """The next samples are this episode's, until its track ends. One that could not be set up has no kernel."""
        if self._sink:
            self._sink.part.episodes.append(row)
        else:
            self._tracks.clear()
        track = Track(self.registry, self.layout, row, journal, kernel.tick_ms if kernel else 1, observer)
        track.first_row = self.samples.filled
        self._tracks.append(track)
        return track

    def has_failed(self) -> bool:
        """Whether the last episode has ended with an error."""
        return bool(self._tracks) and self._tracks[-1].row.outcome == "error"

    def make_room(self, running: Kernel) -> None:
        """The block is full: write it, with all else that came before the next tick."""
        self.flush()
        if self._sink:
            self._sink.checkpoint()
        self._thin_out_pool(running)

    def commit(self, running: Kernel, now_ms: int) -> None:
        """Write all up to and including the present, so that it outlasts a kill."""
        assert isinstance(self._sink, Writer)
        self.flush(now_ms)
        self._sink.commit()
        self._thin_out_pool(running)

    def _thin_out_pool(self, running: Kernel) -> None:
        if len(self.samples.pool) > CROWDED_POOL:
            self.samples.pool.keep_only(running.codes_in_use())

    def flush(self, now_ms: int | None = None) -> None:
        """Write the block. Call it once more after the last episode."""
        samples, tracks = self.samples, self._tracks
        ends = [*(track.first_row for track in tracks[1:]), samples.filled]
        for track, end_row in zip(tracks, ends, strict=False):
            track.hand_over(samples, end_row, self._sink.part if self._sink else None, now_ms)
        if self._sink:
            self._sink.part.add_samples(samples)
            labels = samples.actors.labels[: samples.actors.counts[1]].tolist()
            self._sink.part.add_actors(samples, [describe_label(it, samples.pool) for it in labels])
        self._tracks = [track for track in tracks if not track.ended]
        if self._tracks or self._sink:
            samples.restart()
        else:  # To find the columns that rest would take longer than it saves a short episode.
            samples.filled = 0


class Track:
    """One episode's share of the block. Its Context animations and hazards are worked out when the block is written."""

    def __init__(
        self,
        registry: Registry,
        layout: CellLayout,
        row: EpisodeRow,
        journal: Journal,
        tick_ms: int,
        observer: Observer | None,
    ) -> None:
        self.row, self.first_row, self.ended = row, 0, False
        self._registry, self._layout, self._journal, self._observer = registry, layout, journal, observer
        self._tick_ms, self._next_ms = tick_ms, 0
        self.listener: Listener | None = None
        self._rows_done = 0
        self._stretches: list[Rows] = []
        self._status: StatusLayer | None = None
        self._open_hazards: dict[int, Hazard] = {}

    def end(self, t_ms: int, outcome: str) -> None:
        self.row.duration_ms, self.row.outcome, self.ended = t_ms, outcome, True

    @property
    def due_ms(self) -> float:
        """When a Context animation next stops by itself, as of the last `publish`."""
        return self._status.due_ms if self._status else inf

    def publish(self, samples: Samples, now_ms: int) -> None:
        """Show the listener all up to and including the present, ahead of the block. Only for a recorded episode."""
        self._work_out(samples, samples.filled, now_ms + 1, recorded=True)

    def hand_over(self, samples: Samples, end_row: int, part: Part | None, now_ms: int | None) -> None:
        """Give up all to the episode's end, or else to `now_ms`, or else all that comes before the next tick."""
        row, rows = self.row, range(self.first_row, end_row)
        if self.ended:
            before_ms = row.duration_ms + 1
        elif now_ms is not None:
            row.duration_ms, before_ms = now_ms, now_ms + 1
        else:
            before_ms = self._next_ms + (len(rows) - self._rows_done) * self._tick_ms
            row.duration_ms = max(before_ms - self._tick_ms, 0)
        self._work_out(samples, end_row, before_ms, recorded=bool(part))
        journal, self._stretches = Rows.joined(self._stretches), []
        self.first_row = self._rows_done = 0
        if part:
            part.hazards += self._hazards_that_begin(samples, rows)
            part.add_rows(row.episode, journal)
        if self._observer:
            self._observer.take(samples, rows, journal)

    def _work_out(self, samples: Samples, end_row: int, before_ms: int, *, recorded: bool) -> None:
        """Give the new rows their times and animations, and take out the journal so far."""
        rows, first_ms = range(self.first_row + self._rows_done, end_row), self._next_ms
        self._rows_done, self._next_ms = end_row - self.first_row, first_ms + len(rows) * self._tick_ms
        samples.episode[rows.start : rows.stop] = self.row.episode
        samples.t_ms[rows.start : rows.stop] = np.arange(first_ms, self._next_ms, self._tick_ms)
        if animated := tuple(self._registry.context) if recorded else self._observer and self._observer.animated:
            self._status = self._status or StatusLayer(self._registry, self._journal, animated)
            self._status.scan(samples, rows, before_ms)
            if self.ended:
                self._status.end(self.row.duration_ms)
        stretch = self._journal.drain(before_ms)
        if len(stretch.coded_animations) or stretch.others or stretch.draws or not self._stretches:
            self._stretches.append(stretch)
        if self.listener:
            self.listener(samples, rows, stretch)

    @cached_property
    def _bounds(self) -> Any:
        return fresh(_bounds_of(self._layout))

    def _hazards_that_begin(self, samples: Samples, rows: range) -> list[Hazard]:
        """In order. Their ends are filled in when found."""
        tools, edges = list(self._layout.sensors.hazards), np.empty(len(rows) * len(self._bounds), np.int64)
        arguments = samples.values, samples.steady, rows.start, rows.stop, self._bounds, edges
        found, begun = kernel(_find_edges, "the search for hazards", *arguments)(*arguments), []
        for edge in sorted(edges[:found].tolist()):
            row, at = divmod(edge, len(tools))
            if at in self._open_hazards:
                self._open_hazards.pop(at).end_ms = int(samples.t_ms[row])
            elif rule := self._registry.sensors.tools[tools[at]].hazard:
                self._open_hazards[at] = Hazard(self.row.episode, int(samples.t_ms[row]), rule.kind, tools[at])
                begun.append(self._open_hazards[at])
        return begun


@lru_cache(maxsize=8)
def _bounds_of(layout: CellLayout) -> NDArray[Any]:
    return np.array(
        [
            (layout.cell_of[f"truth.{it.quantity}"], it.sign, it.threshold, False)
            for it in layout.sensors.hazards.values()
        ],
        [("column", "i8"), ("sign", "f8"), ("threshold", "f8"), ("passed", "?")],
    )


def _find_edges(
    values: Floats, steady: Integers, first_row: int, end_row: int, bounds: NDArray[Any], edges: Integers
) -> int:
    """List each row at which a quantity crosses its bound, with the bound, as one number that sorts by row."""
    found = 0
    for index in range(len(bounds)):
        bound = bounds[index]
        column, sign, threshold, passed = values[bound.column], bound.sign, bound.threshold, bound.passed
        for row in range(first_row, min(first_row + 1, end_row) if steady[bound.column] else end_row):
            if (sign * column[row] >= sign * threshold) != passed:
                edges[found], found, passed = row * len(bounds) + index, found + 1, not passed
        bound.passed = passed
    return found


@contextmanager
def recording_to(
    out: str | Path | None, plan: Plan, overwrite: bool, block_rows: int = 0
) -> Iterator[tuple[Recorder, Folder]]:
    """A recorder for episodes of `plan`. The recording is completed on leaving, also after an episode has failed."""
    with folder_for(plan.scenarios[0].name, out) as path, claim(path, plan.manifest(), overwrite=overwrite) as folder:
        writer = Writer(folder, list(plan.registry.columns.values()), plan.models.truth)
        recorder, failure = Recorder(plan, writer, block_rows), None
        try:
            yield recorder, folder
        except Exception as error:
            if not recorder.has_failed():
                raise
            failure = error
            error.add_note(f"The episode so far is recorded in {path}.")
        recorder.flush()
        writer.close()
        if failure:
            raise failure


@contextmanager
def folder_for(scenario_name: str, out: str | Path | None) -> Iterator[Path]:
    """`out`, or else a new folder: recordings/NAME, recordings/NAME-2 and so on. That is removed if it stays empty."""
    if out is not None:
        yield Path(out)
        return
    stem = sub(r"[^\w-]+", "_", scenario_name)
    with tidy_folders(DEFAULT_FOLDER):
        with refusing_unwritable(DEFAULT_FOLDER):
            DEFAULT_FOLDER.mkdir(exist_ok=True)
            for number in count(1):
                # It is made at once, so that a run which begins meanwhile takes the next.
                with suppress(FileExistsError):
                    (path := DEFAULT_FOLDER / (f"{stem}-{number}" if number > 1 else stem)).mkdir()
                    break
        try:
            yield path
        finally:
            with suppress(OSError):
                path.rmdir()
