"""The kernel's sensor tables, built from the catalogue, a registry and a scenario's settings."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np

from sim.conditions import MISSING, Column
from sim.files.durations import HOUR_MS
from sim.runtime.randomness import stream_key
from sim.tools import Payload, Registry
from sim.tools.samples import Pool
from sim.world.models import QUANTITIES
from sim.world.sensing.catalogue import SENSORS, Channel
from sim.world.sensing.sensors import (
    CABIN_CAMERA,
    CONFIDENCE_NOISE,
    MOST_THRESHOLDS,
    NO_CAMERA,
    NO_STAND_IN,
    ROAD_CAMERA,
)
from sim.world.sensing.settings import Settings

_CHANNELS = [(tool, channel) for tool, sensor in SENSORS.items() for channel in sensor.channels]
_SENSOR_AT = {tool: at for at, tool in enumerate(SENSORS)}
_QUANTITY_AT = {name: at for at, name in enumerate(QUANTITIES)}
_VECTOR = 8


def _table(rows: int, positions: str, integers: str, floats: str, **several: int) -> np.dtype[Any]:
    """One record, with an array for each field, padded to whole vectors of the processor's."""
    rows = ceil(rows / _VECTOR) * _VECTOR
    kinds = {"u8": positions, "i8": integers, "f8": floats}
    fields = [(name, kind, (rows,)) for kind, names in kinds.items() for name in names.split()]
    return np.dtype([*fields, *((name, "f8", (count, rows)) for name, count in several.items())])


SENSOR_TABLE = _table(
    len(SENSORS),
    "needed_quantity hazard_quantity row",
    "stream camera delay_ticks source",
    "period_ticks due_tick stuck needs needed noise error sureness confidence "
    "hazard_sign hazard_from danger in_hazard misses chance missing "
    "false_alarm_every_ms false_alarm_ms next_false_alarm_ms false_alarm_until_ms false_confidence",
)
CHANNEL_TABLE = _table(
    len(_CHANNELS),
    "sensor quantity",
    "stream source",
    "seen noise error low high scale reading sign hysteresis reached mildest_grade grade",
    thresholds=MOST_THRESHOLDS,
    stand_ins=3,
)
TABLES = np.dtype([("sensors", SENSOR_TABLE), ("channels", CHANNEL_TABLE)])


def first_cell(table: str, field: str) -> int:
    """Where a field's array begins among the tables' cells."""
    layout: Any = TABLES
    return int(layout.fields[table][1] + layout[table].fields[field][1]) // 8


class SensorTables:
    """As they stand before the first tick. A tool that no sensor fits rests at a valid state."""

    def __init__(self, registry: Registry, settings: Sequence[Settings], tick_ms: int, pool: Pool) -> None:
        self._columns, self._pool = registry.columns, pool
        self.columns = tuple(registry.columns)
        by_tool = dict(zip(SENSORS, settings, strict=True))
        resting = [
            pool.permanent(column, (_resting(tool.json_schema) | tool.trigger.rest).get(field))
            for tool in registry.context.values()
            for field, column in tool.fields.items()
        ]
        tables = np.zeros(1, TABLES)
        _fill(tables["sensors"], [_sensor(tool, it, tick_ms) for tool, it in by_tool.items()])
        _fill(tables["channels"], [self._channel(tool, channel, by_tool[tool]) for tool, channel in _CHANNELS])
        self.cells = np.concatenate((tables.view(np.float64), resting))
        """The tables, and then each Context column's resting value."""
        sensed, first_resting = _sensed_cells(self._columns), len(self.cells) - len(resting)
        sources = [sensed.get(name, cell) for cell, name in enumerate(self._columns, first_resting)]
        self.sources = np.array(sources, np.uint64)
        """Which of those cells each Context column reports."""
        self.history_ticks = 1 << max(it.delay_ticks(tick_ms) for it in settings).bit_length()

    def _channel(self, tool: str, channel: Channel, settings: Settings) -> Payload:
        quantity, thresholds = QUANTITIES[channel.quantity], channel.thresholds
        column = self._columns.get(f"{tool}.{channel.field}", Column(channel.quantity, "number"))
        decimals = quantity.decimals if channel.decimals is None else channel.decimals
        stand_ins = (channel.calm, channel.alarm, channel.calm if channel.blind is None else channel.blind)
        fits, falling = _fits(self._columns, tool, channel), thresholds[:1] > thresholds[-1:]
        return {
            "sensor": _SENSOR_AT[tool],
            "quantity": _QUANTITY_AT[channel.quantity],
            "stream": stream_key(tool, channel.quantity),
            "noise": channel.noise * settings.noise,
            "low": channel.bounds[0],
            "high": channel.bounds[1],
            "scale": 1 if column.kind == "integer" else 10**decimals,
            "sign": -1 if falling else 1,
            "hysteresis": channel.hysteresis * settings.hysteresis,
            "mildest_grade": len(thresholds) if falling else 0,
            "thresholds": (*thresholds, *[MISSING] * (MOST_THRESHOLDS - len(thresholds))),
            "stand_ins": [self._stand_in(column, value if fits else None) for value in stand_ins],
        }

    def _stand_in(self, column: Column, value: Any) -> float:
        if value is None or (column.choices and value not in column.choices):
            return NO_STAND_IN
        return self._pool.permanent(column, value)


