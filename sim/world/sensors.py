"""Sensors in the kernel: one routine reads every tool, from arrays that are filled from the sensor table.

Each field is an array, so the compiler can work on eight sensors at once. That pays only in a short loop which looks
up nothing by position and does the same sums for all, so a reading takes several such loops.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil, inf, log, sqrt
from typing import Any, NamedTuple

import numpy as np

from sim.conditions import MISSING, Column
from sim.errors import InputError, Place, inside, unknown
from sim.files import bundled
from sim.files.durations import HOUR_MS
from sim.runtime.compiler import compiled
from sim.runtime.randomness import stream_key
from sim.tools import Payload, Registry
from sim.tools.samples import Pool
from sim.tools.sensors import ABSENT, Bound, Channel, Sensor, Settings
from sim.world.logged import Playback, set_reports
from sim.world.models import ModelSet
from sim.world.road.weather import Weather
from sim.world.state import Floats, Integers, Positions, Time, clamp, normal, uniform
from sim.world.vehicle.faults import Faults

NO_CAMERA, ROAD_CAMERA, CABIN_CAMERA = range(3)
CALM, ALARM, BLIND, TRUE, NO_READING = range(5)
"""What a sensor reads from at a tick: one of its channels' stand-ins, the truth, or nothing."""
NO_STAND_IN = inf
VECTOR = 8

# Assumed.
CONFIDENCE, CONFIDENCE_NOISE = 0.95, 0.01
BLOCKED_CONFIDENCE, STUCK_CONFIDENCE = 0.1, 0.3
FALSE_ALARM_CONFIDENCE = (0.35, 0.85)


class SensorArrays:
    """An entry for each sensor."""

    stream: Integers
    camera: Integers
    delay_ticks: Integers
    period_ticks: Floats
    due_tick: Floats
    row: Positions
    """Of the history, which the present reading shows."""
    source: Integers
    stuck: Floats
    needed_quantity: Positions
    needs: Floats
    needed: Floats
    noise: Floats
    error: Floats
    sureness: Floats
    confidence: Floats
    hazard_quantity: Positions
    hazard_sign: Floats
    hazard_from: Floats
    danger: Floats
    in_hazard: Floats
    misses: Floats
    chance: Floats
    missing: Floats
    false_alarm_every_ms: Floats
    false_alarm_ms: Floats
    next_false_alarm_ms: Floats
    false_alarm_until_ms: Floats
    false_confidence: Floats


class ChannelArrays:
    """An entry for each channel."""

    sensor: Positions
    quantity: Positions
    stream: Integers
    """Only for the noisy ones, which come first."""
    source: Integers
    stand_ins: Floats
    """With a row for each of CALM, ALARM and BLIND."""
    seen: Floats
    noise: Floats
    error: Floats
    low: Floats
    high: Floats
    scale: Floats
    reading: Floats
    thresholds: Floats
    """With a row for each level."""
    sign: Floats
    hysteresis: Floats
    reached: Floats
    mildest_grade: Floats
    grade_step: Floats
    grade: Floats


class _Cameras(NamedTuple):
    """A copy of the models' fields, which the loops would otherwise fetch again for each sensor."""

    failed: bool
    road_blocked: bool
    cabin_blocked: bool
    road_clarity: float


@compiled
def rounded(value: float, scale: float) -> float:
    """To the nearest multiple of 1 / `scale`. Adding 0 turns -0 into 0."""
    return float(np.rint(value * scale) / scale + 0.0)


