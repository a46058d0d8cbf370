"""An OpenDRIVE file's roads: their shape, their lanes, and how they join. `t` is to the left of a road's direction."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import cos, hypot, inf, pi, sin
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from sim.errors import InputError, unknown
from sim.openscenario.elements import Element
from sim.openscenario.lines import MOST_POINTS, Line, clothoid, stations, wrapped
from sim.world.scripted import ALONG, HEADING
from sim.world.state import Floats

DRIVEN_ON = ("driving", "entry", "exit", "onRamp", "offRamp", "connectingRamp", "bidirectional", "slipLane")
IGNORABLE = ("elevation", "object", "signal")
FITS, FITS_EXACTLY, WIDEST_M = 0.1, 1e-4, 100.0
# Assumed.
STEEPEST_GRADE = 0.02
HIDES_FROM_HEIGHT_M, HIDES_FROM_SIZE_M, DRIVEN_OVER_M = 0.5, 1.0, 0.1


class Cubics:
    """A value along a road, as a cubic from each of several starts. Before the first it does not change."""

    def __init__(self, elements: Sequence[Element], start: str, from_m: float = 0.0) -> None:
        self.rows = sorted((from_m + it.number(start), *(it.number(name, 0.0) for name in "abcd")) for it in elements)
        self.varies = len({row[1:] for row in self.rows}) > 1 or any(any(row[2:]) for row in self.rows)

    def at(self, s_m: float) -> float:
        if not self.rows:
            return 0.0
        begins_m, a, b, c, d = self.rows[max(bisect_right(self.rows, s_m, key=lambda row: row[0]) - 1, 0)]
        return a + (s_m := max(s_m - begins_m, 0.0)) * (b + s_m * (c + s_m * d))


class Lane(NamedTuple):
    is_driven_on: bool
    width: Cubics
    links: dict[int, int]
    """The lane that it leads to, by the direction of travel."""


@dataclass(frozen=True, eq=False)
class Section:
    from_m: float
    to_m: float
    offset: Cubics
    lanes: dict[int, Lane]

    def centre(self, lane: int, s_m: float) -> float:
        inner_m = sum(it.width.at(s_m) for key, it in self.lanes.items() if 0 < key / lane < 1)
        return self.offset.at(s_m) + (inner_m + self.lanes[lane].width.at(s_m) / 2) * (1 if lane > 0 else -1)

    def lane_at(self, s_m: float, t_m: float) -> tuple[int, float]:
        """The nearest lane, and how far outside it the point is."""
        outside_m, lane = min(
            (abs(t_m - self.centre(key, s_m)) - it.width.at(s_m) / 2, key) for key, it in self.lanes.items()
        )
        return lane, max(outside_m, 0.0)


class Road:
    def __init__(self, element: Element) -> None:
        self.element, self.id, self.length_m = element, element.text("id"), element.number("length", least=0)
        self.is_in_junction = element.text("junction", "-1") != "-1"
        self.keeps_left = element.word("rule", ("RHT", "LHT"), "RHT") == "LHT"

    def way_of(self, lane: int) -> int:
        """1 if its traffic goes in the road's direction, and otherwise -1."""
        return 1 if (lane < 0) != self.keeps_left else -1

    @cached_property
    def line(self) -> Line:
        pieces: list[Floats] = []
        for geometry in self.element.all("planView", "geometry"):
            pieces.append(points := _points_of(geometry))
            points[:, ALONG] += geometry.number("s")
            if len(pieces) > 1:
                points[:, HEADING] -= 2 * pi * round((points[0, HEADING] - pieces[-2][-1, HEADING]) / (2 * pi))
            if sum(map(len, pieces)) > MOST_POINTS:
                raise geometry.error(f"the road needs more than the limit of {MOST_POINTS:,} points")
        if not pieces:
            raise self.element.error("expected a planView with a geometry")
        return Line(np.concatenate([*(it[:-1] for it in pieces), pieces[-1][-1:]]))

    @cached_property
    def turn(self) -> float:
        return abs(wrapped(float(self.line.points[-1, HEADING] - self.line.points[0, HEADING])))

    @cached_property
    def sections(self) -> list[Section]:
        elements, offset = (
            self.element.all("lanes", "laneSection"),
            Cubics(self.element.all("lanes", "laneOffset"), "s"),
        )
        begins_m, sections = [it.number("s") for it in elements], []
        for element, from_m, to_m in zip(elements, begins_m, [*begins_m[1:], self.length_m], strict=False):
            if element.flag("singleSide", False):
                raise element.error("not supported", "singleSide")
            lanes = {
                it.whole("id"): _lane(it, from_m) for side in ("left", "right") for it in element.all(side, "lane")
            }
            if not lanes or 0 in lanes:
                raise element.error("expected lanes to the left or the right, whose ids are not 0")
            sections.append(Section(from_m, to_m, offset, lanes))
        if not sections:
            raise self.element.error("expected a laneSection")
        return sections

    def section_at(self, s_m: float) -> Section:
        return self.sections[max(bisect_right(self.sections, s_m, key=lambda it: it.from_m) - 1, 0)]

    def locate(self, x_m: float, y_m: float, heading: float) -> tuple["Spot", float]:
        """Also gives a misfit: the metres by which the point is off the road, and a little for running across it."""
        s_m, t_m = self.line.project(x_m, y_m)
        within_m = min(max(s_m, 0.0), self.length_m)
        lane, outside_m = self.section_at(within_m).lane_at(within_m, t_m)
        askew = abs(sin(heading - self.line.at(within_m)[2])) + 0.2 * self.turn * self.is_in_junction
        return Spot(self, s_m, t_m, lane), hypot(outside_m, s_m - within_m) + FITS / 2 * askew

    def unsupported(self) -> Iterator[tuple[str, InputError]]:
        """What would bear on driving or seeing here, each with its name among `IGNORABLE`."""
        slopes = self.element.all("elevationProfile", "elevation")
        for it, to_m in zip(slopes, [*(it.number("s") for it in slopes[1:]), self.length_m], strict=False):
            (b, c, d), along_m = (it.number(name, 0.0) for name in "bcd"), np.linspace(0, to_m - it.number("s"), 5)
            if abs(b + along_m * (2 * c + 3 * d * along_m)).max() > STEEPEST_GRADE:
                yield "elevation", it.error(f"our road is flat, and this is steeper than {STEEPEST_GRADE:.0%}")
        for it in self.element.all("signals", "signal"):
            if it.text("dynamic", "no") == "yes":
                yield "signal", it.error("a signal that changes is not supported")
        for it in self.element.all("objects", "object"):
            height_m = max(part.number("height", 0.0) for part in (it, *_corners(it)))
            size_m = max(it.number("length", 0.0), it.number("width", 0.0), 2 * it.number("radius", 0.0))
            is_long = _corners(it) or any(part.number("distance") == 0 for part in it.all("repeat"))
            section = self.section_at(s_m := it.number("s"))
            lane, outside_m = section.lane_at(s_m, it.number("t"))
            stands_in_lane = section.lanes[lane].is_driven_on and not outside_m and height_m > DRIVEN_OVER_M
            # A post within a test track's very wide lane is beside the way that anyone takes.
            stands_in_lane &= abs(it.number("t") - section.centre(lane, s_m)) < 2
            hides = height_m > HIDES_FROM_HEIGHT_M and (size_m > HIDES_FROM_SIZE_M or is_long)
            if (stands_in_lane or hides) and it.number("zOffset", 0.0) < 4:
                yield (
                    "object",
                    it.error("a road's objects are not simulated, and this one could be hit or hide someone"),
                )


