"""Speed and distance as the driver keeps them.

The Intelligent Driver Model, taking the lesser of its free-road and following terms (IDM+), so that a car can cruise at
its own speed behind another. It never crashes by itself. Crashes come from a driver who is not looking, who needs time
to react, or who runs out of grip.
"""

from math import inf, isnan, sqrt

from sim.runtime.compiler import compiled
from sim.runtime.randomness import lognormal_at
from sim.world.driver.attention import WARY_MS, Driver
from sim.world.driver.sleep import Sleep
from sim.world.hooks import World, at_start, named_draw, on_change
from sim.world.road.lead import Lead
from sim.world.road.obstacles import Obstacles
from sim.world.road.signals import Signals, braking_for_light
from sim.world.road.traffic import Traffic
from sim.world.road.weather import Weather
from sim.world.state import NONE, Time, clamp, state
from sim.world.vehicle.car import Car, speed_limit_mps

HEADWAY_S, STANDING_GAP_M, ACCEL_MPS2, COMFORT_MPS2 = 1.5, 2.0, 1.5, 2.0  # the model's published ranges
EXPECTED_REACTION_S, BRAKE_LIGHT_REACTION_S, SURPRISED_REACTION_S = 0.7, 1.25, 1.5  # Green 2000, as means
EMERGENCY_STOP_MPS2 = 2.5  # UN R157 allows a minimum-risk stop up to 4

# Assumed.
REACTION_LOG_SD = 0.25
FORM_LASTS_S = 60.0
"""Quickness is drawn by the clock, so that every policy meets the same driver at the same hazard."""
SLOWER_PER_KSS_ABOVE_5 = 0.08
SURPRISE_MPS2 = 1.0
"""A sudden need for this much more braking takes a reaction time to meet."""
JERK_MPS3 = 30.0
EASING_MPS2, PARKING_MPS2 = 1.0, 1.5
CREEPING_MPS = 3.0
"""Below this speed, all slowing is done with the brake."""
NOTICED_ASIDE_M = 3.5
SIGHT_S = 4.0
"""In poor visibility the driver slows until the view is this many seconds long."""
CAUTIOUS_SHARE, HAZARD_SHARE, YIELDING_SHARE, SHARE_PER_INCIDENT_LEVEL = 0.9, 0.8, 0.6, 0.12

_REACTION = named_draw("reaction", "How slowly the driver brakes. There is one for each minute.")


@state
class Pedals:
    cautious: float = False
    startled_ms: float = NONE
    """When the driver saw the need to brake that is still being dealt with."""
    form: float = 1.0
    """This minute's reaction time, as a share of the mean."""
    slowness: float = 1.0
    ready_ms: float = 0.0
    """When the foot will be on the brake."""
    braking: float = False
    reactions: float = 0.0


@compiled
def aimed_speed_mps(car: Car, pedals: Pedals, weather: Weather, traffic: Traffic, obstacles: Obstacles) -> float:
    share = (0.6 + 0.4 * min(weather.grip / 0.68, 1.0)) * (1 - SHARE_PER_INCIDENT_LEVEL * traffic.incident)
    share *= (CAUTIOUS_SHARE if pedals.cautious else 1.0) * (HAZARD_SHARE if obstacles.serious else 1.0)
    share *= YIELDING_SHARE if traffic.yielding else 1.0
    return min(car.cruise_mps * share, weather.visibility_m / SIGHT_S, speed_limit_mps(car))


@compiled
def free_road(speed_mps: float, aimed_mps: float) -> float:
    return max(ACCEL_MPS2 * (1 - (speed_mps / aimed_mps) ** 4), -EASING_MPS2) if aimed_mps > 0 else -EASING_MPS2


@compiled
def least_braking(gap_m: float, speed_mps: float, its_speed_mps: float, its_accel_mps2: float) -> float:
    """The steady deceleration that just keeps us a metre clear of something ahead."""
    room_m, closing_mps, its_decel_mps2 = max(gap_m - 1, 0.1), speed_mps - its_speed_mps, max(-its_accel_mps2, 0.0)
    if its_decel_mps2 > 0 and its_speed_mps * max(closing_mps, 0.0) <= 2 * room_m * its_decel_mps2:  # It stops first.
        return speed_mps**2 / (2 * room_m + its_speed_mps**2 / its_decel_mps2)
    return its_decel_mps2 + max(closing_mps, 0.0) ** 2 / (2 * room_m)


@compiled
def follow(
    gap_m: float, speed_mps: float, its_speed_mps: float, its_accel_mps2: float, headway_s: float, comfort_mps2: float
) -> float:
    closing_m = speed_mps * (speed_mps - its_speed_mps) / (2 * sqrt(ACCEL_MPS2 * comfort_mps2))
    wanted_gap_m = STANDING_GAP_M + max(speed_mps * headway_s + closing_m, 0.0)
    accel_mps2 = ACCEL_MPS2 * (1 - (wanted_gap_m / max(gap_m, 0.1)) ** 2)
    # Left alone, the model slams the brakes at a harmless cut-in, and is late for a lead that has just begun to brake.
    needed_mps2 = least_braking(gap_m, speed_mps, its_speed_mps, its_accel_mps2)
    accel_mps2 = max(accel_mps2, -max(comfort_mps2, 1.5 * needed_mps2))
    return min(accel_mps2, -1.2 * needed_mps2) if needed_mps2 > comfort_mps2 else accel_mps2


