"""OpenSCENARIO's private actions: each sets a mover going, and says which of its two controls it has taken."""

from collections.abc import Callable
from math import cos, inf, nan, pi, sqrt

from sim.errors import InputError
from sim.openscenario.elements import Element
from sim.openscenario.lines import Line
from sim.openscenario.positions import lane_beside, pose_of, route_of, spot_of, trajectory_of
from sim.openscenario.routes import TURN, Route, is_turn
from sim.openscenario.stage import Cannot, OnTrajectory, Place, Pose, Stage
from sim.world.driver.steering import change_lane
from sim.world.scripted import (
    ALONG,
    HEADING,
    HOLDS,
    KEEPS_GAP,
    RAMPS,
    SHAPES,
    SYNCHRONISES,
    TIMED,
    TRACES,
    WHEN,
    Mover,
    X,
    Y,
)
from sim.world.vehicle.car import Car

PACE, STEERING = "pace", "steering"
"""A mover's controls, by the names of their fields."""
Controls = tuple[str, ...]

STEEPEST = {"linear": 1.0, "cubic": 1.5, "sinusoidal": pi / 2, "step": 0.0}
"""Each shape's highest rate, over its mean rate."""
SHARPEST = {"linear": 4.0, "cubic": 6.0, "sinusoidal": pi**2 / 2, "step": 0.0}
"""Its highest acceleration, for a change of 1 in 1 s. A straight line is given the least that would do."""
FASTEST_MPS = 100.0
DRIVEN_WITHIN_M, MOST_POINTS_CHECKED = 0.5, 200
TURNS = "our car turns here, and it can only follow its road, straight across any junction"
NEEDS_SCRIPT = "our driver cannot do this; to have the file move our car, set openscenario.ego to scripted"
_CONTAINERS = ("PrivateAction", "GlobalAction", "LongitudinalAction", "LateralAction", "RoutingAction")


def innermost(action: Element) -> Element:
    """The element that says what is done, within those that only sort actions into kinds."""
    while action.tag in _CONTAINERS:
        action = action.choice()
    return action


def carry_out(action: Element, stage: Stage, row: int) -> Controls:
    """Raises Cannot if things stand in its way, and InputError if it never could be done."""
    stage.references = 0
    try:
        if row == 0 and stage.is_driven and stage.our_line and action.tag in _MOVES:
            return _ask_driver(action, stage)
        return _ACTIONS[action.tag](action, stage, row)
    except InputError as error:
        raise error if error.file else action.error(error.problem) from None


def _teleport(action: Element, stage: Stage, row: int) -> Controls:
    if stage.our_line and row == 0:
        raise action.error("our car can be placed only in Init")
    if stage.our_line and action.tag == "TeleportAction":
        stage.at_command(row)
    stage.settle(row, pose_of(action["Position"], stage))
    return (STEERING,)


def _target_speed(target: Element, stage: Stage, master: int | None) -> tuple[float, float]:
    """A speed, and the share of the master's that is added to it."""
    value = target.number("value")
    if master is None:
        return _checked_speed(value, target), 0.0
    stage.there(master)
    is_factor = target.word("speedTargetValueType", ("delta", "factor")) == "factor"
    return (0.0, value) if is_factor else (value, 1.0)


def _checked_speed(speed_mps: float, target: Element) -> float:
    if not -1e-9 <= speed_mps <= FASTEST_MPS:
        raise target.error(f"expected a speed from 0 to {FASTEST_MPS:g} m/s, since nothing reverses; got {speed_mps:g}")
    return max(speed_mps, 0.0)


def _transition(dynamics: Element) -> tuple[str, str, float]:
    shape = dynamics.word("dynamicsShape", STEEPEST)
    dynamics.word("followingMode", ("position", "follow"), "position")
    return shape, dynamics.word("dynamicsDimension", ("time", "rate", "distance")), abs(dynamics.number("value"))


def _at_rate(shape: str, change: float, rate: float) -> float:
    return 0.0 if abs(change) < 1e-9 else STEEPEST[shape] * abs(change) / rate if rate else inf


def _wanted_speed(action: Element, stage: Stage) -> tuple[float, float, int, bool]:
    """The speed as of now, the share of the master's in it, the master, and whether it is followed for good."""
    target = action["SpeedActionTarget"].choice()
    master = stage.row(target) if target.tag == "RelativeTargetSpeed" else None
    speed_mps, share = _target_speed(target, stage, master)
    speed_mps += share * stage.movers[master or 0].speed_mps
    if stage.our_line:  # Under way, the master may be slower than the file's author expected.
        speed_mps = min(max(speed_mps, 0.0), FASTEST_MPS)
    return _checked_speed(speed_mps, target), share, master or 0, master is not None and target.flag("continuous")


