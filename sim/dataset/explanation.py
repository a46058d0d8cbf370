"""Why a rule file answers an Observation as it does: which rules hold, which nearly do, and what they read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from operator import or_
from typing import Any, NamedTuple

from sim.conditions import Column
from sim.conditions.tree import OPERATORS, All, Compare, Condition, Either, Not, Sustained
from sim.policy import Observation, RulePolicy
from sim.policy.rules import STAND_DOWN, ObservedFacts, Rule
from sim.policy.timers import is_told_by_held_ms, tools_of
from sim.tools import Call, Registry

NEAR, NEAR_IN_TIME = 0.15, 0.4
"""A number is near its threshold, and a time near its `for`, within this share of it."""
CACHE_SIZE = 4096
"""Sensors round their readings, so the same values and patterns recur."""


@dataclass(frozen=True, eq=False)
class Explanation:
    """What the rules' answer to one Observation depends on. Alike Observations share one, so it can key a cache."""

    passed: int
    """The predicates that pass."""
    running: int
    """Those on a time whose count goes on, and would switch a rule."""
    holding: tuple[Rule, ...]
    calls: tuple[Call, ...]
    """Shared between Explanations: do not change their arguments."""
    actions: frozenset[str]
    """The Actions that are called, held back or nearly wanted."""
    readings: frozenset[str]
    """The Context tools that the answer depends on."""
    decisive: tuple[str, ...]
    """Those of `readings` that caused the calls or, with no call, came closest to causing one. Sorted."""
    stands_down: bool
    just_past_threshold: bool
    """Whether a small change in one number or time would switch off a rule that makes a call."""
    near_miss: bool
    """Whether such a change would switch a rule on."""
    low_confidence: bool
    """Whether a rule fails for its reading's confidence alone."""


class _RuleResults(NamedTuple):
    """All that follows from which predicates pass."""

    holding: tuple[Rule, ...]
    pivots: Mapping[str, int]
    """For each rule, its predicates on a number or a time that would each switch it on or off alone."""
    all_pivots: int
    read_together: Mapping[str, set[str]]
    """For each tool whose state meets a part of some rules, all the tools that those rules read."""


class _RuleResult(NamedTuple):
    holds: bool
    leaves: list[Condition]
    """Those that would each switch it on or off alone."""
    pivots: int
    """Those of them that are on a number or a time."""
    tools_met: set[str]
    """The tools whose enums and booleans meet a part of it."""


