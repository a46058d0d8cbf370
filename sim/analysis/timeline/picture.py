"""`sim.plot`, and its picture from the top down: title, steps, signals, lanes and key."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from sim.analysis import figures
from sim.analysis.figures import BLUE, GREY, INK, MUTED, PALE_BLUE, PANEL, RULE, SEVERITY_COLOURS, SLATE
from sim.analysis.timeline.canvas import LEFT, MARGIN, PIXEL, RIGHT, SMALL, WIDTH, Box, Canvas, ZOrder, x_of
from sim.analysis.timeline.signals import Panel, choose_panels
from sim.analysis.timeline.time_axis import StepMarks, TimeAxis
from sim.analysis.timeline.window import UNGRADED, Mask, Swimlane, Window, read_lanes, read_steps, runs, window_of
from sim.files.durations import format_duration
from sim.recording import Recording, load
from sim.recording.folder import PICTURE

LANE_HEIGHT = 18.0
NARROWEST_BAR = 4 * PIXEL
_FLOOR = 14.0
"""Bars stand on a line this far below their lane's top."""
_BINS_PER_MARK = 8
PANEL_HEIGHT = 72.0
_HEADROOM, _LABEL_HEIGHT = 4.0, 11.0
_OVERSHOOT = 0.04
"""The share of a signal's range that may lie in the headroom, above its scale."""
_SMALLEST_RANGE = 0.2
"""A scale spans at least this share of its greatest value, so that a steady signal's noise does not fill it."""
_TITLE_SIZE, _GAP = 15, 13


@dataclass(frozen=True)
class Stroke:
    meaning: str
    colour: str
    width: float

    def draw(self, canvas: Canvas, xs: ArrayLike, ys: ArrayLike) -> None:
        canvas.line(xs, ys, self.colour, self.width, solid_capstyle="round", snap=False)

    def draw_in_key(self, canvas: Canvas, left: float, right: float, top: float) -> None:
        self.draw(canvas, [left, right], [top + LANE_HEIGHT / 2] * 2)


@dataclass(frozen=True)
class Bar:
    meaning: str
    colour: str
    top: float
    bottom: float = _FLOOR

    def draw(self, canvas: Canvas, mask: Mask, top: float) -> None:
        canvas.boxes(_boxes_of(mask, top + self.top, top + self.bottom), self.colour)

    def draw_in_key(self, canvas: Canvas, left: float, right: float, top: float) -> None:
        if self in (EMPHASIS[UNGRADED], HAZARD):  # These are known by where they lie beside a bar.
            SEVERITY_BARS[UNGRADED].draw_in_key(canvas, left, right, top)
        canvas.boxes([Box(left, right, top + self.top, top + self.bottom)], self.colour)


