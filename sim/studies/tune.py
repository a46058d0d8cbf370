"""Tuning a policy: the candidates that no other beats on both harm and nuisance."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil, prod
from typing import Any, NamedTuple

import numpy as np

from sim.analysis.comparison import mean_interval
from sim.drive import Drive, Progress
from sim.engine import Plan, make_plan
from sim.engine.plan import ScenarioSource, listed_scenarios
from sim.errors import EpisodeError, InputError, require_extra
from sim.files.durations import HOUR_MS
from sim.scenario.distributions import Distribution, read_range
from sim.studies.interruption import keeping
from sim.studies.tuning import Figures, Point, Tuning
from sim.sweeps.pools import checked_count
from sim.sweeps.runner import Runner, Trial, harm_kph, nuisance_per_h, to_the_end

Settings = dict[str, Any]

USUAL_ORDINARY = "daily_commute"
MOST_CANDIDATES, MOST_EPISODES, MOST_HOURS = 10_000, 1_000_000, 100_000
FEWEST_STEPS, MOST_STEPS = 5, 11
"""Along each range of a grid. Where the candidates would allow fewer, Optuna chooses them."""
EPISODES_AT_ONCE = 50_000


class _Outcome(NamedTuple):
    """What is kept of an episode."""

    harm_kph: float
    interruptions: int
    duration_ms: int
    crashed: bool
    unmet: bool
    error: str | None


class _Outcomes(NamedTuple):
    """One candidate's."""

    hazardous: list[_Outcome]
    ordinary: list[_Outcome]


