"""Things on the road: debris, road works and accidents to pass, and a pedestrian who crosses."""

from math import isnan
from typing import Annotated, Any, Literal

from pydantic import Field

from sim.runtime.compiler import compiled
from sim.world.hooks import ActionCall, Distance, Process, World, effect, named_draw, on_change, response
from sim.world.state import KPH, NONE, Time, listed, state, truth
from sim.world.vehicle.car import Car

# Assumed.
IN_PATH_M = 1.5
"""From the lane's centre: half the car's width and a margin."""
ACROSS_M = 3.0
"""Past the lane's centre, where a pedestrian has reached the other side."""
HEEDS_ALERT = 0.6
"""The chance that a pedestrian who is warned, and not yet in our path, stops."""
HEEDING_S = 0.8
MOST_HAZARDS = 10
"""More do not appear, as when they pile up ahead of a parked car."""

PEDESTRIAN = {"kind": "other", "severity": "high"}
_HEEDS = named_draw("pedestrian", "Whether a pedestrian who is warned stops. Low does.")


@state
class Obstacles:
    hazards: float = listed("what is on the road ahead")
    serious: float = False
    """Something ahead calls for a lower speed."""
    walking_mps: float = 0.0
    crossing: float = False
    waiting: float = False
    """The pedestrian has heeded a warning, and stands until we have passed or stopped."""
    listed_pedestrian: float = False
    threatened: float = False
    """The pedestrian is in our path, or will be when we arrive."""
    road_hazards: float = truth("how many hazards are on the road ahead")
    pedestrian_ahead_m: float = truth("from our front bumper to the pedestrian's line", NONE, decimals=2)
    pedestrian_aside_m: float = truth("how far the pedestrian has to go to the lane's centre", NONE, decimals=2)


@compiled
def walk(obstacles: Obstacles, car: Car, time: Time) -> None:
    obstacles.threatened = False
    if isnan(obstacles.pedestrian_ahead_m):
        return
    obstacles.pedestrian_ahead_m -= car.moved_m
    obstacles.waiting = obstacles.waiting and car.speed_mps > 0
    walking_mps = 0.0 if obstacles.waiting else obstacles.walking_mps
    obstacles.pedestrian_aside_m -= walking_mps * time.elapsed_s
    ahead_m, aside_m = obstacles.pedestrian_ahead_m, obstacles.pedestrian_aside_m
    if aside_m < -ACROSS_M or ahead_m + car.moved_m <= 0:
        obstacles.pedestrian_ahead_m = obstacles.pedestrian_aside_m = NONE
        obstacles.crossing = False
        return
    aside_on_arrival_m = aside_m - walking_mps * ahead_m / max(car.speed_mps, 0.1)
    obstacles.threatened = aside_m > -IN_PATH_M and aside_on_arrival_m < IN_PATH_M


@effect("pedestrian.cross")
def cross(
    world: World,
    *,
    aside_m: Annotated[float, Field(ge=0, le=30)] = 4,
    speed_kph: Annotated[float, Field(ge=1, le=30)] = 5,
    ahead_m: Distance | None = None,
) -> None:
    """A pedestrian sets off across the road. Unless `ahead_m` is given, just where our car would meet them."""
    obstacles = world[Obstacles]
    obstacles.walking_mps, obstacles.pedestrian_aside_m = speed_kph / KPH, aside_m
    obstacles.pedestrian_ahead_m = ahead_m or max(world[Car].speed_mps * aside_m / obstacles.walking_mps, 3)
    obstacles.crossing, obstacles.waiting = True, False
    _list_pedestrian(world)


@on_change(Obstacles, "crossing")
def _list_pedestrian(world: World) -> None:
    obstacles = world[Obstacles]
    if obstacles.crossing != obstacles.listed_pedestrian:
        obstacles.listed_pedestrian = obstacles.crossing
        _relist(world, PEDESTRIAN, present=bool(obstacles.crossing))


@response("emit_external_pedestrian_alert", "trigger_ground_projection_warning")
def warn_pedestrian(world: World, call: ActionCall) -> None:
    obstacles = world[Obstacles]

    def halt() -> None:
        if obstacles.pedestrian_aside_m > IN_PATH_M and world[Car].speed_mps > 0 and not obstacles.waiting:
            obstacles.waiting = True
            world.note("pedestrian.stops", to=call.tool)

    if call.enabled and obstacles.crossing and world.draw(_HEEDS) < HEEDS_ALERT:
        world.after(HEEDING_S, halt)


@effect("road.hazard")
def appear(
    world: World,
    for_ms: int | None,
    *,
    kind: Literal["debris", "construction", "accident", "other"] = "debris",
    severity: Literal["low", "mid", "high"] = "mid",
    ahead_m: Distance = 200,
) -> None:
    """A hazard beside our path, until we have passed it or for `for`. The driver slows for all but a low one."""
    hazard, car = {"kind": kind, "severity": severity}, world[Car]
    behind_at_m = car.distance_m + ahead_m

    def remain() -> Process:
        if for_ms:
            yield world.wait(for_ms / 1000)
        while not for_ms and car.distance_m < behind_at_m:
            yield world.wait(max((behind_at_m - car.distance_m) / max(car.speed_mps, car.cruise_mps, 1), 0.5))
        _relist(world, hazard, present=False)

    if world[Obstacles].road_hazards < MOST_HAZARDS:
        _relist(world, hazard, present=True)
        world.begin(remain())


def _relist(world: World, hazard: dict[str, Any], present: bool) -> None:
    obstacles = world[Obstacles]
    hazards = world.entries(obstacles.hazards)
    (hazards.append if present else hazards.remove)(hazard)
    obstacles.hazards, obstacles.road_hazards = world.pool.add(hazards), len(hazards)
    # A pedestrian is braked for when seen, after a reaction, and not slowed for in advance.
    obstacles.serious = sum(it["severity"] != "low" for it in hazards) > obstacles.listed_pedestrian