class Explainer:
    """Explains one rule file's answers."""

    def __init__(self, policy: RulePolicy) -> None:
        self.policy = policy
        self._predicates = predicates = Predicates([rule.when for rule in policy.rules], policy.registry)
        self._masks = {rule.name: predicates.mask(rule.when) for rule in policy.rules}
        self.reads = {name: predicates.tools(mask) for name, mask in self._masks.items()}
        """The Context tools that each rule reads."""
        self.calls = {rule.name: {each.call.tool.name for each in rule.calls} for rule in policy.rules}
        """The Actions that each rule calls."""
        self.timed_fields = {
            it.compare.name: it.compare.name.partition(".")[0] for it in predicates.bits if it.compare and it.for_ms
        }
        """The fields whose `held_ms` some rule asks for, with their tools."""
        self._arguments = {(it.call.tool.name, it.cause): it.call.arguments for it in policy.possible_calls()}
        self._pivots = lru_cache(CACHE_SIZE)(self._pivots_afresh)
        self._explain = lru_cache(CACHE_SIZE)(self._explain_afresh)
        self._check_rules = lru_cache(CACHE_SIZE)(self._check_rules_afresh)
        self._check_rule = lru_cache(CACHE_SIZE)(self._check_rule_afresh)

    def explain(self, observation: Observation) -> Explanation:
        passed, near, running = self._predicates.evaluate(observation)
        holding, _, all_pivots, _ = self._check_rules(passed)
        calls = [(each.call.tool.name, each.cause) for each in self.policy.answer(holding, observation.actions).calls]
        return self._explain(passed, near & all_pivots, running & all_pivots, tuple(calls))

    def pivots(self, explanation: Explanation) -> list[tuple[Rule, bool, list[Condition]]]:
        """Each rule that one of its leaves could switch alone, with whether it holds, and those leaves."""
        return self._pivots(explanation.passed)

    def is_running(self, leaf: Condition, explanation: Explanation) -> bool:
        return bool(self._predicates.bit(leaf) & explanation.running)

    def _pivots_afresh(self, passed: int) -> list[tuple[Rule, bool, list[Condition]]]:
        results = [self._check_rule(at, passed & mask) for at, mask in enumerate(self._masks.values())]
        return [(rule, it.holds, it.leaves) for rule, it in zip(self.policy.rules, results, strict=True) if it.leaves]

    def _explain_afresh(self, passed: int, near: int, running: int, calls: tuple[tuple[str, str], ...]) -> Explanation:
        """`calls` are the Actions that are called, each with its cause."""
        holding, pivots, _, read_together = self._check_rules(passed)

        def switched_by(mask: int) -> set[str]:
            return {rule for rule, own in pivots.items() if own & mask}

        held, close = {rule.name for rule in holding}, switched_by(near)
        doubted = switched_by(self._predicates.of_confidence) - held
        causes = {cause for _, cause in calls}
        stood_down = {tool for tool, cause in calls if cause == STAND_DOWN}
        could_have_kept = {rule for tool in stood_down for rule, tools in self.calls.items() if tool in tools}
        readings = _union(self.reads, held | switched_by(self._predicates.numeric | running) | could_have_kept)
        needed = readings | self._predicates.met_by_absence
        return Explanation(
            passed=passed,
            running=running,
            holding=holding,
            calls=tuple(Call(tool, self._arguments[tool, cause], cause) for tool, cause in calls),
            actions=_union(self.calls, held | close | doubted) | stood_down,
            readings=needed | _union(read_together, needed),
            decisive=tuple(sorted(_union(self.reads, causes) or readings)),
            stands_down=bool(stood_down),
            just_past_threshold=bool(close & causes),
            near_miss=bool(close - held),
            low_confidence=bool(doubted),
        )

    def _check_rules_afresh(self, passed: int) -> _RuleResults:
        holding, pivots = [], {}
        read_together: dict[str, set[str]] = {}
        for position, rule in enumerate(self.policy.rules):
            holds, _, own_pivots, tools_met = self._check_rule(position, passed & self._masks[rule.name])
            if holds:
                holding.append(rule)
            if own_pivots:
                pivots[rule.name] = own_pivots
            for tool in tools_met:
                read_together.setdefault(tool, set()).update(self.reads[rule.name])
        return _RuleResults(tuple(holding), pivots, reduce(or_, pivots.values(), 0), read_together)

    def _check_rule_afresh(self, position: int, passed: int) -> _RuleResult:
        rule, predicates = self.policy.rules[position], self._predicates
        holds = predicates.holds(rule.when, passed)
        bits = {predicates.bit(leaf): leaf for leaf in rule.when.leaves()}
        leaves = {bit: leaf for bit, leaf in bits.items() if predicates.holds(rule.when, passed ^ bit) != holds}
        pivots = sum(leaves) & (predicates.numeric | predicates.timed)
        return _RuleResult(holds, [*leaves.values()], pivots, predicates.tools(passed & ~predicates.numeric))


class Predicate(NamedTuple):
    """One leaf of a condition: a comparison, and how long it must have held."""

    text: str
    tools: frozenset[str]
    compare: Compare | None
    """None where one field and its `held_ms` do not tell whether it passes."""
    for_ms: int


