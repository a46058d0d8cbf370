"""Sensors in the kernel: one routine reads every tool, from arrays that are filled from the sensor table.

Each field is an array, so the compiler can work on eight sensors at once. That pays only in a short loop which looks
up nothing by position and does the same sums for all, so a reading takes several such loops.
"""

from math import inf, log, sqrt
from typing import NamedTuple

import numpy as np

from sim.runtime.compiler import compiled
from sim.world.logged import Playback, set_reports
from sim.world.road.weather import Weather
from sim.world.state import Floats, Integers, Positions, Time, clamp, normal, uniform
from sim.world.vehicle.faults import Faults

NO_CAMERA, ROAD_CAMERA, CABIN_CAMERA = range(3)
CALM, ALARM, BLIND, TRUE, NO_READING = range(5)
"""What a sensor reads from at a tick: one of its channels' stand-ins, the truth, or nothing."""
NO_STAND_IN = inf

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
    """Only as far as the noisy ones reach, which come first."""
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
        if channels.noise[at]:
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
