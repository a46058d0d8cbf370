"""How the other actors drive, the traffic that is kept around us, and what is in our blind spots."""

from math import exp, inf, pi, sqrt
from typing import Annotated

from pydantic import Field

from sim.runtime.compiler import compiled
from sim.runtime.randomness import stream, stream_key
from sim.world.hooks import ActionCall, Speed, World, effect, response, setup
from sim.world.road.actors import (
    BODIES,
    CYCLIST,
    KINDS,
    LANE_WIDTH_M,
    LOGGED,
    LORRY,
    MOST_TRAFFIC,
    PASSING,
    PLACED,
    SCRIPTED,
    SIDES,
    TRAFFIC,
    Actor,
    Cast,
    Road,
    Scene,
    Side,
    begin_shift,
    centre_of,
    curvature_at,
)
from sim.world.road.following import (
    CREEPING_MPS,
    HEADWAY_LOG_SD,
    HEADWAY_S,
    SAFE_BRAKING_MPS2,
    SPARE_M,
    STANDING_GAP_M,
    better_side,
    follow,
    free_road,
    lane_change_s,
    least_braking,
    neighbour,
    pedal_noise_mps2,
    settle_behind,
    suited_speed_mps,
    waver,
)
from sim.world.road.signals import Signals, braking_for_light
from sim.world.road.v2x import LEVELS, V2x
from sim.world.road.weather import GRAVITY_MPS2, Weather
from sim.world.state import KPH, Time, clamp, normal, state, truth, uniform
from sim.world.vehicle.car import Car, logged_accel

# Fitted, with the usual `sudden_brakes_per_h`, to how often real drivers have a near-crash (SHRP2).
STARTLED_LOG_MPS2, STARTLED_LOG_SD, STARTLED_MS = 0.92, 0.3, 2500.0
"""How hard and how long a driver brakes for something that we cannot see."""

# Assumed.
MIX = {"car": 0.78, "van": 0.1, "lorry": 0.09, "motorcycle": 0.03}
SPEED_LOG_SD, LORRY_SPEED_SHARE = 0.09, 0.85
THINKS_EVERY_MS, SETTLED_AFTER_MS = 1000.0, 5000.0
BLIND_BEHIND_M, BLIND_BESIDE_M, BLIND_ASIDE_M = 3.0, 2.5, 3.0
"""The blind spot reaches this far behind and ahead of our rear bumper, and this far from our side."""
CLOSE_M, VERY_CLOSE_M = 0.4, 0.7
"""By how much less than a lane's width a car there is from us, for a mid and a high risk."""
WIDE_BERTH_M = 0.3
"""The room that others give a car whose hazard lights are on."""
PASSED_M, TURNING_BACK_S = 30.0, 2.0

_SPEEDS, _HEADWAYS, _PEDALS, _STARTLES, _CHANGES = (stream_key("traffic", it) for it in range(5))
_KIND_COUNT = len(KINDS)


@state
class Traffic:
    speed_mps: float = 0.0
    startles_per_s: float = 0.0
    drivers: float = 0.0
    """How many have come so far."""
    hazard_lights: float = False
    blind_spot_side: float = 0.0
    """Of the nearest vehicle there."""
    blind_spot_clearance_m: float = inf
    blind_spot_occupied: float = truth("a vehicle is in a blind spot", False)
    blind_spot_risk: float = truth(
        "how near we are to that vehicle, or high if we make for it", of=LEVELS, ordered=True
    )


@compiled
def circulate(scene: Scene, road: Road, traffic: Traffic, time: Time) -> None:
    """A vehicle that leaves the window comes in at its other end, once there is room, with a new driver."""
    for place in range(int(road.count) if road.window_m < inf else 0):
        actor = scene.actors[scene.order[place]]
        beyond_m = actor.s_m - scene.actors[0].s_m
        if actor.circles and scene.order[place] and not (actor.struck or actor.commanded):
            if actor.label >= 0:
                _new_driver(actor, traffic, time)
            elif abs(beyond_m) > road.window_m:
                s_m = actor.s_m - 2 * road.window_m * (1 if beyond_m > 0 else -1)
                if _has_room(scene, road, place, s_m):
                    actor.s_m = s_m
                    _new_driver(actor, traffic, time)


