"""How one vehicle follows another, and when it would rather be in the next lane. All drivers share this, ours too.

Following is the Intelligent Driver Model, taking the lesser of its free-road and following terms (IDM+), so that a car
can cruise at its own speed behind another. Lane changes follow MOBIL.
"""

from math import exp, inf, sqrt

from sim.runtime.compiler import compiled
from sim.world.road.actors import Actor, Road, Scene, centre_of
from sim.world.road.weather import GRAVITY_MPS2, Weather
from sim.world.state import BEAT_S, Floats, approach, clamp

# Fitted to half of the NGSIM drivers; `python -m validation` holds them against the other half.
STANDING_GAP_M, ACCEL_MPS2, COMFORT_MPS2 = 2.5, 1.0, 2.0
HEADWAY_S, HEADWAY_LOG_SD = 1.22, 0.38
JAM_NOISE_MPS2, JAM_MPS, NOISE_LASTS_S = 0.7, 11.0, 1.0
MOTORWAY_NOISE_MPS2, MOTORWAY_MPS = 0.2, 20.0  # Zhang and Sun, from highD

# MOBIL's published figures (Treiber).
POLITENESS, SAFE_BRAKING_MPS2, WORTH_A_CHANGE_MPS2, BIAS_TO_THE_RIGHT_MPS2 = 0.1, 4.0, 0.3, 0.2
LANE_CHANGE_S, LANE_CHANGE_SD_S = 6.3, 2.0  # Olsen, Lee and Wierwille

# Assumed.
RELAXING_S, SHORTEST_HEADWAY_S = 25.0, 0.3
"""A driver who finds a new car close ahead accepts that gap at first, and opens it with this lag."""
EASING_MPS2, CREEPING_MPS = 1.0, 3.0
CORNERING_MPS2, CORNERING_SHARE_OF_GRIP = 3.0, 0.5
SIGHT_S = 4.0
"""In poor visibility a driver slows until the view is this many seconds long."""
SHARE_PER_INCIDENT_LEVEL = 0.12
LEAST_GAP_M, LEAST_GAP_S = 3.0, 0.25
"""Nobody changes lanes into less room than this, ahead or behind."""
SPARE_M, BERTH_M, BEYOND_WINDOW_M = 1.0, 0.2, 150.0

_EVEN_PART, _GROWING_PART = 0.5, 0.3  # which keep a deviation of 1
_NOISE_KEPT = exp(-BEAT_S / NOISE_LASTS_S)


@compiled
def suited_speed_mps(cruise_mps: float, s_m: float, curves: Floats, weather: Weather, incident: float) -> float:
    """The speed that a driver aims for there, given the grip, the view, an incident and the curves ahead."""
    share = (0.6 + 0.4 * min(weather.grip / 0.68, 1.0)) * (1 - SHARE_PER_INCIDENT_LEVEL * incident)
    speed_mps = min(cruise_mps * share, weather.visibility_m / SIGHT_S)
    for curve in range(len(curves)):
        if s_m < curves[curve, 1]:
            grip_mps2 = CORNERING_SHARE_OF_GRIP * weather.friction * GRAVITY_MPS2
            in_curve = min(CORNERING_MPS2, grip_mps2) / abs(curves[curve, 2])
            speed_mps = min(speed_mps, sqrt(in_curve + min(EASING_MPS2, grip_mps2) * max(curves[curve, 0] - s_m, 0.0)))
    return speed_mps


@compiled
def free_road(speed_mps: float, aimed_mps: float) -> float:
    return max(ACCEL_MPS2 * (1 - (speed_mps / aimed_mps) ** 4), -EASING_MPS2) if aimed_mps > 0 else -EASING_MPS2


@compiled
def least_braking(gap_m: float, speed_mps: float, its_speed_mps: float, its_accel_mps2: float) -> float:
    """The steady deceleration that just keeps us from touching something ahead."""
    room_m, closing_mps, its_decel_mps2 = max(gap_m, 0.1), speed_mps - its_speed_mps, max(-its_accel_mps2, 0.0)
    if its_decel_mps2 > 0 and its_speed_mps * max(closing_mps, 0.0) <= 2 * room_m * its_decel_mps2:  # It stops first.
        return speed_mps**2 / (2 * room_m + its_speed_mps**2 / its_decel_mps2)
    return its_decel_mps2 + max(closing_mps, 0.0) ** 2 / (2 * room_m)


@compiled
def _interaction(gap_m: float, follower: Actor, its_speed_mps: float, comfort_mps2: float) -> float:
    closing_m = follower.speed_mps * (follower.speed_mps - its_speed_mps) / (2 * sqrt(ACCEL_MPS2 * comfort_mps2))
    wanted_gap_m = STANDING_GAP_M + max(follower.speed_mps * follower.headway_s + closing_m, 0.0)
    return ACCEL_MPS2 * (1 - (wanted_gap_m / max(gap_m, 0.1)) ** 2)


@compiled
def follow(gap_m: float, follower: Actor, leader: Actor, weather: Weather) -> float:
    """The acceleration that a driver wants behind `leader`. What does not move our way counts as standing."""
    comfort_mps2, our_way = min(COMFORT_MPS2, weather.braking_limit_mps2 / 2), leader.along > 0
    accel_mps2 = _interaction(gap_m, follower, leader.speed_mps * our_way, comfort_mps2)
    # Left alone, the model slams the brakes at a harmless cut-in, and is late for a lead that has just begun to brake.
    needed_mps2 = least_braking(
        gap_m - SPARE_M, follower.speed_mps, leader.speed_mps * our_way, leader.accel_mps2 * our_way
    )
    accel_mps2 = max(accel_mps2, -max(comfort_mps2, 1.5 * needed_mps2))
    return min(accel_mps2, -1.2 * needed_mps2) if needed_mps2 > comfort_mps2 else accel_mps2


