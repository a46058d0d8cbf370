"""OpenSCENARIO's positions, routes and trajectories, as poses and lines in the plane."""

from math import atan2, cos, hypot, pi, sin

import numpy as np

from sim.errors import InputError, unknown
from sim.openscenario.elements import Element
from sim.openscenario.lines import MOST_POINTS, Line, clothoid
from sim.openscenario.opendrive import Leg, Road, Spot
from sim.openscenario.routes import Route
from sim.openscenario.stage import Cannot, Pose, Stage
from sim.world.scripted import ALONG, HEADING, WHEN, X, Y
from sim.world.state import Floats

BEYOND_END_M = 0.01
JITTER_M = 0.2
"""A recorded trajectory trembles while it stands, so a shorter move does not turn its entity."""


def pose_of(holder: Element, stage: Stage) -> Pose:
    """Of the position in `holder`, as things stand now."""
    position = holder.choice()
    try:
        pose, facing = _POSES[position.tag](position, stage)
    except RecursionError:
        raise position.error("it is defined by way of itself") from None
    if not (orientation := position.find("Orientation")):
        return pose._replace(heading=facing)
    is_relative = orientation.word("type", ("relative", "absolute"), "relative") == "relative"
    return pose._replace(heading=pose.heading * is_relative + orientation.number("h", 0.0))


# Each of these gives a pose with the heading that a relative Orientation adds to, and the heading if there is none.


def _world(position: Element, stage: Stage) -> tuple[Pose, float]:
    return Pose(position.number("x"), position.number("y"), 0.0), position.number("h", 0.0)


def _beside_entity(position: Element, stage: Stage) -> tuple[Pose, float]:
    ahead_m, left_m, it = position.number("dx"), position.number("dy"), stage.there(stage.row(position))
    axis = it.heading if position.tag == "RelativeObjectPosition" else 0.0
    x_m, y_m = it.x_m + ahead_m * cos(axis) - left_m * sin(axis), it.y_m + ahead_m * sin(axis) + left_m * cos(axis)
    return Pose(x_m, y_m, it.heading), it.heading


def _on_road(road: Road, s_m: float, t_m: float, lane: int | None = None, way: int = 1) -> Pose:
    x_m, y_m, heading = road.line.at(s_m, t_m)
    spot = Spot(road, s_m, t_m, lane or road.section_at(s_m).lane_at(s_m, t_m)[0])
    return Pose(x_m, y_m, heading + pi * (way < 0), spot)


def _in_lane(road: Road, s_m: float, lane: int, offset_m: float, way: int) -> Pose:
    if lane not in (section := road.section_at(s_m)).lanes:
        raise Cannot(f"on road {road.id}, {unknown('lane', lane, sorted(section.lanes)).partition('. Did')[0]}")
    return _on_road(road, s_m, section.centre(lane, s_m) + offset_m, lane, way)


def _road(position: Element, stage: Stage) -> tuple[Pose, float]:
    road, s_m = stage.network.road(position, "roadId"), position.number("s", least=0)
    if s_m > road.length_m + BEYOND_END_M:
        raise position.error(f"road {road.id} is {road.length_m:g} m long, and this is at {s_m:g}", "s")
    if position.tag == "RoadPosition":
        pose = _on_road(road, s_m, position.number("t"))
    else:
        lane = position.whole("laneId")
        try:
            pose = _in_lane(road, s_m, lane, position.number("offset", 0.0), road.way_of(lane))
        except Cannot as reason:
            raise position.error(str(reason), "laneId") from None
    return pose, pose.heading


def _along_roads(stage: Stage, row: int, spot: Spot, by_m: float) -> tuple[Spot, int]:
    """So far on in the direction of the spot's road, and whether the road there runs the same way or the other."""
    if -BEYOND_END_M <= spot.s_m + by_m <= spot.road.length_m + BEYOND_END_M:
        return spot._replace(s_m=spot.s_m + by_m), 1
    way = 1 if by_m > 0 else -1
    legs = stage.course(row, spot, way).legs
    legs = tuple(it for it, before in zip(legs, (None, *legs), strict=False) if it != before)
    try:
        leg, s_m = Route(legs, spot.s_m).at(abs(by_m))
    except InputError:
        raise Cannot(f"the road ends within {abs(by_m):g} m of {stage.entities[row].name}") from None
    return _continued(stage, row, spot, way, leg, s_m), way * leg.way


