"""Runs an evaluation: a first round on every scenario, and then more episodes where the answer is unclear."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import prod
from pathlib import Path
from statistics import median_low
from typing import Any

from sim.analysis.checks.rule_files import INTERVENTIONS, PUBLISHED, RuleSources, read_rules
from sim.analysis.commands import run_words
from sim.analysis.comparison import share_interval
from sim.analysis.expectations.judges import Case
from sim.drive import Drive, Progress
from sim.engine import Plan, make_plan
from sim.engine.plan import ScenarioSource, check_scenarios, listed_scenarios
from sim.errors import InputError, inside
from sim.evaluation.evidence import Measure, Score, enough_evidence
from sim.evaluation.scorecard import Entry, Scorecard, tests_in
from sim.files import bundled
from sim.files.durations import HOUR_MS, MINUTE_MS, format_duration
from sim.policy import Decision, Observation, OutsidePolicy, Policy, RulePolicy, policy_to_data
from sim.scenario.scenario import Scenario
from sim.sweeps.pools import checked_count
from sim.sweeps.runner import Runner, Trial, to_the_end

FIRST_ROUND_MS = 2 * HOUR_MS
"""The driving that a scenario gets at first, within these numbers of episodes."""
FEWEST_EPISODES, FEWEST_ORDINARY, USUAL_EPISODES = 2, 4, 24
MOST_COMBINATIONS = 1000
"""Up to so many, the first round also goes once through a scenario's lists, cases or drives."""
MOST_EPISODES = 100_000
"""Of the first round, in all scenarios together. Each episode's verdicts are kept."""
MOST_DOUBLINGS = 4
START_MS = 2 * MINUTE_MS
"""As much driving as it costs to start and to judge an episode."""
LEAST_BUDGET_MS = 48 * HOUR_MS
"""Later rounds may take as much driving as the first did, or this much if that is more."""
CALLABLE_COST = 4
"""A policy that is not a rule file gets this many times less of all that driving."""
PILOT_MS, PILOT_CALLS = 2 * MINUTE_MS, 5


