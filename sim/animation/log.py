"""Animations for a log of Context states and Action calls that was made elsewhere."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.animation.animator import ActionLayer
from sim.animation.journal import END, RESPONSES, TIMERS, Animation, EventRecord, Journal, Reason, Rows
from sim.animation.status import StatusLayer
from sim.conditions import MISSING, Column
from sim.errors import InputError
from sim.tools import Call, CheckedCall, Payload, Registry, load_registry
from sim.tools.samples import BLOCK_ROWS, Pool, Samples

MOST_ENTRIES_A_BLOCK = 4 * BLOCK_ROWS


class Reported(NamedTuple):
    """A Context tool's whole state, which must be valid. A state that recurs costs least as one and the same object."""

    t_ms: int
    tool: str
    state: Payload


class Called(NamedTuple):
    t_ms: int
    tool: str
    arguments: Any
    """As they were given or, so that they are not checked again, as a CheckedCall."""
    cause: str | None = None
    observed_ms: int | None = None
    error: str | None = None
    """Why the call did not happen, where the log says so."""


class Ended(NamedTuple):
    """The world ended an Action's animation."""

    t_ms: int
    tool: str
    reason: Reason


Entry = Reported | Called | Ended | EventRecord


class Block(NamedTuple):
    """A stretch of an episode. The samples are overwritten when the next block is asked for."""

    samples: Samples
    rows: Rows


def animate(
    entries: Iterable[Entry], end_ms: int, registry: Registry | None = None, block_rows: int = BLOCK_ROWS
) -> list[Animation]:
    """The animation events that the trigger rules call for, given entries in order of time."""
    animator = LogAnimator(registry or load_registry(), block_rows)
    # States are read at the end of their block, and the caller may change one from each entry to the next.
    copies = (it._replace(state=dict(it.state)) if isinstance(it, Reported) else it for it in entries)
    animations = [animation for block in animator.feed(copies) for animation in block.rows.animations()]
    return [*animations, *animator.end(end_ms).rows.animations()]


class LogAnimator:
    """Turns entries into blocks. There is one sample for each instant at which a tool reports."""

    def __init__(self, registry: Registry, block_rows: int = BLOCK_ROWS) -> None:
        self._registry = registry
        self._journal = Journal(registry)
        self._status = StatusLayer(registry, self._journal)
        self._actions = ActionLayer(registry, self._journal)
        self._samples = Samples(list(registry.columns.values()), block_rows)
        self._latest = np.full(len(registry.columns), MISSING)
        """The last sample of the blocks so far."""
        self._reports: dict[str, list[Any]] = defaultdict(list)
        """Each tool's reports in this block, their fields in one flat list."""
        self.now_ms = 0

    def feed(self, entries: Iterable[Entry]) -> Iterator[Block]:
        reports, instants, block_began = self._reports, 1, 0
        for count, entry in enumerate(entries):
            if entry.t_ms != self.now_ms:
                self._move_to(entry.t_ms)
                if instants == self._samples.capacity or count - block_began >= MOST_ENTRIES_A_BLOCK:
                    self._animate(entry.t_ms)
                    yield Block(self._samples, self._journal.drain(entry.t_ms))
                    instants, block_began = 0, count
                instants += 1
            if type(entry) is Reported:
                reports[entry.tool] += entry
            elif type(entry) is EventRecord:
                self._journal.phase = RESPONSES
                self._journal.add(entry)
            else:
                self._act(entry)

    def cut(self) -> Block:
        """All that was fed so far as a block, however short."""
        self._animate(self.now_ms + 1)
        return Block(self._samples, self._journal.drain(self.now_ms + 1))

    def end(self, t_ms: int) -> Block:
        """The last block, in which all that still runs stops."""
        self._move_to(t_ms)
        self._animate(t_ms + 1)
        self._journal.phase = END
        self._actions.end(t_ms)
        self._status.end(t_ms)
        return Block(self._samples, self._journal.drain(t_ms + 1))

    def _move_to(self, t_ms: int) -> None:
        if t_ms < self.now_ms:
            raise InputError(f"time goes back from {self.now_ms} ms to {t_ms} ms")
        self.now_ms = t_ms

    def _expire(self) -> None:
        self._journal.phase = TIMERS
        self._actions.expire(self.now_ms)

    def _animate(self, before_ms: int) -> None:
        self._expire()
        self._sample()
        self._status.scan(self._samples, range(self._samples.filled), before_ms)

    def _sample(self) -> None:
        """Fill the samples from the reports, a column at a time."""
        samples = self._samples
        samples.pool.keep_only(self._latest.tolist())
        times_ms = {name: np.array(fields[0::3], np.int64) for name, fields in self._reports.items()}
        instants_ms = np.unique(np.concatenate([samples.t_ms[:0], *times_ms.values()]))
        samples.filled = count = len(instants_ms)
        samples.t_ms[:count], samples.values[:, :count] = instants_ms, self._latest[:, None]
        column_of = {name: index for index, name in enumerate(self._registry.columns)}
        for name, fields in self._reports.items():
            states, positions = _distinct(fields[2::3])
            rows = instants_ms.searchsorted(times_ms[name])
            held = positions.repeat(np.diff(rows, append=count))
            for field, column in self._registry.context_tool(name).fields.items():
                codes = _codes(column, [state.get(field) for state in states], samples.pool)
                samples.values[column_of[f"{name}.{field}"], rows[0] : count] = codes[held]
        if count:
            self._latest = samples.values[:, count - 1].copy()
        self._reports.clear()

    def _act(self, entry: Entry) -> None:
        self._expire()
        self._journal.phase = RESPONSES
        match entry:
            case Called(t_ms, tool, arguments, cause, observed_ms, str(error)):
                self._actions.reject(t_ms, Call(tool, arguments, cause), observed_ms, error)
            case Called(t_ms, _, CheckedCall() as call, cause, observed_ms):
                self._actions.accept(t_ms, call, cause, observed_ms)
            case Called(t_ms, tool, arguments, cause, observed_ms):
                checked = self._actions.check(t_ms, Call(tool, arguments, cause), observed_ms)
                if isinstance(checked, CheckedCall):
                    self._actions.accept(t_ms, checked, cause, observed_ms)
            case Ended(t_ms, tool, reason):
                self._actions.stop(t_ms, tool, reason)


def _distinct(states: list[Payload]) -> tuple[list[Payload], NDArray[np.intp]]:
    """The different objects among the states, in their order, and each state's position among them."""
    identities = np.fromiter(map(id, states), np.uintp, len(states))
    _, firsts, kinds = np.unique(identities, return_index=True, return_inverse=True)
    in_order = np.sort(firsts)
    return [states[at] for at in in_order.tolist()], in_order.searchsorted(firsts)[kinds]


def _codes(column: Column, values: list[Any], pool: Pool) -> NDArray[np.float64]:
    if column.choices or not column.scalar:
        values = [pool.code(column, value) for value in values]
    return np.array(values, np.float64)  # None becomes NaN, which is MISSING.