class Predicates:
    """The distinct predicates of some conditions. Each has a bit, and a set of them is a bit mask."""

    def __init__(self, conditions: Sequence[Condition], registry: Registry) -> None:
        leaves = {_predicate(leaf): leaf for condition in conditions for leaf in condition.leaves()}
        self.bits = bits = {it: 1 << at for at, it in enumerate(leaves)}
        self._registry = registry
        others = [(leaves[it], it.tools, bits[it]) for it in bits if not it.compare]
        self._others = [it for it in others if not isinstance(it[0], Sustained)]
        timed = [(leaf, tools, bit) for leaf, tools, bit in others if isinstance(leaf, Sustained)]
        self._timers = [
            (name, [(it.for_ms, bit) for it, _, bit in timed if it.counts == name], leaf, tools)
            for name, (leaf, tools) in {leaf.counts: (leaf, tools) for leaf, tools, _ in timed}.items()
        ]
        compares = {it: it.compare for it in bits if it.compare}
        columns = {it.name: registry.columns[it.name] for it in compares.values()}
        self._of_field = {
            name: [(compare, it.for_ms, bits[it]) for it, compare in compares.items() if compare.name == name]
            for name in columns
        }
        negations = [node for condition in conditions for node in condition.walk() if isinstance(node, Not)]
        negated = {it for node in negations for it in _predicates_of(node)}
        self.numeric = sum(
            bits[it]
            for it, leaf in leaves.items()
            if isinstance(leaf, Compare) and registry.columns[leaf.name].kind in ("number", "integer")
        )
        self.timed = sum(bits[it] for it in bits if it.for_ms)
        self.of_confidence = sum(
            bits[it]
            for it, compare in compares.items()
            if compare.name.endswith("confidence") and compare.operator.startswith("<" if it in negated else ">")
        )
        """Those that ask for enough confidence."""
        self.met_by_absence = {
            tool
            for condition in conditions
            for it in _predicates_of(condition)
            for tool in it.tools
            if it in negated and _can_be(True, condition, without=tool)
        }
        """The tools whose mere absence could make a condition hold, through a `not`."""
        self._fields = [
            (tool, field, column.scalar, lru_cache(CACHE_SIZE)(partial(self._evaluate_field, column)))
            for name, column in columns.items()
            for tool, field in [name.split(".")]
        ]

    def bit(self, leaf: Condition) -> int:
        return self.bits[_predicate(leaf)]

    def mask(self, condition: Condition) -> int:
        return sum({self.bits[it] for it in _predicates_of(condition)})

    def tools(self, mask: int) -> set[str]:
        return {tool for it, bit in self.bits.items() if bit & mask for tool in it.tools}

    def holds(self, condition: Condition, passed: int) -> bool:
        """Whether the condition holds if just the predicates in `passed` do."""
        if isinstance(condition, Not):
            return not self.holds(condition.parts[0], passed)
        if isinstance(condition, All | Either):
            return (all if isinstance(condition, All) else any)(self.holds(part, passed) for part in condition.parts)
        return bool(self.bit(condition) & passed)

    def evaluate(self, observation: Observation) -> tuple[int, int, int]:
        """The predicates that pass, those near their number or time, and the timed ones whose comparison holds."""
        context, passed, near, running = observation.context, 0, 0, 0
        for tool, field, scalar, evaluate_field in self._fields:
            if tool in context and (value := context[tool].get(field)) is not None:
                passed_here, near_here, timed = evaluate_field(value if scalar else len(value))
                passed |= passed_here
                near |= near_here
                for bit, name, for_ms in timed:
                    due_in_ms = for_ms - observation.held_ms.get(name, 0)
                    running |= bit
                    passed |= bit * (due_in_ms <= 0)
                    near |= bit * (abs(due_in_ms) <= NEAR_IN_TIME * for_ms)
        facts = ObservedFacts(observation, self._registry)
        for name, lengths_ms, leaf, tools in self._timers:
            if (count_ms := observation.timers.get(name)) is None:
                count_ms = facts.count_ms(leaf) if tools <= context.keys() else 0
            for for_ms, bit in lengths_ms if count_ms and tools <= context.keys() else ():
                running |= bit
                near |= bit * (abs(count_ms - for_ms) <= NEAR_IN_TIME * for_ms)
                passed |= bit * (count_ms >= for_ms)
        for other, tools, bit in self._others:
            passed |= bit * (tools <= context.keys() and other.holds(facts))
        return passed, near, running

    def _evaluate_field(self, column: Column, value: Any) -> tuple[int, int, list[tuple[int, str, int]]]:
        """For a value, or a list's length: the untimed predicates that pass or are near, and the timed that run."""
        code, passed, near, timed = column.code(value) if column.scalar else value, 0, 0, []
        for compare, for_ms, bit in self._of_field[column.name]:
            met = OPERATORS[compare.operator](code, compare.number)
            if not for_ms:
                passed |= bit * met
                near |= bit * (abs(code - compare.number) <= NEAR * abs(compare.number))
            elif met:
                timed.append((bit, column.name, for_ms))
        return passed, near, timed


def _predicates_of(condition: Condition) -> Iterator[Predicate]:
    return map(_predicate, condition.leaves())


@lru_cache(CACHE_SIZE)
def _predicate(leaf: Condition) -> Predicate:
    compare = leaf.comparisons()[0]
    if isinstance(leaf, Sustained):
        return Predicate(str(leaf), tools_of(leaf), compare if is_told_by_held_ms(leaf) else None, leaf.for_ms)
    return Predicate(str(leaf), tools_of(leaf), None if compare.other else compare, 0)


def _can_be(result: bool, condition: Condition, without: str) -> bool:
    """Whether the condition could have that result while the tool `without` has no reading."""
    if isinstance(condition, Not):
        return _can_be(not result, condition.parts[0], without)
    if isinstance(condition, All | Either):
        combine = all if isinstance(condition, All) == result else any
        return combine(_can_be(result, part, without) for part in condition.parts)
    return not result or without not in tools_of(condition)


def _union(sets: Mapping[str, set[str]], keys: Iterable[str]) -> frozenset[str]:
    return frozenset().union(*[sets[key] for key in keys if key in sets])
