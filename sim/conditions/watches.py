"""Conditions as tables, which compiled code follows from sample to sample. Python hears only of those that flip.

A condition is a chain of branches, which stops at the first part that decides. A cell is then watched only for what
was asked of it. So the speed may cross the limits of twenty rules unnoticed, as long as their other parts are false.
"""

from math import inf, isnan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.conditions.timer import Timer, update_timer
from sim.conditions.tree import length_of
from sim.runtime.compiler import compiled

Records = NDArray[Any]

COMPARES, TIMER_HOLDS, TIMER_COUNTS = range(3)
HOLDS, FAILS = -1, -2
"""Where a chain of branches ends."""
NO_WATCH = -1


class Watch:
    """A cell, which is passed over while it keeps its value or stays strictly between the bounds."""

    cell: np.uint64
    value: float
    low: float
    high: float


class Branch:
    """One question, and the branch that comes next for each answer."""

    asks: int
    subject: int
    """The position of a watch or a timer. The next six fields are those of a comparison."""
    outcomes: int
    """Its bits say whether the comparison holds below, at and above its right side."""
    number: float
    of_length: int
    other: int
    scale: float
    other_of_length: int
    if_true: int
    if_false: int


class Status:
    due_ms: float
    """When the next timer flips, unless a cell moves first."""
    has_news: int
    is_cramped: int
    """A timer needs more room for its stretches."""


WATCH, BRANCH, STATUS, TIMER = (
    np.dtype((np.record, list(it.__annotations__.items()))) for it in (Watch, Branch, Status, Timer)
)


class Tables(NamedTuple):
    watches: Records
    branches: Records
    first_branches: NDArray[np.int64]
    """Of each timer's inner condition, and then of each condition. A timer comes before all that contain it."""
    timers: Records
    stretches: NDArray[np.float64]
    """Those of each timer that has a window, after a first entry that the others share and leave empty."""
    stretches_of: NDArray[np.int64]
    holding: NDArray[np.bool_]
    status: Records


class Watched(NamedTuple):
    """All that can stop a run of samples."""

    changes: Records
    """Watches with no room between their bounds."""
    changed: NDArray[np.bool_]
    conditions: tuple[Tables, ...]


@compiled
def differs(one: float, other: float) -> bool:
    return (one != other) & (not (isnan(one) & isnan(other)))


@compiled
def _any_moved(watches: Records, cells: NDArray[np.float64]) -> bool:
    for watch in watches:
        value = cells[watch.cell]
        if not watch.low < value < watch.high and differs(value, watch.value):
            return True
    return False


@compiled
def see_sample(watched: Watched, cells: NDArray[np.float64], now_ms: float) -> bool:
    """Whether this sample brings news."""
    has_news = _any_moved(watched.changes, cells)
    if has_news:
        for at, watch in enumerate(watched.changes):
            watched.changed[at], watch.value = differs(cells[watch.cell], watch.value), cells[watch.cell]
    for tables in watched.conditions:
        if _any_moved(tables.watches, cells) or tables.status[0].due_ms <= now_ms:
            _read(tables, cells)
            has_news |= _judge(tables, now_ms)
    return has_news


@compiled
def pause(watched: Watched, cells: NDArray[np.float64]) -> None:
    """Keep the last sample for the timers that flip before the next one, since Python may change the cells."""
    for tables in watched.conditions:
        _read(tables, cells)


@compiled
def due_ms(watched: Watched) -> float:
    earliest_ms = inf
    for tables in watched.conditions:
        earliest_ms = min(earliest_ms, tables.status[0].due_ms)
    return earliest_ms


@compiled
def see_timers(watched: Watched, now_ms: float) -> bool:
    """After a `pause`, at a time that is due: whether the timers bring news."""
    has_news = False
    for tables in watched.conditions:
        if tables.status[0].due_ms <= now_ms:
            has_news |= _judge(tables, now_ms)
    return has_news


@compiled
def _read(tables: Tables, cells: NDArray[np.float64]) -> None:
    for watch in tables.watches:
        watch.value = cells[watch.cell]


@compiled
def _judge(tables: Tables, now_ms: float) -> bool:
    status, timers = tables.status[0], tables.timers
    status.due_ms = inf
    for watch in tables.watches:
        watch.low, watch.high = -inf, inf
    for at, first in enumerate(tables.first_branches):
        holds = _follow(tables, first)
        if at < len(timers):
            timer = timers[at]
            if holds != timer.counting or timer.due_ms <= now_ms:
                update_timer(timer, tables.stretches[tables.stretches_of[at]], now_ms, holds)
                status.is_cramped |= timer.stretch_count == tables.stretches.shape[2]
            status.due_ms = min(status.due_ms, timer.due_ms)
        elif holds != tables.holding[at - len(timers)]:
            tables.holding[at - len(timers)], status.has_news = holds, True
    return bool(status.has_news or status.is_cramped)


@compiled
def _follow(tables: Tables, at: int) -> bool:
    while at >= 0:
        branch = tables.branches[at]
        if branch.asks == COMPARES:
            answer = _compare(branch, tables.watches)
        else:
            timer = tables.timers[branch.subject]
            answer = bool(timer.holds if branch.asks == TIMER_HOLDS else timer.counting)
        at = branch.if_true if answer else branch.if_false
    return at == HOLDS


@compiled
def _compare(branch: Branch, watches: Records) -> bool:
    """Also narrows the bounds to where the answer stays."""
    watch, number = watches[branch.subject], branch.number
    value = length_of(watch.value) if branch.of_length else watch.value
    if branch.other != NO_WATCH:
        other = watches[branch.other]
        number += branch.scale * (length_of(other.value) if branch.other_of_length else other.value)
        other.high = -inf
    if branch.other != NO_WATCH or branch.of_length or not (value < number or value > number):
        watch.high = -inf
    elif value < number:
        watch.high = min(watch.high, number)
    else:
        watch.low = max(watch.low, number)
    return branch.outcomes & (int(value < number) | int(value == number) << 1 | int(value > number) << 2) > 0
