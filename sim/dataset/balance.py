"""Keeping a split balanced: which rows it is short of, and which scenario supplies them for the least work."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import sqrt
from random import Random

from sim.dataset.rows import reason_for_no_call
from sim.dataset.sources import Moment, Source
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
FLOOR = 0.007
"""The share of the rows that each Action and each reason for no call is given, however long the drives. From about
20,000 rows it grows only as their square root, since more rows of one rare situation teach little."""
MOST_WORK_ON_FLOORS = 0.5
MOST_NEED = 2.0
MOST_NEED_OF_A_REASON = 3.0
DRAWS_AT_ONCE = 40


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


@dataclass
class _Yield:
    source: Source
    work: float = 0.0
    episodes: int = 0
    kinds: Counter[Kind] = field(default_factory=Counter)


class Scheduler:
    """Tries each source once, and from then on those that have given the needed rows for the least work."""

    def __init__(self, sources: Sequence[Source], split: str, balance: Balance, random: Random) -> None:
        self._split, self._balance, self._random = split, balance, random
        self._yields = {source: _Yield(source) for source in sources if source.left(split)}
        self._queue = random.sample([*self._yields], len(self._yields))
        self._work = self._work_on_floors = 0.0

    def next(self) -> Source | None:
        """None when all sources are spent."""
        while self._queue or self._plan():
            if (source := self._queue.pop()).left(self._split):
                return source
        return None

    def learn(self, source: Source, duration_ms: int, seen: Counter[Kind], offered: Counter[Kind]) -> None:
        """`seen` are all the moments of an episode, and `offered` those that could be rows."""
        # About the milliseconds that an episode takes. A clock would make each build different.
        work = 0.5 + duration_ms / 400_000 + sum(0.1 if kind[0][0] == NO_CALL else 0.3 for kind in seen.elements())
        record = self._yields[source]
        record.work, record.episodes = record.work + work, record.episodes + 1
        record.kinds.update(offered)
        self._work += work

    def _plan(self) -> bool:
        records = [record for record in self._yields.values() if record.source.left(self._split)]
        if records:
            kinds = {kind for record in records for kind in record.kinds}
            worth = {kind: self._balance.worth(kind) for kind in kinds}
            # A source's share of the work grows with the square of what a unit of work has been worth.
            weights = [
                ((sum(worth[kind] * rows for kind, rows in it.kinds.items()) + 1) / it.work) ** 2
                * it.episodes
                / it.work
                for it in records
            ]
            draws = self._random.choices(records, weights, k=DRAWS_AT_ONCE)
            self._queue = [record.source for record in (*draws, *self._for_floors(records))]
        return bool(records)

    def _for_floors(self, records: list[_Yield]) -> list[_Yield]:
        floor = min(FLOOR * self._balance.rows, sqrt(self._balance.rows))
        strata = sorted({stratum for record in records for kind in record.kinds for stratum in kind})
        short = [it for it in strata if it[0] in ("action", NO_CALL) and self._balance.counts[it] < floor]
        chosen: list[_Yield] = []
        for stratum in sorted(short, key=self._balance.counts.__getitem__):
            rows = [sum(count for kind, count in it.kinds.items() if stratum in kind) for it in records]
            given, best = max(zip(rows, records, strict=True), key=lambda pair: pair[0] / pair[1].work)
            if given and best not in chosen and self._work_on_floors < MOST_WORK_ON_FLOORS * self._work:
                episodes = min(int((floor - self._balance.counts[stratum]) * best.episodes / given) + 1, DRAWS_AT_ONCE)
                chosen += [best] * episodes
                self._work_on_floors += episodes * best.work / best.episodes
        return chosen
