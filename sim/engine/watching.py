"""Conditions followed while an episode runs. The kernel watches their comparisons, and Python judges only on a flip."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from sim.conditions import MISSING, OPERATORS, Compare, Condition, Sustained, timer_for
from sim.conditions.tree import Either, Latched
from sim.policy.timers import Timers
from sim.tools.samples import Pool
from sim.world.kernel import ANY_CHANGE, WATCH, Watches

_FIELDS = WATCH.names or ()
_WORDS, _HOLDS, _ARMED = len(_FIELDS), _FIELDS.index("holds"), _FIELDS.index("armed")


def watches_for_change(cells: Iterable[int], armed: bool = True) -> Watches:
    return np.array([(cell, ANY_CHANGE, 0, False, armed) for cell in cells], WATCH)


@dataclass(frozen=True)
class _Watched(Condition):
    """A comparison that the kernel has made. To read it is to ask to be told when it flips."""

    watch: int

    def holds(self, facts: Any) -> Any:
        words, first = facts.words, self.watch * _WORDS
        words[first + _ARMED] = True
        return words[first + _HOLDS] == 1


@dataclass(frozen=True)
class _Timed(Condition):
    timer: int

    def holds(self, facts: Any) -> Any:
        return facts.run_out[self.timer]


class _Latch(Either):
    """Whether the timer of `X until Y` counts."""

    def holds(self, facts: Any) -> Any:
        return self.parts[0].holds(facts) or (facts.judged_timer.counting and not self.parts[1].holds(facts))


class Watchlist:
    """Some conditions, and what each depends on. It serves any number of episodes.

    Each distinct `for` has a timer, and is judged before whatever contains it. So a short glance wakes no rule.
    """

    def __init__(
        self, conditions: Sequence[Condition], cell_of: Mapping[str, int], shown: Timers | None = None
    ) -> None:
        """The counts of the timers in `shown` can be asked for."""
        self.cell_of = cell_of
        self._watches: dict[tuple[float, ...], int] = {}
        self._timers: dict[tuple[Any, ...], int] = {}
        self.timed: list[Sustained] = []
        wired = [condition.replacing(self._wire) for condition in conditions]
        self.shown = {name: self._timer_of(condition) for name, condition in (shown or {}).items()}
        self.judged: list[Any] = [*(inner for inner, *_ in self._timers), *wired]
        self.watches = np.array([(*watch, False, watch[1] == ANY_CHANGE) for watch in self._watches], WATCH)
        self.users_of_watch: list[set[int]] = [set() for _ in self._watches]
        self.users_of_timer: list[set[int]] = [set() for _ in self._timers]
        for position, condition in enumerate(self.judged):
            for node in condition.walk():
                if isinstance(node, _Timed):
                    self.users_of_timer[node.timer].add(position)
                elif isinstance(node, _Watched):
                    self.users_of_watch[node.watch].add(position)
                elif isinstance(node, Compare):
                    for name in node.names():
                        self.users_of_watch[self._watch(name, ANY_CHANGE, 0)].add(position)

    def _wire(self, leaf: Compare | Sustained) -> Condition:
        if isinstance(leaf, Sustained):
            return _Timed(self._timer_of(leaf))
        if leaf.of_length or leaf.other:  # The kernel tells of each change, and Python compares.
            for name in sorted(leaf.names()):
                self._watch(name, ANY_CHANGE, 0)
            return leaf
        outcomes = sum(OPERATORS[leaf.operator](side, 0) << bit for bit, side in enumerate((-1, 0, 1)))
        return _Watched(self._watch(leaf.name, outcomes, leaf.number))

    def _timer_of(self, condition: Sustained) -> int:
        inner = condition.inner.replacing(self._wire)
        if isinstance(condition, Latched):
            inner = _Latch((inner, condition.release.replacing(self._wire)))
        key = inner, condition.for_ms, condition.window_ms, condition.reset_ms
        if self._timers.setdefault(key, len(self.timed)) == len(self.timed):
            self.timed.append(condition)
        return self._timers[key]

    def _watch(self, name: str, outcomes: int, number: float) -> int:
        return self._watches.setdefault((self.cell_of[name], outcomes, number), len(self._watches))


class Watcher:
    """Which of a watchlist's conditions hold, in one episode.

    Judging stops at the first part that decides, and only what was read is armed. So the speed may cross the limits of
    twenty rules and wake nobody, as long as their other parts are false.
    """

    def __init__(self, watchlist: Watchlist, cells: Sequence[float], pool: Pool) -> None:
        self._list, self._cells, self._pool = watchlist, cells, pool
        self.words = memoryview(bytearray(watchlist.watches.tobytes())).cast("q")
        self.watches = np.frombuffer(self.words, WATCH)
        """For the kernel. Python reads the same memory as `words`, which is many times faster."""
        self._timers = list(map(timer_for, watchlist.timed))
        self.run_out = [False] * len(self._timers)
        self._running: dict[int, float] = {}
        self.due_ms = inf
        """When the next `for` flips, unless a comparison does first. `update` must be called then."""
        self._stale = set(range(len(watchlist.judged)))
        self.holding: set[int] = set()

    def update(self, now_ms: int, flipped: Iterable[int]) -> list[int]:
        """Judge again what has flipped or run out, and list the conditions that have changed."""
        stale, judged, timers = self._stale, self._list.judged, len(self._timers)
        for watch in flipped:
            stale |= self._list.users_of_watch[watch]
        if now_ms >= self.due_ms:
            stale.update(timer for timer, due_ms in self._running.items() if now_ms >= due_ms)
        if not stale:
            return []
        if min(stale) < timers:
            for timer in range(timers):
                if timer in stale:
                    stale.remove(timer)
                    self._time(timer, now_ms)
            self.due_ms = min(self._running.values(), default=inf)
        changed = [it - timers for it in stale if judged[it].holds(self) != (it - timers in self.holding)]
        stale.clear()
        self.holding.symmetric_difference_update(changed)
        return changed

    def _time(self, position: int, now_ms: int) -> None:
        self.judged_timer = timer = self._timers[position]
        counts = self._list.judged[position].holds(self)
        if counts == timer.counting and now_ms < timer.due_ms:
            return
        timer.update(now_ms, counts)
        if timer.due_ms < inf:
            self._running[position] = timer.due_ms
        else:
            self._running.pop(position, None)
        if timer.holds != self.run_out[position]:
            self.run_out[position] = timer.holds
            self._stale |= self._list.users_of_timer[position]

    def counts_ms(self, now_ms: int) -> dict[str, int]:
        """The counts of the timers that the watchlist shows."""
        return {name: self._timers[position].count_ms(now_ms) for name, position in self._list.shown.items()}

    def value(self, name: str) -> float:
        return self._cells[self._list.cell_of[name]]

    def length(self, name: str) -> float:
        code = self._cells[self._list.cell_of[name]]
        return len(self._pool.value(code)) if code == code else MISSING
