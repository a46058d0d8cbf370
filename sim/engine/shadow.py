"""A recorded episode played again under another policy, whose calls change nothing."""

import json
from collections.abc import Iterator
from functools import partial
from heapq import merge
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sim.animation.journal import ABSENT, END, EVENTS, MODELS, REASONS, RESPONSES, STEPS, EventRecord, Journal, Rows
from sim.conditions import MISSING, Column
from sim.conditions.watches import Watched, differs, due_ms, pause, see_sample, see_timers
from sim.engine.calls import Calls
from sim.engine.episode import Episode
from sim.engine.plan import Plan
from sim.engine.watching import NOTHING, Watcher, watches_for_change
from sim.policy import RulePolicy
from sim.recording import Recording
from sim.recording.arrow import integers, mapped, to_codes
from sim.recording.format import EpisodeRow
from sim.recording.reader import first_ms_of
from sim.runtime.compiler import kernel
from sim.tools import Call
from sim.tools.samples import Pool
from sim.world.clock import Clock
from sim.world.hooks import World
from sim.world.kernel import NO_NEWS
from sim.world.layout import CellLayout
from sim.world.state import Floats, Integers

OF_THE_OLD_POLICY = ("driver.responds", "driver.accepts", "driver.ignores", "policy.timeout")
"""Events that tell of calls which a shadow does not have."""
BEFORE_A_DECISION, AFTER_A_DECISION = 0, 2
"""Ranks within a phase."""
_NEVER_MS = 2**53


class _NoWorld(World):
    """Only what calls and deciders need of one."""

    def __init__(self, clock: Clock, journal: Journal, pool: Pool) -> None:
        self.clock, self.journal, self.pool = clock, journal, pool


class _NoSteps:
    def __init__(self) -> None:
        self.watcher = Watcher(NOTHING)

    def sensed(self) -> None:
        pass


class ShadowEpisode(Episode):
    """Its policy is consulted by an Episode's own loop, so at the same instants. There is no world behind it.

    The Context, its animations, the events and the scenario's calls are the recording's.
    """

    kernel: Any
    timeline: Any

    def __init__(self, plan: Plan, recording: Recording, row: EpisodeRow) -> None:
        self._plan, self._recording, self.row = plan, recording, row
        self.journal, pool, first_ms = Journal(plan.registry), Pool(), first_ms_of(recording)
        self.clock = Clock(row.duration_ms, self.journal)
        self.clock.after(first_ms, STEPS, lambda: None)
        self.clock.step()
        self.world, self.timeline = _NoWorld(self.clock, self.journal, pool), _NoSteps()
        self.kernel = RecordedContext(plan, recording.batches("context", episode=row.episode), pool, first_ms)
        self.calls = Calls(plan.registry, plan.models, self.world, acts=False)
        self._reactions = []
        self._watch(watches_for_change([]))
        self.kernel.start(self._watched)

    def play(self) -> Rows:
        """All of the episode's calls, animations and events."""
        end_ms = self.row.duration_ms
        tables = (self._recording.batches(it, episode=self.row.episode) for it in ("actions", "animations", "events"))
        rows = [(row for piece in table for row in piece.to_pylist()) for table in tables]
        of_context = self._schedule(merge(*rows, key=itemgetter("seq")))
        self.run_until(self.clock.now_ms)
        self.run_until(end_ms)
        self.journal.phase = END
        self.calls.layer.end(end_ms)
        for row in of_context:
            self.journal.add_animation(*row)
        return self.journal.drain(end_ms + 1)

    def track(self) -> Any:
        """There are no samples to record."""

    def _sample(self, until_ms: int) -> int:
        news_ms: int = self.kernel.run(until_ms, self._watched)
        self._has_news = news_ms != NO_NEWS
        return news_ms

    def _schedule(self, rows: Iterator[dict[str, Any]]) -> list[tuple[Any, ...]]:
        """Have all that was not the policy's happen again, in its order. Gives the Context's animations."""
        of_context, last_calls, now_ms, place = [], {}, -1, (STEPS, BEFORE_A_DECISION)
        is_import = "imported_from" in self._recording.manifest
        for row in rows:
            if row["t_ms"] != now_ms:
                now_ms, place = row["t_ms"], (STEPS, BEFORE_A_DECISION)
            again: Any = None
            if "name" in row:
                place = max(place, (STEPS if row["name"] == "step" else MODELS, BEFORE_A_DECISION))
                if row["name"] not in OF_THE_OLD_POLICY:
                    again = partial(self.journal.add, EventRecord(now_ms, row["name"], row["detail"]))
            elif "arguments" in row:
                if row["error"] is None:
                    last_calls[row["tool"]] = row
                if row["observed_ms"] is not None:
                    place = RESPONSES, AFTER_A_DECISION
                elif row["error"] is None and not (is_import and row["cause"] == "snapshot"):
                    again = partial(
                        self.calls.request, Call(row["tool"], json.loads(row["arguments"]), row["cause"]), None
                    )
            elif row["layer"] == "status":
                tool, reason = self._plan.registry.tools[row["tool"]], row["reason"]
                severity = ABSENT if row["severity"] is None else row["severity"]
                style = severity, row["emphasis"], REASONS.index(reason) if reason else ABSENT
                of_context.append((now_ms, tool, EVENTS.index(row["event"]), *style))
                place = max(place, (RESPONSES if reason in (None, "condition") else STEPS, BEFORE_A_DECISION))
            elif row["reason"] in ("dismissed", "completed"):
                again = partial(self._end_if_called_alike, last_calls[row["tool"]], row["reason"])
            if again:
                self.clock.after(max(now_ms - self.clock.now_ms, 0), place[0], again, place[1])
        return of_context

    def _end_if_called_alike(self, call: dict[str, Any], reason: Any) -> None:
        """The driver closed this very prompt, or the car finished this very stop. Of any other, that is not known."""
        status = self.calls.statuses().get(call["tool"])
        if status and (status["arguments"], status["ago_ms"]) == (
            json.loads(call["arguments"]),
            self.clock.now_ms - call["t_ms"],
        ):
            self.calls.stop(call["tool"], reason)