@compiled
def settle_behind(follower: Actor, leader: Actor, gap_m: float, elapsed_s: float) -> None:
    if leader.label != follower.followed and follower.speed_mps > CREEPING_MPS:
        found_s = (gap_m - STANDING_GAP_M) / follower.speed_mps
        follower.headway_s = clamp(found_s, SHORTEST_HEADWAY_S, follower.headway_s)
    follower.followed = leader.label
    follower.headway_s = approach(follower.headway_s, follower.usual_headway_s, RELAXING_S, elapsed_s)


@compiled
def waver(actor: Actor, drawn: float) -> None:
    """Advance the noise on a driver's pedal by one beat. `drawn` is a standard normal value."""
    actor.wavering = _NOISE_KEPT * actor.wavering + sqrt(1 - _NOISE_KEPT**2) * drawn


@compiled
def pedal_noise_mps2(actor: Actor, weather: Weather) -> float:
    """Mostly small and now and then large, as real drivers' is. It fades at a crawl, and on a slippery road."""
    share = clamp((actor.speed_mps - JAM_MPS) / (MOTORWAY_MPS - JAM_MPS), 0.0, 1.0)
    size_mps2 = JAM_NOISE_MPS2 + share * (MOTORWAY_NOISE_MPS2 - JAM_NOISE_MPS2)
    tailed = actor.wavering * (_EVEN_PART + _GROWING_PART * abs(actor.wavering))
    return size_mps2 * tailed * min(actor.speed_mps / CREEPING_MPS, 1.0) * weather.grip


@compiled
def neighbour(scene: Scene, road: Road, place: int, d_m: float, step: int, overlooks: bool) -> tuple[int, float]:
    """The row of the next actor ahead (`step` 1) or behind (-1) of one at `d_m`, and the gap; or -1.

    One that changes lanes is in both. For the traffic around us, the window's ends are joined.
    """
    actors, count = scene.actors, int(road.count)
    me = actors[scene.order[place]]
    for hop in range(1, count):
        at, lap_m = place + step * hop, 0.0
        if not 0 <= at < count:
            if not me.circles:
                break
            at, lap_m = at - step * count, 2 * road.window_m
        other = actors[scene.order[at]]
        reach_m = me.half_d_m + other.half_d_m + BERTH_M
        if not min(other.d_m, other.to_d_m) - reach_m < d_m < max(other.d_m, other.to_d_m) + reach_m:
            continue
        outside = me.circles and (lap_m > 0 or abs(other.ahead_m) > road.window_m + BEYOND_WINDOW_M)
        if other.present and (other.circles or not outside) and not (overlooks and other.in_blind_spot):
            return scene.order[at], step * (other.s_m - me.s_m) + lap_m - other.half_s_m - me.half_s_m
    return -1, inf


@compiled
def _accel_behind(follower: Actor, leader: Actor, gap_m: float) -> float:
    free_mps2 = free_road(follower.speed_mps, follower.target_mps)
    return min(free_mps2, _interaction(gap_m, follower, leader.speed_mps * (leader.along > 0), COMFORT_MPS2))


@compiled
def prospect(scene: Scene, road: Road, place: int, d_m: float, overlooks: bool, weather: Weather) -> float:
    """What a driver would gain at `d_m`: their own acceleration, less what they cost the one behind; -inf if unsafe."""
    me, safe_mps2 = scene.actors[scene.order[place]], min(SAFE_BRAKING_MPS2, weather.braking_limit_mps2 / 2)
    gain_mps2, staying = 0.0, abs(d_m - me.d_m) < 1
    for step in (1, -1):
        row, gap_m = neighbour(scene, road, place, d_m, step, overlooks)
        if step > 0:
            accel_mps2 = gain_mps2 = _accel_behind(me, scene.actors[row], gap_m)
        elif row >= 0 and not staying and scene.actors[row].along > 0:
            accel_mps2 = _accel_behind(scene.actors[row], me, gap_m)
            gain_mps2 += POLITENESS * min(accel_mps2 - scene.actors[row].accel_mps2, 0.0)
        else:
            break
        if not staying and (
            gap_m < LEAST_GAP_M + LEAST_GAP_S * me.speed_mps or accel_mps2 < -max(safe_mps2, EASING_MPS2)
        ):
            return -inf
    return gain_mps2


@compiled
def better_side(scene: Scene, road: Road, place: int, lane: float, overlooks: bool, weather: Weather) -> int:
    """-1 or 1 if the lane to the left or the right is worth the change, and otherwise 0."""
    best_side, best_mps2, here_mps2 = 0, WORTH_A_CHANGE_MPS2, 0.0
    for side in (0, -1, 1):
        if 1 <= lane - side <= road.lanes:
            there_mps2 = prospect(scene, road, place, centre_of(lane - side), overlooks, weather)
            if not side:
                here_mps2 = there_mps2
            elif there_mps2 - here_mps2 + side * BIAS_TO_THE_RIGHT_MPS2 > best_mps2:
                best_side, best_mps2 = side, there_mps2 - here_mps2 + side * BIAS_TO_THE_RIGHT_MPS2
    return best_side


@compiled
def lane_change_s(drawn: float) -> float:
    return clamp(LANE_CHANGE_S + LANE_CHANGE_SD_S * drawn, 3.0, 12.0)
