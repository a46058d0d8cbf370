"""Conditions judged on whole columns, block after block."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.conditions.tree import Condition, Sustained, Timer

Floats = NDArray[np.float64]
Times = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Series:
    """Judges blocks of samples, in order. A `for` carries its timer from one block to the next."""

    def __init__(self) -> None:
        self._timers: dict[Sustained, Timer] = {}

    def judge(
        self, condition: Condition, t_ms: Times, read: Callable[[str], Floats], firsts: Sequence[int] = ()
    ) -> Flags:
        """Whether `condition` holds at each of `t_ms`. `read` gives a column's codes or, for a list, its lengths.

        `firsts` are the rows at which an episode begins, and with it every timer.
        """
        self._t_ms, self._read, self._firsts = t_ms, read, set(firsts)
        holds: Flags = condition.holds(self)
        return holds

    def value(self, name: str) -> Floats:
        return self._read(name)

    length = value

    def sustained(self, condition: Sustained) -> Any:
        holds = condition.inner.holds(self)
        if not len(holds):
            return holds
        timer = self._timers.setdefault(condition, Timer(condition.for_ms))
        edges = sorted({0, *self._firsts, *(np.flatnonzero(holds[1:] != holds[:-1]) + 1).tolist()})
        due_ms = []
        for row, t_ms, inner in zip(edges, self._t_ms[edges].tolist(), holds[edges].tolist(), strict=True):
            if row in self._firsts:
                timer.update(t_ms, False)
            due_ms.append(timer.update(t_ms, inner))
        return self._t_ms >= np.repeat(due_ms, np.diff(edges, append=len(holds)))
