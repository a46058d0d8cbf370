"""A recorded episode played again under another policy, whose calls change nothing."""

import json
from collections.abc import Collection, Iterator
from functools import partial
from heapq import merge
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from sim.animation.journal import ABSENT, END, EVENTS, MODELS, REASONS, RESPONSES, STEPS, EventRecord, Journal, Rows
from sim.conditions import MISSING, Column
from sim.engine.calls import Calls
from sim.engine.episode import Episode, change_watches
from sim.engine.plan import Plan
from sim.engine.watching import Watcher, Watchlist
from sim.policy import RulePolicy
from sim.recording import Recording
from sim.recording.arrow import integers, mapped, to_codes
from sim.recording.format import EpisodeRow
from sim.recording.reader import first_ms_of
from sim.runtime.compiler import fresh
from sim.tools import Call
from sim.tools.samples import Pool
from sim.world.clock import Clock
from sim.world.hooks import World
from sim.world.kernel import ANY_CHANGE, Watches
from sim.world.layout import CellLayout

OF_THE_OLD_POLICY = ("driver.responds", "driver.accepts", "driver.ignores", "policy.timeout")
"""Events that tell of calls which a shadow does not have."""
BEFORE_A_DECISION, AFTER_A_DECISION = 0, 2
"""Ranks within a phase."""
LOOK_AHEAD = 256


class _NoWorld(World):
    """Only what calls and deciders need of one."""

    def __init__(self, clock: Clock, journal: Journal, pool: Pool) -> None:
        self.clock, self.journal, self.pool = clock, journal, pool


class _NoSteps:
    def __init__(self, pool: Pool) -> None:
        self.watcher = Watcher(Watchlist([], {}), (), pool)

    def sensed(self, flipped: list[int]) -> None:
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
        self.world, self.timeline = _NoWorld(self.clock, self.journal, pool), _NoSteps(pool)
        self.kernel = RecordedContext(plan, recording.batches("context", episode=row.episode), pool, first_ms)
        self.calls = Calls(plan.registry, plan.models, self.world, acts=False)
        self._changes, self._stop_for, self._flipped = fresh(change_watches(plan.registry)), (), []
        self.decider = self._new_decider()
        self._firsts = [0, 0, len(self.decider.watcher.watches)]
        self.kernel.start((self.decider.watcher.watches, self._changes))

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

    def _sample(self, last_tick: int) -> None:
        self._flipped = self.kernel.run(last_tick)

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


class RecordedContext:
    """Stands in for the kernel. Its ticks are milliseconds, since an import's samples may come at any time."""

    tick_ms = 1

    def __init__(self, plan: Plan, pieces: Iterator[pa.Table], pool: Pool, first_ms: int) -> None:
        self.layout, self.next_tick = CellLayout(plan.registry, plan.models), first_ms
        self._columns, self._pieces, self._pool = plan.registry.columns, pieces, pool
        self._reads_all = not isinstance(plan.policy, RulePolicy)
        self._cells, self.changed_ms = np.full(len(self._columns), MISSING), np.zeros(len(self._columns))
        self.cells = self._cells.data
        self._t_ms, self._row = np.zeros(0, np.int64), 0

    def start(self, watchlists: tuple[Watches, ...]) -> None:
        self._watchlists = watchlists[: 2 if self._reads_all else 1]
        self._watches = np.concatenate(self._watchlists)
        read: Collection[int] = range(len(self._cells)) if self._reads_all else set(self._watches["cell"].tolist())
        self._read = np.array(sorted(read), np.intp)

    def run(self, last_ms: int) -> list[int]:
        """Go on to `last_ms`, or to the first sample at which armed watches flip. Returns those that did."""
        while self._row < len(self._t_ms) or self._load():
            end = int(self._t_ms.searchsorted(last_ms, "right"))
            if end == self._row:
                break
            armed = np.concatenate([watches["armed"] for watches in self._watchlists]) != 0
            first, last = self._flip_rows.searchsorted([self._row, end])
            for at in range(first, last, LOOK_AHEAD):
                if (hits := (self._flips[at : min(at + LOOK_AHEAD, last)] & armed).any(axis=1)).any():
                    flipped = self._flips[hit := at + hits.argmax()] & armed
                    self._move_to(self._flip_rows[hit], armed & ~(flipped & (self._watches["outcomes"] != ANY_CHANGE)))
                    self.next_tick = int(self._t_ms[self._row - 1]) + 1
                    return np.flatnonzero(flipped).tolist()
            self._move_to(end - 1, armed)
        self.next_tick = last_ms + 1
        return []

    def _move_to(self, row: int, armed: Any) -> None:
        self._cells[self._read], self.changed_ms[self._read] = self._values[:, row], self._since_ms[:, row]
        self._row, first = row + 1, 0
        for watches in self._watchlists:
            watches["holds"], watches["armed"] = (
                it[first : first + len(watches)] for it in (self._holds[:, row], armed)
            )
            first += len(watches)

    def _load(self) -> bool:
        """Take the next piece, and work out at once where each column changes and each watch flips."""
        if (piece := next(self._pieces, None)) is None:
            return False
        self._t_ms, self._row, columns = integers(piece["t_ms"]), 0, list(self._columns.items())
        values = np.empty((len(self._read), piece.num_rows + 1))
        values[:, 0] = self._cells[self._read]
        for codes, cell in zip(values, self._read.tolist(), strict=True):
            codes[1:] = self._codes(columns[cell][1], piece[columns[cell][0]])
        self._values, before = values[:, 1:], values[:, :-1]
        changes = (self._values != before) & ~(np.isnan(self._values) & np.isnan(before))
        self._since_ms = np.maximum.accumulate(np.where(changes, self._t_ms, self.changed_ms[self._read, None]), axis=1)

        rows, outcomes = self._read.searchsorted(self._watches["cell"]), self._watches["outcomes"][:, None]
        watched, numbers = values[rows], self._watches["number"][:, None]
        holds = (outcomes & ((watched < numbers) + 2 * (watched == numbers) + 4 * (watched > numbers))) != 0
        flips = np.where(outcomes == ANY_CHANGE, changes[rows], holds[:, 1:] != holds[:, :-1])
        self._holds, self._flip_rows = holds[:, 1:], np.flatnonzero(flips.any(axis=0))
        self._flips = flips.T[self._flip_rows]
        return True

    def _codes(self, column: Column, stored: pa.ChunkedArray) -> Any:
        if column.scalar:
            return to_codes(column, stored)
        parse = str if column.kind == "text" else json.loads
        return mapped(stored, lambda text: MISSING if text is None else self._pool.add(parse(text)), np.float64)