def _continued(stage: Stage, row: int, spot: Spot, way: int, leg: Leg, s_m: float) -> Spot:
    """The spot on a later road that lies in the same lane, and as far from its centre."""
    offset_m = spot.t_m - spot.road.section_at(spot.s_m).centre(spot.lane, spot.s_m)
    centre_m = -stage.course(row, spot, way).line.project(*leg.road.line.at(s_m)[:2])[1] * leg.way
    lane = leg.road.section_at(s_m).lane_at(s_m, centre_m)[0]
    return Spot(leg.road, s_m, centre_m + offset_m * way * leg.way, lane)


def _relative_on_road(position: Element, stage: Stage) -> tuple[Pose, float]:
    by_m, aside_m, row = position.number("ds"), position.number("dt"), stage.row(position)
    spot, way = _along_roads(stage, row, stage.spot(row), by_m)
    pose = _on_road(spot.road, spot.s_m, spot.t_m + way * aside_m, way=way)
    return pose, pose.heading


def lane_beside(lane: int, by: int) -> int:
    """No lane has the id 0."""
    return lane + by + (1 if lane < 0 <= lane + by else -1 if lane + by <= 0 < lane else 0)


def _relative_in_lane(position: Element, stage: Stage) -> tuple[Pose, float]:
    if position.has("ds") == position.has("dsLane"):
        raise position.error("expected either ds or dsLane")
    lanes, offset_m, row = position.whole("dLane"), position.number("offset", 0.0), stage.row(position)
    spot = stage.spot(row)
    if position.has("ds"):
        spot, way = _along_roads(stage, row, spot, position.number("ds"))
    else:
        course = stage.course(row, spot, 1)
        along_m = course.line.project(stage.movers[row].x_m, stage.movers[row].y_m)[0] + position.number("dsLane")
        there = course.line.at(along_m)
        spot = stage.network.locate(*there, course.roads) or spot
        way = stage.way(there[2], spot)
    lane = lane_beside(spot.lane, lanes * way)
    pose = _in_lane(spot.road, spot.s_m, lane, offset_m * way, way)
    return pose, pose.heading + pi * (spot.road.way_of(lane) != way)


def _on_route(position: Element, stage: Stage) -> tuple[Pose, float]:
    """The standard means the road's own lane and side. Some files mean them as seen along the route."""
    route, place = route_of(position["RouteRef"], stage), position["InRoutePosition"].choice()
    try:
        (road, way), s_m = route.at(place.number("pathS"))
        seen = way if stage.lanes_along_routes else 1
        if place.tag == "FromRoadCoordinates":
            pose = _on_road(road, s_m, place.number("t") * seen, way=way)
        else:
            lane = place.whole("laneId") * seen
            pose = _in_lane(road, s_m, lane, place.number("laneOffset", 0.0) * seen, road.way_of(lane))
            if road.way_of(lane) != way and not stage.lanes_along_routes:
                stage.notes.add(
                    f"{place.node.file.name}:{place.node.line}: lane {lane} of road {road.id} runs against the route. "
                    "If the file means lanes as seen along the route, set openscenario.route_lanes to along_route."
                )
    except (InputError, Cannot) as error:
        raise error if getattr(error, "file", None) else place.error(str(error)) from None
    return pose, pose.heading


def _on_trajectory(position: Element, stage: Stage) -> tuple[Pose, float]:
    line = trajectory_of(position["TrajectoryRef"], stage)
    if (along_m := position.number("s", least=0)) > line.end_m + BEYOND_END_M:
        raise position.error(f"the trajectory is {line.end_m:g} m long, and this is at {along_m:g}", "s")
    pose = Pose(*line.at(along_m, position.number("t", 0.0)))
    return pose, pose.heading


_POSES = {
    "WorldPosition": _world,
    "RelativeWorldPosition": _beside_entity,
    "RelativeObjectPosition": _beside_entity,
    "RoadPosition": _road,
    "LanePosition": _road,
    "RelativeRoadPosition": _relative_on_road,
    "RelativeLanePosition": _relative_in_lane,
    "RoutePosition": _on_route,
    "TrajectoryPosition": _on_trajectory,
}


def spot_of(holder: Element, stage: Stage) -> Spot:
    pose = pose_of(holder, stage)
    if not (spot := pose.spot or stage.network.locate(*pose[:3])):
        raise holder.error("a route needs roads, and the scenario has none")
    return spot


