"""One case of a scenario file, as our road, our actors at the start, and the parts of a storyboard."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from pydantic import Field

from sim.errors import InputError, unknown
from sim.files.validation import Strict
from sim.openscenario.actions import NEEDS_SCRIPT, carry_out, check_our_trajectory, innermost
from sim.openscenario.elements import TYPES, Element, declared_name
from sim.openscenario.environment import Environment, read_environment
from sim.openscenario.lines import Line
from sim.openscenario.source import Source
from sim.openscenario.stage import Cannot, Entity, OnTrajectory, Pose, Stage
from sim.openscenario.triggers import KINDS, Trigger, Triggers
from sim.world.road.actors import CurveEntry, centre_of
from sim.world.scripted import HOLDS, RAMPS, Mover

MOST_ENTITIES, MOST_PARTS, MOST_LANES = 32, 5000, 6
OUR_NAMES = ("ego", "hero", "vut", "ego_vehicle", "egovehicle")
# Assumed.
USUAL_LIMITS = (70.0, 10.0, 10.0)

_KINDS = {
    "Vehicle": {"car": "car", "van": "van", "motorbike": "motorcycle", "bicycle": "cyclist"}
    | dict.fromkeys(("truck", "bus", "trailer", "semitrailer", "tram", "train"), "lorry"),
    "Pedestrian": dict.fromkeys(("pedestrian", "wheelchair", "animal"), "pedestrian"),
    "MiscObject": dict.fromkeys(("none", "obstacle", "barrier", "building", "pole", "railing", "streetLamp"), "object")
    | dict.fromkeys(("soundBarrier", "trafficIsland", "tree", "vegetation"), "object"),
}
GLOBAL_ACTIONS = ("EntityAction", "ParameterAction", "VariableAction", "SetMonitorAction")
_PLACING = ("TeleportAction", "AddEntityAction", "AssignRouteAction", "AcquirePositionAction", "FollowTrajectoryAction")


class OpenScenarioEntry(Strict):
    file: str
    """A scenario, or a parameter variation of one."""
    ego: Literal["driver", "scripted"] = "driver"
    """Who moves our car: our driver, or the file, as it does the others."""
    our_car: str | None = None
    """The entity that we are. Otherwise it is the one called Ego, hero or VUT, or the only one with a controller."""
    route_lanes: Literal["road", "along_route"] = "road"
    """Whether a RoutePosition has the road's own lane id, or counts lanes as if every road ran the route's way."""
    ignore: list[Literal["elevation", "object", "signal"]] = Field([], max_length=3)
    """What to leave out of the OpenDRIVE file, where it would be refused."""


@dataclass
class Part:
    """An element of the storyboard, from the whole down to one action."""

    kind: str
    path: tuple[str, ...]
    parent: int
    element: Element
    rows: list[int]
    """The entities that its private actions move."""
    children: list[int] = field(default_factory=list)
    start: Trigger = field(default_factory=lambda: [[]])
    stop: Trigger = field(default_factory=list)
    most_runs: int = 1
    priority: str = "parallel"

    @property
    def is_private(self) -> bool:
        return self.element.tag not in (*GLOBAL_ACTIONS, "EnvironmentAction")


class Translation:
    """Raises InputError for all that can be seen to be wrong before the episode runs."""

    def __init__(self, source: Source, entry: OpenScenarioEntry, given: Mapping[str, Any]) -> None:
        self._inputs = source, entry, given
        root = source.root.declaring(given)
        self.parameters = root.scope
        network, objects = source.network(root), _ours_first(root["Entities"], entry.our_car)
        names = [it.text("name") for it in objects]
        self.stage = stage = Stage(network, source.catalogs(root), names)
        stage.minor, stage.is_driven = source.minor, entry.ego == "driver"
        stage.lanes_along_routes = entry.route_lanes == "along_route"
        self.digest = source.digest(network)
        for it in objects:
            self._add_entity(it)
        declarations = root.all("VariableDeclarations", "VariableDeclaration")
        types = {declared_name(it): it.word("variableType", TYPES) for it in declarations}
        self.values = {declared_name(it): it.typed("value", types[declared_name(it)]) for it in declarations}
        """Of the variables, and of the parameters that conditions or actions name, at the start."""
        self.triggers = Triggers(self.stage, types, self.values)
        self.environment = Environment({}, None, [])
        self.parts: list[Part] = []
        self._begin(root["Storyboard"]["Init"], entry.ignore)
        self._add_part("storyboard", root["Storyboard"], -1, [])
        for position, part in enumerate(self.parts):
            self._complete(position, part)
        added = {self.stage.row(it.element) for it in self.parts if it.element.find("AddEntityAction")}
        for row in set(range(len(objects))) - added - self._placed:
            raise objects[row].error(f"nothing gives {names[row]} a position")
        self.gauges = self.triggers.gauges

    def __reduce__(self) -> tuple[Any, ...]:
        return Translation, self._inputs

    def _add_entity(self, holder: Element) -> None:
        stage, thing = self.stage, self.stage.entry(holder, *_KINDS)
        if stage.entities and (controller := holder.find("ObjectController")):
            raise controller.error("a controller is another program, and only our car's is replaced")
        if not stage.entities and thing.tag != "Vehicle":
            raise holder.error("our car has to be a Vehicle")
        kinds, box, mover = _KINDS[thing.tag], thing["BoundingBox"], Mover()
        kind = kinds[thing.word(f"{thing.tag[0].lower()}{thing.tag[1:]}Category", kinds)]
        length_m, width_m, height_m = (box["Dimensions"].number(it, least=0) for it in ("length", "width", "height"))
        mover.half_length_m, mover.half_width_m = length_m / 2, width_m / 2
        mover.forward_m, mover.leftward_m = box["Center"].number("x"), box["Center"].number("y")
        limits = USUAL_LIMITS
        if it := thing.find("Performance"):
            limits = it.number("maxSpeed"), it.number("maxAcceleration"), it.number("maxDeceleration")
        category = "miscellaneous" if kind == "object" else thing.tag.lower()
        stage.entities.append(
            Entity(holder.text("name"), kind, category, height_m, thing.number("mass", 0.0, least=0), limits)
        )
        stage.movers.append(mover)

    def _begin(self, init: Element, ignored: Collection[str]) -> None:
        """Init's actions are all at one instant: first the places, then the speeds, and then what builds on both."""
        stage, actions = self.stage, []
        for holder in init["Actions"]:
            if holder.tag == "Private":
                actions += [(innermost(it), stage.row(holder)) for it in holder]
            elif adding := holder.choice().find("AddEntityAction"):
                actions.append((adding, stage.row(holder.choice())))
        self._carry_out([it for it in actions if it[0].tag in _PLACING])
        self._placed = set(stage.places)
        if 0 not in stage.places:
            raise init.error(f"nothing in it gives our car, {stage.entities[0].name}, a position")
        actions = [it for it in actions if it[0].tag not in _PLACING]
        speeds = [it for it in actions if it[0].tag == "SpeedAction"]
        self._carry_out(sorted(speeds, key=partial(_depth, speeds, stage)))
        self._carry_out([it for it in actions if it not in speeds])
        self._lay_road(init, ignored)
        for action in (it.choice() for it in init.all("Actions", "GlobalAction")):
            if action.tag == "EnvironmentAction":
                self.environment = read_environment(stage.entry(action, "Environment"))
            elif not action.find("AddEntityAction"):
                with suppress(Cannot):
                    self.change_globally(action, stage, self.values)

    def _carry_out(self, actions: list[tuple[Element, int]]) -> None:
        """One that refers to an entity which has no place yet waits for it, and so do its own entity's later ones."""
        while actions:
            waiting, reasons = [], dict[int, InputError]()
            for action, row in sorted(actions, key=lambda it: it[0].tag not in _PLACING[:2]):
                try:
                    if row not in reasons:
                        carry_out(action, self.stage, row)
                        if row == 0 and action.tag == "FollowTrajectoryAction":
                            self._our_trajectory = action
                        continue
                except Cannot as reason:
                    reasons[row] = action.error(str(reason))
                waiting.append((action, row))
            if len(waiting) == len(actions):
                raise next(iter(reasons.values()))
            actions = waiting

    def _lay_road(self, init: Element, ignored: Collection[str]) -> None:
        """Our road is the course of the lane in which our car begins."""
        stage, on_road = self.stage, self.stage.copy()
        ours, place = stage.movers[0], stage.places[0]
        if isinstance(place, OnTrajectory):
            on_road.settle(0)
        course, lanes, oncoming, lane = on_road.places[0].course, 1, 0, 1
        if stage.network.roads and not course:
            raise init.error("our car has to begin on a road, and facing along it")
        if course:
            for name, error in course.unsupported:
                if name not in ignored:
                    problem = f"{error.problem}. To leave it out, add {name} to openscenario.ignore"
                    raise InputError(problem, error.file, error.line, error.field)
            lanes, oncoming, lane = _lanes(on_road)
        stage.lay_road(course.line if course else Line.straight(ours.x_m, ours.y_m, ours.heading), centre_of(lane))
        if isinstance(place, OnTrajectory):
            check_our_trajectory(self._our_trajectory, place.line, ours.along_m, stage)
        assert stage.our_line
        by_m = stage.our_line.end_m - course.line.end_m if course else 0.0
        curves = [_curve(*it, by_m) for it in (course.bends if course else ()) if it[1] + by_m > 0.01]
        self.road, self.lane = {"lanes": lanes, "oncoming_lanes": oncoming, "curves": curves}, lane
        self.speed_mps = ours.speed_mps
        self.cruise_mps = ours.to_mps if ours.pace == RAMPS else ours.speed_mps
        if stage.is_driven:
            if ours.steering == RAMPS or ours.pace not in (HOLDS, RAMPS) or ours.lasts:
                raise init.error(f"it does more with our car than give it a place and a speed, and {NEEDS_SCRIPT}")
            stage.places[0] = on_road.places[0]
            stage.hand_over()

    def change_globally(self, action: Element, stage: Stage, values: dict[str, Any]) -> None:
        """Carry out a global action, but for a change of the environment."""
        if action.tag == "EntityAction":
            if (row := stage.row(action)) == 0:
                raise action.error("our car is there from the start to the end")
            if action.choice().tag == "DeleteEntityAction":
                stage.remove(row)
            elif stage.is_there(row):
                raise Cannot(f"{stage.entities[row].name} is there already")
            else:
                stage.movers[row].speed_mps = stage.movers[row].pace = HOLDS
                carry_out(action.choice(), stage, row)
        elif action.tag != "SetMonitorAction":
            (name, kind), change = self.triggers.value_named(action), action.choice()
            if change.tag == "SetAction":
                values[name] = change.typed("value", kind)
            elif kind in ("string", "boolean", "dateTime"):
                raise change.error(f"a {kind} cannot be modified")
            else:
                value, by = values.get(name, self.values[name]), (rule := change["Rule"].choice()).number("value")
                values[name] = value + by if rule.tag == "AddValue" else value * by

    def _add_part(self, kind: str, element: Element, parent: int, rows: list[int]) -> None:
        if len(self.parts) >= MOST_PARTS:
            raise element.error(f"the storyboard has more than the limit of {MOST_PARTS:,} elements")
        if kind == "maneuverGroup":
            if element["Actors"].flag("selectTriggeringEntities", False):
                raise element["Actors"].error("not supported; name the actors", "selectTriggeringEntities")
            rows = [self.stage.row(it) for it in element["Actors"]]
        path, position = (*self.parts[parent].path, element.text("name")) if self.parts else (), len(self.parts)
        self.parts.append(part := Part(kind, path, parent, element, rows))
        if kind == "action":
            part.element = innermost(element.choice())
            return
        inner = KINDS[KINDS.index(kind) + 1 if position else 0]
        for child in element:
            if child.tag in (tag := inner[0].upper() + inner[1:], "CatalogReference"):
                self.stage.references = 0
                part.children.append(len(self.parts))
                self._add_part(inner, self.stage.resolved(child, [tag]), position, rows)

    def _complete(self, position: int, part: Part) -> None:
        """Read its triggers, which may name any part. An action is tried on a copy of the stage."""
        element, stage = part.element, self.stage
        if part.kind in ("maneuverGroup", "event"):
            part.most_runs = element.whole("maximumExecutionCount", 1)
            if part.most_runs < 1:
                raise element.error("expected 1 or more", "maximumExecutionCount")
        if part.kind == "event":
            part.priority = element.word("priority", ("override", "overwrite", "parallel", "skip"))
        if start := element.find("StartTrigger"):
            part.start = self.triggers.read(start, partial(self._find_part, part))
        if stop := element.find("StopTrigger"):
            part.stop = self.triggers.read(stop, partial(self._find_part, part))
        if part.kind != "action":
            return
        if element.tag == "EnvironmentAction":
            self.environment.notes.extend(read_environment(stage.entry(element, "Environment")).notes)
        elif element.tag in GLOBAL_ACTIONS:
            with suppress(Cannot):
                self.change_globally(element, stage.copy(), {})
        elif not part.rows:
            raise element.error("its ManeuverGroup has no actors")
        else:
            for row in part.rows:
                with suppress(Cannot):
                    carry_out(element, _with_all(stage), row)

    def _find_part(self, asking: Part, test: Element) -> int:
        """A name may have those above it before it, as in Act::Event. Of several, the nearest in the tree is meant."""
        kind, name = test.word("storyboardElementType", KINDS), test.text("storyboardElementRef")
        of_kind, path = {at: it.path for at, it in enumerate(self.parts) if it.kind == kind}, tuple(name.split("::"))
        shared = {at: _shared(it, asking.path) for at, it in of_kind.items() if it[-len(path) :] == path}
        if not shared:
            raise test.error(
                unknown(kind, name, dict.fromkeys(it[-1] for it in of_kind.values())), "storyboardElementRef"
            )
        if len(nearest := [at for at, count in shared.items() if count == max(shared.values())]) > 1:
            raise test.error(
                f"several have this name; write it as {'::'.join(of_kind[nearest[0]])}", "storyboardElementRef"
            )
        return nearest[0]


