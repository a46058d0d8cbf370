"""How likely a rare failure is, by importance sampling that the cross-entropy method aims.

Each parameter and named draw is a standard normal score. Episodes are drawn from a mixture of such bells, shifted
toward failure, and each failure is weighted by how much likelier it has been made.
"""

from dataclasses import asdict, dataclass
from math import exp, inf, nan, sqrt
from typing import Any, NamedTuple

import numpy as np

from sim.analysis.comparison import share_interval, student_t
from sim.drive import Progress
from sim.engine.plan import ScenarioSource
from sim.runtime.randomness import normal_at
from sim.studies.failures import MOST_EPISODES, Sample, Subject, quantile_at
from sim.studies.influence import Influence
from sim.studies.interruption import keeping
from sim.studies.mixture import Floats, Mixture, effective_count, fit
from sim.sweeps.pools import checked_count

FEWEST_EPISODES = 100
STAGES, AIMING_STAGES, MOST_IN_A_STAGE = 20, 8, 2000
"""The first stages only aim. Each later one is measured too, and is unbiased whatever the earlier ones showed."""
COMMON = 0.1
"""If this share of the first stage fails, there is no need to aim."""
WIDE = 2.0
"""The second stage is spread so much wider, to come upon causes that no margin leads to."""
ELITE, FEWEST_TO_AIM_AT = 0.1, 5
"""The share of a stage, nearest to failing, at which the next is aimed."""
DEFENSIVE, AT_FAILURES, AT_FLANK, AT_STRAYS, AT_MISSES = 0.1, 0.45, 0.25, 0.1, 0.1
"""How episodes are shared out. The first are drawn as they truly are, so no weight can be above 10."""
FLANK_REACH, FLANK_SPREAD = 0.7, 1.2
"""Failures near the usual scores weigh most, and the fit seldom draws them. So a wider copy lies part of the way."""
STRAYS, TELLING = 3, 2.5
"""The failures that the fit covers worst get a bell each. It keeps a score with no known influence if that large."""
FEWEST_FAILURES, LARGEST_SHARE = 20, 0.2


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
        size = min(episodes // STAGES, MOST_IN_A_STAGE)
        while left := episodes - subject.runner.done:
            estimator.run_stage(min(size, left))
    return estimator.result(complete=True)


class _Drawn(NamedTuple):
    scores: list[float]
    """Of the parameters."""
    sample: Sample


class _Estimator:
    """The columns of its tables of scores are the subject's ranges, and then the draws that it has met."""

    def __init__(self, subject: Subject) -> None:
        self._subject, self._random = subject, np.random.default_rng(subject.seed)
        self._draws: list[str] = []
        self._mixtures = [Mixture.around(np.zeros((1, len(subject.ranges))))]
        """Each stage's, up to the last that was aimed anew."""
        self._failures: list[_Drawn] = []
        self._typical: dict[str, float] = {}
        self._influence = Influence()
        self._is_common = False
        self._episodes = self._measured = 0
        self._weights: list[float] = []
        """Of the failures among the measured episodes."""

    def run_stage(self, size: int) -> None:
        mixture, stage = self._mixtures[-1], len(self._mixtures)
        drawn, bells = self._draw(mixture, size)
        self._episodes += size
        failures = [it for it in drawn if any(it.sample.failed)]
        self._is_common |= stage == 1 and len(failures) >= COMMON * size
        if self._is_common or stage > AIMING_STAGES:
            self._measured += size
            self._weights += (1 / mixture.ratio(self._scores(failures))).tolist()
        if not self._is_common and stage < STAGES:
            self._failures += failures
            if stage <= AIMING_STAGES:
                met = self._subject.steerable_draws(it.sample for it in drawn)
                self._draws += [name for name in met if name not in self._draws]
            self._influence.learn(self._scores(drawn), bells, [it.sample for it in drawn])
            self._mixtures.append(self._standard(WIDE) if stage == 1 else self._aimed(drawn))

    def _standard(self, spread: float = 1.0) -> Mixture:
        return Mixture.around(np.zeros((1, len(self._subject.ranges) + len(self._draws))), spread)

    def _draw(self, mixture: Mixture, count: int) -> tuple[list[_Drawn], Mixture]:
        subject, first = self._subject, len(self._subject.ranges)
        altered = [(self._draws[at - first], at) for at in mixture.altered if at >= first]
        table, bells = mixture.sample(count, self._random)
        scores = table.tolist()
        cases = [
            subject.new_case(subject.parameters_at(it[:first]), {name: quantile_at(it[at]) for name, at in altered})
            for it in scores
        ]
        return [_Drawn(it[:first], sample) for sample, it in zip(subject.run(cases), scores, strict=True)], bells

    def _scores(self, drawn: list[_Drawn]) -> Floats:
        """A draw that an episode never came to is NaN. It has no bearing on the outcome, nor on the weight."""
        rows = [
            [*scores, *(normal_at(sample.draws[it]) if it in sample.draws else nan for it in self._draws)]
            for scores, sample in drawn
        ]
        return np.reshape(rows, (len(drawn), len(self._subject.ranges) + len(self._draws)))

    def _aimed(self, latest: list[_Drawn]) -> Mixture:
        parts = [(self._standard(), DEFENSIVE)]
        if self._failures:
            scores = self._scores(self._failures)
            weights = 1 / np.mean([it.ratio(scores) for it in self._mixtures], axis=0)
            typical = (weights @ np.nan_to_num(scores) / weights.sum() * self._influence.columns).tolist()
            self._typical = dict(zip(self._names(), typical, strict=True))
            if len(scores) >= FEWEST_TO_AIM_AT:
                fitted = self._fit(scores, weights)
                spreads = np.where(self._influence.columns, FLANK_SPREAD, np.ones_like(fitted.spreads))
                flank = Mixture(FLANK_REACH * fitted.means, spreads, fitted.shares)
                parts += [(fitted, AT_FAILURES), (flank, AT_FLANK)]
            strays = np.nan_to_num(scores[np.argsort(Mixture.blend(parts).ratio(scores) / weights)[:STRAYS]])
            parts.append(
                (Mixture.around(strays.clip(-3, 3) * ((abs(strays) > TELLING) | self._influence.columns)), AT_STRAYS)
            )
        if misses := self._near_misses(latest):
            share = AT_MISSES if len(self._failures) >= FEWEST_FAILURES else 1 - DEFENSIVE
            parts.append((Mixture.blend([(it, 1) for it in misses]), share))
        return Mixture.blend(parts)

    def _near_misses(self, latest: list[_Drawn]) -> list[Mixture]:
        """For each way that seldom fails yet. They have no weights, which would hold the aim back short of failure."""
        margins, failed = np.array([it.sample.margins for it in latest]), np.array([it.sample.failed for it in latest])
        found = []
        for margin, fails in zip(np.where(failed, -inf, margins).T, failed.T, strict=True):
            level = np.quantile(margin, ELITE, method="higher")
            is_flat = level == inf or np.mean(margin <= level) > 0.5
            nearest = [latest[at] for at in np.flatnonzero(margin < level if is_flat else margin <= level)]
            if fails.mean() < ELITE and len(nearest) >= FEWEST_TO_AIM_AT:
                found.append(self._fit(self._scores(nearest), np.ones(len(nearest))))
        return found

    def _fit(self, scores: Floats, weights: Floats) -> Mixture:
        columns = self._influence.columns
        return fit(scores[:, columns], weights, self._random).placed(columns)

    def _names(self) -> list[str]:
        return [*self._subject.ranges, *(f"draws.{name}" for name in self._draws)]

    def result(self, complete: bool) -> Estimate:
        subject, weights, count = self._subject, np.array(self._weights), self._measured
        probability = min(float(weights.sum()) / count, 1.0) if count else None
        largest = float(weights.max() / weights.sum()) if len(weights) else None
        low = high = plain = refusal = None
        if self._is_common:
            (low, high), plain = share_interval(len(weights), count), count
        elif not (probability and largest) or len(weights) < FEWEST_FAILURES:
            refusal = f"{len(weights)} of the {count:,} measured episodes failed, and it takes {FEWEST_FAILURES}"
        elif largest > LARGEST_SHARE:
            refusal = f"one episode carries {largest:.0%} of the estimate, so others like it may have been missed"
        else:
            # The estimate is skewed to the right, so the interval is that of its logarithm.
            error = sqrt(max(1 / effective_count(weights) - 1 / count, 1 / count**2))
            # The error itself rests on the few largest weights, which Satterthwaite's degrees of freedom allow for.
            factor = exp(student_t(round(2 * effective_count(weights**2))) * error)
            low, high = probability / factor, min(probability * factor, 1)
            plain = round((1 - probability) / probability / error**2)
        shifts = {} if refusal else self._typical
        named = sorted((name for name, shift in shifts.items() if abs(shift) > 0.5), key=lambda it: -abs(shifts[it]))
        return Estimate(
            scenario=subject.scenario.name,
            seed=subject.seed,
            probability=probability,
            low=low,
            high=high,
            refusal=refusal,
            episodes=self._episodes,
            failures=len(weights),
            largest_share=largest,
            plain_episodes=plain,
            drivers={name: round(quantile_at(shifts[name]), 4) for name in named},
            complete=complete,
        )
