"""When conditions hold, and when animations, calls, steps and events occur, as stretches of time."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain, groupby, pairwise
from math import inf
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from sim.analysis.subjects import Subjects, recorded_rules, subjects_in
from sim.conditions import Condition
from sim.conditions.series import Floats, Series, Times
from sim.recording import Recording
from sim.recording.arrow import integers, listed, rows_with, to_codes
from sim.scenario.expectations import Occurrence

Stretch = tuple[int, int]
"""From when something is so, and from when it no longer is."""
FOREVER_MS = 2**62
"""The end of a stretch that lasts as long as its episode."""


Row = tuple[Any, ...]
_Run = tuple[int, pa.Table, slice]
"""An episode, a piece of a table, and the episode's rows in it."""

TABLE_OF = dict.fromkeys(("start", "stop", "showing"), "animations") | {
    "call": "actions",
    "event": "events",
    "step": "events",
}
_COLUMNS = {
    "animations": ("tool", "t_ms", "event", "severity", "reason"),
    "actions": ("tool", "t_ms", "arguments", "error", "cause"),
    "events": ("name", "t_ms", "detail"),
}
_parsed = lru_cache(maxsize=1024)(json.loads)


class ConditionTracker:
    """Follows one condition through the samples."""

    def __init__(self, condition: Condition, with_margins: bool = False) -> None:
        """`with_margins` is for one episode, and keeps two numbers for each sample."""
        self.condition, self.names = condition, condition.names()
        self._margins: list[Floats] | None = [] if with_margins else None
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
        if self._margins is not None:
            self._margins.append(np.array([t_ms, self._series.margins(self.condition)]))
        held_before = np.concatenate(([self._holds], holds[:-1]))
        held_before[beginnings] = False
        edges = np.flatnonzero(holds != held_before)
        for episode, edge_ms in zip(episodes[edges].tolist(), t_ms[edges].tolist(), strict=True):
            self._edges_ms[episode].append(edge_ms)
        self._episode, self._holds = episodes[-1], holds[-1]

    def greatest_margin(self, from_ms: int, to_ms: int) -> float:
        """Over the samples from one time to another, both included."""
        if not self._margins:
            return -inf
        if len(self._margins) > 1:
            self._margins = [np.hstack(self._margins)]
        t_ms, margins = self._margins[0]
        return float(margins[t_ms.searchsorted(from_ms) : t_ms.searchsorted(to_ms, "right")].max(initial=-inf))

    def stretches(self, episode: int) -> list[Stretch]:
        if not (edges_ms := self._edges_ms.get(episode)):
            return []
        return list(zip(edges_ms[::2], [*edges_ms[1::2], FOREVER_MS], strict=False))


def scan_samples(
    recording: Recording, trackers_of: Mapping[int, Sequence[ConditionTracker]], episode: int | None
) -> None:
    """Show each episode's samples to its trackers. Episodes that share a block are judged together."""
    names = {name for tracker in set().union(*trackers_of.values()) for name in tracker.names}
    for block in sample_blocks(recording, sorted(names), episode):
        episodes, t_ms = integers(block["episode"]), integers(block["t_ms"])
        firsts = np.flatnonzero(episodes[1:] != episodes[:-1]) + 1
        starts: dict[ConditionTracker, int] = {}
        stops: dict[ConditionTracker, int] = {}
        for start, stop in pairwise([0, *firsts.tolist(), len(episodes)]):
            for tracker in trackers_of.get(int(episodes[start]), ()):
                starts.setdefault(tracker, start)
                stops[tracker] = stop
        read = cache(lambda name, block=block: to_codes(recording.columns[name], block[name]))
        for tracker, start in starts.items():
            tracker.scan(slice(start, stops[tracker]), episodes, t_ms, firsts, read)


def sample_blocks(
    recording: Recording, names: Sequence[str], episode: int | None
) -> Iterator[dict[str, pa.ChunkedArray]]:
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


class Occurrences:
    """Holds the rows of one episode at a time, and only those that `sought` can match. Episodes come in order."""

    def __init__(self, recording: Recording, sought: Iterable[Occurrence], episode: int | None) -> None:
        names, self._subjects = sought_names(sought), subjects_in(recording.registry, recorded_rules(recording))
        self._readers = {table: _Reader(recording, table, names[table], episode) for table in names}

    def stretches(self, sought: Occurrence, episode: int) -> list[Stretch]:
        return stretches_of(sought, lambda table: self._readers[table].rows(episode), self._subjects)


