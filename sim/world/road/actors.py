"""The road, and the table of all that is on it.

Everything moves in road coordinates: `s_m` along the road, and `d_m` to the right of lane 1's centre. An actor is a box
that lies along the road or across it. Row 0 is our own car.
"""

import ctypes
from math import cos, inf, pi, sqrt
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from sim.errors import InputError, unknown
from sim.files.validation import Strict
from sim.runtime.compiler import compiled
from sim.tools.samples import MOST_ACTORS
from sim.world.hooks import Distance, World, setup
from sim.world.road.weather import GRAVITY_MPS2, Weather
from sim.world.state import KPH, NONE, Floats, Time, Trace, state, truth
from sim.world.vehicle.car import Car, advance


class Body(NamedTuple):
    length_m: float
    width_m: float
    height_m: float
    mass_kg: float
    speed_kph: float | None = None
    """Unless given. None is our own speed."""


# Assumed.
BODIES = {
    "car": Body(4.5, 1.8, 1.5, 1700),
    "van": Body(5.5, 2.0, 2.4, 2600),
    "lorry": Body(12.0, 2.5, 3.8, 20_000),
    "motorcycle": Body(2.2, 0.8, 1.4, 280),
    "cyclist": Body(1.9, 0.5, 1.7, 90, 15),
    "pedestrian": Body(0.5, 0.5, 1.7, 75, 5),
    "object": Body(1.0, 1.0, 0.6, 50, 0),
}
KINDS = tuple(BODIES)
CAR, VAN, LORRY, MOTORCYCLE, CYCLIST, PEDESTRIAN, OBJECT = range(7)
HEADINGS = {"along": (1, 0), "right": (0, 1), "oncoming": (-1, 0), "left": (0, -1)}
"""Each a quarter turn from the one before, as its direction along and across the road."""
STEADY, TRAFFIC, LOGGED, PASSING, PLACED, SCRIPTED = range(6)
"""How an actor chooses its speed. One that a log has PLACED keeps its row while it is away."""

LANE_WIDTH_M = 3.5
USUAL_ACCEL_MPS2 = 1.2
FULL_SWERVE_FROM_MPS = 5.0
MOST_NAMED, MOST_TRAFFIC = 12, 24

Side = Literal["left", "right"]
SIDES = {"left": -1, "right": 1}


@state
class Actor:
    present: float = False
    arriving: float = False
    """It takes its place at the next tick, `ahead_m` from us."""
    label: float = 0.0
    """What a recording calls it: a code of the pool or, for traffic, minus its number and kind."""
    entry: float = 0.0
    """Where the block of samples lists that label."""
    kind: float = CAR
    half_s_m: float = 0.0
    half_d_m: float = 0.0
    height_m: float = 0.0
    mass_kg: float = 0.0
    along: float = 1.0
    across: float = 0.0
    s_m: float = 0.0
    d_m: float = 0.0
    speed_mps: float = 0.0
    accel_mps2: float = 0.0
    moved_s_m: float = 0.0
    moved_d_m: float = 0.0
    sideways_mps: float = 0.0
    """Of its path: without the wander of our own car."""
    from_d_m: float = 0.0
    to_d_m: float = 0.0
    """Where a lane change ends, and otherwise where it is."""
    shifted: float = 1.0
    """The share of its lane change that is done."""
    shift_s: float = 1.0
    carried_m: float = 0.0
    """The sideways speed with which it began, times its length."""
    drives: float = STEADY
    target_mps: float = 0.0
    rate_mps2: float = USUAL_ACCEL_MPS2
    """How quickly it makes for its target speed."""
    commanded: float = False
    """A step has set its target speed."""
    circles: float = False
    """It is of the traffic around us, and comes back at one end of the window when it leaves at the other."""
    leaves_at_m: float = inf
    """It is taken away once it is this far ahead of us."""
    struck: float = False
    waiting: float = False
    hazard: float = 0.0
    """The pool's code of its entry in the list of hazards, if it is one by itself."""
    listed_until_ms: float = 0.0
    # Its driver.
    speed_share: float = 1.0
    usual_headway_s: float = 1.2
    headway_s: float = 1.2
    wavering: float = 0.0
    """The noise on the pedal, as a standard normal value."""
    followed: float = NONE
    """The label of what it follows."""
    thinks_ms: float = 0.0
    startled_until_ms: float = 0.0
    startled_mps2: float = 0.0
    # Seen from our car.
    ahead_m: float = NONE
    """From bumper to bumper: negative behind us, and 0 beside us."""
    aside_m: float = NONE
    speed_kph: float = NONE
    lane: float = NONE
    in_path: float = False
    in_blind_spot: float = False
    visible: float = False
    frames: float = 0.0
    """For how many of its frames the camera has tracked it."""
    tracked_mps: float = 0.0
    tracked_mps2: float = 0.0


