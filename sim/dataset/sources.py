"""From the recordings and scenarios that a user names to sources that share one policy and one set of tools."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sim.dataset.episodes import NoCallSampler, RecordedEpisode, RecordedSource, SimulatedSource, Source, episodes_of
from sim.dataset.explanation import Explainer
from sim.dataset.manifest import IMPORTED, rules_of
from sim.errors import InputError, unknown
from sim.files import bundled
from sim.files.bundled import LIBRARY
from sim.policy import RulePolicy, policy_to_data
from sim.policy.rule_file import DEFAULT_LANGUAGE
from sim.recording import Recording, load
from sim.runtime.randomness import stream_key
from sim.tools import Registry

if TYPE_CHECKING:
    from sim.engine import Plan

DEFAULT_CADENCE_MS = {"decide_every": 1000, "latency": 300}

SPLIT_CYCLE = ("train", "test", "validation", *["train"] * 7)
"""Recorded episodes go to the splits in this order, so that even two of them give a test."""

Named = str | Path | Recording


class Sources(NamedTuple):
    """The sources of a dataset, with what they have in common."""

    sources: list[Source]
    registry: Registry
    policy: dict[str, Any]
    """Its `name` and, for a rule file, the `file`."""
    languages: list[str]
    cadence: dict[str, int] | None = None
    """Of the simulated episodes, unless their rules answer at once."""


def open_sources(
    named: Sequence[Named],
    *,
    hold_out: Sequence[str],
    languages: Sequence[str] | None,
    seed: int,
    simulation: Mapping[str, Any],
    cadence_ms: Mapping[str, int] = {},
) -> Sources:
    """A source for each scenario. `simulation` holds the options of `make_plan` that the user gave.

    `cadence_ms` holds those of `decide_every` and `latency`.

    Raises InputError if the sources differ in their policy or tools, or lack a language or a held-out scenario.
    """
    recordings, scenarios = _recordings_and_scenarios(named)
    if (given := [*simulation, *cadence_ms]) and not scenarios:
        raise InputError("this is for scenarios; a recording keeps what it was run with", field=given[0])
    plan = _plan(scenarios, seed, simulation) if scenarios else None
    registry = plan.registry if plan else recordings[0].registry
    policy = _identity(policy_to_data(plan.policy)) if plan and plan.policy else _policy_of(recordings[0])

    episodes, used = [], set(languages or [DEFAULT_LANGUAGE]) if plan else set()
    for recording in recordings:
        used.add(language := _check_fit(recording, registry, policy, languages))
        _refuse_other_callable(recording, recordings[0])
        episodes += episodes_of(recording, language)
    if missing := sorted(set(languages or ()) - used):
        raise InputError(f"no recording was run with --language {missing[0]}", field="language")
    names = {episode.row.scenario for episode in episodes} | {it.name for it in (plan.scenarios if plan else ())}
    _check_hold_out(hold_out, names)
    rules = {language: rules_of(policy, registry, language) for language in sorted(used)}
    explainers = {language: Explainer(it) if it else None for language, it in rules.items()}
    assigned = assign_splits(episodes, hold_out, seed)
    sources: list[Source] = [
        RecordedSource(name, assigned[name], NoCallSampler(explainers), seed) for name in sorted(assigned)
    ]
    cadence = None
    if plan:
        from sim.engine import Recorder
        from sim.engine.served import Cadence

        cadence = Cadence(*(DEFAULT_CADENCE_MS | dict(cadence_ms)).values())
        plans = {it: replace(plan, policy=own) for it in languages or [DEFAULT_LANGUAGE] if (own := rules[it])}
        recorder, recorded = Recorder(plan, None), {episode.name for episode in episodes}
        for scenario in plan.scenarios:
            splits = ("test",) if scenario.name in hold_out else _split_cycle(hold_out)
            sampler = NoCallSampler(explainers)
            sources.append(SimulatedSource(scenario, plans, recorder, sampler, splits, recorded, cadence))
    return Sources(sources, registry, policy, sorted(used), cadence._asdict() if cadence and any(cadence) else None)


def _recordings_and_scenarios(named: Sequence[Named]) -> tuple[list[Recording], list[str]]:
    if not named:
        raise InputError(f"name some recordings or scenarios, or `{LIBRARY}` for all the library's")
    recordings, scenarios = [], []
    library = bundled.names_in(bundled.SCENARIOS)
    for source in named:
        if not isinstance(source, Named):
            raise InputError(f"expected a recording, or a scenario's name or file, got a {type(source).__name__}")
        # A folder that only shares its name with a scenario, as a dataset's may, does not hide that scenario.
        listed = source in (*library, LIBRARY) and not Path(str(source), "manifest.json").exists()
        if isinstance(source, Recording) or (Path(source).is_dir() and not listed):
            recordings.append(load(source))
        elif source == LIBRARY:
            scenarios += library
        elif not Path(source).exists() and get_close_matches(str(source).lower(), [LIBRARY], cutoff=0.8):
            raise InputError(unknown("source", str(source), [LIBRARY]))
        else:
            scenarios.append(str(source))
    return recordings, list(dict.fromkeys(scenarios))


def _plan(scenarios: Sequence[str], seed: int, simulation: Mapping[str, Any]) -> "Plan":
    from sim.engine import make_plan

    plan = make_plan(scenarios, seed=seed, **simulation)
    if not isinstance(plan.policy, RulePolicy):
        problem = "only a rule file labels scenarios directly; record this policy with `sim sweep`, and build from that"
        raise InputError(problem, field="policy")
    _refuse_varied_policy(plan.scenarios[0].varied)
    if not plan.policy.rules:
        raise InputError("this policy has no rules, so there are no calls to learn", field="policy")
    return plan


def _refuse_varied_policy(varied: Iterable[str], path: Path | None = None) -> None:
    for name in varied:
        if name.startswith("policy."):
            raise InputError(f"{name} differs from episode to episode, so labels would clash", path)


def _identity(policy: Mapping[str, Any]) -> dict[str, Any]:
    return {key: policy[key] for key in ("name", "file") if key in policy}


def _policy_of(recording: Recording) -> dict[str, Any]:
    return _identity(recording.manifest.get("policy") or {"name": IMPORTED})


def language_of(recording: Recording) -> str | None:
    """That of a rule file's texts, or of a model's prompts. A Python policy has none."""
    policy = recording.manifest.get("policy") or {}
    language: str | None = (policy.get("prompt") or policy).get("language")
    return language


def _check_fit(
    recording: Recording, registry: Registry, policy: Mapping[str, Any], languages: Sequence[str] | None
) -> str:
    """Refuse a recording that does not fit with the other sources, and give its language."""
    for scenario in recording.manifest.get("scenarios", ()):
        _refuse_varied_policy(scenario.get("varied", ()), recording.path)
    own = _policy_of(recording)
    if own.get("file", own["name"]) != policy.get("file", policy["name"]):
        problem = (
            f"its policy ({own['name']}) differs from the other sources' ({policy['name']}), so labels would clash"
        )
        raise InputError(problem, recording.path)
    if recording.manifest["tools"] != registry.to_data():
        raise InputError("its tools differ from the other sources'", recording.path)
    language = language_of(recording)
    if language and languages and language not in languages:
        problem = f"its calls were made in {language}; run it again with --language {languages[0]}"
        raise InputError(problem, recording.path)
    return language or (languages or [DEFAULT_LANGUAGE])[0]


def _refuse_other_callable(recording: Recording, first: Recording) -> None:
    """Refuse a Python policy or a model that has the first recording's name, but other code, values or settings."""
    own, other = ({**(it.manifest.get("policy") or {}), "decide_every_ms": 0} for it in (recording, first))
    if "file" in own or not own.get("name") or recording.path.samefile(first.path):
        return
    if "model" in own:
        keys = ["model", "options"]
    elif own.get("fingerprint") and other.get("fingerprint"):
        keys = ["fingerprint"]
    elif "<" in own["name"] or own["name"] == "functools:partial":
        problem = f"nothing shows that its policy ({own['name']}) is that of {first.path}; record them again"
        raise InputError(problem, recording.path)
    else:
        return
    if any(own.get(key) != other.get(key) for key in keys):
        problem = (
            f"its policy ({own['name']}) has other code or values than that of {first.path}, so labels would clash"
        )
        raise InputError(problem, recording.path)


