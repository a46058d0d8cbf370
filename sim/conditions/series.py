"""Conditions judged on whole columns, block after block."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.conditions.tree import Condition, Sustained

Floats = NDArray[np.float64]
Times = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Series:
    """Judges blocks of samples, in order. A `for` carries its clock from one block to the next."""

    def __init__(self) -> None:
        self._since_ms: dict[Sustained, int] = {}

    def judge(
        self, condition: Condition, t_ms: Times, read: Callable[[str], Floats], firsts: Sequence[int] = ()
    ) -> Flags:
        """Whether `condition` holds at each of `t_ms`. `read` gives a column's codes or, for a list, its lengths.

        `firsts` are the rows at which an episode begins, and with it every clock.
        """
        self._t_ms, self._read, self._firsts = t_ms, read, list(firsts)
        holds: Flags = condition.holds(self)
        return holds

    def value(self, name: str) -> Floats:
        return self._read(name)

    length = value

    def held(self, condition: Sustained) -> Any:
        holds = condition.inner.holds(self)
        if not len(holds):
            return holds
        carried_ms = self._since_ms.pop(condition, None)
        if not holds.any():
            return holds
        held_before = np.concatenate(([carried_ms is not None], holds[:-1]))
        held_before[self._firsts] = False
        begins = np.flatnonzero(holds & ~held_before)
        rows_of_each = np.diff(begins, prepend=0, append=len(holds))
        since_ms = np.repeat(np.concatenate(([carried_ms or 0], self._t_ms[begins])), rows_of_each)
        if holds[-1]:
            self._since_ms[condition] = int(since_ms[-1])
        return holds & (self._t_ms - since_ms >= condition.for_ms)
