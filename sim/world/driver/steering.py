"""Steering: the car wanders, more so with a sleepy driver, drifts when nobody steers, and changes lanes."""

from math import cos, degrees, exp, hypot, inf, pi, sin, sqrt

from sim.files.validation import Period
from sim.runtime.compiler import compiled
from sim.runtime.randomness import stream_key
from sim.world.driver.attention import LEFT, RIGHT, WARY_MS, Driver, is_absent
from sim.world.driver.sleep import Sleep
from sim.world.hooks import Acceleration, ActionCall, World, effect, response, setup
from sim.world.road.actors import (
    BODIES,
    FULL_SWERVE_FROM_MPS,
    LANE_WIDTH_M,
    SIDES,
    Actor,
    Cast,
    Road,
    Scene,
    Side,
    begin_shift,
    centre_of,
    follow_shift,
)
from sim.world.road.following import CREEPING_MPS, better_side, lane_change_s, prospect
from sim.world.road.traffic import TURNING_BACK_S, Traffic
from sim.world.road.weather import GRAVITY_MPS2, Weather
from sim.world.state import BEAT_S, Time, clamp, normal, state, truth, uniform
from sim.world.vehicle.car import Car
from sim.world.vehicle.faults import Faults

LINE_M = (LANE_WIDTH_M - BODIES["car"].width_m) / 2
"""The offset at which a wheel touches the line."""

# Fitted to unconfirmed figures for the deviation of lane position: 0.25 m at KSS 5, 0.36 at 8 and 0.47 at 9.
# The car ends up wandering less than these give, since the driver steers back hard from the line.
ALERT_SD_M, SLEEPY_SD_M, SD_GROWTH_PER_KSS = 0.21, 0.4, 0.75

# Assumed. Steering is a damped spring towards the lane's centre, whose rates are in radians a second.
EASY_RATE, URGENT_RATE, DAMPING = 0.3, 1.2, 0.7
ASSIST_FROM_M = 0.5
ASLEEP_DRIFT_MPS2 = 0.1
FULL_WANDER_FROM_MPS, SHARPEST_ANGLE = 20.0, 0.3
SHOULDER_M, PULLING_OVER_S = 2.6, 3.0
STEADYING_PER_BOLSTER_LEVEL = 0.04
WHEELBASE_M, STEERING_RATIO, UNDERSTEER_PER_MPS2 = 2.8, 15.0, 0.002
MIRROR_MS, THINKS_EVERY_MS, SETTLED_AFTER_MS = 800.0, 1000.0, 5000.0
OVERLOOKS = 0.02
"""The chance that a check before a lane change misses a vehicle in the blind spot."""
NOTICED_BESIDE_M, TURNING_BACK_MS = 1.2, 500.0

_WANDER, _CHECKS = stream_key("lane wander"), stream_key("lane checks")


@state
class Lane:
    sideways_mps: float = 0.0
    sideways_mps2: float = 0.0
    aim_m: float = 0.0
    jolt: float = 0.0
    steered_per_m: float = 0.0
    """The curvature that the wheel is held for."""
    wander_m: float = ALERT_SD_M
    steadying: float = 0.0
    pull_mps2: float = 0.0
    on_purpose: float = False
    """The car is on its way to another lane, to the shoulder or back, which is no departure."""
    wanted_side: float = 0.0
    insists: float = False
    """A step has asked for the change, so the driver waits for room and does not give it up."""
    oblivious: float = False
    takes_s: float = 0.0
    thinks_ms: float = 0.0
    began_ms: float = 0.0
    turns_back_ms: float = inf
    lka_on: float = truth("lane keeping assist is switched on", False)
    lane_offset_m: float = truth("from our lane's centre, to the right", decimals=2)
    over_line: float = truth("a wheel is over the lane's line, and not on purpose", False)
    changing_lane: float = truth("we are changing lanes on purpose", False)
    lateral_accel_mps2: float = truth("what the tyres give to the right, until the next tick", decimals=2)
    steering_deg: float = truth("the steering wheel's angle, to the right", decimals=1)


@compiled
def loosen_steering(lane: Lane, driver: Driver, sleep: Sleep) -> None:
    """Once a second, set how far the car wanders."""
    sleepy_m = SLEEPY_SD_M * exp(SD_GROWTH_PER_KSS * (sleep.kss - 9))
    lane.wander_m = (ALERT_SD_M + sleepy_m) * driver.wander_factor * (1 - lane.steadying)


