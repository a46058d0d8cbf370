"""A page that is filled from the top down. Lengths are in points, from its top left corner.

Every place is worked out here and not by a layout engine, which would take longer than all the drawing.
"""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike

from sim.analysis.figures import DPI, INK, MUTED
from sim.analysis.timeline.window import BINS

POINTS_PER_INCH = 72
PIXEL = POINTS_PER_INCH / DPI
MARGIN, LEFT = 16.0, 140.0
RIGHT = LEFT + BINS * PIXEL
"""Time runs from LEFT to RIGHT, at one pixel a bin."""
WIDTH = RIGHT + 84

BODY, SMALL = 9.5, 8.5
_LONGEST_TEXT = 200


class ZOrder(IntEnum):
    """What lies over what. Within a layer, what is drawn later lies on top."""

    BACKDROP, GRID, GUIDES, DATA, LABELS = range(5)


class Box(NamedTuple):
    left: float
    right: float
    top: float
    bottom: float


def x_of(place: Any) -> Any:
    """Where a bin, or each of an array of them, begins."""
    return LEFT + place * PIXEL


class Canvas:
    def __init__(self) -> None:
        self.y = MARGIN
        """How far down the page is filled."""
        self._figure = Figure()
        self._to_inches = Affine2D().scale(1 / POINTS_PER_INCH, -1 / POINTS_PER_INCH)
        self._transform = self._to_inches + self._figure.dpi_scale_trans
        self._renderer: Any = RendererAgg(1, 1, DPI)  # type: ignore[no-untyped-call]

    def finish(self) -> Figure:
        height_in = np.ceil(self.y + MARGIN) / POINTS_PER_INCH
        self._figure.set_size_inches(WIDTH / POINTS_PER_INCH, height_in)
        self._to_inches.translate(0, height_in)
        return self._figure

    def width(self, text: str, size: float = BODY, weight: str = "normal") -> float:
        font = FontProperties(size=size, weight=weight)
        return float(self._renderer.get_text_width_height_descent(text, font, False)[0]) * PIXEL

    def fit(self, text: str, room: float, size: float = BODY, weight: str = "normal") -> str:
        """A user's text on one line, cut short if it needs more room."""
        text = "".join(letter if letter.isprintable() else " " for letter in text[:_LONGEST_TEXT]).strip()
        while len(text) > 1 and (width := self.width(text, size, weight)) > room:
            text = text[: min(int(len(text) * room / width), len(text) - 2)] + "…"
        return text

    def text(self, x: float, y: float, text: str, size: float = BODY, colour: str = INK, **style: Any) -> None:
        """Write a line whose capital letters are centred on `y`."""
        self._add(Text(x, y + 0.36 * size, text, color=colour, size=size, zorder=ZOrder.LABELS, **style))

    def count(self, y: float, count: int) -> None:
        """Say in the right margin how often a row's event came."""
        self.text(RIGHT + 8, y, f"{count:,}\N{MULTIPLICATION SIGN}", SMALL, MUTED)

    def boxes(self, boxes: Iterable[Box], colour: str, layer: int = ZOrder.DATA) -> None:
        if corners := [[(x0, y0), (x1, y0), (x1, y1), (x0, y1)] for x0, x1, y0, y1 in boxes]:
            self._add(PolyCollection(corners, facecolors=colour, linewidths=0, zorder=layer, snap=True))

    def line(
        self, xs: ArrayLike, ys: ArrayLike, colour: str, width: float, layer: int = ZOrder.DATA, **style: Any
    ) -> None:
        self._add(Line2D(xs, ys, color=colour, linewidth=width, zorder=layer, **style))

    def _add(self, artist: Text | PolyCollection | Line2D) -> None:
        artist.set_transform(self._transform)
        self._figure.add_artist(artist)
