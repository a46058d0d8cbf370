"""What a call is about: the hazards that its `cause` looks for."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from sim.conditions import MISSING, OPERATORS, Compare, Condition, Sustained, parse_condition
from sim.conditions.tree import All, Either, Not
from sim.files.parameters import fill
from sim.policy import Policy, RulePolicy
from sim.recording import Recording
from sim.tools import Registry
from sim.tools.sensors import ABSENT, Channel

Subjects = Mapping[str, frozenset[str]]
"""For each cause that is known, the kinds of hazard that its calls are about."""


class Cause(NamedTuple):
    name: str
    tool: str | None
    """One whose hazard it looks for."""
    ahead: bool
    """Whether it can act before that tool reports."""


def causes_in(registry: Registry, rules: Mapping[str, Condition] | None) -> Iterator[Cause]:
    """The causes of a rule file's calls or, with none, those that any other policy can give: tools and hazards."""
    sensors = {tool: sensor for tool, sensor in registry.sensors.tools.items() if sensor.hazard}
    if rules is None:
        yield from (
            Cause(name, tool, True) for tool, it in sensors.items() if it.hazard for name in (tool, it.hazard.kind)
        )
        return
    calm: dict[str, float] = {}
    for tool, sensor in sensors.items():
        for channel in sensor.channels.values():
            calm |= calm_codes(registry, tool, channel)
    for name, when in rules.items():
        tested, needed = _hazard_tests(when, calm)
        yield Cause(name, None, False)
        for column in tested:
            if (tool := column.partition(".")[0]) in needed or not needed:
                yield Cause(name, tool, registry.columns[column].kind in ("number", "integer"))


def recorded_rules(recording: Recording) -> dict[str, Condition] | None:
    """The condition of each rule that a recording was made with."""
    if not (file := recording.manifest.get("policy", {}).get("file")):
        return None
    columns, parameters = recording.registry.columns, file["parameters"]
    return {
        name: parse_condition(fill(it["when"], parameters), columns, parameters) for name, it in file["rules"].items()
    }


def subjects_in(registry: Registry, rules: Mapping[str, Condition] | None) -> Subjects:
    subjects: dict[str, frozenset[str]] = {}
    for name, tool, _ in causes_in(registry, rules):
        hazard = registry.sensors.tools[tool].hazard if tool else None
        subjects[name] = subjects.get(name, frozenset()) | ({hazard.kind} if hazard else set())
    return subjects


def subjects_of(registry: Registry, policy: Policy | None) -> Subjects:
    return _subjects_of(registry, policy if isinstance(policy, RulePolicy) else None)


@lru_cache(maxsize=8)
def _subjects_of(registry: Registry, policy: RulePolicy | None) -> Subjects:
    return subjects_in(registry, {rule.name: rule.when for rule in policy.rules} if policy else None)


def calm_codes(registry: Registry, tool: str, channel: Channel) -> dict[str, float]:
    """The code that each of a channel's columns holds while there is no hazard."""
    codes: dict[str, float] = {}
    if graded := registry.columns.get(f"{tool}.{channel.graded}"):
        codes[graded.name] = len(channel.thresholds) if channel.worst_first else 0
    field, calm = registry.columns.get(f"{tool}.{channel.field}"), channel.calm
    if field and calm is not None and (not field.choices or calm in field.choices):
        absent = calm == ABSENT and not field.choices
        codes[field.name] = MISSING if absent else len(calm) if isinstance(calm, list) else field.code(calm)
    return codes


def _hazard_tests(node: Condition, calm: dict[str, float], negated: bool = False) -> tuple[set[str], set[str]]:
    """The columns that a condition tests for a hazard, and the tools without whose hazard it cannot hold.

    Such a test counts against the condition while all is calm: `level >= mid` does, and `level == low` does not.
    """
    if isinstance(node, Sustained):
        return _hazard_tests(node.inner, calm, negated)
    if isinstance(node, All | Either | Not):
        parts = (_hazard_tests(part, calm, negated != isinstance(node, Not)) for part in node.parts)
        tested, needed = zip(*parts, strict=True)
        return set.union(*tested), (set.intersection if isinstance(node, Either) != negated else set.union)(*needed)
    if not isinstance(node, Compare) or node.name not in calm or node.other:
        return set(), set()
    tests_hazard = OPERATORS[node.operator](calm[node.name], node.number) == negated
    return ({node.name}, {node.name.partition(".")[0]}) if tests_hazard else (set(), set())
