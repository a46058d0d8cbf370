"""Speed and distance as our driver keeps them, and when they brake.

The driver wants what `following` gives, but the foot goes to the brake only once the thing ahead has loomed enough
(Markkula 2014), and beyond routine braking only as real drivers did in crashes and near-crashes (Markkula et al. 2016).
Looming is the closing speed over the gap.
"""

from math import exp, inf, isnan

from sim.runtime.compiler import compiled
from sim.runtime.randomness import lognormal_at, normal_at, stream_key
from sim.world.driver.attention import WARY_MS, Driver
from sim.world.driver.sleep import Sleep
from sim.world.hooks import World, at_start, named_draw, on_change
from sim.world.road.actors import TRAFFIC, Actor, Road, Scene
from sim.world.road.collisions import time_to_contact
from sim.world.road.following import (
    COMFORT_MPS2,
    CREEPING_MPS,
    EASING_MPS2,
    follow,
    free_road,
    pedal_noise_mps2,
    settle_behind,
    suited_speed_mps,
    waver,
)
from sim.world.road.obstacles import Obstacles
from sim.world.road.signals import Signals, braking_for_light
from sim.world.road.v2x import V2x
from sim.world.road.weather import BRAKES_MPS2, GRAVITY_MPS2, Weather
from sim.world.state import NONE, Time, clamp, normal, state, truth
from sim.world.vehicle.car import Car, speed_limit_mps

EVIDENCE_LEAK_PER_S, EVIDENCE_TO_BRAKE = 0.0155, 0.0888  # Markkula 2014
# Markkula et al. 2016. The onset is a share of the time that is left to contact.
URGENT_LOOMING_PER_S = 0.2
ONSET_SHARE, ONSET_SD, LATE_ONSET_LOG, LATE_ONSET_LOG_SD = 0.22, 0.29, -1.40, 0.71
JERK_GAIN_LOG, JERK_GAIN_LOG_SD, PEAK_MPS2, PEAK_SD_MPS2 = 1.23, 0.62, 6.68, 1.69
EXPECTED_REACTION_S = 0.7  # Green 2000
EMERGENCY_STOP_MPS2 = 2.5  # UN R157 allows a minimum-risk stop up to 4

# Fitted to Green's mean reactions: 0.7 s when expected, and 1.5 s to a surprise.
WARY_GAIN, RECOGNISING_S = 3.3, 1.3

# Fitted to half of the NGSIM drivers, who hold their speed for a fifth of the time.
LEFT_ALONE_MPS2, LEFT_ALONE_SHARE = 0.7, 0.85

# Assumed.
GLANCING_GAIN, FOOT_SETTLES_S = 0.3, 1.5
ROUTINE_MPS2, COASTING_MPS2, PARKING_MPS2, FULL_THROTTLE_MPS2 = 3.5, 0.8, 1.5, 3.0
ROUTINE_JERK_MPS3, MOST_JERK_MPS3 = 10.0, 60.0
REACTION_LOG_SD, SLOWER_PER_KSS_ABOVE_5 = 0.25, 0.08
FORM_LASTS_S = 60.0
"""Quickness is drawn by the clock, so that every policy meets the same driver at the same hazard."""
NOTICED_ASIDE_M = 3.5
CAUTIOUS_SHARE, HAZARD_SHARE, YIELDING_SHARE = 0.9, 0.8, 0.6

_REACTION = named_draw("reaction", "How late the driver brakes. There is one for each minute.")
_JERK = named_draw("brake.jerk", "How quickly they build up hard braking in that minute.")
_PEAK = named_draw("brake.peak", "How hard they brake at most in that minute.")
_PEDAL = stream_key("pedal")


@state
class Pedals:
    cautious: float = False
    lateness: float = 0.0
    """This minute's, as a standard normal value."""
    jerk_gain: float = 1.0
    peak_mps2: float = PEAK_MPS2
    asked_mps2: float = 0.0
    """What the pedals ask for at this instant. The car's acceleration is its mean over the tick."""
    evidence: float = 0.0
    minded: float = NONE
    """The label of the actor that the driver minds."""
    known_ms: float = 0.0
    """From when they know what it is doing."""
    urgent_ms: float = NONE
    """When they first saw that routine braking would not do."""
    onset_ms: float = inf
    jerk_mps3: float = ROUTINE_JERK_MPS3
    frozen: float = False
    """They looked back at an emergency, and do nothing until the onset."""
    needed_ms: float = NONE
    """When they first saw a need to brake."""
    noted: float = False
    reactions: float = 0.0
    accelerator: float = truth("how far the accelerator is pressed, from 0 to 1", decimals=2)
    brake: float = truth("how hard the brake is pressed, from 0 to 1", decimals=2)