@dataclass(frozen=True)
class Mark:
    meaning: str
    marker: str
    size: float
    middle: float
    edge: float = 0

    def draw(self, canvas: Canvas, mask: Mask, top: float) -> None:
        """Marks that would all but cover each other are drawn as one."""
        if len(bins := np.flatnonzero(mask)):
            self._put(canvas, x_of(bins[np.unique(bins // _BINS_PER_MARK, return_index=True)[1]] + 0.5), top)

    def draw_in_key(self, canvas: Canvas, left: float, right: float, top: float) -> None:
        self._put(canvas, [right - self.size / 2], top + LANE_HEIGHT / 2 - self.middle)

    def _put(self, canvas: Canvas, xs: ArrayLike, top: float) -> None:
        ys = np.full(np.shape(xs), top + self.middle)
        canvas.line(xs, ys, INK, 0, marker=self.marker, markersize=self.size, markeredgewidth=self.edge)


TRUTH, REPORTED = Stroke("truth", BLUE, 1.1), Stroke("reported", PALE_BLUE, 3.2)
REPORTED_ALONE = Stroke(REPORTED.meaning, TRUTH.colour, TRUTH.width)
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


def plot(
    recording: Recording | Path | str,
    out: Path | str | None = None,
    *,
    episode: int = 0,
    from_ms: int | None = None,
    until_ms: int | None = None,
    only: Sequence[str] | None = None,
    overwrite: bool = False,
) -> Path:
    """Draw an episode, or a stretch of it, as PNG, SVG or PDF by the ending of `out`. Returns the picture's path.

    With no `out` the picture goes in the recording's folder, under a name that tells what it shows, and is redrawn
    without `overwrite`. It is removed when the recording is replaced.
    """
    window = window_of(load(recording), episode, from_ms, until_ms, only)
    ours = out is None
    path = window.recording.path / _file_name(window) if out is None else Path(out)
    figures.check_target(path, overwrite or ours)
    with figures.style():
        return figures.save(draw(window), path, overwrite or ours, stamped=ours)


def _file_name(window: Window) -> str:
    picture = Path(PICTURE)
    words = [picture.stem]
    if window.episode.episode:
        words.append(f"episode{window.episode.episode}")
    if window.zoomed:
        words += [format_duration(window.from_ms), format_duration(window.until_ms)]
    if len(window.only) == 1:
        words += window.only
    elif window.only:
        words.append(f"{len(window.only)}tools-{crc32(' '.join(window.only).encode()):08x}")
    return "-".join(words) + picture.suffix


def draw(window: Window) -> Figure:
    """The figure, which must be drawn and saved inside `figures.style`."""
    lanes = read_lanes(window)
    panels = choose_panels(window, lanes)
    canvas = Canvas()
    axis, steps = TimeAxis(canvas, window), StepMarks(canvas, *read_steps(window))
    used: list[Symbol] = []

    def draw_grid_from(top: float) -> None:
        axis.draw_grid(top, canvas.y)
        steps.draw_guides(top, canvas.y)

    _draw_title(canvas, window)
    steps.draw()
    if panels:
        top, with_truth = canvas.y, window.recording.row_count("truth") > 0
        for position, panel in enumerate(panels):
            canvas.y += _GAP if position else 0
            used += _draw_panel(canvas, panel, with_truth=with_truth)
        draw_grid_from(top)
        canvas.y += 2
        axis.draw_labels(with_clock=True)
        canvas.y += _GAP
    top = canvas.y
    for heading, layer in {"Context": "status", "Action": "action"}.items():
        if group := [lane for lane in lanes if lane.tool.layer == layer]:
            _draw_lanes(canvas, heading, group)
    if lanes:
        draw_grid_from(top)
    else:
        canvas.text(LEFT, canvas.y + _GAP / 2, "No tool fired.", colour=MUTED)
        canvas.y += _GAP
    if lanes or not panels:
        axis.draw_labels(with_clock=not panels)
    canvas.y += _GAP
    _draw_key(canvas, dict.fromkeys([*sorted(used, key=lambda symbol: len(symbol.meaning)), *_lane_symbols(lanes)]))
    return canvas.finish()


def _draw_title(canvas: Canvas, window: Window) -> None:
    episode, recording, room = window.episode, window.recording, WIDTH - 2 * MARGIN
    length, policy = format_duration(window.episode_length_ms), recording.manifest.get("policy", {}).get("name")
    stretch = f"{format_duration(window.from_ms)} to {format_duration(window.until_ms)}"
    facts = [
        f"{stretch} of {length}" if window.zoomed else length,
        f"episode {episode.episode}" if recording.row_count("episodes") > 1 else "",
        f"seed {episode.seed}" if episode.seed is not None else "",
        f"policy {canvas.fit(policy, room / 3)}" if policy else "",
        "a shadow: its calls changed nothing" if "shadow_of" in recording.manifest else "",
        f"outcome: {episode.outcome}",
    ]
    title = canvas.fit(episode.scenario, room, _TITLE_SIZE, "bold")
    canvas.text(MARGIN, canvas.y + 7, title, _TITLE_SIZE, weight="bold")
    canvas.text(MARGIN, canvas.y + 26, canvas.fit("  ·  ".join(filter(None, facts)), room), colour=MUTED)
    canvas.y += 40


def _draw_lanes(canvas: Canvas, heading: str, lanes: Sequence[Swimlane]) -> None:
    canvas.text(MARGIN, canvas.y + LANE_HEIGHT / 2 + 1, heading, weight="bold")
    canvas.y += LANE_HEIGHT
    for position, lane in enumerate(lanes):
        top, middle = canvas.y, canvas.y + LANE_HEIGHT / 2
        if position % 2 == 0:
            canvas.boxes([Box(MARGIN - 4, WIDTH - MARGIN + 4, top, top + LANE_HEIGHT)], PANEL, ZOrder.BACKDROP)
        canvas.text(MARGIN, middle, canvas.fit(lane.tool.trigger.label, LEFT - MARGIN - 4))
        canvas.count(middle, lane.animations)
        for severity, mask in lane.running.items():
            SEVERITY_BARS[severity].draw(canvas, mask, top)
            if severity in lane.emphasis:
                EMPHASIS[severity].draw(canvas, lane.emphasis[severity], top)
        HAZARD.draw(canvas, lane.hazards, top)
        CALL.draw(canvas, lane.calls, top)
        REJECTED.draw(canvas, lane.rejected, top)
        canvas.y += LANE_HEIGHT


def _draw_panel(canvas: Canvas, panel: Panel, *, with_truth: bool) -> list[Symbol]:
    """Draw a signal, and return the symbols used. An imported log has no thresholds, as its sensors are unknown."""
    signal, top, bottom = panel.signal, canvas.y, canvas.y + PANEL_HEIGHT
    thresholds = signal.thresholds if with_truth else {}
    ticks = _ticks([*panel.extremes, *thresholds])

    def y_of(value: Any) -> Any:
        return bottom - (value - ticks[0]) / (ticks[-1] - ticks[0]) * (PANEL_HEIGHT - _HEADROOM)

    scale = {tick: f"{tick + 0:.5g}" for tick in ticks}  # Adding 0 drops the sign of -0.
    room = LEFT - MARGIN - 10 - canvas.width(max(scale.values(), key=len), SMALL)
    for line, words in enumerate(_title_lines(canvas, signal.title, room)):
        canvas.text(MARGIN, (middle := top + 14 + 12 * line), words, weight="bold")
    canvas.text(MARGIN, middle + 13, canvas.fit(signal.unit, room, SMALL), SMALL, MUTED)
    for tick, label in scale.items():
        canvas.text(LEFT - 5, y_of(tick), label, SMALL, MUTED, ha="right")
    canvas.boxes([Box(LEFT, RIGHT, y_of(tick), y_of(tick) + PIXEL) for tick in ticks[1:]], RULE, ZOrder.GRID)
    canvas.boxes([Box(LEFT, RIGHT, bottom, bottom + PIXEL)], GREY, ZOrder.GRID)

    label_y = bottom + _LABEL_HEIGHT
    for threshold, label in sorted(thresholds.items()):
        canvas.line([LEFT, RIGHT + 4], [y_of(threshold)] * 2, MUTED, 0.7, ZOrder.GUIDES, dashes=(6, 3))
        label_y = min(y_of(threshold), label_y - _LABEL_HEIGHT)
        canvas.text(RIGHT + 8, label_y, canvas.fit(label, WIDTH - RIGHT - 10, SMALL), SMALL, MUTED)

    used: list[Symbol] = []
    if shaded := _boxes_of(panel.flag.mask(), top + _HEADROOM, bottom):
        canvas.boxes(shaded, REPORTED_TRUE.colour, ZOrder.BACKDROP)
        used.append(REPORTED_TRUE)
    for stroke, trace in {REPORTED if with_truth else REPORTED_ALONE: panel.reported, TRUTH: panel.truth}.items():
        if trace.extremes:
            places, values = trace.line(held=stroke is not TRUTH)
            stroke.draw(canvas, x_of(places), y_of(values))
            used.insert(0, stroke)
    canvas.y = bottom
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


def _title_lines(canvas: Canvas, title: str, room: float) -> list[str]:
    fits = canvas.width(title, weight="bold") <= room
    return [canvas.fit(line, room, weight="bold") for line in ([title] if fits else title.rsplit(" ", 1))]


def _lane_symbols(lanes: Sequence[Swimlane]) -> list[Symbol]:
    """The whole scale of severities, if any of it is used, and each other symbol that is."""
    others: dict[Symbol, bool] = {
        EMPHASIS[UNGRADED]: any(lane.emphasis for lane in lanes),
        HAZARD: any(lane.hazards.any() for lane in lanes),
        CALL: any(lane.calls.any() for lane in lanes),
        REJECTED: any(lane.rejected.any() for lane in lanes),
    }
    scale = SEVERITY_BARS.values() if any(lane.running for lane in lanes) else ()
    return [*scale, *(symbol for symbol, used in others.items() if used)]


def _boxes_of(mask: Mask, top: float, bottom: float) -> list[Box]:
    """A box for each stretch of set bins, never too narrow to see."""
    return [Box(left, max(right, left + NARROWEST_BAR), top, bottom) for left, right in x_of(runs(mask)).tolist()]


def _draw_key(canvas: Canvas, symbols: Iterable[Symbol]) -> None:
    sample, gap = 12, 11
    x = MARGIN
    for symbol in symbols:
        width = sample + 4 + canvas.width(symbol.meaning, SMALL)
        if x + width > WIDTH - MARGIN:
            x, canvas.y = MARGIN, canvas.y + LANE_HEIGHT
        symbol.draw_in_key(canvas, x, x + sample, canvas.y)
        canvas.text(x + sample + 4, canvas.y + LANE_HEIGHT / 2, symbol.meaning, SMALL, MUTED)
        x += round(width + gap)
    canvas.y += LANE_HEIGHT
