"""Episodes as a dataset sees them, from recordings or simulated on demand: moments at which a policy was asked."""

import hashlib
import itertools
import json
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice
from math import inf
from random import Random
from typing import TYPE_CHECKING, NamedTuple, Protocol

from sim.dataset.explanation import Explainer, Explanation
from sim.policy import Observation
from sim.recording import Recording
from sim.recording.format import EpisodeRow, part_path
from sim.runtime.randomness import stream
from sim.tools import Call

if TYPE_CHECKING:  # A build from recordings does without the engine, which is slow to import.
    from sim.engine import Episode, Plan, Recorder
    from sim.engine.served import Cadence
    from sim.scenario.scenario import Scenario

STEP_MS = 100
"""Moments with no call are sampled at multiples of this."""
LONGEST_LEAD_MS = 800
ONE_MORE_SAMPLE_EVERY_MS = 60_000
SAMPLES_FOR_A_CALL = 1.0
"""At least, so that a scenario of many calls still has its share of rows with none."""
OFTEN_DOUBTFUL, DOUBTFUL_WANTED = 0.1, 3
"""Where this share of the samples has a reading of low confidence, each episode should give so many such."""
LOOKS_AFTER_CALLS = 0.25
"""The share of the looks right after a decision's calls that are sampled. They teach not to call twice."""

BLOCK_MS, MOST_IN_A_BLOCK = 600_000, 60
MOST_MOMENTS_AHEAD = 500

STRIDE_MS = 600_000
"""A long simulated episode hands over its moments this often, so that they do not pile up."""
WHOLE_EVERY, AFTER_LATEST_CALL_MS = 10, 5000
"""One simulated episode in so many runs to its end. The others stop this long after the scenario's latest call."""


class Moment(NamedTuple):
    """What the policy saw at one instant, and the calls that it made, if any."""

    t_ms: int
    observation: Observation
    calls: Sequence[Call]
    explanation: Explanation | None = None
    """It takes time to work out, so a moment with calls gets one only when it is about to be a row."""
    rejected: Sequence[Call] | None = None
    """What a student answered, if that was wrong."""


class SampledEpisode(NamedTuple):
    """An episode's moments: all that have calls, and a sample of those that have none."""

    name: str
    """The same for episodes that share their draws and noise, and so belong in one split."""
    language: str
    duration_ms: int
    moments: Iterable[Moment]


class Source(Protocol):
    """The episodes of one scenario."""

    scenario: str

    def left(self, split: str) -> float:
        """How many more episodes it has for a split. May be infinite."""

    def take(self, split: str) -> SampledEpisode:
        """The next of them. Use its moments before taking another."""


def episode_name(scenario: str, seed: int, replicate: int) -> str:
    return f"{scenario}/{seed}/{replicate}"


def recorded_name(recording: Recording, row: EpisodeRow) -> str:
    if row.seed is None or row.replicate is None:
        return f"{recording.manifest.get('imported_from')}/{_fingerprint(recording)}"
    return episode_name(row.scenario, row.seed, row.replicate)