class Piece(NamedTuple):
    """Some samples of the columns that are read, and the cells that they go to."""

    t_ms: Integers
    values: Floats
    read: Integers
    cells: Floats
    changed_ms: Floats


def play_piece(piece: Piece, watched: Watched, row: int, until_ms: int) -> tuple[int, int, float]:
    """As the kernel's `advance`, but it gives the next row, the time of the news, and when the next timer is due."""
    news_ms, cells = NO_NEWS, piece.cells
    while news_ms == NO_NEWS and row < len(piece.t_ms):
        now_ms = int(min(due_ms(watched), piece.t_ms[row]))
        if now_ms > until_ms:
            break
        if now_ms < piece.t_ms[row]:
            pause(watched, cells)
            news_ms = now_ms if see_timers(watched, now_ms) else NO_NEWS
            continue
        for at, cell in enumerate(piece.read):
            if differs(piece.values[at, row], cells[cell]):
                cells[cell], piece.changed_ms[cell] = piece.values[at, row], now_ms
        row, news_ms = row + 1, now_ms if see_sample(watched, cells, now_ms) else NO_NEWS
    return row, news_ms, due_ms(watched)


class RecordedContext:
    """Stands in for the kernel. Its samples may come at any time, as an import's do."""

    def __init__(self, plan: Plan, pieces: Iterator[pa.Table], pool: Pool, first_ms: int) -> None:
        self.layout, self.next_ms, self._row = CellLayout(plan.registry, plan.models), first_ms, 0
        self._columns, self._pieces, self._pool = list(plan.registry.columns.values()), pieces, pool
        self._reads_all = not isinstance(plan.policy, RulePolicy)
        self._cells, self.changed_ms = np.full(len(self._columns), MISSING), np.zeros(len(self._columns))
        self.cells = self._cells.data

    def start(self, watched: Watched) -> None:
        for tables in watched.conditions:
            tables.status["due_ms"] = self.next_ms
        watches = watched.conditions[-1].watches
        self._read = np.arange(len(self._cells)) if self._reads_all else watches["cell"].astype(np.int64)
        self._load()
        self._play = kernel(play_piece, "the player of recorded readings", self._piece, watched, 0, 0)

    def run(self, until_ms: int, watched: Watched) -> int:
        """Go on to that time, or until there is news or the piece ends. Returns the time of the news, or NO_NEWS."""
        self._row, news_ms, timer_ms = self._play(self._piece, watched, self._row, until_ms)
        if self._row == len(self._piece.t_ms):
            self._load()
        self.next_ms = int(min(timer_ms, self._piece.t_ms[self._row]))
        return news_ms

    def _load(self) -> None:
        """The next piece. After the last comes a sample that is never reached."""
        t_ms, values = np.array([_NEVER_MS]), np.zeros((len(self._read), 1))
        if (rows := next(self._pieces, None)) is not None:
            t_ms, values = integers(rows["t_ms"]).copy(), np.empty((len(self._read), rows.num_rows))
            for codes, cell in zip(values, self._read.tolist(), strict=True):
                codes[:] = self._codes(self._columns[cell], rows[self._columns[cell].name])
        self._piece, self._row = Piece(t_ms, values, self._read, self._cells, self.changed_ms), 0

    def _codes(self, column: Column, stored: pa.ChunkedArray) -> Any:
        if column.scalar:
            return to_codes(column, stored)
        parse = str if column.kind == "text" else json.loads
        return mapped(stored, lambda text: MISSING if text is None else self._pool.add(parse(text)), np.float64)