def _corners(thing: Element) -> list[Element]:
    return [corner for it in (*thing.all("outline"), *thing.all("outlines", "outline")) for corner in it]


def _lane(element: Element, from_m: float) -> Lane:
    if (border := element.find("border")) and not element.find("width"):
        raise border.error("not supported; give the lane a width")
    links = {
        way: it.whole("id") for way, tag in ((1, "successor"), (-1, "predecessor")) for it in element.all("link", tag)
    }
    return Lane(element.text("type", "none") in DRIVEN_ON, Cubics(element.all("width"), "sOffset", from_m), links)


def _points_of(geometry: Element) -> Floats:
    x_m, y_m, heading = (geometry.number(name) for name in ("x", "y", "hdg"))
    length_m, shape = (
        geometry.number("length", least=0),
        next((it for it in geometry if it.tag != "userData"), geometry),
    )
    if shape.tag in ("line", "arc"):
        return clothoid(x_m, y_m, heading, length_m, *[shape.number("curvature") if shape.tag == "arc" else 0.0] * 2)
    if shape.tag == "spiral":
        return clothoid(x_m, y_m, heading, length_m, shape.number("curvStart"), shape.number("curvEnd"))
    if shape.tag == "poly3":
        u, v, last = Polynomial([0, 1]), Polynomial([shape.number(name) for name in "abcd"]), length_m
    elif shape.tag == "paramPoly3":
        u, v = (Polynomial([shape.number(name + axis) for name in "abcd"]) for axis in "UV")
        last = length_m if shape.word("pRange", ("arcLength", "normalized"), "normalized") == "arcLength" else 1.0
    else:
        raise shape.error("not supported; expected a line, arc, spiral, poly3 or paramPoly3")
    fine = np.linspace(0, last, 501)
    ways = u.deriv()(fine) + 1j * v.deriv()(fine)
    fine_m = np.concatenate(([0], abs(np.diff(u(fine) + 1j * v(fine))).cumsum()))
    along_m = stations(length_m, 2 * abs(np.diff(np.unwrap(np.angle(ways)))).sum() + 1e-9)
    at = np.interp(along_m * (1 if shape.tag == "poly3" else fine_m[-1] / max(length_m, 1e-9)), fine_m, fine)
    places = complex(x_m, y_m) + (u(at) + 1j * v(at)) * complex(cos(heading), sin(heading))
    headings = heading + np.unwrap(np.arctan2(v.deriv()(at), u.deriv()(at)))
    return np.column_stack((along_m, places.real, places.imag, headings, 0 * along_m))


