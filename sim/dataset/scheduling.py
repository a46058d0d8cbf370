"""Which scenario to take episodes from next: the one that supplies what a split is short of for the least work."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import sqrt
from random import Random

from sim.dataset.balance import NO_CALL, Balance, Kind
from sim.dataset.sources import Source

FLOOR = 0.008
"""The share of the rows that each Action and each reason for no call is given, however long the drives. From about
16,000 rows it grows only as their square root, since more rows of one rare situation teach little."""
MOST_WORK_ON_FLOORS = 0.5
ROUND = 0.05
"""How many episodes are planned at once, as a share of those so far."""
SHORTEST_ROUND, LONGEST_ROUND = 40, 500
BATCH = 0.005
"""How many episodes of one source come in a row, as such a share. Batches are quicker, but make a small split lumpy."""
LONGEST_BATCH = 25

# About the milliseconds that each takes. A clock would make each build different.
WORK_OF_AN_EPISODE, WORK_OF_A_SECOND = 0.5, 0.0027
WORK_OF_A_ROW, WORK_OF_A_CALL, WORK_OF_A_LOOK = 0.2, 0.3, 0.1


@dataclass(eq=False)
class _Yield:
    source: Source
    work: float = 0.0
    overhead: float = 0.0
    """The work that gave no row."""
    episodes: int = 0
    kinds: Counter[Kind] = field(default_factory=Counter)


class Scheduler:
    """Tries each source once, and from then on those that have given the needed rows for the least work."""

    def __init__(self, sources: Sequence[Source], split: str, balance: Balance, random: Random) -> None:
        self._split, self._balance, self._random = split, balance, random
        self._yields = {source: _Yield(source) for source in sources if source.left(split)}
        self._queue = [(source, 1) for source in random.sample([*self._yields], len(self._yields))]
        self._work = self._work_on_floors = 0.0

    def next(self) -> tuple[Source, int] | None:
        """A source and how many episodes to take of it at most, or None when all are spent."""
        while self._queue or self._plan():
            source, count = self._queue.pop()
            if source.left(self._split):
                return source, count
        return None

    def learn(self, source: Source, duration_ms: int, seen: Counter[Kind], offered: Counter[Kind]) -> None:
        """`seen` are all the moments of an episode, and `offered` those that could be rows."""
        unused = sum(WORK_OF_A_LOOK if it[0][0] == NO_CALL else WORK_OF_A_CALL for it in (seen - offered).elements())
        overhead = WORK_OF_AN_EPISODE + WORK_OF_A_SECOND * duration_ms / 1000 + unused
        work, record = overhead + WORK_OF_A_ROW * offered.total(), self._yields[source]
        record.work += work
        record.overhead += overhead
        record.episodes += 1
        record.kinds.update(offered)
        self._work += work

    def _plan(self) -> bool:
        if not (records := [record for record in self._yields.values() if record.source.left(self._split)]):
            return False
        worth = {kind: self._balance.worth(kind) for kind in {kind for record in records for kind in record.kinds}}
        # A source's share of the work grows with the square of what a unit of work has been worth.
        weights = [
            ((sum(worth[kind] * rows for kind, rows in it.kinds.items()) + 1) / it.work) ** 2 * it.episodes / it.work
            for it in records
        ]
        so_far = sum(record.episodes for record in records)
        size = min(max(int(ROUND * so_far), SHORTEST_ROUND), LONGEST_ROUND)
        longest = min(int(BATCH * so_far) + 1, LONGEST_BATCH)
        for planned in (Counter(self._random.choices(records, weights, k=size)), self._for_floors(records, size)):
            batches = [
                (record.source, min(count - taken, longest))
                for record, count in planned.items()
                for taken in range(0, count, longest)
            ]
            self._queue += self._random.sample(batches, len(batches))
        return True

    def _for_floors(self, records: list[_Yield], most: int) -> dict[_Yield, int]:
        """How many more episodes to take of the cheapest source of each stratum that is short."""
        floor, counts = min(FLOOR * self._balance.rows, sqrt(self._balance.rows)), self._balance.counts
        strata = sorted({stratum for record in records for kind in record.kinds for stratum in kind})
        short = [it for it in strata if it[0] in ("action", NO_CALL) and counts[it] < floor]
        chosen: dict[_Yield, int] = {}
        for stratum in sorted(short, key=counts.__getitem__):
            rows = [sum(count for kind, count in it.kinds.items() if stratum in kind) for it in records]
            given, best = max(zip(rows, records, strict=True), key=lambda pair: pair[0] / pair[1].overhead)
            if given and best not in chosen and self._work_on_floors < MOST_WORK_ON_FLOORS * self._work:
                chosen[best] = min(int((floor - counts[stratum]) * best.episodes / given) + 1, most)
                self._work_on_floors += chosen[best] * best.work / best.episodes
        return chosen