def tune(
    scenarios: ScenarioSource | Iterable[ScenarioSource],
    vary: Mapping[str, Any],
    *,
    ordinary: ScenarioSource | Iterable[ScenarioSource] = (),
    episodes: int = 300,
    hours: int = 20,
    candidates: int = 50,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Tuning:
    """Try values of policy parameters and sensor settings. `vary` gives each a range, such as "1s..3s", or a list.

    Every candidate meets the same `episodes` of each hazardous scenario, and the same `hours` of ordinary driving:
    the scenarios in `ordinary` and those that say they are, or else the library's commute. The front is then measured
    again on episodes that had no part in choosing it. The other options are those of `sim.sweep`.
    Ctrl-C raises `sim.Interrupted`, whose `result` has the candidates so far.
    """
    episodes, hours = checked_count(episodes, "episodes", MOST_EPISODES, 2), checked_count(hours, "hours", MOST_HOURS)
    candidates = checked_count(candidates, "candidates", MOST_CANDIDATES)
    plan, is_ordinary = _plan(listed_scenarios(scenarios), listed_scenarios(ordinary), options)
    ranges = _ranges(vary, plan)
    if (grid := _grid(ranges, candidates)) is None:
        require_extra("tune", "optuna", f"a grid of {candidates:,} candidates is too coarse here, and to choose them")
    each_ms = hours * HOUR_MS / sum(is_ordinary)
    counts = [
        max(ceil(each_ms / scenario.usual.duration_ms), 2) if usual else episodes
        for scenario, usual in zip(plan.scenarios, is_ordinary, strict=True)
    ]
    if sum(counts) > MOST_EPISODES:
        raise InputError(f"that makes {sum(counts):,} episodes for each candidate, and the limit is {MOST_EPISODES:,}")
    tuning = Tuning.of(plan, is_ordinary, "optuna" if grid is None else "grid", options)
    runner = Runner([plan], _outcome, workers=workers, scheduler=scheduler, progress=progress)
    runner.expected = (2 + (candidates if grid is None else len(grid))) * sum(counts)

    bench = _Bench(plan, runner, counts, is_ordinary, tuning)
    with keeping(lambda: tuning), runner:
        bench.attempt([{}, *(grid or ())])
        if grid is None:
            _optimise(ranges, candidates, plan.seed, bench)
        bench.confirm([tuning.original, *tuning.front])
    tuning.complete = True
    return tuning


@dataclass(frozen=True)
class _Bench:
    """Measures candidates, and notes them in `tuning` one by one."""

    plan: Plan
    runner: Runner[_Outcome]
    counts: list[int]
    """Of each scenario's episodes."""
    is_ordinary: list[bool]
    tuning: Tuning

    def attempt(self, candidates: Sequence[Settings]) -> None:
        for settings, outcomes in zip(candidates, self._measure(candidates, fresh=False), strict=True):
            self.tuning.candidates.append(Point(settings, _figures(outcomes)))

    def confirm(self, points: Sequence[Point]) -> None:
        """The first is the original."""
        self.runner.expected, original = self.runner.done + len(points) * sum(self.counts), None
        for point, outcomes in zip(points, self._measure([it.settings for it in points], fresh=True), strict=True):
            original = original or outcomes
            point.fresh, point.change = _figures(outcomes), _change(original, outcomes)

    def _measure(self, candidates: Sequence[Settings], fresh: bool) -> Iterator[_Outcomes]:
        drives = [(at, it + fresh * count) for at, count in enumerate(self.counts) for it in range(count)]
        at_once = ceil(EPISODES_AT_ONCE / len(drives))
        for first in range(0, len(candidates), at_once):
            trials = [
                Trial(*it, settings=settings) for settings in candidates[first : first + at_once] for it in drives
            ]
            outcomes = _Outcomes([], [])
            for outcome, trial in zip(self.runner.run(trials), trials, strict=True):
                if outcome.error:
                    place = f"replicate {trial.replicate} of {self.plan.scenarios[trial.scenario].name}"
                    raise EpisodeError(f"{outcome.error} (in {place}, with {trial.settings})")
                outcomes[self.is_ordinary[trial.scenario]].append(outcome)
                self.tuning.episodes += 1
                if sum(map(len, outcomes)) == len(drives):
                    yield outcomes
                    outcomes = _Outcomes([], [])


def _plan(
    scenarios: list[ScenarioSource], ordinary: list[ScenarioSource], options: Settings
) -> tuple[Plan, list[bool]]:
    scenarios = [it for it in scenarios if it not in ordinary]
    plan = make_plan([*scenarios, *ordinary], **options)
    is_ordinary = [it.ordinary or at >= len(scenarios) for at, it in enumerate(plan.scenarios)]
    if all(is_ordinary):
        raise InputError("name a scenario with a hazard too, such as sudden_braking; ordinary driving shows no harm")
    return (plan, is_ordinary) if any(is_ordinary) else _plan(scenarios, [USUAL_ORDINARY], options)


def _ranges(vary: Mapping[str, Any], plan: Plan) -> dict[str, Distribution]:
    """Each is tried at its ends, so that a fault shows before the work begins."""
    if not vary:
        raise InputError("expected something to vary, such as policy.confident=0.4..0.9", field="vary")
    ranges = {}
    for name, given in vary.items():
        if name.partition(".")[0] not in ("policy", "sensors"):
            raise InputError(f"expected policy.{name} or a path under sensors; --set changes a scenario", field=name)
        ranges[name] = values = read_range(name, given)
        if values.kind not in ("uniform", "integers", "each"):
            raise InputError("expected the bounds to try, such as 0.4..0.9, or a list", field=name)
        for extreme in values.extremes():
            for scenario in plan.with_settings({name: extreme}).scenarios:
                _ = scenario.usual
    return ranges


def _grid(ranges: Mapping[str, Distribution], candidates: int) -> list[Settings] | None:
    """The finest with no more than so many candidates, unless that is too coarse."""
    for steps in range(MOST_STEPS, FEWEST_STEPS - 1, -1):
        sides = [_steps(values, steps) for values in ranges.values()]
        if prod(map(len, sides)) <= candidates:
            return [dict(zip(ranges, values, strict=True)) for values in product(*sides)]
    return None


def _steps(values: Distribution, count: int) -> list[Any]:
    if values.kind == "each":
        return list(values.values)
    return list(
        dict.fromkeys(_round(values, it) for it in np.linspace(values.values[0], values.values[1], count).tolist())
    )


def _round(values: Distribution, number: float) -> Any:
    """To about a hundredth of the range, since people will read it."""
    low, high = values.values
    digits = 2 - ceil(np.log10(high - low)) if high > low else 9
    return values.written(min(max(round(number, digits), low), high))


def _optimise(ranges: Mapping[str, Distribution], candidates: int, seed: int, bench: _Bench) -> None:
    import optuna

    def suggest(trial: optuna.Trial, name: str, values: Distribution) -> Any:
        if values.kind == "each":
            return values.values[trial.suggest_categorical(name, range(len(values.values)))]
        return _round(values, trial.suggest_float(name, *values.values))

    def objectives(trial: optuna.Trial) -> tuple[float, float]:
        settings = {name: suggest(trial, name, values) for name, values in ranges.items()}
        if not any(it.settings == settings for it in bench.tuning.candidates):
            bench.attempt([settings])
        figures = next(it.first for it in bench.tuning.candidates if it.settings == settings)
        return figures.harm_kph, figures.nuisance_per_h

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(logging.ERROR)
    try:
        study = optuna.create_study(directions=["minimize"] * 2, sampler=optuna.samplers.TPESampler(seed=seed % 2**32))
        for _ in range(candidates):
            study.tell(trial := study.ask(), objectives(trial))
    finally:
        optuna.logging.set_verbosity(verbosity)


def _outcome(drive: Drive) -> _Outcome:
    result = to_the_end(drive)
    unmet = any(verdict.status == "failed" for verdict in result.verdicts)
    return _Outcome(
        result.harm_kph, result.interruptions, result.duration_ms, result.outcome == "crash", unmet, result.error
    )


def _figures(outcomes: _Outcomes) -> Figures:
    hazardous, ordinary = outcomes
    crashes, unmet = sum(it.crashed for it in hazardous), sum(it.unmet for it in hazardous)
    return Figures(harm_kph(hazardous), nuisance_per_h(ordinary), crashes / len(hazardous), unmet / len(hazardous))


def _change(before: _Outcomes, after: _Outcomes) -> dict[str, tuple[float, float]]:
    """95% intervals of the differences, pair by pair."""
    harms = np.array([b.harm_kph - a.harm_kph for a, b in zip(before.hazardous, after.hazardous, strict=True)])
    counts = np.array([b.interruptions - a.interruptions for a, b in zip(before.ordinary, after.ordinary, strict=True)])
    per_h = HOUR_MS * len(counts) / sum(it.duration_ms for it in before.ordinary)
    crashes = [it.harm_kph for it in (*before.hazardous, *after.hazardous) if it.crashed]
    return {
        "harm_kph": mean_interval(harms, step=float(np.mean(crashes or [1]))),
        "nuisance_per_h": mean_interval(counts * per_h, step=per_h),
    }
