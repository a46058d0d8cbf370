"""A scenario's entities: where each is, and the line that it follows. Row 0 is our car.

A stage stands alone while a file is translated. In an episode its movers are the kernel's, and each is an actor.
"""

from collections.abc import Collection, Mapping
from copy import copy
from dataclasses import dataclass
from math import cos, radians
from typing import Any, NamedTuple

import numpy as np

from sim.errors import unknown
from sim.openscenario.elements import Element, Node
from sim.openscenario.lines import MOST_POINTS, Line, wrapped
from sim.openscenario.opendrive import Leg, Network, Spot
from sim.openscenario.routes import Course, course_of
from sim.openscenario.source import catalog_entry
from sim.world.gauges import GAUGE
from sim.world.hooks import World
from sim.world.road.actors import SCRIPTED, STEADY, Cast, Road, ScriptTables, remove
from sim.world.scripted import HOLDS, MOVER, TIMED, Mover, centre, project, show
from sim.world.state import Floats

MOST_REFERENCES = 1000
"""To catalogues, for one action. Entries can name each other."""
IN_LANE, WALKS_IN_LANE = radians(45), radians(10)
"""Within this angle of a lane, an entity follows it. Otherwise it goes straight on."""
_MOVER: Any = Mover


class Cannot(Exception):  # noqa: N818
    """As things stand on the stage, an action cannot be carried out."""


class Pose(NamedTuple):
    x_m: float
    y_m: float
    heading: float
    spot: Spot | None = None


class Entity(NamedTuple):
    name: str
    kind: str
    category: str
    """As conditions name it: vehicle, pedestrian or miscellaneous."""
    height_m: float
    mass_kg: float
    limits: tuple[float, float, float]
    """Its top speed, acceleration and deceleration."""


@dataclass
class Place:
    """What Python keeps of an entity that is on the stage."""

    line: Line
    course: Course | None
    """None unless it follows a lane."""
    spot: Spot | None
    """Where it was put."""


