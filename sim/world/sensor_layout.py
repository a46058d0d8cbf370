"""A sensor table checked against the tools and the models, and laid out as the arrays that the kernel reads."""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil, inf, isnan
from typing import Any

import numpy as np

from sim.conditions import MISSING, Column
from sim.errors import InputError, Place, inside, unknown
from sim.files import bundled
from sim.files.durations import HOUR_MS
from sim.runtime.randomness import stream_key
from sim.tools import Payload, Registry, Tool
from sim.tools.samples import Pool
from sim.tools.sensors import ABSENT, Bound, Channel, Sensor, Settings
from sim.world.models import ModelSet
from sim.world.sensors import (
    CABIN_CAMERA,
    CONFIDENCE_NOISE,
    NO_CAMERA,
    NO_STAND_IN,
    ROAD_CAMERA,
    ChannelArrays,
    SensorArrays,
)
from sim.world.state import Floats, Integers, Positions

VECTOR = 8


@lru_cache(maxsize=8)
class SensorLayout:
    """A registry's sensors on some models' quantities. A tool that no sensor fits rests at a valid state."""

    def __init__(self, registry: Registry, models: ModelSet) -> None:
        self._table, self._quantities = registry.sensors, models.quantities
        self._tools, self._has_own_models = registry.context, bool(models.own)
        self.columns = registry.columns | models.named_truth
        """All that a condition can name, in the order of the kernel's first cells."""
        self.pool = Pool()
        """With the lists that sensors may report in place of the truth. Episodes begin with a copy."""
        self.hazards: dict[str, Bound] = {}
        self._channels = [(tool, it) for tool, sensor in self._table.tools.items() for it in sensor.channels.values()]
        self._channels.sort(key=lambda pair: not pair[1].noise)
        for tool, sensor in self._table.tools.items():
            with self._table.source_of[tool].blame("tools", tool):
                self._check(tool, sensor)
        self._resting = [
            self.pool.permanent(column, (_plainest(tool.json_schema) | tool.trigger.rest).get(field))
            for tool in registry.context.values()
            for field, column in tool.fields.items()
        ]
        self._stand_ins = [self._stand_ins_of(tool, channel) for tool, channel in self._channels]
        levels = max(len(channel.thresholds) for _, channel in self._channels)
        count, noisy = _padded(len(self._channels)), _padded(sum(it.noise > 0 for _, it in self._channels) or 1)
        sensors = _record(SensorArrays, _padded(len(self._table.tools)))
        channels = _record(ChannelArrays, count, stream=(noisy,), stand_ins=(3, count), thresholds=(levels, count))
        self.dtype: Any = np.dtype([("sensors", sensors), ("channels", channels)])
        sensed, first_resting = self._sensed_cells(), self.dtype.itemsize // 8
        self.sources = np.array([sensed.get(name, at) for at, name in enumerate(registry.columns, first_resting)])
        """Which of `cells` each Context column reports."""
        self.cells = lru_cache(maxsize=16)(self._cells)

    def _check(self, tool: str, sensor: Sensor) -> None:
        """Ours may not fit a tool that the user has redefined. One of theirs that does not fit is a slip."""
        is_ours = self._table.source_of[tool].folder == bundled.TOOL_SCHEMA
        needed: dict[Place, str] = {("channels", name): it.reads for name, it in sensor.channels.items()}
        needed |= {("channels", name, "estimate"): it.estimate or "" for name, it in sensor.channels.items()}
        for place, quantity in (needed | {("needs",): sensor.needs or ""}).items():
            if quantity and quantity not in self._quantities:
                problem = unknown("true quantity", quantity, self._quantities)
                if not self._has_own_models:
                    problem = f"unknown true quantity {quantity!r}; if a model of yours has it, name that with --models"
                raise InputError(problem, place=place)
        for name, channel in sensor.channels.items():
            with inside("channels", name):
                if not is_ours and (misfit := channel.misfit(tool, self.columns)):
                    raise InputError(misfit)
                if self._quantities[channel.estimate or channel.reads].kind != self._quantities[channel.reads].kind:
                    raise InputError(f"{channel.estimate} is not of the type of {channel.reads}", place=("estimate",))
                if not is_ours:
                    self._check_readings(self._tools[tool], channel)
        if sensor.hazard:
            with inside("hazard", "when"):
                self.hazards[tool] = sensor.hazard.bound(self.columns)

    def _check_readings(self, tool: Tool, channel: Channel) -> None:
        """Whatever it reads must be a state that the tool's schema allows."""
        quantity, is_required = self._quantities[channel.reads], channel.field in tool.json_schema.get("required", ())
        if channel.noise and quantity.kind != "number":
            raise InputError(f"only a number can have noise, and {channel.reads} is none", place=("noise",))
        if is_required and isnan(quantity.initial):
            raise InputError(f"{channel.reads} may be missing, so the schema must not require {channel.field}")
        for key in ("calm", "alarm", "blind"):
            if (value := getattr(channel, key)) is None or (value == ABSENT and not is_required):
                continue
            try:
                if channel.field:
                    tool.check({channel.field: value}, partial=True)
                elif not isinstance(value, int | float):
                    raise InputError("expected a number")
            except InputError as error:
                problem = f"{value!r} is no value of {tool.name}.{channel.field or channel.graded}: {error.problem}"
                raise InputError(problem, place=(key,)) from None

    def _stand_ins_of(self, tool: str, channel: Channel) -> list[float]:
        """One of ours that does not fit a redefined tool is left out."""
        column = self.columns.get(f"{tool}.{channel.field}", Column(channel.reads, "number"))
        codes = []
        for value in (channel.calm, channel.alarm, channel.calm if channel.blind is None else channel.blind):
            kinds = list if column.kind == "list" else int | float
            if value is None or channel.misfit(tool, self.columns):
                codes.append(NO_STAND_IN)
            elif value in column.choices if column.choices else value == ABSENT or isinstance(value, kinds):
                codes.append(self.pool.permanent(column, None if value == ABSENT else value))
            else:
                codes.append(NO_STAND_IN)
        return codes

    def first_cell(self, table: str, field: str) -> int:
        return int(self.dtype.fields[table][1] + self.dtype[table].fields[field][1]) // 8

    def _sensed_cells(self) -> dict[str, int]:
        cells, tools = {}, list(self._table.tools)
        for at, (tool, channel) in enumerate(self._channels):
            if not channel.misfit(tool, self.columns):
                cells[f"{tool}.{channel.field}"] = self.first_cell("channels", "reading") + at
                cells[f"{tool}.{channel.graded}"] = self.first_cell("channels", "grade") + at
                cells[f"{tool}.confidence"] = self.first_cell("sensors", "confidence") + tools.index(tool)
        return cells

    def _cells(self, settings: tuple[Settings, ...], tick_ms: int) -> Floats:
        """The arrays before the first tick, and then each Context column's resting value."""
        of_tool, arrays = dict(zip(self._table.tools, settings, strict=True)), np.zeros(1, self.dtype)
        _fill(arrays["sensors"], [self._sensor(tool, it, tick_ms) for tool, it in of_tool.items()])
        _fill(arrays["channels"], [self._channel(at, of_tool) for at in range(len(self._channels))])
        return np.concatenate((arrays.view(np.float64), self._resting))

    def _sensor(self, tool: str, settings: Settings, tick_ms: int) -> Payload:
        sensor, position_of = self._table.tools[tool], list(self._quantities).index
        row: Payload = {
            "stream": stream_key(tool),
            "camera": {None: NO_CAMERA, "road": ROAD_CAMERA, "cabin": CABIN_CAMERA}[sensor.camera],
            "delay_ticks": settings.delay_ticks(tick_ms),
            "period_ticks": settings.period_ticks(tick_ms),
            "needs": -inf,
            "noise": CONFIDENCE_NOISE * settings.noise,
            "next_false_alarm_ms": inf,
        }
        if sensor.needs:
            row |= {"needed_quantity": position_of(sensor.needs), "needs": True}
        if bound := self.hazards.get(tool):
            row |= {"hazard_quantity": position_of(bound.quantity), "misses": settings.misses}
            row |= {"hazard_sign": bound.sign, "hazard_from": bound.sign * bound.threshold}
            if settings.false_alarms_per_h:
                row |= {"next_false_alarm_ms": 0, "false_alarm_ms": settings.false_alarm_lasts}
                row["false_alarm_every_ms"] = HOUR_MS / settings.false_alarms_per_h
        return row

    def _channel(self, at: int, of_tool: dict[str, Settings]) -> Payload:
        tool, channel = self._channels[at]
        settings, column = of_tool[tool], self.columns.get(f"{tool}.{channel.field}")
        thresholds = settings.thresholds if channel is self._table.tools[tool].first else channel.thresholds
        schema = self._tools[tool].parameters["properties"].get(channel.field, {}) if tool in self._tools else {}
        decimals = self._quantities[channel.reads].decimals if channel.decimals is None else channel.decimals
        return {
            "sensor": list(of_tool).index(tool),
            "quantity": list(self._quantities).index(
                channel.reads if settings.reads_truth else channel.estimate or channel.reads
            ),
            "stream": stream_key(tool, channel.reads),
            "noise": channel.noise * settings.noise,
            "low": max(schema.get("minimum", -inf), -inf if channel.least is None else channel.least),
            "high": min(schema.get("maximum", inf), inf if channel.most is None else channel.most),
            "scale": 1 if column and column.kind == "integer" else 10**decimals,
            "sign": channel.sign,
            "hysteresis": channel.hysteresis * settings.hysteresis,
            "mildest_grade": len(thresholds) * channel.worst_first,
            "grade_step": -1 if channel.worst_first else 1,
            "thresholds": (*thresholds, *[MISSING] * (self.dtype["channels"]["thresholds"].shape[0] - len(thresholds))),
            "stand_ins": self._stand_ins[at],
        }


