"""Finding episodes that fail, by steering parameters and named draws toward a smaller margin."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import cycle
from math import inf
from typing import Any

import numpy as np
from cmaes import CMA

from sim.drive import Progress
from sim.engine.plan import ScenarioSource
from sim.runtime.randomness import normal_at
from sim.studies.failures import MOST_EPISODES, Case, Sample, Subject, quantile_at
from sim.studies.interruption import keeping
from sim.sweeps.pools import checked_count

FIRST_EPISODES = 24
"""These are drawn at random. They show which draws there are, and which margins move."""
POPULATION = 16
PATIENCE = 8
"""After so many generations that came no nearer, the search begins again, on the next way to fail."""
FIRST_STEP, FARTHEST = 1.5, 3.5
"""In standard deviations. No single value is sought that is rarer than about 1 in 4,000."""
REPEATS = 100


@dataclass
class Failure:
    case: Case
    reason: str
    found_after: int
    """How many episodes the search had run by then."""
    share_with_other_draws: float | None = None
    """How often the same parameters fail in `REPEATS` other replicates. None if the search was stopped before."""

    def to_dict(self) -> dict[str, Any]:
        figures = asdict(self)
        return {"reason": figures.pop("reason"), **figures.pop("case"), **figures}


@dataclass
class Search:
    """`to_dict()` is what `sim search --json` prints, less each failure's command."""

    scenario: str
    seed: int
    episodes: int = 0
    """Those of the search itself. To simplify and repeat its failures takes some more."""
    failures: list[Failure] = field(default_factory=list)
    least_margins: dict[str, float | None] = field(default_factory=dict)
    """For each way to fail, the nearest that any episode came. None where there was no margin to steer by."""
    complete: bool = False

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"failures": [failure.to_dict() for failure in self.failures]}


def search(
    scenario: ScenarioSource,
    *,
    episodes: int = 2000,
    failures: int = 3,
    failure: str | int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Search:
    """Look for `failures` failing episodes, in at most `episodes`.

    A failure is a crash or a failed expectation, unless `failure` names one of them. The other options are those of
    `sim.sweep`. Ctrl-C raises `sim.Interrupted`, whose `result` has the failures so far.
    """
    episodes, wanted = checked_count(episodes, "episodes", MOST_EPISODES), checked_count(failures, "failures", 1000)
    subject = Subject(scenario, failure, workers, scheduler, progress, options)
    found = Search(subject.scenario.name, subject.seed, least_margins=dict.fromkeys(subject.ways))
    subject.runner.expected = episodes
    with keeping(lambda: found), subject:
        for each in _Searcher(subject, found, episodes).failures():
            found.failures.append(each)
            _examine(subject, each)
            if len(found.failures) == wanted:
                break
    found.complete = True
    return found


class _Searcher:
    def __init__(self, subject: Subject, found: Search, episodes: int) -> None:
        self._subject, self._found, self._episodes = subject, found, episodes
        self._random = np.random.default_rng(subject.seed)
        self._latest: list[Sample] = []

    def failures(self) -> Iterator[Failure]:
        """Until the episodes are spent. Each descent begins anew and gives one at most, so that they differ."""
        while self._found.episodes < self._episodes:
            scores = self._random.standard_normal((FIRST_EPISODES, len(self._subject.ranges)))
            yield from self._try([self._subject.new_case(self._subject.parameters_at(it)) for it in scores])
            if ways := self._promising_ways():
                break
        else:
            return
        for way in cycle(ways):
            if self._found.episodes == self._episodes:
                return
            yield from self._descend(way)

    def _promising_ways(self) -> list[int]:
        """Those whose margin moves, by how many of its standard deviations it is from failing."""
        distances = {}
        for way, margins in enumerate(np.array([sample.margins for sample in self._latest]).T):
            if len(finite := margins[np.isfinite(margins)]) and np.any(margins != margins[0]):
                distances[way] = finite.mean() / finite.std() if finite.std() else inf
        return sorted(distances, key=distances.__getitem__)

    def _descend(self, way: int) -> Iterator[Failure]:
        subject, count = self._subject, len(self._subject.ranges)
        draws = subject.steerable_draws(self._latest)
        size = max(count + len(draws), 2)  # CMA-ES needs two dimensions.
        strategy = CMA(np.zeros(size), FIRST_STEP, seed=self._random.integers(2**32), population_size=POPULATION)
        least, stalled = inf, 0
        while stalled < PATIENCE:
            asked, cases = [strategy.ask() for _ in range(POPULATION)], []
            for scores in np.clip(asked, -FARTHEST, FARTHEST).tolist():
                drawn = {name: round(quantile_at(z), 4) for name, z in zip(draws, scores[count:], strict=False)}
                cases.append(subject.new_case(subject.parameters_at(scores[:count]), drawn))
            yield from (failures := self._try(cases))[:1]
            if failures or self._found.episodes == self._episodes:
                return
            margins = [sample.margins[way] for sample in self._latest]
            strategy.tell(list(zip(asked, margins, strict=True)))
            least, stalled = min(least, *margins), 0 if min(margins) < least else stalled + 1

    def _try(self, cases: list[Case]) -> list[Failure]:
        found, cases = self._found, cases[: self._episodes - self._found.episodes]
        self._latest, failures = list(self._subject.run(cases)), []
        for case, sample in zip(cases, self._latest, strict=True):
            found.episodes += 1
            for (way, least), margin in zip(found.least_margins.items(), sample.margins, strict=True):
                if abs(margin) < inf and (least is None or margin < least):
                    found.least_margins[way] = margin
            if sample.reason:
                used = {name: drawn for name, drawn in case.draws.items() if name in sample.draws}
                failures.append(Failure(replace(case, draws=used), sample.reason, found.episodes))
        return failures


def _examine(subject: Subject, failure: Failure) -> None:
    """Leave to chance each draw that the failure does not need, the most usual first. Then try other replicates."""
    for name, _ in sorted(failure.case.draws.items(), key=lambda it: abs(normal_at(it[1]))):
        simpler = replace(failure.case, draws={key: it for key, it in failure.case.draws.items() if key != name})
        (sample,) = subject.run([simpler])
        if sample.reason:
            failure.case, failure.reason = simpler, sample.reason
    others = subject.run([subject.new_case(failure.case.parameters) for _ in range(REPEATS)])
    failure.share_with_other_draws = sum(bool(sample.reason) for sample in others) / REPEATS
