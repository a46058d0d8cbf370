"""Conditions followed while an episode runs. The kernel watches their comparisons, and Python judges only on a flip."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from sim.conditions import MISSING, OPERATORS, Compare, Condition, Held
from sim.tools.samples import Pool
from sim.world.core.clock import SENSORS, Clock
from sim.world.kernel import ANY_CHANGE, WATCH


def watches_for_change(cells: Iterable[int]) -> np.ndarray:
    return np.array([(cell, ANY_CHANGE, 0, False) for cell in cells], WATCH)


class Watchlist:
    """Some conditions, and what each depends on. It serves any number of episodes.

    Each distinct `for` is judged apart, before whatever contains it, so that a short glance wakes one clock and no rule.
    """

    def __init__(self, conditions: Sequence[Condition], cell_of: Mapping[str, int]) -> None:
        self.cell_of = cell_of
        distinct: dict[tuple[Condition, int], Held] = {}
        helds = [node for condition in conditions for node in reversed([*condition.walk()]) if isinstance(node, Held)]
        firsts = {held: distinct.setdefault((held.inner, held.for_ms), held) for held in helds}
        self.helds = list(distinct.values())
        self.position_of = {held: self.helds.index(first) for held, first in firsts.items()}
        self.judged = [*(held.inner for held in self.helds), *conditions]
        self.users_of_held: list[set[int]] = [set() for _ in self.helds]
        users: dict[tuple[float, ...], set[int]] = {}
        for position, condition in enumerate(self.judged):
            for leaf in condition.leaves():
                if isinstance(leaf, Compare):
                    users.setdefault(self._watch(leaf), set()).add(position)
                elif isinstance(leaf, Held):
                    self.users_of_held[self.position_of[leaf]].add(position)
        self.watches = np.array(list(users), WATCH)
        self.users_of_watch = list(users.values())

    def _watch(self, comparison: Compare) -> tuple[float, ...]:
        cell, holds = self.cell_of[comparison.name], OPERATORS[comparison.operator]
        if comparison.of_length:
            return cell, ANY_CHANGE, 0, False
        return cell, sum(holds(side, 0) << bit for bit, side in enumerate((-1, 0, 1))), comparison.number, False


class Watcher:
    """Which of a watchlist's conditions hold, in one episode."""

    def __init__(
        self, watchlist: Watchlist, cells: Sequence[float], pool: Pool, clock: Clock, look: Callable[[], None]
    ) -> None:
        """`look` is called when a `for` runs out, and must lead to `update`."""
        self._list, self._cells, self._pool, self._clock, self._look = watchlist, cells, pool, clock, look
        self._cell_of = watchlist.cell_of
        self._stale = set(range(len(watchlist.judged)))
        self._due_ms: dict[int, int] = {}
        self._held = [False] * len(watchlist.helds)
        self.holding: set[int] = set()

    def update(self, flipped: Iterable[int]) -> list[int]:
        """Judge again after these watches have flipped, and list the conditions that have changed."""
        stale, first_condition, changed = self._stale, len(self._held), []
        for watch in flipped:
            stale |= self._list.users_of_watch[watch]
        while stale and (position := min(stale)) < first_condition:
            stale.remove(position)
            self._time(position)
        for position in stale:
            if self._list.judged[position].holds(self) != (position - first_condition in self.holding):
                changed.append(position - first_condition)
        stale.clear()
        self.holding.symmetric_difference_update(changed)
        return changed

    def _time(self, position: int) -> None:
        now_ms, for_ms = self._clock.now_ms, self._list.helds[position].for_ms
        if not self._list.judged[position].holds(self):
            self._due_ms.pop(position, None)
        elif position not in self._due_ms:
            self._due_ms[position] = now_ms + for_ms
            self._clock.after(for_ms, SENSORS, partial(self._run_out, position))
        held = now_ms >= self._due_ms.get(position, MISSING)
        if held != self._held[position]:
            self._held[position] = held
            self._stale |= self._list.users_of_held[position]

    def _run_out(self, position: int) -> None:
        if self._due_ms.get(position) == self._clock.now_ms:
            self._stale.add(position)
            self._look()

    def value(self, name: str) -> float:
        return self._cells[self._cell_of[name]]

    def length(self, name: str) -> float:
        code = self.value(name)
        return len(self._pool.value(code)) if code == code else MISSING

    def held(self, condition: Held) -> bool:
        return self._held[self._list.position_of[condition]]
