"""All the inputs of a run, checked before anything is written."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import lru_cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from sim.errors import InputError, inside
from sim.files import bundled
from sim.files.documents import Document
from sim.files.durations import parse_duration
from sim.files.outputs import file_version
from sim.policy import Policy, RulePolicy, load_policy, policy_to_data
from sim.policy.loading import OutsidePolicy, timers_of
from sim.policy.pickling import fingerprint
from sim.policy.rule_file import check_language
from sim.policy.timers import Timers, read_timers, timers_to_data
from sim.recording.format import Manifest, new_manifest
from sim.scenario.distributions import is_draw, read_range
from sim.scenario.file import can_set
from sim.scenario.scenario import Scenario, Script, find_scenario
from sim.tools import Payload, Registry, load_registry
from sim.tools.sensors import TABLE_KEYS
from sim.world.layout import CellLayout
from sim.world.models import BUILT_IN, ModelSet
from sim.world.user_models import ModelSource, load_models

ScenarioSource = str | Path | Mapping[str, Any]

SHORTEST_DECISION_PERIOD_MS = 10
LARGEST_SEED = 2**63 - 1
CALLER = "drive"
"""The name of the policy, where the calls come from whoever drives the episode."""


@dataclass(frozen=True)
class Plan:
    registry: Registry
    models: ModelSet
    scenarios: Sequence[Scenario]
    policy: Policy | None
    seed: int
    decide_every_ms: int
    """How often a policy that is not a rule file is consulted when nothing changes."""
    language: str = "en"
    timers: Timers = field(default_factory=dict)
    """Those that an Observation shows."""
    alarms: tuple[str, ...] = ()
    """Those of them that a callable has declared, so that it is consulted when one flips."""

    def with_settings(self, settings: Mapping[str, Any]) -> "Plan":
        """This plan with more settings, which apply as those of `make_plan` do."""
        registry, of_scenarios, of_policy = _sorted_settings(self.registry, settings)
        scenarios, policy = self.scenarios, self.policy
        if of_scenarios or registry is not self.registry:
            shares = _shares([scenario.document for scenario in scenarios], of_scenarios)
            scenarios = [it.with_settings(own, registry) for it, own in zip(scenarios, shares, strict=True)]
        if of_policy or registry is not self.registry:
            policy = _policy(policy, registry, of_policy, self.language)
        timers = {**self.timers, **policy.timed} if isinstance(policy, RulePolicy) else self.timers
        return replace(self, registry=registry, scenarios=scenarios, policy=policy, timers=timers)

    def for_episode(self, parameters: Payload) -> "Plan":
        """This plan, with the policy's parameters as an episode has drawn them."""
        drawn = {name: value for name, value in parameters.items() if name.startswith("policy.")}
        return self.with_settings(drawn) if drawn else self

    def manifest(self, **more: Any) -> Manifest:
        policy: dict[str, Any] = {"name": CALLER}
        if self.policy is not None:
            policy = policy_to_data(self.policy) | {"decide_every_ms": self.decide_every_ms}
            if not isinstance(self.policy, RulePolicy | OutsidePolicy):
                policy["fingerprint"] = fingerprint(self.policy)
        return new_manifest(
            self.registry,
            self.models.truth,
            seed=self.seed,
            scenarios=[_scenario_to_data(scenario) for scenario in self.scenarios],
            policy=policy,
            timers=timers_to_data(self.timers),
            models=[{"name": it.__name__, "fingerprint": fingerprint(it)} for it in self.models.own],
            **more,
        )


def make_plan(
    sources: Sequence[ScenarioSource],
    *,
    seed: int = 0,
    duration: str | timedelta | None = None,
    settings: Mapping[str, Any] | None = None,
    draws: Mapping[str, float] | None = None,
    policy: str | Path | Policy | None = "default",
    language: str = "en",
    tools: str | Path | Registry | None = None,
    models: ModelSource | Iterable[ModelSource] | None = None,
    decide_every: str | timedelta = "1s",
    timers: Mapping[str, str] | None = None,
) -> Plan:
    """A setting applies to each scenario that has it or, named `policy.NAME`, to the policy.

    `timers` are shown in the Observation beside the policy's own.
    """
    seed = whole_number(seed, "seed")
    with inside("decide_every"):
        if (decide_every_ms := parse_duration(decide_every)) < SHORTEST_DECISION_PERIOD_MS:
            raise InputError(f"expected at least {SHORTEST_DECISION_PERIOD_MS}ms")
    with inside("settings"):
        settings = dict(Document.of(settings).data) if settings else {}
    if draws:
        settings = {"draws": {name: float(it) if isinstance(it, Real) else it for name, it in draws.items()}} | settings
    if duration is not None:
        with inside("duration"):
            if not (duration_ms := parse_duration(duration)):
                raise InputError("expected a duration above 0")
        settings["duration"] = f"{duration_ms}ms"
    registry = tools if isinstance(tools, Registry) else load_registry(tools)
    registry, settings, of_policy = _sorted_settings(registry, settings)
    model_set = ModelSet(tuple(load_models(models)))
    CellLayout(registry, model_set)  # A sensor that does not fit shows now.
    for action in model_set.responses.keys() - BUILT_IN.responses.keys():
        with inside("models"):
            registry.action(action)
    scenarios = _scenarios(sources, registry, settings, model_set)
    for scenario in scenarios:
        _ = scenario.usual  # A fault shows now.
    loaded = _policy(policy, registry, of_policy, language)
    own_timers, alarms = timers_of(loaded, registry)
    shown = {**own_timers, **read_timers(timers or {}, registry)}
    return Plan(registry, model_set, scenarios, loaded, seed, decide_every_ms, language, shown, alarms)


