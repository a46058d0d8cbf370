"""How near a collision is, and what happens when there is one."""

from math import inf, sqrt

from sim.runtime.compiler import compiled
from sim.world.hooks import ActionCall, World, on_change, response
from sim.world.road.actors import (
    CYCLIST,
    KINDS,
    PEDESTRIAN,
    STEADY,
    Actor,
    Cast,
    Road,
    Scene,
    centre_of,
    describe_label,
    remove,
)
from sim.world.road.following import least_braking
from sim.world.road.lead import Lead
from sim.world.road.weather import BRAKES_MPS2, Weather
from sim.world.state import KPH, NONE, Time, clamp, state, truth
from sim.world.vehicle.car import Car, advance

OUR_SIDES = ("front", "rear", "left", "right")
FRONT, REAR, LEFT, RIGHT = range(4)

# Assumed. The risk is the braking that we would need after the driver's delay, over what a dry road cannot give.
DRIVER_DELAY_S, FULL_RISK_MPS2 = 1.0, 10.0
RISK_FADES_PER_S = 0.2
RISK_FROM_KPH = 8.0
LONGEST_TTC_S = 60.0
ROADSIDE_M = 3.5
"""From the centre of the outermost lane."""
CLEARING_S = 600.0
BELTS_SPARE, BONNET_SPARES = (0.05, 0.10, 0.15), 0.2
"""The share of an impact that is not felt. Belts spare more with their level."""


@state
class Collisions:
    crashes: float = 0.0
    struck_row: float = 0.0
    """0 for the roadside."""
    struck_side: float = FRONT
    impact_kph: float = 0.0
    contact_ms: float = 0.0
    belts_spare: float = 0.0
    bonnet_raised: float = False
    least_contact_s: float = inf
    least_gap_m: float = inf
    most_braking_needed: float = 0.0
    """To avoid contact if we began at once, as a share of what the road allows."""
    ttc_s: float = truth("time to collision: the gap over the closing speed, up to 60 s", NONE, decimals=2)
    time_to_contact_s: float = truth(
        "the time to contact if both keep braking as they do, up to 60 s", NONE, decimals=2
    )
    collision_risk: float = truth("from 0 to 1, by the braking needed after 1 s and the road's grip", decimals=2)


@compiled
def _time_to_cover(distance_m: float, speed_mps: float, accel_mps2: float) -> float:
    final_squared = speed_mps**2 + 2 * accel_mps2 * distance_m
    if final_squared < 0 or speed_mps + sqrt(final_squared) <= 0:
        return inf
    return 2 * distance_m / (speed_mps + sqrt(final_squared))


@compiled
def time_to_contact(actor: Actor, car: Car) -> float:
    """If both keep braking as they do."""
    accel_mps2, its_mps = min(car.accel_mps2, 0.0), actor.along * actor.speed_mps
    its_mps2 = actor.accel_mps2 * (actor.along > 0)
    contact_s = _time_to_cover(actor.ahead_m, car.speed_mps - its_mps, accel_mps2 - its_mps2)
    if its_mps2 < 0 and its_mps / -its_mps2 < contact_s:  # It stops first, and does not reverse.
        return _time_to_cover(actor.ahead_m + its_mps**2 / (-2 * its_mps2), car.speed_mps, accel_mps2)
    return contact_s


@compiled
def risk_of(gap_m: float, its_mps: float, its_mps2: float, car: Car, weather: Weather) -> float:
    """For something ahead. `its_mps` is along the road, so negative for what comes towards us."""
    if car.speed_kph < RISK_FROM_KPH:
        return 0.0
    if its_mps < 0:  # Only our share of the gap is ours to stop in.
        gap_m, its_mps, its_mps2 = gap_m * car.speed_mps / (car.speed_mps - its_mps), 0.0, 0.0
    speed_mps, moved_m = advance(car.speed_mps, min(car.accel_mps2, 0.0), DRIVER_DELAY_S)
    its_later_mps, its_moved_m = advance(its_mps, min(its_mps2, 0.0), DRIVER_DELAY_S)
    later_gap_m = gap_m + its_moved_m - moved_m
    needed_mps2 = least_braking(later_gap_m, speed_mps, its_later_mps, its_mps2) if later_gap_m > 0 else inf
    return min(needed_mps2 / FULL_RISK_MPS2 * BRAKES_MPS2 / weather.braking_limit_mps2, 1.0)