class NoCallSampler:
    """Chooses the times of one scenario's moments with no call, and learns where the instructive ones lie.

    Near misses lie just before the calls of some rules, and readings of low confidence at any time of some scenarios.
    So a sample is aimed either at a rule, and comes just before its call, or at None, and comes at any time.
    """

    def __init__(self, explainers: Mapping[str, Explainer | None]) -> None:
        """`explainers` has one for each language, or None where there is no rule file."""
        self._explainers = explainers
        self._tries: Counter[str | None] = Counter()
        self._hits: Counter[str | None] = Counter()

    def times(self, duration_ms: int, causes: Mapping[int, str], random: Random) -> dict[int, str | None]:
        """The times to sample in an episode, each with its aim. `causes` gives the rule behind each call's time."""
        aimed: dict[int, str | None] = {
            t_ms - random.randrange(STEP_MS, LONGEST_LEAD_MS, STEP_MS): cause
            for t_ms, cause in causes.items()
            if random.random() < (self._hits[cause] + 1) / (self._tries[cause] + 2)
        }
        count = max(1 + duration_ms // ONE_MORE_SAMPLE_EVERY_MS, round(SAMPLES_FOR_A_CALL * len(causes)) - len(aimed))
        if (doubtful := self._hits[None] / (self._tries[None] + 2)) >= OFTEN_DOUBTFUL:
            count = max(count, round(DOUBTFUL_WANTED / doubtful))
        # One in each equal stretch, so that few of them fall on the same event.
        steps = duration_ms // STEP_MS + 1
        samples = {int((at + random.random()) * steps / count) * STEP_MS: None for at in range(count)} | aimed
        return {t_ms: aim for t_ms, aim in samples.items() if 0 <= t_ms <= duration_ms}

    def moment(self, t_ms: int, observation: Observation, aim: str | None, language: str) -> list[Moment]:
        """The sample, unless a call is due at it. Whether it hit its aim bears on the `times` of later episodes."""
        if not (explainer := self._explainers[language]):
            return [Moment(t_ms, observation, ())]
        explanation = explainer.explain(observation)
        self._tries[aim] += 1
        self._hits[aim] += explanation.low_confidence if aim is None else explanation.near_miss
        return [] if explanation.calls else [Moment(t_ms, observation, (), explanation)]


class RecordedEpisode(NamedTuple):
    """One episode of a recording, before any of it is read."""

    recording: Recording
    row: EpisodeRow
    language: str

    @property
    def name(self) -> str:
        return recorded_name(self.recording, self.row)


def episodes_of(recording: Recording, language: str) -> list[RecordedEpisode]:
    return [RecordedEpisode(recording, EpisodeRow(**row), language) for row in recording.table("episodes").to_pylist()]


class RecordedSource:
    """One scenario's episodes in any number of recordings. The labels are the calls that the policy really made."""

    def __init__(
        self, scenario: str, episodes: Mapping[str, Sequence[RecordedEpisode]], sampler: NoCallSampler, seed: int
    ) -> None:
        """`episodes` are by split, in the order in which they are stored."""
        self.scenario, self._sampler, self._seed = scenario, sampler, seed
        self._left = Counter({split: len(of_split) for split, of_split in episodes.items()})
        self._episodes = {split: self._read(of_split) for split, of_split in episodes.items()}

    def left(self, split: str) -> float:
        return self._left[split]

    def take(self, split: str) -> SampledEpisode:
        self._left[split] -= 1
        return next(self._episodes[split])

    def _read(self, episodes: Sequence[RecordedEpisode]) -> Iterator[SampledEpisode]:
        """Short episodes are read with their neighbours, since they share a row group."""
        size = min(BLOCK_MS // max(episode.row.duration_ms + 1 for episode in episodes) + 1, MOST_IN_A_BLOCK)
        blocks = [episodes[first : first + size] for first in range(0, len(episodes), size)]
        stream("blocks", self._seed, self.scenario).shuffle(blocks)
        for block in blocks:
            yield from read_ahead(
                SampledEpisode(it.name, it.language, it.row.duration_ms, self._moments(it)) for it in block
            )

    def _moments(self, episode: RecordedEpisode) -> Iterator[Moment]:
        recording, row, language = episode
        decisions: dict[int, list[Call]] = {}
        causes: dict[int, str] = {}
        late = False
        for call in recording.table("actions", episode=row.episode).to_pylist():
            if call["observed_ms"] is not None:
                late |= call["observed_ms"] != call["t_ms"]
                causes.setdefault(call["observed_ms"], call["cause"])
                accepted = decisions.setdefault(call["observed_ms"], [])
                if call["error"] is None:
                    accepted.append(Call(call["tool"], json.loads(call["arguments"]), call["cause"]))
        samples = self._sampler.times(row.duration_ms, causes, stream("samples", self._seed, episode.name))
        policy = recording.manifest.get("policy") or {}
        if "file" not in policy:
            # Silence is a label only where the policy is known to have been asked, and to have answered at once.
            period_ms = policy.get("decide_every_ms", 0)
            known = period_ms and not late and row.outcome in ("completed", "crash") and not _timed_out(episode)
            samples = {t_ms - t_ms % period_ms: aim for t_ms, aim in samples.items()} if known else {}
        times_ms = sorted(t_ms for t_ms in {*decisions, *samples} if decisions.get(t_ms) != [])
        for t_ms, observation in zip(times_ms, recording.observations(times_ms, row.episode), strict=True):
            if t_ms in decisions:
                yield Moment(t_ms, observation, decisions[t_ms])
            else:
                yield from self._sampler.moment(t_ms, observation, samples[t_ms], language)


def read_ahead(episodes: Iterable[SampledEpisode]) -> Iterator[SampledEpisode]:
    """The same episodes, with the moments of several read in one go, but never so many that they pile up.

    That is while their row group is at hand, and saves a third of a build from a sweep of several scenarios.
    """
    ready, room = [], MOST_MOMENTS_AHEAD
    for episode in episodes:
        first = list(islice(rest := iter(episode.moments), room))
        ready.append(episode._replace(moments=chain(first, rest)))
        if not (room := room - len(first)):
            yield from ready
            ready, room = [], MOST_MOMENTS_AHEAD
    yield from ready


@lru_cache(maxsize=1024)
def _fingerprint(recording: Recording) -> str:
    """Tells imported logs apart: two of one name may differ, and one may have been imported twice."""
    with (recording.path / part_path("context", 0)).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def _timed_out(episode: RecordedEpisode) -> bool:
    names = episode.recording.table("events", ["name"], episode=episode.row.episode)["name"].unique().to_pylist()
    return "policy.timeout" in names


class SimulatedSource:
    """One scenario's replicates, simulated on demand and recorded nowhere. Each goes to the split that asks."""

    def __init__(
        self,
        scenario: "Scenario",
        plans: Mapping[str, "Plan"],
        recorder: "Recorder",
        sampler: NoCallSampler,
        splits: Container[str],
        recorded: Container[str],
        cadence: "Cadence",
    ) -> None:
        """`plans` has one for each language. Episodes named in `recorded` are left to their recordings."""
        self.scenario = scenario.name
        self._scenario, self._plans, self._recorder = scenario, plans, recorder
        self._sampler, self._splits, self._cadence = sampler, splits, cadence
        seed = next(iter(plans.values())).seed
        names = ((episode_name(scenario.name, seed, replicate), replicate) for replicate in itertools.count())
        self._unused = enumerate(it for it in names if it[0] not in recorded)
        self._causes: dict[int, str] = {}
        """The rule behind each of the last episode's calls, by time: the best guess at the next episode's."""
        self._latest_call_ms = -1

    def left(self, split: str) -> float:
        return inf if split in self._splits else 0

    def take(self, split: str) -> SampledEpisode:
        from sim.engine.served import ServedEpisode

        taken, (name, replicate) = next(self._unused)
        random = stream("samples", name)
        language = random.choice([*self._plans])
        episode = ServedEpisode(self._plans[language], self._scenario, self._recorder, replicate, self._cadence)
        duration_ms = episode.script.duration_ms
        if taken % WHOLE_EVERY and self._latest_call_ms >= 0:
            duration_ms = min(duration_ms, self._latest_call_ms + AFTER_LATEST_CALL_MS)
        return SampledEpisode(name, language, duration_ms, self._moments(episode, language, duration_ms, random))

    def _moments(self, episode: "Episode", language: str, duration_ms: int, random: Random) -> Iterator[Moment]:
        from sim.engine.served import ServedDecider

        samples = self._sampler.times(duration_ms, self._causes, random)
        decisions: list[Moment] = []
        self._causes = causes = {}

        def on_calls(calls: list[Call]) -> None:
            decisions.append(Moment(episode.clock.now_ms, episode.observe(), calls))
            causes[episode.clock.now_ms] = calls[0].cause or ""

        def on_free() -> None:
            if random.random() < LOOKS_AFTER_CALLS:
                decisions.extend(self._sampler.moment(episode.clock.now_ms, episode.observe(), None, language))

        episode.decider.on_calls = on_calls
        if isinstance(episode.decider, ServedDecider):
            episode.decider.on_free = on_free
        for t_ms in sorted({*samples, *range(STRIDE_MS, duration_ms, STRIDE_MS), duration_ms}):
            episode.run_until(t_ms)
            yield from decisions
            decisions.clear()
            if t_ms > episode.ended_ms:
                break
            if t_ms in samples and t_ms not in causes:
                yield from self._sampler.moment(t_ms, episode.observe(), samples[t_ms], language)
        episode.close()
        self._latest_call_ms = max([self._latest_call_ms, *causes])
