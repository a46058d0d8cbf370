"""Which expectations each episode has, and the one pass that judges them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from sim.analysis.expectations.occurrences import Occurrences
from sim.analysis.expectations.samples import Stretch, Watch, scan_samples
from sim.analysis.expectations.verdicts import Verdict
from sim.analysis.expectations.windows import judge
from sim.conditions import Condition
from sim.errors import InputError
from sim.files.parameters import fill, named_in
from sim.recording import Recording
from sim.recording.format import UNFINISHED, EpisodeRow
from sim.recording.reader import first_ms_of
from sim.scenario.expectations import Expectation, Occurrence, label_of, read_expectation

Case = tuple[str, Expectation | str]
"""What verdicts call an expectation, and either it or the reason why it cannot be judged."""


def judge_expectations(recording: Recording, episode: int | None = None) -> list[Verdict]:
    """A verdict on each expectation of each episode's scenario, by episode and in the scenario's order."""
    return [verdict for own, _ in judge_episodes(recording, episodes_of(recording, episode)) for verdict in own]


def episodes_of(recording: Recording, episode: int | None) -> list[EpisodeRow]:
    if episode is not None:
        return [recording.episode(episode)]
    return [EpisodeRow(**row) for piece in recording.batches("episodes") for row in piece.to_pylist()]


def judge_episodes(
    recording: Recording, rows: Sequence[EpisodeRow], rules: Sequence[Case] = ()
) -> Iterator[tuple[list[Verdict], list[Verdict]]]:
    """For each episode, the verdicts on its scenario's expectations and those on `rules`."""
    only, first_ms = rows[0].episode if len(rows) == 1 else None, first_ms_of(recording)
    scenarios = {it["name"]: _Expectations(recording, it["file"]) for it in recording.manifest.get("scenarios", ())}
    cases_of = [[*(scenarios[row.scenario].of(row) if row.scenario in scenarios else ()), *rules] for row in rows]

    distinct = {id(it): it for cases in cases_of for _, it in cases if isinstance(it, Expectation)}
    watches = {id(it): Watch(it) for expected in distinct.values() for it in expected.conditions()}
    needs = {key: [watches[id(it)] for it in expected.conditions()] for key, expected in distinct.items()}
    watches_of = {
        row.episode: [watch for _, expected in cases for watch in needs.get(id(expected), ())]
        for row, cases in zip(rows, cases_of, strict=True)
    }
    scan_samples(recording, watches_of, only)
    occurrences = Occurrences(recording, (it for each in distinct.values() for it in each.occurrences()), only)

    def find(episode: int, sought: Occurrence | Condition) -> list[Stretch]:
        if isinstance(sought, Occurrence):
            return occurrences.stretches(sought, episode)
        return watches[id(sought)].stretches(episode)

    def verdict(row: EpisodeRow, label: str, expected: Expectation | str) -> Verdict:
        if isinstance(expected, str):
            return Verdict(row.episode, row.scenario, label, "not applicable", expected)
        outcome = judge(expected, partial(find, row.episode), first_ms, row.duration_ms, row.outcome not in UNFINISHED)
        return Verdict(row.episode, row.scenario, label, *outcome)

    for row, cases in zip(rows, cases_of, strict=True):
        verdicts, own = [verdict(row, *case) for case in cases], len(cases) - len(rules)
        yield verdicts[:own], verdicts[own:]


class _Expectations:
    """A scenario's. Each is read once for each set of values of the parameters that it names."""

    def __init__(self, recording: Recording, file: Mapping[str, Any]) -> None:
        self._recording = recording
        self._entries = [(entry, named_in(entry)) for entry in file.get("expect", ())]
        self._cases: dict[tuple[int, str], Case] = {}

    def of(self, row: EpisodeRow) -> Iterator[Case]:
        parameters = json.loads(row.parameters) if any(names for _, names in self._entries) else {}
        for position, (entry, names) in enumerate(self._entries):
            if (key := (position, repr([parameters.get(name) for name in names]))) not in self._cases:
                self._cases[key] = label_of(entry), self._read(entry, parameters, row)
            yield self._cases[key]

    def _read(self, entry: Any, parameters: Mapping[str, Any], row: EpisodeRow) -> Expectation | str:
        registry, columns = self._recording.registry, self._recording.columns
        try:
            return read_expectation(fill(entry, parameters), registry, columns, None, parameters)
        except InputError as error:
            if row.outcome not in UNFINISHED:
                raise
            return f"the episode's parameters do not fit it: {error}"
