"""Which scenario to take the next episode from: one that gives the rows that a split needs, at a low cost."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf, sqrt
from random import Random

from sim.dataset.balance import NO_CALL, Balance, Strata
from sim.dataset.episodes import Source

FLOOR = 0.008
"""The least share of the rows for each Action and each reason for no call, however long its drives. From about
16,000 rows the floor is their square root, since more rows of one rare situation teach little."""
MOST_COST_ON_FLOORS = 0.3
ROUND, SHORTEST_ROUND, LONGEST_ROUND = 0.05, 40, 500
"""How many episodes are planned at once: a share of those so far, within limits."""
# Costs are estimates in milliseconds. To measure them would make each build different.
EPISODE_COST, SECOND_COST, ROW_COST, UNUSED_CALL_COST, UNUSED_NO_CALL_COST = 0.8, 0.015, 0.2, 0.3, 0.1
CHEAP = 25
"""Every split takes an episode of each source whose episodes cost less."""


@dataclass(eq=False)
class SourceStats:
    """What a source's episodes have cost and given so far."""

    source: Source
    episodes: int = 0
    cost: float = 0.0
    overhead: float = 0.0
    """The part of the cost that gave no row."""
    rows: Counter[Strata] = field(default_factory=Counter)


class Scheduler:
    """Tries each source once, and from then on prefers those that have given needed rows at the least cost."""

    def __init__(self, stats: Iterable[SourceStats], split: str, balance: Balance, random: Random) -> None:
        """The splits share the `stats` of simulated sources, so that each long drive is tried only once."""
        self._split, self._balance, self._random = split, balance, random
        self._stats = {
            it.source: it if left == inf else SourceStats(it.source) for it in stats if (left := it.source.left(split))
        }
        self._untried = random.sample([*self._stats], len(self._stats))
        self._queue: list[Source] = []
        self._cost = self._cost_on_floors = 0.0

    def next(self) -> Source | None:
        """The source to take an episode from, or None when all are spent."""
        while self._untried:
            stats = self._stats[self._untried.pop()]
            if not stats.episodes or stats.cost < CHEAP * stats.episodes:
                return stats.source
        while self._queue or self._plan_round():
            if (source := self._queue.pop()).left(self._split):
                return source
        return None

    def learn(self, source: Source, duration_ms: int, seen: Counter[Strata], usable: Counter[Strata]) -> None:
        """Count an episode. `seen` are all its moments, and `usable` those that could be rows."""
        unused = [UNUSED_NO_CALL_COST if it[0][0] == NO_CALL else UNUSED_CALL_COST for it in (seen - usable).elements()]
        overhead = EPISODE_COST + SECOND_COST * duration_ms / 1000 + sum(unused)
        cost, stats = overhead + ROW_COST * usable.total(), self._stats[source]
        stats.episodes += 1
        stats.cost += cost
        stats.overhead += overhead
        stats.rows.update(usable)
        self._cost += cost

    def _plan_round(self) -> bool:
        if not (unspent := [it for it in self._stats.values() if it.source.left(self._split)]):
            return False
        worth = {strata: self._balance.worth(strata) for strata in {key for it in unspent for key in it.rows}}
        # A source's share of the time grows with the square of what a unit of it has been worth.
        weights = [
            ((sum(worth[key] * rows for key, rows in it.rows.items()) + 1) / it.cost) ** 2 * it.episodes / it.cost
            for it in unspent
        ]
        size = min(max(int(ROUND * sum(it.episodes for it in unspent)), SHORTEST_ROUND), LONGEST_ROUND)
        for planned in (Counter(self._random.choices(unspent, weights, k=size)), self._for_floors(unspent, size)):
            self._queue += self._random.sample([it.source for it in planned.elements()], planned.total())
        return True

    def _for_floors(self, unspent: list[SourceStats], most: int) -> Counter[SourceStats]:
        """How many more episodes to take from the cheapest source of each stratum that is below the floor."""
        balance = self._balance
        floor, counts = min(FLOOR * balance.rows, sqrt(balance.rows)), balance.counts + balance.of_twins
        known = sorted({stratum for it in unspent for strata in it.rows for stratum in strata})
        short = [it for it in known if it[0] in ("action", NO_CALL) and counts[it] < floor]
        planned: Counter[SourceStats] = Counter()
        for stratum in sorted(short, key=counts.__getitem__):
            rows = [sum(count for strata, count in it.rows.items() if stratum in strata) for it in unspent]
            given, best = max(zip(rows, unspent, strict=True), key=lambda pair: pair[0] / pair[1].overhead)
            affordable = int((MOST_COST_ON_FLOORS * self._cost - self._cost_on_floors) * best.episodes / best.cost)
            if given and affordable < 1:
                break  # What is saved goes to the scarcest.
            if given and best not in planned:
                planned[best] = min(int((floor - counts[stratum]) * best.episodes / given) + 1, most, affordable)
                self._cost_on_floors += planned[best] * best.cost / best.episodes
        return planned