@compiled
def _most_pressing(scene: Scene, road: Road, wary: bool, weather: Weather) -> tuple[int, float]:
    """Of what the driver can see in our path, or in the lane that we make for: its row or 0, and what it asks."""
    ego, pressing, least_mps2 = scene.actors[0], 0, inf
    for place in range(int(road.our_place) + 1, int(road.count)):
        actor = scene.actors[scene.order[place]]
        in_new_lane = ego.shifted < 1 and abs(actor.d_m - ego.to_d_m) < actor.half_d_m + ego.half_d_m
        indicates = actor.drives == TRAFFIC and abs(actor.to_d_m - ego.to_d_m) < actor.half_d_m + ego.half_d_m
        noticed = wary or not actor.across or abs(actor.aside_m) < NOTICED_ASIDE_M
        if actor.visible and (actor.in_path or ((in_new_lane or indicates) and actor.ahead_m > 0)) and noticed:
            accel_mps2 = follow(actor.ahead_m, ego, actor, weather)
            if accel_mps2 < least_mps2:
                pressing, least_mps2 = scene.order[place], accel_mps2
    return pressing, least_mps2


@compiled
def _perceive(
    pedals: Pedals, actor: Actor, wanted_mps2: float, car: Car, driver: Driver, sleep: Sleep, time: Time
) -> tuple[float, float]:
    """How hard the driver is ready to brake for `actor`, and how far into this tick that begins."""
    now_ms, wary = time.now_ms, time.now_ms < driver.warned_ms + WARY_MS
    pace = (1 + SLOWER_PER_KSS_ABOVE_5 * max(sleep.kss - 5, 0.0)) * driver.reaction_factor
    slowness = pace * exp(REACTION_LOG_SD * pedals.lateness - REACTION_LOG_SD**2 / 2)
    seen_ms = now_ms - 500 * time.elapsed_s  # On average it began half a tick ago.
    if driver.eyes_back_ms > now_ms - 1000 * time.elapsed_s:
        seen_ms = driver.eyes_back_ms
    if actor.label != pedals.minded:
        pedals.minded, pedals.known_ms = actor.label, seen_ms + 1000 * RECOGNISING_S * slowness * abs(actor.across)
    if wary:
        pedals.known_ms = min(pedals.known_ms, max(driver.warned_ms, seen_ms) + 500 * EXPECTED_REACTION_S * slowness)
    if pedals.known_ms >= now_ms + 1000 * time.tick_s:
        return 0.0, 0.0
    looming_per_s = (car.speed_mps - actor.along * actor.speed_mps) / max(actor.ahead_m, 0.1)
    if isnan(pedals.urgent_ms) and looming_per_s >= URGENT_LOOMING_PER_S and wanted_mps2 < -ROUTINE_MPS2:
        _plan_emergency(pedals, actor, looming_per_s, max(seen_ms, pedals.known_ms), pace, car, driver, time)
    if wary and not isnan(pedals.urgent_ms):
        warned_ms = max(driver.warned_ms, pedals.urgent_ms)
        pedals.onset_ms = min(pedals.onset_ms, warned_ms + 1000 * EXPECTED_REACTION_S * slowness)
    if pedals.onset_ms < now_ms + 1000 * time.tick_s:
        late_s, pedals.onset_ms = (pedals.onset_ms - now_ms) / 1000, now_ms + 1000 * time.tick_s - 1e-6
        return pedals.peak_mps2, max(late_s, -time.tick_s)
    if pedals.frozen:
        return 0.0, 0.0
    enough, gain_per_s = (
        EVIDENCE_TO_BRAKE * slowness,
        looming_per_s * (WARY_GAIN if wary else 1.0) - EVIDENCE_LEAK_PER_S,
    )
    missed_s = (now_ms - seen_ms) / 1000 * (seen_ms == driver.eyes_back_ms)
    lacking, span_s = enough - pedals.evidence, missed_s + time.tick_s
    pedals.evidence = clamp(pedals.evidence + gain_per_s * span_s, 0.0, enough)
    if lacking <= 0 or pedals.asked_mps2 < -COASTING_MPS2 - 0.01 or car.speed_mps < CREEPING_MPS:
        return ROUTINE_MPS2, -missed_s
    if lacking < gain_per_s * span_s:
        return ROUTINE_MPS2, lacking / gain_per_s - missed_s
    return COASTING_MPS2, -missed_s


