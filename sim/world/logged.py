"""Values from a real drive's log, which stand in for the models' and the sensors' own."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.runtime.compiler import compiled
from sim.world.driver.attention import FORWARD, Driver
from sim.world.hooks import World
from sim.world.road.actors import LANE_WIDTH_M, PLACED, Cast, Road, Scene, centre_of, remove
from sim.world.road.weather import (
    BRAKES_MPS2,
    DRY,
    FRICTION,
    GOOD_VIEW_M,
    GRAVITY_MPS2,
    ICY,
    POOR_VIEW_M,
    Weather,
)
from sim.world.state import NONE, Floats, Trace, clamp, state
from sim.world.vehicle.car import Car
from sim.world.vehicle.faults import Faults

ONLY_RECORDED = ("accel_mps2", "distance_m", "lane", "crashed")
"""The cars' motion rests on these, so the models keep their own."""
NOWHERE = -1
NEAREST_M = 0.01


class Logged(NamedTuple):
    """One signal."""

    trace: Trace
    """Seconds, and codes. Nothing is logged before the first of the seconds, and the last code holds."""
    stepwise: bool
    values: Sequence[Any] = ()
    """Of a list, an object or a text: what the codes, from 0, stand for."""


class Feed(NamedTuple):
    """A signal, and where its values go."""

    logged: Logged
    field: int = NOWHERE
    """The cell of a model's field."""
    quantity: int = NOWHERE
    """Its position among those that are recorded and sensed."""
    report: int = NOWHERE
    """The cell that a Context field is sensed in."""


class Playback(NamedTuple):
    """The feeds of one episode, as the kernel holds them."""

    feeds: NDArray[Any]
    points: Trace
    cells: Floats


_FEED = np.dtype(
    [(name, "i8") for name in ("at", "end", "stepwise", "field", "quantity", "report", "begun")] + [("value", "f8")]
)
_NO_FEEDS, _NO_POINTS = np.zeros(0, _FEED), np.zeros((2, 0))


def playback(feeds: Sequence[Feed], cells: Floats) -> Playback:
    if not feeds:
        return Playback(_NO_FEEDS, _NO_POINTS, cells)
    edges = np.cumsum([0, *(it.logged.trace.shape[1] for it in feeds)])
    rows = [(edges[at], edges[at + 1], it.logged.stepwise, *it[1:], False, NONE) for at, it in enumerate(feeds)]
    return Playback(np.array(rows, _FEED), np.ascontiguousarray(np.hstack([it.logged.trace for it in feeds])), cells)


@compiled
def play(log: Playback, now_s: float) -> None:
    """Bring each feed's value up to the present."""
    t_s, codes = log.points[0], log.points[1]
    for feed in log.feeds:
        while feed.at + 1 < feed.end and t_s[feed.at + 1] <= now_s:
            feed.at += 1
        at = feed.at
        feed.begun, feed.value = t_s[at] <= now_s, codes[at]
        if not feed.stepwise and at + 1 < feed.end and t_s[at] < now_s:
            feed.value += (codes[at + 1] - codes[at]) * (now_s - t_s[at]) / (t_s[at + 1] - t_s[at])


@compiled
def set_fields(log: Playback) -> None:
    """A tick calls this after each group of models, so that the next group works from what was logged."""
    for feed in log.feeds:
        if feed.begun and feed.field != NOWHERE:
            log.cells[feed.field] = feed.value


@compiled
def set_quantities(log: Playback, quantities: Floats) -> None:
    for feed in log.feeds:
        if feed.begun and feed.quantity != NOWHERE:
            quantities[feed.quantity] = feed.value


@compiled
def set_reports(log: Playback) -> None:
    for feed in log.feeds:
        if feed.begun and feed.report != NOWHERE:
            log.cells[feed.report] = feed.value


@state
class Placement:
    """Where a log puts our car in its lane, and the lead."""

    offset_m: float = NONE
    row: float = 0.0
    placed_vehicle: float = 0.0
    vehicle: float = 0.0
    """A number that changes with the lead, and 0 for none."""
    relative: float = False
    """The lead's speed and acceleration count from ours."""
    gap_m: float = 0.0
    speed_mps: float = 0.0
    accel_mps2: float = 0.0


@compiled
def place(placement: Placement, scene: Scene, road: Road, car: Car) -> None:
    """Before the actors move. The lead arrives anew at each tick, so its jumps strike nothing."""
    ego, lead = scene.actors[0], scene.actors[int(placement.row)]
    if placement.offset_m == placement.offset_m:
        reach_m = LANE_WIDTH_M / 2 - NEAREST_M
        ego.d_m, ego.moved_d_m = centre_of(road.lane) + clamp(placement.offset_m, -reach_m, reach_m), 0.0
    if placement.row and placement.vehicle:
        road.rows_changed = road.rows_changed or not lead.present
        lead.frames *= placement.vehicle == placement.placed_vehicle
        lead.present = lead.arriving = True
        lead.ahead_m, lead.d_m, lead.to_d_m = max(placement.gap_m, NEAREST_M), ego.d_m, ego.d_m
        lead.speed_mps = max(placement.speed_mps + placement.relative * car.speed_mps, 0.0)
        lead.accel_mps2 = placement.accel_mps2 + placement.relative * car.accel_mps2
    elif placement.row and lead.present:
        remove(lead, road)
    placement.placed_vehicle = placement.vehicle


def add_lead(world: World) -> None:
    """The actor that a logged gap places."""
    if row := world[Cast].add("lead", "car", 1, centre_of(world[Road].lane), 0):
        world[Placement].row, world[Cast][row].drives = row, PLACED


def _braking_limit_mps2(friction: Floats) -> Floats:
    return np.clip(friction * GRAVITY_MPS2, 0.1, BRAKES_MPS2)


_FOLLOWS: Mapping[str, Sequence[tuple[type, str, Callable[[Floats], Any]]]] = {
    "friction": [
        (Weather, "grip", lambda it: it / FRICTION[DRY]),
        (Weather, "braking_limit_mps2", _braking_limit_mps2),
    ],
    "grip": [
        (Weather, "friction", lambda it: it * FRICTION[DRY]),
        (Weather, "braking_limit_mps2", lambda it: _braking_limit_mps2(it * FRICTION[DRY])),
    ],
    "road": [(Weather, "patch", lambda it: np.where(it == ICY, len(FRICTION) - 1, it))],
    "visibility_m": [(Weather, "visibility", lambda it: np.digitize(it, [GOOD_VIEW_M, POOR_VIEW_M]))],
    "gaze": [(Driver, "eyes_on_road", lambda it: it == FORWARD)],
    "eyes_closed": [(Driver, "asleep", np.copy), (Driver, "microsleep_until_ms", np.zeros_like)],
    "lane_offset_m": [(Placement, "offset_m", np.copy)],
    "camera_ok": [(Faults, "road_camera_blocked", np.logical_not)],
    "model_ok": [(Faults, "model_failed", np.logical_not)],
}
"""Fields that a model works out in the same step as a true quantity, or from which it does. They follow its log."""


def following(quantity: str, logged: Logged) -> Iterator[tuple[type, str, Logged]]:
    """The other fields that a logged true quantity sets. One that is not a number changes only at the log's samples."""
    for model, field, convert in _FOLLOWS.get(quantity, ()):
        codes = convert(logged.trace[1])
        yield model, field, Logged(np.array([logged.trace[0], codes], float), logged.stepwise or codes.dtype != float)