Actors = NDArray[Any]
ActorTable: Any = Actor * MOST_ACTORS  # type: ignore[operator]
BLANK = np.array(list(Actor.initial.values()), np.float64)  # type: ignore[attr-defined]
_BLANK_BYTES = BLANK.tobytes()


class ScriptTables(NamedTuple):
    """What `scripted` and `gauges` work on. All are empty in a drive that has no script."""

    movers: NDArray[Any]
    lines: Floats
    """Room for the line of each mover that is an actor."""
    our_line: Floats
    """The centre of the lane in which we began."""
    gauges: NDArray[Any]


class Scene(NamedTuple):
    """What the kernel needs beside the models' fields."""

    actors: Actors
    order: NDArray[np.uint32]  # Unsigned, so that the compiler need not allow for an index from the end.
    """The rows that are present, from the hindmost to the foremost. `Road.count` of them count."""
    curves: Floats
    """A row for each: where it begins and ends, and its curvature, to the right."""
    car_trace: Trace
    lead_trace: Trace
    script: ScriptTables


@state
class Road:
    lanes: float = 1.0
    oncoming_lanes: float = 0.0
    count: float = 0.0
    our_place: float = 0.0
    """In the scene's order."""
    rows_changed: float = True
    window_m: float = inf
    """Traffic is kept within this distance of us."""
    home_d_m: float = 0.0
    """Where the line lies that a script's movers are projected on."""
    lane: float = truth("our lane, counted from 1 on the right", 1.0)
    curvature_per_km: float = truth("of the road where we are, to the right: 1,000 over its radius", decimals=2)


@compiled
def centre_of(lane: float) -> float:
    return (1 - lane) * LANE_WIDTH_M


@compiled
def curvature_at(curves: Floats, s_m: float) -> float:
    for curve in range(len(curves)):
        if curves[curve, 0] <= s_m < curves[curve, 1]:
            return float(curves[curve, 2])
    return 0.0


@compiled
def begin_shift(actor: Actor, to_d_m: float, takes_s: float, weather: Weather) -> None:
    """Set off sideways, on half a cosine that asks for no more than half the grip."""
    grip_mps2 = weather.friction * GRAVITY_MPS2
    least_s = pi * sqrt(abs(to_d_m - actor.d_m) / grip_mps2) + 8 * abs(actor.sideways_mps) / grip_mps2
    actor.from_d_m, actor.to_d_m, actor.shifted, actor.shift_s = actor.d_m, to_d_m, 0.0, max(takes_s, least_s)
    actor.carried_m = actor.sideways_mps * actor.shift_s


@compiled
def follow_shift(actor: Actor, elapsed_s: float) -> float:
    """Advance a lane change, and give the `d_m` that it has reached. Only what rolls can move aside."""
    if actor.shifted >= 1:
        return actor.to_d_m
    pace = 1.0 if actor.kind == PEDESTRIAN else min(actor.speed_mps / FULL_SWERVE_FROM_MPS, 1.0)
    actor.shifted = min(actor.shifted + pace * elapsed_s / actor.shift_s, 1.0)
    carried_m = actor.carried_m * actor.shifted * (1 - actor.shifted) ** 2
    return carried_m + actor.from_d_m + (actor.to_d_m - actor.from_d_m) * (1 - cos(pi * actor.shifted)) / 2