def _speed(action: Element, stage: Stage, row: int) -> Controls:
    shape, dimension, value = _transition(dynamics := action["SpeedActionDynamics"])
    to_mps, share, master, lasts = _wanted_speed(action, stage)
    mover = stage.at_command(row)
    change_mps = to_mps - mover.speed_mps
    if dimension == "distance":
        value = 2 * value / (mover.speed_mps + to_mps) if change_mps else 0.0
    takes_s = 0.0 if shape == "step" else _at_rate(shape, change_mps, value) if dimension == "rate" else value
    if dynamics.text("followingMode", "position" if shape == "step" else "follow") == "follow":
        top_mps, *rates_mps2 = stage.entities[row].limits
        to_mps, shape = min(to_mps, top_mps), "linear" if shape == "step" else shape
        takes_s = max(takes_s, _at_rate(shape, to_mps - mover.speed_mps, rates_mps2[change_mps < 0]))
    if not takes_s:
        mover.speed_mps = to_mps
    mover.pace, mover.lasts = RAMPS if takes_s or lasts else HOLDS, lasts
    mover.pace_shape, mover.pace_began_s = SHAPES.index(shape) if takes_s else 0, stage.now_s
    mover.pace_takes_s, mover.from_mps = takes_s or 1e-9, mover.speed_mps
    mover.master, mover.master_share = master, share * lasts
    mover.to_mps = _target_speed(action["SpeedActionTarget"].choice(), stage, master)[0] if lasts else to_mps
    return (PACE,)


def _distance(action: Element, stage: Stage, row: int) -> Controls:
    if action.has("distance") == action.has("timeGap"):
        raise action.error("expected either a distance or a timeGap")
    gap_m, gap_s = action.number("distance", 0.0, least=0), action.number("timeGap", 0.0, least=0)
    action.word("coordinateSystem", ("entity", "lane", "road", "trajectory"), "entity")
    sides = {"trailingReferencedEntity": 1, "leadingReferencedEntity": -1, "any": 0}
    side = sides[action.word("displacement", sides, "trailingReferencedEntity" if stage.minor else "any")]
    lasts, between_boxes, its_row = action.flag("continuous"), action.flag("freespace"), stage.row(action)
    mover, master, line = stage.at_command(row), stage.there(its_row), stage.places[row].line
    masters_m = line.project(master.x_m, master.y_m, mover.along_m)[0]
    side = side or (1 if masters_m >= mover.along_m else -1)
    if between_boxes:
        facing = cos(master.heading - line.at(masters_m)[2])
        gap_m += mover.half_length_m + side * (mover.forward_m - master.forward_m * facing)
        gap_m += master.half_length_m * abs(facing) + master.half_width_m * sqrt(max(1 - facing**2, 0))
    mover.master, mover.lasts, mover.gap_share = its_row, lasts, side < 0
    mover.gap_m, mover.gap_s, mover.most_mps2 = side * gap_m, side * gap_s, inf
    if limits := action.find("DynamicConstraints"):
        top_mps, up_mps2, down_mps2 = stage.entities[row].limits
        mover.most_mps = limits.number("maxSpeed", top_mps, least=0)
        mover.most_mps2 = limits.number("maxAcceleration", up_mps2, least=0)
        mover.least_mps2 = -limits.number("maxDeceleration", down_mps2, least=0)
    else:  # With no limits it is there at once, at the speed that keeps it there.
        mover.speed_mps, place = master.speed_mps, stage.places[row]
        pose = Pose(*line.at(masters_m - side * (gap_m + gap_s * master.speed_mps), mover.offset_m))
        if row == 0 and stage.our_line:
            raise action.error("our car cannot jump; give it DynamicConstraints")
        steering = mover.steering
        stage.put(row, type(place)(line, place.course, None), pose)
        mover.steering = TRACES if steering == TIMED else steering
    mover.pace = KEEPS_GAP if limits or lasts else HOLDS
    return (PACE,)


def _shift(mover: Mover, stage: Stage, to_m: float, shape: str, takes: float, by_distance: bool = False) -> None:
    """One that takes no time is made within the next tick."""
    mover.steering, mover.from_offset_m, mover.to_offset_m = RAMPS, mover.offset_m, to_m
    mover.shift_shape = 0 if shape == "step" else SHAPES.index(shape)
    mover.shift_takes, mover.shifts_by_distance = (takes, by_distance) if takes and shape != "step" else (1e-9, False)
    mover.shift_began = mover.travelled_m if mover.shifts_by_distance else stage.now_s


