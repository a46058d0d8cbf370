"""How likely a rare failure is, by importance sampling that the cross-entropy method aims.

Each parameter and named draw is a standard normal score. Episodes are drawn from a mixture of such bells, shifted
toward failure, and each failure is weighted by how much likelier it has been made.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from math import exp, inf, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.analysis.comparison import CONFIDENCE, share_interval
from sim.drive import Progress
from sim.engine.plan import ScenarioSource
from sim.runtime.randomness import normal_at
from sim.studies.failures import MOST_EPISODES, Sample, Subject, quantile_at
from sim.studies.interruption import keeping
from sim.studies.mixture import Mixture, effective_count, fit
from sim.sweeps.pools import checked_count

Floats = NDArray[np.float64]

FEWEST_EPISODES = 100
STAGES, MOST_IN_A_STAGE = 5, 2000
"""Each stage of aiming takes a tenth of the episodes, up to this many. The estimate comes from the rest alone."""
ELITE = 0.1
"""The share of a stage, nearest to failing, at which the next is aimed."""
DEFENSIVE = 0.1
"""The share of episodes that are drawn as they truly are. No weight can then be above its inverse."""
FEWEST_FAILURES, LARGEST_SHARE = 20, 0.2
ROUND = 10_000
"""Episodes are weighed so many at a time, which keeps memory flat."""


@dataclass(frozen=True)
class Estimate:
    """`to_dict()` is what `sim estimate --json` prints."""

    scenario: str
    seed: int
    probability: float | None
    """That one episode fails. None if it was stopped while it still aimed."""
    low: float | None
    high: float | None
    """The 95% interval, unless that is refused."""
    refusal: str | None
    episodes: int
    failures: int
    """Among the episodes that the estimate is from. They were made likelier, so this is no rate."""
    largest_share: float | None
    """Of the estimate, that comes from one episode."""
    plain_episodes: int | None
    """How many episodes drawn at random would give as narrow an interval."""
    drivers: dict[str, float]
    """The parameters and draws that differ most in failures, each with its typical quantile there."""
    complete: bool

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def estimate(
    scenario: ScenarioSource,
    *,
    episodes: int = 5000,
    failure: str | int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Estimate:
    """The probability that an episode fails, where its parameters are as likely as their ranges say.

    A failure is a crash or a failed expectation, unless `failure` names one of them. The other options are those of
    `sim.sweep`. Ctrl-C raises `sim.Interrupted`, whose `result` is from the episodes so far.
    """
    episodes = checked_count(episodes, "episodes", MOST_EPISODES, least=FEWEST_EPISODES)
    subject = Subject(scenario, failure, workers, scheduler, progress, options)
    subject.runner.expected = episodes
    estimator = _Estimator(subject)
    with keeping(lambda: estimator.result(complete=False)), subject:
        estimator.aim(min(episodes // (2 * STAGES), MOST_IN_A_STAGE))
        while left := episodes - subject.runner.done:
            estimator.measure(min(left, ROUND))
    return estimator.result(complete=True)


class _Estimator:
    def __init__(self, subject: Subject) -> None:
        self._subject, self._random = subject, np.random.default_rng(subject.seed)
        self._draws: list[str] = []
        """The columns of a table of scores are the subject's ranges, and then these."""
        self._mixture = Mixture.unshifted(len(subject.ranges))
        self._measured = 0
        self._weights: list[float] = []
        """Of the failures among the measured episodes."""

    def aim(self, size: int) -> None:
        """Shift the mixture toward each way to fail, stage by stage. Every stage learns from all that came before."""
        drawn: list[tuple[list[float], Sample]] = []
        used: list[Mixture] = []
        for _ in range(STAGES):
            used.append(self._mixture)
            drawn += self._run(size)
            samples = [sample for _, sample in drawn]
            if len(used) == 1 and sum(any(it.failed) for it in samples) >= ELITE * size:
                self._measured, self._weights = size, [1.0 for it in samples if any(it.failed)]
                return  # It is not rare.
            self._draws += [it for it in self._subject.steerable_draws(samples[-size:]) if it not in self._draws]
            scores = self._scores(drawn)
            weights = 1 / np.mean([mixture.ratio(scores) for mixture in used], axis=0)
            self._mixture = self._aimed(samples, scores, weights, size)

    def _aimed(self, samples: list[Sample], scores: Floats, weights: Floats, size: int) -> Mixture:
        margins, failed = np.array([it.margins for it in samples]), np.array([it.failed for it in samples])
        parts = []
        for way in range(len(self._subject.ways)):
            margin = np.where(failed[:, way], -inf, np.maximum(margins[:, way], 0))
            elite = margin <= np.quantile(margin[-size:], ELITE, method="lower")
            if elite[-size:].mean() > 0.5 or margin[elite].max() == inf:  # The margin is flat there.
                elite = margin < margin[elite].max() if margin[elite].max() > -inf else elite
            if elite.sum() > 1:
                likelihood = weights[failed[:, way]].sum()
                parts.append((fit(scores[elite], weights[elite], self._random), likelihood))
        # A way that has not failed yet keeps a part of the episodes, since it may be the likeliest all the same.
        total = sum(likelihood for _, likelihood in parts)
        shares = [(it, 1 + (4 * len(parts) * likelihood / total if total else 0)) for it, likelihood in parts]
        return Mixture.blend(shares, DEFENSIVE) if parts else Mixture.unshifted(scores.shape[1])

    def measure(self, count: int) -> None:
        failures = []
        try:
            for scores, sample in self._run(count):
                self._measured += 1
                if any(sample.failed):
                    failures.append((scores, sample))
        finally:
            self._weights += (1 / self._mixture.ratio(self._scores(failures))).tolist() if failures else []

    def _run(self, count: int) -> Iterator[tuple[list[float], Sample]]:
        """New episodes from the mixture, each with its parameters' scores."""
        subject, first = self._subject, len(self._subject.ranges)
        shifted = [(name, at) for at, name in enumerate(self._draws, first) if self._mixture.means[:, at].any()]
        scores = self._mixture.sample(count, self._random).tolist()
        cases = [
            subject.new_case(subject.parameters_at(it[:first]), {name: quantile_at(it[at]) for name, at in shifted})
            for it in scores
        ]
        return zip((it[:first] for it in scores), subject.run(cases), strict=True)

    def _scores(self, drawn: list[tuple[list[float], Sample]]) -> Floats:
        """A draw that an episode never came to is NaN. It has no bearing on the outcome, nor on the weight."""
        rows = [
            [*scores, *(normal_at(sample.draws[it]) if it in sample.draws else np.nan for it in self._draws)]
            for scores, sample in drawn
        ]
        return np.array(rows, np.float64)

    def result(self, complete: bool) -> Estimate:
        subject, weights, count = self._subject, np.array(self._weights), self._measured
        probability = min(float(weights.sum()) / count, 1.0) if count else None
        largest = float(weights.max() / weights.sum()) if len(weights) else None
        low = high = plain = refusal = None
        if not (probability and largest) or len(weights) < FEWEST_FAILURES:
            refusal = f"{len(weights)} of the {count:,} measured episodes failed, and it takes {FEWEST_FAILURES}"
        elif largest > LARGEST_SHARE:
            refusal = f"one episode carries {largest:.0%} of the estimate, so others like it may have been missed"
        elif np.all(weights == 1):
            (low, high), plain = share_interval(len(weights), count), count
        else:
            # The estimate is skewed to the right, so the interval is that of its logarithm.
            error = sqrt(max(1 / effective_count(weights) - 1 / count, 1 / count**2))
            factor = exp(normal_at((1 + CONFIDENCE) / 2) * error)
            low, high = probability / factor, min(probability * factor, 1)
            plain = round((1 - probability) / probability / error**2)
        shifts = dict(zip([*subject.ranges, *(f"draws.{it}" for it in self._draws)], self._mixture.shift, strict=False))
        named = sorted((name for name, shift in shifts.items() if abs(shift) > 0.5), key=lambda it: -abs(shifts[it]))
        return Estimate(
            *(subject.scenario.name, subject.seed, probability, low, high, refusal, subject.runner.done),
            *(len(weights), largest, plain),
            drivers={name: round(quantile_at(shifts[name]), 4) for name in named if len(weights)},
            complete=complete,
        )