def whole_number(number: Any, field: str) -> int:
    """A seed or a replicate, checked."""
    if isinstance(number, bool) or not isinstance(number, Integral) or not 0 <= int(number) <= LARGEST_SEED:
        raise InputError(f"expected a whole number from 0 to {LARGEST_SEED}, got {number!r}", field=field)
    return int(number)


def _scenarios(
    sources: Sequence[ScenarioSource], registry: Registry, settings: Payload, models: ModelSet
) -> list[Scenario]:
    paths = [
        it if isinstance(it, Mapping | Document) else bundled.find("scenario", it, bundled.SCENARIOS) for it in sources
    ]
    if len(paths) == 1 and isinstance(paths[0], Path) and paths[0].parent == bundled.SCENARIOS and not settings:
        return [_bundled(paths[0], file_version(paths[0]), registry, models)]
    documents = [find_scenario(source) for source in sources]
    shares = _shares(documents, settings)
    return [Scenario(document, registry, own, models) for document, own in zip(documents, shares, strict=True)]


@lru_cache(maxsize=8)
def _bundled(path: Path, version: object, registry: Registry, models: ModelSet) -> Scenario:
    """To read one takes longer than to start its episode."""
    return Scenario(find_scenario(path), registry, {}, models)


def _sorted_settings(registry: Registry, settings: Mapping[str, Any]) -> tuple[Registry, Payload, Payload]:
    """The registry with the settings of its sensor table applied, those of the scenarios, and those of the policy."""
    of_scenarios, of_policy = {}, {}
    for name, value in settings.items():
        if name.startswith("policy."):
            if is_draw(value):  # The scenarios draw it with their parameters.
                of_scenarios[name], value = value, read_range(name, value).default
            of_policy[name.removeprefix("policy.")] = value
        elif (path := name.split("."))[0] == "sensors" and len(path) > 2 and path[2] in TABLE_KEYS:
            if is_draw(value):
                raise InputError("a recording has one table of sensors, so this cannot vary in it", field=name)
            registry = registry.with_sensor_setting(name, value)
        else:
            of_scenarios[name] = value
    return registry, of_scenarios, of_policy


def _shares(documents: Sequence[Document], settings: Payload) -> list[Payload]:
    """Each scenario's settings. One that none has goes to all, which refuse it."""
    unplaced = {name for name in settings if not any(can_set(document.data, name) for document in documents)}
    return [
        {name: value for name, value in settings.items() if name in unplaced or can_set(document.data, name)}
        for document in documents
    ]


def _policy(policy: str | Path | Policy | None, registry: Registry, settings: Payload, language: str) -> Policy | None:
    loaded = None if policy is None else load_policy(policy, registry, settings, language)
    if not isinstance(loaded, RulePolicy | OutsidePolicy):
        check_language(language)
    if settings and loaded is None:
        raise InputError("there is no policy to set this in", field=f"policy.{next(iter(settings))}")
    return loaded


def listed_scenarios(named: ScenarioSource | Iterable[ScenarioSource]) -> list[ScenarioSource]:
    """One scenario or several as a list, with all the library's in place of `library`."""
    sources: list[ScenarioSource] = []
    for source in [named] if isinstance(named, str | Path | Mapping) else named:
        sources += bundled.names_in(bundled.SCENARIOS) if source == bundled.LIBRARY else [source]
    return sources


def check_scenarios(plan: Plan) -> None:
    """Before many episodes: there are scenarios, no two share a name, and each can be run over all its ranges."""
    if not plan.scenarios:
        raise InputError("expected at least one scenario")
    names: set[str] = set()
    for scenario in plan.scenarios:
        if scenario.name in names:
            problem = f"two scenarios are named {scenario.name!r}; give each a name of its own"
            raise InputError(problem, scenario.document.path, field="name")
        names.add(scenario.name)
        for script in scenario.check_ranges():
            plan.for_episode(script.parameters)


def trace_digests(script: Script) -> dict[str, str]:
    contents = {name: trace.tobytes() for name, trace in script.traces.items()}
    contents |= {name: it.trace.tobytes() + repr(it.values).encode() for name, it in script.logged.items()}
    if script.storyboard:
        contents["openscenario"] = script.storyboard.digest.encode()
    return {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}


def _scenario_to_data(scenario: Scenario) -> dict[str, Any]:
    digests = trace_digests(scenario.usual)
    optional = {key: value for key in ("varied", "logged", "notes") if (value := getattr(scenario, key))}
    return {"name": scenario.name, "file": scenario.document.data, "trace_sha256": digests, **optional}
