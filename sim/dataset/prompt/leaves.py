"""The leaves of some conditions, and how each fares in an Observation. A set of leaves is an int: a bit each."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from sim.conditions import Column
from sim.conditions.tree import OPERATORS, All, Compare, Condition, Either, Not, Sustained
from sim.policy import Observation
from sim.tools import Registry

NEAR = 0.15
"""A number is near a threshold within this share of it."""
NEAR_IN_TIME = 0.4
VALUES_KEPT = 2048
"""Of each field. Sensors round their readings, so the same few come again and again."""


class Leaf(NamedTuple):
    """A comparison, and how long it must have held."""

    compare: Compare
    for_ms: int

    @property
    def tool(self) -> str:
        return self.compare.name.partition(".")[0]


class Leaves:
    def __init__(self, conditions: Sequence[Condition], registry: Registry) -> None:
        distinct = dict.fromkeys(leaf for condition in conditions for leaf in _leaves_of(condition))
        self.bits = {leaf: 1 << at for at, leaf in enumerate(distinct)}
        columns = {leaf.compare.name: registry.columns[leaf.compare.name] for leaf in distinct}
        self.numeric = sum(self.bits[it] for it in distinct if columns[it.compare.name].kind in ("number", "integer"))
        self.timed = sum(self.bits[it] for it in distinct if it.for_ms)
        negations = [node for condition in conditions for node in condition.walk() if isinstance(node, Not)]
        self.negated = sum({self.bits[leaf] for node in negations for leaf in _leaves_of(node)})
        self.missed_if_lacking = {
            leaf.tool
            for condition in conditions
            for leaf in _leaves_of(condition)
            if self.bits[leaf] & self.negated and _can_be(True, condition, leaf.tool)
        }
        """The tools whose mere absence could make a condition hold, through a `not`."""
        self._fields = [
            (tool, field, column.scalar, lru_cache(VALUES_KEPT)(partial(self._judge_field, column)))
            for name, column in columns.items()
            for tool, field in [name.split(".")]
        ]

    def of(self, condition: Condition) -> int:
        return sum({self.bits[leaf] for leaf in _leaves_of(condition)})

    def tools(self, leaves: int) -> set[str]:
        return {leaf.tool for leaf, bit in self.bits.items() if bit & leaves}

    def holds(self, condition: Condition, passed: int) -> bool:
        if isinstance(condition, Not):
            return not self.holds(condition.parts[0], passed)
        if isinstance(condition, All | Either):
            return (all if isinstance(condition, All) else any)(self.holds(part, passed) for part in condition.parts)
        return bool(self.of(condition) & passed)

    def judge(self, observation: Observation) -> tuple[int, int, int]:
        """The leaves that pass, those near their number or time, and the timed ones whose comparison holds."""
        context, passed, near, running = observation.context, 0, 0, 0
        for tool, field, scalar, judge_field in self._fields:
            if tool in context and (value := context[tool].get(field)) is not None:
                passed_here, near_here, timers = judge_field(value if scalar else len(value))
                passed |= passed_here
                near |= near_here
                for bit, name, for_ms in timers:
                    over_ms = observation.held_ms.get(name, 0) - for_ms
                    running |= bit
                    if over_ms >= 0:
                        passed |= bit
                    if abs(over_ms) <= NEAR_IN_TIME * for_ms:
                        near |= bit
        return passed, near, running

    def _judge_field(self, column: Column, value: Any) -> tuple[int, int, list[tuple[int, str, int]]]:
        """For one value, or one length of a list: the untimed leaves that pass or are near, and the timers that run."""
        code, passed, near, timers = column.code(value) if column.scalar else value, 0, 0, []
        for (compare, for_ms), bit in self.bits.items():
            if compare.name == column.name:
                met = OPERATORS[compare.operator](code, compare.number)
                if not for_ms:
                    passed |= bit * met
                    near |= bit * (abs(code - compare.number) <= NEAR * abs(compare.number))
                elif met:
                    timers.append((bit, column.name, for_ms))
        return passed, near, timers


def _can_be(result: bool, condition: Condition, lacking: str) -> bool:
    """Whether some readings of the other tools could give that result."""
    if isinstance(condition, Not):
        return _can_be(not result, condition.parts[0], lacking)
    if isinstance(condition, All | Either):
        combine = all if isinstance(condition, All) == result else any
        return combine(_can_be(result, part, lacking) for part in condition.parts)
    return not result or next(_leaves_of(condition)).tool != lacking


def _leaves_of(condition: Condition) -> Iterator[Leaf]:
    if isinstance(condition, All | Either | Not):
        for part in condition.parts:
            yield from _leaves_of(part)
    else:
        yield Leaf(condition.comparisons()[0], condition.for_ms if isinstance(condition, Sustained) else 0)
