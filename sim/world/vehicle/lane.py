"""Keeping the lane: the car wanders, more so with a sleepy driver, and drifts when nobody steers."""

from math import exp, sqrt
from typing import Literal

from sim.runtime.compiler import compiled
from sim.runtime.randomness import stream_key
from sim.world.driver.attention import Driver
from sim.world.driver.sleep import Sleep
from sim.world.hooks import Acceleration, ActionCall, World, effect, response, setup
from sim.world.state import Time, normal, state, truth
from sim.world.vehicle.car import Car
from sim.world.vehicle.faults import Faults

Side = Literal["left", "right"]
SIDES = {"left": -1, "right": 1}

LANE_WIDTH_M, CAR_WIDTH_M = 3.5, 1.8
LINE_M = (LANE_WIDTH_M - CAR_WIDTH_M) / 2
"""The offset at which a wheel touches the line."""

# Fitted to unconfirmed figures for the deviation of lane position: 0.25 m at KSS 5, 0.36 at 8 and 0.47 at 9.
# The car ends up wandering somewhat less, since the driver steers back hard from the line.
ALERT_SD_M, SLEEPY_SD_M, SD_GROWTH_PER_KSS = 0.19, 0.28, 0.45

# Assumed. Steering is a damped spring towards the lane's centre, whose rates are in radians a second.
EASY_RATE, URGENT_RATE, DAMPING = 0.3, 1.2, 0.7
ASSIST_FROM_M = 0.5
ASLEEP_DRIFT_MPS2 = 0.1
FULL_WANDER_FROM_MPS = 20.0
SHOULDER_M = 2.6
STEADYING_PER_BOLSTER_LEVEL = 0.04

_WANDER = stream_key("lane wander")


@state
class Lane:
    sideways_mps: float = 0.0
    wander_m: float = ALERT_SD_M
    steadying: float = 0.0
    pull_mps2: float = 0.0
    on_purpose: float = False
    """The car is on its way to the shoulder or back, which is no departure."""
    lka_on: float = truth("lane keeping assist is switched on", False)
    lane_offset_m: float = truth("from the lane's centre, to the right", decimals=2)
    over_line: float = truth("a wheel is over the lane's line, and not on purpose", False)


@compiled
def loosen_steering(lane: Lane, sleep: Sleep) -> None:
    """Slow."""
    lane.wander_m = (ALERT_SD_M + SLEEPY_SD_M * exp(SD_GROWTH_PER_KSS * (sleep.kss - 9))) * (1 - lane.steadying)


@compiled
def steer(lane: Lane, car: Car, driver: Driver, faults: Faults, time: Time) -> None:
    # The car pulls over by itself in an emergency, and otherwise only with a driver who is awake.
    pulling_over = (car.emergency_stop or (car.parking and not driver.eyes_closed)) and not car.traced
    offset_m = lane.lane_offset_m
    lane.on_purpose = pulling_over or (lane.on_purpose and abs(offset_m) > ASSIST_FROM_M)
    guided = pulling_over or (lane.on_purpose and not driver.eyes_closed)
    assisted = lane.lka_on and not (faults.road_camera_blocked or faults.model_failed)
    steering = driver.eyes_on_road and driver.hands_on
    alarmed = driver.eyes_on_road and abs(offset_m) > LINE_M  # Even with hands off: a driver who sees it takes hold.
    if guided or alarmed or (assisted and abs(offset_m) > ASSIST_FROM_M):
        rate = URGENT_RATE
    else:
        rate = EASY_RATE if steering or assisted else 0.0
    from_aim_m = offset_m - (SHOULDER_M if pulling_over else 0.0)
    accel_mps2 = lane.pull_mps2 - rate**2 * from_aim_m - 2 * DAMPING * rate * lane.sideways_mps
    if driver.eyes_closed:
        accel_mps2 += ASLEEP_DRIFT_MPS2

    # The noise that gives a damped spring a deviation of `wander_m`.
    jolt_mps = lane.wander_m * sqrt(4 * DAMPING * EASY_RATE**3 * time.elapsed_s)
    lane.sideways_mps += accel_mps2 * time.elapsed_s + jolt_mps * normal(time.key, _WANDER, time.now_ms)
    if car.speed_mps == 0 or car.crashed:
        lane.sideways_mps = 0.0
    lane.lane_offset_m += lane.sideways_mps * time.elapsed_s * min(car.speed_mps / FULL_WANDER_FROM_MPS, 1.0)
    lane.over_line = abs(lane.lane_offset_m) > LINE_M and not lane.on_purpose


@setup("lane")
def set_up(world: World, *, assist: bool = False) -> None:
    """Whether lane keeping assist is on."""
    world[Lane].lka_on = assist


@effect("lane.assist")
def switch_assist(world: World, for_ms: int | None, *, enabled: bool = True) -> None:
    """The driver switches lane keeping assist."""
    world.override(world[Lane], for_ms, lka_on=enabled)


@effect("lane.drift")
def drift(world: World, for_ms: int | None, *, to: Side = "right", accel_mps2: Acceleration = 0.3) -> None:
    """Camber, wind or careless steering pulls the car aside."""
    world.override(world[Lane], for_ms, pull_mps2=accel_mps2 * SIDES[to])


@response("adjust_seat_bolster_firmness")
def steady_the_driver(world: World, call: ActionCall) -> None:
    world[Lane].steadying = STEADYING_PER_BOLSTER_LEVEL * call.severity
