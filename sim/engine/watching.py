"""Conditions followed while an episode runs. The kernel watches their comparisons, and Python judges only on a flip."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from sim.conditions import MISSING, OPERATORS, Compare, Condition, Sustained, Timer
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


class Watchlist:
    """Some conditions, and what each depends on. It serves any number of episodes.

    Each distinct `for` has a timer, and is judged before whatever contains it. So a short glance wakes no rule.
    """

    def __init__(self, conditions: Sequence[Condition], cell_of: Mapping[str, int]) -> None:
        self.cell_of = cell_of
        self._watches: dict[tuple[float, ...], int] = {}
        self._timers: dict[tuple[Condition, int], int] = {}
        wired = [condition.replacing(self._wire) for condition in conditions]
        self.judged: list[Any] = [*(inner for inner, _ in self._timers), *wired]
        self.lengths_ms = [for_ms for _, for_ms in self._timers]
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
                    self.users_of_watch[self._watch_of(node)].add(position)

    def _wire(self, leaf: Compare | Sustained) -> Condition:
        if isinstance(leaf, Sustained):
            inner = leaf.inner.replacing(self._wire)
            return _Timed(self._timers.setdefault((inner, leaf.for_ms), len(self._timers)))
        watch = self._watch_of(leaf)
        return leaf if leaf.of_length else _Watched(watch)  # Only Python can count a list's entries.

    def _watch_of(self, comparison: Compare) -> int:
        cell, holds = self.cell_of[comparison.name], OPERATORS[comparison.operator]
        outcomes = sum(holds(side, 0) << bit for bit, side in enumerate((-1, 0, 1)))
        watch = (cell, ANY_CHANGE, 0) if comparison.of_length else (cell, outcomes, comparison.number)
        return self._watches.setdefault(watch, len(self._watches))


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
        self._timers = list(map(Timer, watchlist.lengths_ms))
        self.run_out = [False] * len(self._timers)
        self._running: dict[int, float] = {}
        self.due_ms = inf
        """When the next `for` runs out, unless something flips first. `update` must be called then."""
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

    def _time(self, timer: int, now_ms: int) -> None:
        holds = self._list.judged[timer].holds(self)
        if not holds and self._timers[timer].due_ms == inf:
            return
        due_ms = self._timers[timer].update(now_ms, holds)
        if now_ms < due_ms < inf:
            self._running[timer] = due_ms
        else:
            self._running.pop(timer, None)
        if (now_ms >= due_ms) != self.run_out[timer]:
            self.run_out[timer] = now_ms >= due_ms
            self._stale |= self._list.users_of_timer[timer]

    def length(self, name: str) -> float:
        code = self._cells[self._list.cell_of[name]]
        return len(self._pool.value(code)) if code == code else MISSING