@compiled
def sense(
    sensors: SensorArrays,
    channels: ChannelArrays,
    history: Floats,
    faults: Faults,
    weather: Weather,
    time: Time,
    tick: int,
    log: Playback,
) -> None:
    """Take each reading that is due. `history` is a ring of the true quantities, with a row for each recent tick."""
    each_sensor, each_channel = range(len(sensors.stream)), range(len(channels.sensor))
    key, now_ms, stuck = time.key, time.now_ms, 0
    cameras = _Cameras(
        bool(faults.model_failed),
        bool(faults.road_camera_blocked),
        bool(faults.cabin_camera_blocked),
        weather.camera_clarity,
    )
    _plan_false_alarms(sensors, key, now_ms, tick)
    for at in each_sensor:
        sensors.row[at] = max(tick - sensors.delay_ticks[at], 0) & (len(history) - 1)
    for at in each_sensor:
        sensors.needed[at] = history[sensors.row[at], sensors.needed_quantity[at]]
        sensors.danger[at] = history[sensors.row[at], sensors.hazard_quantity[at]]
    for at in each_sensor:
        sensors.error[at] = sensors.noise[at] * sqrt(12.0) * (uniform(key, sensors.stream[at], now_ms) - 0.5)
        sensors.chance[at] = uniform(key, sensors.stream[at] + 1, now_ms)
    for at in range(len(channels.stream)):
        channels.error[at] = channels.noise[at] * normal(key, channels.stream[at], now_ms)
    for at in each_sensor:
        _judge(sensors, at, cameras, now_ms, tick)
        stuck += sensors.stuck[at] != 0
    for at in each_channel:
        _fetch(channels, at, sensors, history)
    for at in each_sensor:
        sensors.confidence[at] = rounded(clamp(sensors.sureness[at], 0.0, 1.0), 100.0)
    for at in each_channel:
        _read(channels, at)
    set_reports(log)  # so that a logged value is graded
    for at in each_channel:
        _grade(channels, at)
    set_reports(log)
    faults.any_stuck = stuck > 0


@compiled
def _plan_false_alarms(sensors: SensorArrays, key: float, now_ms: float, tick: int) -> None:
    """They keep their times whatever else happens, and do not pile up behind a blocked camera."""
    waiting = 0
    for next_ms in sensors.next_false_alarm_ms:
        waiting += now_ms >= next_ms
    for at in range(len(sensors.stream) if waiting else 0):
        if now_ms >= sensors.next_false_alarm_ms[at] and tick >= sensors.due_tick[at]:
            stream, (low, high) = sensors.stream[at], FALSE_ALARM_CONFIDENCE
            if now_ms > 0:
                sensors.false_alarm_until_ms[at] = now_ms + sensors.false_alarm_ms[at]
                sensors.false_confidence[at] = low + (high - low) * uniform(key, stream + 2, now_ms)
            sensors.next_false_alarm_ms[at] -= log(uniform(key, stream + 3, now_ms)) * sensors.false_alarm_every_ms[at]


@compiled
def _judge(sensors: SensorArrays, at: int, cameras: _Cameras, now_ms: float, tick: int) -> None:
    """What the sensor reads from, and how sure it is."""
    camera, due = sensors.camera[at], tick >= sensors.due_tick[at]
    failed = (sensors.needed[at] < sensors.needs[at]) | (camera != NO_CAMERA) & cameras.failed
    blocked = (camera == ROAD_CAMERA) & cameras.road_blocked | (camera == CABIN_CAMERA) & cameras.cabin_blocked
    clarity = cameras.road_clarity if camera == ROAD_CAMERA else 1.0
    hazard, in_hazard = sensors.hazard_sign[at] * sensors.danger[at] >= sensors.hazard_from[at], sensors.in_hazard[at]
    # Whether a hazard is missed is settled when it is first seen.
    missing, would_miss = sensors.missing[at] != 0, sensors.chance[at] < sensors.misses[at]
    missing = missing if in_hazard else would_miss
    sensors.missing[at] = missing
    sensors.in_hazard[at] = hazard if due & (not failed | blocked) else in_hazard
    alarmed, false_confidence = now_ms < sensors.false_alarm_until_ms[at], sensors.false_confidence[at]

    source, confidence = TRUE, CONFIDENCE * clarity
    if failed | blocked:
        source, confidence = BLIND, 0.0 if failed else BLOCKED_CONFIDENCE
    elif hazard:
        source = CALM if missing else TRUE
    elif alarmed:
        source, confidence = ALARM, false_confidence * clarity
    if (sensors.stuck[at] != 0) & (tick > 0):
        source, confidence = NO_READING, STUCK_CONFIDENCE

    sureness, before = confidence + sensors.error[at], sensors.sureness[at]
    sensors.source[at], sensors.sureness[at] = (source, sureness) if due else (NO_READING, before)
    sensors.due_tick[at] += due * sensors.period_ticks[at]  # which may be a fraction, so that the mean rate is right


