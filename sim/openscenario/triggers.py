"""OpenSCENARIO's triggers. A condition on entities becomes one of ours, on gauges that the kernel reads."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sim.conditions import Compare, Condition, Sustained
from sim.conditions.tree import All, Either
from sim.errors import unknown
from sim.openscenario.elements import Element
from sim.openscenario.positions import pose_of
from sim.openscenario.source import referred
from sim.openscenario.stage import Stage
from sim.world import gauges
from sim.world.state import Floats

STATES = ("standbyState", "runningState", "completeState")
TRANSITIONS = ("startTransition", "endTransition", "stopTransition", "skipTransition")
KINDS = ("story", "act", "maneuverGroup", "maneuver", "event", "action")
EDGES = ("none", "rising", "falling", "risingOrFalling")
STANDING_MPS = 0.01
NEWS, ROAD_ENDS = range(2)
"""The first two conditions of every storyboard."""

_DIRECTIONS = {
    "longitudinal": gauges.LONGITUDINAL,
    "lateral": gauges.LATERAL,
    "cartesianDistance": gauges.STRAIGHT,
    "euclidianDistance": gauges.STRAIGHT,
}
_OF_ITSELF = {"SpeedCondition": gauges.SPEED, "AccelerationCondition": gauges.ACCELERATION}
_OF_TWO = {
    "RelativeDistanceCondition": gauges.DISTANCE,
    "DistanceCondition": gauges.DISTANCE,
    "TimeHeadwayCondition": gauges.HEADWAY,
    "TimeToCollisionCondition": gauges.TTC,
}


class Cue(NamedTuple):
    """One condition of a trigger."""

    kind: str
    """What it looks at: entities, time, state, transition or value."""
    subject: Any
    """Which of the entities' conditions, which part of the storyboard, or which value."""
    rule: str
    wanted: Any
    edge: str
    delay_ms: int


Trigger = list[list[Cue]]
"""It fires when all the cues of any one group hold."""


