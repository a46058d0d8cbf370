"""The lead: whichever vehicle or object is next ahead of our car, and the short ways to place and move one."""

from sim.runtime.compiler import compiled
from sim.world.hooks import Acceleration, Distance, Speed, World, effect, setup
from sim.world.road.actors import (
    LOGGED,
    PEDESTRIAN,
    PLACED,
    USUAL_ACCEL_MPS2,
    Cast,
    Road,
    Scene,
    centre_of,
    remove,
)
from sim.world.road.manoeuvres import make_for
from sim.world.state import KPH, NONE, state, truth
from sim.world.vehicle.car import Car

NO_LEAD = "there is no lead"


@state
class Lead:
    row: float = 0.0
    """0 for none."""
    gap_m: float = truth("from our front bumper to the lead's rear one", NONE, decimals=2)
    lead_speed_kph: float = truth("the lead's speed", NONE, decimals=2)
    lead_accel_mps2: float = truth("the lead's acceleration, until the next tick", NONE, decimals=2)


@compiled
def find_lead(lead: Lead, scene: Scene, road: Road) -> None:
    lead.row, lead.gap_m, lead.lead_speed_kph, lead.lead_accel_mps2 = 0, NONE, NONE, NONE
    for place in range(int(road.our_place) + 1, int(road.count)):
        actor = scene.actors[scene.order[place]]
        overlap_m = actor.half_d_m + scene.actors[0].half_d_m - abs(actor.aside_m)
        if overlap_m > 0.01 and actor.along > 0 and actor.kind != PEDESTRIAN:
            lead.row, lead.gap_m = scene.order[place], actor.ahead_m
            lead.lead_speed_kph, lead.lead_accel_mps2 = actor.speed_kph, actor.accel_mps2
            break


@setup("lead", optional=True)
def set_up(world: World, *, speed_kph: Speed | None = None, gap_m: Distance = 40) -> None:
    """A car ahead from the start, at our speed unless given."""
    trace, speed_mps = world.traces.get("lead"), world[Car].speed_mps if speed_kph is None else speed_kph / KPH
    row = world[Cast].add(
        "lead", "car", gap_m, centre_of(world[Road].lane), speed_mps if trace is None else trace[1, 0]
    )
    world[Lead].row = row or 0
    if row and trace is not None:
        world[Cast][row].drives = LOGGED


@effect("lead.cut_in")
def cut_in(world: World, *, gap_m: Distance = 20, speed_kph: Speed | None = None) -> str | None:
    """A car is suddenly in our lane, at our speed unless given, and goes on at our cruising speed or that one.

    It takes the place of a lead that `setup.lead` or an earlier cut-in made. It needs room, and us not to be stopping.
    """
    car, cast, lead, d_m = world[Car], world[Cast], world[Lead], centre_of(world[Road].lane)
    if car.crashed or car.parking or car.emergency_stop:
        return "we are stopped or stopping"
    if cast.in_the_way("car", gap_m, d_m) or (lead.row and cast[lead.row].ahead_m < gap_m):
        return "there is no room"
    for row, actor in cast.present():
        if row > len(cast.entries) and cast.names[row].startswith("lead"):
            remove(actor, world[Road])
    if not (new := cast.add("lead", "car", gap_m, d_m, car.speed_mps if speed_kph is None else speed_kph / KPH)):
        return "there are too many actors"
    lead.row = new
    if speed_kph is None:
        cast[new].target_mps = max(car.cruise_mps, car.speed_mps)
    return None


@effect("lead.brake")
def brake(world: World, for_ms: int | None, *, decel_mps2: Acceleration = 6, to_kph: Speed = 0) -> str | None:
    """The lead brakes, as hard as grip allows. After `for`, it returns to its speed."""
    lead = world[Cast][row := world[Lead].row]
    return make_for(world, lead, for_ms, min(to_kph / KPH, lead.speed_mps), decel_mps2) if row else NO_LEAD


@effect("lead.accelerate")
def accelerate(
    world: World, for_ms: int | None, *, to_kph: Speed, accel_mps2: Acceleration = USUAL_ACCEL_MPS2
) -> str | None:
    """The lead makes for another speed."""
    row = world[Lead].row
    return make_for(world, world[Cast][row], for_ms, to_kph / KPH, accel_mps2) if row else NO_LEAD


@effect("lead.leave")
def leave(world: World) -> str | None:
    """The lead turns off, and is gone at once. One of the traffic around us stays."""
    if not (row := world[Lead].row) or world[Cast][row].circles:
        return "the lead is of the traffic" if row else NO_LEAD
    if world[Cast][row].drives == PLACED:
        return "the log places it"
    remove(world[Cast][row], world[Road])
    world[Lead].row = 0
    return None
