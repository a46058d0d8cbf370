"""Steps and crashes on the page: a labelled flag for each rare one, and a row of ticks for one that repeats."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sim.analysis.figures import INK, MUTED, PAPER, SEVERITY_COLOURS, SLATE
from sim.analysis.timeline.sheet import DATA, GUIDES, LEFT, MARGIN, RIGHT, SMALL, WIDTH, Box, Sheet, x_of
from sim.analysis.timeline.steps import Occurrences
from sim.analysis.timeline.window import BINS, runs

MOST_FLAGS_A_STEP, MOST_FLAGS = 3, 16
FLAG_ROWS, TICK_ROWS = 5, 4

_ROW, _PAD, _WIDEST_LABEL = 13.0, 3.0, 150.0
_CRASH_COLOUR = SEVERITY_COLOURS[2]


class Flag(NamedTuple):
    x: float
    row: int
    """From the bottom."""
    left: float
    right: float
    label: str
    crash: bool


class StepMarks:
    """Crashes get their flags first, then the rarest steps. Whatever finds no room is drawn as ticks."""

    def __init__(self, sheet: Sheet, steps: Mapping[str, Occurrences], crashes: Occurrences) -> None:
        self._sheet = sheet
        self._flags: list[Flag] = []
        self._ticks: list[tuple[str, Sequence[Occurrences]]] = []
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
            label = self._sheet.fit(text, _WIDEST_LABEL, SMALL, weight)
            x, width = x_of(at + 0.5), self._sheet.width(label, SMALL, weight) + 2 * _PAD
            left = x if x + width <= WIDTH - _PAD else x - width
            taken = {flag.row for flag in flags if flag.left < left + width + _PAD and left < flag.right + _PAD}
            free = [row for row in range(FLAG_ROWS) if row not in taken]
            if not free:
                return None
            row = next((row for row in free if row > max(taken, default=-1)), free[0])
            flags.append(Flag(x, row, left, left + width, label, crash))
        return flags

    def draw(self) -> None:
        sheet = self._sheet
        if self._flags or self._ticks:
            sheet.y += _ROW * (1 + max((flag.row for flag in self._flags), default=0))
            sheet.text(MARGIN, sheet.y - _ROW / 2, "Steps", weight="bold")
        for x, row, left, right, label, crash in self._flags:
            top, colour = sheet.y - _ROW * (row + 1), _CRASH_COLOUR if crash else INK
            sheet.line([x, x], [top + 2, sheet.y + 3], colour, 1.2 if crash else 0.7, GUIDES)
            sheet.boxes([Box(left + 1, right - 1, top + 1, top + _ROW - 1)], PAPER, DATA)
            sheet.text(left + _PAD, top + _ROW / 2, label, SMALL, colour, weight="bold" if crash else "normal")
        sheet.y += 4
        if self._ticks:
            top = sheet.y
            for name, together in self._ticks:
                self._draw_ticks(name, together)
            sheet.y += 4
            self.draw_guides(top, sheet.y)

    def _draw_ticks(self, name: str, together: Sequence[Occurrences]) -> None:
        sheet, middle = self._sheet, self._sheet.y + _ROW / 2
        flags = np.zeros(BINS, np.bool_)
        flags[[at for found in together for at in found.labels]] = True
        sheet.text(MARGIN, middle, sheet.fit(name, LEFT - MARGIN - 8, SMALL), SMALL, MUTED)
        sheet.boxes((Box(left, right + 0.5, middle - 3.5, middle + 3.5) for left, right in x_of(runs(flags))), SLATE)
        sheet.text(
            RIGHT + 8, middle, f"{sum(found.count for found in together):,}\N{MULTIPLICATION SIGN}", SMALL, MUTED
        )
        sheet.y += _ROW

    def draw_guides(self, top: float, bottom: float) -> None:
        """Carry each flag's pole down through a part of the page."""
        for flag in self._flags:
            colour, width = (_CRASH_COLOUR, 1.2) if flag.crash else (SLATE, 0.5)
            self._sheet.line(
                [flag.x] * 2, [top, bottom], colour, width, GUIDES, dashes=(3, 2) if flag.crash else (2, 4)
            )