@compiled
def move_sideways(lane: Lane, ego: Actor, car: Car, time: Time) -> None:
    before_mps, most_mps = lane.sideways_mps, 0.0 if car.crashed else SHARPEST_ANGLE * car.speed_mps
    lane.sideways_mps = clamp(before_mps + lane.sideways_mps2 * time.elapsed_s, -most_mps, most_mps)
    ego.moved_d_m = (before_mps + lane.sideways_mps) / 2 * time.elapsed_s * (not car.crashed)
    ego.d_m += ego.moved_d_m
    lane.aim_m = follow_shift(ego, time.elapsed_s)


@compiled
def choose_lane(
    lane: Lane, scene: Scene, road: Road, car: Car, driver: Driver, traffic: Traffic, weather: Weather, time: Time
) -> None:
    ego, now_ms = scene.actors[0], time.now_ms
    if car.crashed or (car.traced and not lane.wanted_side and ego.shifted >= 1):
        return
    if ego.shifted < 1:
        _mind_the_blind_spot(lane, ego, road, driver, traffic, weather, time)
        return
    # The car pulls over by itself in an emergency, and otherwise only with a driver who is awake.
    pulling_over, on_shoulder = car.emergency_stop or (car.parking and not is_absent(driver)), ego.to_d_m > 1
    to_d_m, takes_s, overlooks, place = ego.to_d_m, PULLING_OVER_S, False, int(road.our_place)
    if pulling_over:
        to_d_m = SHOULDER_M if road.lane == 1 else centre_of(road.lane - 1)
    elif on_shoulder:
        to_d_m = SHOULDER_M if is_absent(driver) or car.parking else 0.0
    elif now_ms < lane.thinks_ms or not (driver.eyes_on_road or lane.oblivious):
        return
    elif lane.wanted_side:
        to_d_m, takes_s = centre_of(road.lane - lane.wanted_side), lane.takes_s
        overlooks = not lane.insists and uniform(time.key, _CHECKS, time.beats) < OVERLOOKS
        lane.thinks_ms = now_ms + (THINKS_EVERY_MS if lane.insists else SETTLED_AFTER_MS)
        lane.wanted_side *= lane.insists
    elif driver.changes_lanes and car.speed_mps > CREEPING_MPS and _is_at_ease(driver, now_ms):
        lane.wanted_side = better_side(scene, road, place, road.lane, True, weather)
        lane.thinks_ms = now_ms // 100 * 100 + (MIRROR_MS if lane.wanted_side else THINKS_EVERY_MS)
        if lane.wanted_side:
            driver.glancing, driver.glance_until_ms = LEFT if lane.wanted_side < 0 else RIGHT, lane.thinks_ms
            lane.takes_s = lane_change_s(normal(time.key, _CHECKS + 1, time.beats))
    if to_d_m != ego.to_d_m and (lane.oblivious or prospect(scene, road, place, to_d_m, overlooks, weather) > -inf):
        begin_shift(ego, to_d_m, takes_s, weather)
        lane.wanted_side, lane.insists, lane.began_ms, lane.turns_back_ms = 0, False, now_ms, inf
        lane.thinks_ms = now_ms + 1000 * takes_s + SETTLED_AFTER_MS


@compiled
def _is_at_ease(driver: Driver, now_ms: float) -> bool:
    return not driver.engaged and now_ms > max(driver.warned_ms + WARY_MS, driver.eyes_back_ms + MIRROR_MS)


@compiled
def _mind_the_blind_spot(
    lane: Lane, ego: Actor, road: Road, driver: Driver, traffic: Traffic, weather: Weather, time: Time
) -> None:
    """A driver who is warned, or who sees a car come close, turns back."""
    towards_it = traffic.blind_spot_occupied and traffic.blind_spot_side * (ego.to_d_m - ego.d_m) > 0
    if towards_it and lane.turns_back_ms == inf:
        if driver.warned_ms > lane.began_ms:
            lane.turns_back_ms = driver.warned_ms + TURNING_BACK_MS * driver.reaction_factor
        elif driver.eyes_on_road and not lane.oblivious and traffic.blind_spot_clearance_m < NOTICED_BESIDE_M:
            lane.turns_back_ms = time.now_ms + (TURNING_BACK_MS * driver.reaction_factor - 500 * time.tick_s)
    if lane.turns_back_ms < time.now_ms + 500 * time.tick_s and ego.to_d_m != centre_of(road.lane):
        begin_shift(ego, centre_of(road.lane), TURNING_BACK_S, weather)
        lane.aim_m = ego.d_m
    elif ego.shifted >= 0.5:
        road.lane = max(1 - ego.to_d_m / LANE_WIDTH_M, 1.0)


