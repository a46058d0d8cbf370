"""When animations, calls, steps and events occur, read episode by episode."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sim.analysis.expectations.samples import FOREVER_MS, Stretch
from sim.recording import Recording
from sim.scenario.expectations import Occurrence

Row = tuple[Any, ...]

_TABLE_OF = dict.fromkeys(("start", "stop", "showing"), "animations") | {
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
    """Holds the rows of one episode at a time, and only those that `sought` can match."""

    def __init__(self, recording: Recording, sought: Iterable[Occurrence], episode: int | None) -> None:
        names: dict[str, set[str]] = defaultdict(set)
        for occurrence in sought:
            names[_TABLE_OF[occurrence.kind]].update(("step",) if occurrence.kind == "step" else occurrence.names)
        self._readers = {table: _by_episode(recording, table, names[table], episode) for table in names}
        self._ahead: dict[str, tuple[int, list[Row]]] = dict.fromkeys(names, (-1, []))
        self._rows: dict[str, list[Row]] = {}

    def move_to(self, episode: int) -> None:
        """Episodes come in rising order."""
        for table, reader in self._readers.items():
            while self._ahead[table][0] < episode:
                self._ahead[table] = next(reader, (episode, []))
            number, rows = self._ahead[table]
            self._rows[table] = rows if number == episode else []

    def stretches(self, sought: Occurrence) -> list[Stretch]:
        """In order, and none overlapping. What happens at an instant lasts a millisecond."""
        rows, names = self._rows[_TABLE_OF[sought.kind]], sought.names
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
                times_ms = [
                    t_ms for tool, t_ms, event, _, why in rows if tool in names and event == kind and why != "end"
                ]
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


def _by_episode(
    recording: Recording, table: str, names: Collection[str], episode: int | None
) -> Iterator[tuple[int, list[Row]]]:
    columns = _COLUMNS[table]

    def rows() -> Iterator[Row]:
        for piece in recording.batches(table, ["episode", *columns], episode=episode):
            kept = piece.filter(pc.is_in(piece[columns[0]], pa.array(list(names))))
            yield from zip(*(column.to_pylist() for column in kept.columns), strict=True)

    return ((number, [row[1:] for row in group]) for number, group in groupby(rows(), itemgetter(0)))
