"""What is marked along time: round times and their grid, and the scenario's steps and crashes."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from sim.analysis.figures import INK, MUTED, PAPER, RULE, SEVERITY_COLOURS, SLATE
from sim.analysis.timeline.canvas import LEFT, MARGIN, PIXEL, RIGHT, SMALL, WIDTH, Box, Canvas, ZOrder, x_of
from sim.analysis.timeline.window import BINS, StepEvents, Window, runs
from sim.files.durations import HOUR_MS, MINUTE_MS, SECOND_MS, format_duration

MOST_FLAGS_A_STEP, MOST_FLAGS = 3, 16
FLAG_ROWS, TICK_ROWS = 5, 4
MOST_INTERVALS = 10
CLOCK_FROM_MS = 30 * MINUTE_MS
"""An episode of this length has the time of day on its axis, if its date is known."""

_ROW, _PAD, _WIDEST_LABEL = 13.0, 3.0, 150.0
_CRASH_COLOUR = SEVERITY_COLOURS[2]
_INTERVALS_MS = [
    unit_ms * count
    for unit_ms, counts in {
        1: (1, 2, 5, 10, 20, 50, 100, 200, 500),
        SECOND_MS: (1, 2, 5, 10, 15, 30),
        MINUTE_MS: (1, 2, 5, 10, 15, 30),
        HOUR_MS: (1, 2, 3, 6, 12, 24, 48, 100, 200, 500, 1000, 2000, 5000),
    }.items()
    for count in counts
]


class TimeAxis:
    """Round times, labelled as time into the episode and, on a long drive, as the time of day."""

    def __init__(self, canvas: Canvas, window: Window) -> None:
        self._canvas, self._window = canvas, window
        for interval_ms in _INTERVALS_MS:
            self._times_ms = range(-(-window.from_ms // interval_ms) * interval_ms, window.until_ms + 1, interval_ms)
            if window.length_ms <= MOST_INTERVALS * interval_ms and self._labels_fit():
                break

    def draw_labels(self, *, with_clock: bool) -> None:
        canvas = self._canvas
        for title, labels in list(self._rows().items())[: None if with_clock else 1]:
            canvas.y += _ROW
            canvas.text(MARGIN, canvas.y - 4, title, SMALL, MUTED)
            for t_ms, label in zip(self._times_ms, labels, strict=True):
                canvas.text(self._x(t_ms), canvas.y - 4, label, SMALL, INK if title == "Time" else MUTED, ha="center")

    def draw_grid(self, top: float, bottom: float) -> None:
        places = map(self._x, self._times_ms)
        self._canvas.boxes((Box(x, x + PIXEL, top, bottom) for x in places), RULE, ZOrder.GRID)

    def _x(self, t_ms: int) -> float:
        return LEFT + (RIGHT - LEFT) * (t_ms - self._window.from_ms) / self._window.length_ms

    def _labels_fit(self) -> bool:
        room = self._x(self._times_ms.step) - self._x(0) - 10
        return all(self._canvas.width(max(row, key=len, default=""), SMALL) <= room for row in self._rows().values())

    def _rows(self) -> dict[str, list[str]]:
        rows = {"Time": [format_duration(t_ms) for t_ms in self._times_ms]}
        interval_ms, episode = self._times_ms.step, self._window.episode
        if episode.start and self._window.episode_length_ms >= CLOCK_FROM_MS and interval_ms >= SECOND_MS:
            pattern = "%H:%M:%S" if interval_ms < MINUTE_MS else "%H:%M"
            pattern = f"%d %b {pattern}" if self._window.length_ms > 24 * HOUR_MS else pattern
            start = datetime.fromisoformat(episode.start)
            rows["Clock"] = [(start + timedelta(milliseconds=t_ms)).strftime(pattern) for t_ms in self._times_ms]
        return rows


class Flag(NamedTuple):
    x: float
    row: int
    """Counted from the bottom."""
    left: float
    right: float
    label: str
    crash: bool


class StepMarks:
    """A labelled flag for each crash and then each rare step, while there is room, and a row of ticks for the rest."""

    def __init__(self, canvas: Canvas, steps: Mapping[str, StepEvents], crashes: StepEvents) -> None:
        self._canvas = canvas
        self._flags: list[Flag] = []
        self._ticks: list[tuple[str, Sequence[StepEvents]]] = []
        flagged: list[tuple[int, str, bool]] = []
        for name, found in [("crashes", crashes), *sorted(steps.items(), key=lambda step: step[1].count)]:
            wanted = [*flagged, *((at, label, found is crashes) for at, label in found.labels.items())]
            rare = found.count <= MOST_FLAGS_A_STEP and len(wanted) <= MOST_FLAGS
            if rare and (flags := self._arrange(wanted)) is not None:
                flagged, self._flags = wanted, flags
            else:
                self._ticks.append((name, [found]))
        if len(self._ticks) > TICK_ROWS:
            rest = [found for _, [found] in self._ticks[TICK_ROWS - 1 :]]
            self._ticks[TICK_ROWS - 1 :] = [(f"{len(rest)} other steps", rest)]

    def _arrange(self, wanted: Iterable[tuple[int, str, bool]]) -> list[Flag] | None:
        """From right to left, each label goes above the poles that it would cross or, failing that, where it fits."""
        flags: list[Flag] = []
        for at, text, crash in sorted(wanted, reverse=True):
            weight = "bold" if crash else "normal"
            label = self._canvas.fit(text, _WIDEST_LABEL, SMALL, weight)
            x, width = x_of(at + 0.5), self._canvas.width(label, SMALL, weight) + 2 * _PAD
            left = x if x + width <= WIDTH - _PAD else x - width
            taken = {flag.row for flag in flags if flag.left < left + width + _PAD and left < flag.right + _PAD}
            free = [row for row in range(FLAG_ROWS) if row not in taken]
            if not free:
                return None
            row = next((row for row in free if row > max(taken, default=-1)), free[0])
            flags.append(Flag(x, row, left, left + width, label, crash))
        return flags

    def draw(self) -> None:
        canvas = self._canvas
        if self._flags or self._ticks:
            canvas.y += _ROW * (1 + max((flag.row for flag in self._flags), default=0))
            canvas.text(MARGIN, canvas.y - _ROW / 2, "Steps", weight="bold")
        for x, row, left, right, label, crash in self._flags:
            top, colour = canvas.y - _ROW * (row + 1), _CRASH_COLOUR if crash else INK
            canvas.line([x, x], [top + 2, canvas.y + 3], colour, 1.2 if crash else 0.7, ZOrder.GUIDES)
            canvas.boxes([Box(left + 1, right - 1, top + 1, top + _ROW - 1)], PAPER)
            canvas.text(left + _PAD, top + _ROW / 2, label, SMALL, colour, weight="bold" if crash else "normal")
        canvas.y += 4
        if self._ticks:
            top = canvas.y
            for name, together in self._ticks:
                self._draw_ticks(name, together)
            canvas.y += 4
            self.draw_guides(top, canvas.y)

    def _draw_ticks(self, name: str, together: Sequence[StepEvents]) -> None:
        canvas, middle = self._canvas, self._canvas.y + _ROW / 2
        mask = np.zeros(BINS, np.bool_)
        mask[[at for found in together for at in found.labels]] = True
        canvas.text(MARGIN, middle, canvas.fit(name, LEFT - MARGIN - 8, SMALL), SMALL, MUTED)
        canvas.boxes((Box(left, right + 0.5, middle - 3.5, middle + 3.5) for left, right in x_of(runs(mask))), SLATE)
        canvas.count(middle, sum(found.count for found in together))
        canvas.y += _ROW

    def draw_guides(self, top: float, bottom: float) -> None:
        """Carry each flag's pole down through a part of the page."""
        for flag in self._flags:
            colour, width, dashes = (_CRASH_COLOUR, 1.2, (3, 2)) if flag.crash else (SLATE, 0.5, (2, 4))
            self._canvas.line([flag.x] * 2, [top, bottom], colour, width, ZOrder.GUIDES, dashes=dashes)
