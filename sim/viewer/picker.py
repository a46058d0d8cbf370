"""A recording's episodes with their failures, filtered and sorted for the page's picker."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from math import ceil
from typing import Any, NamedTuple

from sim.analysis.checks.rule_files import read_rules
from sim.analysis.expectations.judges import episodes_of, judge_episodes
from sim.errors import InputError
from sim.files.durations import parse_duration
from sim.recording import Recording
from sim.recording.arrow import rows_with
from sim.recording.format import EpisodeRow

EPISODES_PER_PAGE = 50
ANY_CHECK = "*"


class Judged(NamedTuple):
    row: EpisodeRow
    parameters: dict[str, Any]
    failed: list[str]
    """The expectations and published rules that it failed."""
    t_ms: int | None
    """Its first crash or, with none, its first failed expectation or else rule."""


def judged(recording: Recording, episode: int | None = None) -> Iterator[Judged]:
    rows, crashed_ms = episodes_of(recording, episode), dict[int, int]()
    for events in recording.batches("events", ["episode", "t_ms", "name"], episode=episode):
        for crash in rows_with(events, "name", ["crash"]).to_pylist():
            crashed_ms.setdefault(crash["episode"], crash["t_ms"])
    rules = [(name, it.expectation) for name, it in read_rules(None, recording.registry, recording.columns).items()]
    for row, verdicts in zip(rows, judge_episodes(recording, rows, rules), strict=True):
        own, by_rules = ([it for it in kind if it.status == "failed"] for kind in verdicts)
        t_ms = crashed_ms.get(row.episode, min((it.t_ms or 0 for it in own or by_rules), default=None))
        yield Judged(row, json.loads(row.parameters), [it.expectation for it in (*own, *by_rules)], t_ms)


class Picker:
    def __init__(self, recording: Recording) -> None:
        self._episodes = list(judged(recording))

    def choices(self) -> dict[str, list[str]]:
        """What each filter can be set to."""
        return {
            "scenario": sorted({it.row.scenario for it in self._episodes}),
            "outcome": sorted({it.row.outcome for it in self._episodes}),
            "failed": sorted({name for it in self._episodes for name in it.failed}),
            "parameter": sorted({name for it in self._episodes for name in it.parameters}),
        }

    def page(self, query: Mapping[str, str]) -> dict[str, Any]:
        """Of the episodes that pass the query's filters, its `page`, or the one `around` an episode."""
        found = _sorted([it for it in self._episodes if _passes(it, query)], query.get("sort"), "falling" in query)
        around = next((at for at, it in enumerate(found) if str(it.row.episode) == query.get("around")), 0)
        pages, asked = max(ceil(len(found) / EPISODES_PER_PAGE), 1), query.get("page", "")[:9]
        page = min(int(asked) if asked.isdecimal() else around // EPISODES_PER_PAGE, pages - 1)
        shown = found[page * EPISODES_PER_PAGE :][:EPISODES_PER_PAGE]
        rows = [{**asdict(it.row), "failed": it.failed, "t_ms": it.t_ms} for it in shown]
        return {"count": len(found), "page": page, "pages": pages, "rows": rows}


def _passes(episode: Judged, query: Mapping[str, str]) -> bool:
    if any(name in query and getattr(episode.row, name) != query[name] for name in ("scenario", "outcome")):
        return False
    if "failed" in query and not (episode.failed and query["failed"] in (ANY_CHECK, *episode.failed)):
        return False
    if "parameter" not in query:
        return True
    if query["parameter"] not in episode.parameters:
        return False
    value = _rank(episode.parameters[query["parameter"]])
    least, most = (_rank(query[end]) if end in query else value for end in ("least", "most"))
    return value == least if value.is_text else least <= value <= most


def _sorted(episodes: list[Judged], by: str | None, falling: bool) -> list[Judged]:
    """By `outcome`, `failed` or `$parameter`. Those that lack the parameter come last."""
    if by and by.startswith("$"):
        having, lacking = ([it for it in episodes if (by[1:] in it.parameters) == has] for has in (True, False))
        return sorted(having, key=lambda it: _rank(it.parameters[by[1:]]), reverse=falling) + lacking
    if by == "outcome":
        return sorted(episodes, key=lambda it: it.row.outcome, reverse=falling)
    return sorted(episodes, key=lambda it: len(it.failed) if by == "failed" else it.row.episode, reverse=falling)


class _Rank(NamedTuple):
    """Orders values of any kind: numbers and durations by size, and after them all else as text."""

    is_text: bool
    number: float
    text: str = ""


def _rank(value: Any) -> _Rank:
    text = str(value).strip().lower()
    try:
        return _Rank(False, float(text))
    except ValueError:
        try:
            return _Rank(False, parse_duration(text) / 1000)
        except InputError:
            return _Rank(True, 0, text)
