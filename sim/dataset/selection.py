"""Which episodes to take next, which of their moments become rows, and in which split.

This is stratified sampling. `Balance` knows which strata a split is short of, `Scheduler` picks the scenarios that
supply them most cheaply, and `RowSelector` takes rows from their episodes while it keeps the splits apart.
"""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import ceil, inf, sqrt
from random import Random

from sim.dataset.episodes import Moment, SampledEpisode, Source
from sim.dataset.manifest import SPLITS
from sim.dataset.prompt import Prompt, Prompter
from sim.dataset.rows import Origin, Row, RowCounts, digest, readings_key, reason_for_no_call
from sim.dataset.speech import Exchange, Speech
from sim.dataset.twins import TwinMaker
from sim.policy.rules import STAND_DOWN
from sim.runtime.randomness import stream_key
from sim.tools import to_json

Stratum = tuple[str, str]
"""A key of WEIGHTS, with the name of an Action, a rule or a reason for no call."""
Strata = tuple[Stratum, ...]
"""All the strata that one row counts in."""

NO_CALL = "no_call"
WEIGHTS = {"action": 1.0, "rule": 0.3, STAND_DOWN: 0.4, NO_CALL: 2.0}
"""How many rows a stratum should have, relative to an Action's."""
SLACK = 3
"""A row is wanted while one of its strata is under this many times the mean."""
MOST_WITH_NO_CALL, MOST_WITH_NO_CALL_AND_TWINS = 0.4, 0.55
"""Of the rows that are no twins. Most looks of a served model are silent, and their twins bring the calls."""
RARE = 0.2
"""A reason with less than this share of the rows with no call may go past that limit."""
MOST_NEED, MOST_NEED_OF_A_REASON = 2.0, 3.5
"""Past these a scarcer row is worth no more, or all the time would go to what hardly ever happens."""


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
class _SourceStats:
    """What a source's episodes have cost and given so far."""

    source: Source
    episodes: int = 0
    cost: float = 0.0
    overhead: float = 0.0
    """The part of the cost that gave no row."""
    rows: Counter[Strata] = field(default_factory=Counter)


