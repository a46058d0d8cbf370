"""`sim.dataset.relabel`: the states that a student reached, with the answers that its teacher would have given."""

import json
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sim.dataset.builder import Built, Recipe, command_of, write_dataset
from sim.dataset.episodes import Moment, RecordedEpisode, SampledEpisode, Source, episodes_of
from sim.dataset.explanation import Explainer
from sim.dataset.scorer import CallJudge
from sim.dataset.sources import Named, Sources, assign_splits, language_of
from sim.dataset.storage import Dataset, files_in
from sim.errors import InputError, unknown
from sim.files.outputs import check_folder
from sim.recording import Recording, load
from sim.recording.reader import first_ms_of
from sim.runtime.randomness import stream
from sim.tools import Call

ALIKE_IN_AN_EPISODE = 3
"""A student who misses a call misses it at every look, and a few of those teach as much as all."""
DEFAULT_PERIOD_MS = 1000


def relabel(
    recordings: Named | Sequence[Named],
    out: str | Path,
    *,
    like: str | Path,
    language: str | None = None,
    twins: bool = True,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Built:
    """Write a dataset from a student's drives, with the rules, the prompt and the format of the dataset `like`.

    It has the student's mistakes and a sample of its right answers. Each mistake is also a preference pair.
    An episode that `like` has stays in its split, so that the two sets can be used together.
    """
    named, dataset = [recordings] if isinstance(recordings, Named) else list(recordings), Dataset(like)
    manifest, opened = dataset.manifest, [load(it) for it in named]
    if Path(out).exists() and Path(out).samefile(like):
        raise InputError("these rows add to that dataset, and do not replace it; choose another path", out)
    check_folder(Path(out), "dataset", files_in, overwrite)
    spoken = _language(opened, language, manifest["languages"])
    prompter = dataset.prompter(spoken)
    if not prompter.explainer:
        raise InputError("this dataset's labels come from no rule file, so there is no teacher to ask", like)
    episodes = []
    for recording in opened:
        if not recording.registry.has_schemas_of(dataset.registry):
            raise InputError("its tools differ from the dataset's", recording.path)
        episodes += episodes_of(recording, spoken)
    hold_out, teacher = manifest["hold_out"], _Teacher(prompter.explainer, seed)
    assigned = assign_splits(episodes, hold_out, seed, dataset.split_of_episodes())
    sources: list[Source] = [_StudentSource(name, assigned[name], teacher) for name in sorted(assigned)]
    command = command_of("relabel", named, {"like": like, "language": language, "no-twins": not twins, "seed": seed})
    options, turns = replace(prompter.options, language=spoken), manifest.get("turns", "single")
    recipe = Recipe(command, manifest["format"], turns, options, seed, None, hold_out, twins, with_pairs=True)
    found = Sources(sources, dataset.registry, manifest["policy"], [spoken])
    return write_dataset(Path(out), found, recipe, overwrite, progress)


def _language(recordings: Sequence[Recording], given: str | None, of_dataset: Sequence[str]) -> str:
    """The language of the student's calls. In another, the rules would take each of its messages for a mistake."""
    language = given
    for recording in recordings:
        if (own := language_of(recording)) and recording.row_count("actions"):
            if language not in (None, own):
                raise InputError(f"its calls were made in {own}, not in {language}", recording.path)
            language = own
    if (language := language or of_dataset[0]) not in of_dataset:
        raise InputError(unknown("language of this dataset", language, of_dataset), field="language")
    return language


class _Teacher:
    """The rules, as they answer what a student saw."""

    def __init__(self, explainer: Explainer, seed: int) -> None:
        self._explainer, self._seed = explainer, seed
        self._judge = CallJudge(explainer.policy.registry, [explainer.policy])

    def moments(self, episode: RecordedEpisode) -> Iterator[Moment]:
        """A reservoir sample of the student's looks, for each pair of the teacher's calls and the student's."""
        random, looks = stream("relabel", self._seed, episode.name), _looks(episode)
        samples: dict[object, list[Moment]] = defaultdict(list)
        seen = Counter[object]()
        observations = episode.recording.observations(looks, episode.row.episode, self._explainer.policy.timers)
        for (t_ms, made), observation in zip(looks.items(), observations, strict=True):
            explanation = self._explainer.explain(observation)
            is_right = self._judge.is_right(explanation.calls, made)
            # A call whose arguments are not even an object cannot be written as one.
            rejected = None if is_right or any(not isinstance(it.arguments, dict) for it in made) else made
            kind = is_right, tuple(it.cause for it in explanation.calls), tuple(it.tool for it in made)
            seen[kind] += 1
            moment, sample = Moment(t_ms, observation, explanation.calls, explanation, rejected), samples[kind]
            if len(sample) < (1 if is_right and made else ALIKE_IN_AN_EPISODE):
                sample.append(moment)
            elif (at := random.randrange(seen[kind])) < len(sample):
                sample[at] = moment
        yield from sorted((it for sample in samples.values() for it in sample), key=lambda it: it.t_ms)


def _looks(episode: RecordedEpisode) -> dict[int, list[Call]]:
    """The student's calls by the time of its look, in order.

    A recording has no row for a silent look. But a policy looks at each beat, or as soon after it as it is free, so
    it was silent at a beat that has no call within its latency either way.
    """
    recording, row, _ = episode
    looks, latency_ms = defaultdict(list), 0
    for call in recording.table("actions", episode=row.episode).to_pylist():
        if call["observed_ms"] is not None:
            looks[call["observed_ms"]].append(Call(call["tool"], json.loads(call["arguments"])))
            latency_ms = max(latency_ms, call["t_ms"] - call["observed_ms"])
    policy, calls_ms = recording.manifest.get("policy") or {}, sorted(looks)
    latency_ms = max(latency_ms, policy.get("latency_ms") or 0)
    beats_ms = range(
        first_ms_of(recording), row.duration_ms - latency_ms, policy.get("decide_every_ms", DEFAULT_PERIOD_MS)
    )
    for t_ms in beats_ms:
        if bisect_left(calls_ms, t_ms - latency_ms) == bisect_left(calls_ms, t_ms + latency_ms + 1):
            looks[t_ms] = []
    return dict(sorted(looks.items()))


class _StudentSource:
    """One scenario's episodes, as the teacher labels them."""

    def __init__(self, scenario: str, episodes: Mapping[str, Sequence[RecordedEpisode]], teacher: _Teacher) -> None:
        self.scenario, self._teacher = scenario, teacher
        self._episodes = {split: list(reversed(of_split)) for split, of_split in episodes.items()}

    def left(self, split: str) -> float:
        return len(self._episodes.get(split, ()))

    def take(self, split: str) -> SampledEpisode:
        episode = self._episodes[split].pop()
        return SampledEpisode(episode.name, episode.language, episode.row.duration_ms, self._teacher.moments(episode))
