"""Which signals there are, and which of them matter in a window."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from sim.analysis.timeline.window import UNGRADED, Swimlane, Trace, Window
from sim.errors import InputError
from sim.files.durations import MINUTE_MS
from sim.files.parameters import fill
from sim.recording.format import UNFINISHED
from sim.tools import Tool
from sim.tools.sensors import Channel

USUAL_PANELS, MOST_PANELS = 3, 4
CLOSE_UP_MS = 10 * MINUTE_MS
"""In a window no longer than this, single manoeuvres can be made out."""
LARGE_SHARE, LARGE_STEPS = 0.25, 5
"""A signal varies if it moves by this share of its first threshold or its peak, or by this many of its tool's steps."""

IDLE, MINOR, MODERATE, SPEED_CHANGED, SEVERE = range(5)
"""A signal's priority, by how much its tool did. With the first two, it is shown only if it varies."""

_SPEED = "truth.speed_kph"
_TOPMOST = ("truth.kss", "truth.collision_risk", "truth.gap_m", _SPEED)
_CLOCKS = ("truth.driving_s", "truth.signal_change_s")
_BACKGROUND = {
    "get_forward_collision_risk": ("Gap ahead", "truth.gap_m"),
    "get_lane_departure_status": ("Lane offset", "truth.lane_offset_m"),
    "get_external_environmental_hazards": ("Pedestrian ahead", "truth.pedestrian_ahead_m"),
    "get_rear_occupant_status": ("Cabin temperature", "truth.cabin_c"),
    "get_driving_environment": ("Visibility", "truth.visibility_m"),
}
"""True quantities that no tool reports, and that explain one."""


@dataclass(frozen=True)
class Signal:
    """A number that can have a panel. `truth` and `reported` name its columns."""

    tool: Tool
    title: str
    unit: str
    truth: str | None
    reported: str | None = None
    flag: str | None = None
    """The column of a boolean that the tool grades from the quantity."""
    thresholds: dict[float, str] = field(default_factory=dict)
    step: float = 0
    """The least change that its tool's trigger rule responds to."""

    @property
    def in_background(self) -> bool:
        return not (self.reported or self.flag)


class Panel(NamedTuple):
    signal: Signal
    truth: Trace
    reported: Trace
    flag: Trace

    @property
    def extremes(self) -> tuple[float, ...]:
        return self.truth.extremes + self.reported.extremes


def choose_panels(window: Window, lanes: Sequence[Swimlane]) -> list[Panel]:
    """The signals of the tools asked for or, with none named, the few that matter most."""
    tools, channels = window.recording.registry.context.values(), _channels(window)
    signals = [signal for tool in tools for signal in _signals_of(tool, channels.get(tool.name, ()), window)]
    signals.sort(key=lambda signal: (*_TOPMOST, signal.truth).index(signal.truth))
    if window.only:
        asked = (_read(window, signal) for signal in signals if signal.tool.name in window.only)
        return [panel for panel in asked if panel.extremes]
    by_tool = {lane.tool.name: lane for lane in lanes}
    ranked = [(_priority(it, by_tool.get(it.tool.name), window), it) for it in signals if it.truth not in _CLOCKS]
    panels: list[Panel] = []
    for priority, signal in sorted(ranked, key=lambda pair: -pair[0]):
        if len(panels) >= (MOST_PANELS if priority == SEVERE else USUAL_PANELS):
            break
        if priority > IDLE or signal.thresholds:
            panel = _read(window, signal)
            if panel.extremes and ((priority > MINOR and not signal.in_background) or _varies(panel)):
                panels.append(panel)
    if not panels:
        fallbacks = (_read(window, signal) for signal in sorted(signals, key=lambda signal: signal.truth != _SPEED))
        return list(islice((panel for panel in fallbacks if panel.extremes), 1))
    return sorted(panels, key=lambda panel: signals.index(panel.signal))


def _read(window: Window, signal: Signal) -> Panel:
    return Panel(signal, *(Trace(window, name) for name in (signal.truth, signal.reported, signal.flag)))


