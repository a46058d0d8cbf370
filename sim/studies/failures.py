"""What searches, maps and estimates share: a scenario's ways to fail, and how near an episode comes to each."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any, NamedTuple, Self

from sim.drive import Drive, Progress
from sim.engine import make_plan
from sim.engine.plan import ScenarioSource, listed_scenarios
from sim.errors import EpisodeError, InputError, unknown
from sim.runtime.randomness import quantile_of
from sim.scenario.distributions import CHECKED_DEVIATIONS
from sim.sweeps.runner import Runner, Trial, to_the_end

CRASH = "crash"
CRASH_MARGINS = ("crash: braking to spare, as a share", "crash: time to contact, in s")
"""The time is also short in the harmless last metres of a stop. The least gap flattens at the standing gap."""
MOST_EPISODES = 10_000_000
MOST_DRAWS, MOST_REPEATS = 60, 4
"""How many named draws are steered, and how many of one name. A long drive has thousands, and the rest stay random."""


class Sample(NamedTuple):
    """What is kept of an episode."""

    margins: list[float]
    """For each way to fail, how near it came. Less is nearer, and infinity says nothing."""
    failed: list[bool]
    reason: str
    """How it failed, or nothing."""
    draws: dict[str, float]
    error: str | None


@dataclass(frozen=True)
class Case:
    """An episode, exactly: `sim.run(scenario, seed=seed, replicate=case.replicate, settings=case.settings)`."""

    replicate: int
    """It gives the noise, and every parameter and draw that is not set."""
    parameters: Mapping[str, Any]
    draws: Mapping[str, float]

    @property
    def settings(self) -> dict[str, Any]:
        return {**self.parameters, **{f"draws.{name}": drawn for name, drawn in self.draws.items()}}


class Subject:
    """One scenario under study, and in a `with` block the workers that run it."""

    def __init__(
        self,
        source: ScenarioSource,
        failure: str | int | None,
        workers: int | None,
        scheduler: str | None,
        progress: Progress | None,
        options: Mapping[str, Any],
    ) -> None:
        if len(sources := listed_scenarios(source)) != 1:
            raise InputError("expected one scenario; `sim evaluate` shows which of many fail", field="scenario")
        plan = make_plan(sources, **options)
        self.seed, self.scenario = plan.seed, plan.scenarios[0]
        usual = self.scenario.usual
        self.ranges = {name: it for name, it in self.scenario.ranges.items() if it.varies and name in usual.parameters}
        self._fixed_draws = set(usual.draws)
        ways = [CRASH, *self.scenario.labels]
        # To miss an expectation that asks only for a share of the episodes is no failure, unless the user says so.
        strict = [0, *(at for at, it in enumerate(usual.expectations, 1) if it.share == 1)]
        chosen = strict if failure is None else [_position(failure, ways)]
        # A crash has two margins, and so counts as two ways.
        chosen = [0] * (0 in chosen) + [at + 1 for at in chosen]
        self.ways = [[*CRASH_MARGINS, *self.scenario.labels][at] for at in chosen]
        self.runner = Runner([plan], partial(_sample, chosen), workers=workers, scheduler=scheduler, progress=progress)
        self._replicates = 0

    def __enter__(self) -> Self:
        self.runner.__enter__()
        return self

    def __exit__(self, *raised: Any) -> None:
        self.runner.__exit__(*raised)

    def new_case(self, parameters: Mapping[str, Any], draws: Mapping[str, float] = {}) -> Case:
        """With a replicate that no other case has had."""
        self._replicates += 1
        return Case(self._replicates - 1, parameters, draws)

    def parameters_at(self, scores: Sequence[float]) -> dict[str, Any]:
        """The value of each of `ranges` at a standard normal score.

        Far out in a tail it may be one that the scenario refuses, such as a negative gap. It is then drawn in.
        """
        values = {name: it.at(quantile_at(z)) for (name, it), z in zip(self.ranges.items(), scores, strict=True)}
        if any(
            abs(z) > CHECKED_DEVIATIONS and not it.bounded for it, z in zip(self.ranges.values(), scores, strict=True)
        ):
            try:
                self.scenario.script(self.scenario.parameters() | values)
            except InputError:
                return self.parameters_at([min(max(z, -CHECKED_DEVIATIONS), CHECKED_DEVIATIONS) for z in scores])
        return values

    def steerable_draws(self, samples: Iterable[Sample]) -> list[str]:
        """The names that these episodes drew most often, but for those that the user has fixed."""
        counts = Counter(name for sample in samples for name in sample.draws if name not in self._fixed_draws)
        return [name for name, _ in counts.most_common(MOST_DRAWS)]

    def run(self, cases: Sequence[Case]) -> Iterator[Sample]:
        """Raises EpisodeError for an episode that could not go on, since that neither failed nor passed."""
        trials = (Trial(0, case.replicate, parameters=case.parameters, draws=case.draws) for case in cases)
        for sample, case in zip(self.runner.run(trials), cases, strict=True):
            if sample.error:
                raise EpisodeError(f"{sample.error} (in replicate {case.replicate}, with {case.settings})")
            yield sample


def quantile_at(score: float) -> float:
    """Never 0 or 1, which no draw may be."""
    return quantile_of(min(max(score, -8), 8))


def _position(failure: str | int, ways: list[str]) -> int:
    if failure in ways:
        return ways.index(str(failure))
    if str(failure).isdecimal() and 0 < int(failure) < len(ways):
        return int(failure)
    problem = f"{unknown('failure', failure, ways)}. An expectation may also be given by its position, from 1"
    raise InputError(problem.replace("?.", "?"), field="failure")


def _sample(chosen: list[int], drive: Drive) -> Sample:
    drive.measures_margins = max(chosen) >= len(CRASH_MARGINS)
    result = to_the_end(drive)
    crashed, contact_s = result.outcome == CRASH, result.margins["time_to_contact_s"]
    margins = [1 - result.braking_needed if result.braking_needed else inf, inf if contact_s is None else contact_s]
    margins = [*([0.0, 0.0] if crashed else margins), *(result.expectation_margins or ())]
    reasons = [f"a crash, with a harm of {result.harm_kph:.1f} km/h" if crashed else ""] * len(CRASH_MARGINS)
    reasons += [f"{it.expectation}: {it.detail}" if it.status == "failed" else "" for it in result.verdicts]
    return Sample(
        [margins[at] for at in chosen],
        [bool(reasons[at]) for at in chosen],
        next((reasons[at] for at in chosen if reasons[at]), ""),
        {name: drawn for name, drawn in result.draws.items() if _repeat_of(name) <= MOST_REPEATS},
        result.error,
    )


def _repeat_of(name: str) -> int:
    last = name.rpartition(".")[2]
    return int(last) if last.isdecimal() else 1
