"""What a rule file's answer to one Observation turns on: the rules that hold, and those that nearly do."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from sim.conditions import MISSING, Column
from sim.conditions.tree import OPERATORS, All, Compare, Condition, Either, Held, Not
from sim.policy import Observation, RulePolicy
from sim.policy.rules import STAND_DOWN, Rule, Wish

NEAR = 0.15
"""A number is near a threshold within this share of it."""
NEAR_IN_TIME = 0.4
CONFIDENCE = "confidence"


class Test(NamedTuple):
    """A leaf of a condition: a comparison, and how long it must have held."""

    compare: Compare
    for_ms: int

    @property
    def tool(self) -> str:
        return self.compare.name.partition(".")[0]


@dataclass(frozen=True, slots=True)
class Focus:
    calls: list[Wish]
    """The rule file's answer."""
    holding: tuple[Rule, ...]
    actions: set[str]
    """The Actions that are called, held back or nearly wanted."""
    readings: set[str]
    """The Context tools that the answer depends on."""
    decisive: set[str]
    """The fewer that the calls were made for or, with no call, that came closest to causing one."""
    barely: bool
    """Whether a small change in one number or time would switch off a rule that makes a call."""
    nearly: bool
    """Whether one would switch a rule on."""
    doubtful: bool
    """Whether a rule fails for its reading's confidence alone."""
    values: list[float]
    """Of all the fields that the rules name."""


class _Situation(NamedTuple):
    """All that follows from which tests pass."""

    holding: tuple[Rule, ...]
    pivots: tuple[tuple[int, Rule, bool], ...]
    """A test on a number or a time that alone would switch a rule, and whether that rule holds."""
    concerns: Mapping[str, set[str]]
    """For a reading whose state meets a part of some rules, all that those rules read."""


class Lens:
    """Finds the Focus of Observations. Each test is judged once, and each pattern of results is studied once."""

    def __init__(self, policy: RulePolicy) -> None:
        self.policy = policy
        self._tests = list(dict.fromkeys(test for rule in policy.rules for test in _tests_of(rule.when)))
        self._own = {rule.name: [*map(self._tests.index, dict.fromkeys(_tests_of(rule.when)))] for rule in policy.rules}
        self.reads = {name: {self._tests[at].tool for at in own} for name, own in self._own.items()}
        """By rule."""
        self.wants = {rule.name: {wish.call.tool.name for wish in rule.wishes} for rule in policy.rules}
        self.timed = [*dict.fromkeys(test.compare.name for test in self._tests if test.for_ms)]
        """The fields whose `held_ms` a rule asks for."""
        self._reads_for: dict[str, set[str]] = {}
        for name, actions in self.wants.items():
            for action in actions:
                self._reads_for.setdefault(action, set()).update(self.reads[name])
        columns = policy.registry.columns
        names = list(dict.fromkeys(test.compare.name for test in self._tests))
        self._fields: list[tuple[str, str, Callable[[Any], float]]] = [
            (tool, field, _coder(columns[name])) for name in names for tool, field in [name.split(".")]
        ]
        self._judges = [
            (OPERATORS[it.operator], names.index(it.name), it.number, it.name, for_ms) for it, for_ms in self._tests
        ]
        self._numeric = [columns[test.compare.name].kind in ("number", "integer") for test in self._tests]
        self._situation = lru_cache(maxsize=4096)(self._study)
        self._verdict = lru_cache(maxsize=4096)(self._judge_rule)

    def focus(self, observation: Observation) -> Focus:
        context, held_ms = observation.context, observation.held_ms
        values = [
            code(value) if tool in context and (value := context[tool].get(field)) is not None else MISSING
            for tool, field, code in self._fields
        ]
        passed = [
            compare(values[at], number) and (not for_ms or held_ms.get(name, 0) >= for_ms)
            for compare, at, number, name, for_ms in self._judges
        ]
        holding, pivots, concerns = self._situation(bytes(passed))
        held = {rule.name for rule in holding}
        in_play, close, doubted = set(held), set(), set()
        for index, rule, holds in pivots:
            compare, at, number, name, for_ms = self._judges[index]
            if not for_ms:
                near = abs(values[at] - number) <= NEAR * abs(number)
                if not holds and name.endswith(CONFIDENCE):
                    doubted.add(rule.name)
            elif compare(values[at], number):
                near = abs(held_ms.get(name, 0) - for_ms) <= NEAR_IN_TIME * for_ms
            else:
                continue
            if near:
                close.add(rule.name)
            in_play.add(rule.name)
        calls = self.policy.answer(holding, observation.actions).calls
        stood_down = {wish.call.tool.name for wish in calls if wish.cause == STAND_DOWN}
        readings = _union(self.reads, in_play) | _union(self._reads_for, stood_down)
        causes = {wish.cause for wish in calls}
        return Focus(
            calls=calls,
            holding=holding,
            actions=_union(self.wants, held | close | doubted) | stood_down,
            readings=readings | _union(concerns, readings),
            decisive=_union(self.reads, causes) or readings,
            barely=bool(close & causes),
            nearly=bool(close - held),
            doubtful=bool(doubted),
            values=values,
        )

    def _study(self, passed: bytes) -> _Situation:
        holding, pivots = [], []
        concerns: dict[str, set[str]] = {}
        for position, rule in enumerate(self.policy.rules):
            holds, switches, met = self._verdict(position, bytes([passed[at] for at in self._own[rule.name]]))
            if holds:
                holding.append(rule)
            pivots += [(at, rule, holds) for at in switches]
            for tool in met:
                concerns[tool] = concerns.get(tool, set()) | self.reads[rule.name]
        return _Situation(tuple(holding), tuple(pivots), concerns)

    def _judge_rule(self, position: int, passed: bytes) -> tuple[bool, list[int], set[str]]:
        rule, tests = self.policy.rules[position], self._tests
        own = self._own[rule.name]
        results = {tests[at]: bool(result) for at, result in zip(own, passed, strict=True)}
        holds = _holds(rule.when, results)
        graded = [at for at in own if self._numeric[at] or tests[at].for_ms]
        switches = [at for at in graded if _holds(rule.when, results | {tests[at]: not results[tests[at]]}) != holds]
        return holds, switches, {tests[at].tool for at in own if results[tests[at]] and not self._numeric[at]}


def _coder(column: Column) -> Callable[[Any], float]:
    """What a test compares: a value's code, or a list's length. All are built-ins, since this runs for every field."""
    if column.choices:
        return {choice: column.code(choice) for choice in column.choices}.__getitem__
    return float if column.scalar else len


def _union(sets: Mapping[str, set[str]], keys: Iterable[str]) -> set[str]:
    return set().union(*[sets[key] for key in keys if key in sets])


def _tests_of(condition: Condition) -> Iterator[Test]:
    if isinstance(condition, All | Either | Not):
        for part in condition.parts:
            yield from _tests_of(part)
    else:
        yield Test(condition.comparisons()[0], condition.for_ms if isinstance(condition, Held) else 0)


def _holds(condition: Condition, results: Mapping[Test, bool]) -> bool:
    if isinstance(condition, Not):
        return not _holds(condition.parts[0], results)
    if isinstance(condition, All | Either):
        return (all if isinstance(condition, All) else any)(_holds(part, results) for part in condition.parts)
    return results[next(_tests_of(condition))]
