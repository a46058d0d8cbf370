"""Conditions judged on whole columns, block after block."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.conditions.tree import Condition, Held

Floats = NDArray[np.float64]
Times = NDArray[np.int64]


class Series:
    """Judges the blocks of one episode, in order. A `for` carries its clock from one block to the next."""

    def __init__(self) -> None:
        self._since_ms: dict[Held, int | None] = {}

    def judge(self, condition: Condition, t_ms: Times, read: Callable[[str], Floats]) -> NDArray[np.bool_]:
        """Whether `condition` holds at each of `t_ms`. `read` gives a column's codes or, for a list, its lengths."""
        self._t_ms, self._read = t_ms, read
        holds: NDArray[np.bool_] = condition.holds(self)
        return holds

    def value(self, name: str) -> Floats:
        return self._read(name)

    length = value

    def held(self, condition: Held) -> Any:
        holds = condition.inner.holds(self)
        if not len(holds):
            return holds
        carried_ms = self._since_ms.get(condition)
        begins = holds & ~np.concatenate(([carried_ms is not None], holds[:-1]))
        since_ms = np.maximum.accumulate(np.where(begins, self._t_ms, carried_ms or 0))
        self._since_ms[condition] = int(since_ms[-1]) if holds[-1] else None
        return holds & (self._t_ms - since_ms >= condition.for_ms)