@compiled
def _plan_emergency(
    pedals: Pedals,
    actor: Actor,
    looming_per_s: float,
    seen_ms: float,
    pace: float,
    car: Car,
    driver: Driver,
    time: Time,
) -> None:
    contact_s = time_to_contact(actor, car)
    if contact_s == inf:
        return
    since_s, closing_mps = (time.now_ms - driver.eyes_back_ms) / 1000, looming_per_s * actor.ahead_m
    then_mps = closing_mps - (car.accel_mps2 - actor.along * actor.accel_mps2) * since_s
    looked_back = since_s < time.tick_s and then_mps >= URGENT_LOOMING_PER_S * (actor.ahead_m + closing_mps * since_s)
    share = ONSET_SHARE + ONSET_SD * pedals.lateness
    if looked_back:
        share = exp(LATE_ONSET_LOG + LATE_ONSET_LOG_SD * pedals.lateness)
    pedals.urgent_ms, pedals.frozen = seen_ms, looked_back and pedals.asked_mps2 > -COASTING_MPS2
    pedals.onset_ms = seen_ms + max(share * pace, 0.0) * (time.now_ms + 1000 * contact_s - seen_ms)
    at_onset_per_s = looming_per_s / max(1 - max(share * pace, 0.0), 0.2)
    pedals.jerk_mps3 = clamp(GRAVITY_MPS2 * pedals.jerk_gain * at_onset_per_s, 2.0, MOST_JERK_MPS3)


@compiled
def _relax(pedals: Pedals) -> None:
    pedals.urgent_ms, pedals.onset_ms, pedals.frozen, pedals.jerk_mps3 = NONE, inf, False, ROUTINE_JERK_MPS3


@compiled
def _press(pedals: Pedals, wanted_mps2: float, from_s: float, tick_s: float) -> float:
    """Move the foot, from that far into the tick, and give the mean acceleration. So no tick is too long for it."""
    before_mps2, change_mps2 = pedals.asked_mps2, wanted_mps2 - pedals.asked_mps2
    jerk_mps3 = -pedals.jerk_mps3 if change_mps2 < 0 else ROUTINE_JERK_MPS3
    begins_s = max(from_s, 0.0)
    ends_s = clamp(from_s + change_mps2 / jerk_mps3, begins_s, tick_s)
    first_mps2, pedals.asked_mps2 = (
        before_mps2 + jerk_mps3 * min(begins_s - from_s, change_mps2 / jerk_mps3),
        before_mps2 + jerk_mps3 * min(tick_s - from_s, change_mps2 / jerk_mps3),
    )
    moving = (first_mps2 + pedals.asked_mps2) / 2 * (ends_s - begins_s)
    overdue = (first_mps2 - before_mps2) / 2 * (begins_s - from_s)  # What should have come before this tick.
    return (before_mps2 * begins_s + overdue + moving + pedals.asked_mps2 * (tick_s - ends_s)) / tick_s


@compiled
def work_pedals(
    pedals: Pedals,
    scene: Scene,
    road: Road,
    car: Car,
    driver: Driver,
    sleep: Sleep,
    obstacles: Obstacles,
    signals: Signals,
    v2x: V2x,
    weather: Weather,
    time: Time,
) -> None:
    if not car.traced:
        ego, speed_mps, limit_mps2 = scene.actors[0], car.speed_mps, weather.braking_limit_mps2
        share = (CAUTIOUS_SHARE if pedals.cautious else 1.0) * (HAZARD_SHARE if obstacles.serious else 1.0)
        cruise_mps = car.cruise_mps * share * (YIELDING_SHARE if v2x.yielding else 1.0)
        ego.target_mps = suited_speed_mps(cruise_mps, car.distance_m, scene.curves, weather, v2x.incident)
        ego.target_mps = min(ego.target_mps, speed_limit_mps(car))
        if time.beat and not driver.steady:
            waver(ego, normal(time.key, _PEDAL, time.beats))
        wanted_mps2, from_s = _decide(pedals, scene, road, car, driver, sleep, signals, weather, time)
        if speed_limit_mps(car) < inf:
            wanted_mps2 = min(wanted_mps2, max(speed_limit_mps(car) - speed_mps, -EASING_MPS2))
        wanted_mps2 = clamp(wanted_mps2, -limit_mps2 if speed_mps > 0 else 0.0, limit_mps2)
        if car.crashed or speed_mps == 0:
            pedals.asked_mps2 = min(wanted_mps2, 0.0)
        accel_mps2 = _press(pedals, wanted_mps2, from_s, time.tick_s)
        car.accel_mps2 = clamp(accel_mps2, -limit_mps2 if speed_mps > 0 else 0.0, limit_mps2)
    driver.engaged = car.accel_mps2 < -EASING_MPS2 or not isnan(pedals.needed_ms) or scene.actors[0].shifted < 1
    at_rest = car.speed_mps == 0 and car.accel_mps2 == 0
    pressed_mps2 = -COASTING_MPS2 - 1.0 if at_rest else car.accel_mps2 + COASTING_MPS2
    pedals.accelerator = clamp(pressed_mps2 / (FULL_THROTTLE_MPS2 + COASTING_MPS2), 0.0, 1.0)
    pedals.brake = clamp(-pressed_mps2 / (BRAKES_MPS2 - COASTING_MPS2), 0.0, 1.0)


