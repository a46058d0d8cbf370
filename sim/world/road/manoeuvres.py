"""The actors that a scenario names: where they begin, and what its steps have them do."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from sim.conditions import Column
from sim.errors import InputError
from sim.files.validation import NAME_PATTERN, Period, Strict
from sim.tools import Payload
from sim.world.hooks import Acceleration, LaneNumber, Speed, World, effect, setup
from sim.world.road.actors import (
    BODIES,
    LANE_WIDTH_M,
    LOGGED,
    MOST_NAMED,
    PASSING,
    PLACED,
    SCRIPTED,
    SIDES,
    STEADY,
    TRAFFIC,
    USUAL_ACCEL_MPS2,
    Actor,
    Cast,
    Road,
    Side,
    begin_shift,
    centre_of,
    remove,
)
from sim.world.road.weather import Weather
from sim.world.state import KPH, UNITS
from sim.world.vehicle.car import Car

ActorName = Annotated[str, Field(pattern=NAME_PATTERN, max_length=40)]
CONDITION_FIELDS = ("ahead_m", "aside_m", "speed_kph", "lane")
"""What a step's condition can name of an actor."""


class ActorEntry(Strict):
    kind: Literal["car", "van", "lorry", "motorcycle", "cyclist", "pedestrian", "object"] = "car"
    lane: LaneNumber | None = None
    """Ours, unless given."""
    ahead_m: Annotated[float, Field(ge=-100_000, le=100_000)]
    """From bumper to bumper: negative behind us, and 0 beside us."""
    aside_m: Annotated[float, Field(ge=-200, le=200)] = 0
    """From its lane's centre, to the right."""
    speed_kph: Speed | None = None
    """For a motor vehicle ours, unless given."""
    heading: Literal["along", "oncoming", "left", "right"] = "along"
    drives: Literal["steady", "traffic"] = "steady"
    """A steady one keeps its speed and lane, whatever we and the other named actors do."""
    length_m: Annotated[float, Field(ge=0.1, le=200)] | None = None
    width_m: Annotated[float, Field(ge=0.1, le=20)] | None = None
    waits: bool = False
    """It is not there until `actor.appear`."""


def _none_is_us(actors: dict[str, ActorEntry]) -> dict[str, ActorEntry]:
    if "ego" in actors:
        raise InputError("this is what a recording calls our own car; choose another name", place=("ego",))
    return actors


@setup("actors", optional=True)
def set_up_actors(
    world: World,
    entries: Annotated[dict[ActorName, ActorEntry], Field(max_length=MOST_NAMED), AfterValidator(_none_is_us)],
) -> None:
    """Road users and objects by name, which steps can move and conditions can name."""
    world[Cast].entries = entries
    for name, entry in entries.items():
        if not entry.waits:
            _enter(world, name)


def actor_columns(names: Iterable[str]) -> dict[str, Column]:
    """What conditions can name of these actors. Each is missing while its actor is not there."""
    units = {field: UNITS.get(field.rpartition("_")[2], "") for field in CONDITION_FIELDS}
    named = {f"actors.{name}.{field}": unit for name in names for field, unit in units.items()}
    return {name: Column(name, "number", unit=unit, nullable=True) for name, unit in named.items()}


def check_places(setup: Mapping[str, Payload]) -> None:
    """Every lane that `setup` names is on its road, and nothing begins inside our car."""
    lanes, ours = setup["road"]["lanes"] + setup["road"]["oncoming_lanes"], setup["car"]["lane"]
    entries: dict[str, ActorEntry] = setup.get("actors", {}).get("entries", {})
    for place, lane in [(("car",), ours), *((("actors", name), it.lane or ours) for name, it in entries.items())]:
        if lane > lanes:
            raise InputError(f"the road has no lane {lane}; give it more in setup.road", place=(*place, "lane"))
    for name, it in entries.items():
        body = BODIES[it.kind]
        across_m = it.length_m or body.length_m if it.heading in SIDES else it.width_m or body.width_m
        aside_m = centre_of(it.lane or ours) + it.aside_m - centre_of(ours)
        if it.ahead_m == 0 and not it.waits and abs(aside_m) < (across_m + BODIES["car"].width_m) / 2:
            raise InputError("0 is beside us, and that takes another lane", place=("actors", name, "ahead_m"))


