"""Which episodes to take next, which of their moments become rows, and in which split."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil, inf, sqrt
from random import Random

from sim.dataset.manifest import SPLITS
from sim.dataset.prompt import Prompter
from sim.dataset.rows import Origin, Row, RowCounts, prompt_key, readings_key, reason_for_no_call
from sim.dataset.sources.drive import Drive, Moment, Source
from sim.policy.rules import STAND_DOWN
from sim.runtime.randomness import stream_key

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
        return ((NO_CALL, reason_for_no_call(moment.explanation)),)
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


EVALUATION_SHARE = 0.1
"""Of the rows, for validation and again for the test."""
MOST_SHARED = 0.1
"""The share of an evaluation split whose decisive readings may equal a training row's. Some rules read only enums
and booleans, and with none allowed their Actions could never be tested."""
HEAD_START = 0.25
"""The share of the training rows that is chosen before the other splits, where episodes do not run out."""
SHORTEST_HEAD_START = 4000
"""In rows. After fewer, the other splits could take the only readings that some rule has."""
ALIKE_IN_AN_EPISODE = 3
ONE_MORE_ALIKE_EVERY_MS = 300_000
MOST_FROM_AN_EPISODE = 0.02
"""As a share of the split, so that one long drive cannot fill a small one."""
PATIENCE = 200
"""A split is given up when this many simulated episodes in a row bring fewer than FEWEST_ROWS."""
FEWEST_ROWS = 20


class RowSelector:
    """Each split keeps clear of the decisive readings that another has.

    Training goes first, so that the common ones are its own. It also goes last, since by its end few would be left.
    """

    def __init__(self, sources: Sequence[Source], prompters: Mapping[str, Sequence[Prompter]], seed: int) -> None:
        """`prompters` are by language: one for each way of taking turns."""
        self._sources, self._prompters, self._random = sources, prompters, Random(stream_key("rows", seed))
        self.balances = {split: Balance() for split in SPLITS}
        self.episodes: dict[str, set[str]] = {split: set() for split in SPLITS}
        self.shared: Counter[str] = Counter()
        self.left_out: Counter[str] = Counter()
        """Moments by the reason why they could not be rows."""
        self.counts = RowCounts()
        self._schedulers = {split: Scheduler(sources, split, self.balances[split], self._random) for split in SPLITS}
        self._prompts: set[bytes] = set()
        self._in_training: dict[bytes, bool] = {}
        """By decisive readings: whether the first row that had them is a training row."""

    @property
    def rows(self) -> int:
        return sum(balance.rows for balance in self.balances.values())

    def choose(self, rows: int | None, write: Callable[[str, Row], None]) -> None:
        """Up to `rows` rows or, with None, every decision."""
        quotas = dict.fromkeys(SPLITS, inf)
        if rows is not None:
            each = max(round(rows * EVALUATION_SHARE), int(rows >= len(SPLITS)))
            quotas = {split: each if self._left(split) else 0 for split in SPLITS[1:]}
            quotas = {"train": rows - sum(quotas.values()), **quotas}
            if self._left("train") == inf:
                quotas["train"] = max(ceil(quotas["train"] * HEAD_START), min(quotas["train"], SHORTEST_HEAD_START))
        for split, quota in quotas.items():
            self._fill(split, quota, write)
        if rows is not None and self.balances["train"].rows == quotas["train"]:
            self._fill("train", quotas["train"] + rows - self.rows, write)

    def _left(self, split: str) -> float:
        return sum(source.left(split) for source in self._sources)

    def _fill(self, split: str, quota: float, write: Callable[[str, Row], None]) -> None:
        balance, scheduler = self.balances[split], self._schedulers[split]
        history = deque([balance.rows], maxlen=PATIENCE)
        while balance.rows < quota and (planned := scheduler.next()):
            source, count = planned
            for drive in source.drives(split, count):
                for row in self._rows_of(drive, source, split, quota):
                    write(split, row)
                history.append(balance.rows)
                if balance.rows >= quota:
                    return
            if len(history) == PATIENCE and balance.rows - history[0] < FEWEST_ROWS and self._left(split) == inf:
                return

    def _rows_of(self, drive: Drive, source: Source, split: str, quota: float) -> Iterator[Row]:
        balance = self.balances[split]
        # Recordings run out, so each of their episodes has to give its share, whatever the balance.
        due = inf if quota == inf else max((quota - balance.rows) / (self._left(split) + 1), 1)
        enough, most = balance.rows + due, balance.rows + max(2 * due, quota * MOST_FROM_AN_EPISODE)
        seen: Counter[Kind] = Counter()
        offered: Counter[Kind] = Counter()
        for kind, moment in self._candidates(drive, balance, due, seen):
            if balance.rows >= quota:
                break
            if balance.rows < most and (balance.wants(kind) or (balance.rows < enough and balance.need(kind))):
                prompter = self._random.choice(self._prompters[drive.language])
                fitted, lacking = _fitted(moment, prompter)
                if lacking:
                    self.left_out[f"needs {min(lacking)}, which was not chosen"] += 1
                    continue
                if row := self._admit(split, source.scenario, drive, kind, fitted, prompter):
                    yield row
                elif all(balance.counts[stratum] for stratum in kind):
                    continue  # No reason to come back, unless the split has nothing like it.
            offered[kind] += 1
        self._schedulers[split].learn(source, drive.duration_ms, seen, offered)

    def _candidates(
        self, drive: Drive, balance: Balance, due: float, seen: Counter[Kind]
    ) -> Iterator[tuple[Kind, Moment]]:
        """A fair sample of each kind of the episode's moments, the most needed first."""
        if due == inf:
            yield from ((kind_of(moment), moment) for moment in drive.moments)
            return
        most = max(ALIKE_IN_AN_EPISODE + drive.duration_ms // ONE_MORE_ALIKE_EVERY_MS, due)
        samples: dict[Kind, list[Moment]] = {}
        for moment in drive.moments:
            seen[kind := kind_of(moment)] += 1
            if len(sample := samples.setdefault(kind, [])) < most:
                sample.append(moment)
            elif (at := self._random.randrange(seen[kind])) < len(sample):
                sample[at] = moment
        while samples:
            kind = max(samples, key=balance.need)
            sample = samples[kind]
            yield kind, sample.pop(self._random.randrange(len(sample)))
            if not sample:
                del samples[kind]

    def _admit(
        self, split: str, scenario: str, drive: Drive, kind: Kind, moment: Moment, prompter: Prompter
    ) -> Row | None:
        """The moment as a row, counted in, or None if it may not be one."""
        balance, explanation, training = self.balances[split], moment.explanation, split == "train"
        # Where a rule file tells the decisive readings, most refusals come before the cost of a prompt.
        prompt = None if explanation and explanation.decisive else prompter(moment.observation, explanation)
        readings = readings_key(prompt.shown if prompt else moment.observation, explanation)
        if shared := self._in_training.get(readings, training) != training:
            # The scarcer a kind is, the more of the allowance it may use.
            allowance = MOST_SHARED * min((balance.need(kind) - 1) / 4, 1)
            if training or self.shared[split] + 1 > allowance * (balance.rows + 1):
                self.left_out["repeats the decisive readings of another split"] += 1
                return None
        prompt = prompt or prompter(moment.observation, explanation)
        if (key := prompt_key(prompt.shown)) in self._prompts:
            self.left_out["repeats a prompt"] += 1
            return None
        self._in_training.setdefault(readings, training)
        self.shared[split] += shared
        self._prompts.add(key)
        self.episodes[split].add(drive.name)
        self.counts.add(prompt.shown, moment.calls, explanation)
        balance.add(kind)
        origin = Origin(f"{split}-{balance.rows}", scenario, drive.name, moment.t_ms, drive.language)
        reply = "" if moment.calls else prompter.wording.replies[reason_for_no_call(explanation)]
        return Row(origin, prompt, prompter.options.multi_turn, moment.calls, reply)


def _fitted(moment: Moment, prompter: Prompter) -> tuple[Moment, Collection[str]]:
    """The moment with its Explanation, and the tools that its label depends on and that the options rule out."""
    observation, names = moment.observation, prompter.readings.names
    if uncalled := [call.tool for call in moment.calls if call.tool not in prompter.actions.names]:
        return moment, uncalled
    if not prompter.explainer:
        return moment, observation.context.keys() - names
    explanation = moment.explanation or prompter.explainer.explain(observation)
    if lacking := explanation.readings.difference(names):
        # They may be lacking as long as they neither make a rule hold nor give another reason for no call.
        without = prompter.explainer.explain(narrowed := prompter.narrowed(observation))
        if without.holding == explanation.holding and reason_for_no_call(without) == reason_for_no_call(explanation):
            return moment._replace(observation=narrowed, explanation=without), ()
        lacking = lacking.intersection(explanation.decisive) or lacking
    return moment._replace(explanation=explanation), lacking
