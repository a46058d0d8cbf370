"""Ways through the roads: a route from waypoint to waypoint, and the course that a lane takes along it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from heapq import heappop, heappush
from itertools import count, pairwise
from math import inf, pi, radians

import numpy as np

from sim.errors import InputError
from sim.openscenario.lines import MOST_POINTS, Line
from sim.openscenario.opendrive import Leg, Network, Road, Section, Spot
from sim.world.scripted import ALONG, HEADING, X, Y
from sim.world.state import Floats

TURN = radians(30)
"""A way through a junction that bends by more is a turn."""
AHEAD_M, BEHIND_M, MOST_SECTIONS = 30_000.0, 1000.0, 2000
"""How far a course is followed, which matters where the roads make a ring."""
WIDTHS_EVERY_M = 2.0
SAME_CURVATURE, STRAIGHT_CURVATURE = 5e-4, 1e-5


@dataclass(frozen=True)
class Route:
    legs: tuple[Leg, ...]
    from_m: float
    """Where it begins on its first road."""

    @classmethod
    def through(cls, network: Network, spots: Sequence[Spot], way: int) -> "Route":
        """The shortest that sets off this `way`."""
        legs = [Leg(spots[0].road, way)]
        for before, spot in pairwise(spots):
            if spot.road is not before.road or (spot.s_m - before.s_m) * legs[-1].way < 0:
                legs += _shortest(network, legs[-1], spot.road)
        return cls(tuple(legs), spots[0].s_m)

    def at(self, along_m: float) -> tuple[Leg, float]:
        """The leg, and the place on its road."""
        along_m += self.from_m if self.legs[0].way > 0 else self.legs[0].road.length_m - self.from_m
        for leg in self.legs:
            if 0 <= along_m <= leg.road.length_m + 1e-6:
                return leg, along_m if leg.way > 0 else leg.road.length_m - along_m
            along_m -= leg.road.length_m
        raise InputError("this is beyond the route's ends")


@lru_cache(maxsize=256)
def _shortest(network: Network, start: Leg, goal: Road) -> list[Leg]:
    """The legs after `start`."""
    order, seen = count(1), set()
    queue: list[tuple[float, int, list[Leg]]] = [(0.0, 0, [])]
    while queue:
        length_m, _, legs = heappop(queue)
        if legs and legs[-1].road is goal:
            return legs
        for leg, _ in network.exits(legs[-1] if legs else start):
            if leg not in seen:
                seen.add(leg)
                heappush(queue, (length_m + leg.road.length_m, next(order), [*legs, leg]))
    raise InputError(f"no way leads from road {start.road.id} to road {goal.id}")


@dataclass(frozen=True, eq=False)
class Course:
    """The centre of a lane, on through every road that it leads to. Distances count from the section that was named."""

    network: Network
    line: Line
    legs: tuple[Leg, ...]
    """Those ahead."""

    @cached_property
    def roads(self) -> list[Road]:
        return list(dict.fromkeys(leg.road for leg in self.legs))

    @cached_property
    def unsupported(self) -> list[tuple[str, InputError]]:
        """On its own roads, and the objects on those that join them, which could hide what crosses."""
        turns = [it for leg in self.legs for it, _ in self.network.exits(leg)]
        sides = dict.fromkeys(it.road for it in (*turns, *(it for leg in turns for it, _ in self.network.exits(leg))))
        found = [it for road in sides for it in road.unsupported() if it[0] == "object"]
        return [*(it for road in self.roads for it in road.unsupported()), *found]

    @cached_property
    def bends(self) -> list[tuple[float, float, float]]:
        """As arcs that turn as much: where each begins and ends, and its curvature to the left."""
        along_m, headings = self.line.points[:, ALONG].tolist(), self.line.points[:, HEADING].tolist()
        bends, first, its = [], 0, None
        for at in range(len(along_m)):
            if at + 1 < len(along_m) and along_m[at + 1] - along_m[at] < 1e-3:
                continue
            own = (headings[at + 1] - headings[at]) / (along_m[at + 1] - along_m[at]) if at + 1 < len(along_m) else inf
            own *= abs(own) >= STRAIGHT_CURVATURE
            if its is None or abs(own - its) > SAME_CURVATURE or bool(own) != bool(its):
                mean = (headings[at] - headings[first]) / (along_m[at] - along_m[first]) if its else 0.0
                if abs(mean) >= STRAIGHT_CURVATURE:
                    bends.append((along_m[first], along_m[at], mean))
                first, its = at, own
        return bends


@lru_cache(maxsize=256)
def course_of(network: Network, leg: Leg, section: Section, lane: int, route: tuple[Leg, ...], turns: bool) -> Course:
    """At a junction it keeps to the `route`, or else goes straightest on. Unless it `turns`, it ends where it must."""
    ahead = list(_walk(network, leg, section, lane, route, turns, AHEAD_M))
    behind = list(_walk(network, Leg(leg.road, -leg.way), section, lane, (), False, BEHIND_M))[1:]
    pieces = [_centre(Leg(it.road, -it.way), *rest) for it, *rest in reversed(behind)]  # type: ignore[arg-type]
    first = sum(map(len, pieces))
    for piece in ahead:
        pieces.append(_centre(*piece))
        if sum(map(len, pieces)) > MOST_POINTS:
            raise piece[0].road.element.error(f"a lane needs more than the limit of {MOST_POINTS:,} points")
    line = Line.through(*np.concatenate(pieces).T)
    return Course(network, line.shifted(-line.points[first, ALONG]), tuple(it for it, _, _ in ahead))


def _walk(
    network: Network, leg: Leg, section: Section, lane: int, route: tuple[Leg, ...], turns: bool, most_m: float
) -> Iterator[tuple[Leg, Section, int]]:
    route = route[route.index(leg) + 1 :] if leg in route else ()
    most_m += section.to_m - section.from_m
    for _ in range(MOST_SECTIONS):
        yield leg, section, lane
        if (most_m := most_m - (section.to_m - section.from_m)) < 0:
            return
        linked, sections = section.lanes[lane].links.get(leg.way), leg.road.sections
        if 0 <= (at := sections.index(section) + leg.way) < len(sections):
            section, lane = sections[at], linked or lane
        else:
            exits = {
                it: linked or lane * leg.way * it.way if lanes is None else lanes[lane]
                for it, lanes in network.exits(leg)
                if lanes is None or lane in lanes
            }
            if route and route[0] not in exits:
                raise InputError(
                    f"lane {lane} of road {leg.road.id} does not lead to the route's road {route[0].road.id}"
                )
            if not exits:
                return
            leg = route[0] if route else min(exits, key=lambda it: it.road.turn)
            if not (route or turns) and is_turn(leg):
                return
            section, lane, route = leg.road.sections[0 if leg.way > 0 else -1], exits[leg], route[1:]
        if lane not in section.lanes:  # It has merged into its neighbour.
            lane = min(section.lanes, key=lambda it: (it * lane < 0, abs(it - lane)))


def is_turn(leg: Leg) -> bool:
    return leg.road.is_in_junction and leg.road.turn > TURN


def _centre(leg: Leg, section: Section, lane: int) -> Floats:
    """Rows of x, y and heading, in the order of travel."""
    points = leg.road.line.points
    s_m = points[(points[:, ALONG] > section.from_m + 1e-3) & (points[:, ALONG] < section.to_m - 1e-3), ALONG]
    s_m = np.concatenate(([section.from_m], s_m, [section.to_m]))
    t_m: Floats | float = section.centre(lane, section.from_m)
    slope: Floats | float = 0.0
    if section.offset.varies or any(it.width.varies for key, it in section.lanes.items() if 0 < key / lane <= 1):
        even_m = np.linspace(s_m[0], s_m[-1], min(int((s_m[-1] - s_m[0]) / WIDTHS_EVERY_M), MOST_POINTS) + 2)
        s_m = np.union1d(s_m, even_m)
        t_m = np.array([section.centre(lane, at) for at in s_m.tolist()])
        slope = (np.array([section.centre(lane, at + 1e-4) for at in s_m.tolist()]) - t_m) / 1e-4
    x_m, y_m, heading = (np.interp(s_m, points[:, ALONG], points[:, column]) for column in (X, Y, HEADING))
    rows = x_m - t_m * np.sin(heading), y_m + t_m * np.cos(heading), heading + np.arctan(slope) + pi * (leg.way < 0)
    return np.column_stack(rows)[:: leg.way]
