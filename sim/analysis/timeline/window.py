"""A stretch of an episode, with its signals, animations and steps reduced to bins that are one pixel wide."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from itertools import chain, islice
from math import ceil, floor
from operator import eq

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from sim.errors import InputError
from sim.files.durations import format_duration
from sim.recording import Recording
from sim.recording.arrow import integers, listed, mapped, rows_with, to_codes
from sim.recording.format import EpisodeRow
from sim.recording.reader import episode_of, first_ms_of
from sim.tools import Tool

BINS = 1160
CRASH = "crash"
UNGRADED = -1
"""Stands for the severity of an animation that has none."""
SEVERITIES = (UNGRADED, 0, 1, 2, 3)

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
"""For each bin, whether something is in it."""


@dataclass(frozen=True)
class Window:
    """The stretch of an episode that a picture shows."""

    recording: Recording
    episode: EpisodeRow
    from_ms: int
    until_ms: int
    only: tuple[str, ...]
    """The tools that were asked for, or none for all."""

    @property
    def length_ms(self) -> int:
        return self.until_ms - self.from_ms

    @cached_property
    def episode_length_ms(self) -> int:
        return self.episode.duration_ms - first_ms_of(self.recording)

    @property
    def zoomed(self) -> bool:
        return self.length_ms < self.episode_length_ms

    def bins(self, t_ms: ArrayLike) -> NDArray[np.int64]:
        """The bin of each time. One outside the window falls in the nearest."""
        return np.clip((np.asarray(t_ms, np.int64) - self.from_ms) * BINS // self.length_ms, 0, BINS - 1)

    def batches(self, table: str, columns: Sequence[str], *, from_start: bool = False) -> Iterator[pa.Table]:
        episode, from_ms = self.episode.episode, None if from_start else self.from_ms
        return self.recording.batches(
            table, ["t_ms", *columns], episode=episode, from_ms=from_ms, until_ms=self.until_ms, encoded=True
        )


def window_of(
    recording: Recording,
    episode: int = 0,
    from_ms: int | None = None,
    until_ms: int | None = None,
    only: Sequence[str] | None = None,
) -> Window:
    """The window that a user asked for, checked. One that reaches past either end of the episode stops there."""
    row, first_ms = episode_of(recording, episode), first_ms_of(recording)
    if min(from_ms or 0, until_ms or 0) < 0:
        raise InputError("times count from the episode's start, and cannot be negative")
    from_ms, end_ms = max(floor(from_ms or 0), first_ms), max(row.duration_ms, first_ms + 1)
    if from_ms >= end_ms:
        raise InputError(
            f"expected a time before the episode's end at {format_duration(end_ms)}, got {format_duration(from_ms)}",
            field="--from",
        )
    if until_ms is not None and until_ms <= from_ms:
        raise InputError(
            f"expected a time after {format_duration(from_ms)}, got {format_duration(until_ms)}", field="--until"
        )
    names = [only] if isinstance(only, str) else only or ()
    tools = sorted({recording.registry.tool(name).name for name in names})
    return Window(recording, row, from_ms, min(ceil(until_ms or end_ms), end_ms), tuple(tools))


def runs(mask: Mask) -> NDArray[np.int64]:
    """A row for each stretch of set bins: its first bin, and the one after its last."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


