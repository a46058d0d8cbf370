"""Hazards on the road: debris, road works and accidents to pass, and people who cross."""

from math import inf
from typing import Annotated, Literal

from pydantic import Field

from sim.runtime.compiler import compiled
from sim.world.hooks import ActionCall, Distance, World, effect, named_draw, on_change, response
from sim.world.road.actors import CYCLIST, OBJECT, PEDESTRIAN, SCRIPTED, Cast, Road, Scene, centre_of, remove
from sim.world.state import KPH, NONE, Time, estimated, listed, state, truth
from sim.world.vehicle.car import Car

# Assumed.
IN_PATH_M = 1.5
"""From our centre: half the car's width and a margin."""
ACROSS_M = 3.0
"""Past our lane's centre, where a pedestrian has reached the other side."""
VERGE_M = 5.0
"""From lane 1's centre, where a hazard lies that is beside our path."""
HEEDS_ALERT = 0.6
"""The chance that a pedestrian who is warned, and not yet in our path, stops."""
HEEDING_S = 0.8
MOST_HAZARDS = 10

PERSON = {"kind": "other", "severity": "high"}
_HEEDS = named_draw("pedestrian", "Whether a pedestrian who is warned stops. Low does.")


@state
class Obstacles:
    hazards: float = listed("what is on the road ahead")
    seen_hazards: float = estimated("those of them that the camera can see", is_list=True)
    rows: float = 0.0
    """A bit for each actor that is a hazard."""
    seen_rows: float = 0.0
    serious: float = False
    """Something ahead calls for a lower speed."""
    pedestrian_row: float = 0.0
    road_hazards: float = truth("how many hazards are on the road ahead")
    pedestrian_ahead_m: float = truth("from our front bumper to the nearest person who crosses", NONE, decimals=2)
    pedestrian_aside_m: float = truth("how far that person has to go to our lane's centre", NONE, decimals=2)


@compiled
def find_hazards(obstacles: Obstacles, scene: Scene, road: Road, time: Time) -> None:
    rows = seen_rows = 0
    obstacles.pedestrian_row, obstacles.pedestrian_ahead_m, obstacles.pedestrian_aside_m = 0, NONE, NONE
    for place in range(int(road.count)):
        row = scene.order[place]
        actor, is_hazard = scene.actors[row], False
        if not actor.present or actor.kind < CYCLIST:
            continue
        if actor.hazard:
            is_hazard = time.now_ms < actor.listed_until_ms if actor.listed_until_ms else actor.ahead_m > 0
        elif actor.kind == OBJECT:
            is_hazard = actor.ahead_m > 0
        elif actor.across and not actor.struck:
            to_go_m = (centre_of(road.lane) - actor.d_m) * actor.across
            actor.waiting = actor.waiting and scene.actors[0].speed_mps > 0 and actor.ahead_m >= 0
            is_hazard = to_go_m > -ACROSS_M and actor.ahead_m >= 0 and actor.target_mps > 0
            if is_hazard and not obstacles.pedestrian_row:
                obstacles.pedestrian_row = row
                obstacles.pedestrian_ahead_m, obstacles.pedestrian_aside_m = actor.ahead_m, to_go_m
        if is_hazard:
            rows |= 1 << row
            remembered = actor.kind == OBJECT and int(obstacles.seen_rows) >> row & 1 == 1
            seen_rows |= int(actor.visible or actor.ahead_m <= 0 or remembered) << row
        elif actor.leaves_at_m < inf and not actor.struck:
            remove(actor, road)
    obstacles.rows, obstacles.seen_rows = rows, seen_rows


@on_change(Obstacles, "rows")
@on_change(Obstacles, "seen_rows")
def _list_hazards(world: World) -> None:
    obstacles, cast = world[Obstacles], world[Cast]

    def entries(rows: float) -> list[dict[str, str]]:
        actors = [cast[row] for row in range(int(rows).bit_length()) if int(rows) >> row & 1]
        debris = {"kind": "debris", "severity": "mid"}
        return [world.pool.value(it.hazard) if it.hazard else debris if it.kind == OBJECT else PERSON for it in actors]

    hazards = entries(obstacles.rows)
    obstacles.hazards, obstacles.seen_hazards = world.pool.add(hazards), world.pool.add(entries(obstacles.seen_rows))
    obstacles.road_hazards = len(hazards)
    # A person is braked for when seen, and not slowed for in advance.
    obstacles.serious = any(it["severity"] != "low" for it in hazards if it is not PERSON)


def _add(world: World, role: str, kind: str, *place: float, **fields: float) -> str | None:
    """An actor that is listed from now, and is taken away once it is a hazard no more."""
    obstacles, cast, heading = world[Obstacles], world[Cast], "left" if kind == "pedestrian" else "along"
    row = cast.add(role, kind, *place, heading=heading) if obstacles.road_hazards < MOST_HAZARDS else None
    if not row:
        return "there are too many hazards ahead"
    world.override(cast[row], None, leaves_at_m=1e9, **fields)
    obstacles.rows = int(obstacles.rows) | 1 << row
    _list_hazards(world)
    return None


@effect("pedestrian.cross")
def cross(
    world: World,
    *,
    aside_m: Annotated[float, Field(ge=0, le=30)] = 4,
    speed_kph: Annotated[float, Field(ge=1, le=30)] = 5,
    ahead_m: Distance | None = None,
) -> str | None:
    """A pedestrian sets off across the road. Unless `ahead_m` is given, just where our car would meet them."""
    ahead_m = ahead_m or max(world[Car].speed_mps * aside_m / (speed_kph / KPH), 3)
    d_m = centre_of(world[Road].lane) + aside_m
    return _add(world, "pedestrian", "pedestrian", ahead_m, d_m, speed_kph / KPH, rate_mps2=10)


@effect("road.hazard")
def appear(
    world: World,
    for_ms: int | None,
    *,
    kind: Literal["debris", "construction", "accident", "other"] = "debris",
    severity: Literal["low", "mid", "high"] = "mid",
    ahead_m: Distance = 200,
) -> str | None:
    """A hazard beside the road, until we have passed it or for `for`. The driver slows for all but a low one."""
    hazard, until_ms = world.pool.add({"kind": kind, "severity": severity}), world.now_ms + for_ms if for_ms else 0
    return _add(world, "hazard", "object", ahead_m, VERGE_M, 0, hazard=hazard, listed_until_ms=until_ms)


@response("emit_external_pedestrian_alert", "trigger_ground_projection_warning")
def warn_pedestrian(world: World, call: ActionCall) -> None:
    obstacles = world[Obstacles]

    def halt() -> None:
        person = world[Cast][obstacles.pedestrian_row]
        can_stop = person.kind == PEDESTRIAN and obstacles.pedestrian_aside_m > IN_PATH_M and not person.waiting
        if can_stop and person.drives != SCRIPTED and world[Car].speed_mps > 0:
            person.waiting = True
            world.note("pedestrian.stops", to=call.tool)

    if call.enabled and obstacles.pedestrian_row and world.draw(_HEEDS) < HEEDS_ALERT:
        world.after(HEEDING_S, halt)