def sensed_tools(registry: Registry) -> set[str]:
    return {tool for tool, channel in _CHANNELS if _fits(registry.columns, tool, channel)}


def _sensed_cells(columns: Mapping[str, Column]) -> dict[str, int]:
    cells = {}
    for at, (tool, channel) in enumerate(_CHANNELS):
        if _fits(columns, tool, channel):
            cells[f"{tool}.{channel.field}"] = first_cell("channels", "reading") + at
            cells[f"{tool}.{channel.graded}"] = first_cell("channels", "grade") + at
            cells[f"{tool}.confidence"] = first_cell("sensors", "confidence") + _SENSOR_AT[tool]
    return cells


def _fits(columns: Mapping[str, Column], tool: str, channel: Channel) -> bool:
    """Whether the tool, which a user may have redefined, still has the fields that the channel fills."""
    quantity = QUANTITIES[channel.quantity]
    field, graded = (columns.get(f"{tool}.{name}") for name in (channel.field, channel.graded))
    if channel.field:
        kind = field and ("number" if field.kind == "integer" else field.kind)
        if not field or kind != quantity.kind or field.choices[: len(quantity.choices)] != quantity.choices:
            return False
    if channel.graded:
        return bool(graded and graded.discrete and len(graded.choices or "01") == len(channel.thresholds) + 1)
    return True


def _sensor(tool: str, settings: Settings, tick_ms: int) -> Payload:
    sensor = SENSORS[tool]
    row: Payload = {
        "stream": stream_key(tool),
        "camera": {None: NO_CAMERA, "road": ROAD_CAMERA, "cabin": CABIN_CAMERA}[sensor.camera],
        "delay_ticks": settings.delay_ticks(tick_ms),
        "period_ticks": settings.period_ticks(tick_ms),
        "needs": -np.inf,
        "noise": CONFIDENCE_NOISE * settings.noise,
        "next_false_alarm_ms": np.inf,
    }
    if sensor.needs:
        row |= {"needed_quantity": _QUANTITY_AT[sensor.needs], "needs": True}
    if sensor.hazard:
        row |= {
            "hazard_quantity": _QUANTITY_AT[sensor.hazard.quantity],
            "hazard_sign": sensor.hazard.sign,
            "hazard_from": sensor.hazard.sign * sensor.hazard.threshold,
            "misses": settings.misses,
        }
    if sensor.hazard and settings.false_alarms_per_h:
        row |= {
            "next_false_alarm_ms": 0,
            "false_alarm_every_ms": HOUR_MS / settings.false_alarms_per_h,
            "false_alarm_ms": settings.false_alarm_lasts,
        }
    return row


def _fill(table: Any, rows: Sequence[Payload]) -> None:
    """The padding repeats the last row."""
    for name in table.dtype.names:
        values = np.array([row.get(name, 0) for row in rows]).T
        table[name][0, ..., : len(rows)], table[name][0, ..., len(rows) :] = values, values[..., -1:]


def _resting(schema: Payload) -> Any:
    """The plainest valid value: false, 0, the first choice or empty, with no optional field."""
    match schema["type"]:
        case "object":
            return {name: _resting(schema["properties"][name]) for name in schema.get("required", ())}
        case "number" | "integer":
            return min(max(0, schema.get("minimum", 0)), schema.get("maximum", np.inf))
    return schema.get("enum", [{"boolean": False, "array": [], "string": ""}[schema["type"]]])[0]
