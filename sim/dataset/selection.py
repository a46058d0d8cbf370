"""Which of the episodes' moments become rows, and in which split.

This is stratified sampling. `Balance` knows which strata a split is short of, `Scheduler` picks the scenarios that
supply them most cheaply, and `RowSelector` takes rows from their episodes while it keeps the splits apart.
"""

from collections import Counter, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from math import ceil, inf
from random import Random

from sim.dataset.balance import MOST_WITH_NO_CALL, MOST_WITH_NO_CALL_AND_TWINS, Balance, Strata, strata_of
from sim.dataset.episodes import Moment, SampledEpisode, Source
from sim.dataset.manifest import SPLITS
from sim.dataset.prompt import Prompt, Prompter
from sim.dataset.rows import Origin, Row, RowCounts, digest, readings_key, reason_for_no_call
from sim.dataset.scheduler import Scheduler, SourceStats
from sim.dataset.speech import Exchange, Speech
from sim.dataset.twins import TwinMaker
from sim.runtime.randomness import stream_key
from sim.tools import to_json

SLACK = 3
"""A row is wanted while one of its strata is under this many times the mean."""
EVALUATION_SHARE = 0.1
"""The share of the rows for validation, and again for the test."""
MOST_SHARED = 0.1
"""The share of an evaluation split whose decisive readings may equal a training row's. Some rules read only enums
and booleans, and with none allowed their Actions could never be tested."""
TWINS_ALLOWANCE = 0.6
"""How much of that share twins may use."""
HEAD_START, SHORTEST_HEAD_START = 0.25, 4000
"""The share and the least number of training rows that are selected before the other splits. With fewer, those
could take the only readings that some rule has."""
ALIKE_IN_AN_EPISODE, ONE_MORE_ALIKE_EVERY_MS = 4, 120_000
MOST_FROM_AN_EPISODE = 0.02
"""As a share of the split, so that one long drive cannot fill a small one."""
PATIENCE, FEWEST_ROWS = 200, 20
"""A split is given up when PATIENCE simulated episodes in a row bring fewer than FEWEST_ROWS."""

HIDDEN = "have the prompt of a row with the other answer"
"""Why moments are left out if a template hides what decides them."""


class RowSelector:
    """Fills the splits so that each is balanced, and keeps clear of the decisive readings that another has.

    Training gets a head start, so that the common readings are its own. It fills the rest last, or it would leave the
    other splits few readings.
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
        self._all_episodes = sum(map(self._left, SPLITS))
        stats = list(map(SourceStats, sources))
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

    def episodes_taken(self) -> tuple[int, int]:
        """How many, of how many. Only for recordings, since scenarios have no end of them."""
        return int(self._all_episodes - sum(map(self._left, SPLITS))), int(self._all_episodes)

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
                    self.left_out[f"need {min(lacking)}, which was not chosen"] += 1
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
                self.left_out["repeat the decisive readings of another split"] += 1
                return None
        prompt, exchange = self._prompt(prompter, moment, inquiry)
        calls = [*moment.calls, *exchange.calls] if exchange else moment.calls
        if (key := digest(prompt.text)) in self._prompts:
            self.left_out["repeat a prompt" if self._prompts[key] == bool(calls) else HIDDEN] += 1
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