@compiled
def _has_room(scene: Scene, road: Road, place: int, s_m: float) -> bool:
    me = scene.actors[scene.order[place]]
    for at in range(int(road.count)):
        other = scene.actors[scene.order[at]]
        apart_m = min(abs(other.d_m - me.d_m), abs(other.to_d_m - me.d_m), abs(other.to_d_m - me.to_d_m))
        if at != place and apart_m < other.half_d_m + me.half_d_m:
            gap_m, its_mps = abs(other.s_m - s_m) - other.half_s_m - me.half_s_m, other.speed_mps * (other.along > 0)
            rear_mps, front_mps = (me.speed_mps, its_mps) if other.s_m > s_m else (its_mps, me.speed_mps)
            if gap_m < SPARE_M or least_braking(gap_m - SPARE_M, rear_mps, front_mps, 0.0) > SAFE_BRAKING_MPS2:
                return False
    return True


@compiled
def _new_driver(actor: Actor, traffic: Traffic, time: Time) -> None:
    traffic.drivers += 1
    actor.label = -(traffic.drivers * _KIND_COUNT + actor.kind)
    actor.speed_share = exp(SPEED_LOG_SD * normal(time.key, _SPEEDS, traffic.drivers))
    actor.speed_share *= LORRY_SPEED_SHARE if actor.kind == LORRY else 1.0
    actor.usual_headway_s = HEADWAY_S * exp(HEADWAY_LOG_SD * normal(time.key, _HEADWAYS, traffic.drivers))
    actor.thinks_ms = time.now_ms + traffic.drivers % 10 * 100


@compiled
def drive_actors(
    scene: Scene, road: Road, traffic: Traffic, car: Car, signals: Signals, v2x: V2x, weather: Weather, time: Time
) -> None:
    """Each chooses its acceleration until the next tick."""
    for place in range(int(road.count)):
        row = scene.order[place]
        actor, limit_mps2 = scene.actors[row], weather.braking_limit_mps2
        if not row or actor.drives in (PLACED, SCRIPTED):
            continue
        if actor.struck:
            accel_mps2 = -limit_mps2
        elif actor.drives == LOGGED:
            actor.accel_mps2 = logged_accel(scene.lead_trace, actor.speed_mps, time)
            continue
        else:
            accel_mps2 = _wanted_mps2(scene, place, traffic, car, v2x, weather, time)
            if actor.along > 0 and actor.kind <= CYCLIST:
                accel_mps2 = min(accel_mps2, _behind_others(scene, road, place, weather, time))
                if actor.drives != PASSING:
                    front_m = actor.s_m + actor.half_s_m
                    accel_mps2 = min(accel_mps2, braking_for_light(signals, front_m, actor.speed_mps, limit_mps2))
            if actor.drives == TRAFFIC and not actor.commanded:
                accel_mps2 += pedal_noise_mps2(actor, weather)
                if time.beat and abs(actor.to_d_m - actor.d_m) > LANE_WIDTH_M / 2:
                    _turn_back_if_beside_another(scene, road, place, weather)
                elif time.now_ms >= actor.thinks_ms:
                    _think(scene, road, place, traffic, weather, time)
        if len(scene.curves) or actor.shifted < 1:
            limit_mps2 = min(limit_mps2, _grip_left_mps2(actor, scene, weather))
        actor.accel_mps2 = clamp(accel_mps2, -limit_mps2 if actor.speed_mps > 0 else 0.0, limit_mps2)


@compiled
def _wanted_mps2(scene: Scene, place: int, traffic: Traffic, car: Car, v2x: V2x, weather: Weather, time: Time) -> float:
    """With nothing ahead."""
    row = scene.order[place]
    actor: Actor = scene.actors[row]
    if actor.drives == PASSING:
        return (car.speed_mps + actor.target_mps - actor.speed_mps) / time.tick_s + car.accel_mps2
    if actor.waiting:
        return -actor.speed_mps / time.tick_s
    if actor.drives != TRAFFIC or actor.commanded:
        return clamp((actor.target_mps - actor.speed_mps) / time.tick_s, -actor.rate_mps2, actor.rate_mps2)
    if time.beat:
        waver(actor, normal(time.key, _PEDALS + row, time.beats))
    if actor.circles:
        actor.target_mps = traffic.speed_mps * actor.speed_share
    if time.now_ms < actor.startled_until_ms:
        return -actor.startled_mps2
    return free_road(
        actor.speed_mps, suited_speed_mps(actor.target_mps, actor.s_m, scene.curves, weather, v2x.incident)
    )