def _with_all(stage: Stage) -> Stage:
    """A copy on which those that come later are there too, so that their actions can be tried."""
    stage, ours = stage.copy(), stage.movers[0]
    for row in set(range(len(stage.entities))) - stage.places.keys():
        stage.settle(row, Pose(ours.x_m, ours.y_m, ours.heading))
    return stage


def _shared(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    return next((at for at, (its, theirs) in enumerate(zip(one, other, strict=False)) if its != theirs), len(other))


def _depth(speeds: list[tuple[Element, int]], stage: Stage, speed: tuple[Element, int]) -> int:
    """On how many other speeds of Init this one builds."""
    masters = {
        row: stage.row(it) for action, row in speeds for it in action.all("SpeedActionTarget", "RelativeTargetSpeed")
    }
    row, depth = speed[1], 0
    while row in masters and depth < len(masters):
        row, depth = masters[row], depth + 1
    return depth


def _ours_first(entities: Element, our_car: str | None) -> list[Element]:
    objects: dict[str, Element] = {}
    for it in entities:
        if objects.setdefault(it.text("name"), it) is not it:
            raise it.error("another entity has this name", "name")
    if len(objects) > MOST_ENTITIES:
        raise entities.error(f"the limit is {MOST_ENTITIES} entities, and this has {len(objects)}")
    if our_car is None:
        named = [name for ours in OUR_NAMES for name in objects if name.lower() == ours][:1]
        named = named or [name for name, it in objects.items() if it.find("ObjectController") or len(objects) == 1]
        if len(named) != 1:
            raise entities.error(f"say which is our car with openscenario.our_car: {', '.join(objects)}")
        our_car = named[0]
    if our_car not in objects:
        raise InputError(unknown("entity", our_car, objects), place=("openscenario", "our_car"))
    ours = objects.pop(our_car)
    if "ego" in objects:
        raise objects["ego"].error("this is what a recording calls our own car; choose another name", "name")
    return [ours, *objects.values()]


def _lanes(stage: Stage) -> tuple[int, int, int]:
    """How many lanes go our way, how many the other way to our left, and which is ours."""
    spot = stage.spot(0)
    own = put.lane if (put := stage.places[0].spot) else spot.lane
    way, section = stage.way(stage.movers[0].heading, spot), spot.road.section_at(spot.s_m)
    lanes = sorted((key for key, it in section.lanes.items() if it.is_driven_on or key == own), reverse=way < 0)
    if spot.road.keeps_left:
        lanes = [it for it in lanes if it * own > 0]
    ours = len(lanes) if spot.road.keeps_left else max(sum(spot.road.way_of(it) == way for it in lanes), 1)
    skipped = max(min(lanes.index(own) + 1, ours) - MOST_LANES, 0)
    lane = lanes.index(own) + 1 - skipped
    ours, oncoming = min(ours - skipped, MOST_LANES), min(len(lanes) - ours, MOST_LANES)
    return ours, oncoming, min(lane, ours + oncoming)


def _curve(from_m: float, to_m: float, curvature: float, by_m: float) -> CurveEntry:
    at_m, side = round(max(from_m + by_m, 0.0), 2), "left" if curvature > 0 else "right"
    length_m, radius_m = round(to_m + by_m - at_m, 2), round(1 / abs(curvature), 1)
    return CurveEntry.model_construct(at_m=at_m, length_m=length_m, radius_m=radius_m, to=side)
