"""Round times to mark, as time into the episode and, on a long drive, as the time of day."""

from datetime import datetime, timedelta

from sim.analysis.figures import INK, MUTED, RULE
from sim.analysis.timeline.sheet import GRID, LEFT, MARGIN, PIXEL, RIGHT, SMALL, Box, Sheet
from sim.analysis.timeline.window import Window
from sim.files.durations import HOUR_MS, MINUTE_MS, SECOND_MS, format_duration

MOST_INTERVALS = 10
CLOCK_FROM_MS = 30 * MINUTE_MS
"""An episode of this length has the time of day on its axis, if its date is known."""

_ROW = 13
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
    def __init__(self, sheet: Sheet, window: Window) -> None:
        self._sheet, self._window = sheet, window
        for interval_ms in _INTERVALS_MS:
            self._times_ms = range(-(-window.from_ms // interval_ms) * interval_ms, window.until_ms + 1, interval_ms)
            if window.length_ms <= MOST_INTERVALS * interval_ms and self._labels_fit():
                break

    def draw_labels(self, *, with_clock: bool) -> None:
        sheet = self._sheet
        for title, labels in list(self._rows().items())[: None if with_clock else 1]:
            sheet.y += _ROW
            sheet.text(MARGIN, sheet.y - 4, title, SMALL, MUTED)
            for t_ms, label in zip(self._times_ms, labels, strict=True):
                sheet.text(self._x(t_ms), sheet.y - 4, label, SMALL, INK if title == "Time" else MUTED, ha="center")

    def draw_grid(self, top: float, bottom: float) -> None:
        places = map(self._x, self._times_ms)
        self._sheet.boxes((Box(x, x + PIXEL, top, bottom) for x in places), RULE, GRID)

    def _x(self, t_ms: int) -> float:
        return LEFT + (RIGHT - LEFT) * (t_ms - self._window.from_ms) / self._window.length_ms

    def _labels_fit(self) -> bool:
        room = self._x(self._times_ms.step) - self._x(0) - 10
        return all(self._sheet.width(max(row, key=len, default=""), SMALL) <= room for row in self._rows().values())

    def _rows(self) -> dict[str, list[str]]:
        rows = {"Time": [format_duration(t_ms) for t_ms in self._times_ms]}
        interval_ms, episode = self._times_ms.step, self._window.episode
        if episode.start and self._window.episode_length_ms >= CLOCK_FROM_MS and interval_ms >= SECOND_MS:
            pattern = "%H:%M:%S" if interval_ms < MINUTE_MS else "%H:%M"
            pattern = f"%d %b {pattern}" if self._window.length_ms > 24 * HOUR_MS else pattern
            start = datetime.fromisoformat(episode.start)
            rows["Clock"] = [(start + timedelta(milliseconds=t_ms)).strftime(pattern) for t_ms in self._times_ms]
        return rows