@compiled
def move_actors(scene: Scene, road: Road, car: Car, time: Time) -> None:
    """All move as was decided at the last tick. Our car has moved already."""
    actors, ego = scene.actors, scene.actors[0]
    ego.s_m, ego.moved_s_m, ego.speed_mps = car.distance_m - ego.half_s_m, car.moved_m, car.speed_mps
    if road.rows_changed:
        road.count = road.rows_changed = 0
        for row in range(MOST_ACTORS):
            if actors[row].present:
                scene.order[int(road.count)], road.count = row, road.count + 1
    for place in range(int(road.count)):
        actor = actors[scene.order[place]]
        if actor.arriving:
            beyond_m = np.sign(actor.ahead_m) * (ego.half_s_m + actor.half_s_m)
            actor.s_m, actor.arriving = ego.s_m + actor.ahead_m + beyond_m, False
            actor.moved_s_m, actor.moved_d_m = ego.moved_s_m, ego.moved_d_m
            actor.sideways_mps = actor.across * actor.speed_mps
        elif scene.order[place] and actor.drives != SCRIPTED:
            _move(actor, time.elapsed_s)
    road.curvature_per_km = 1000 * curvature_at(scene.curves, car.distance_m)


@compiled
def _move(actor: Actor, elapsed_s: float) -> None:
    actor.speed_mps, moved_m = advance(actor.speed_mps, actor.accel_mps2, elapsed_s)
    actor.moved_s_m, before_m = actor.along * moved_m, actor.d_m
    actor.s_m += actor.moved_s_m
    actor.to_d_m += actor.across * moved_m
    actor.d_m = follow_shift(actor, elapsed_s)
    actor.moved_d_m = actor.d_m - before_m
    actor.sideways_mps = actor.moved_d_m / elapsed_s


@compiled
def survey(scene: Scene, road: Road) -> None:
    """Put the actors in order along the road, and measure each from our car."""
    actors, order, ego = scene.actors, scene.order, scene.actors[0]
    for place in range(1, int(road.count)):
        at = place
        while at and actors[order[at - 1]].s_m > actors[order[at]].s_m:
            order[at - 1], order[at] = order[at], order[at - 1]
            at -= 1
    for place in range(int(road.count)):
        actor = actors[order[place]]
        apart_m, touching_m = actor.s_m - ego.s_m, actor.half_s_m + ego.half_s_m
        actor.ahead_m = max(apart_m - touching_m, 0.0) + min(apart_m + touching_m, 0.0)
        actor.aside_m, actor.speed_kph = actor.d_m - ego.d_m, actor.speed_mps * KPH
        actor.lane = np.rint(1 - actor.d_m / LANE_WIDTH_M)
        if not order[place]:
            road.our_place = place
        elif actor.ahead_m > actor.leaves_at_m and not actor.struck:
            remove(actor, road)


@compiled
def remove(actor: Actor, road: Road) -> None:
    """It counts for the rest of this tick, but is recorded no more."""
    actor.present = actor.in_path = actor.in_blind_spot = False
    actor.ahead_m = actor.aside_m = actor.speed_kph = actor.lane = NONE
    road.rows_changed = True


