"""A policy of rules, and how the calls that they want are settled."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sim.conditions import MISSING, Condition, Sustained
from sim.errors import InputError
from sim.policy.observation import ActionStatus, Observation
from sim.policy.timers import is_told_by_held_ms, timers_in, timers_to_data, tools_of
from sim.tools import Call, CheckedCall, Registry

STAND_DOWN = "stand_down"
"""The cause of a call that ends an Action which no rule wants any more."""


class RuleCall(NamedTuple):
    call: CheckedCall
    cause: str
    repeat_ms: int


@dataclass(frozen=True)
class Rule:
    name: str
    when: Condition
    calls: tuple[RuleCall, ...]
    priority: int
    hold_ms: int


class Answer(NamedTuple):
    calls: list[RuleCall]
    repeats_ms: dict[str, int]
    """For each wanted Action, how soon it is wanted again, should it not be in effect then."""
    hold_ms: int | None
    """How soon the first `hold` ends."""


class RulePolicy:
    """Call it with an Observation. The engine follows the conditions itself, and asks only for `answer`."""

    def __init__(self, name: str, rules: Sequence[Rule], registry: Registry, source: Mapping[str, Any]) -> None:
        self.name = name
        self.rules = sorted(rules, key=lambda rule: -rule.priority)
        """By priority and then in the file's order."""
        self.registry = registry
        self.source = source
        """The rule file with `extends` and all settings applied."""
        self.timed = timers_in(rule.when for rule in self.rules)
        self.timers = timers_to_data(self.timed)
        """The timers that it needs in an Observation, as a Python policy would declare them."""
        self._rank = {rule.name: rank for rank, rule in enumerate(self.rules)}
        self._held = [(rule, each) for rule in self.rules if rule.hold_ms for each in rule.calls]
        tools = {each.call.tool.name: each.call.tool for rule in rules for each in rule.calls}
        self._stand_downs = {
            name: RuleCall(CheckedCall.of(tool, tool.trigger.stand_down), STAND_DOWN, 0)
            for name, tool in tools.items()
            if tool.trigger.stand_down
        }

    def __call__(self, observation: Observation) -> list[Call]:
        answer = self.answer(self.holding(observation), observation.actions)
        return [Call(each.call.tool.name, dict(each.call.arguments), each.cause) for each in answer.calls]

    def possible_calls(self) -> list[RuleCall]:
        """Every call of a rule, and every stand-down."""
        return [*(each for rule in self.rules for each in rule.calls), *self._stand_downs.values()]

    def holding(self, observation: Observation) -> list[Rule]:
        """The rules whose `when` holds. A reading that the Observation lacks is a missing value."""
        facts = ObservedFacts(observation, self.registry)
        return [rule for rule in self.rules if rule.when.holds(facts)]

    def answer(self, holding: Iterable[Rule], actions: Mapping[str, ActionStatus]) -> Answer:
        """The calls to make, given the rules that hold, in the order of `rules`."""
        wanted: dict[str, RuleCall] = {}
        for rule in holding:
            for each in rule.calls:
                wanted.setdefault(each.call.tool.name, each)
        holds_ms = []
        for rule, each in self._held:
            tool = each.call.tool.name
            last = actions.get(tool)
            if last and _is_ours(last) and last["arguments"] == each.call.arguments and last["ago_ms"] < rule.hold_ms:
                holds_ms.append(rule.hold_ms - last["ago_ms"])
                if tool not in wanted or self._rank[wanted[tool].cause] > self._rank[rule.name]:
                    wanted[tool] = each
        calls, repeats_ms = [], {}
        for tool, each in wanted.items():
            last = actions.get(tool)
            if (
                last
                and last["arguments"] == each.call.arguments
                and (last["in_effect"] or last["ago_ms"] < each.repeat_ms)
            ):
                repeats_ms[tool] = each.repeat_ms - last["ago_ms"]
            else:
                calls.append(each)
                repeats_ms[tool] = each.repeat_ms
        for tool in sorted(actions.keys() - wanted.keys()):
            stand_down, last = self._stand_downs.get(tool), actions[tool]
            if stand_down and _is_ours(last) and last["arguments"] != stand_down.call.arguments:
                calls.append(stand_down)
        return Answer(calls, repeats_ms, min(holds_ms, default=None))


def _is_ours(last: ActionStatus) -> bool:
    """Whether a call is still in effect, and is the policy's own to keep or to end."""
    return last["in_effect"] and not last.get("scripted")


class ObservedFacts:
    """An Observation, as facts for a condition."""

    def __init__(self, observation: Observation, registry: Registry) -> None:
        self._observation, self._columns = observation, registry.columns

    def _reading(self, name: str) -> Any:
        tool, _, field = name.partition(".")
        return self._observation.context.get(tool, {}).get(field)

    def value(self, name: str) -> float:
        return self._columns[name].code(self._reading(name))

    def length(self, name: str) -> float:
        entries = self._reading(name)
        return MISSING if entries is None else len(entries)

    def sustained(self, condition: Sustained) -> bool:
        return self.count_ms(condition) >= condition.for_ms

    def count_ms(self, condition: Sustained) -> int:
        """An Observation with no timers at all, as one made by hand, gives the least that its `held_ms` imply."""
        observation = self._observation
        if observation.timers and not is_told_by_held_ms(condition):
            if condition.counts in observation.timers:
                return observation.timers[condition.counts]
            if tools_of(condition) <= observation.context.keys():
                raise InputError(
                    f"the Observation has no timer for `{condition}`; "
                    "a function that asks a rule file must declare its timers: function.timers = rules.timers"
                )
            return 0
        if not condition.inner.holds(self):
            return 0
        held_ms = min(observation.held_ms.get(name, 0) for name in condition.names())
        inner_ms = (node.for_ms for node in condition.inner.walk() if isinstance(node, Sustained))
        return max(held_ms - sum(inner_ms), 0)
