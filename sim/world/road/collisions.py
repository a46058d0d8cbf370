"""How near a collision is, and what happens when there is one."""

from math import inf, isnan, sqrt

from sim.runtime.compiler import compiled
from sim.world.hooks import ActionCall, World, on_change, response
from sim.world.road.lead import Lead, leave
from sim.world.road.obstacles import Obstacles
from sim.world.state import KPH, NONE, Time, clamp, state, truth
from sim.world.vehicle.car import Car
from sim.world.vehicle.lane import CAR_WIDTH_M, Lane

STRUCK = ("lead", "pedestrian", "roadside")
LEAD, PEDESTRIAN, ROADSIDE = range(3)

# Assumed. The risk is 0 with 6 s to contact and 1 with 1 s, so 0.4 at 4 s and 0.7 at 2.5 s.
NO_RISK_S, FULL_RISK_S = 6.0, 1.0
RISK_FADES_PER_S = 0.2
RISK_FROM_KPH = 8.0
LONGEST_TTC_S = 60.0
ROADSIDE_M = 3.5
BODY_WIDTH_M = 0.5
CLEARING_S = 600.0
BELTS_SPARE, BONNET_SPARES = (0.05, 0.10, 0.15), 0.2
"""The share of an impact that is not felt. Belts spare more with their level."""


@state
class Collisions:
    crashes: float = 0.0
    struck: float = LEAD
    impact_kph: float = 0.0
    belts_spare: float = 0.0
    bonnet_raised: float = False
    least_contact_s: float = inf
    least_gap_m: float = inf
    ttc_s: float = truth("time to collision: the gap over the closing speed, up to 60 s", NONE, decimals=2)
    collision_risk: float = truth("from 0 to 1, by the time to contact if both keep braking as they do", decimals=2)


@compiled
def _time_to_cover(distance_m: float, speed_mps: float, accel_mps2: float) -> float:
    final_squared = speed_mps**2 + 2 * accel_mps2 * distance_m
    if final_squared < 0 or speed_mps + sqrt(final_squared) <= 0:
        return inf
    return 2 * distance_m / (speed_mps + sqrt(final_squared))


@compiled
def time_to_contact(gap_m: float, car: Car, its_speed_mps: float, its_accel_mps2: float) -> float:
    accel_mps2 = min(car.accel_mps2, 0.0)
    contact_s = _time_to_cover(gap_m, car.speed_mps - its_speed_mps, accel_mps2 - its_accel_mps2)
    if its_accel_mps2 < 0 and its_speed_mps / -its_accel_mps2 < contact_s:  # It stops first, and does not reverse.
        return _time_to_cover(gap_m + its_speed_mps**2 / (-2 * its_accel_mps2), car.speed_mps, accel_mps2)
    return contact_s


@compiled
def assess_risk(collisions: Collisions, car: Car, lead: Lead, obstacles: Obstacles, time: Time) -> None:
    ttc_s = contact_s = inf
    if not isnan(lead.gap_m):
        contact_s = time_to_contact(lead.gap_m, car, lead.speed_mps, lead.lead_accel_mps2)
        if car.speed_mps > lead.speed_mps:
            ttc_s = lead.gap_m / (car.speed_mps - lead.speed_mps)
    if obstacles.threatened and car.speed_mps > 0:
        ahead_m = max(obstacles.pedestrian_ahead_m, 0.0)
        contact_s = min(contact_s, time_to_contact(ahead_m, car, 0.0, 0.0))
        ttc_s = min(ttc_s, ahead_m / car.speed_mps)
    if car.crashed and car.speed_mps > 0 and collisions.struck != ROADSIDE:
        ttc_s = contact_s = 0.0
    collisions.least_contact_s = min(collisions.least_contact_s, contact_s)
    if lead.gap_m < collisions.least_gap_m:
        collisions.least_gap_m = lead.gap_m
    collisions.ttc_s = ttc_s if ttc_s <= LONGEST_TTC_S else NONE
    risk = (NO_RISK_S - contact_s) / (NO_RISK_S - FULL_RISK_S) if car.speed_kph >= RISK_FROM_KPH else 0.0
    collisions.collision_risk = clamp(
        max(risk, collisions.collision_risk - RISK_FADES_PER_S * time.elapsed_s), 0.0, 1.0
    )


@compiled
def collide(collisions: Collisions, car: Car, lead: Lead, obstacles: Obstacles, lane: Lane) -> None:
    """A lead that is struck is pushed along, and the two slide to rest together."""
    beside_m = abs(obstacles.pedestrian_aside_m - lane.lane_offset_m)
    if not car.crashed:
        if lead.gap_m <= 0:
            _crash(collisions, car, LEAD, car.speed_mps - lead.speed_mps)
        elif obstacles.pedestrian_ahead_m <= 0 and beside_m < (CAR_WIDTH_M + BODY_WIDTH_M) / 2:
            _crash(collisions, car, PEDESTRIAN, car.speed_mps)
        elif abs(lane.lane_offset_m) > ROADSIDE_M:
            _crash(collisions, car, ROADSIDE, car.speed_mps)
    if lead.gap_m <= 0 or (car.crashed and collisions.struck == LEAD and not isnan(lead.gap_m)):
        lead.gap_m, lead.speed_mps, lead.lead_speed_kph = 0.0, car.speed_mps, car.speed_kph
        lead.lead_accel_mps2, lead.traced = car.accel_mps2, False


@compiled
def _crash(collisions: Collisions, car: Car, struck: int, impact_mps: float) -> None:
    car.crashed = True
    collisions.crashes, collisions.struck, collisions.impact_kph = collisions.crashes + 1, struck, impact_mps * KPH


@on_change(Collisions, "crashes")
def _note_crash(world: World) -> None:
    """`harm_kph` is the impact that would do the same harm with no protection: to the pedestrian, or else to us."""
    collisions, crashes = world[Collisions], world[Collisions].crashes
    impact_kph = max(collisions.impact_kph, 0)
    spared = BONNET_SPARES * collisions.bonnet_raised if collisions.struck == PEDESTRIAN else collisions.belts_spare
    world.note(
        "crash",
        struck=STRUCK[int(collisions.struck)],
        impact_kph=round(impact_kph, 1),
        harm_kph=round(impact_kph * (1 - spared), 1),
        belts_tensioned=bool(collisions.belts_spare),
        bonnet_raised=bool(collisions.bonnet_raised),
    )

    def clear() -> None:
        if collisions.crashes == crashes:  # Help may have cleared this one, and another may have happened since.
            clear_crash(world)

    # A logged car drives on regardless.
    world.after(1 if world[Car].traced else CLEARING_S, clear)


def clear_crash(world: World) -> None:
    """The wreck, if there is one, is taken away, and our car is back in its lane."""
    if world[Car].crashed:
        if world[Lead].gap_m <= 0:
            leave(world)
        world[Car].crashed = world[Collisions].bonnet_raised = False
        world[Lane].lane_offset_m = 0
        world.note("crash.cleared")


@response("pre_tension_safety_belts")
def tension_belts(world: World, call: ActionCall) -> None:
    world[Collisions].belts_spare = BELTS_SPARE[min(call.severity, 2)] if call.enabled else 0


@response("deploy_active_pedestrian_protection")
def raise_bonnet(world: World, call: ActionCall) -> None:
    world[Collisions].bonnet_raised = call.enabled