def evaluate(
    scenarios: ScenarioSource | Iterable[ScenarioSource] = bundled.LIBRARY,
    *,
    policy: str | Path | Policy = "default",
    baseline: str | Path | Policy | None = None,
    episodes: int | None = None,
    rules: RuleSources = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Scorecard:
    """Grade a policy on unrecorded episodes and, with a `baseline`, find where it does worse on the same ones.

    Each scenario gets `episodes`, or a number that suits its length, and up to 16 times that while its answer is
    unclear. `rules` are as in `sim.check`. The options are those of `sim.run`; settings of `policy.NAME` do not reach
    the baseline.
    """
    sources = listed_scenarios(scenarios)
    plans = [plan := make_plan(sources, policy=policy, **options)]
    check_scenarios(plan)
    first = [_first_round(plan, it) for it in plan.scenarios]
    if episodes is not None:
        first = [checked_count(episodes, "episodes", MOST_EPISODES)] * len(sources)
    if sum(first) > MOST_EPISODES:
        raise InputError(f"that makes {sum(first):,} in all, and the limit is {MOST_EPISODES:,}", field="episodes")
    scorer = _Scorer(plan, rules)
    runs = [_runs(plan, sources, policy, options)]
    if baseline is not None:
        shared = {name: it for name, it in (options.get("settings") or {}).items() if not name.startswith("policy.")}
        of_baseline: dict[str, Any] = options | {"settings": shared}
        with inside("baseline"):
            other = make_plan(sources, policy=baseline, **of_baseline)
        plans.append(_at_cadence_of(plan, other))
        runs.append(_runs(other, sources, baseline, of_baseline))

    entries = [Entry(it.name, it.ordinary, *own) for it, *own in zip(plan.scenarios, *runs, strict=True)]
    costs_ms = [START_MS + it.usual.duration_ms for it in plan.scenarios]
    budget_ms = max(
        sum(count * cost for count, cost in zip(first, costs_ms, strict=True)), LEAST_BUDGET_MS // _cost(plan)
    )
    wanted = dict(enumerate(first))
    with Runner(plans, scorer, workers=workers, scheduler=scheduler, progress=progress) as runner:
        for doublings in range(MOST_DOUBLINGS + 1):
            trials = [
                Trial(at, len(entries[at].scores) + replicate, side)
                for at, count in wanted.items()
                for side in range(len(plans))
                for replicate in range(count)
            ]
            for trial, score in zip(trials, runner.run(trials), strict=True):
                (entries[trial.scenario].baseline if trial.plan else entries[trial.scenario].scores).append(score)
            wanted = {}
            for at in _unclear(entries, doublings):
                if (cost_ms := len(entries[at].scores) * costs_ms[at]) <= budget_ms:
                    wanted[at], budget_ms = len(entries[at].scores), budget_ms - cost_ms
            if not wanted:
                break
    names = [str(policy_to_data(it.policy)["name"]) for it in plans if it.policy]
    notes = _cadence_notes(plans) + [
        f"Only the first {len(entry.scores):,} of the {count:,} cases of {entry.name} were run; give more --episodes."
        for entry, count in zip(entries, map(_combinations, plan.scenarios), strict=True)
        if len(entry.scores) < count
    ]
    return Scorecard(names[0], names[1] if baseline is not None else None, plan.seed, entries, notes)


def _runs(plan: Plan, sources: Sequence[ScenarioSource], policy: Any, options: Mapping[str, Any]) -> list[list[str]]:
    """For each scenario, the `sim run` that repeats an episode once it is given the replicate."""
    data = policy_to_data(plan.policy) if plan.policy else {}
    named = policy if isinstance(policy, str | Path) else data.get("url", data["name"])
    options = {"seed": plan.seed, "policy": named, "model": data.get("model"), **options}
    return [
        run_words(scenario.name if isinstance(source, Mapping) else source, options, scenario.document.data)
        for source, scenario in zip(sources, plan.scenarios, strict=True)
    ]


def _cost(plan: Plan) -> int:
    return 1 if isinstance(plan.policy, RulePolicy) else CALLABLE_COST


def _first_round(plan: Plan, scenario: Scenario) -> int:
    fewest = FEWEST_ORDINARY if scenario.ordinary else FEWEST_EPISODES
    by_length = min(FIRST_ROUND_MS // _cost(plan) // scenario.usual.duration_ms, USUAL_EPISODES)
    return max(by_length, fewest, min(_combinations(scenario), MOST_COMBINATIONS))


def _combinations(scenario: Scenario) -> int:
    """Replicates take them in turn, so fewer episodes leave out the last."""
    return prod(len(it.values) for it in scenario.ranges.values() if it.kind == "each")


def _unclear(entries: Sequence[Entry], doublings: int) -> list[int]:
    """The scenarios that more episodes might settle, the likeliest first. Each round asks for more of a lead."""
    tests, bar = tests_in(entries), 1.2 * 1.5**doublings
    leads = dict.fromkeys((entry.name for entry in entries), 0.0)
    for test in tests:
        if test.scenario is not None:
            leads[test.scenario] = max(leads[test.scenario], test.evidence())
    for entry in entries:
        for tally in entry.tallies(entry.scores).values():
            low, high = share_interval(tally.passed, tally.passed + tally.failed)
            if low < tally.share < high and tally.share < 1 and (tally.status == "failed" or not entry.baseline):
                leads[entry.name] = max(leads[entry.name], bar)
    ranked = sorted(range(len(entries)), key=lambda at: -leads[entries[at].name])
    return [at for at in ranked if bar <= leads[entries[at].name] < (enough_evidence(tests) if tests else bar + 1)]


class _Scorer:
    """Runs a drive, and keeps its score."""

    def __init__(self, plan: Plan, rules: RuleSources) -> None:
        registry, columns = plan.registry, plan.scenarios[0].columns
        interventions = read_rules(INTERVENTIONS, registry, columns)
        timing_rules = read_rules(rules or PUBLISHED, registry, columns)
        self._measures = [Measure("rule", name) for name in timing_rules if name not in interventions]
        self._measures += [Measure("intervention", name) for name in interventions]
        self._rules: list[Case] = [
            (name, (interventions | timing_rules)[name].expectation) for _, name in self._measures
        ]

    def __call__(self, drive: Drive) -> Score:
        drive.rules = self._rules
        result = to_the_end(drive)
        verdicts = {Measure("expectation", it.expectation): it for it in result.verdicts}
        verdicts.update(zip(self._measures, result.rule_verdicts, strict=True))
        return Score(
            duration_ms=result.duration_ms,
            crashed=result.outcome == "crash",
            harm_kph=result.harm_kph,
            interruptions=result.interruptions,
            lead_s=result.lead_s,
            verdicts={measure: it for measure, it in verdicts.items() if it.status != "not applicable"},
            error=result.error,
            timeouts=result.timeouts,
        )


class SlowedRules(OutsidePolicy):
    """A rule file that is consulted as a function is, and takes as long over its answer."""

    def __init__(self, rules: RulePolicy, latency_ms: int) -> None:
        self.rules, self.latency_ms = rules, latency_ms

    def __call__(self, observation: Observation) -> Decision:
        return Decision(self.rules(observation), self.latency_ms)

    def to_data(self) -> dict[str, Any]:
        return {"name": self.rules.name}


def _at_cadence_of(plan: Plan, baseline: Plan) -> Plan:
    """A rule file answers at the very millisecond, so even a perfect copy that looks once a second would lose."""
    if isinstance(plan.policy, RulePolicy) or not isinstance(rules := baseline.policy, RulePolicy):
        return baseline
    alarms = tuple(rules.timed) if plan.alarms else ()
    return replace(baseline, policy=SlowedRules(rules, _latency_ms(plan)), alarms=alarms)


def _latency_ms(plan: Plan) -> int:
    """A model's fixed latency, or else the median from look to call at the start of the first scenarios."""
    if (fixed_ms := getattr(plan.policy, "latency_ms", None)) is not None:
        return int(fixed_ms)
    latencies_ms: list[int] = []
    with Runner([plan], _latencies_ms, workers=1) as runner:
        for at in range(len(plan.scenarios)):
            if len(latencies_ms) < PILOT_CALLS:
                latencies_ms += [it for own in runner.run([Trial(at, 0)]) for it in own]
    return median_low(latencies_ms or [0])


def _latencies_ms(drive: Drive) -> list[int]:
    drive.duration_ms = min(drive.duration_ms, PILOT_MS)
    return list(to_the_end(drive).latencies_ms)


def _cadence_notes(plans: Sequence[Plan]) -> list[str]:
    if isinstance(plans[0].policy, RulePolicy):
        return []
    cadence = f"every {format_duration(plans[0].decide_every_ms)} and at each change of a level or flag"
    if isinstance(slowed := plans[-1].policy, SlowedRules):
        latency = f", with a latency of {format_duration(slowed.latency_ms)}" if slowed.latency_ms else ""
        return [f"The baseline's rules are consulted as the policy is: {cadence}{latency}."]
    return [f"The policy is consulted {cadence}, so it can be late by that. A baseline is given the same handicap."]