def _check_hold_out(hold_out: Sequence[str], scenarios: set[str]) -> None:
    for name in hold_out:
        if name not in scenarios:
            problem = f"a source's scenario is held out by its name: {unknown('scenario', name, sorted(scenarios))}"
            raise InputError(problem, field="hold_out")
    if hold_out and scenarios <= set(hold_out):
        raise InputError("every scenario is held out, so none is left to train on", field="hold_out")


def _split_cycle(hold_out: Sequence[str]) -> Sequence[str]:
    """For the scenarios that are not held out."""
    return ["train" if split == "test" and hold_out else split for split in SPLIT_CYCLE]


def deal_splits(names: Iterable[str], seed: int, split_cycle: Sequence[str] = SPLIT_CYCLE) -> dict[str, str]:
    """The split of each name. They are dealt scenario by scenario, which is the part before the first slash."""
    in_order = sorted(set(names), key=lambda it: (it.partition("/")[0] if "/" in it else "", stream_key(seed, it)))
    return dict(zip(in_order, cycle(split_cycle)))


def assign_splits(
    episodes: list[RecordedEpisode], hold_out: Sequence[str], seed: int, fixed: Mapping[str, str] = {}
) -> dict[str, dict[str, list[RecordedEpisode]]]:
    """The episodes by scenario and split. Those of one name go to one split, which `fixed` may give."""
    free = (it.name for it in episodes if it.row.scenario not in hold_out and it.name not in fixed)
    split_of = {**deal_splits(free, seed, _split_cycle(hold_out)), **fixed}
    assigned: dict[str, dict[str, list[RecordedEpisode]]] = defaultdict(lambda: defaultdict(list))
    for episode in episodes:
        scenario = episode.row.scenario
        assigned[scenario]["test" if scenario in hold_out else split_of[episode.name]].append(episode)
    return assigned