@compiled
def _behind_others(scene: Scene, road: Road, place: int, weather: Weather, time: Time) -> float:
    """What the actor ahead asks of it, in each lane that it is in. A scripted one minds only the traffic."""
    actor, accel_mps2 = scene.actors[scene.order[place]], inf
    for lane in range(1 if actor.shifted >= 1 else 2):
        row, gap_m = neighbour(scene, road, place, actor.d_m if lane else actor.to_d_m, 1, False)
        if row >= 0:
            leader = scene.actors[row]
            if not lane:
                settle_behind(actor, leader, gap_m, time.elapsed_s)
            if gap_m < 0 and row and abs(leader.d_m - actor.d_m) < leader.half_d_m + actor.half_d_m:
                _run_into(actor, leader, gap_m)
            if actor.drives == TRAFFIC or (leader.drives == TRAFFIC and row):
                accel_mps2 = min(accel_mps2, follow(gap_m, actor, leader, weather))
    return accel_mps2


@compiled
def _run_into(actor: Actor, leader: Actor, gap_m: float) -> None:
    """Two others that meet go on at one speed. One that has come in from the side is left where it is."""
    arrived = leader.s_m > actor.s_m and -gap_m <= actor.moved_s_m - leader.moved_s_m + 0.01
    if arrived and leader.along > 0 and actor.speed_mps > leader.speed_mps:
        momentum = actor.mass_kg * actor.speed_mps + leader.mass_kg * leader.speed_mps
        actor.speed_mps = leader.speed_mps = momentum / (actor.mass_kg + leader.mass_kg)
    if arrived and leader.along > 0:
        actor.s_m += gap_m


