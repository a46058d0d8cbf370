"""Conditions judged on whole columns, block after block."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.conditions.margins import margin
from sim.conditions.timer import Timer, is_kept
from sim.conditions.tree import Condition, Sustained

Floats = NDArray[np.float64]
Times = NDArray[np.int64]
Flags = NDArray[np.bool_]

_STOPS, _COUNTS, _GOES_ON = range(3)


class Series:
    """Judges blocks of samples, in order. A `for` carries its timer from one block to the next."""

    def __init__(self) -> None:
        self._timers: dict[Sustained, Timer] = {}
        self._counters: dict[Sustained, Timer] = {}

    def judge(
        self, condition: Condition, t_ms: Times, read: Callable[[str], Floats], firsts: Sequence[int] = ()
    ) -> Flags:
        """Whether `condition` holds at each of `t_ms`. `read` gives a column's codes or, for a list, its lengths.

        `firsts` are the rows at which an episode begins, and with it every timer.
        """
        self._t_ms, self._read, self._firsts = t_ms, read, set(firsts)
        self._judged: dict[Sustained, Flags] = {}
        holds: Flags = condition.holds(self)
        return holds

    def margins(self, condition: Condition) -> Floats:
        """The margin at each sample of the block that was just judged. Ask after every block, or never."""
        margins: Floats = margin(condition, self)
        return margins

    def value(self, name: str) -> Floats:
        return self._read(name)

    length = value

    def sustained(self, condition: Sustained) -> Any:
        if condition not in self._judged:
            self._judged[condition] = self._follow(condition, condition.inner.holds(self))
        return self._judged[condition]

    def _follow(self, condition: Sustained, inner: Flags) -> Flags:
        if not len(inner):
            return inner
        inputs = np.where(inner, _COUNTS, np.where(is_kept(condition, self), _GOES_ON, _STOPS))
        edges = sorted({0, *self._firsts, *(np.flatnonzero(inputs[1:] != inputs[:-1]) + 1).tolist()})
        timer, holds, due_ms = self._timers.get(condition), [], []
        for row, t_ms, given in zip(edges, self._t_ms[edges].tolist(), inputs[edges].tolist(), strict=True):
            if timer is None or row in self._firsts:
                timer = self._timers[condition] = Timer(condition)
            timer.update(t_ms, bool(timer.counting) if given == _GOES_ON else given == _COUNTS)
            holds.append(timer.holds)
            due_ms.append(timer.due_ms)
        lengths = np.diff(edges, append=len(inner))
        flags: Flags = np.repeat(holds, lengths) ^ (self._t_ms >= np.repeat(due_ms, lengths))
        return flags

    def count_ms(self, condition: Sustained) -> Any:
        timer, counts_ms = self._counters.get(condition), []
        for row, (t_ms, counts) in enumerate(
            zip(self._t_ms.tolist(), condition.inner.holds(self).tolist(), strict=True)
        ):
            if timer is None or row in self._firsts:
                timer = self._counters[condition] = Timer(condition)
            if counts != timer.counting:
                timer.update(t_ms, counts)
            counts_ms.append(timer.count_ms(t_ms))
        return np.array(counts_ms)