def _target_lane(action: Element, stage: Stage, row: int) -> tuple[Place, int]:
    """The lane that a lane change makes for, and 1 or -1 as the entity goes in its road's direction or against it."""
    target, own = action["LaneChangeTarget"].choice(), stage.spot(row)
    spot = own._replace(lane=target.whole("value"))
    if target.tag == "RelativeTargetLane":
        theirs = stage.spot(other := stage.row(target))
        spot = theirs._replace(
            lane=lane_beside(theirs.lane, spot.lane * stage.way(stage.movers[other].heading, theirs))
        )
    if spot.lane not in spot.road.section_at(spot.s_m).lanes:
        raise Cannot(f"road {spot.road.id} has no lane {spot.lane} there")
    way = stage.way(stage.movers[row].heading, own if own.road is spot.road else spot)
    course = stage.course(row, spot, way)
    return Place(course.line, course, None), way


def _change_lane(action: Element, stage: Stage, row: int) -> Controls:
    shape, dimension, takes = _transition(action["LaneChangeActionDynamics"])
    offset_m, mover = action.number("targetLaneOffset", 0.0), stage.at_command(row)
    place, way = _target_lane(action, stage, row)
    stage.put(row, place, Pose(mover.x_m, mover.y_m, mover.heading))
    if dimension == "rate":
        takes = _at_rate(shape, offset_m * way - mover.offset_m, takes)
    _shift(mover, stage, offset_m * way, shape, takes, dimension == "distance")
    return (STEERING,)


def _offset(action: Element, stage: Stage, row: int) -> Controls:
    dynamics, target = action["LaneOffsetActionDynamics"], action["LaneOffsetTarget"].choice()
    shape, most_mps2 = dynamics.word("dynamicsShape", SHARPEST), dynamics.number("maxLateralAcc", inf, least=0)
    other = stage.row(target) if target.tag == "RelativeTargetLaneOffset" else None
    if action.flag("continuous") and other is not None:
        raise action.error("an offset that keeps following another entity's is not supported", "continuous")
    to_m, mover = target.number("value"), stage.at_command(row)
    if not stage.places[row].course:
        stage.settle(row)
    to_m *= stage.way(mover.heading, stage.spot(row))
    if other is not None:
        to_m += stage.places[row].line.project(stage.there(other).x_m, stage.movers[other].y_m, mover.along_m)[1]
    takes_s = sqrt(SHARPEST[shape] * abs(to_m - mover.offset_m) / most_mps2) if most_mps2 else inf
    _shift(mover, stage, to_m, shape, takes_s)
    return (STEERING,)


def _synchronise(action: Element, stage: Stage, row: int) -> Controls:
    master = stage.row(action, "masterEntityRef")
    goals = pose_of(action["TargetPosition"], stage), pose_of(action["TargetPositionMaster"], stage)
    to_mps, share, steady = nan, 0.0, None
    if holder := action.find("FinalSpeed"):
        final = holder.choice()
        to_mps, share = _target_speed(final, stage, None if final.tag == "AbsoluteSpeed" else master)
        steady = next(iter(final), None)
    stage.there(master)
    mover, stage.goals[row] = stage.at_command(row), goals
    mover.pace, mover.master, mover.to_mps, mover.master_share = SYNCHRONISES, master, to_mps, share
    mover.steady_m = steady.number("distance", least=0) if steady and "Distance" in steady.tag else 0.0
    mover.steady_s = steady.number("time", least=0) if steady and "Time" in steady.tag else 0.0
    stage.aim(row)
    return (PACE,)


def _route(action: Element, stage: Stage, row: int) -> Controls:
    if action.tag == "AssignRouteAction":
        route = route_of(action, stage)
    else:
        spots = stage.spot(row), spot_of(action["Position"], stage)
        route = Route.through(stage.network, spots, stage.way(stage.movers[row].heading, spots[0]))
    if row == 0 and any(map(is_turn, route.legs)):
        raise action.error(TURNS)
    if row == 0 and stage.our_line:
        if not (course := stage.places[0].course) or route.legs[-1] not in course.legs:
            raise action.error("this would take our car off its road; give it the route in Init")
        return ()
    mover, place = stage.at_command(row), stage.places[row]
    stage.routes[row] = route.legs
    if place.course and mover.steering == HOLDS:
        stage.settle(row, Pose(mover.x_m, mover.y_m, mover.heading, None if mover.travelled_m else place.spot))
    elif place.course:
        raise Cannot("it is changing lanes")
    if place.course and route.legs[-1].road not in (stage.places[row].course or place.course).roads:
        raise Cannot(f"{stage.entities[row].name} is not on this route")
    return ()