def _padded(count: int) -> int:
    """To whole vectors of the processor's. A few more sensors then fit in a kernel that is compiled already."""
    return ceil(count / VECTOR) * VECTOR


def _record(arrays: type, length: int, **shapes: tuple[int, ...]) -> np.dtype[Any]:
    """One record with the arrays that a class declares."""
    kinds = {Floats: "f8", Integers: "i8", Positions: "u8"}
    return np.dtype([(name, kinds[it], shapes.get(name, (length,))) for name, it in arrays.__annotations__.items()])


def _fill(arrays: Any, rows: Sequence[Payload]) -> None:
    """The padding repeats the last row."""
    for name in arrays.dtype.names:
        padded = [rows[min(at, len(rows) - 1)].get(name, 0) for at in range(arrays[name].shape[-1])]
        arrays[name][0] = np.array(padded).T


def _plainest(schema: Payload) -> Any:
    """The plainest valid value: false, 0, the first choice or empty, with no optional field."""
    match schema["type"]:
        case "object":
            return {name: _plainest(schema["properties"][name]) for name in schema.get("required", ())}
        case "number" | "integer":
            return min(max(0, schema.get("minimum", 0)), schema.get("maximum", inf))
    return schema.get("enum", [{"boolean": False, "array": [], "string": ""}[schema["type"]]])[0]