class Triggers:
    """Reads triggers, and gathers the gauges and conditions that they need."""

    def __init__(self, stage: Stage, types: dict[str, str], values: dict[str, Any]) -> None:
        self._stage, self._types, self._values = stage, types, values
        self._gauges: dict[tuple[float, ...], int] = {}
        self.conditions: list[Condition] = [
            self._compare("==", 1, gauges.NEWS),
            self._compare("<=", 0, gauges.ROAD_LEFT),
        ]
        self.latest_ms = 0
        """The last time that a trigger names."""

    @property
    def gauges(self) -> Floats:
        """The kernel's table of them."""
        return np.array([(np.nan, *it) for it in self._gauges], np.float64).ravel()

    def read(self, trigger: Element, find_part: Callable[[Element], int]) -> Trigger:
        for group in trigger:
            if not group.node.children:
                raise group.error("expected a Condition in it")
        return [[self._cue(it, find_part) for it in group] for group in trigger]

    def _cue(self, condition: Element, find_part: Callable[[Element], int]) -> Cue:
        timing = condition.word("conditionEdge", EDGES), round(1000 * condition.number("delay", least=0))
        if (holder := condition.choice()).tag == "ByEntityCondition":
            entities, test = holder["TriggeringEntities"], holder["EntityCondition"].choice()
            joined = Either if entities.word("triggeringEntitiesRule", ("any", "all")) == "any" else All
            if not (parts := tuple(self._of_entity(test, self._stage.row(it)) for it in entities)):
                raise entities.error("expected an EntityRef in it")
            self.conditions.append(joined(parts) if len(parts) > 1 else parts[0])
            return Cue("entities", len(self.conditions) - 1, "", None, *timing)
        test = holder.choice()
        if test.tag == "SimulationTimeCondition":
            at_ms = round(1000 * test.number("value"))
            self.latest_ms = max(self.latest_ms, at_ms + timing[1])
            return Cue("time", None, test.rule(), at_ms, *timing)
        if test.tag == "StoryboardElementStateCondition":
            state = test.word("state", (*STATES, *TRANSITIONS))
            return Cue("state" if state in STATES else "transition", find_part(test), "", state, *timing)
        name, kind = self.value_named(test)
        return Cue("value", name, test.rule(), test.typed("value", kind), *timing)

    def value_named(self, element: Element) -> tuple[str, str]:
        """The key and the type of the variable or parameter that a condition or an action names."""
        if element.tag.startswith("Variable"):
            if (name := referred(element, "variableRef")) not in self._types:
                raise element.error(unknown("variable", name, self._types), "variableRef")
            return name, self._types[name]
        if (name := referred(element)) not in element.scope:
            raise element.error(unknown("parameter", name, element.scope), "parameterRef")
        value = element.scope[name]
        # Two uses of one catalogue entry may give its parameter two values.
        self._values.setdefault(key := f"${name}={value}", value)
        return key, {bool: "boolean", str: "string"}.get(type(value), "double")

    def _compare(self, rule: str, number: float, kind: int, row: int = 0, other: int = 0, *more: float) -> Compare:
        position = self._gauges.setdefault((kind, row, other, *more, *[0] * (4 - len(more))), len(self._gauges))
        return Compare(gauges.gauge_name(position), rule, float(number))

    def _of_entity(self, test: Element, row: int) -> Condition:
        stage, compare = self._stage, self._compare
        if test.tag in _OF_ITSELF:
            test.word("direction", ("longitudinal",), "longitudinal")
            return compare(test.rule(), test.number("value"), _OF_ITSELF[test.tag], row, row)
        if test.tag in _OF_TWO:
            system = test.word("coordinateSystem", ("entity", "road", "lane", "trajectory"), "entity")
            direction = _DIRECTIONS[test.word("relativeDistanceType", _DIRECTIONS, "euclidianDistance")]
            along_road = system != "entity"
            if not (test.has("coordinateSystem") or test.has("relativeDistanceType")) and test.flag(
                "alongRoute", False
            ):
                direction, along_road = gauges.LONGITUDINAL, True
            other = self._other(test.find("TimeToCollisionConditionTarget") or test)
            how = direction, test.flag("freespace"), along_road
            return compare(test.rule(), test.number("value"), _OF_TWO[test.tag], row, other, *how)
        match test.tag:
            case "RelativeSpeedCondition":
                return compare(test.rule(), test.number("value"), gauges.RELATIVE_SPEED, row, stage.row(test))
            case "TraveledDistanceCondition":
                return compare(">=", test.number("value"), gauges.TRAVELLED, row, row)
            case "ReachPositionCondition":
                return compare("<=", test.number("tolerance"), gauges.DISTANCE, row, self._other(test), gauges.STRAIGHT)
            case "StandStillCondition":
                stands = compare("<", STANDING_MPS, gauges.SPEED, row, row)
                return (
                    Sustained(stands, for_ms) if (for_ms := round(1000 * test.number("duration", least=0))) else stands
                )
            case "AngleCondition":
                test.word("angleType", ("heading",))
                along_road = test.word("coordinateSystem", ("world", "road", "lane"), "world") != "world"
                how_angle = 0, 0, along_road, test.number("angle")
                return compare("<=", test.number("angleTolerance"), gauges.ANGLE, row, row, *how_angle)
        if (target := test.choice()).tag == "EntityRef":
            others = [stage.row(target)]
        else:
            kind = target.word(
                "objectType" if target.has("objectType") else "type", ("vehicle", "pedestrian", "miscellaneous")
            )
            others = [at for at, it in enumerate(stage.entities) if it.category == kind]
        return Either(tuple(compare("==", 1, gauges.CONTACT, row, it) for it in others if it != row))

    def _other(self, holder: Element) -> int:
        if not (position := holder.find("Position")):
            return self._stage.row(holder.find("EntityRef") or holder)
        if position.choice().tag.startswith("Relative"):
            raise position.choice().error("a condition's position cannot move with an entity; name the entity itself")
        return self._stage.mark(pose_of(position, self._stage))
