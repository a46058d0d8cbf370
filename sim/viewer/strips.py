"""The page's timeline: the lanes and signals of `sim plot`, cut into strips so that it can be zoomed."""

from math import isfinite
from typing import Any

import numpy as np

from sim.analysis.timeline.signals import choose_panels
from sim.analysis.timeline.window import BINS, UNGRADED, Swimlane, Trace, Window, read_lanes, runs
from sim.playback.messages import Messages


class Strips:
    def __init__(self, selection: Messages) -> None:
        self._selection = selection
        whole = self._window(0, 1)
        self._lanes = read_lanes(whole)
        self._panels = choose_panels(whole, self._lanes)

    def rows(self) -> dict[str, Any]:
        """What the timeline has a row for, at any zoom."""
        signals = [
            {
                "title": panel.signal.title,
                "unit": panel.signal.unit,
                "truth": panel.signal.truth if panel.truth.extremes else None,
                "reported": panel.signal.reported if panel.reported.extremes else None,
                "low": min(panel.extremes),
                "high": max(panel.extremes),
            }
            for panel in self._panels
        ]
        return {"signals": signals, "lanes": [lane.tool.name for lane in self._lanes]}

    def strip(self, number: int, count: int) -> dict[str, Any]:
        """One of `count` equal stretches. Places are in bins from its beginning."""
        window = self._window(number, count)
        names = {name for panel in self._panels for name in (panel.signal.truth, panel.signal.reported) if name}
        return {
            "from_ms": window.from_ms,
            "until_ms": window.until_ms,
            "bins": BINS,
            "lanes": {lane.tool.name: _stretches(lane) for lane in read_lanes(window)},
            "lines": {name: _line(window, name) for name in sorted(names)},
        }

    def _window(self, number: int, count: int) -> Window:
        selection = self._selection
        length_ms = max(selection.until_ms - selection.from_ms, 1)
        from_ms, until_ms = (selection.from_ms + length_ms * edge // count for edge in (number, number + 1))
        return Window(selection.recording, selection.episode, from_ms, until_ms, tuple(sorted(selection.only or ())))


def _stretches(lane: Swimlane) -> dict[str, Any]:
    return {
        "running": [
            {"severity": None if severity == UNGRADED else severity, "runs": runs(flags).tolist()}
            for severity, flags in lane.running.items()
        ],
        **{name: runs(getattr(lane, name)).tolist() for name in ("hazards", "calls", "rejected")},
    }


def _line(window: Window, name: str) -> list[tuple[float, float | None]]:
    """The corners of a signal's line, as places and values. A value is None in a gap."""
    if not (trace := Trace(window, name)).extremes:
        return []
    places, values = trace.line(held=not name.startswith("truth."))
    changes = np.diff(values, prepend=np.nan, append=np.nan) != 0
    corners = changes[:-1] | changes[1:]
    kept = zip(places[corners].tolist(), values[corners].tolist(), strict=True)
    return [(place, value if isfinite(value) else None) for place, value in kept]
