"""What a rule file's answer to one Observation turns on: the rules that hold, and those that nearly do."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from sim.dataset.prompt.leaves import Leaves
from sim.policy import Observation, RulePolicy
from sim.policy.rules import STAND_DOWN, Rule

CONFIDENCE = "confidence"
PATTERNS_KEPT = 4096


class Focus(NamedTuple):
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


class Lens:
    """Finds the Focus of Observations. Each pattern of results is studied once."""

    def __init__(self, policy: RulePolicy) -> None:
        self.policy = policy
        self._leaves = leaves = Leaves([rule.when for rule in policy.rules], policy.registry)
        self._own = {rule.name: leaves.of(rule.when) for rule in policy.rules}
        self.reads = {name: leaves.tools(own) for name, own in self._own.items()}
        """By rule."""
        self.wants = {rule.name: {wish.call.tool.name for wish in rule.calls} for rule in policy.rules}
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
        self._focus = lru_cache(PATTERNS_KEPT)(self._sum_up)
        self._situation = lru_cache(PATTERNS_KEPT)(self._study)
        self._verdict = lru_cache(PATTERNS_KEPT)(self._judge_rule)

    def focus(self, observation: Observation) -> Focus:
        passed, near, running = self._leaves.judge(observation)
        situation = self._situation(passed)
        wishes = self.policy.answer(situation.holding, observation.actions).calls
        calls = tuple([(wish.call.tool.name, wish.cause) for wish in wishes])
        return self._focus(passed, near & situation.all_pivots, running & situation.all_pivots, calls)

    def _sum_up(self, passed: int, near: int, running: int, calls: tuple[tuple[str, str], ...]) -> Focus:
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
        return Focus(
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