@compiled
def _think(scene: Scene, road: Road, place: int, traffic: Traffic, weather: Weather, time: Time) -> None:
    row = scene.order[place]
    actor, second = scene.actors[row], time.now_ms // THINKS_EVERY_MS
    actor.thinks_ms = (time.now_ms // 100 * 100) + THINKS_EVERY_MS
    if uniform(time.key, _STARTLES + row, second) < traffic.startles_per_s:
        actor.startled_until_ms = time.now_ms + STARTLED_MS
        actor.startled_mps2 = exp(STARTLED_LOG_MPS2 + STARTLED_LOG_SD * normal(time.key, _STARTLES - row, second))
    is_free = road.lanes > 1 and actor.shifted >= 1 and actor.along > 0 and actor.speed_mps > CREEPING_MPS
    side = better_side(scene, road, place, actor.lane, False, weather) if is_free else 0
    if side:
        takes_s = lane_change_s(normal(time.key, _CHANGES + row, second))
        begin_shift(actor, centre_of(actor.lane - side), takes_s, weather)
        actor.thinks_ms += 1000 * takes_s // 100 * 100 + SETTLED_AFTER_MS


@compiled
def _turn_back_if_beside_another(scene: Scene, road: Road, place: int, weather: Weather) -> None:
    actor, gap_m = scene.actors[scene.order[place]], inf
    for step in (1, -1):
        gap_m = min(gap_m, neighbour(scene, road, place, actor.to_d_m, step, False)[1])
    if gap_m < SPARE_M and abs(actor.to_d_m - actor.from_d_m) > LANE_WIDTH_M - 0.1:
        begin_shift(actor, actor.from_d_m, TURNING_BACK_S, weather)


@compiled
def _grip_left_mps2(actor: Actor, scene: Scene, weather: Weather) -> float:
    """The others hold their line, and brake with what grip that leaves."""
    cornering_mps2 = actor.speed_mps**2 * abs(curvature_at(scene.curves, actor.s_m))
    if actor.shifted < 1:
        cornering_mps2 += abs(actor.to_d_m - actor.from_d_m) / 2 * (pi / actor.shift_s) ** 2
    grip_mps2 = weather.friction * GRAVITY_MPS2
    return sqrt(max(grip_mps2**2 - cornering_mps2**2, (grip_mps2 / 4) ** 2))


@compiled
def watch_blind_spots(scene: Scene, road: Road, traffic: Traffic) -> None:
    ego, nearest_m, risk = scene.actors[0], inf, 0
    rear_m = ego.s_m - ego.half_s_m
    for place in range(int(road.count)):
        actor = scene.actors[scene.order[place]]
        clearance_m = abs(actor.aside_m) - actor.half_d_m - ego.half_d_m
        level = -BLIND_BEHIND_M - actor.half_s_m <= actor.s_m - rear_m < BLIND_BESIDE_M + actor.half_s_m
        actor.in_blind_spot = (
            level and -0.01 < clearance_m < BLIND_ASIDE_M and actor.along > 0 and actor.kind <= CYCLIST
        )
        if actor.in_blind_spot:
            # It does not matter how near one is that moves away, or that pulls in behind us.
            apart_m = max(
                abs(actor.aside_m), abs(actor.to_d_m - ego.d_m), abs(actor.d_m - ego.to_d_m) * (ego.shifted < 1)
            )
            apart_m = max(apart_m, abs(actor.from_d_m - ego.d_m) * (actor.shifted < 1 and actor.ahead_m < 0))
            nearer_m = LANE_WIDTH_M - apart_m - WIDE_BERTH_M * traffic.hazard_lights
            making_for_it = ego.shifted < 1 and abs(ego.to_d_m - actor.d_m) < actor.half_d_m + ego.half_d_m
            risk = max(risk, 2 if making_for_it else int(nearer_m > CLOSE_M) + int(nearer_m > VERY_CLOSE_M))
            risk *= ego.speed_mps > 0
            if clearance_m < nearest_m:
                nearest_m, traffic.blind_spot_side = clearance_m, 1.0 if actor.aside_m > 0 else -1.0
    traffic.blind_spot_occupied, traffic.blind_spot_clearance_m, traffic.blind_spot_risk = (
        nearest_m < inf,
        nearest_m,
        risk,
    )


@setup("traffic", optional=True)
def set_up(
    world: World,
    *,
    vehicles: Annotated[int, Field(ge=0, le=MOST_TRAFFIC)] = 12,
    speed_kph: Speed | None = None,
    within_m: Annotated[float, Field(ge=60, le=2000)] = 250,
    sudden_brakes_per_h: Annotated[float, Field(ge=0, le=600)] = 0.5,
) -> None:
    """Vehicles that drive themselves, kept within `within_m` of us. `speed_kph` is their median, and ours unless given.

    A driver whose speed is not given goes with them. Each brakes so often an hour for something that we cannot see.
    """
    cast, road, traffic, random = world[Cast], world[Road], world[Traffic], stream(world.key, "traffic")
    traffic.speed_mps = world[Car].cruise_mps if speed_kph is None else speed_kph / KPH
    traffic.startles_per_s, road.window_m = sudden_brakes_per_h / 3600, within_m
    cast.ego.circles = True
    if not world[Car].speed_is_given:
        world[Car].cruise_mps = traffic.speed_mps
    # They start at our speed, and as far apart as that needs, or else as far as they can be.
    speed_mps = min(world[Car].speed_mps, traffic.speed_mps)
    spare_m = STANDING_GAP_M + HEADWAY_S * world[Car].speed_mps
    for kind in random.choices(list(MIX), list(MIX.values()), k=vehicles):
        reach_m = within_m - BODIES[kind].length_m - cast.ego.half_s_m
        for attempt in range(400):
            ahead_m, d_m = random.uniform(-reach_m, reach_m), centre_of(random.randint(1, int(road.lanes)))
            spare_m *= 0.98 if attempt > 20 else 1
            inside = abs(ahead_m) < reach_m - spare_m / 2
            if inside and not cast.in_the_way(kind, ahead_m, d_m, spare_m=max(spare_m, 1)):
                if row := cast.add("traffic", kind, ahead_m, d_m, speed_mps):
                    cast[row].drives, cast[row].circles = TRAFFIC, True
                break


@effect("traffic.speed")
def set_speed(world: World, for_ms: int | None, *, speed_kph: Speed) -> str | None:
    """The traffic around us aims for another median speed."""
    if world[Road].window_m == inf:
        return "there is no traffic"
    world.override(world[Traffic], for_ms, speed_mps=speed_kph / KPH)
    return None


@effect("traffic.overtake")
def overtake(
    world: World, for_ms: int | None, *, side: Side = "left", closing_kph: Annotated[float, Field(ge=1, le=200)] = 12
) -> str | None:
    """A car passes through the blind spot, a lane's width from our lane, or lingers there for `for`. It needs room."""
    cast, d_m = world[Cast], centre_of(world[Road].lane - SIDES[side])
    hidden_m = BLIND_BEHIND_M + BLIND_BESIDE_M + BODIES["car"].length_m
    closing_mps = hidden_m / (for_ms / 1000) if for_ms else closing_kph / KPH
    behind_m = 1e-6 - BLIND_BEHIND_M
    if cast.in_the_way("car", behind_m, d_m, spare_m=1) or abs(cast.ego.to_d_m - d_m) < BODIES["car"].width_m:
        return "there is no room"
    if not (row := cast.add("overtaker", "car", behind_m, d_m, world[Car].speed_mps + closing_mps)):
        return "there are too many actors"
    cast[row].drives, cast[row].target_mps, cast[row].leaves_at_m = PASSING, closing_mps, 0 if for_ms else PASSED_M
    return None


@response("activate_hazard_warning_signals")
def flash(world: World, call: ActionCall) -> None:
    call.switch(world, world[Traffic], "hazard_lights")