@compiled
def faded(before: float, risk: float, elapsed_s: float) -> float:
    return clamp(max(risk, before - RISK_FADES_PER_S * elapsed_s), 0.0, 1.0)


@compiled
def assess_risk(
    collisions: Collisions, scene: Scene, road: Road, car: Car, lead: Lead, weather: Weather, time: Time
) -> None:
    """Over all that is in our path, whether or not it can be seen."""
    ttc_s, contact_s, risk = inf, inf, 0.0
    for place in range(int(road.our_place) + 1, int(road.count)):
        actor = scene.actors[scene.order[place]]
        its_mps = actor.along * actor.speed_mps
        if actor.struck and car.speed_mps > 0 and actor.ahead_m < 0.01 and collisions.struck_side == FRONT:
            ttc_s, contact_s, risk = 0.0, 0.0, 1.0
        elif actor.in_path:
            risk = max(risk, risk_of(actor.ahead_m, its_mps, actor.accel_mps2, car, weather))
            contact_s = min(contact_s, time_to_contact(actor, car))
            needed = least_braking(actor.ahead_m, car.speed_mps, max(its_mps, 0.0), actor.accel_mps2 * (its_mps > 0))
            collisions.most_braking_needed = max(collisions.most_braking_needed, needed / weather.braking_limit_mps2)
            if car.speed_mps > its_mps:
                ttc_s = min(ttc_s, actor.ahead_m / (car.speed_mps - its_mps))
    if lead.gap_m < collisions.least_gap_m:
        collisions.least_gap_m = lead.gap_m
    collisions.least_contact_s = min(collisions.least_contact_s, contact_s)
    collisions.time_to_contact_s = contact_s if contact_s <= LONGEST_TTC_S else NONE
    collisions.ttc_s = ttc_s if ttc_s <= LONGEST_TTC_S else NONE
    collisions.collision_risk = faded(collisions.collision_risk, risk, time.elapsed_s)


@compiled
def collide(collisions: Collisions, scene: Scene, road: Road, car: Car, time: Time) -> None:
    """Find each box that has met ours since the last tick, even if it has passed through."""
    ego = scene.actors[0]
    for place in range(int(road.count)):
        row = scene.order[place]
        actor = scene.actors[row]
        along_m, moved_m = actor.s_m - ego.s_m, actor.moved_s_m - ego.moved_s_m
        if not row or abs(along_m) > actor.half_s_m + ego.half_s_m + abs(moved_m):
            continue
        across_m, swerved_m = actor.d_m - ego.d_m, actor.moved_d_m - ego.moved_d_m
        enters_s, leaves_s = _overlap(along_m, moved_m, actor.half_s_m + ego.half_s_m)
        enters_d, leaves_d = _overlap(across_m, swerved_m, actor.half_d_m + ego.half_d_m)
        share = max(enters_s, enters_d)
        if share > 1 or min(leaves_s, leaves_d) <= max(share, 0.0):
            continue
        since_s = (1 - max(share, 0.0)) * time.elapsed_s
        if enters_s >= enters_d:
            side = FRONT if along_m - moved_m > 0 else REAR
            impact_mps = _push(actor, ego, car, 1.0 if side == FRONT else -1.0, since_s)
        else:
            side, impact_mps = RIGHT if across_m - swerved_m > 0 else LEFT, abs(swerved_m) / time.tick_s
            actor.d_m = ego.d_m + (actor.half_d_m + ego.half_d_m) * (1 if side == RIGHT else -1)
            actor.speed_mps *= not actor.across
        actor.to_d_m, actor.shifted = actor.d_m, 1.0
        held_up = actor.kind == PEDESTRIAN and side >= LEFT and car.speed_mps < 1  # Nobody walks into a standing car.
        if not (actor.struck or held_up):
            actor.struck, actor.drives, actor.circles = True, STEADY, False
            _crash(collisions, car, row, side, impact_mps, time.now_ms - 1000 * since_s)
    beyond_m = max(ego.d_m, centre_of(road.lanes + road.oncoming_lanes) - ego.d_m)
    if beyond_m > ROADSIDE_M and not car.crashed:
        _crash(collisions, car, 0, RIGHT if ego.d_m > 0 else LEFT, car.speed_mps, time.now_ms)


