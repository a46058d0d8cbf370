"""What each kind of line, bar and mark looks like, and the key that explains them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sim.analysis.figures import BLUE, INK, MUTED, PALE_BLUE, SEVERITY_COLOURS, SLATE
from sim.analysis.timeline.lanes import UNGRADED
from sim.analysis.timeline.sheet import MARGIN, PIXEL, SMALL, WIDTH, Box, Sheet, x_of
from sim.analysis.timeline.window import Flags, runs

LANE_HEIGHT = 18.0
NARROWEST_BAR = 4 * PIXEL
_FLOOR = 14.0
"""Bars stand on a line this far below their lane's top."""
_BINS_PER_MARK = 8


@dataclass(frozen=True)
class Stroke:
    meaning: str
    colour: str
    width: float

    def draw(self, sheet: Sheet, xs: ArrayLike, ys: ArrayLike) -> None:
        sheet.line(xs, ys, self.colour, self.width, solid_capstyle="round", snap=False)

    def sample(self, sheet: Sheet, left: float, right: float, top: float) -> None:
        self.draw(sheet, [left, right], [top + LANE_HEIGHT / 2] * 2)


@dataclass(frozen=True)
class Bar:
    meaning: str
    colour: str
    top: float
    bottom: float = _FLOOR

    def draw(self, sheet: Sheet, flags: Flags, top: float) -> None:
        sheet.boxes(boxes_of(flags, top + self.top, top + self.bottom), self.colour)

    def sample(self, sheet: Sheet, left: float, right: float, top: float) -> None:
        if self in (EMPHASIS[UNGRADED], HAZARD):  # These are known by where they lie beside a bar.
            SEVERITY_BARS[UNGRADED].sample(sheet, left, right, top)
        sheet.boxes([Box(left, right, top + self.top, top + self.bottom)], self.colour)


@dataclass(frozen=True)
class Mark:
    meaning: str
    marker: str
    size: float
    middle: float
    edge: float = 0

    def draw(self, sheet: Sheet, flags: Flags, top: float) -> None:
        """Marks that would all but cover each other are drawn as one."""
        bins = np.flatnonzero(flags)
        if len(bins):
            self._put(sheet, x_of(bins[np.unique(bins // _BINS_PER_MARK, return_index=True)[1]] + 0.5), top)

    def sample(self, sheet: Sheet, left: float, right: float, top: float) -> None:
        self._put(sheet, [right - self.size / 2], top + LANE_HEIGHT / 2 - self.middle)

    def _put(self, sheet: Sheet, xs: ArrayLike, top: float) -> None:
        ys = np.full(np.shape(xs), top + self.middle)
        sheet.line(xs, ys, INK, 0, marker=self.marker, markersize=self.size, markeredgewidth=self.edge)


TRUTH, REPORTED = Stroke("truth", BLUE, 1.1), Stroke("reported", PALE_BLUE, 3.2)
REPORTED_TRUE = Bar("reported as true", "#dce9f7", 3)
SEVERITY_BARS = {
    UNGRADED: Bar("no severity", SLATE, _FLOOR - 5),
    **{
        severity: Bar(f"severity {severity}" if severity == 0 else str(severity), colour, _FLOOR - height)
        for severity, (colour, height) in enumerate(zip(SEVERITY_COLOURS, (4, 7, 9, 11), strict=True))
    },
}
"""The worse, the taller and the darker. They are drawn in this order, so the worst is on top."""
EMPHASIS = {severity: Bar("emphasis", INK, bar.top - 2.5, bar.top - 0.5) for severity, bar in SEVERITY_BARS.items()}
HAZARD = Bar("true hazard", BLUE, _FLOOR + 1.5, _FLOOR + 3)
CALL, REJECTED = Mark("call", "v", 4.5, 3), Mark("rejected", "x", 6, 9, edge=1.4)

Symbol = Stroke | Bar | Mark


def boxes_of(flags: Flags, top: float, bottom: float) -> list[Box]:
    """A box for each stretch of set bins, never too narrow to see."""
    return [Box(left, max(right, left + NARROWEST_BAR), top, bottom) for left, right in x_of(runs(flags)).tolist()]


def draw_key(sheet: Sheet, symbols: Iterable[Symbol]) -> None:
    sample, gap = 12, 11
    x = MARGIN
    for symbol in symbols:
        width = sample + 4 + sheet.width(symbol.meaning, SMALL)
        if x + width > WIDTH - MARGIN:
            x, sheet.y = MARGIN, sheet.y + LANE_HEIGHT
        symbol.sample(sheet, x, x + sample, sheet.y)
        sheet.text(x + sample + 4, sheet.y + LANE_HEIGHT / 2, symbol.meaning, SMALL, MUTED)
        x += round(width + gap)
    sheet.y += LANE_HEIGHT
