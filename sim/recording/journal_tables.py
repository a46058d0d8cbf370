"""The journals of one or more episodes, gathered into the actions, animations and events tables."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from sim.animation.journal import ABSENT, EVENTS, REASONS, CallRecord, EventRecord, Rows
from sim.recording.arrays import named, numbers, table_of
from sim.recording.tables import ROW_SCHEMAS


class JournalTables:
    def __init__(self) -> None:
        self._pending: list[tuple[int, Rows]] = []
        self.row_count = 0

    def add(self, episode: int, rows: Rows) -> None:
        self._pending.append((episode, rows))
        self.row_count += len(rows.coded_animations) + len(rows.others) + len(rows.draws)

    def take(self) -> Iterator[tuple[str, pa.Table]]:
        """Each table that has rows, by name."""
        pending, self._pending, self.row_count = self._pending, [], 0
        for name, kind in (("actions", CallRecord), ("events", EventRecord)):
            listed = [
                (episode, row.t_ms, seq, *row[1:])
                for episode, rows in pending
                for seq, row in rows.others
                if isinstance(row, kind)
            ]
            if listed:
                yield name, table_of(listed, ROW_SCHEMAS[name])
        if draws := [(episode, *draw) for episode, rows in pending for draw in rows.draws]:
            yield "draws", table_of(draws, ROW_SCHEMAS["draws"])
        if any(len(rows.coded_animations) for _, rows in pending):
            yield "animations", _animations(pending)


def _animations(pending: Sequence[tuple[int, Rows]]) -> pa.Table:
    episodes, journals = zip(*pending, strict=True)
    tools = journals[0].tools
    coded = [rows.coded_animations for rows in journals]
    t_ms, seq, tool, event, severity, emphasis, reason = np.concatenate(coded).T
    is_action = np.array([it.layer == "action" for it in tools], np.int64)

    columns = [
        numbers(np.repeat(np.array(episodes, np.int64), [len(it) for it in coded])),
        numbers(t_ms),
        numbers(seq),
        named(tool, [it.name for it in tools]),
        named(is_action[tool], ["status", "action"]),
        named(event, EVENTS),
        numbers(severity, severity != ABSENT),
        numbers(emphasis != 0),
        named(reason.clip(0), REASONS, reason != ABSENT),
    ]
    return pa.Table.from_arrays(columns, ROW_SCHEMAS["animations"].names)