class Cast:
    """The table of actors as Python sees it. The named ones have the first rows, in the scenario's order."""

    def __init__(self, table: Any, world: World) -> None:
        self._table, self._world = table, world
        self._rows: dict[int, Actor] = {}
        self._counts: dict[str, int] = {}
        self.entries: dict[str, Any] = {}
        """Those of `setup.actors`."""
        self.names = {0: "ego"}
        self.curves = _NO_CURVES
        self.ego = self.put(0, "ego", "car", 0, 0, 0)
        self.ego.arriving = False

    def __getitem__(self, row: float) -> Actor:
        """Always the same object, since an override goes by identity."""
        if (row := int(row)) not in self._rows:
            self._rows[row] = self._table[row]
        return self._rows[row]

    def present(self) -> list[tuple[int, Actor]]:
        return [(row, actor) for row, actor in self._rows.items() if actor.present]

    def row_of(self, name: str) -> int:
        if name not in self.entries:
            raise InputError(unknown("actor", name, self.entries))
        return list(self.entries).index(name) + 1

    def add(self, role: str, kind: str, ahead_m: float, d_m: float, speed_mps: float, **more: Any) -> int | None:
        """An actor that the scenario has not named, called `role`, then `role-2` and so on. None if no row is free."""
        rows = range(len(self.entries) + 1, MOST_ACTORS)
        row = next((it for it in rows if not self[it].present and self[it].drives != PLACED), None)
        if row:
            count = self._counts[role] = self._counts.get(role, 0) + 1
            name = role if count == 1 and role not in self.entries else f"{role}-{count}"
            self.put(row, name, kind, ahead_m, d_m, speed_mps, **more)
        return row

    def put(
        self,
        row: int,
        name: str,
        kind: str,
        ahead_m: float,
        d_m: float,
        speed_mps: float,
        heading: str = "along",
        length_m: float | None = None,
        width_m: float | None = None,
    ) -> Actor:
        actor, body, world = self[row], BODIES[kind], self._world
        world.forget_overrides(actor)
        ctypes.memmove(ctypes.addressof(actor), _BLANK_BYTES, len(_BLANK_BYTES))  # type: ignore[arg-type]
        size_m, self.names[row] = (length_m or body.length_m, width_m or body.width_m), name
        actor.label = world.pool.add([name, kind, *size_m, 90 * list(HEADINGS).index(heading)])
        actor.kind, actor.height_m, actor.mass_kg = KINDS.index(kind), body.height_m, body.mass_kg
        actor.along, actor.across = HEADINGS[heading]
        actor.half_s_m, actor.half_d_m = (it / 2 for it in size_m[:: 1 if actor.along else -1])
        actor.ahead_m, actor.speed_mps, actor.target_mps = ahead_m, speed_mps, speed_mps
        actor.d_m = actor.to_d_m = d_m
        actor.present = actor.arriving = world[Road].rows_changed = True
        return actor

    def in_the_way(self, kind: str, ahead_m: float, d_m: float, but: Actor | None = None, spare_m: float = 0) -> bool:
        """Whether an actor of this kind, put there along the road, would come within `spare_m` of another or of us."""
        half_s_m, half_d_m = BODIES[kind].length_m / 2, BODIES[kind].width_m / 2
        centre_m = self.centre_of(ahead_m, half_s_m)
        return any(
            abs(self.centre(other) - centre_m) < half_s_m + other.half_s_m + spare_m
            and min(other.d_m, other.to_d_m) - other.half_d_m < d_m + half_d_m
            and max(other.d_m, other.to_d_m) + other.half_d_m > d_m - half_d_m
            for _, other in self.present()
            if other is not but
        )

    def centre(self, actor: Actor) -> float:
        """How far its centre is ahead of ours."""
        return self.centre_of(actor.ahead_m, actor.half_s_m) if actor.arriving else actor.s_m - self.ego.s_m

    def centre_of(self, ahead_m: float, half_s_m: float) -> float:
        return ahead_m + ((ahead_m > 0) - (ahead_m < 0)) * (self.ego.half_s_m + half_s_m)


def describe_label(label: float, pool: Any) -> list[Any]:
    """An actor's name, kind, length, width and heading."""
    if label >= 0:
        described: list[Any] = pool.value(label)
        return described
    number, kind = divmod(int(-label), len(KINDS))
    return [f"traffic-{number}", KINDS[kind], *BODIES[KINDS[kind]][:2], 0]


_NO_CURVES = np.zeros((0, 3))


class CurveEntry(Strict):
    at_m: Annotated[float, Field(ge=0, le=10_000_000)]
    length_m: Distance
    radius_m: Annotated[float, Field(ge=10, le=100_000)]
    to: Side


def _in_order(curves: list[CurveEntry]) -> list[CurveEntry]:
    for at in range(1, len(curves)):
        if curves[at].at_m < curves[at - 1].at_m + curves[at - 1].length_m:
            raise InputError("this curve begins before the one above it has ended", place=(at, "at_m"))
    return curves


@setup("road")
def set_up_road(
    world: World,
    *,
    lanes: Annotated[int, Field(ge=1, le=6)] = 1,
    oncoming_lanes: Annotated[int, Field(ge=0, le=6)] = 0,
    curves: Annotated[list[CurveEntry], Field(max_length=100), AfterValidator(_in_order)] | None = None,
) -> None:
    """Lanes of 3.5 m, counted from 1 on the right, with the oncoming ones beyond them. Curves are arcs, in order."""
    road, cast = world[Road], world[Cast]
    road.lanes, road.oncoming_lanes, road.lane = lanes, oncoming_lanes, world[Car].first_lane
    cast.ego.d_m = cast.ego.to_d_m = centre_of(road.lane)
    if curves:
        cast.curves = np.array([(it.at_m, it.at_m + it.length_m, SIDES[it.to] / it.radius_m) for it in curves])
    if curves or lanes + oncoming_lanes > 1:
        world.note("road", lanes=lanes, oncoming_lanes=oncoming_lanes, curves=[it.model_dump() for it in curves or ()])
