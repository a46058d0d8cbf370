"""The whole picture, from the top down: title, steps, signals, lanes and key."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from sim.analysis.figures import MUTED, PANEL
from sim.analysis.timeline.flags import StepMarks
from sim.analysis.timeline.lanes import UNGRADED, Lane, read_lanes
from sim.analysis.timeline.panels import draw_panel
from sim.analysis.timeline.sheet import BACKDROP, LEFT, MARGIN, RIGHT, SMALL, WIDTH, Box, Sheet
from sim.analysis.timeline.signals import choose_panels
from sim.analysis.timeline.steps import read_steps
from sim.analysis.timeline.symbols import CALL, EMPHASIS, HAZARD, LANE_HEIGHT, REJECTED, SEVERITY_BARS, Symbol, draw_key
from sim.analysis.timeline.time_axis import TimeAxis
from sim.analysis.timeline.window import Window
from sim.files.durations import format_duration

_TITLE_SIZE, _GAP = 15, 13


def draw(window: Window) -> Figure:
    """Call it, and save what it gives, inside `figures.style`."""
    lanes = read_lanes(window)
    panels = choose_panels(window, lanes)
    sheet = Sheet()
    axis, steps = TimeAxis(sheet, window), StepMarks(sheet, *read_steps(window))
    used: list[Symbol] = []

    def rule_from(top: float) -> None:
        axis.draw_grid(top, sheet.y)
        steps.draw_guides(top, sheet.y)

    _draw_title(sheet, window)
    steps.draw()
    if panels:
        top, with_truth = sheet.y, window.recording.row_count("truth") > 0
        for position, panel in enumerate(panels):
            sheet.y += _GAP if position else 0
            used += draw_panel(sheet, panel, with_truth=with_truth)
        rule_from(top)
        sheet.y += 2
        axis.draw_labels(with_clock=True)
        sheet.y += _GAP
    top = sheet.y
    for heading, layer in {"Context": "status", "Action": "action"}.items():
        if group := [lane for lane in lanes if lane.tool.layer == layer]:
            _draw_lanes(sheet, heading, group)
    if lanes:
        rule_from(top)
    else:
        sheet.text(LEFT, sheet.y + _GAP / 2, "No tool fired.", colour=MUTED)
        sheet.y += _GAP
    if lanes or not panels:
        axis.draw_labels(with_clock=not panels)
    sheet.y += _GAP
    draw_key(sheet, dict.fromkeys([*sorted(used, key=lambda symbol: len(symbol.meaning)), *_lane_symbols(lanes)]))
    return sheet.finish()


def _draw_title(sheet: Sheet, window: Window) -> None:
    episode, recording, room = window.episode, window.recording, WIDTH - 2 * MARGIN
    length, policy = format_duration(window.episode_length_ms), recording.manifest.get("policy", {}).get("name")
    facts = [
        f"{format_duration(window.from_ms)} to {format_duration(window.until_ms)} of {length}"
        if window.zoomed
        else length,
        f"episode {episode.episode}" if recording.row_count("episodes") > 1 else "",
        f"seed {episode.seed}" if episode.seed is not None else "",
        f"policy {sheet.fit(policy, room / 3)}" if policy else "",
        f"outcome: {episode.outcome}",
    ]
    sheet.text(MARGIN, sheet.y + 7, sheet.fit(episode.scenario, room, _TITLE_SIZE, "bold"), _TITLE_SIZE, weight="bold")
    sheet.text(MARGIN, sheet.y + 26, sheet.fit("  ·  ".join(filter(None, facts)), room), colour=MUTED)
    sheet.y += 40


def _draw_lanes(sheet: Sheet, heading: str, lanes: Sequence[Lane]) -> None:
    sheet.text(MARGIN, sheet.y + LANE_HEIGHT / 2 + 1, heading, weight="bold")
    sheet.y += LANE_HEIGHT
    for position, lane in enumerate(lanes):
        top, middle = sheet.y, sheet.y + LANE_HEIGHT / 2
        if position % 2 == 0:
            sheet.boxes([Box(MARGIN - 4, WIDTH - MARGIN + 4, top, top + LANE_HEIGHT)], PANEL, BACKDROP)
        sheet.text(MARGIN, middle, sheet.fit(lane.tool.trigger.label, LEFT - MARGIN - 4))
        sheet.text(RIGHT + 8, middle, f"{lane.animations:,}\N{MULTIPLICATION SIGN}", SMALL, MUTED)
        for severity, flags in lane.running.items():
            SEVERITY_BARS[severity].draw(sheet, flags, top)
            if severity in lane.emphasis:
                EMPHASIS[severity].draw(sheet, lane.emphasis[severity], top)
        HAZARD.draw(sheet, lane.hazards, top)
        CALL.draw(sheet, lane.calls, top)
        REJECTED.draw(sheet, lane.rejected, top)
        sheet.y += LANE_HEIGHT


def _lane_symbols(lanes: Sequence[Lane]) -> list[Symbol]:
    """The whole scale of severities, if any of it is used, and each other symbol that is."""
    others: dict[Symbol, bool] = {
        EMPHASIS[UNGRADED]: any(lane.emphasis for lane in lanes),
        HAZARD: any(lane.hazards.any() for lane in lanes),
        CALL: any(lane.calls.any() for lane in lanes),
        REJECTED: any(lane.rejected.any() for lane in lanes),
    }
    scale = SEVERITY_BARS.values() if any(lane.running for lane in lanes) else ()
    return [*scale, *(symbol for symbol, used in others.items() if used)]
