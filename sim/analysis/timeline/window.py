"""What a picture shows of a recording, and the bins, one pixel wide, that all of it is reduced to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from sim.analysis.extent import episode_of, first_ms_of
from sim.errors import InputError
from sim.files.durations import format_duration
from sim.recording import Recording
from sim.recording.tables import EpisodeRow

BINS = 1160

Flags = NDArray[np.bool_]
"""For each bin, whether something is in it."""


@dataclass(frozen=True)
class Window:
    recording: Recording
    episode: EpisodeRow
    from_ms: int
    until_ms: int
    only: tuple[str, ...]
    """The tools that were asked for, or none for all."""

    @property
    def length_ms(self) -> int:
        return self.until_ms - self.from_ms

    @cached_property
    def episode_length_ms(self) -> int:
        return self.episode.duration_ms - first_ms_of(self.recording)

    @property
    def zoomed(self) -> bool:
        return self.length_ms < self.episode_length_ms

    def bins(self, t_ms: ArrayLike) -> NDArray[np.int64]:
        """The bin of each time. One outside the window falls in the nearest."""
        return np.clip((np.asarray(t_ms, np.int64) - self.from_ms) * BINS // self.length_ms, 0, BINS - 1)

    def batches(self, table: str, columns: Sequence[str], *, earlier_too: bool = False) -> Iterator[pa.Table]:
        episode, from_ms = self.episode.episode, None if earlier_too else self.from_ms
        return self.recording.batches(
            table, ["t_ms", *columns], episode=episode, from_ms=from_ms, until_ms=self.until_ms, encoded=True
        )

    def row_before(self, table: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        """The last row before the window, if there is one."""
        for rows in self.recording.batches(
            table, ["t_ms", *columns], episode=self.episode.episode, until_ms=self.from_ms - 1, backwards=True
        ):
            yield rows.slice(rows.num_rows - 1)
            return


def window_of(
    recording: Recording,
    episode: int = 0,
    from_ms: int | None = None,
    until_ms: int | None = None,
    only: Sequence[str] | None = None,
) -> Window:
    """The window that a user asked for, checked. One that reaches past either end of the episode stops there."""
    row, first_ms = episode_of(recording, episode), first_ms_of(recording)
    if min(from_ms or 0, until_ms or 0) < 0:
        raise InputError("times count from the episode's start, and cannot be negative")
    from_ms, end_ms = max(floor(from_ms or 0), first_ms), max(row.duration_ms, first_ms + 1)
    if from_ms >= end_ms:
        raise InputError(
            f"expected a time before the episode's end at {format_duration(end_ms)}, got {format_duration(from_ms)}",
            field="--from",
        )
    if until_ms is not None and until_ms <= from_ms:
        raise InputError(
            f"expected a time after {format_duration(from_ms)}, got {format_duration(until_ms)}", field="--until"
        )
    names = [only] if isinstance(only, str) else only or ()
    tools = sorted({recording.registry.tool(name).name for name in names})
    return Window(recording, row, from_ms, min(ceil(until_ms or end_ms), end_ms), tuple(tools))


def runs(flags: Flags) -> NDArray[np.int64]:
    """A row for each stretch of set bins: its first bin, and the one after its last."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