@compiled
def _overlap(apart_m: float, moved_m: float, reach_m: float) -> tuple[float, float]:
    """From when to when two centres were within reach on one axis, as shares of the last tick."""
    if abs(moved_m) < 1e-9:
        return (-inf, inf) if abs(apart_m) < reach_m - 1e-6 else (inf, -inf)
    one, other = 1 + (-reach_m - apart_m) / moved_m, 1 + (reach_m - apart_m) / moved_m
    return min(one, other), max(one, other)


@compiled
def _push(actor: Actor, ego: Actor, car: Car, ahead: float, since_s: float) -> float:
    """Two that meet end to end go on at one speed, which keeps their momentum. Gives the speed at which they met."""
    its_mps = actor.along * actor.speed_mps
    impact_mps = ahead * (car.speed_mps - its_mps - (car.accel_mps2 - actor.along * actor.accel_mps2) * since_s)
    if ahead * (car.speed_mps - its_mps) > 0:
        if not car.traced:  # Nothing reverses, so a head-on crash can only stop us.
            momentum = ego.mass_kg * car.speed_mps + actor.mass_kg * its_mps
            car.speed_mps = ego.speed_mps = max(momentum / (ego.mass_kg + actor.mass_kg), 0.0)
            car.speed_kph = car.speed_mps * KPH
        actor.speed_mps = car.speed_mps
    actor.along, actor.across = 1.0, 0.0
    actor.s_m = ego.s_m + ahead * (actor.half_s_m + ego.half_s_m)
    return impact_mps


@compiled
def _crash(collisions: Collisions, car: Car, row: int, side: int, impact_mps: float, contact_ms: float) -> None:
    car.crashed, collisions.crashes, collisions.least_contact_s = True, collisions.crashes + 1, 0.0
    collisions.struck_row, collisions.struck_side = row, side
    collisions.impact_kph, collisions.contact_ms = impact_mps * KPH, contact_ms


@on_change(Collisions, "crashes")
def _note_crash(world: World) -> None:
    """`harm_kph` is the impact that would do as much with no protection: to a person whom we hit, or else to us."""
    collisions, crashes = world[Collisions], world[Collisions].crashes
    actor, side, impact_kph = (
        world[Cast][collisions.struck_row],
        int(collisions.struck_side),
        max(collisions.impact_kph, 0),
    )
    is_person = actor.kind in (CYCLIST, PEDESTRIAN)
    spared = BONNET_SPARES * collisions.bonnet_raised * (side == FRONT) if is_person else collisions.belts_spare
    struck = KINDS[int(actor.kind)] if actor.kind >= CYCLIST else "lead" if side == FRONT else "vehicle"
    world.note(
        "crash",
        struck=struck if collisions.struck_row else "roadside",
        actor=describe_label(actor.label, world.pool)[0] if collisions.struck_row else None,
        side=OUR_SIDES[side],
        contact_ms=round(collisions.contact_ms),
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
    """The wrecks are taken away. Our car is put back in its lane if there is room, or else on the road's edge."""
    cast, road = world[Cast], world[Road]
    if world[Car].crashed:
        for row, actor in cast.present():
            if row and actor.struck:
                remove(actor, road)
        ego, home_m = cast.ego, centre_of(road.lane)
        leftmost_m = centre_of(road.lanes + road.oncoming_lanes) - ROADSIDE_M + 0.5
        has_room = not cast.in_the_way("car", 0, home_m, but=ego, spare_m=100)
        ego.d_m = home_m if has_room else clamp(ego.d_m, leftmost_m, ROADSIDE_M - 0.5)
        ego.to_d_m, ego.shifted = home_m, 1
        world[Car].crashed = world[Collisions].bonnet_raised = False
        world.note("crash.cleared")


@response("pre_tension_safety_belts")
def tension_belts(world: World, call: ActionCall) -> None:
    world[Collisions].belts_spare = BELTS_SPARE[min(call.severity, 2)] if call.enabled else 0


@response("deploy_active_pedestrian_protection")
def raise_bonnet(world: World, call: ActionCall) -> None:
    world[Collisions].bonnet_raised = call.enabled
