"""Conditions followed while an episode runs. The kernel watches their comparisons, and Python judges only on a flip."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from sim.conditions import MISSING, OPERATORS, Condition, Held
from sim.tools.samples import Pool
from sim.world.core.clock import SENSORS, Clock
from sim.world.kernel import ANY_CHANGE, WATCH


def watches_for_change(cells: Iterable[int]) -> np.ndarray:
    return np.array([(cell, ANY_CHANGE, 0, False) for cell in cells], WATCH)


class Watchlist:
    """Some conditions, and the watches that tell when each may have changed. It serves any number of episodes."""

    def __init__(self, conditions: Sequence[Condition], cell_of: Mapping[str, int]) -> None:
        self.conditions, self.cell_of = conditions, cell_of
        users: dict[tuple[float, ...], set[int]] = {}
        for index, condition in enumerate(conditions):
            for comparison in condition.comparisons():
                holds = OPERATORS[comparison.operator]
                outcomes = sum(holds(side, 0) << bit for bit, side in enumerate((-1, 0, 1)))
                watch = (ANY_CHANGE, 0) if comparison.of_length else (outcomes, comparison.number)
                users.setdefault((cell_of[comparison.name], *watch, False), set()).add(index)
        self.watches = np.array(list(users), WATCH)
        self.users = list(users.values())
        """For each watch, the conditions that depend on it."""


class Watcher:
    """Which of a watchlist's conditions hold, in one episode."""

    def __init__(
        self, watchlist: Watchlist, cells: Sequence[float], pool: Pool, clock: Clock, look: Callable[[], None]
    ) -> None:
        """`look` is called when a `for` runs out, and must lead to `update`."""
        self._watchlist, self._cells, self._pool, self._clock, self._look = watchlist, cells, pool, clock, look
        self._cell_of = watchlist.cell_of
        self._stale = set(range(len(watchlist.conditions)))
        self._since_ms: dict[Held, int] = {}
        self._judging = 0
        self.holding: set[int] = set()

    def update(self, flipped: Iterable[int]) -> list[int]:
        """Judge again after these watches have flipped, and list the conditions that have changed."""
        stale, changed = self._stale, []
        for watch in flipped:
            stale |= self._watchlist.users[watch]
        for index in stale:
            self._judging = index
            if self._watchlist.conditions[index].holds(self) != (index in self.holding):
                changed.append(index)
        stale.clear()
        self.holding.symmetric_difference_update(changed)
        return changed

    def value(self, name: str) -> float:
        return self._cells[self._cell_of[name]]

    def length(self, name: str) -> float:
        code = self.value(name)
        return len(self._pool.value(code)) if code == code else MISSING

    def held(self, condition: Held) -> bool:
        now_ms = self._clock.now_ms
        if not condition.inner.holds(self):
            self._since_ms.pop(condition, None)
            return False
        if condition not in self._since_ms:
            self._since_ms[condition] = now_ms
            self._clock.after(condition.for_ms, SENSORS, partial(self._run_out, condition, now_ms, self._judging))
        return now_ms - self._since_ms[condition] >= condition.for_ms

    def _run_out(self, condition: Held, since_ms: int, index: int) -> None:
        if self._since_ms.get(condition) == since_ms:
            self._stale.add(index)
            self._look()
