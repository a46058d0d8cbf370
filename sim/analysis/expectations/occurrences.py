"""When animations, calls, steps and events occur, read episode by episode."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from sim.analysis.expectations.samples import FOREVER_MS, Stretch
from sim.recording import Recording
from sim.recording.arrow import integers, listed, rows_with
from sim.scenario.expectations import Occurrence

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
    "actions": ("tool", "t_ms", "arguments", "error"),
    "events": ("name", "t_ms", "detail"),
}
_parsed = lru_cache(maxsize=1024)(json.loads)


class Occurrences:
    """Holds the rows of one episode at a time, and only those that `sought` can match. Episodes come in order."""

    def __init__(self, recording: Recording, sought: Iterable[Occurrence], episode: int | None) -> None:
        names = sought_names(sought)
        self._readers = {table: _Reader(recording, table, names[table], episode) for table in names}

    def stretches(self, sought: Occurrence, episode: int) -> list[Stretch]:
        return stretches_of(sought, self._readers[TABLE_OF[sought.kind]].rows(episode))


def sought_names(sought: Iterable[Occurrence]) -> dict[str, set[str]]:
    """By table, the tools and events whose rows these can match."""
    names: dict[str, set[str]] = defaultdict(set)
    for occurrence in sought:
        names[TABLE_OF[occurrence.kind]].update(("step",) if occurrence.kind == "step" else occurrence.names)
    return names


def stretches_of(sought: Occurrence, rows: Iterable[Row]) -> list[Stretch]:
    """In order, and none overlapping. What happens at an instant lasts a millisecond."""
    names = sought.names
    match sought.kind:
        case "showing":
            return _showing(rows, sought)
        case "step":
            times_ms = [t_ms for name, t_ms, detail in rows if name == "step" and _parsed(detail)["id"] in names]
        case "event":
            times_ms = [t_ms for name, t_ms, _ in rows if name in names]
        case "call":
            times_ms = [
                t_ms
                for tool, t_ms, arguments, error in rows
                if tool in names and error is None and sought.arguments.items() <= _parsed(arguments).items()
            ]
        case kind:
            times_ms = [t_ms for tool, t_ms, event, _, why in rows if tool in names and event == kind and why != "end"]
    return [(t_ms, t_ms + 1) for t_ms in dict.fromkeys(times_ms)]


def _showing(animations: Iterable[Row], sought: Occurrence) -> list[Stretch]:
    """While any of the tools animates with at least the severity."""
    stretches: list[Stretch] = []
    running: set[str] = set()
    for tool, t_ms, event, severity, reason in animations:
        if tool not in sought.names or reason == "end":
            continue
        if event != "stop" and (severity or 0) >= sought.severity:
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
