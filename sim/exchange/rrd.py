"""A Rerun recording: numbers as plots, levels and animations as lanes, and calls as a log."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import rerun as rr
import rerun.blueprint as rrb
from numpy.typing import NDArray
from pydantic_core import from_json

from sim.conditions import Column
from sim.errors import InputError
from sim.playback.messages import NS_PER_MS, Message, Messages, frame_of, state_messages
from sim.playback.scene import LINE_WIDTH_M, MARKING, Scene
from sim.recording.format import truth_columns
from sim.tools import Registry, to_json

_COLOURS = {
    "on": 0x7F8C9AFF,
    "severity 0": 0x3B82C4FF,
    "severity 1": 0xE0A030FF,
    "severity 2": 0xD9482BFF,
    "severity 3": 0x8E1B4CFF,
}


def write(path: Path, messages: Messages, frames: Iterator[pl.DataFrame]) -> None:
    try:
        _write(path, messages, frames)
    except RuntimeError as error:  # Rerun writes in a thread of its own, and logs the cause there.
        raise OSError(f"Rerun could not write the file: {error}") from None


def _write(path: Path, messages: Messages, frames: Iterator[pl.DataFrame]) -> None:
    snapshot = from_json(next(frames)["line"][0])
    with rr.RecordingStream("das-sim") as stream:
        if not rr.is_enabled(stream):
            raise InputError("Rerun is turned off by the environment variable RERUN; unset it")
        sender = _RerunSender(stream, messages)
        stream.save(path)
        stream.send_recording_name(messages.episode.scenario)
        sender.scene([snapshot])
        sender.animations({**running, "t_ms": snapshot["t_ms"], "event": "start"} for running in snapshot["animations"])
        for frame in chain([frame_of(state_messages(snapshot))], frames):
            sender.send(frame)
            stream.flush()  # or frames would queue in memory faster than they are written
        sender.hold_until(messages.until_ms)
        stream.send_blueprint(_blueprint(messages.recording.registry, sender.plots, "actors" in snapshot))


class _RerunSender:
    """Sends messages to a stream as columns, with an entity for each field and each animation."""

    def __init__(self, stream: rr.RecordingStream, messages: Messages) -> None:
        self._stream, self._origin_ns = stream, messages.stream.start_ns() if messages.episode.start else None
        self._registry = messages.recording.registry
        self._truth = {column.name: column for column in truth_columns(messages.recording.manifest)}
        self._scene = Scene()
        self._latest: dict[str, Any] = {}
        self.plots: dict[str, Column] = {}
        """The entities that hold numbers."""

    def send(self, frame: pl.DataFrame) -> None:
        states = frame.filter(pl.col("state").is_not_null()).select("t_ms", "tool", "state")
        for (tool,), rows in states.partition_by("tool", as_dict=True).items():
            if tool is None:
                self._states("truth", self._truth, rows)
            else:
                self._states(f"context/{tool}", self._registry.context[tool].trigger.columns, rows)
        others = list(map(from_json, frame.filter(pl.col("state").is_null())["line"].to_list()))
        self.scene([it for it in others if it["type"] == "actors"])
        self.animations(it for it in others if it["type"] == "animation")
        self._log("log/calls", [(it["t_ms"], *_call_entry(it)) for it in others if it["type"] == "action"])
        events = [it for it in others if it["type"] == "event"]
        self._log("log/events", [(it["t_ms"], f"{it['name']} {to_json(it['detail'])}", "DEBUG") for it in events])

    def animations(self, events: Iterable[Message]) -> None:
        lanes: dict[str, list[tuple[int, str]]] = {}
        for event in events:
            label = "on" if event["severity"] is None else f"severity {event['severity']}"
            entity = f"animations/{event['layer']}/{event['tool']}"
            lanes.setdefault(entity, []).append((event["t_ms"], "" if event["event"] == "stop" else label))
        for entity, changes in lanes.items():
            if entity not in self._latest:
                colours = rr.StateConfiguration(values=list(_COLOURS), colors=list(_COLOURS.values()))
                self._stream.log(entity, colours, static=True)
            self._lane(entity, pl.DataFrame(changes, ["t_ms", "value"], orient="row"))

    def scene(self, messages: list[Message]) -> None:
        views = [(it["t_ms"], view) for it in messages if (view := self._scene.after(it))]
        if not views:
            return
        times_ms = pl.Series([t_ms for t_ms, _ in views])
        labels, centres, sizes, quaternions, colours = zip(*(box for _, it in views for box in it.boxes), strict=True)
        boxes = rr.Boxes3D.columns(
            centers=_array(centres),
            half_sizes=_array(sizes) / 2,
            quaternions=_array(quaternions),
            colors=_array(colours).astype(np.uint8),
            labels=list(labels),
        )
        if "scene/actors" not in self._latest:
            self._latest["scene/actors"] = True
            self._stream.log("scene", rr.ViewCoordinates.FLU, static=True)
            self._stream.log("scene/actors", rr.Boxes3D.from_fields(fill_mode="solid", show_labels=True), static=True)
        self._columns("scene/actors", times_ms, boxes.partition([len(it.boxes) for _, it in views]))
        ego = rr.Transform3D.columns(
            translation=_array([it.ego.centre for _, it in views]),
            quaternion=_array([it.ego.quaternion for _, it in views]),
        )
        self._columns("scene/ego", times_ms, ego)
        if roads := [(t_ms, it.markings) for t_ms, it in views if it.markings]:
            self._stream.log(
                "scene/road", rr.LineStrips3D.from_fields(colors=MARKING, radii=LINE_WIDTH_M / 2), static=True
            )
            ends = _array([end for _, markings in roads for line in markings for end in line])
            lines = rr.LineStrips3D.columns(strips=ends.reshape(-1, 2, 3))
            self._columns(
                "scene/road", pl.Series([t_ms for t_ms, _ in roads]), lines.partition([len(it) for _, it in roads])
            )

    def hold_until(self, t_ms: int) -> None:
        """Extend each plotted line to `t_ms`, since a state is sent only when it changes."""
        for entity in self.plots:
            self._columns(entity, pl.Series([t_ms]), rr.Scalars.columns(scalars=[self._latest[entity]]))

    def _states(self, parent: str, columns: Mapping[str, Column], rows: pl.DataFrame) -> None:
        types = {"number": pl.Float64, "integer": pl.Float64, "boolean": pl.Boolean, "enum": pl.String}
        scalars = {field: types[column.kind] for field, column in columns.items() if column.scalar}
        if len(scalars) < len(columns):
            self._log(f"log/{parent}", [(t_ms, state, "DEBUG") for t_ms, _, state in rows.iter_rows()])
        for values in rows["state"].str.json_decode(pl.Struct(scalars)).struct.unnest() if scalars else ():
            entity, column = f"{parent}/{values.name}", columns[values.name]
            if column.discrete:
                self._lane(entity, rows.select("t_ms", value=values.cast(pl.String).fill_null("")))
                continue
            if entity not in self.plots:
                self.plots[entity] = column
                name = f"{values.name} ({column.unit})" if column.unit else values.name
                self._stream.log(entity, rr.SeriesLines(names=name, interpolation_mode="StepAfter"), static=True)
            numbers = values.to_numpy()  # A missing number becomes NaN, which breaks the line.
            self._columns(entity, rows["t_ms"], rr.Scalars.columns(scalars=numbers))
            self._latest[entity] = numbers[-1]

    def _lane(self, entity: str, rows: pl.DataFrame) -> None:
        changes = rows.filter(pl.col("value") != pl.col("value").shift(fill_value=self._latest.get(entity, "")))
        if changes.height:
            self._columns(entity, changes["t_ms"], rr.StateChange.columns(state=changes["value"].to_list()))
            self._latest[entity] = changes["value"][-1]

    def _log(self, entity: str, entries: list[tuple[int, str, str]]) -> None:
        if entries:
            times_ms, texts, levels = map(list, zip(*entries, strict=True))
            self._columns(entity, pl.Series(times_ms), rr.TextLog.columns(text=texts, level=levels))

    def _columns(self, entity: str, times_ms: pl.Series, columns: Iterable[rr.ComponentColumn]) -> None:
        times_ns = times_ms.to_numpy() * NS_PER_MS
        indexes = [rr.TimeColumn("time", duration=times_ns.view("timedelta64[ns]"))]
        if self._origin_ns is not None:
            indexes.append(rr.TimeColumn("clock", timestamp=(self._origin_ns + times_ns).view("datetime64[ns]")))
        self._stream.send_columns(entity, indexes, columns, strict=True)


def _array(rows: Sequence[Sequence[float]]) -> NDArray[np.float32]:
    """Three times as quick as `np.array`, which has to find the shape."""
    return np.fromiter(chain.from_iterable(rows), np.float32).reshape(len(rows), -1)


def _call_entry(call: Message) -> tuple[str, str]:
    text = f"{call['tool']} {to_json(call['arguments'])}" + (f" for {call['cause']}" if "cause" in call else "")
    return (f"{text}: {call['error']}", "ERROR") if "error" in call else (text, "INFO")


def _blueprint(registry: Registry, plots: Iterable[str], has_scene: bool) -> rrb.Blueprint:
    """Plots in a tab for each group of tools, and below them the lanes and the log."""
    groups: dict[str, list[rrb.View]] = {}
    for entity in plots:
        *parents, field = entity.split("/")
        if parents == ["truth"]:
            groups.setdefault("truth", []).append(rrb.TimeSeriesView(origin=entity, name=field))
        else:
            trigger = registry.context[parents[-1]].trigger
            group = "confidence" if field == "confidence" else trigger.group
            groups.setdefault(group, []).append(rrb.TimeSeriesView(origin=entity, name=f"{trigger.label}: {field}"))
    names = sorted(groups, key=lambda name: (name in ("confidence", "truth"), name))
    lanes = rrb.Tabs(
        rrb.StateTimelineView(origin="animations", name="Animations"),
        rrb.StateTimelineView(origin="context", name="Context states"),
        *([rrb.StateTimelineView(origin="truth", name="True states")] if "truth" in groups else []),
    )
    below = rrb.Horizontal(lanes, rrb.TextLogView(origin="log", name="Calls and events"), column_shares=[2, 1])
    above: list[rrb.Container] = [rrb.Tabs(*(rrb.Grid(*groups[name], name=name) for name in names))] if groups else []
    if has_scene:
        eye = rrb.EyeControls3D(position=(-18, 0, 8), look_target=(15, 0, 0))
        scene = rrb.Spatial3DView(
            origin="scene/ego", contents="/scene/**", name="Road", eye_controls=eye, line_grid=False
        )
        above = [rrb.Horizontal(scene, *above)]
    return rrb.Blueprint(rrb.Vertical(*above, below), rrb.TimePanel(timeline="time", state="collapsed"))
