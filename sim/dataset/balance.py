"""Keeping a split balanced: which rows it is short of."""

from collections import Counter

from sim.dataset.rows import reason_for_no_call
from sim.dataset.sources import Moment
from sim.policy.rules import STAND_DOWN

Stratum = tuple[str, str]
Kind = tuple[Stratum, ...]
"""All the strata that a row counts in."""

NO_CALL = "no_call"
WEIGHTS = {"action": 1.0, "rule": 0.3, STAND_DOWN: 0.4, NO_CALL: 2.0}
"""How many rows each stratum should have, against an Action's."""
SLACK = 3
"""A row is taken while one of its strata is under this many times the mean."""
MOST_WITH_NO_CALL = 0.4
RARE = 0.2
"""A reason with less than this share of the rows with no call may go past that limit."""
MOST_NEED, MOST_NEED_OF_A_REASON = 2.0, 3.5
"""Past these a scarcer row is worth no more, or all the work would go to what hardly ever happens."""


def kind_of(moment: Moment) -> Kind:
    if not moment.calls:
        return ((NO_CALL, reason_for_no_call(moment.focus)),)
    strata = {(STAND_DOWN if call.cause == STAND_DOWN else "action", call.tool) for call in moment.calls}
    strata |= {("rule", str(call.cause)) for call in moment.calls if call.cause != STAND_DOWN}
    return tuple(sorted(strata))


class Balance:
    """The rows of one split so far."""

    def __init__(self) -> None:
        self.rows = self._with_no_call = 0
        self.counts: Counter[Stratum] = Counter()
        self._fills: dict[Stratum, float] = {}
        self._total_fill = 0.0

    def add(self, kind: Kind) -> None:
        self.rows += 1
        self._with_no_call += kind[0][0] == NO_CALL
        for stratum in kind:
            self.counts[stratum] += 1
            self._fills[stratum] = self.counts[stratum] / WEIGHTS[stratum[0]]
            self._total_fill += 1 / WEIGHTS[stratum[0]]

    def need(self, kind: Kind) -> float:
        """Above 1 if the kind's emptiest stratum is below the mean, and 0 if no such row may be added."""
        if kind[0][0] == NO_CALL and self._with_no_call >= MOST_WITH_NO_CALL * self.rows + 1:
            rare = self.counts[kind[0]] < RARE * self._with_no_call
            return MOST_NEED if rare else 0.0
        mean = self._total_fill / max(len(self._fills), 1)
        return (mean + 1) / (min([self._fills.get(stratum, 0.0) for stratum in kind]) + 1)

    def wants(self, kind: Kind) -> bool:
        return self.need(kind) * SLACK >= 1

    def worth(self, kind: Kind) -> float:
        """What one more such row is worth simulating for. Those of a common reason for no call come anyway."""
        if kind[0][0] == NO_CALL:
            return min(RARE * (self._with_no_call + 1) / (self.counts[kind[0]] + 1), MOST_NEED_OF_A_REASON) ** 2
        return min(self.need(kind), MOST_NEED) ** 2
