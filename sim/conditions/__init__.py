"""The one condition language of scenarios, policies, expectations and trigger rules."""

from sim.conditions.parser import parse_condition
from sim.conditions.timer import Timer, TimerSet
from sim.conditions.tree import MISSING, OPERATORS, Column, Compare, Condition, Facts, Kind, Sustained

__all__ = [
    "MISSING",
    "OPERATORS",
    "Column",
    "Compare",
    "Condition",
    "Facts",
    "Kind",
    "Sustained",
    "Timer",
    "TimerSet",
    "parse_condition",
]
