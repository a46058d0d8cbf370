"""What a script's conditions compare: distances, times and speeds of its movers, worked out at each tick."""

from math import cos, hypot, inf, pi, sin

import numpy as np

from sim.runtime.compiler import compiled
from sim.world.road.actors import Scene
from sim.world.scripted import Mover, centre
from sim.world.state import NONE, state

NEWS, SPEED, ACCELERATION, TRAVELLED, ROAD_LEFT, ANGLE, RELATIVE_SPEED, CONTACT, DISTANCE, HEADWAY, TTC = range(11)
"""The first gauge is NEWS, which flips between 0 and 1 when a mover has some."""
LONGITUDINAL, LATERAL, STRAIGHT = range(3)


@state
class Gauge:
    value: float = NONE
    """Missing while a mover is not there, and for a time that has no end."""
    kind: float = NEWS
    mover: float = 0.0
    other: float = 0.0
    """A mover beyond the actors' rows only marks a place."""
    direction: float = STRAIGHT
    between_boxes: float = False
    along_road: float = False
    angle: float = 0.0


GAUGE = np.dtype(Gauge)


def gauge_name(position: int) -> str:
    return f"gauges.{position}"


@compiled
def _reach(mover: Mover, angle: float) -> float:
    """From its centre to its furthest corner, in a direction at this angle to its own."""
    return abs(cos(angle)) * mover.half_length_m + abs(sin(angle)) * mover.half_width_m


@compiled
def _seen_from(mover: Mover, other: Mover) -> tuple[float, float]:
    """How far the centre of the other's box is ahead and to the left."""
    (x_m, y_m), (its_x_m, its_y_m), ahead, left = centre(mover), centre(other), cos(mover.heading), sin(mover.heading)
    return (its_x_m - x_m) * ahead + (its_y_m - y_m) * left, (its_y_m - y_m) * ahead - (its_x_m - x_m) * left


@compiled
def between_boxes(one: Mover, two: Mover) -> float:
    """The shortest distance, which is from a corner of one unless they overlap."""
    least_m, are_apart = inf, False
    for mover, other in ((one, two), (two, one)):
        (ahead_m, left_m), angle = _seen_from(mover, other), other.heading - mover.heading
        are_apart |= abs(ahead_m) > mover.half_length_m + _reach(other, angle)
        are_apart |= abs(left_m) > mover.half_width_m + _reach(other, angle + pi / 2)
        for corner in range(4):
            forth_m, side_m = other.half_length_m * (corner // 2 * 2 - 1), other.half_width_m * (corner % 2 * 2 - 1)
            beyond_m = abs(ahead_m + forth_m * cos(angle) - side_m * sin(angle)) - mover.half_length_m
            beside_m = abs(left_m + forth_m * sin(angle) + side_m * cos(angle)) - mover.half_width_m
            least_m = min(least_m, hypot(max(beyond_m, 0.0), max(beside_m, 0.0)))
    return least_m if are_apart else 0.0


@compiled
def _approach(gauge: Gauge, mover: Mover, other: Mover, shortest_m: float) -> float:
    """A distance, or the time to cover it."""
    if gauge.along_road:
        ahead_m, left_m, own, its = other.s_m - mover.s_m, mover.d_m - other.d_m, mover.yaw, other.yaw
    else:
        (ahead_m, left_m), own, its = _seen_from(mover, other), 0.0, other.heading - mover.heading
    reach_ahead_m = reach_left_m = 0.0
    if gauge.between_boxes:
        reach_ahead_m = _reach(mover, own) + _reach(other, its)
        reach_left_m = _reach(mover, own + pi / 2) + _reach(other, its + pi / 2)
    else:
        for it, angle, sign in ((mover, own, 1.0), (other, its, -1.0)):
            ahead_m += sign * (it.forward_m * cos(angle) - it.leftward_m * sin(angle))
            left_m += sign * (it.forward_m * sin(angle) + it.leftward_m * cos(angle))
    is_ahead = ahead_m * cos(own) + left_m * sin(own) >= 0
    ahead_m, left_m = ahead_m * (gauge.direction != LATERAL), left_m * (gauge.direction != LONGITUDINAL)
    distance_m = hypot(max(abs(ahead_m) - reach_ahead_m, 0.0), max(abs(left_m) - reach_left_m, 0.0))
    if shortest_m >= 0:
        distance_m = shortest_m
    if gauge.kind == DISTANCE:
        return distance_m
    closing_mps = mover.speed_mps * is_ahead
    if gauge.kind == TTC:
        closing_mps = (mover.speed_mps * cos(own) - other.speed_mps * cos(its)) * ahead_m
        closing_mps += (mover.speed_mps * sin(own) - other.speed_mps * sin(its)) * left_m
        closing_mps /= max(hypot(ahead_m, left_m), 1e-9)
    return distance_m / closing_mps if closing_mps > 1e-9 else NONE


@compiled
def read_gauges(scene: Scene, has_news: bool) -> None:
    script, actors = scene.script, scene.actors
    for gauge in script.gauges:
        row, its_row = int(gauge.mover), int(gauge.other)
        mover, other, kind = script.movers[row], script.movers[its_row], gauge.kind
        if kind == NEWS:
            gauge.value = (gauge.value == 1) != has_news
        elif not actors[row].present or (its_row < len(script.lines) and not actors[its_row].present):
            gauge.value = NONE
        elif kind <= TRAVELLED:
            gauge.value = mover.speed_mps if kind == SPEED else mover.travelled_m
            gauge.value = mover.accel_mps2 if kind == ACCELERATION else gauge.value
        elif kind == ROAD_LEFT:
            gauge.value = script.our_line[-1, 0] - mover.s_m
        elif kind == ANGLE:
            gauge.value = abs(((mover.yaw if gauge.along_road else mover.heading) - gauge.angle + pi) % (2 * pi) - pi)
        elif kind == RELATIVE_SPEED:
            gauge.value = mover.speed_mps - other.speed_mps
        elif kind == CONTACT and not (row and its_row):
            gauge.value = actors[row + its_row].struck
        else:
            is_exact = kind == CONTACT or (gauge.between_boxes and gauge.direction == STRAIGHT and not gauge.along_road)
            shortest_m = between_boxes(mover, other) if is_exact else -1.0
            gauge.value = shortest_m == 0 if kind == CONTACT else _approach(gauge, mover, other, shortest_m)
