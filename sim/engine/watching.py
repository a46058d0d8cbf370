"""Conditions followed while an episode runs: the tables that the kernel judges, and what it has found."""

from collections import namedtuple
from collections.abc import Iterable, Mapping, Sequence
from math import inf
from typing import Any, cast

import numpy as np

from sim.conditions import MISSING, OPERATORS, Compare, Condition, Sustained, Timer
from sim.conditions.timer import FIRST_STRETCHES, count_of
from sim.conditions.tree import All, Either, Latched, Not
from sim.conditions.watches import (
    BRANCH,
    COMPARES,
    FAILS,
    HOLDS,
    NO_WATCH,
    STATUS,
    TIMER,
    TIMER_COUNTS,
    TIMER_HOLDS,
    WATCH,
    Records,
    Tables,
)
from sim.policy.timers import Timers
from sim.runtime.compiler import fresh

_DUE_AT_ONCE = np.array([(0, False, False)], STATUS)
_TimerFields = namedtuple("_TimerFields", TIMER.names or ())  # type: ignore[misc]
"""A record's fields as attributes, which NumPy is slow to give."""
_NO_COMPARISON = (0, 0.0, False, NO_WATCH, 0.0, False)


def watches_for_change(cells: Iterable[int], values: Sequence[float] | None = None) -> Records:
    """Each begins with its cell's value among `values`, or else with 0."""
    return np.array([(cell, 0 if values is None else values[cell], inf, -inf) for cell in cells], WATCH)


class Watchlist:
    """Some conditions as branches, with a timer for each distinct `for`. It serves any number of episodes."""

    def __init__(
        self, conditions: Sequence[Condition], cell_of: Mapping[str, int], shown: Timers | None = None
    ) -> None:
        """The counts of the timers in `shown` can be asked for."""
        self._cell_of = cell_of
        self._watches: dict[int, int] = {}
        self._branches: dict[tuple[Any, ...], int] = {}
        self._timer_of_text: dict[str, int] = {}
        self._timers: list[tuple[int, Timer]] = []
        firsts = [self._chain(condition, HOLDS, FAILS) for condition in conditions]
        self.shown = {name: self._timer_of(condition) for name, condition in (shown or {}).items()}
        self.watches = np.array([(cell, MISSING, inf, -inf) for cell in self._watches], WATCH)
        self.branches = np.array(list(self._branches), BRANCH)
        self.first_branches = np.array([*(first for first, _ in self._timers), *firsts], np.int64)
        fields = TIMER.names or ()
        self.timers = np.array([tuple(getattr(timer, it) for it in fields) for _, timer in self._timers], TIMER)
        has_window = self.timers["window_ms"] > 0
        self.windows, self.stretches_of = int(has_window.sum()), has_window.cumsum() * has_window

    def _chain(self, condition: Any, if_true: int, if_false: int) -> int:
        """The first branch of a chain that judges `condition`, and goes on to one of these two."""
        if isinstance(condition, Not):
            return self._chain(condition.parts[0], if_false, if_true)
        if isinstance(condition, All):
            for part in reversed(condition.parts):
                if_true = self._chain(part, if_true, if_false)
            return if_true
        if isinstance(condition, Either):
            for part in reversed(condition.parts):
                if_false = self._chain(part, if_true, if_false)
            return if_false
        if isinstance(condition, Sustained):
            return self._branch(TIMER_HOLDS, self._timer_of(condition), *_NO_COMPARISON, if_true, if_false)
        return self._branch(COMPARES, *self._comparison(condition), if_true, if_false)

    def _comparison(self, it: Compare) -> tuple[Any, ...]:
        outcomes = sum(OPERATORS[it.operator](side, 0) << bit for bit, side in enumerate((-1, 0, 1)))
        other = self._watch(it.other) if it.other else NO_WATCH
        return self._watch(it.name), outcomes, it.number, it.of_length, other, it.scale, it.other_of_length

    def _timer_of(self, condition: Sustained) -> int:
        if (text := str(condition)) not in self._timer_of_text:
            otherwise = FAILS
            if isinstance(condition, Latched):
                self._chain(condition.inner, HOLDS, FAILS)  # The timers inside come first, and then it has its place.
                kept = self._chain(condition.release, FAILS, HOLDS)
                otherwise = self._branch(TIMER_COUNTS, len(self._timers), *_NO_COMPARISON, kept, FAILS)
            first = self._chain(condition.inner, HOLDS, otherwise)
            self._timer_of_text[text] = len(self._timers)
            self._timers.append((first, Timer(condition)))
        return self._timer_of_text[text]

    def _branch(self, *fields: Any) -> int:
        return self._branches.setdefault(fields, len(self._branches))

    def _watch(self, name: str) -> int:
        return self._watches.setdefault(self._cell_of[name], len(self._watches))


NOTHING = Watchlist([], {})


class Watcher:
    """Which of a watchlist's conditions hold, in one episode. The kernel works on its `tables`."""

    def __init__(self, watchlist: Watchlist) -> None:
        self._shown = [(name, at, int(watchlist.stretches_of[at])) for name, at in watchlist.shown.items()]
        status = fresh(_DUE_AT_ONCE)
        self.tables = Tables(
            watches=fresh(watchlist.watches),
            branches=watchlist.branches,
            first_branches=watchlist.first_branches,
            timers=fresh(watchlist.timers),
            stretches=np.empty((1 + watchlist.windows, 3, FIRST_STRETCHES)),
            stretches_of=watchlist.stretches_of,
            holding=np.zeros(len(watchlist.first_branches) - len(watchlist.timers), np.bool_),
            status=status,
        )
        self._flags = status.view(np.int64).data[1:]  # which Python reads many times faster than a record
        self.holding: set[int] = set()

    def changes(self) -> list[int]:
        """The conditions that have changed since it was last asked. Ask whenever the kernel has news."""
        flags, tables = self._flags, self.tables
        if not (flags[0] or flags[1]):
            return []
        if flags[1]:
            self.tables = tables._replace(stretches=np.tile(tables.stretches, 2))
        flags[0] = flags[1] = 0
        changed = self.holding.symmetric_difference(tables.holding.nonzero()[0].tolist())
        self.holding ^= changed
        return sorted(changed)

    def counts_ms(self, now_ms: int) -> dict[str, int]:
        """The counts of the timers that the watchlist shows."""
        read, stretches, timer = self.tables.timers.item, self.tables.stretches, cast(Any, _TimerFields)
        return {name: int(count_of(timer(*read(at)), stretches[its], now_ms)) for name, at, its in self._shown}