@compiled
def _decide(
    pedals: Pedals,
    scene: Scene,
    road: Road,
    car: Car,
    driver: Driver,
    sleep: Sleep,
    signals: Signals,
    weather: Weather,
    time: Time,
) -> tuple[float, float]:
    """The acceleration that is wanted, and from how far into this tick."""
    ego, speed_mps = scene.actors[0], car.speed_mps
    row, ahead_mps2 = _most_pressing(scene, road, time.now_ms < driver.warned_ms + WARY_MS, weather)
    actor = scene.actors[row]
    if row and not actor.across:
        if actor.label != ego.followed:
            settle_behind(ego, actor, actor.ahead_m, 0.0)
            ahead_mps2 = follow(actor.ahead_m, ego, actor, weather)
        settle_behind(ego, actor, actor.ahead_m, time.elapsed_s)
    if ahead_mps2 > -COASTING_MPS2 or not driver.eyes_on_road or car.crashed:
        _relax(pedals)
        pedals.needed_ms, pedals.noted = NONE, pedals.noted and ahead_mps2 <= -COASTING_MPS2
    if car.crashed:
        return -inf, 0.0
    if car.emergency_stop:
        return min(ahead_mps2, -EMERGENCY_STOP_MPS2), 0.0
    if not driver.eyes_on_road:  # The foot stays on the brake if it was there; otherwise the car holds its speed.
        looming_per_s = (speed_mps - actor.along * actor.speed_mps) / max(actor.ahead_m, 0.1) if row else 0.0
        gain_per_s = GLANCING_GAIN * looming_per_s * (not driver.eyes_closed) - EVIDENCE_LEAK_PER_S
        pedals.evidence = clamp(pedals.evidence + gain_per_s * time.tick_s, 0.0, EVIDENCE_TO_BRAKE)
        if pedals.evidence >= EVIDENCE_TO_BRAKE:  # The corner of the eye ends a glance, though not a step's look.
            driver.glance_until_ms = min(driver.glance_until_ms, time.now_ms)
        held = pedals.asked_mps2 < -EASING_MPS2 or (speed_mps < CREEPING_MPS and pedals.asked_mps2 < 0)
        return pedals.asked_mps2 * (1.0 if held else exp(-time.tick_s / FOOT_SETTLES_S)), 0.0

    wanted_mps2, from_s = min(ahead_mps2, free_road(speed_mps, ego.target_mps)) + pedal_noise_mps2(ego, weather), 0.0
    wanted_mps2 -= (
        wanted_mps2 * LEFT_ALONE_SHARE * max(1 - (wanted_mps2 / LEFT_ALONE_MPS2) ** 2, 0.0) * (not driver.steady)
    )
    if row:
        ready_mps2, from_s = _perceive(pedals, actor, ahead_mps2, car, driver, sleep, time)
        if ahead_mps2 < -ready_mps2:
            wanted_mps2 = min(-ready_mps2, pedals.asked_mps2)
        if isnan(pedals.needed_ms) and ahead_mps2 < -COASTING_MPS2:
            pedals.needed_ms = time.now_ms
        if ahead_mps2 < -COMFORT_MPS2 and ready_mps2 > COASTING_MPS2 and not pedals.noted:
            pedals.noted, pedals.reactions = True, pedals.reactions + 1
    else:
        pedals.evidence, pedals.minded = 0.0, NONE
    light_mps2 = braking_for_light(signals, car.distance_m, speed_mps, weather.braking_limit_mps2)
    return min(wanted_mps2, light_mps2, -PARKING_MPS2 if car.parking else inf), from_s


@at_start
def vary_form(world: World) -> None:
    pedals = world[Pedals]
    pedals.lateness = normal_at(world.draw(_REACTION))
    pedals.jerk_gain = lognormal_at(world.draw(_JERK), JERK_GAIN_LOG, JERK_GAIN_LOG_SD)
    pedals.peak_mps2 = max(PEAK_MPS2 + PEAK_SD_MPS2 * normal_at(world.draw(_PEAK)), ROUTINE_MPS2)
    world.after(FORM_LASTS_S, lambda: vary_form(world))


@on_change(Pedals, "reactions")
def _note_braking(world: World) -> None:
    world.note("driver.brakes", reaction_ms=round(world.now_ms - world[Pedals].needed_ms))