@compiled
def steer(
    lane: Lane, ego: Actor, road: Road, car: Car, driver: Driver, faults: Faults, weather: Weather, time: Time
) -> None:
    """Choose the sideways force until the next tick. Grip limits it and the braking together."""
    shifting, offset_m = ego.shifted < 1, ego.d_m - centre_of(road.lane)
    lane.oblivious = lane.oblivious and (shifting or lane.wanted_side != 0)
    lane.on_purpose = shifting or ego.to_d_m > 1 or (lane.on_purpose and abs(offset_m) > ASSIST_FROM_M)
    guided = car.emergency_stop or (lane.on_purpose and not is_absent(driver))
    assisted = lane.lka_on and not (faults.road_camera_blocked or faults.model_failed)
    steering = driver.eyes_on_road and driver.hands_on
    alarmed = driver.eyes_on_road and abs(offset_m) > LINE_M  # Even with hands off: a driver who sees it takes hold.
    if guided or alarmed or (assisted and abs(offset_m) > ASSIST_FROM_M):
        rate = URGENT_RATE
    else:
        rate = EASY_RATE if steering or assisted else 0.0
    aim_mps2 = ego.sideways_mps = 0.0
    if shifting and rate:
        half_m = (ego.to_d_m - ego.from_d_m) / 2
        turning = pi / ego.shift_s * min(car.speed_mps / FULL_SWERVE_FROM_MPS, 1.0)
        ego.sideways_mps, aim_mps2 = (
            half_m * turning * sin(pi * ego.shifted),
            half_m * turning**2 * cos(pi * ego.shifted),
        )
    if rate:
        lane.steered_per_m = road.curvature_per_km / 1000
    if time.beat:  # The noise that gives a damped spring a deviation of `wander_m`.
        lane.jolt = lane.wander_m * sqrt(4 * DAMPING * EASY_RATE**3 / BEAT_S) * normal(time.key, _WANDER, time.beats)
    upsets_mps2 = lane.pull_mps2 + lane.jolt + ASLEEP_DRIFT_MPS2 * is_absent(driver)
    force_mps2 = upsets_mps2 * min(car.speed_mps / FULL_WANDER_FROM_MPS, 1.0) + car.speed_mps**2 * lane.steered_per_m
    force_mps2 += (
        aim_mps2 + rate**2 * (lane.aim_m - ego.d_m) + 2 * DAMPING * rate * (ego.sideways_mps - lane.sideways_mps)
    )
    force_mps2 *= car.speed_mps > 0 and not car.crashed

    asked = hypot(force_mps2, 0.0 if car.traced else car.accel_mps2) / (weather.friction * GRAVITY_MPS2)
    if asked > 1:
        force_mps2 /= asked
        car.accel_mps2 /= 1.0 if car.traced else asked
    ego.accel_mps2 = car.accel_mps2
    lane.lateral_accel_mps2, lane.sideways_mps2 = (
        force_mps2,
        force_mps2 - car.speed_mps**2 * road.curvature_per_km / 1000,
    )
    wheels = force_mps2 * (WHEELBASE_M / max(car.speed_mps, FULL_SWERVE_FROM_MPS) ** 2 + UNDERSTEER_PER_MPS2)
    lane.steering_deg, lane.lane_offset_m = degrees(wheels) * STEERING_RATIO, offset_m
    lane.changing_lane = shifting and ego.to_d_m < 1 and ego.from_d_m < SHOULDER_M - 1
    lane.over_line = abs(offset_m) > LINE_M and not lane.on_purpose


@setup("lane")
def set_up(world: World, *, assist: bool = False) -> None:
    """Whether lane keeping assist is on."""
    world[Lane].lka_on = assist


@effect("car.change_lane")
def change_lane(world: World, *, to: Side, takes: Period = 5000, looks: bool = True) -> str | None:
    """The driver moves to the next lane once there is room or, if they do not look, at once."""
    lane, road, car, ego = world[Lane], world[Road], world[Car], world[Cast].ego
    if not 1 <= road.lane - SIDES[to] <= road.lanes + road.oncoming_lanes:
        return f"there is no lane to our {to}"
    if ego.shifted < 1 or ego.to_d_m > 1 or car.crashed or car.parking or car.emergency_stop:
        return "we are changing lanes or stopping already"
    lane.wanted_side, lane.insists, lane.oblivious, lane.takes_s, lane.thinks_ms = (
        SIDES[to],
        True,
        not looks,
        takes / 1000,
        0,
    )
    return None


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
