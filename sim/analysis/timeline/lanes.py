"""Each tool's animations, calls and true hazards, reduced to bins as they stream by."""

from dataclasses import dataclass
from functools import partial
from operator import eq

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sim.analysis.timeline.window import BINS, Flags, Window
from sim.conditions.arrow import integers, mapped
from sim.tools import Tool

UNGRADED = -1
"""Stands for the severity of an animation that has none."""
SEVERITIES = (UNGRADED, 0, 1, 2, 3)

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Lane:
    tool: Tool
    animations: int
    """How many ran in the window."""
    running: dict[int, Flags]
    """By severity, for those that occur."""
    emphasis: dict[int, Flags]
    hazards: Flags
    calls: Flags
    rejected: Flags

    @property
    def empty(self) -> bool:
        return not (self.running or self.hazards.any() or self.calls.any() or self.rejected.any())


class _Cover:
    """Which bins some stretches of time touch, for each tool. Even one of no length touches a bin."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self._changes = np.zeros((len(window.recording.registry.tools), BINS + 1), np.int64)

    def add(self, tools: Integers, starts_ms: Integers, ends_ms: Integers, chosen: Flags | bool = True) -> None:
        lasts_ms = np.maximum(ends_ms - 1, starts_ms)
        kept = chosen & (tools >= 0) & (lasts_ms >= self._window.from_ms)
        first = self._window.bins(starts_ms[kept])
        np.add.at(self._changes, (tools[kept], first), 1)
        after = np.where(ends_ms[kept] >= self._window.until_ms, BINS, self._window.bins(ends_ms[kept]))
        np.add.at(self._changes, (tools[kept], np.maximum(after, first + 1)), -1)

    def of(self, tool: int) -> Flags:
        return self._changes[tool, :BINS].cumsum() > 0


def read_lanes(window: Window) -> list[Lane]:
    """In the registry's order: a lane for each tool that was asked for or, with none named, that has anything in it."""
    tools = window.recording.registry.tools
    counts, running, emphasis = _animations(window)
    hazards, calls, rejected = _Cover(window), _Cover(window), _Cover(window)
    for rows in window.batches("hazards", ["tool", "end_ms"], earlier_too=True):
        hazards.add(_positions(rows, window), integers(rows["t_ms"]), integers(rows["end_ms"], window.until_ms))
    for rows in window.batches("actions", ["tool", "error"]):
        called, t_ms = _positions(rows, window), integers(rows["t_ms"])
        accepted = mapped(rows["error"], lambda error: error is None, np.bool_)
        calls.add(called, t_ms, t_ms, accepted)
        rejected.add(called, t_ms, t_ms, ~accepted)
    lanes = [
        Lane(
            tool,
            int(counts[at]),
            _occurring(running, at),
            _occurring(emphasis, at),
            *(cover.of(at) for cover in (hazards, calls, rejected)),
        )
        for at, tool in enumerate(tools.values())
    ]
    return [lane for lane in lanes if (lane.tool.name in window.only if window.only else not lane.empty)]


def _animations(window: Window) -> tuple[Integers, dict[int, _Cover], dict[int, _Cover]]:
    """Each `start` or `update` holds until its tool's next event."""
    counts = np.zeros(len(window.recording.registry.tools), np.int64)
    running, emphasis = ({severity: _Cover(window) for severity in SEVERITIES} for _ in range(2))

    def add(events: Integers, ends_ms: Integers) -> None:
        tools, t_ms, severities, emphasised, _ = events.T
        for severity in SEVERITIES:
            running[severity].add(tools, t_ms, ends_ms, severities == severity)
            emphasis[severity].add(tools, t_ms, ends_ms, (severities == severity) & (emphasised == 1))

    unended = np.empty((0, 5), np.int64)
    for rows in window.batches("animations", ["tool", "event", "severity", "emphasis"], earlier_too=True):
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


def _occurring(covers: dict[int, _Cover], tool: int) -> dict[int, Flags]:
    return {severity: flags for severity, cover in covers.items() if (flags := cover.of(tool)).any()}


def _positions(rows: pa.Table, window: Window) -> Integers:
    """Of each row's tool in the registry, or -1, as for a rejected call of a tool that does not exist."""
    tools = window.recording.registry.tools
    return mapped(rows["tool"], lambda name: tools[name].position if name in tools else -1, np.int64)