def sought_names(sought: Iterable[Occurrence]) -> dict[str, set[str]]:
    """By table, the tools and events whose rows these can match."""
    names: dict[str, set[str]] = defaultdict(set)
    for occurrence in sought:
        own = ("step",) if occurrence.kind == "step" else (*occurrence.names, *occurrence.together_with)
        names[TABLE_OF[occurrence.kind]].update(own)
        if occurrence.about:
            names["actions"].update(own)
    return names


def stretches_of(sought: Occurrence, rows_of: Callable[[str], Iterable[Row]], subjects: Subjects) -> list[Stretch]:
    """In order, and none overlapping. What happens at an instant lasts a millisecond.

    A call whose cause is not among the `subjects` may be about anything.
    """

    def is_about(cause: str) -> bool:
        return not sought.about or cause not in subjects or not sought.about.isdisjoint(subjects[cause])

    names, rows = sought.names, rows_of(TABLE_OF[sought.kind])
    match sought.kind:
        case "showing":
            calls = rows_of("actions") if sought.about else ()
            on_subject = {(tool, t_ms): is_about(cause) for tool, t_ms, _, error, cause in calls if error is None}
            stretches = _showing(rows, names, sought.severity, on_subject)
            if sought.together_with:
                others = _showing(rows_of("animations"), sought.together_with, sought.severity, on_subject)
                stretches = _shared(stretches, others)
            return _between(stretches) if sought.absent else stretches
        case "step":
            times_ms = [t_ms for name, t_ms, detail in rows if name == "step" and _parsed(detail)["id"] in names]
        case "event":
            times_ms = [t_ms for name, t_ms, _ in rows if name in names]
        case "call":
            times_ms = [
                t_ms
                for tool, t_ms, arguments, error, cause in rows
                if tool in names
                and error is None
                and is_about(cause)
                and sought.arguments.items() <= _parsed(arguments).items()
            ]
        case kind:
            times_ms = [t_ms for tool, t_ms, event, _, why in rows if tool in names and event == kind and why != "end"]
    return [(t_ms, t_ms + 1) for t_ms in dict.fromkeys(times_ms)]


def _shared(ones: list[Stretch], others: list[Stretch]) -> list[Stretch]:
    return _between(sorted([*_between(ones), *_between(others)]))


def _between(stretches: list[Stretch]) -> list[Stretch]:
    """The time that none of them covers. They are in the order of their starts."""
    gaps, covered_ms = [], 0
    for from_ms, until_ms in (*stretches, (FOREVER_MS, FOREVER_MS)):
        if from_ms > covered_ms:
            gaps.append((covered_ms, from_ms))
        covered_ms = max(covered_ms, until_ms)
    return gaps


def _showing(
    animations: Iterable[Row], tools: Collection[str], least: int, on_subject: Mapping[tuple[str, int], bool]
) -> list[Stretch]:
    """While any of the tools animates with at least the severity, unless its last call was not on the subject."""
    stretches: list[Stretch] = []
    running: set[str] = set()
    for tool, t_ms, event, severity, reason in animations:
        if tool not in tools or reason == "end":
            continue
        if event != "stop" and (severity or 0) >= least and on_subject.get((tool, t_ms), True):
            if not running:
                stretches.append((t_ms, FOREVER_MS))
            running.add(tool)
        elif tool in running:
            running.remove(tool)
            if not running and (since_ms := stretches.pop()[0]) < t_ms:
                stretches.append((since_ms, t_ms))
    return stretches


class _Reader:
    """A table's rows that have one of `names`. They wait as Arrow, and are unpacked piece by piece."""

    def __init__(self, recording: Recording, table: str, names: Collection[str], episode: int | None) -> None:
        self._columns = _COLUMNS[table]
        pieces = recording.batches(table, ["episode", *self._columns], episode=episode, encoded=True)
        kept = (rows_with(piece, self._columns[0], names) for piece in pieces)
        self._episodes = groupby(chain.from_iterable(map(_runs, kept)), itemgetter(0))
        self._ahead: tuple[int, list[_Run]] = (-1, [])
        self._unpacked: tuple[pa.Table | None, list[Row]] = (None, [])

    def rows(self, episode: int) -> Iterator[Row]:
        while self._ahead[0] < episode:
            number, runs = next(self._episodes, (episode, ()))
            self._ahead = number, list(runs)
        for _, piece, rows in self._ahead[1] if self._ahead[0] == episode else ():
            if self._unpacked[0] is not piece:
                self._unpacked = piece, list(zip(*(listed(piece[name]) for name in self._columns), strict=True))
            yield from self._unpacked[1][rows]


def _runs(piece: pa.Table) -> list[_Run]:
    episodes, firsts = np.unique(integers(piece["episode"]), return_index=True)
    spans = pairwise([*firsts.tolist(), piece.num_rows])
    return [(episode, piece, slice(*span)) for episode, span in zip(episodes.tolist(), spans, strict=True)]