class Trace:
    """A column's least, greatest and last value in each bin, so that no spike is lost.

    The column is named as in a condition. With no name, or one that the recording lacks, the trace is empty.
    """

    def __init__(self, window: Window, name: str | None) -> None:
        self._low, self._high, self._last = np.full((3, BINS), np.nan)
        self._sampled = np.zeros(BINS, np.bool_)
        if name not in window.recording.columns:
            return
        column, stored = window.recording.columns[name], name.removeprefix("truth.")
        table = "context" if stored == name else "truth"
        earlier = window.recording.batches(
            table, ["t_ms", stored], episode=window.episode.episode, until_ms=window.from_ms - 1, backwards=True
        )
        row_before = (rows.slice(rows.num_rows - 1) for rows in islice(earlier, 1))
        for rows in chain(row_before, window.batches(table, [stored])):
            t_ms = integers(rows["t_ms"])
            if t_ms[0] == window.from_ms:
                self._low[0] = self._high[0] = np.nan  # The row before the window ends as the window begins.
            self._add(window.bins(t_ms), to_codes(column, rows[stored]))

    def _add(self, bins: NDArray[np.int64], values: Floats) -> None:
        starts = np.flatnonzero(np.diff(bins, prepend=-1))
        at = bins[starts]
        self._low[at] = np.fmin(self._low[at], np.fmin.reduceat(values, starts))
        self._high[at] = np.fmax(self._high[at], np.fmax.reduceat(values, starts))
        self._last[at] = values[np.append(starts[1:], len(values)) - 1]
        self._sampled[at] = True

    @property
    def extremes(self) -> tuple[float, ...]:
        """The least and the greatest value, or nothing if there is no value."""
        return () if np.isnan(self._low).all() else (float(np.nanmin(self._low)), float(np.nanmax(self._high)))

    def line(self, *, held: bool) -> tuple[Floats, Floats]:
        """Places in bins, and values, which are NaN in a gap. A `held` value lasts until the next sample."""
        at = np.flatnonzero(self._sampled)
        low, high, last = self._low[at], self._high[at], self._last[at]
        until = np.append(at[1:], BINS) if held else np.append(at[:-1] + 1, BINS)
        places = np.column_stack((at + 0.25, at + 0.5, at + 0.75, until))
        return places.ravel(), np.column_stack((low, high, last, last)).ravel()

    def mask(self) -> Mask:
        """The bins in which a boolean is true at any time."""
        latest = np.maximum.accumulate(np.where(self._sampled, np.arange(BINS), 0))
        return np.asarray(np.where(self._sampled, self._high, self._last[latest]) > 0)


@dataclass(frozen=True)
class Swimlane:
    """The bins in which a tool animated, had a true hazard, or was called."""

    tool: Tool
    animations: int
    """How many animations ran in the window."""
    running: dict[int, Mask]
    """A mask for each severity that occurs."""
    emphasis: dict[int, Mask]
    hazards: Mask
    calls: Mask
    rejected: Mask

    @property
    def empty(self) -> bool:
        return not (self.running or self.hazards.any() or self.calls.any() or self.rejected.any())