def _priority(signal: Signal, lane: Swimlane | None, window: Window) -> int:
    if lane is None:
        return IDLE
    close_up = window.length_ms <= CLOSE_UP_MS
    if signal.truth == _SPEED:
        return SEVERE if close_up else SPEED_CHANGED
    if (lane.tool.trigger.settles and not lane.hazards.any()) or (signal.in_background and not close_up):
        return MINOR
    # A hazard that set off nothing counts as much as an animation with no severity: either may be the worst there is.
    worst = max(lane.running, default=UNGRADED)
    is_near_a_crash = signal.truth == "truth.collision_risk" and lane.hazards.any()
    return SEVERE if worst == UNGRADED or worst >= 2 or is_near_a_crash else MODERATE


def _varies(panel: Panel) -> bool:
    signal, low, high = panel.signal, min(panel.extremes), max(panel.extremes)
    if signal.thresholds:
        return high - low > LARGE_SHARE * abs(next(iter(signal.thresholds)))
    return high - low > (LARGE_SHARE * max(-low, high) if signal.in_background else LARGE_STEPS * signal.step)


def _channels(window: Window) -> dict[str, list[Channel]]:
    """Each sensor's channels, with the thresholds that the episode's scenario gave it."""
    table, episode = window.recording.registry.sensors, window.episode
    channels = {tool: list(sensor.channels.values()) for tool, sensor in table.tools.items()}
    files = {scenario["name"]: scenario["file"] for scenario in window.recording.manifest.get("scenarios", ())}
    try:
        section = fill(files.get(episode.scenario, {}).get("sensors"), json.loads(episode.parameters))
        settings = table.settings(section) if isinstance(section, dict) else ()
    except InputError:
        if episode.outcome not in UNFINISHED:
            raise
        return channels  # These settings are why the episode failed, so it has no samples.
    for of_tool, own in zip(channels.values(), settings, strict=False):
        of_tool[0] = of_tool[0].model_copy(update={"thresholds": own.thresholds})
    return channels


def _signals_of(tool: Tool, channels: Sequence[Channel], window: Window) -> Iterator[Signal]:
    """A signal for each number that a tool reports or grades, and one for its background."""
    columns, label = window.recording.columns, tool.trigger.label
    numbers = [name for name, it in tool.fields.items() if it.kind in ("number", "integer") and name != "confidence"]
    for name in numbers:
        reading = [channel for channel in channels if channel.field == name]
        yield Signal(
            tool,
            label if len(numbers) == 1 else name.replace("_", " ").capitalize(),
            tool.trigger.columns[name].unit,
            truth=f"truth.{reading[0].reads}" if reading else None,
            reported=f"{tool.name}.{name}",
            thresholds=_thresholds(tool, reading),
            step=tool.trigger.steps.get(name, 0),
        )
    if grading := [channel for channel in channels if not channel.field]:
        # The camera judges how sleepy a driver looks. The truth that matters is how sleepy they are.
        quantity = "kss" if grading[0].reads == "apparent_kss" else grading[0].reads
        if column := columns.get(f"truth.{quantity}"):
            graded, unit = columns.get(f"{tool.name}.{grading[0].graded}"), column.unit or quantity.upper()
            flag = graded.name if graded and graded.kind == "boolean" else None
            yield Signal(tool, label, unit, column.name, flag=flag, thresholds=_thresholds(tool, grading))
    title, truth = _BACKGROUND.get(tool.name, ("", ""))
    if truth in columns:
        yield Signal(tool, title, columns[truth].unit, truth)


def _thresholds(tool: Tool, channels: Sequence[Channel]) -> dict[float, str]:
    """A label for each threshold, which names the level that begins at it. A boolean's has no name."""
    named: dict[float, str] = {}
    for channel in channels:
        graded = tool.fields.get(channel.graded or "")
        levels = graded.choices or ("", "") if graded and graded.discrete else ()
        if len(levels) == len(channel.thresholds) + 1:
            levels = levels[::-1] if channel.worst_first else levels
            for threshold, level in zip(channel.thresholds, levels[1:], strict=True):
                named[threshold] = f"{level} {'≤' if channel.sign < 0 else '≥'} {threshold:g}"
    return named
