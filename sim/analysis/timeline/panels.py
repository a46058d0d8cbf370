"""One signal on the page: its scale, its thresholds, and truth over what was reported."""

from typing import Any

from matplotlib.ticker import MaxNLocator

from sim.analysis.figures import GREY, MUTED, RULE
from sim.analysis.timeline.sheet import (
    BACKDROP,
    GRID,
    GUIDES,
    LEFT,
    MARGIN,
    PIXEL,
    RIGHT,
    SMALL,
    WIDTH,
    Box,
    Sheet,
    x_of,
)
from sim.analysis.timeline.signals import Panel
from sim.analysis.timeline.symbols import REPORTED, REPORTED_TRUE, TRUTH, Stroke, Symbol, boxes_of

PANEL_HEIGHT = 72.0
_HEADROOM, _LABEL_HEIGHT = 4.0, 11.0
_OVERSHOOT = 0.04
"""The share of a signal's range that may lie in the headroom, above its scale."""
_SMALLEST_RANGE = 0.2
"""Of a scale, as a share of its greatest value, so that the noise of a steady signal does not fill its panel."""

_REPORTED_ALONE = Stroke(REPORTED.meaning, TRUTH.colour, TRUTH.width)


def draw_panel(sheet: Sheet, panel: Panel, *, with_truth: bool) -> list[Symbol]:
    """Gives the symbols used. A recording without truth was not made by our sensors, so has none of our thresholds."""
    signal, top, bottom = panel.signal, sheet.y, sheet.y + PANEL_HEIGHT
    thresholds = signal.thresholds if with_truth else {}
    ticks = _ticks([*panel.extremes, *thresholds])

    def y_of(value: Any) -> Any:
        return bottom - (value - ticks[0]) / (ticks[-1] - ticks[0]) * (PANEL_HEIGHT - _HEADROOM)

    scale = {tick: f"{tick + 0:.5g}" for tick in ticks}  # Adding 0 drops the sign of -0.
    room = LEFT - MARGIN - 10 - sheet.width(max(scale.values(), key=len), SMALL)
    for line, words in enumerate(_title_lines(sheet, signal.title, room)):
        sheet.text(MARGIN, (middle := top + 14 + 12 * line), words, weight="bold")
    sheet.text(MARGIN, middle + 13, sheet.fit(signal.unit, room, SMALL), SMALL, MUTED)
    for tick, label in scale.items():
        sheet.text(LEFT - 5, y_of(tick), label, SMALL, MUTED, ha="right")
    sheet.boxes([Box(LEFT, RIGHT, y_of(tick), y_of(tick) + PIXEL) for tick in ticks[1:]], RULE, GRID)
    sheet.boxes([Box(LEFT, RIGHT, bottom, bottom + PIXEL)], GREY, GRID)

    label_y = bottom + _LABEL_HEIGHT
    for threshold, label in sorted(thresholds.items()):
        sheet.line([LEFT, RIGHT + 4], [y_of(threshold)] * 2, MUTED, 0.7, GUIDES, dashes=(6, 3))
        label_y = min(y_of(threshold), label_y - _LABEL_HEIGHT)
        sheet.text(RIGHT + 8, label_y, sheet.fit(label, WIDTH - RIGHT - 10, SMALL), SMALL, MUTED)

    used: list[Symbol] = []
    if shaded := boxes_of(panel.flag.true(), top + _HEADROOM, bottom):
        sheet.boxes(shaded, REPORTED_TRUE.colour, BACKDROP)
        used.append(REPORTED_TRUE)
    for stroke, trace in {REPORTED if with_truth else _REPORTED_ALONE: panel.reported, TRUTH: panel.truth}.items():
        if trace.extremes:
            places, values = trace.line(held=stroke is not TRUTH)
            stroke.draw(sheet, x_of(places), y_of(values))
            used.insert(0, stroke)
    sheet.y = bottom
    return used


def _ticks(values: list[float]) -> list[float]:
    """A few round values that take in `values`."""
    low, high = min(values), max(values)
    spare = max(_SMALLEST_RANGE * max(-low, high) - (high - low), 0) / 2
    low, high = (low - spare, high + spare) if low or high else (0, 1)
    high -= (high - low) * _OVERSHOOT
    ticks = [float(tick) for tick in MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)]
    interval = ticks[1] - ticks[0]
    return [tick for tick in ticks if low - 0.999 * interval < tick < high + 0.999 * interval]


def _title_lines(sheet: Sheet, title: str, room: float) -> list[str]:
    fits = sheet.width(title, weight="bold") <= room
    return [sheet.fit(line, room, weight="bold") for line in ([title] if fits else title.rsplit(" ", 1))]
