"""Why a rule file answers an Observation as it does: which rules hold, which nearly do, and what they read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from sim.conditions import Column
from sim.conditions.tree import OPERATORS, All, Compare, Condition, Either, Not, Sustained
from sim.policy import Observation, RulePolicy
from sim.policy.rules import STAND_DOWN, Rule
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


CONFIDENCE = "confidence"
PATTERNS_KEPT = 4096


class Explanation(NamedTuple):
    holding: tuple[Rule, ...]
    actions: frozenset[str]
    """The Actions that are called, held back or nearly wanted."""
    readings: frozenset[str]
    """The Context tools that the answer depends on."""
    decisive: tuple[str, ...]
    """The fewer that the calls were made for or, with no call, that came closest to causing one. Sorted."""
    stands_down: bool
    barely: bool
    """Whether a small change in one number or time would switch off a rule that makes a call."""
    nearly: bool
    """Whether one would switch a rule on."""
    doubtful: bool
    """Whether a rule fails for its reading's confidence alone."""


class _Situation(NamedTuple):
    """All that follows from which leaves pass."""

    holding: tuple[Rule, ...]
    pivots: Mapping[str, int]
    """By rule: its leaves on a number or a time that would each switch it alone."""
    all_pivots: int
    concerns: Mapping[str, set[str]]
    """For a reading whose state meets a part of some rules, all that those rules read."""


class Explainer:
    """Finds the Explanation of Observations. Each pattern of results is studied once."""

    def __init__(self, policy: RulePolicy) -> None:
        self.policy = policy
        self._leaves = leaves = Leaves([rule.when for rule in policy.rules], policy.registry)
        self._own = {rule.name: leaves.of(rule.when) for rule in policy.rules}
        self.reads = {name: leaves.tools(own) for name, own in self._own.items()}
        """By rule."""
        self.wants = {rule.name: {each.call.tool.name for each in rule.calls} for rule in policy.rules}
        self.timed = {leaf.compare.name: leaf.tool for leaf in leaves.bits if leaf.for_ms}
        """The fields whose `held_ms` a rule asks for, with their tools."""
        self._reads_for: dict[str, set[str]] = {}
        for name, actions in self.wants.items():
            for action in actions:
                self._reads_for.setdefault(action, set()).update(self.reads[name])
        self._of_confidence = sum(
            bit
            for (compare, _), bit in leaves.bits.items()
            if compare.name.endswith(CONFIDENCE) and compare.operator.startswith("<" if bit & leaves.negated else ">")
        )
        """The leaves that ask for enough of it."""
        self._explanation = lru_cache(PATTERNS_KEPT)(self._sum_up)
        self._situation = lru_cache(PATTERNS_KEPT)(self._study)
        self._verdict = lru_cache(PATTERNS_KEPT)(self._judge_rule)

    def explain(self, observation: Observation) -> Explanation:
        passed, near, running = self._leaves.judge(observation)
        situation = self._situation(passed)
        wishes = self.policy.answer(situation.holding, observation.actions).calls
        calls = tuple([(each.call.tool.name, each.cause) for each in wishes])
        return self._explanation(passed, near & situation.all_pivots, running & situation.all_pivots, calls)

    def _sum_up(self, passed: int, near: int, running: int, calls: tuple[tuple[str, str], ...]) -> Explanation:
        """`calls` are tools with their causes."""
        holding, pivots, _, concerns = self._situation(passed)

        def switched_by(leaves: int) -> set[str]:
            return {rule for rule, own in pivots.items() if own & leaves}

        held, close = {rule.name for rule in holding}, switched_by(near)
        doubted = switched_by(self._of_confidence) - held
        causes = {cause for _, cause in calls}
        stood_down = {tool for tool, cause in calls if cause == STAND_DOWN}
        in_play = held | switched_by(self._leaves.numeric | running)
        readings = _union(self.reads, in_play) | _union(self._reads_for, stood_down)
        needed = readings | self._leaves.missed_if_lacking
        return Explanation(
            holding=holding,
            actions=_union(self.wants, held | close | doubted) | stood_down,
            readings=needed | _union(concerns, needed),
            decisive=tuple(sorted(_union(self.reads, causes) or readings)),
            stands_down=bool(stood_down),
            barely=bool(close & causes),
            nearly=bool(close - held),
            doubtful=bool(doubted),
        )

    def _study(self, passed: int) -> _Situation:
        holding, pivots, all_pivots = [], {}, 0
        concerns: dict[str, set[str]] = {}
        for position, rule in enumerate(self.policy.rules):
            rule_holds, switches, met = self._verdict(position, passed & self._own[rule.name])
            if rule_holds:
                holding.append(rule)
            if switches:
                pivots[rule.name], all_pivots = switches, all_pivots | switches
            for tool in met:
                concerns[tool] = concerns.get(tool, set()) | self.reads[rule.name]
        return _Situation(tuple(holding), pivots, all_pivots, concerns)

    def _judge_rule(self, position: int, passed: int) -> tuple[bool, int, set[str]]:
        """Whether it holds, its pivots, and the tools whose enums and booleans meet a part of it."""
        rule, leaves = self.policy.rules[position], self._leaves
        result, graded = leaves.holds(rule.when, passed), self._own[rule.name] & (leaves.numeric | leaves.timed)
        switches = [it for it in leaves.bits.values() if it & graded and leaves.holds(rule.when, passed ^ it) != result]
        return result, sum(switches), leaves.tools(passed & ~leaves.numeric)


def _union(sets: Mapping[str, set[str]], keys: Iterable[str]) -> frozenset[str]:
    return frozenset().union(*[sets[key] for key in keys if key in sets])
