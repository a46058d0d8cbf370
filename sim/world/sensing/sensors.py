"""Sensors in the kernel: one routine reads every tool, from the tables that `tables` builds."""

from math import isnan, log
from typing import Any

import numpy as np

from sim.world.core import Time, clamp, compiled, normal, uniform
from sim.world.sensing.faults import Faults
from sim.world.weather import Weather

NO_CAMERA, ROAD_CAMERA, CABIN_CAMERA = range(3)
TRUE, CALM, ALARM, BLIND = range(4)
"""What a sensor reads from: the truth, or one of its channels' stand-ins."""
NO_STAND_IN = np.inf

# Assumed.
CONFIDENCE, CONFIDENCE_NOISE = 0.95, 0.01
BLOCKED_CONFIDENCE, STUCK_CONFIDENCE = 0.1, 0.3
FALSE_ALARM_CONFIDENCE = (0.35, 0.85)


@compiled
def rounded(value: float, scale: float) -> float:
    """To the nearest multiple of 1 / `scale`. Adding 0 turns -0 into 0."""
    return float(np.rint(value * scale) / scale + 0.0)


@compiled
def sense(
    sensors: Any, channels: Any, history: Any, sensed: Any, faults: Faults, weather: Weather, time: Time, tick: int
) -> None:
    """Take each reading that is due. `history` is a ring of the true quantities, with a row for each recent tick."""
    any_stuck = False
    for index in range(len(sensors)):
        sensor = sensors[index]
        any_stuck = any_stuck or sensor.stuck
        if tick < sensor.due_tick:
            continue
        sensor.due_tick += sensor.period_ticks  # which may be a fraction, so that the mean rate is the one asked for
        seen = history[max(tick - sensor.delay_ticks, 0) & (len(history) - 1)]
        source, confidence = _judge(sensor, seen, faults, weather, time)
        if sensor.stuck and tick > 0:
            confidence = STUCK_CONFIDENCE
        else:
            for channel in range(sensor.first_channel, sensor.end_channel):
                _read(channels[channel], seen, source, sensed, time)
        if sensor.confidence_column >= 0:
            confidence += sensor.confidence_noise * normal(time.key, sensor.stream, time.now_ms)
            sensed[sensor.confidence_column] = rounded(clamp(confidence, 0.0, 1.0), 100.0)
    faults.any_stuck = any_stuck


@compiled
def _judge(sensor: Any, seen: Any, faults: Faults, weather: Weather, time: Time) -> tuple[int, float]:
    """What the sensor reads from, and how sure it is."""
    # False alarms keep their times whatever else happens, and do not pile up behind a blocked camera.
    if sensor.false_alarm_every_ms and time.now_ms >= sensor.next_false_alarm_ms:
        if time.now_ms > 0:
            low, high = FALSE_ALARM_CONFIDENCE
            sensor.false_alarm_until_ms = time.now_ms + sensor.false_alarm_ms
            sensor.false_confidence = low + (high - low) * uniform(time.key, sensor.stream + 2, time.now_ms)
        wait = -log(uniform(time.key, sensor.stream + 3, time.now_ms))
        sensor.next_false_alarm_ms += wait * sensor.false_alarm_every_ms
    if sensor.needed_quantity >= 0 and not seen[sensor.needed_quantity]:
        return BLIND, 0.0
    if sensor.camera != NO_CAMERA:
        if faults.model_failed:
            return BLIND, 0.0
        if faults.road_camera_blocked if sensor.camera == ROAD_CAMERA else faults.cabin_camera_blocked:
            return BLIND, BLOCKED_CONFIDENCE
    clarity = weather.camera_clarity if sensor.camera == ROAD_CAMERA else 1.0
    if sensor.misses == 0 and sensor.false_alarm_every_ms == 0:
        return TRUE, CONFIDENCE * clarity

    hazard = sensor.hazard_sign * seen[sensor.hazard_quantity] >= sensor.hazard_sign * sensor.hazard_threshold
    if hazard and not sensor.in_hazard:
        sensor.missing = uniform(time.key, sensor.stream + 1, time.now_ms) < sensor.misses
    sensor.in_hazard = hazard
    if hazard:
        return CALM if sensor.missing else TRUE, CONFIDENCE * clarity
    if time.now_ms < sensor.false_alarm_until_ms:
        return ALARM, sensor.false_confidence * clarity
    return TRUE, CONFIDENCE * clarity


@compiled
def _read(channel: Any, seen: Any, source: int, sensed: Any, time: Time) -> None:
    value = seen[channel.quantity]
    if source != TRUE and channel.stand_ins[source] != NO_STAND_IN:
        value = channel.stand_ins[source]
    # A quantity at rest on its bound, such as the speed of a parked car, reads exactly so.
    if channel.noise and value != channel.low and not isnan(value):
        value = clamp(value + channel.noise * normal(time.key, channel.stream, time.now_ms), channel.low, channel.high)
    value = rounded(value, channel.scale)
    if channel.field_column >= 0:
        sensed[channel.field_column] = value
    if channel.graded_column >= 0:
        reached = 0
        for index in range(channel.threshold_count):
            slack = channel.hysteresis if index < channel.reached else 0.0
            reached += int(channel.sign * (value - channel.thresholds[index]) >= -slack)
        channel.reached = reached
        sensed[channel.graded_column] = reached if channel.sign > 0 else channel.threshold_count - reached