class Leg(NamedTuple):
    """A road, and 1 or -1 for travelling in its direction or against it."""

    road: Road
    way: int


class Spot(NamedTuple):
    road: Road
    s_m: float
    t_m: float
    lane: int


class Network:
    def __init__(self, root: Element | None) -> None:
        """With no file it has no roads, and everything goes straight on."""
        if root and root.tag != "OpenDRIVE":
            raise root.error("expected an OpenDRIVE file")
        self.roads = {road.id: road for road in map(Road, root.all("road") if root else ())}
        self._junctions = {it.text("id"): it for it in (root.all("junction") if root else ())}

    def road(self, element: Element, attribute: str) -> Road:
        if (name := element.text(attribute)) not in self.roads:
            raise element.error(unknown("road", name, self.roads), attribute)
        return self.roads[name]

    def exits(self, leg: Leg) -> list[tuple[Leg, dict[int, int] | None]]:
        """Where it leads. At a junction each comes with its lanes, by the lane that they are entered from."""
        exits: list[tuple[Leg, dict[int, int] | None]] = []
        for link in leg.road.element.all("link", "successor" if leg.way > 0 else "predecessor"):
            if link.text("elementType", "road") == "road":
                exits.append((Leg(self.road(link, "elementId"), _way_in(link)), None))
            elif junction := self._junctions.get(link.text("elementId")):
                for it in junction.all("connection"):
                    if it.text("incomingRoad", "") == leg.road.id:
                        road = self.road(it, "linkedRoad" if it.has("linkedRoad") else "connectingRoad")
                        lanes = {lane.whole("from"): lane.whole("to") for lane in it.all("laneLink")}
                        exits.append((Leg(road, _way_in(it)), lanes))
        return exits

    @cached_property
    def _reaches(self) -> Floats:
        """Of each road, the x and y at which it begins, and its length."""
        starts = [(it.element["planView"]["geometry"], it.length_m) for it in self.roads.values()]
        return np.array([(it.number("x"), it.number("y"), length_m) for it, length_m in starts]).reshape(-1, 3).T

    def locate(self, x_m: float, y_m: float, heading: float, likely: Iterable[Road] = ()) -> Spot | None:
        """The place on the nearest road. Where roads overlap, it is on a `likely` one, or on one that runs this way."""
        best, least = None, inf
        for road in likely:
            if (found := road.locate(x_m, y_m, heading))[1] < FITS:
                return found[0]
        nearest_m = np.hypot(self._reaches[0] - x_m, self._reaches[1] - y_m) - self._reaches[2] - WIDEST_M
        for road, beyond_m in sorted(zip(self.roads.values(), nearest_m.tolist(), strict=True), key=lambda it: it[1]):
            if beyond_m > least or least < FITS_EXACTLY:
                break
            spot, misfit = road.locate(x_m, y_m, heading)
            best, least = (spot, misfit) if misfit < least else (best, least)
        return best


def _way_in(link: Element) -> int:
    return 1 if link.word("contactPoint", ("start", "end"), "start") == "start" else -1