class Stage:
    def __init__(self, network: Network, catalogs: Mapping[str, list[Node]], names: list[str]) -> None:
        self.network, self._catalogs = network, catalogs
        self.minor, self.is_driven, self.lanes_along_routes = 3, True, False
        """The file's version, whether our driver drives, and how a position on a route names its lane."""
        self.notes: set[str] = set()
        self._rows = {name: row for row, name in enumerate(names)}
        self.entities: list[Entity] = []
        self.movers: list[Mover] = []
        """Those of the entities, and then those that mark the places which conditions name."""
        self.places: dict[int, Place] = {}
        self.routes: dict[int, tuple[Leg, ...]] = {}
        self.goals: dict[int, tuple[Pose, Pose]] = {}
        """Of an entity that synchronises: its own and its master's."""
        self.our_line: Line | None = None
        self.home_d_m = 0.0
        self.references = 0
        self.world: World | None = None

    def copy(self) -> "Stage":
        stage = copy(self)
        stage.movers, stage.references = [_MOVER.from_buffer_copy(it) for it in self.movers], 0
        stage.places, stage.routes, stage.goals = dict(self.places), dict(self.routes), dict(self.goals)
        return stage

    @property
    def now_s(self) -> float:
        return self.world.now_ms / 1000 if self.world else 0.0

    def entry(self, holder: Element, *tags: str) -> Element:
        """One of these elements, which `holder` has either in it or from a catalogue."""
        for it in holder:
            if it.tag in tags or it.tag == "CatalogReference":
                return self.resolved(it, tags)
        raise holder.error(f"expected a {' or '.join(tags)} or a CatalogReference in it")

    def resolved(self, element: Element, tags: Collection[str]) -> Element:
        if element.tag != "CatalogReference":
            return element.declaring()
        self.references += 1
        if self.references > MOST_REFERENCES:
            raise element.error(f"this leads to more than the limit of {MOST_REFERENCES:,} references to catalogues")
        return catalog_entry(element, self._catalogs, tags)

    def row(self, element: Element, attribute: str = "entityRef") -> int:
        if (name := element.text(attribute)) not in self._rows:
            raise element.error(unknown("entity", name, self._rows), attribute)
        return self._rows[name]

    def is_there(self, row: int) -> bool:
        return row in self.places and (not self.world or bool(self.world[Cast][row].present))

    def there(self, row: int) -> Mover:
        if not self.is_there(row):
            raise Cannot(f"{self.entities[row].name} is not there")
        return self.movers[row]

    def at_command(self, row: int) -> Mover:
        mover = self.there(row)
        if self.world and (actor := self.world[Cast][row]).drives != SCRIPTED:
            raise Cannot(f"{self.entities[row].name} {'has crashed' if actor.struck else 'follows the timeline now'}")
        return mover

    def spot(self, row: int) -> Spot:
        """Where it is on the roads."""
        mover, place = self.there(row), self.places[row]
        if place.spot and not mover.travelled_m and (row or not self.is_driven or not self.world):
            section = place.spot.road.section_at(place.spot.s_m)
            return place.spot._replace(lane=section.lane_at(place.spot.s_m, place.spot.t_m)[0])
        if not (
            spot := self.network.locate(mover.x_m, mover.y_m, mover.heading, place.course.roads if place.course else ())
        ):
            raise Cannot("the scenario has no roads")
        return spot

    def way(self, heading: float, spot: Spot) -> int:
        """1 if a heading is nearer the road's direction, and -1 if it is against it."""
        return 1 if cos(heading - spot.road.line.at(spot.s_m)[2]) >= 0 else -1

    def course(self, row: int, spot: Spot, way: int) -> Course:
        section = spot.road.section_at(spot.s_m)
        return course_of(self.network, Leg(spot.road, way), section, spot.lane, self.routes.get(row, ()), row > 0)

    def settle(self, row: int, pose: Pose | None = None) -> None:
        """From this pose or its own, have it keep to the lane there or, if it stands across that, go straight on."""
        mover = self.movers[row]
        pose = pose or Pose(mover.x_m, mover.y_m, mover.heading)
        spot, course = pose.spot or self.network.locate(*pose[:3], [it.road for it in self.routes.get(row, ())]), None
        if spot and -1 <= spot.s_m <= spot.road.length_m + 1:
            within = WALKS_IN_LANE if self.entities[row].kind == "pedestrian" else IN_LANE
            if abs(along := cos(pose.heading - spot.road.line.at(spot.s_m)[2])) > cos(within):
                course = self.course(row, spot, 1 if along > 0 else -1)
        self.put(row, Place(course.line if course else Line.straight(*pose[:3]), course, spot), pose)

    def put(self, row: int, place: Place, pose: Pose, along_m: float | None = None) -> None:
        """On a new line, which ends what it was doing on the old one."""
        mover, self.places[row] = self.movers[row], place
        mover.jumped = mover.jumped or abs(pose.x_m - mover.x_m) + abs(pose.y_m - mover.y_m) > 1e-3
        mover.x_m, mover.y_m, mover.heading = pose[:3]
        mover.along_m, mover.offset_m = place.line.project(*pose[:2]) if along_m is None else (along_m, 0.0)
        mover.askew = wrapped(pose.heading - place.line.at(mover.along_m)[2])
        mover.steering, mover.pace = HOLDS, HOLDS if mover.pace == TIMED else mover.pace
        for follower in self.goals:
            self.aim(follower)
        self._project(mover)
        if self.world:
            self._show(self.world, row)

    def aim(self, row: int) -> None:
        """Measure its goal and its master's along their lines."""
        mover, (goal, masters_goal) = self.movers[row], self.goals[row]
        if row in self.places and (master := int(mover.master)) in self.places:
            mover.goal_m = self.places[row].line.project(*goal[:2], mover.along_m)[0]
            mover.master_goal_m = self.places[master].line.project(*masters_goal[:2], self.movers[master].along_m)[0]

    def remove(self, row: int) -> None:
        self.there(row)
        del self.places[row]
        if self.world:
            remove(self.world[Cast][row], self.world[Road])

    def lay_road(self, line: Line, home_d_m: float) -> None:
        """Make `line` our road, on which our front bumper is at 0."""
        ours, self.home_d_m = self.movers[0], home_d_m
        self.our_line = line.shifted(-line.project(*centre(ours))[0] - ours.half_length_m)
        for row in self.places:
            self._project(self.movers[row])

    def hand_over(self) -> None:
        """From here on our driver moves our car, along our road."""
        assert self.our_line
        ours, self.places[0] = self.movers[0], Place(self.our_line, self.places[0].course, self.places[0].spot)
        ours.along_m, ours.pace, ours.steering = ours.s_m - ours.forward_m, HOLDS, HOLDS
        for row in self.goals:
            self.aim(row)

    def mark(self, pose: Pose) -> int:
        """The row of a mover that stands at this place, and is no actor."""
        self.movers.append(mover := Mover())
        mover.x_m, mover.y_m, mover.heading = pose[:3]
        self._project(mover)
        return len(self.movers) - 1

    def _project(self, mover: Mover) -> None:
        if self.our_line:
            mover.s_m = self.our_line.project(*centre(mover), self.movers[0].s_m)[0]
            project(mover, self.our_line.view, self.home_d_m)

    def enter(self, world: World, gauges: Floats) -> ScriptTables:
        """Move into an episode, whose kernel is to be given these tables."""
        assert self.our_line
        memory = bytearray(b"".join(map(bytes, self.movers)))  # type: ignore[arg-type]
        self.world, self.movers = world, list((_MOVER * len(self.movers)).from_buffer(memory))
        self._lines = np.empty((len(self.entities), MOST_POINTS, 5))
        self._quarters: dict[int, float] = {}
        world[Road].home_d_m = self.home_d_m
        world[Cast].ego.present = False  # so that it is put anew, at the file's size
        for row in self.places:
            self._show(world, row)
        if self.is_driven:
            world[Cast].ego.drives = STEADY
        return ScriptTables(np.frombuffer(memory, MOVER), self._lines, self.our_line.points, gauges.view(GAUGE))

    def _show(self, world: World, row: int) -> None:
        mover, entity, points = self.movers[row], self.entities[row], self.places[row].line.points
        self._lines[row, : len(points)], mover.points = points, len(points)
        if not (actor := world[Cast][row]).present:
            world[Cast].put(row, entity.name if row else "ego", entity.kind, 0, 0, 0)
            actor.arriving, actor.drives, actor.height_m = False, SCRIPTED, entity.height_m
            actor.mass_kg = entity.mass_kg or actor.mass_kg
            self._quarters.pop(row, None)
        show(mover, actor)
        self._label(world, row)

    def _label(self, world: World, row: int) -> None:
        mover, entity = self.movers[row], self.entities[row]
        if self._quarters.get(row) != mover.quarter:
            self._quarters[row], size_m = mover.quarter, (2 * mover.half_length_m, 2 * mover.half_width_m)
            name = entity.name if row else "ego"
            world[Cast][row].label = world.pool.add([name, entity.kind, *size_m, 90 * int(mover.quarter)])

    def catch_up(self) -> None:
        """Take in the kernel's news: who has turned, and who has come to the end of a trajectory."""
        assert self.world
        for row, place in list(self.places.items()):
            if self.world[Cast][row].present and self.world[Cast][row].drives == SCRIPTED:
                self._label(self.world, row)
                if isinstance(place, OnTrajectory) and self.movers[row].steering == HOLDS:
                    self.settle(row)


class OnTrajectory(Place):
    """Its line is a trajectory."""
