"""How far a condition is from flipping."""

from functools import reduce
from math import inf
from typing import Any, Protocol

import numpy as np

from sim.conditions.tree import OPERATORS, All, Compare, Condition, Either, Facts, Latched, Not, Sustained
from sim.files.durations import SECOND_MS


class TimedFacts(Facts, Protocol):
    def count_ms(self, condition: Sustained, /) -> Any:
        """The count of its timer."""


def margin(condition: Condition, facts: TimedFacts) -> Any:
    """Above 0 where the condition holds, and below 0 where it does not.

    A comparison's is in its own unit, and a `for`'s in seconds. It is infinite where no number tells.
    """
    match condition:
        case All(parts) | Either(parts):
            join = np.minimum if isinstance(condition, All) else np.maximum
            return reduce(join, (margin(part, facts) for part in parts))
        case Not(parts):
            return -margin(parts[0], facts)
        case Latched():
            return np.where(facts.sustained(condition), inf, -inf)[()]
        case Sustained():
            count_ms, inner = facts.count_ms(condition), margin(condition.inner, facts)
            # Until the count begins, time says nothing of how near that is, and the inner condition does.
            shortfall = np.where((count_ms == 0) & np.isfinite(inner), np.minimum(inner, 0), 0)
            return ((count_ms - condition.for_ms) / SECOND_MS + shortfall)[()]
    assert isinstance(condition, Compare)
    left, right = condition.sides(facts)
    holds, distance = OPERATORS[condition.operator](left, right), np.abs(left - right)
    if condition.choices and condition.operator in ("==", "!="):
        distance = inf
    elif condition.choices:  # It flips half way between two levels.
        distance = distance + np.where(holds == condition.operator.endswith("="), 0.5, -0.5)
    return np.where(holds, distance, np.where(np.isnan(distance), -inf, -distance))[()]
