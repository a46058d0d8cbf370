"""The road and its actors in three dimensions: x is along the road's beginning, y to the left of that, and z up."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from math import cos, radians, sin
from typing import NamedTuple

from sim.playback.messages import STRAIGHT_ROAD, Message
from sim.world.road.actors import BODIES, LANE_WIDTH_M

DASH_M, DASH_PERIOD_M = 3, 12
REDRAW_M = 8 * DASH_PERIOD_M
BEHIND_M, AHEAD_M = 2 * REDRAW_M, 5 * REDRAW_M
LINE_WIDTH_M = 0.15

Colour = tuple[int, int, int]
MARKING: Colour = (150, 155, 160)
_EGO, _VEHICLE, _PERSON, _OBJECT = (59, 130, 196), (170, 178, 186), (224, 160, 48), (217, 72, 43)
_COLOURS = {"pedestrian": _PERSON, "cyclist": _PERSON, "motorcycle": _PERSON, "object": _OBJECT}

Point = tuple[float, float, float]
Line = tuple[Point, Point]


class Box(NamedTuple):
    label: str
    """Empty for us and for nameless traffic."""
    centre: Point
    size: Point
    quaternion: tuple[float, float, float, float]
    colour: Colour


class View(NamedTuple):
    """What to draw from one instant on."""

    ego: Box
    boxes: list[Box]
    markings: list[Line] | None
    """The lanes' lines around us. None while those that were last given will do."""


class _Piece(NamedTuple):
    """Where a straight or an arc begins. Its curvature is positive to the left."""

    s_m: float
    x_m: float
    y_m: float
    yaw: float
    curvature: float

    def place(self, s_m: float, d_m: float = 0) -> tuple[float, float, float]:
        """x, y, and the road's direction there."""
        from_m, x_m, y_m, from_yaw, curvature = self
        half_turn = curvature * (s_m - from_m) / 2
        chord_m = 2 * sin(half_turn) / curvature if curvature else s_m - from_m
        chord_yaw, yaw = from_yaw + half_turn, from_yaw + 2 * half_turn
        return x_m + chord_m * cos(chord_yaw) + d_m * sin(yaw), y_m + chord_m * sin(chord_yaw) - d_m * cos(yaw), yaw

    def next(self, s_m: float, curvature: float) -> "_Piece":
        return _Piece(s_m, *self.place(s_m), curvature)


class Scene:
    """Follows messages that were made with `actors`."""

    def __init__(self) -> None:
        self._lay(STRAIGHT_ROAD)

    def after(self, message: Message) -> View | None:
        """None unless the message places the actors."""
        if road := message.get("road"):
            self._lay(road)
        if not (actors := message.get("actors")):
            return None
        boxes = list(map(self._box, actors))
        ours = [actor["actor"] for actor in actors].index("ego")
        return View(boxes[ours], boxes, self._new_markings(int(actors[ours]["s_m"] // REDRAW_M) * REDRAW_M))

    def _lay(self, road: Message) -> None:
        self._lanes, self._all_lanes = road["lanes"], road["lanes"] + road["oncoming_lanes"]
        self._pieces = [_Piece(0, 0, 0, 0, 0)]
        for curve in road["curves"]:
            arc = self._pieces[-1].next(curve["at_m"], (1 if curve["to"] == "left" else -1) / curve["radius_m"])
            self._pieces += [arc, arc.next(curve["at_m"] + curve["length_m"], 0)]
        self._joints_m = [piece.s_m for piece in self._pieces[1:]]
        self._drawn: dict[int, list[Line]] = {}
        """The markings of each stretch of REDRAW_M around us, by its beginning."""

    def _place(self, s_m: float, d_m: float) -> tuple[float, float, float]:
        return self._pieces[bisect_right(self._joints_m, s_m)].place(s_m, d_m)

    def _box(self, actor: Message) -> Box:
        x_m, y_m, road_yaw = self._place(actor["s_m"], actor["d_m"])
        label, size, colour = _looks(actor["actor"], actor["kind"], actor["length_m"], actor["width_m"])
        half_yaw = (road_yaw - radians(actor["heading_deg"])) / 2
        return Box(label, (x_m, y_m, size[2] / 2), size, (0, 0, sin(half_yaw), cos(half_yaw)), colour)

    def _new_markings(self, at_m: int) -> list[Line] | None:
        if next(iter(self._drawn), None) == at_m - BEHIND_M:
            return None
        stretches_m = range(at_m - BEHIND_M, at_m + AHEAD_M, REDRAW_M)
        self._drawn = {from_m: self._drawn.get(from_m) or list(self._markings(from_m)) for from_m in stretches_m}
        return list(chain.from_iterable(self._drawn.values()))

    def _markings(self, from_m: int) -> Iterator[Line]:
        """Solid at the edges and between the directions, and dashed between the lanes of one."""
        for line in range(self._all_lanes + 1):
            d_m = (0.5 - line) * LANE_WIDTH_M
            period_m = DASH_M if line in (0, self._lanes, self._all_lanes) else DASH_PERIOD_M
            for s_m in range(from_m, from_m + REDRAW_M, period_m):
                yield (*self._place(s_m, d_m)[:2], 0), (*self._place(s_m + DASH_M, d_m)[:2], 0)


@lru_cache(maxsize=256)
def _looks(name: str, kind: str, length_m: float, width_m: float) -> tuple[str, Point, Colour]:
    label = "" if name == "ego" or name.startswith("traffic-") else name
    return label, (length_m, width_m, BODIES[kind].height_m), _EGO if name == "ego" else _COLOURS.get(kind, _VEHICLE)
