"""Whether a policy is worse than its baseline: a sign test on pairs of episodes, which may be looked at at any time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import exp, log
from typing import NamedTuple

import numpy as np

from sim.analysis.expectations import Verdict
from sim.analysis.lead_time import LONGEST_LEAD_S
from sim.files.durations import HOUR_MS

FALSE_ALARM_CHANCE = 0.05
"""Of calling an equally good policy worse, over all scenarios, measures and rounds together."""


class Measure(NamedTuple):
    kind: str
    """`figure`, `expectation`, `rule` or `intervention`."""
    name: str


CRASHES, HARM, LEAD, NUISANCE = (Measure("figure", it) for it in ("crashes", "harm_kph", "lead_s", "nuisance_per_h"))
TOLERANCES = {HARM: 0.1, LEAD: 0.1, NUISANCE: 0.1}
"""Assumed: the mean must be worse by more than this to matter."""


class Score(NamedTuple):
    """What is kept of one episode."""

    duration_ms: int
    crashed: bool
    harm_kph: float
    interruptions: int
    lead_s: float | None
    verdicts: Mapping[Measure, Verdict]
    """Those that applied."""
    error: str | None
    timeouts: int

    def value(self, measure: Measure) -> float | None:
        """A check is 1 where it failed."""
        if measure.kind != "figure":
            return measure in self.verdicts and self.verdicts[measure].status == "failed"
        if measure == LEAD:
            return None if self.lead_s is None else min(self.lead_s, LONGEST_LEAD_S)
        if measure == NUISANCE:
            return self.interruptions * HOUR_MS / self.duration_ms
        return self.crashed if measure == CRASHES else self.harm_kph


class Pair(NamedTuple):
    scenario: str
    replicate: int
    policy: float
    baseline: float


@dataclass
class Test:
    """One measure in one scenario or, with no `scenario`, in all."""

    scenario: str | None
    measure: Measure
    pairs: list[Pair] = field(default_factory=list)

    def loss(self, pair: Pair) -> float:
        """By how much the policy did worse."""
        return (pair.baseline - pair.policy) if self.measure == LEAD else (pair.policy - pair.baseline)

    @property
    def counts(self) -> tuple[int, int]:
        """In how many pairs the policy did worse, and better."""
        losses = list(map(self.loss, self.pairs))
        return sum(it > 0 for it in losses), sum(it < 0 for it in losses)

    def evidence(self, sign: int = 1) -> float:
        """That the policy is worse or, with a `sign` of -1, better. It is 0 for a difference too small to matter."""
        if sign * sum(map(self.loss, self.pairs)) <= TOLERANCES.get(self.measure, 0) * len(self.pairs):
            return 0.0
        return e_value(*self.counts[::sign])


def tests_of(scenario: str, ordinary: bool, scores: Sequence[Score], baseline: Sequence[Score]) -> Iterator[Test]:
    """One for each measure that applied. A pair in which either side raised an error is left out."""
    sound = [(at, *two) for at, two in enumerate(zip(scores, baseline, strict=True)) if not any(it.error for it in two)]
    checks = dict.fromkeys(measure for _, *two in sound for score in two for measure in score.verdicts)
    for measure in (CRASHES, HARM, LEAD, *[NUISANCE] * ordinary, *checks):
        values = ((at, one.value(measure), other.value(measure)) for at, one, other in sound)
        if pairs := [
            Pair(scenario, at, one, other) for at, one, other in values if one is not None and other is not None
        ]:
            yield Test(scenario, measure, pairs)


def with_totals(tests: Sequence[Test]) -> list[Test]:
    """These tests, and one more for each measure that scenarios share, which finds a loss that is spread thin."""
    shared: dict[Measure, list[Test]] = {}
    for test in tests:
        if test.measure.kind != "expectation":
            shared.setdefault(test.measure, []).append(test)
    totals = (
        Test(None, it, [pair for test in own for pair in test.pairs]) for it, own in shared.items() if len(own) > 1
    )
    return [*tests, *totals]


def enough_evidence(tests: Sequence[Test]) -> float:
    """Bonferroni's threshold: each test has an equal part of the chance of a false alarm."""
    return max(len(tests), 1) / FALSE_ALARM_CHANCE


def e_value(worse: int, better: int) -> float:
    """How many times likelier these counts are if a pair's chance to be worse is anywhere above a half, than at a half.

    If it is a half or less, the chance that this ever reaches x, however long one goes on, is at most 1 / x (Ville's
    inequality). The integral over that chance comes to sum(C(n + 1, k) for k up to `worse`) / ((n + 1) C(n, worse)).
    """
    count, k = worse + better, np.arange(1, worse + 1)
    log_terms = np.append(0, np.cumsum(np.log((count + 2 - k) / k)))
    log_ways = float(np.log((count + 1 - k) / k).sum())
    return exp(min(float(np.logaddexp.reduce(log_terms)) - log(count + 1) - log_ways, 700))
