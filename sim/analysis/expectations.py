"""Judges a scenario's expectations on its recording."""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, Literal

import numpy as np

from sim.conditions import Condition
from sim.conditions.series import Floats, Series
from sim.durations import format_duration
from sim.parameters import fill
from sim.recording import Recording
from sim.recording.coding import to_codes
from sim.scenario.expectations import Expectation, Occurrence, read_expectation

Status = Literal["passed", "failed", "not applicable"]
Stretch = tuple[int, float]
"""From when something is so, and from when it no longer is."""


@dataclass(frozen=True)
class Verdict:
    episode: int
    expectation: str
    status: Status
    detail: str


def judge_expectations(recording: Recording, episode: int = 0) -> list[Verdict]:
    """An expectation whose step never started, or whose time was cut short by the end, is not applicable."""
    row = recording.episode(episode)
    files = [it["file"] for it in recording.manifest.get("scenarios", ()) if it["name"] == row.scenario]
    if not files or not files[0].get("expect"):
        return []
    parameters, starts_ms = json.loads(row.parameters), _step_starts(recording, episode)
    ids = [fill(step.get("id"), parameters) or f"step_{at}" for at, step in enumerate(files[0].get("timeline", ()), 1)]
    verdicts = []
    for data in files[0]["expect"]:
        expected = read_expectation(fill(data, parameters), recording.registry, recording.columns, ids, parameters)
        find = _occurrences if isinstance(expected.subject, Occurrence) else _stretches
        found = list(find(recording, episode, expected.subject))  # type: ignore[arg-type]
        anchors_ms = starts_ms[expected.after] if expected.after else [0]
        verdicts.append(Verdict(episode, expected.text, *_judge(expected, found, anchors_ms, row.duration_ms)))
    return verdicts


def _judge(
    expected: Expectation, found: Sequence[Stretch], anchors_ms: Sequence[int], end_ms: int
) -> tuple[Status, str]:
    passes = []
    for anchor_ms in anchors_ms:
        until_ms = end_ms if expected.within_ms is None else anchor_ms + expected.within_ms
        at = bisect_left(found, anchor_ms + 1.0, key=lambda stretch: stretch[1])
        first_ms = max(found[at][0], anchor_ms) if at < len(found) else None
        is_found = first_ms is not None and first_ms <= until_ms
        detail = "never" if first_ms is None else f"at {format_duration(first_ms)}"
        if first_ms is not None and expected.after:
            detail += f", {format_duration(first_ms - anchor_ms)} after {expected.after}"
        if is_found or until_ms <= end_ms:
            if is_found != expected.wanted:
                return "failed", detail
            passes.append(detail if expected.wanted else "")
    if passes:
        return "passed", passes[0]
    return "not applicable", "the episode ended first" if anchors_ms else f"{expected.after} never started"


def _step_starts(recording: Recording, episode: int) -> Mapping[str, list[int]]:
    starts_ms = defaultdict(list)
    for t_ms, detail in _rows(recording, episode, "events", "detail", name=("step",)):
        starts_ms[json.loads(detail)["id"]].append(t_ms)
    return starts_ms


def _occurrences(recording: Recording, episode: int, wanted: Occurrence) -> Iterator[Stretch]:
    if wanted.kind == "event":
        times_ms = [t_ms for t_ms, _ in _rows(recording, episode, "events", "name", name=wanted.names)]
    elif wanted.kind == "call":
        calls = _rows(recording, episode, "actions", "arguments", tool=wanted.names, error=(None,))
        times_ms = [t_ms for t_ms, arguments in calls if wanted.arguments.items() <= json.loads(arguments).items()]
    else:
        events = _rows(recording, episode, "animations", "reason", tool=wanted.names, event=(wanted.kind,))
        times_ms = [t_ms for t_ms, reason in events if reason != "end"]
    return ((t_ms, t_ms + 1) for t_ms in times_ms)


def _rows(recording: Recording, episode: int, table: str, column: str, **among: Any) -> Iterator[tuple[int, Any]]:
    import pyarrow as pa
    import pyarrow.compute as pc

    for rows in recording.batches(table, list({"t_ms", column, *among}), episode=episode):
        for name, values in among.items():
            rows = rows.filter(pc.is_in(rows[name], pa.array(values, pa.string())))
        yield from zip(rows["t_ms"].to_pylist(), rows[column].to_pylist(), strict=True)


def _stretches(recording: Recording, episode: int, condition: Condition) -> Iterator[Stretch]:
    names = sorted({comparison.name for comparison in condition.comparisons()})
    of_truth = [name.removeprefix("truth.") for name in names if name.startswith("truth.")]
    of_context = [name for name in names if not name.startswith("truth.")]
    contexts = recording.batches("context", ["t_ms", *of_context], episode=episode)
    truths = recording.batches("truth", ["t_ms", *of_truth], episode=episode)
    series, since_ms = Series(), None
    for context, truth in zip(contexts, truths, strict=True):
        stored = {**{name: context[name] for name in of_context}, **{f"truth.{name}": truth[name] for name in of_truth}}
        codes: dict[str, Floats] = {name: to_codes(recording.columns[name], it) for name, it in stored.items()}
        t_ms = context["t_ms"].to_numpy()
        holds = series.judge(condition, t_ms, codes.__getitem__)
        for edge_ms in t_ms[np.diff(holds, prepend=since_ms is not None)].tolist():
            if since_ms is not None:
                yield since_ms, edge_ms
            since_ms = edge_ms if since_ms is None else None
    if since_ms is not None:
        yield since_ms, inf