def route_of(holder: Element, stage: Stage) -> Route:
    route = stage.entry(holder, "Route")
    if route.flag("closed", False):
        raise route.error("a closed route is not supported", "closed")
    if len(waypoints := route.all("Waypoint")) < 2:
        raise route.error("expected at least two waypoints")
    for it in waypoints:
        it.word("routeStrategy", ("shortest", "fastest", "leastIntersections"))
    spots = [spot_of(it["Position"], stage) for it in waypoints]
    try:
        return Route.through(stage.network, spots, spots[0].road.way_of(spots[0].lane))
    except InputError as error:
        raise error if error.file else route.error(error.problem) from None


def trajectory_of(holder: Element, stage: Stage, timed: bool = False, row: int | None = None) -> Line:
    """A spline that names no start begins where the entity of `row` is."""
    trajectory = stage.entry(holder, "Trajectory")
    if trajectory.flag("closed", False):
        raise trajectory.error("a closed trajectory is not supported", "closed")
    shape = trajectory["Shape"].choice()
    line = _polyline(shape, stage, timed) if shape.tag == "Polyline" else _spline(shape, stage, timed, row)
    if timed and ((steps_s := np.diff(line.points[:, WHEN])) < 0).any():
        raise shape.error("its times go backwards")
    if timed and (np.diff(line.points[:, ALONG])[steps_s == 0] > 1e-6).any():
        raise shape.error("it is in two places at one time")
    return line


def _polyline(shape: Element, stage: Stage, timed: bool) -> Line:
    """It faces where it goes, so each chord has two points of its own."""
    vertices = shape.all("Vertex")
    if not 2 <= len(vertices) <= MOST_POINTS // 2:
        raise shape.error(f"expected from 2 to {MOST_POINTS // 2:,} vertices")
    poses, times_s = (
        [pose_of(it["Position"], stage) for it in vertices],
        [timed and it.number("time") for it in vertices],
    )
    headings, last = list[float](), poses[0]
    for at, pose in enumerate(poses[1:], 1):
        if hypot(pose.x_m - last.x_m, pose.y_m - last.y_m) > JITTER_M:
            heading, last = atan2(pose.y_m - last.y_m, pose.x_m - last.x_m), pose
            headings += [heading] * (at - len(headings))
    headings += [headings[-1] if headings else last.heading] * (len(poses) - 1 - len(headings))
    rows = [
        (*poses[at][:2], heading, times_s[at]) for chord, heading in enumerate(headings) for at in (chord, chord + 1)
    ]
    return Line.through(*np.array(rows).T)


def _spline(shape: Element, stage: Stage, timed: bool, row: int | None) -> Line:
    is_single = shape.tag == "Clothoid"
    segments, pieces = [shape] if is_single else shape.all("ClothoidSplineSegment"), list[Floats]()
    if not segments:
        raise shape.error("expected a segment")
    times_s = [it.number("startTime" if is_single else "timeStart") if timed else 0.0 for it in segments]
    times_s.append(shape.number("stopTime" if is_single else "timeEnd") if timed else 0.0)
    for at, segment in enumerate(segments):
        length_m = segment.number("length", least=1e-6)
        if start := segment["Position"] if is_single else segment.find("PositionStart"):
            x_m, y_m, heading = pose_of(start, stage)[:3]
        elif pieces:
            x_m, y_m, heading = pieces[-1][-1, [X, Y, HEADING]]
        elif row is None:
            raise segment.error("expected a PositionStart")
        else:
            x_m, y_m, heading = (mover := stage.there(row)).x_m, mover.y_m, mover.heading
        if is_single:
            first = shape.number("curvature")
            last = first + length_m * shape.number("curvaturePrime", shape.number("curvatureDot", 0.0))
        else:
            first, last = segment.number("curvatureStart"), segment.number("curvatureEnd")
        pieces.append(points := clothoid(x_m, y_m, heading + segment.number("hOffset", 0.0), length_m, first, last))
        points[:, WHEN] = np.linspace(times_s[at], times_s[at + 1], len(points))
        if sum(map(len, pieces)) > MOST_POINTS:
            raise segment.error(f"the trajectory needs more than the limit of {MOST_POINTS:,} points")
    return Line.through(*np.concatenate(pieces).T[1:])
