"""The strata of a dataset's rows, and which of them a split is short of."""

from collections import Counter

from sim.dataset.episodes import Moment
from sim.dataset.rows import reason_for_no_call
from sim.policy.rules import STAND_DOWN

Stratum = tuple[str, str]
"""A key of WEIGHTS, with the name of an Action, a rule or a reason for no call."""
Strata = tuple[Stratum, ...]
"""All the strata that one row counts in."""

NO_CALL = "no_call"
WEIGHTS = {"action": 1.0, "rule": 0.3, STAND_DOWN: 0.4, NO_CALL: 2.0}
"""How many rows a stratum should have, relative to an Action's."""
MOST_WITH_NO_CALL, MOST_WITH_NO_CALL_AND_TWINS = 0.4, 0.55
"""The greatest share with no call, twins aside. With twins it is higher, since a silent row's twin has a call."""
RARE = 0.2
"""A reason with less than this share of the rows with no call may go past that limit."""
MOST_NEED, MOST_NEED_OF_A_REASON = 2.0, 3.5
"""Caps on how much a scarce row is worth. Without them, all the time would go to what hardly ever happens."""


def strata_of(moment: Moment) -> Strata:
    if not moment.calls:
        return ((NO_CALL, reason_for_no_call(moment.explanation)),)
    strata = {(STAND_DOWN if call.cause == STAND_DOWN else "action", call.tool) for call in moment.calls}
    strata |= {("rule", str(call.cause)) for call in moment.calls if call.cause != STAND_DOWN}
    return tuple(sorted(strata))


class Balance:
    """How many rows one split has in each stratum, and so which rows it needs."""

    def __init__(self, most_with_no_call: float) -> None:
        self.rows = self.twins = self._with_no_call = 0
        self._most_with_no_call = most_with_no_call
        self.of_twins: Counter[Stratum] = Counter()
        """Twins count towards the floors, and not in the balance."""
        self.counts: Counter[Stratum] = Counter()
        self._weighted: dict[Stratum, float] = {}
        self._weighted_total = 0.0

    def add(self, strata: Strata) -> None:
        self.rows += 1
        self._with_no_call += strata[0][0] == NO_CALL
        for stratum in strata:
            self.counts[stratum] += 1
            self._weighted[stratum] = self.counts[stratum] / WEIGHTS[stratum[0]]
            self._weighted_total += 1 / WEIGHTS[stratum[0]]

    def add_twin(self, strata: Strata) -> None:
        self.rows += 1
        self.twins += 1
        self.of_twins.update(strata)

    def need(self, strata: Strata) -> float:
        """Above 1 if the emptiest of these strata is below the mean, and 0 if no such row may be added."""
        if strata[0][0] == NO_CALL and self._with_no_call >= self._most_with_no_call * (self.rows - self.twins) + 1:
            return MOST_NEED if self.counts[strata[0]] < RARE * self._with_no_call else 0.0
        mean = self._weighted_total / max(len(self._weighted), 1)
        return (mean + 1) / (min([self._weighted.get(stratum, 0.0) for stratum in strata]) + 1)

    def worth(self, strata: Strata) -> float:
        """What one more such row is worth simulating for. Rows with a common reason for no call come anyway."""
        if strata[0][0] == NO_CALL:
            return min(RARE * (self._with_no_call + 1) / (self.counts[strata[0]] + 1), MOST_NEED_OF_A_REASON) ** 2
        return min(self.need(strata), MOST_NEED) ** 2