class _Coverage:
    """Which bins some stretches of time touch, for each tool. Even one of no length touches a bin."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self._changes = np.zeros((len(window.recording.registry.tools), BINS + 1), np.int64)

    def add(self, tools: Integers, starts_ms: Integers, ends_ms: Integers, chosen: Mask | bool = True) -> None:
        lasts_ms = np.maximum(ends_ms - 1, starts_ms)
        kept = chosen & (tools >= 0) & (lasts_ms >= self._window.from_ms)
        first = self._window.bins(starts_ms[kept])
        np.add.at(self._changes, (tools[kept], first), 1)
        after = np.where(ends_ms[kept] >= self._window.until_ms, BINS, self._window.bins(ends_ms[kept]))
        np.add.at(self._changes, (tools[kept], np.maximum(after, first + 1)), -1)

    def __getitem__(self, tool: int) -> Mask:
        return self._changes[tool, :BINS].cumsum() > 0


def read_lanes(window: Window) -> list[Swimlane]:
    """A lane for each tool that was asked for or, with none named, that has anything to show."""
    tools = window.recording.registry.tools
    counts, running, emphasis = _animations(window)
    hazards, calls, rejected = _Coverage(window), _Coverage(window), _Coverage(window)
    for rows in window.batches("hazards", ["tool", "end_ms"], from_start=True):
        hazards.add(_positions(rows, window), integers(rows["t_ms"]), integers(rows["end_ms"], window.until_ms))
    for rows in window.batches("actions", ["tool", "error"]):
        called, t_ms = _positions(rows, window), integers(rows["t_ms"])
        accepted = mapped(rows["error"], lambda error: error is None, np.bool_)
        calls.add(called, t_ms, t_ms, accepted)
        rejected.add(called, t_ms, t_ms, ~accepted)
    lanes = [
        Swimlane(tool, int(counts[at]), _used(running, at), _used(emphasis, at), hazards[at], calls[at], rejected[at])
        for at, tool in enumerate(tools.values())
    ]
    return [lane for lane in lanes if (lane.tool.name in window.only if window.only else not lane.empty)]


def _animations(window: Window) -> tuple[Integers, dict[int, _Coverage], dict[int, _Coverage]]:
    """Counts, and where each severity ran and was emphasised. An event holds until its tool's next one."""
    counts = np.zeros(len(window.recording.registry.tools), np.int64)
    running, emphasis = ({severity: _Coverage(window) for severity in SEVERITIES} for _ in range(2))

    def add(events: Integers, ends_ms: Integers) -> None:
        tools, t_ms, severities, emphasised, _ = events.T
        for severity in SEVERITIES:
            running[severity].add(tools, t_ms, ends_ms, severities == severity)
            emphasis[severity].add(tools, t_ms, ends_ms, (severities == severity) & (emphasised == 1))

    unended = np.empty((0, 5), np.int64)
    for rows in window.batches("animations", ["tool", "event", "severity", "emphasis"], from_start=True):
        tools, t_ms = _positions(rows, window), integers(rows["t_ms"])
        starts, stops = (mapped(rows["event"], partial(eq, event), np.bool_) for event in ("start", "stop"))
        np.add.at(counts, tools[starts], 1)
        if window.from_ms:
            np.subtract.at(counts, tools[stops & (t_ms <= window.from_ms)], 1)
        columns = (tools, t_ms, integers(rows["severity"], UNGRADED), integers(rows["emphasis"]), ~stops)
        events = np.concatenate((unended, np.column_stack(columns)))
        events = events[events[:, 0].argsort(kind="stable")]
        followed, runs_on = np.append(events[1:, 0] == events[:-1, 0], False), events[:, -1] == 1
        ended = np.flatnonzero(runs_on & followed)
        add(events[ended], events[ended + 1, 1])
        unended = events[runs_on & ~followed]
    add(unended, np.full(len(unended), window.until_ms))
    return counts, running, emphasis


def _used(covers: dict[int, _Coverage], tool: int) -> dict[int, Mask]:
    return {severity: mask for severity, cover in covers.items() if (mask := cover[tool]).any()}


def _positions(rows: pa.Table, window: Window) -> Integers:
    """The position of each row's tool in the registry, or -1 for a rejected call of a tool that does not exist."""
    tools = window.recording.registry.tools
    return mapped(rows["tool"], lambda name: tools[name].position if name in tools else -1, np.int64)


@dataclass
class StepEvents:
    """How often one step, or a crash, came in the window, and its label in each bin that has it."""

    count: int = 0
    labels: dict[int, str] = field(default_factory=dict)


def read_steps(window: Window) -> tuple[dict[str, StepEvents], StepEvents]:
    """The steps by name, and the crashes."""
    steps: dict[str, StepEvents] = defaultdict(StepEvents)
    crashes = StepEvents()
    for batch in window.batches("events", ["name", "detail"]):
        rows = rows_with(batch, "name", ("step", CRASH))
        bins = window.bins(integers(rows["t_ms"])).tolist()
        for at, name, text in zip(bins, listed(rows["name"]), listed(rows["detail"]), strict=True):
            label = _crash_label(text) if name == CRASH else _step_label(text)
            found = crashes if name == CRASH else steps[label]
            found.count += 1
            found.labels.setdefault(at, label)
    return steps, crashes


@lru_cache(maxsize=1024)
def _step_label(text: str) -> str:
    """Its id or, if the scenario gave it none, what it does."""
    detail = json.loads(text)
    name = str(detail.get("id", "step"))
    effect = detail.get("do") or detail.get("pin") or detail.get("call")
    return str(effect) if effect and re.fullmatch(r"step_\d+", name) else name


def _crash_label(text: str) -> str:
    impact_kph = json.loads(text).get("impact_kph")
    return f"{CRASH} at {impact_kph:.0f} km/h" if isinstance(impact_kph, int | float) else CRASH