@compiled
def _fetch(channels: ChannelArrays, at: int, sensors: SensorArrays, history: Floats) -> None:
    sensor = channels.sensor[at]
    source = channels.source[at] = sensors.source[sensor]
    channels.seen[at] = history[sensors.row[sensor], channels.quantity[at]]
    if source < TRUE and channels.stand_ins[source, at] != NO_STAND_IN:
        channels.seen[at] = channels.stand_ins[source, at]


@compiled
def _read(channels: ChannelArrays, at: int) -> None:
    seen, low, before = channels.seen[at], channels.low[at], channels.reading[at]
    noisy = clamp(seen + channels.error[at], low, channels.high[at])
    # A quantity at rest on its bound, such as the speed of a parked car, reads exactly so.
    exact = (channels.noise[at] == 0) | (seen == low) | (seen != seen)
    reading = rounded(seen if exact else noisy, channels.scale[at])
    channels.reading[at] = before if channels.source[at] == NO_READING else reading


@compiled
def _grade(channels: ChannelArrays, at: int) -> None:
    reading, sign, hysteresis, reached = channels.reading[at], channels.sign[at], channels.hysteresis[at], 0.0
    for level in range(len(channels.thresholds)):
        slack = hysteresis if level < channels.reached[at] else 0.0
        reached += 1.0 if sign * (reading - channels.thresholds[level, at]) >= -slack else 0.0
    channels.reached[at] = reached
    channels.grade[at] = channels.mildest_grade[at] + channels.grade_step[at] * reached


@lru_cache(maxsize=8)
class SensorLayout:
    """A registry's sensors on some models' quantities. A tool that no sensor fits rests at a valid state."""

    def __init__(self, registry: Registry, models: ModelSet) -> None:
        self._table, self._quantities = registry.sensors, models.quantities
        self._has_own_models = bool(models.own)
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
        count, noisy = _padded(len(self._channels)), sum(it.noise > 0 for _, it in self._channels) or 1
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
                self._stand_ins_of(tool, channel, strict=not is_ours)
        if sensor.hazard:
            with inside("hazard", "when"):
                self.hazards[tool] = sensor.hazard.bound(self.columns)

    def _stand_ins_of(self, tool: str, channel: Channel, strict: bool = False) -> list[float]:
        column = self.columns.get(f"{tool}.{channel.field}", Column(channel.reads, "number"))
        codes = []
        for value in (channel.calm, channel.alarm, channel.calm if channel.blind is None else channel.blind):
            kinds = list if column.kind == "list" else int | float
            if value is None or channel.misfit(tool, self.columns):
                codes.append(NO_STAND_IN)
            elif value in column.choices if column.choices else value == ABSENT or isinstance(value, kinds):
                codes.append(self.pool.permanent(column, None if value == ABSENT else value))
            elif strict:
                raise InputError(f"{value!r} is no value of {column.name}")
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
        decimals = self._quantities[channel.reads].decimals if channel.decimals is None else channel.decimals
        return {
            "sensor": list(of_tool).index(tool),
            "quantity": list(self._quantities).index(
                channel.reads if settings.reads_truth else channel.estimate or channel.reads
            ),
            "stream": stream_key(tool, channel.reads),
            "noise": channel.noise * settings.noise,
            "low": -inf if channel.least is None else channel.least,
            "high": inf if channel.most is None else channel.most,
            "scale": 1 if column and column.kind == "integer" else 10**decimals,
            "sign": channel.sign,
            "hysteresis": channel.hysteresis * settings.hysteresis,
            "mildest_grade": len(thresholds) * channel.worst_first,
            "grade_step": -1 if channel.worst_first else 1,
            "thresholds": (*thresholds, *[MISSING] * (self.dtype["channels"]["thresholds"].shape[0] - len(thresholds))),
            "stand_ins": self._stand_ins[at],
        }


def _padded(count: int) -> int:
    """To whole vectors of the processor's."""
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
