"""The kernel's sensor tables, built from the catalogue, a registry and a scenario's settings."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np

from sim.conditions import MISSING, Column
from sim.durations import HOUR_MS
from sim.randomness import stream_key
from sim.tools import Payload, Registry
from sim.tools.samples import Pool
from sim.world.core.state import Quantity
from sim.world.sensing.catalogue import SENSORS, Channel
from sim.world.sensing.sensors import CABIN_CAMERA, CONFIDENCE_NOISE, NO_CAMERA, NO_STAND_IN, ROAD_CAMERA
from sim.world.sensing.settings import Settings


def _table(integers: str, floats: str, *others: tuple[Any, ...]) -> np.dtype[Any]:
    fields = [*((name, "i8") for name in integers.split()), *((name, "f8") for name in floats.split()), *others]
    return np.dtype((np.record, fields))


SENSOR = _table(
    "delay_ticks needed_quantity first_channel end_channel confidence_column camera stream hazard_quantity",
    "period_ticks due_tick confidence_noise hazard_sign hazard_threshold misses in_hazard missing stuck "
    "false_alarm_every_ms false_alarm_ms next_false_alarm_ms false_alarm_until_ms false_confidence",
)
CHANNEL = _table(
    "quantity field_column graded_column stream threshold_count reached",
    "noise scale low high sign hysteresis",
    ("thresholds", "f8", 3),
    ("stand_ins", "f8", 4),
)


class SensorTables:
    """As they stand before the first tick. A tool that no sensor fits rests at a valid state."""

    def __init__(
        self,
        registry: Registry,
        quantities: Mapping[str, Quantity],
        settings: Sequence[Settings],
        tick_ms: int,
        pool: Pool,
    ) -> None:
        self._columns, self._quantities, self._pool = registry.columns, quantities, pool
        self._column_at = {name: index for index, name in enumerate(registry.columns)}
        self._quantity_at = {name: index for index, name in enumerate(quantities)}
        resting = [
            pool.permanent(column, (_resting(tool.json_schema) | tool.trigger.rest).get(field))
            for tool in registry.context.values()
            for field, column in tool.fields.items()
        ]
        self.outputs = np.array([resting, [MISSING] * len(resting), [0.0] * len(resting)])
        self.columns_as_fields = _table("", " ".join(registry.columns))
        self.tools: list[str] = []
        sensors: list[Payload] = []
        channels: list[Payload] = []
        for (tool, sensor), setting in zip(SENSORS.items(), settings, strict=True):
            fitting = [channel for channel in sensor.channels if self._fits(tool, channel)]
            if fitting:
                span = {"first_channel": len(channels), "end_channel": len(channels) + len(fitting)}
                sensors.append(self._sensor(tool, setting, tick_ms) | span)
                channels += [self._channel(tool, channel, setting) for channel in fitting]
                self.tools.append(tool)
        self.sensors, self.channels = _rows(sensors, SENSOR), _rows(channels, CHANNEL)
        self.history_ticks = 1 << int(self.sensors["delay_ticks"].max(initial=0)).bit_length()

    def _fits(self, tool: str, channel: Channel) -> bool:
        """Whether the tool, which a user may have redefined, still has the fields that the channel fills."""
        quantity = self._quantities[channel.quantity]
        field, graded = (self._columns.get(f"{tool}.{name}") for name in (channel.field, channel.graded))
        if channel.field:
            kind = field and ("number" if field.kind == "integer" else field.kind)
            if not field or kind != quantity.kind or field.choices[: len(quantity.choices)] != quantity.choices:
                return False
        if channel.graded:
            return bool(graded and graded.discrete and len(graded.choices or "01") == len(channel.thresholds) + 1)
        return True

    def _sensor(self, tool: str, settings: Settings, tick_ms: int) -> Payload:
        sensor = SENSORS[tool]
        row: Payload = {
            "period_ticks": max(1000 / settings.rate_hz / tick_ms, 1),
            "needed_quantity": self._quantity_at[sensor.needs] if sensor.needs else -1,
            "delay_ticks": ceil(settings.delay / tick_ms),
            "confidence_column": self._column_at.get(f"{tool}.confidence", -1),
            "confidence_noise": CONFIDENCE_NOISE * settings.noise,
            "camera": {None: NO_CAMERA, "road": ROAD_CAMERA, "cabin": CABIN_CAMERA}[sensor.camera],
            "stream": stream_key(tool),
        }
        if sensor.hazard:
            row |= {
                "hazard_quantity": self._quantity_at[sensor.hazard.quantity],
                "hazard_sign": 1 if sensor.hazard.operator == ">=" else -1,
                "hazard_threshold": sensor.hazard.threshold,
                "misses": settings.misses,
                "false_alarm_every_ms": settings.false_alarms_per_h and HOUR_MS / settings.false_alarms_per_h,
                "false_alarm_ms": settings.false_alarm_lasts,
            }
        return row

    def _channel(self, tool: str, channel: Channel, settings: Settings) -> Payload:
        quantity, thresholds = self._quantities[channel.quantity], channel.thresholds
        column = self._columns.get(f"{tool}.{channel.field}", Column(channel.quantity, "number"))
        decimals = quantity.decimals if channel.decimals is None else channel.decimals
        stand_ins = (None, channel.calm, channel.alarm, channel.calm if channel.blind is None else channel.blind)
        return {
            "quantity": self._quantity_at[channel.quantity],
            "field_column": self._column_at.get(f"{tool}.{channel.field}", -1),
            "graded_column": self._column_at.get(f"{tool}.{channel.graded}", -1),
            "stream": stream_key(tool, channel.quantity),
            "noise": channel.noise * settings.noise,
            "scale": 1 if column.kind == "integer" else 10**decimals,
            "low": channel.bounds[0],
            "high": channel.bounds[1],
            "sign": -1 if thresholds[:1] > thresholds[-1:] else 1,
            "hysteresis": channel.hysteresis * settings.hysteresis,
            "threshold_count": len(thresholds),
            "thresholds": (*thresholds, 0, 0, 0)[:3],
            "stand_ins": [self._stand_in(column, value) for value in stand_ins],
        }

    def _stand_in(self, column: Column, value: Any) -> float:
        if value is None or (column.choices and value not in column.choices):
            return NO_STAND_IN
        return self._pool.permanent(column, value)


def _rows(rows: Sequence[Payload], dtype: np.dtype[Any]) -> Any:
    return np.array([tuple(row.get(name, 0) for name in dtype.names or ()) for row in rows], dtype)


def _resting(schema: Payload) -> Any:
    """The plainest valid value: false, 0, the first choice or empty, with no optional field."""
    match schema["type"]:
        case "object":
            return {name: _resting(schema["properties"][name]) for name in schema.get("required", ())}
        case "number" | "integer":
            return min(max(0, schema.get("minimum", 0)), schema.get("maximum", np.inf))
    return schema.get("enum", [{"boolean": False, "array": [], "string": ""}[schema["type"]]])[0]