def _enter(world: World, name: str) -> None:
    cast, entry = world[Cast], world[Cast].entries[name]
    speed_kph = BODIES[entry.kind].speed_kph if entry.speed_kph is None else entry.speed_kph
    speed_mps = world[Car].speed_mps if speed_kph is None else speed_kph / KPH
    place = entry.ahead_m, centre_of(entry.lane or world[Road].lane) + entry.aside_m, speed_mps
    actor = cast.put(cast.row_of(name), name, entry.kind, *place, entry.heading, entry.length_m, entry.width_m)
    actor.drives = TRAFFIC if entry.drives == "traffic" else STEADY


def make_for(world: World, actor: Actor, for_ms: int | None, target_mps: float, rate_mps2: float) -> str | None:
    """Have an actor make for a speed. Like an effect, it gives the reason if that cannot be."""
    if not actor.present or actor.struck:
        return "it has crashed" if actor.present else "it is not there"
    if actor.drives == PLACED:
        return "the log places it"
    if actor.drives in (LOGGED, PASSING, SCRIPTED):  # It leaves its log or script for good: to rejoin takes a jump.
        actor.drives, actor.target_mps = STEADY, actor.speed_mps
    world.override(actor, for_ms, target_mps=target_mps, rate_mps2=rate_mps2, commanded=True)
    return None


def _named(world: World, name: str) -> Actor:
    return world[Cast][world[Cast].row_of(name)]


@effect("actor.brake")
def brake(
    world: World, for_ms: int | None, *, actor: ActorName, decel_mps2: Acceleration = 6, to_kph: Speed = 0
) -> str | None:
    """It brakes, as hard as grip allows. After `for`, it returns to its speed."""
    it = _named(world, actor)
    return make_for(world, it, for_ms, min(to_kph / KPH, it.speed_mps), decel_mps2)


@effect("actor.accelerate")
def accelerate(
    world: World, for_ms: int | None, *, actor: ActorName, to_kph: Speed, accel_mps2: Acceleration = USUAL_ACCEL_MPS2
) -> str | None:
    """It makes for another speed, as a pedestrian does who sets off."""
    return make_for(world, _named(world, actor), for_ms, to_kph / KPH, accel_mps2)


@effect("actor.change_lane")
def change_lane(world: World, *, actor: ActorName, to: Side, takes: Period = 4000) -> str | None:
    """It moves to the next lane, whether or not we are there. It needs a lane, and no other actor beside it."""
    it, road = _named(world, actor), world[Road]
    lane = round(1 - it.to_d_m / LANE_WIDTH_M) - SIDES[to]
    if it.present and not 1 <= lane <= road.lanes + road.oncoming_lanes:
        return f"there is no lane to its {to}"
    return _shift(world, it, centre_of(lane), takes)


@effect("actor.swerve")
def swerve(
    world: World, *, actor: ActorName, to: Side, by_m: Annotated[float, Field(gt=0, le=20)] = 1, takes: Period = 2000
) -> str | None:
    """It moves aside, and stays there."""
    it = _named(world, actor)
    return _shift(world, it, it.to_d_m + SIDES[to] * by_m, takes)


def _shift(world: World, actor: Actor, to_d_m: float, takes_ms: int) -> str | None:
    cast = world[Cast]
    if not actor.present or actor.struck or actor.across:
        return "it is not driving along the road"
    for row, other in cast.present():
        beside = abs(cast.centre(other) - cast.centre(actor)) < other.half_s_m + actor.half_s_m
        if row and other is not actor and beside and abs(other.to_d_m - to_d_m) < other.half_d_m + actor.half_d_m:
            return "there is no room"
    if actor.drives == SCRIPTED:
        actor.drives = STEADY
    begin_shift(actor, to_d_m, takes_ms / 1000, world[Weather])
    return None


@effect("actor.appear")
def appear(world: World, *, actor: ActorName) -> str | None:
    """It comes on the scene, placed from where we are now. It needs room."""
    entry = world[Cast].entries[actor]
    if _named(world, actor).present:
        return "it is there already"
    if world[Cast].in_the_way(entry.kind, entry.ahead_m, centre_of(entry.lane or world[Road].lane) + entry.aside_m):
        return "there is no room"
    _enter(world, actor)
    return None


@effect("actor.leave")
def leave(world: World, *, actor: ActorName) -> str | None:
    """It is taken off the road at once."""
    if not (it := _named(world, actor)).present:
        return "it is not there"
    remove(it, world[Road])
    return None
