"""Conditions followed while an episode runs. The kernel watches their comparisons, and Python judges only on a flip."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sim.conditions import MISSING, OPERATORS, Compare, Condition, Sustained
from sim.tools.samples import Pool
from sim.world.clock import SENSORS, Alarm, Clock
from sim.world.kernel import ANY_CHANGE, WATCH

_FIELDS = WATCH.names or ()
_WORDS, _HOLDS, _HEEDED = len(_FIELDS), _FIELDS.index("holds"), _FIELDS.index("heeded")


def watches_for_change(cells: Iterable[int]) -> np.ndarray:
    return np.array([(cell, ANY_CHANGE, 0, False, True) for cell in cells], WATCH)


@dataclass(frozen=True)
class _Watched(Condition):
    """A comparison that the kernel has made. To read it is to ask to be told when it flips."""

    watch: int

    def holds(self, facts: Any) -> Any:
        words, first = facts.words, self.watch * _WORDS
        words[first + _HEEDED] = True
        return words[first + _HOLDS] == 1


@dataclass(frozen=True)
class _Timed(Condition):
    clock: int

    def holds(self, facts: Any) -> Any:
        return facts.run_out[self.clock]


class Watchlist:
    """Some conditions, and what each depends on. It serves any number of episodes.

    Each distinct `for` has a clock, and is judged before whatever contains it. So a short glance wakes no rule.
    """

    def __init__(self, conditions: Sequence[Condition], cell_of: Mapping[str, int]) -> None:
        self.cell_of = cell_of
        self._watches: dict[tuple[float, ...], int] = {}
        self._clocks: dict[tuple[Condition, int], int] = {}
        wired = [condition.replacing(self._wire) for condition in conditions]
        self.judged: list[Any] = [*(inner for inner, _ in self._clocks), *wired]
        self.lengths_ms = [for_ms for _, for_ms in self._clocks]
        self.watches = np.array([(*watch, False, watch[1] == ANY_CHANGE) for watch in self._watches], WATCH)
        self.users_of_watch: list[set[int]] = [set() for _ in self._watches]
        self.users_of_clock: list[set[int]] = [set() for _ in self._clocks]
        for position, condition in enumerate(self.judged):
            for node in condition.walk():
                if isinstance(node, _Timed):
                    self.users_of_clock[node.clock].add(position)
                elif isinstance(node, _Watched):
                    self.users_of_watch[node.watch].add(position)
                elif isinstance(node, Compare):
                    self.users_of_watch[self._watch_of(node)].add(position)

    def _wire(self, leaf: Compare | Sustained) -> Condition:
        if isinstance(leaf, Sustained):
            inner = leaf.inner.replacing(self._wire)
            return _Timed(self._clocks.setdefault((inner, leaf.for_ms), len(self._clocks)))
        watch = self._watch_of(leaf)
        return leaf if leaf.of_length else _Watched(watch)  # Only Python can count a list's entries.

    def _watch_of(self, comparison: Compare) -> int:
        cell, holds = self.cell_of[comparison.name], OPERATORS[comparison.operator]
        outcomes = sum(holds(side, 0) << bit for bit, side in enumerate((-1, 0, 1)))
        watch = (cell, ANY_CHANGE, 0) if comparison.of_length else (cell, outcomes, comparison.number)
        return self._watches.setdefault(watch, len(self._watches))


class Watcher:
    """Which of a watchlist's conditions hold, in one episode.

    Judging stops at the first part that decides, and only what was read is heeded. So the speed may cross the limits of
    twenty rules and wake nobody, as long as their other parts are false.
    """

    def __init__(
        self, watchlist: Watchlist, cells: Sequence[float], pool: Pool, clock: Clock, look: Callable[[], None]
    ) -> None:
        """`look` is called when a `for` runs out, and must lead to `update`."""
        self._list, self._cells, self._pool, self._clock, self._look = watchlist, cells, pool, clock, look
        self.words = memoryview(bytearray(watchlist.watches.tobytes())).cast("q")
        self.watches = np.frombuffer(self.words, WATCH)
        """For the kernel. Python reads the same memory as `words`, which is many times faster."""
        self.run_out = [False] * len(watchlist.lengths_ms)
        self._running: dict[int, tuple[int, Alarm]] = {}
        """By clock: when it is due, and its alarm."""
        self._stale = set(range(len(watchlist.judged)))
        self.holding: set[int] = set()

    def update(self, flipped: Iterable[int]) -> list[int]:
        """Judge again what has flipped or run out, and list the conditions that have changed."""
        stale, judged, clocks, changed = self._stale, self._list.judged, len(self.run_out), []
        for watch in flipped:
            stale |= self._list.users_of_watch[watch]
        if stale and min(stale) < clocks:
            for clock in range(clocks):
                if clock in stale:
                    stale.remove(clock)
                    self._time(clock)
        for position in stale:
            if judged[position].holds(self) != (position - clocks in self.holding):
                changed.append(position - clocks)
        stale.clear()
        self.holding.symmetric_difference_update(changed)
        return changed

    def _time(self, clock: int) -> None:
        now_ms, for_ms = self._clock.now_ms, self._list.lengths_ms[clock]
        holds = self._list.judged[clock].holds(self)
        if holds and clock not in self._running:
            self._running[clock] = now_ms + for_ms, self._clock.after(for_ms, SENSORS, partial(self._ring, clock))
        elif not holds and clock in self._running:
            self._running.pop(clock)[1].cancelled = True
        run_out = holds and now_ms >= self._running[clock][0]
        if run_out != self.run_out[clock]:
            self.run_out[clock] = run_out
            self._stale |= self._list.users_of_clock[clock]

    def _ring(self, clock: int) -> None:
        self._stale.add(clock)
        self._look()

    def length(self, name: str) -> float:
        code = self._cells[self._list.cell_of[name]]
        return len(self._pool.value(code)) if code == code else MISSING
