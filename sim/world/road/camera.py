"""What can be seen from our car, and the collision risk that the road camera works out from it. All is assumed."""

from sim.runtime.compiler import compiled
from sim.runtime.randomness import stream_key
from sim.world.road.actors import CYCLIST, Actor, Road, Scene
from sim.world.road.collisions import faded, risk_of
from sim.world.road.obstacles import IN_PATH_M
from sim.world.road.weather import Weather
from sim.world.state import BEAT_S, Time, clamp, estimated, normal, state
from sim.world.vehicle.car import Car

RANGE_M = 250.0
LOOKS_AHEAD_S, PATH_MARGIN_M = 1.5, 0.1
RANGE_NOISE_M, RANGE_NOISE_SHARE = 0.1, 0.02
SPEED_NOISE_MPS, SPEED_NOISE_PER_M = 0.1, 0.003
SPEED_GAIN, ACCEL_GAIN = 0.55, 0.2
"""Of the alpha-beta filter that tracks each actor's speed."""
FRAMES_TO_CONFIRM = 2

_RANGES, _SPEEDS = stream_key("camera ranges"), stream_key("camera speeds")


@state
class Camera:
    seen_collision_risk: float = estimated("from noisy ranges and speeds of what it can see", decimals=2)
    seen_collision_risk_noise: float = 1.0


@compiled
def look_ahead(scene: Scene, road: Road, weather: Weather) -> None:
    """Mark what is in our path or soon will be and, of what matters, what is in view."""
    ego = scene.actors[0]
    for place in range(int(road.count)):
        actor = scene.actors[scene.order[place]]
        is_ahead = place > road.our_place and actor.present
        actor.in_path = is_ahead and _comes_into_path(actor, ego)
        matters = actor.in_path or actor.kind >= CYCLIST or min(ego.shifted, actor.shifted) < 1
        in_range = is_ahead and actor.ahead_m < min(weather.visibility_m, RANGE_M)
        actor.visible = matters and in_range and not _is_hidden(scene, road, place)


@compiled
def _comes_into_path(actor: Actor, ego: Actor) -> bool:
    closing_mps = ego.speed_mps - actor.along * actor.speed_mps
    arrival_s = actor.ahead_m / max(closing_mps, 0.1)
    if actor.across:  # It has not yet passed our path, and will have reached it when we arrive.
        to_go_m, reach_m = -actor.aside_m * actor.across, IN_PATH_M + actor.half_d_m - 0.25
        return actor.ahead_m > 0 and -reach_m < to_go_m < reach_m + actor.speed_mps * arrival_s
    soon_s, reach_m = min(arrival_s, LOOKS_AHEAD_S), actor.half_d_m + ego.half_d_m + PATH_MARGIN_M * (actor.ahead_m > 0)
    return abs(_aside_in(actor, soon_s) - _aside_in(ego, soon_s)) < reach_m - 0.01


@compiled
def _aside_in(actor: Actor, seconds: float) -> float:
    low_m, high_m = min(actor.d_m, actor.to_d_m), max(actor.d_m, actor.to_d_m)
    return clamp(actor.d_m + actor.sideways_mps * seconds, low_m, high_m)


@compiled
def _is_hidden(scene: Scene, road: Road, place: int) -> bool:
    """Whether nearer actors, about as tall or taller, block the lines of sight to both its halves."""
    actor, blocked = scene.actors[scene.order[place]], 0
    for at in range(int(road.our_place) + 1, place):
        other = scene.actors[scene.order[at]]
        if other.height_m >= 0.95 * actor.height_m and 0 < other.ahead_m < actor.ahead_m:
            near, far = other.ahead_m / actor.ahead_m, min((other.ahead_m + 2 * other.half_s_m) / actor.ahead_m, 1.0)
            for half in range(2):
                aside_m = actor.aside_m + (half - 0.5) * actor.half_d_m
                low_m, high_m = min(near * aside_m, far * aside_m), max(near * aside_m, far * aside_m)
                blocked |= (
                    int(low_m < other.aside_m + other.half_d_m and high_m > other.aside_m - other.half_d_m) << half
                )
    return blocked == 3


@compiled
def estimate_risk(camera: Camera, scene: Scene, road: Road, car: Car, weather: Weather, time: Time) -> None:
    """One frame a beat. The risk is worked out as the true one is, from what the camera measures."""
    if not time.beat:
        return
    risk, noise = 0.0, camera.seen_collision_risk_noise
    for place in range(int(road.count)):
        row = scene.order[place]
        actor = scene.actors[row]
        if not (actor.in_path and actor.visible):
            actor.frames = 0
            continue
        range_error_m = (RANGE_NOISE_M + RANGE_NOISE_SHARE * actor.ahead_m) * normal(
            time.key, _RANGES + row, time.beats
        )
        error_mps = (SPEED_NOISE_MPS + SPEED_NOISE_PER_M * actor.ahead_m) * normal(time.key, _SPEEDS + row, time.beats)
        _track(actor, actor.along * actor.speed_mps + noise * error_mps)
        if actor.frames >= FRAMES_TO_CONFIRM:
            gap_m = actor.ahead_m + noise * range_error_m
            risk = max(risk, risk_of(gap_m, actor.tracked_mps, actor.tracked_mps2, car, weather))
    # A car that has crashed no longer looks out for collisions.
    camera.seen_collision_risk = 0.0 if car.crashed else faded(camera.seen_collision_risk, risk, BEAT_S)


@compiled
def _track(actor: Actor, measured_mps: float) -> None:
    if actor.frames:
        predicted_mps = actor.tracked_mps + actor.tracked_mps2 * BEAT_S
        actor.tracked_mps = predicted_mps + SPEED_GAIN * (measured_mps - predicted_mps)
        actor.tracked_mps2 += ACCEL_GAIN * (measured_mps - predicted_mps) / BEAT_S
    else:
        actor.tracked_mps, actor.tracked_mps2 = measured_mps, 0.0
    actor.frames += 1
