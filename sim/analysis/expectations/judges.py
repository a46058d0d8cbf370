"""Judging expectations: on a recording, all episodes in one pass, or live, while one episode runs."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from sim.analysis.expectations.stretches import (
    TABLE_OF,
    ConditionTracker,
    Occurrences,
    Row,
    Stretch,
    scan_samples,
    sought_names,
    stretches_of,
)
from sim.analysis.expectations.verdicts import Find, Verdict, judge, margin_of
from sim.analysis.subjects import Subjects
from sim.animation.journal import CallRecord, Rows
from sim.conditions import MISSING, Condition
from sim.conditions.series import Floats
from sim.errors import InputError
from sim.files.parameters import fill, named_in
from sim.recording import Recording
from sim.recording.format import UNFINISHED, EpisodeRow
from sim.recording.reader import first_ms_of
from sim.scenario.expectations import Expectation, Occurrence, label_of, read_expectation
from sim.tools.samples import Samples

if TYPE_CHECKING:
    from sim.scenario.scenario import Scenario, Script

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
    rules_in = {it["name"]: unless_waived(rules, it["file"]) for it in recording.manifest.get("scenarios", ())}
    cases_of = [
        [*scenarios[it.scenario].of(it), *rules_in[it.scenario]] if it.scenario in scenarios else rules for it in rows
    ]

    distinct = {id(it): it for cases in cases_of for _, it in cases if isinstance(it, Expectation)}
    trackers = {id(it): ConditionTracker(it) for expected in distinct.values() for it in expected.conditions()}
    needs = {key: [trackers[id(it)] for it in expected.conditions()] for key, expected in distinct.items()}
    trackers_of = {
        row.episode: [tracker for _, expected in cases for tracker in needs.get(id(expected), ())]
        for row, cases in zip(rows, cases_of, strict=True)
    }
    scan_samples(recording, trackers_of, only)
    occurrences = Occurrences(recording, (it for each in distinct.values() for it in each.occurrences()), only)

    def find(episode: int, sought: Occurrence | Condition) -> list[Stretch]:
        if isinstance(sought, Occurrence):
            return occurrences.stretches(sought, episode)
        return trackers[id(sought)].stretches(episode)

    for row, cases in zip(rows, cases_of, strict=True):
        verdicts, own = _verdicts(cases, partial(find, row.episode), row, first_ms), len(cases) - len(rules)
        yield verdicts[:own], verdicts[own:]


def unless_waived(rules: Sequence[Case], file: Mapping[str, Any]) -> list[Case]:
    """The rules as they apply to a scenario."""
    return [(name, "the scenario waives it" if name in file.get("waive", ()) else it) for name, it in rules]


def _verdicts(cases: Sequence[Case], find: Find, row: EpisodeRow, first_ms: int) -> list[Verdict]:
    verdicts, finished = [], row.outcome not in UNFINISHED
    for label, expected in cases:
        if isinstance(expected, str):
            verdicts.append(Verdict(row.episode, row.scenario, label, "not applicable", expected))
        else:
            outcome = judge(expected, find, first_ms, row.duration_ms, finished)
            verdicts.append(Verdict(row.episode, row.scenario, label, *outcome, expected.share))
    return verdicts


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


class LiveJudge:
    """Judges one episode with no recording. Give `take` each block, and then ask for its `verdicts`."""

    def __init__(
        self,
        scenario: "Scenario",
        script: "Script",
        with_margins: bool = False,
        subjects: Subjects | None = None,
        rules: Sequence[Case] = (),
    ) -> None:
        """The verdicts are on the scenario's expectations, and then on `rules`."""
        self.registry, self._expectations, self._subjects = scenario.registry, script.expectations, subjects or {}
        self._cases = [
            *zip(scenario.labels, script.expectations, strict=True),
            *unless_waived(rules, scenario.document.data),
        ]
        judged = [expected for _, expected in self._cases if isinstance(expected, Expectation)]
        self._trackers = {
            id(it): ConditionTracker(it, with_margins and it is expected.subject)
            for expected in judged
            for it in expected.conditions()
        }
        self._sought = sought_names(it for expected in judged for it in expected.occurrences())
        self._rows: dict[str, list[Row]] = {table: [] for table in TABLE_OF.values()}
        self._position_of = scenario.position_of
        self.animated = tuple(tool for tool in self.registry.context if tool in self._sought["animations"])
        self.needed = {name for tracker in self._trackers.values() for name in tracker.names}
        """The columns that it reads, and those from which the Context tools in `animated` are animated."""
        self.needed |= {f"{tool}.{it}" for tool in self.animated for it in self.registry.context[tool].trigger.reads}

    def take(self, samples: Samples, rows: range, journal: Rows) -> None:
        def read(name: str) -> Floats:
            codes: Floats = samples.values[self._position_of[name], : rows.stop]
            if samples.columns[self._position_of[name]].scalar:
                return codes
            distinct, positions = np.unique(codes, return_inverse=True)
            return np.array([len(samples.pool.value(it)) if it == it else MISSING for it in distinct])[positions]

        for tracker in self._trackers.values() if rows else ():
            tracker.scan(slice(rows.start, rows.stop), samples.episode, samples.t_ms, samples.episode[:0], read)
        if names := self._sought["animations"]:
            animations = (it for it in journal.animations() if it.tool in names)
            self._rows["animations"] += [(it.tool, it.t_ms, it.event, it.severity, it.reason) for it in animations]
        for _, row in journal.others:
            if isinstance(row, CallRecord):
                if row.tool in self._sought["actions"]:
                    self._rows["actions"].append((row.tool, row.t_ms, row.arguments, row.error, row.cause))
            elif row.name in self._sought["events"]:
                self._rows["events"].append((row.name, row.t_ms, row.detail))

    def verdicts(self, row: EpisodeRow) -> list[Verdict]:
        return _verdicts(self._cases, partial(self._find, row.episode), row, 0)

    def margins(self, row: EpisodeRow) -> list[float]:
        """For each verdict, how near it came to failing: at most 0 if it failed. This needs `with_margins`."""
        margins = []
        for expected, verdict in zip(self._expectations, self.verdicts(row), strict=False):
            tracker = self._trackers.get(id(expected.subject))
            greatest = tracker.greatest_margin if tracker else lambda from_ms, to_ms: inf
            margin = margin_of(expected, partial(self._find, row.episode), row.duration_ms, greatest)
            margins.append(-abs(margin) if verdict.status == "failed" else margin)
        return margins

    def _find(self, episode: int, sought: Occurrence | Condition) -> list[Stretch]:
        if isinstance(sought, Occurrence):
            return stretches_of(sought, self._rows.__getitem__, self._subjects)
        return self._trackers[id(sought)].stretches(episode)