@compiled
def react(
    pedals: Pedals, wanted_mps2: float, present_mps2: float, unwarned_s: float, driver: Driver, sleep: Sleep, time: Time
) -> float:
    """What the driver does about something ahead: as `wanted_mps2`, once any reaction time has passed."""
    if wanted_mps2 > -SURPRISE_MPS2 / 2:
        pedals.startled_ms, pedals.braking = NONE, False
    elif isnan(pedals.startled_ms) and wanted_mps2 < present_mps2 - SURPRISE_MPS2:
        sleepiness = 1 + SLOWER_PER_KSS_ABOVE_5 * max(sleep.kss - 5, 0.0)
        pedals.startled_ms = time.now_ms
        pedals.slowness = pedals.form * sleepiness * driver.reaction_factor
        pedals.ready_ms = time.now_ms + 1000 * unwarned_s * pedals.slowness
    if isnan(pedals.startled_ms) or pedals.braking:
        return wanted_mps2
    if driver.warned_ms > pedals.startled_ms - WARY_MS:
        warned_ms = max(driver.warned_ms, pedals.startled_ms)
        pedals.ready_ms = min(pedals.ready_ms, warned_ms + 1000 * EXPECTED_REACTION_S * pedals.slowness)
    if time.now_ms < pedals.ready_ms:
        return present_mps2
    pedals.braking, pedals.reactions = True, pedals.reactions + 1
    return wanted_mps2


@compiled
def work_pedals(
    pedals: Pedals,
    car: Car,
    driver: Driver,
    sleep: Sleep,
    lead: Lead,
    obstacles: Obstacles,
    signals: Signals,
    traffic: Traffic,
    weather: Weather,
    time: Time,
) -> None:
    if car.traced:
        return
    speed_mps, limit_mps2, present_mps2 = car.speed_mps, weather.braking_limit_mps2, min(car.accel_mps2, 0.0)
    comfort_mps2 = min(COMFORT_MPS2, limit_mps2 / 2)
    if isnan(driver.headway_s):  # A driver who starts close behind another car is one who follows closely.
        close = lead.gap_m < STANDING_GAP_M + speed_mps * HEADWAY_S and speed_mps <= lead.speed_mps + 0.5
        driver.headway_s = max((lead.gap_m - STANDING_GAP_M) / speed_mps, 0.3) if close and speed_mps else HEADWAY_S

    ahead_mps2 = inf
    if lead.gap_m < weather.visibility_m:
        ahead_mps2 = follow(lead.gap_m, speed_mps, lead.speed_mps, lead.lead_accel_mps2, driver.headway_s, comfort_mps2)
    wary = time.now_ms < driver.warned_ms + WARY_MS
    if obstacles.threatened and (wary or obstacles.pedestrian_aside_m < NOTICED_ASIDE_M):
        ahead_mps2 = min(ahead_mps2, follow(obstacles.pedestrian_ahead_m, speed_mps, 0.0, 0.0, HEADWAY_S, comfort_mps2))

    if car.crashed:
        accel_mps2 = -limit_mps2
    elif car.emergency_stop:
        accel_mps2 = min(ahead_mps2, -EMERGENCY_STOP_MPS2)
    elif driver.eyes_on_road:
        unwarned_s = SURPRISED_REACTION_S if obstacles.threatened else BRAKE_LIGHT_REACTION_S
        accel_mps2 = min(
            react(pedals, ahead_mps2, present_mps2, unwarned_s, driver, sleep, time),
            free_road(speed_mps, aimed_speed_mps(car, pedals, weather, traffic, obstacles)),
            braking_for_light(signals, car.distance_m, speed_mps, limit_mps2),
            -PARKING_MPS2 if car.parking else inf,
        )
    else:  # The foot stays on the brake if it was there; otherwise the car holds its speed.
        pedals.startled_ms, pedals.braking = NONE, False
        accel_mps2 = present_mps2 if present_mps2 < -EASING_MPS2 or speed_mps < CREEPING_MPS else 0.0
        if speed_mps > speed_limit_mps(car):
            accel_mps2 = min(accel_mps2, -EASING_MPS2)

    step_mps2 = JERK_MPS3 * time.tick_s
    accel_mps2 = clamp(accel_mps2, car.accel_mps2 - step_mps2, car.accel_mps2 + step_mps2)
    car.accel_mps2 = clamp(accel_mps2, -limit_mps2 if speed_mps > 0 else 0.0, limit_mps2)


@at_start
def vary_form(world: World) -> None:
    world[Pedals].form = lognormal_at(world.draw(_REACTION), -(REACTION_LOG_SD**2) / 2, REACTION_LOG_SD)
    world.after(FORM_LASTS_S, lambda: vary_form(world))


@on_change(Pedals, "reactions")
def _note_braking(world: World) -> None:
    world.note("driver.brakes", reaction_ms=round(world.now_ms - world[Pedals].startled_ms))
