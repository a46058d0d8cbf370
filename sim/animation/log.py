"""Animations for a log of Context states and Action calls that was made elsewhere."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from sim.animation.actions import ActionLayer
from sim.animation.journal import END, RESPONSES, TIMERS, Animation, Happening, Journal, Reason, Rows
from sim.animation.status import StatusLayer
from sim.conditions import MISSING
from sim.errors import InputError
from sim.tools import Call, CheckedCall, Payload, Registry, load_registry
from sim.tools.samples import BLOCK_ROWS, Samples


class Reported(NamedTuple):
    """A Context tool's whole state, which must be valid."""

    t_ms: int
    tool: str
    state: Payload


class Called(NamedTuple):
    t_ms: int
    tool: str
    arguments: Any
    cause: str | None = None
    observed_ms: int | None = None
    error: str | None = None
    """Why the call did not happen, where the log says so."""


class Ended(NamedTuple):
    """The world ended an Action's animation."""

    t_ms: int
    tool: str
    reason: Reason


Entry = Reported | Called | Ended | Happening


class Block(NamedTuple):
    """A stretch of an episode. The samples are overwritten when the next block is asked for."""

    samples: Samples
    rows: Rows


def animate(
    entries: Iterable[Entry], end_ms: int, registry: Registry | None = None, block_rows: int = BLOCK_ROWS
) -> list[Animation]:
    """The animation events that the trigger rules call for, given entries in order of time."""
    player = LogAnimator(registry or load_registry(), block_rows)
    animations = [animation for block in player.feed(entries) for animation in block.rows.animations()]
    return [*animations, *player.end(end_ms).rows.animations()]


class LogAnimator:
    """Turns entries into blocks. There is one sample for each instant at which a tool reports."""

    def __init__(self, registry: Registry, block_rows: int = BLOCK_ROWS) -> None:
        self._registry = registry
        self._journal = Journal(registry)
        self._status = StatusLayer(registry, self._journal)
        self._actions = ActionLayer(registry, self._journal)
        self._samples = Samples(list(registry.columns.values()), block_rows)
        self._column_of = {name: index for index, name in enumerate(registry.columns)}
        self._state = np.full(len(registry.columns), MISSING)
        self._now_ms = 0
        self._reported = False
        self._entries_in_block = 0

    def feed(self, entries: Iterable[Entry]) -> Iterator[Block]:
        for entry in entries:
            if entry.t_ms != self._now_ms:
                self._move_to(entry.t_ms)
                if self._samples.filled == self._samples.capacity or self._entries_in_block >= 8 * BLOCK_ROWS:
                    self._status.scan(self._samples, 0, entry.t_ms)
                    yield Block(self._samples, self._journal.drain(entry.t_ms))
                    self._samples.filled = self._entries_in_block = 0
                    self._samples.pool.keep_only(self._state.tolist())
            self._apply(entry)
            self._entries_in_block += 1

    def end(self, t_ms: int) -> Block:
        """The last block, in which all that still runs stops."""
        self._move_to(t_ms)
        self._status.scan(self._samples, 0, t_ms + 1)
        self._journal.phase = END
        self._actions.end(t_ms)
        self._status.end(t_ms)
        return Block(self._samples, self._journal.drain(t_ms + 1))

    def _move_to(self, t_ms: int) -> None:
        if t_ms < self._now_ms:
            raise InputError(f"time goes back from {self._now_ms} ms to {t_ms} ms")
        samples = self._samples
        if self._reported:
            samples.t_ms[samples.filled], samples.values[:, samples.filled] = self._now_ms, self._state
            samples.filled += 1
        self._now_ms, self._reported = t_ms, False
        self._journal.phase = TIMERS
        self._actions.expire(t_ms)

    def _apply(self, entry: Entry) -> None:
        self._journal.phase = RESPONSES
        match entry:
            case Reported(_, tool, state):
                for field, column in self._registry.context_tool(tool).fields.items():
                    self._state[self._column_of[f"{tool}.{field}"]] = self._samples.pool.code(column, state.get(field))
                self._reported = True
            case Called(t_ms, tool, arguments, cause, observed_ms, str(error)):
                self._actions.reject(t_ms, Call(tool, arguments, cause), observed_ms, error)
            case Called(t_ms, tool, arguments, cause, observed_ms):
                call = self._actions.check(t_ms, Call(tool, arguments, cause), observed_ms)
                if isinstance(call, CheckedCall):
                    self._actions.accept(t_ms, call, cause, observed_ms)
            case Ended(t_ms, tool, reason):
                self._actions.stop(t_ms, tool, reason)
            case Happening():
                self._journal.add(entry)