def _follow_trajectory(action: Element, stage: Stage, row: int) -> Controls:
    action["TrajectoryFollowingMode"].word("followingMode", ("position", "follow"))
    timing, along_m = action["TimeReference"].find("Timing"), action.number("initialDistanceOffset", 0.0, least=0)
    line = trajectory_of(action.find("TrajectoryRef") or action, stage, bool(timing), row)
    if along_m > line.end_m:
        raise action.error(f"the trajectory is only {line.end_m:g} m long", "initialDistanceOffset")
    if stage.our_line:
        stage.at_command(row)
        if row == 0:
            check_our_trajectory(action, line, along_m, stage)
    stage.put(row, OnTrajectory(line, None, None), Pose(*line.at(along_m)), along_m)
    mover = stage.movers[row]
    mover.steering = TIMED if timing else TRACES
    if not timing:
        return (STEERING,)
    scale = timing.number("scale", least=1e-6)
    is_relative = timing.word("domainAbsoluteRelative", ("absolute", "relative")) == "relative"
    skipped_s = line.when(along_m) - line.points[0, WHEN] if along_m else 0.0
    mover.pace, mover.pace_takes_s = TIMED, scale
    mover.pace_began_s = stage.now_s * is_relative + timing.number("offset") - skipped_s * scale
    if (stage.now_s - mover.pace_began_s) / scale >= (
        begins_s := line.when(along_m) if along_m else line.points[0, WHEN]
    ):
        mover.speed_mps = (line.reached(begins_s + 1e-3) - along_m) / 1e-3 / scale
    return PACE, STEERING


def check_our_trajectory(action: Element, line: Line, from_m: float, stage: Stage) -> None:
    """It runs along our road and, if our driver is to drive it, keeps its place in the lane."""
    assert stage.our_line
    points = line.points[line.points[:, ALONG] >= from_m]
    offsets_m = [stage.our_line.project(*line.at(from_m)[:2])[1]]
    for point in [*points[:: len(points) // MOST_POINTS_CHECKED + 1], points[-1]]:
        along_m, offset_m = stage.our_line.project(point[X], point[Y])
        if cos(point[HEADING] - stage.our_line.at(along_m)[2]) < cos(TURN):
            raise action.error(TURNS)
        offsets_m.append(offset_m)
    if stage.is_driven and (
        max(offsets_m) - min(offsets_m) > DRIVEN_WITHIN_M or action["TimeReference"].find("Timing")
    ):
        raise action.error(NEEDS_SCRIPT)


def _control(action: Element, stage: Stage, row: int) -> Controls:
    """Our car's controller is our driver or the script, from the start."""
    if row:
        raise action.error("a controller is another program, and only our car's is replaced")
    return ()


def _ask_driver(action: Element, stage: Stage) -> Controls:
    """A driver takes a speed or a lane as a wish, and the action is over once they are told."""
    if action.tag == "SpeedAction":
        speed_mps, _, _, lasts = _wanted_speed(action, stage)
        if lasts:
            raise action.error(NEEDS_SCRIPT)
        if stage.world:
            stage.world.override(stage.world[Car], None, cruise_mps=speed_mps)
    elif action.tag == "LaneChangeAction":
        _, dimension, takes = _transition(action["LaneChangeActionDynamics"])
        ours, own = stage.movers[0], stage.spot(0)
        place, _ = _target_lane(action, stage, 0)
        offset_m = place.line.project(ours.x_m, ours.y_m)[1]
        width_m = own.road.section_at(own.s_m).lanes[own.lane].width.at(own.s_m)
        if abs(offset_m) > 1.5 * width_m:
            raise Cannot("our driver changes one lane at a time")
        if stage.world and abs(offset_m) > width_m / 2:
            timed = {"takes": round(1000 * takes)} if dimension == "time" and takes else {}
            if reason := change_lane(stage.world, to="right" if offset_m > 0 else "left", **timed):  # type: ignore[arg-type]
                raise Cannot(reason)
    elif action.tag == "FollowTrajectoryAction":
        line = trajectory_of(action.find("TrajectoryRef") or action, stage, row=0)
        check_our_trajectory(action, line, 0.0, stage)
    else:
        raise action.error(NEEDS_SCRIPT)
    return ()


_MOVES: dict[str, Callable[[Element, Stage, int], Controls]] = {
    "SpeedAction": _speed,
    "LongitudinalDistanceAction": _distance,
    "LaneChangeAction": _change_lane,
    "LaneOffsetAction": _offset,
    "SynchronizeAction": _synchronise,
    "FollowTrajectoryAction": _follow_trajectory,
}
_ACTIONS = _MOVES | {
    "TeleportAction": _teleport,
    "AddEntityAction": _teleport,
    "AssignRouteAction": _route,
    "AcquirePositionAction": _route,
    "ControllerAction": _control,
    "ActivateControllerAction": _control,
    "AppearanceAction": lambda *_: (),
}
