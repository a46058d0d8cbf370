"""When conditions hold, found in one pass over the columns that they name."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise

import numpy as np
import pyarrow as pa

from sim.conditions import Condition
from sim.conditions.series import Floats, Series, Times
from sim.recording import Recording
from sim.recording.arrow import integers, to_codes

Stretch = tuple[int, int]
"""From when something is so, and from when it no longer is."""
FOREVER_MS = 2**62
"""The end of a stretch that lasts as long as its episode."""


class Watch:
    """Follows one condition through the samples."""

    def __init__(self, condition: Condition) -> None:
        self.condition = condition
        self.names = {comparison.name for comparison in condition.comparisons()}
        self._series = Series()
        self._episode, self._holds = -1, False
        self._edges_ms: dict[int, list[int]] = defaultdict(list)

    def scan(self, rows: slice, episodes: Times, t_ms: Times, firsts: Times, read: Callable[[str], Floats]) -> None:
        """Take in some rows of a block. `firsts` are the rows of the block at which the episode changes."""
        episodes, t_ms = episodes[rows], t_ms[rows]
        beginnings = (firsts[(firsts > rows.start) & (firsts < rows.stop)] - rows.start).tolist()
        if episodes[0] != self._episode:
            beginnings.append(0)
        holds = self._series.judge(self.condition, t_ms, lambda name: read(name)[rows], beginnings)
        held_before = np.concatenate(([self._holds], holds[:-1]))
        held_before[beginnings] = False
        edges = np.flatnonzero(holds != held_before)
        for episode, edge_ms in zip(episodes[edges].tolist(), t_ms[edges].tolist(), strict=True):
            self._edges_ms[episode].append(edge_ms)
        self._episode, self._holds = episodes[-1], holds[-1]

    def stretches(self, episode: int) -> list[Stretch]:
        if not (edges_ms := self._edges_ms.get(episode)):
            return []
        return list(zip(edges_ms[::2], [*edges_ms[1::2], FOREVER_MS], strict=False))


def scan_samples(recording: Recording, watches_of: Mapping[int, Sequence[Watch]], episode: int | None) -> None:
    """Show each episode's samples to its watches. Episodes that share a block are judged together."""
    names = {name for watch in set().union(*watches_of.values()) for name in watch.names}
    for block in _blocks(recording, sorted(names), episode):
        episodes, t_ms = integers(block["episode"]), integers(block["t_ms"])
        firsts = np.flatnonzero(episodes[1:] != episodes[:-1]) + 1
        starts: dict[Watch, int] = {}
        stops: dict[Watch, int] = {}
        for start, stop in pairwise([0, *firsts.tolist(), len(episodes)]):
            for watch in watches_of.get(int(episodes[start]), ()):
                starts.setdefault(watch, start)
                stops[watch] = stop
        read = cache(lambda name, block=block: to_codes(recording.columns[name], block[name]))
        for watch, start in starts.items():
            watch.scan(slice(start, stops[watch]), episodes, t_ms, firsts, read)


def _blocks(recording: Recording, names: Sequence[str], episode: int | None) -> Iterator[dict[str, pa.ChunkedArray]]:
    """Columns by the names that conditions give them. Context and truth have the same rows in the same pieces."""
    stored: dict[str, dict[str, str]] = {}
    for name in names:
        columns = stored.setdefault("truth" if name.startswith("truth.") else "context", {})
        columns[name] = name.removeprefix("truth.")
    for columns in list(stored.values())[:1]:
        columns.update(episode="episode", t_ms="t_ms")
    readers = [recording.batches(table, [*it.values()], episode=episode, encoded=True) for table, it in stored.items()]
    for pieces in zip(*readers, strict=True):
        yield {
            name: piece[column]
            for piece, columns in zip(pieces, stored.values(), strict=True)
            for name, column in columns.items()
        }