class Scheduler:
    """Tries each source once, and from then on prefers those that have given needed rows at the least cost."""

    def __init__(self, stats: Iterable[_SourceStats], split: str, balance: Balance, random: Random) -> None:
        """The splits share the `stats` of simulated sources, so that each long drive is tried only once."""
        self._split, self._balance, self._random = split, balance, random
        self._stats = {
            it.source: it if left == inf else _SourceStats(it.source) for it in stats if (left := it.source.left(split))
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

    def _for_floors(self, unspent: list[_SourceStats], most: int) -> Counter[_SourceStats]:
        """How many more episodes to take from the cheapest source of each stratum that is below the floor."""
        balance = self._balance
        floor, counts = min(FLOOR * balance.rows, sqrt(balance.rows)), balance.counts + balance.of_twins
        known = sorted({stratum for it in unspent for strata in it.rows for stratum in strata})
        short = [it for it in known if it[0] in ("action", NO_CALL) and counts[it] < floor]
        planned: Counter[_SourceStats] = Counter()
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


EVALUATION_SHARE = 0.1
"""The share of the rows for validation, and again for the test."""
MOST_SHARED = 0.1
"""The share of an evaluation split whose decisive readings may equal a training row's. Some rules read only enums
and booleans, and with none allowed their Actions could never be tested."""
TWINS_ALLOWANCE = 0.6
"""How much of that share twins may use."""
HEAD_START, SHORTEST_HEAD_START = 0.25, 4000
"""The share and the least number of training rows that are selected before the other splits. After fewer, those
could take the only readings that some rule has."""
ALIKE_IN_AN_EPISODE, ONE_MORE_ALIKE_EVERY_MS = 4, 120_000
MOST_FROM_AN_EPISODE = 0.02
"""As a share of the split, so that one long drive cannot fill a small one."""
PATIENCE, FEWEST_ROWS = 200, 20
"""A split is given up when PATIENCE simulated episodes in a row bring fewer than FEWEST_ROWS."""

HIDDEN = "has the prompt of a row with the other answer"


class RowSelector:
    """Fills the splits so that each is balanced, and keeps clear of the decisive readings that another has.

    Training goes first, so that the common readings are its own. It also goes last, since by its end few would be left.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        prompters: Mapping[str, Sequence[Prompter]],
        seed: int,
        twins: bool = True,
        speech: tuple[Speech, float] | None = None,
    ) -> None:
        """`prompters` gives, for each language, those among which each row draws. `speech` comes with its share."""
        self._sources, self._prompters, self._random = sources, prompters, Random(stream_key("rows", seed))
        self.balances = {
            split: Balance(MOST_WITH_NO_CALL_AND_TWINS if twins else MOST_WITH_NO_CALL) for split in SPLITS
        }
        self.episodes: dict[str, set[str]] = {split: set() for split in SPLITS}
        self.shared: Counter[str] = Counter()
        """For each split, its rows that have a training row's decisive readings."""
        self.left_out: Counter[str] = Counter()
        """How many moments could not be rows, by reason."""
        self.counts = RowCounts()
        stats = list(map(_SourceStats, sources))
        self._schedulers = {split: Scheduler(stats, split, self.balances[split], self._random) for split in SPLITS}
        self.spoken, self._speech = 0, speech
        self._twin_makers = {
            (split, language): TwinMaker(explainer, self._random)
            for split in SPLITS
            for language, [first, *_] in prompters.items()
            if twins and (explainer := first.explainer)
        }
        self._prompts: dict[bytes, bool] = {}
        """Whether each has calls."""
        self._in_training: dict[bytes, bool] = {}
        """By decisive readings: whether the first row that had them is a training row."""

    @property
    def rows(self) -> int:
        return sum(balance.rows for balance in self.balances.values())

    def select(self, rows: int | None) -> Iterator[tuple[str, Row]]:
        """Up to `rows` rows or, with None, every decision. Each comes with its split."""
        quotas = dict.fromkeys(SPLITS, inf)
        if rows is not None:
            each = max(round(rows * EVALUATION_SHARE), int(rows >= len(SPLITS)))
            quotas = {split: each if self._left(split) else 0 for split in SPLITS[1:]}
            quotas = {"train": rows - sum(quotas.values()), **quotas}
            if self._left("train") == inf:
                quotas["train"] = max(ceil(quotas["train"] * HEAD_START), min(quotas["train"], SHORTEST_HEAD_START))
        for split, quota in quotas.items():
            yield from self._fill(split, quota)
        if rows is not None and self.balances["train"].rows == quotas["train"]:
            yield from self._fill("train", quotas["train"] + rows - self.rows)

    def _left(self, split: str) -> float:
        return sum(source.left(split) for source in self._sources)

    def _fill(self, split: str, quota: float) -> Iterator[tuple[str, Row]]:
        balance = self.balances[split]
        history = deque([balance.rows], maxlen=PATIENCE)
        while balance.rows < quota and (source := self._schedulers[split].next()):
            yield from ((split, row) for row in self._rows_of_next_episode(source, split, quota))
            history.append(balance.rows)
            if len(history) == PATIENCE and balance.rows - history[0] < FEWEST_ROWS and self._left(split) == inf:
                return

    def _rows_of_next_episode(self, source: Source, split: str, quota: float) -> Iterator[Row]:
        episode, balance = source.take(split), self.balances[split]
        # Recordings run out, so each of their episodes has to give its share, whatever the balance.
        share = inf if quota == inf else max((quota - balance.rows) / (self._left(split) + 1), 1)
        enough, most = balance.rows + share, balance.rows + max(2 * share, quota * MOST_FROM_AN_EPISODE)
        seen: Counter[Strata] = Counter()
        usable: Counter[Strata] = Counter()
        for strata, moment in self._candidates(episode, balance, share, seen):
            if balance.rows >= quota:
                break
            need = balance.need(strata)
            if balance.rows < most and (need * SLACK >= 1 or (need and balance.rows < enough)):
                prompter = self._random.choice(self._prompters[episode.language])
                explained, lacking = _explained(moment, prompter)
                if lacking:
                    self.left_out[f"needs {min(lacking)}, which was not chosen"] += 1
                    continue
                admit = partial(self._admit, split, source.scenario, episode, prompter, self._inquiry(split, episode))
                if row := admit(explained, strata):
                    yield row
                    maker = self._twin_makers.get((split, episode.language)) if balance.rows < quota else None
                    twin = maker and maker.twin(explained)
                    if twin and not _explained(twin, prompter)[1] and (row := admit(twin, None)):
                        yield row
                elif all(balance.counts[stratum] for stratum in strata):
                    continue  # No reason to come back to this source, unless the split has nothing like it.
            usable[strata] += 1
        self._schedulers[split].learn(source, episode.duration_ms, seen, usable)

    def _candidates(
        self, episode: SampledEpisode, balance: Balance, share: float, seen: Counter[Strata]
    ) -> Iterator[tuple[Strata, Moment]]:
        """A reservoir sample of the episode's moments for each Strata, the most needed first. Counts all in `seen`."""
        if share == inf:
            yield from ((strata_of(moment), moment) for moment in episode.moments)
            return
        most = max(ALIKE_IN_AN_EPISODE + episode.duration_ms // ONE_MORE_ALIKE_EVERY_MS, share)
        samples: dict[Strata, list[Moment]] = {}
        for moment in episode.moments:
            seen[strata := strata_of(moment)] += 1
            if len(sample := samples.setdefault(strata, [])) < most:
                sample.append(moment)
            elif (at := self._random.randrange(seen[strata])) < len(sample):
                sample[at] = moment
        while samples:
            strata = max(samples, key=balance.need)
            sample = samples[strata]
            yield strata, sample.pop(self._random.randrange(len(sample)))
            if not sample:
                del samples[strata]

    def _inquiry(self, split: str, episode: SampledEpisode) -> str | None:
        if not self._speech or self._random.random() >= self._speech[1]:
            return None
        return self._speech[0].inquiry(episode.language, split == "train", self._random)

    def _admit(
        self,
        split: str,
        scenario: str,
        episode: SampledEpisode,
        prompter: Prompter,
        inquiry: str | None,
        moment: Moment,
        strata: Strata | None,
    ) -> Row | None:
        """Count the moment in and give its row, or None if it would repeat a prompt or leak between splits.

        A twin has no `strata`.
        """
        balance, explanation, training = self.balances[split], moment.explanation, split == "train"
        # Where a rule file tells the decisive readings, most refusals come before the cost of a prompt.
        is_told = explanation and explanation.decisive
        readings = readings_key(moment.observation if is_told else prompter(moment.observation).shown, explanation)
        if shared := self._in_training.get(readings, training) != training:
            # The scarcer such rows are, the more of the allowance they may use.
            allowance = MOST_SHARED * (min((balance.need(strata) - 1) / 4, 1) if strata else TWINS_ALLOWANCE)
            if training or self.shared[split] + 1 > allowance * (balance.rows + 1):
                self.left_out["repeats the decisive readings of another split"] += 1
                return None
        prompt, exchange = self._prompt(prompter, moment, inquiry)
        calls = [*moment.calls, *exchange.calls] if exchange else moment.calls
        if (key := digest(prompt.text)) in self._prompts:
            self.left_out["repeats a prompt" if self._prompts[key] == bool(calls) else HIDDEN] += 1
            return None
        self._in_training.setdefault(readings, training)
        self.shared[split] += shared
        self.spoken += bool(exchange)
        self._prompts[key] = bool(calls)
        self.episodes[split].add(episode.name)
        if prompter.options.compact and prompter.explainer and not calls:
            explanation = prompter.explainer.explain(prompter.told(prompt.shown, prompt.text))
        self.counts.add(prompt.shown, calls, explanation)
        if strata:
            balance.add(strata)
        else:
            balance.add_twin(strata_of(moment))
        origin = Origin(f"{split}-{balance.rows}", scenario, episode.name, moment.t_ms, episode.language)
        reply = (
            exchange.reply if exchange else "" if calls else prompter.wording.replies[reason_for_no_call(explanation)]
        )
        columns = {}
        if not prompter.is_json:
            columns = {"observation": to_json(prompt.shown.to_dict()), "inquiry": prompt.inquiry or ""}
        return Row(origin, prompt, prompter.options.multi_turn, calls, reply, columns, moment.rejected)

    def _prompt(self, prompter: Prompter, moment: Moment, inquiry: str | None) -> tuple[Prompt, Exchange | None]:
        """With the inquiry, if the prompt has all that it takes to answer that."""
        if inquiry and self._speech:
            prompt = prompter(moment.observation, moment.explanation, inquiry=inquiry)
            exchange = self._speech[0].exchange(inquiry, prompt.shown, prompter.options.language, moment.calls)
            if exchange:
                return prompt, exchange
        return prompter(moment.observation, moment.explanation), None


def _explained(moment: Moment, prompter: Prompter) -> tuple[Moment, Collection[str]]:
    """The moment with its Explanation, and the tools that its label depends on but that the options rule out."""
    observation, names = moment.observation, prompter.readings.names
    if prompter.carries_all and prompter.explainer:
        return moment._replace(explanation=moment.explanation or prompter.explainer.explain(observation)), ()
    if not_offered := [call.tool for call in moment.calls if call.tool not in prompter.actions.names]:
        return moment, not_offered
    if not prompter.explainer:
        return moment, observation.context.keys() - names
    whole = moment.explanation or prompter.explainer.explain(observation)
    if lacking := whole.readings.difference(names):
        # They may be lacking as long as they neither make a rule hold nor give another reason for no call.
        without = prompter.explainer.explain(narrowed := prompter.narrowed(observation))
        if without.holding == whole.holding and reason_for_no_call(without) == reason_for_no_call(whole):
            return moment._replace(observation=narrowed, explanation=without), ()
        lacking = lacking.intersection(whole.decisive) or lacking
    return moment._replace(explanation=whole), lacking
