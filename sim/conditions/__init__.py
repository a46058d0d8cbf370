"""The one condition language of scenarios, policies, expectations and trigger rules."""

from sim.conditions.columns import MISSING, Column, Kind
from sim.conditions.parser import parse_condition
from sim.conditions.tree import OPERATORS, Compare, Condition, Facts, Held

__all__ = ["MISSING", "OPERATORS", "Column", "Compare", "Condition", "Facts", "Held", "Kind", "parse_condition"]
