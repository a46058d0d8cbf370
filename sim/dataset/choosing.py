"""Which moments become rows, and in which split."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from math import ceil, inf
from random import Random

from sim.dataset.balance import Balance, Kind, kind_of
from sim.dataset.manifest import SPLITS
from sim.dataset.prompt import Prompter
from sim.dataset.rows import Origin, Row, Tally, prompt_key, readings_key, reason_for_no_call
from sim.dataset.scheduling import Scheduler
from sim.dataset.sources import Drive, Moment, Source
from sim.runtime.randomness import stream_key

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


class Chooser:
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
        self.tally = Tally()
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
        balance, focus, training = self.balances[split], moment.focus, split == "train"
        # Where a rule file tells the decisive readings, most refusals come before the cost of a prompt.
        prompt = None if focus and focus.decisive else prompter(moment.observation, focus)
        readings = readings_key(prompt.shown if prompt else moment.observation, focus)
        if shared := self._in_training.get(readings, training) != training:
            # The scarcer a kind is, the more of the allowance it may use.
            allowance = MOST_SHARED * min((balance.need(kind) - 1) / 4, 1)
            if training or self.shared[split] + 1 > allowance * (balance.rows + 1):
                self.left_out["repeats the decisive readings of another split"] += 1
                return None
        prompt = prompt or prompter(moment.observation, focus)
        if (key := prompt_key(prompt.shown)) in self._prompts:
            self.left_out["repeats a prompt"] += 1
            return None
        self._in_training.setdefault(readings, training)
        self.shared[split] += shared
        self._prompts.add(key)
        self.episodes[split].add(drive.name)
        self.tally.add(prompt.shown, moment.calls, focus)
        balance.add(kind)
        origin = Origin(f"{split}-{balance.rows}", scenario, drive.name, moment.t_ms, drive.language)
        reply = "" if moment.calls else prompter.wording.replies[reason_for_no_call(focus)]
        return Row(origin, prompt, prompter.options.multi_turn, moment.calls, reply)


def _fitted(moment: Moment, prompter: Prompter) -> tuple[Moment, Collection[str]]:
    """The moment with its Focus, and the tools that its label depends on and that the options rule out."""
    observation, names = moment.observation, prompter.readings.names
    if uncalled := [call.tool for call in moment.calls if call.tool not in prompter.actions.names]:
        return moment, uncalled
    if not prompter.lens:
        return moment, observation.context.keys() - names
    focus = moment.focus or prompter.lens.focus(observation)
    if lacking := focus.readings.difference(names):
        # They may be lacking as long as they neither make a rule hold nor give another reason for no call.
        without = prompter.lens.focus(narrowed := prompter.narrowed(observation))
        if without.holding == focus.holding and reason_for_no_call(without) == reason_for_no_call(focus):
            return moment._replace(observation=narrowed, focus=without), ()
        lacking = lacking.intersection(focus.decisive) or lacking
    return moment._replace(focus=focus), lacking
