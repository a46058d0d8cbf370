"""Traffic signals: each cycles on its own clock, and tells its state over V2X as the car comes near."""

from math import ceil, inf
from typing import Literal, get_args

from sim.files.validation import Period
from sim.runtime.compiler import compiled
from sim.runtime.randomness import stream_key
from sim.world.hooks import Distance, World, effect, named_draw, setup
from sim.world.state import NONE, Time, state, truth, uniform
from sim.world.vehicle.car import Car

Light = Literal["red", "yellow", "green"]
LIGHTS = (*get_args(Light), "unknown")
RED, YELLOW, GREEN, NO_LIGHT = range(4)

# Assumed.
RANGE_M = 300.0
YELLOW_MS = 4000.0
GENTLE_STOP_MPS2, HARDEST_STOP_MPS2 = 1.2, 3.5
"""Drivers begin to brake for a light at the first, and go through if it would take more than the second.
On a slippery road, half the grip and all of it take their places."""
SHORT_OF_LINE_M = 1.0

_PHASES = stream_key("signal phases")
_FIRST_PHASE = named_draw("signal", "Where in its cycle the first traffic signal is.")


@state
class Signals:
    spacing_m: float = inf
    line_at_m: float = inf
    """Our odometer's reading at the next stop line."""
    passed: float = 0.0
    green_ms: float = 35_000.0
    red_ms: float = 25_000.0
    red_since_ms: float = 0.0
    """A time at which the next signal turns red."""
    signal: float = truth("the next traffic light, within range", NO_LIGHT, of=LIGHTS)
    signal_change_s: float = truth("time until that light changes", NONE)
    stop_line_m: float = truth("from our front bumper to that light's stop line", NONE, decimals=1)


@compiled
def cycle_signals(signals: Signals, car: Car, time: Time) -> None:
    cycle_ms = signals.red_ms + signals.green_ms + YELLOW_MS
    if car.distance_m > signals.line_at_m:
        signals.passed += 1
        signals.line_at_m += signals.spacing_m
        signals.red_since_ms = cycle_ms * uniform(time.key, _PHASES, signals.passed)
    signals.signal, signals.signal_change_s, signals.stop_line_m = NO_LIGHT, NONE, NONE
    if signals.line_at_m - car.distance_m <= RANGE_M:
        signals.stop_line_m = signals.line_at_m - car.distance_m
        left_ms = -((time.now_ms - signals.red_since_ms) % cycle_ms)
        for light, length_ms in ((RED, signals.red_ms), (GREEN, signals.green_ms), (YELLOW, YELLOW_MS)):
            left_ms += length_ms
            if left_ms > 0:
                signals.signal, signals.signal_change_s = light, ceil(left_ms / 1000)
                break


@compiled
def braking_for_light(signals: Signals, front_at_m: float, speed_mps: float, limit_mps2: float) -> float:
    """The acceleration that the light asks of a vehicle whose front is at that odometer reading; inf for none."""
    to_line_m = signals.line_at_m - front_at_m
    if signals.signal >= GREEN or to_line_m < 0:
        return inf
    needed_mps2 = speed_mps**2 / (2 * max(to_line_m - SHORT_OF_LINE_M, to_line_m / 2, 0.01))
    gentle_mps2 = min(GENTLE_STOP_MPS2, limit_mps2 / 2)
    if needed_mps2 > min(HARDEST_STOP_MPS2, limit_mps2):
        return inf
    if to_line_m < 2 * SHORT_OF_LINE_M:
        return -max(needed_mps2, gentle_mps2)
    return -needed_mps2 if needed_mps2 >= gentle_mps2 else inf


@setup("signals", optional=True)
def set_up(world: World, *, every_m: Distance = 800, green: Period = 35_000, red: Period = 25_000) -> None:
    """Signals at even distances, each at a random point of its cycle."""
    signals = world[Signals]
    signals.spacing_m = signals.line_at_m = every_m
    signals.green_ms, signals.red_ms = green, red
    signals.red_since_ms = world.draw(_FIRST_PHASE) * (green + red + YELLOW_MS)


@effect("traffic.signal")
def signal_ahead(world: World, *, distance_m: Distance = 200, light: Light = "red") -> None:
    """The next signal is this far ahead, and has just turned to `light`."""
    signals = world[Signals]
    signals.line_at_m = world[Car].distance_m + distance_m
    into_cycle_ms = {"red": 0, "green": signals.red_ms, "yellow": signals.red_ms + signals.green_ms}
    signals.red_since_ms = world.now_ms - into_cycle_ms[light]
