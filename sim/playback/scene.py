"""The road and its actors in three dimensions: x is along the road's beginning, y to the left of that, and z up."""

from bisect import bisect_right
from collections.abc import Iterator
from math import cos, radians, sin
from typing import NamedTuple

from sim.playback.messages import Message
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
    markings: list[tuple[Point, Point]] | None
    """The lanes' lines around us. None while those that were last given will do."""


class _Piece(NamedTuple):
    """Where a straight or an arc begins. Its curvature is positive to the left."""

    s_m: float
    x_m: float
    y_m: float
    yaw: float
    curvature: float

    def at(self, s_m: float, curvature: float = 0) -> "_Piece":
        turn = self.curvature * (s_m - self.s_m)
        chord_m = 2 * sin(turn / 2) / self.curvature if self.curvature else s_m - self.s_m
        x_m, y_m = self.x_m + chord_m * cos(self.yaw + turn / 2), self.y_m + chord_m * sin(self.yaw + turn / 2)
        return _Piece(s_m, x_m, y_m, self.yaw + turn, curvature)


class Scene:
    """Follows messages that were made with `actors`."""

    def __init__(self) -> None:
        self._pieces = [_Piece(0, 0, 0, 0, 0)]
        self._lanes = self._all_lanes = 1
        self._drawn_at_m: float | None = None

    def after(self, message: Message) -> View | None:
        """None unless the message places the actors."""
        if road := message.get("road"):
            self._lay(road)
        if not (actors := message.get("actors")):
            return None
        boxes = list(map(self._box, actors))
        ours = [actor["actor"] for actor in actors].index("ego")
        at_m, drawn_at_m = actors[ours]["s_m"] // REDRAW_M * REDRAW_M, self._drawn_at_m
        self._drawn_at_m = at_m
        return View(boxes[ours], boxes, None if at_m == drawn_at_m else list(self._markings(int(at_m))))

    def _lay(self, road: Message) -> None:
        self._lanes, self._all_lanes, self._drawn_at_m = road["lanes"], road["lanes"] + road["oncoming_lanes"], None
        del self._pieces[1:]
        for curve in road["curves"]:
            arc = self._pieces[-1].at(curve["at_m"], (1 if curve["to"] == "left" else -1) / curve["radius_m"])
            self._pieces += [arc, arc.at(curve["at_m"] + curve["length_m"])]

    def _place(self, s_m: float, d_m: float) -> tuple[float, float, float]:
        """x, y, and the road's direction there."""
        piece = self._pieces[bisect_right(self._pieces, s_m, lo=1, key=lambda it: it.s_m) - 1].at(s_m)
        return piece.x_m + d_m * sin(piece.yaw), piece.y_m - d_m * cos(piece.yaw), piece.yaw

    def _box(self, actor: Message) -> Box:
        x_m, y_m, road_yaw = self._place(actor["s_m"], actor["d_m"])
        name, height_m = actor["actor"], BODIES[actor["kind"]].height_m
        half_yaw = (road_yaw - radians(actor["heading_deg"])) / 2
        return Box(
            label="" if name == "ego" or name.startswith("traffic-") else name,
            centre=(x_m, y_m, height_m / 2),
            size=(actor["length_m"], actor["width_m"], height_m),
            quaternion=(0, 0, sin(half_yaw), cos(half_yaw)),
            colour=_EGO if name == "ego" else _COLOURS.get(actor["kind"], _VEHICLE),
        )

    def _markings(self, at_m: int) -> Iterator[tuple[Point, Point]]:
        """Solid at the edges and between the directions, and dashed between the lanes of one."""
        for line in range(self._all_lanes + 1):
            d_m = (0.5 - line) * LANE_WIDTH_M
            period_m = DASH_M if line in (0, self._lanes, self._all_lanes) else DASH_PERIOD_M
            for s_m in range(at_m - BEHIND_M, at_m + AHEAD_M, period_m):
                yield (*self._place(s_m, d_m)[:2], 0), (*self._place(s_m + DASH_M, d_m)[:2], 0)
