"""Stress, heart rate and body temperature. All is assumed."""

from math import cos, pi

from sim.files.validation import Share
from sim.runtime.compiler import compiled
from sim.world.driver.sleep import Sleep, hour_of_day
from sim.world.driver.steering import Lane
from sim.world.hooks import ActionCall, World, effect, response
from sim.world.road.collisions import Collisions
from sim.world.road.v2x import V2x
from sim.world.road.weather import Weather
from sim.world.state import Time, approach, state, truth
from sim.world.vehicle.cabin import Cabin
from sim.world.vehicle.car import Car

RESTING_STRESS = 0.12
STARTLE_S, CALMING_S, MASSAGED_CALMING_S = 1.5, 120.0, 45.0
NEAR_MISS_FROM_RISK = 0.4
RESTING_BPM, BPM_AT_FULL_STRESS, BPM_PER_KSS, HEART_LAG_S = 66.0, 55.0, -1.5, 4.0
BODY_C, DAILY_SWING_C, WARMEST_HOUR = 36.7, 0.3, 17.0


@state
class Body:
    pressure: float = 0.0
    """Stress that comes from outside the drive."""
    massaged: float = False
    own_bpm: float = 0.0
    """By how much this person differs from the typical one."""
    own_c: float = 0.0
    stress: float = truth("the driver's stress, from 0 to 1", RESTING_STRESS, decimals=2)
    heart_rate_bpm: float = truth("the driver's heart rate")
    body_c: float = truth("the driver's body temperature", BODY_C, decimals=2)


@compiled
def feel(
    body: Body,
    sleep: Sleep,
    car: Car,
    collisions: Collisions,
    lane: Lane,
    v2x: V2x,
    weather: Weather,
    time: Time,
) -> None:
    """Stress leaps with a fright, and drifts to what the conditions warrant."""
    fright = max(
        collisions.collision_risk if collisions.collision_risk >= NEAR_MISS_FROM_RISK else 0.0,
        0.35 * lane.over_line,
        1.0 if car.crashed and car.speed_mps > 0 else 0.0,
    )
    strain = 0.15 * (1 - weather.grip) + 0.06 * weather.visibility + 0.05 * v2x.incident + 0.1 * v2x.siren_near
    level = min(RESTING_STRESS + (strain + body.pressure) * (0.5 if body.massaged else 1.0), 1.0)
    if fright > body.stress:
        body.stress = approach(body.stress, fright, STARTLE_S, time.elapsed_s)
    else:
        body.stress = approach(body.stress, level, MASSAGED_CALMING_S if body.massaged else CALMING_S, time.elapsed_s)
    heart_bpm = RESTING_BPM + body.own_bpm + BPM_AT_FULL_STRESS * body.stress + BPM_PER_KSS * (sleep.kss - 3)
    body.heart_rate_bpm = approach(body.heart_rate_bpm or heart_bpm, heart_bpm, HEART_LAG_S, time.elapsed_s)


@compiled
def warm_body(body: Body, cabin: Cabin, time: Time) -> None:
    """Slow."""
    daily_c = DAILY_SWING_C * cos(2 * pi * (hour_of_day(time) - WARMEST_HOUR) / 24)
    body.body_c = BODY_C + body.own_c + daily_c + 0.02 * max(cabin.cabin_c - 28, 0.0)


@effect("driver.stress")
def put_under_pressure(world: World, for_ms: int | None, *, pressure: Share = 0.6) -> None:
    """An argument or a deadline: stress climbs by about this much over a few minutes."""
    world.override(world[Body], for_ms, pressure=pressure)


@response("activate_wellness_massage")
def massage(world: World, call: ActionCall) -> None:
    call.switch(world, world[Body], "massaged")
