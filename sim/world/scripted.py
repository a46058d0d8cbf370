"""Actors that do exactly what a script says, as a test track's targets do: no grip, light or neighbour holds them back.

Each moves in the plane, at an offset from a line, and is then projected onto our road.
Angles and offsets are to the left.
"""

from math import atan2, cos, inf, pi, sin, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.runtime.compiler import compiled
from sim.world.driver.steering import Lane
from sim.world.road.actors import LANE_WIDTH_M, SCRIPTED, Actor, Road, Scene, centre_of
from sim.world.state import KPH, Floats, Time, clamp, state
from sim.world.vehicle.car import Car

ALONG, X, Y, HEADING, WHEN = range(5)
"""The columns of a line, which has a row for each point."""
HOLDS, RAMPS, KEEPS_GAP, SYNCHRONISES, TIMED, TRACES = range(6)
"""What decides a mover's speed or its offset. The last two are a line with times, and one without."""
SHAPES = ("linear", "cubic", "sinusoidal")

# Assumed.
HARDEST_MPS2 = 15.0
GAP_REACHED_M, GAP_CLOSES_S = 0.1, 0.5


@state
class Mover:
    """Its place is that of its reference point, which for a vehicle is the middle of the rear axle."""

    x_m: float = 0.0
    y_m: float = 0.0
    heading: float = 0.0
    speed_mps: float = 0.0
    accel_mps2: float = 0.0
    travelled_m: float = 0.0
    moved_ms: float = 0.0
    """When it last moved, which tells whether a master has had its turn in this tick."""
    # Its box, from that point.
    forward_m: float = 0.0
    leftward_m: float = 0.0
    half_length_m: float = 0.0
    half_width_m: float = 0.0
    # Its line.
    points: float = 0.0
    along_m: float = 0.0
    offset_m: float = 0.0
    askew: float = 0.0
    """Its heading less the line's, until it moves."""
    # Its box on our road.
    s_m: float = 0.0
    d_m: float = 0.0
    yaw: float = 0.0
    quarter: float = 0.0
    """Which of `HEADINGS` is nearest."""
    jumped: float = False
    # Its speed.
    pace: float = HOLDS
    pace_shape: float = 0.0
    pace_began_s: float = 0.0
    pace_takes_s: float = 0.0
    """For a line with times, how many seconds each of those takes."""
    from_mps: float = 0.0
    to_mps: float = 0.0
    master: float = 0.0
    master_share: float = 0.0
    """Of the master's speed, which is added to `to_mps`."""
    lasts: float = False
    gap_m: float = 0.0
    """To the master, positive if that is ahead."""
    gap_s: float = 0.0
    gap_share: float = 0.0
    """1 if the time gap is at the master's speed, and 0 if at its own."""
    most_mps: float = 0.0
    most_mps2: float = 0.0
    least_mps2: float = 0.0
    goal_m: float = 0.0
    master_goal_m: float = 0.0
    steady_m: float = 0.0
    steady_s: float = 0.0
    # Its offset.
    steering: float = HOLDS
    shift_shape: float = 0.0
    shift_began: float = 0.0
    shift_takes: float = 0.0
    shifts_by_distance: float = False
    from_offset_m: float = 0.0
    to_offset_m: float = 0.0


MOVER = np.dtype(Mover)
Movers = NDArray[Any]


@compiled
def _point_before(line: Floats, column: int, value: float) -> int:
    low, high = 0, len(line) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if line[middle, column] <= value else (low, middle)
    return low


@compiled
def point_at(line: Floats, along_m: float, offset_m: float) -> tuple[float, float, float, float]:
    """x, y, the heading and the line's curvature. Beyond its ends a line goes straight on."""
    at = _point_before(line, ALONG, along_m)
    length_m = max(line[at + 1, ALONG] - line[at, ALONG], 1e-9)
    share = clamp((along_m - line[at, ALONG]) / length_m, 0.0, 1.0)
    turn, beyond_m = line[at + 1, HEADING] - line[at, HEADING], along_m - line[at, ALONG] - share * length_m
    heading = line[at, HEADING] + share * turn
    x_m = line[at, X] + share * (line[at + 1, X] - line[at, X]) + beyond_m * cos(heading) - offset_m * sin(heading)
    y_m = line[at, Y] + share * (line[at + 1, Y] - line[at, Y]) + beyond_m * sin(heading) + offset_m * cos(heading)
    return x_m, y_m, heading, turn / length_m if abs(beyond_m) < 1e-6 else 0.0


@compiled
def shaped(shape: float, share: float) -> float:
    """How much of a change is made after this share of its time."""
    share = clamp(share, 0.0, 1.0)
    return share if shape == 0 else share**2 * (3 - 2 * share) if shape == 1 else (1 - cos(pi * share)) / 2


@compiled
def centre(mover: Mover) -> tuple[float, float]:
    """Of its box."""
    ahead, left = cos(mover.heading), sin(mover.heading)
    return (
        mover.x_m + mover.forward_m * ahead - mover.leftward_m * left,
        mover.y_m + mover.forward_m * left + mover.leftward_m * ahead,
    )


@compiled
def project(mover: Mover, our_line: Floats, home_d_m: float) -> None:
    """Find its box on our road, near where it last was."""
    (x_m, y_m), left_m, heading = centre(mover), 0.0, 0.0
    for _ in range(8):
        foot_x_m, foot_y_m, heading, curvature = point_at(our_line, mover.s_m, 0.0)
        ahead_m = (x_m - foot_x_m) * cos(heading) + (y_m - foot_y_m) * sin(heading)
        left_m = (y_m - foot_y_m) * cos(heading) - (x_m - foot_x_m) * sin(heading)
        mover.s_m += ahead_m / max(1 - curvature * left_m, 0.5)
        if abs(ahead_m) < 0.01 or not curvature:
            break
    mover.d_m, mover.yaw = home_d_m - left_m, mover.heading - heading
    mover.quarter = np.rint(-mover.yaw / (pi / 2)) % 4


@compiled
def synchronised_speed(speed_mps: float, final_mps: float, left_m: float, left_s: float, step_s: float) -> float:
    """The speed after one step, on the gentlest way to cover `left_m` in `left_s` and end at `final_mps`.

    That is one rate, first in one direction and then in the other, with a wait between if it would have to reverse.
    """
    surplus_m, change_mps = left_m - (speed_mps + final_mps) * left_s / 2, final_mps - speed_mps
    rate_mps2 = (2 * abs(surplus_m) + sqrt(4 * surplus_m**2 + (left_s * change_mps) ** 2)) / left_s**2
    if surplus_m > 0:
        return min(speed_mps + rate_mps2 * step_s, final_mps + rate_mps2 * (left_s - step_s))
    if speed_mps + final_mps < rate_mps2 * left_s:
        rate_mps2 = (speed_mps**2 + final_mps**2) / (2 * left_m)
    return max(speed_mps - rate_mps2 * step_s, final_mps - rate_mps2 * (left_s - step_s), 0.0)


@compiled
def _synchronise(mover: Mover, master: Mover, final_mps: float, step_s: float) -> float:
    left_m, its_left_m = mover.goal_m - mover.along_m, mover.master_goal_m - master.along_m
    left_s = min(its_left_m / max(master.speed_mps, 1e-6), 1e6) + step_s * (master.moved_ms > mover.moved_ms)
    if left_m <= 0 or its_left_m <= 0:
        mover.pace = HOLDS
        return mover.speed_mps
    if final_mps != final_mps:
        return mover.speed_mps + 2 * (left_m - mover.speed_mps * left_s) / left_s**2 * step_s
    steady_m = mover.steady_m + mover.steady_s * final_mps
    left_m, left_s = left_m - steady_m, left_s - steady_m / max(final_mps, 1e-6)
    if left_m <= 0 or left_s <= step_s:
        return final_mps
    return synchronised_speed(mover.speed_mps, final_mps, left_m, left_s, step_s)


@compiled
def _keep_gap(mover: Mover, master: Mover, step_s: float) -> float:
    ahead_m = (master.x_m - mover.x_m) * cos(mover.heading) + (master.y_m - mover.y_m) * sin(mover.heading)
    timed_m = mover.gap_s * (master.speed_mps if mover.gap_share else mover.speed_mps)
    error_m = ahead_m - master.speed_mps * step_s * (master.moved_ms > mover.moved_ms) - mover.gap_m - timed_m
    if mover.most_mps2 == inf:
        mover.along_m += error_m
        return master.speed_mps
    if abs(error_m) < GAP_REACHED_M and abs(mover.speed_mps - master.speed_mps) < GAP_REACHED_M and not mover.lasts:
        mover.pace = HOLDS
    settling_mps2 = -mover.least_mps2 if error_m > 0 else mover.most_mps2
    closing_mps = np.sign(error_m) * min(sqrt(settling_mps2 * abs(error_m)), abs(error_m) / GAP_CLOSES_S)
    change_mps = min(master.speed_mps + closing_mps, mover.most_mps) - mover.speed_mps
    return float(mover.speed_mps + clamp(change_mps, mover.least_mps2 * step_s, mover.most_mps2 * step_s))


@compiled
def _pace(mover: Mover, master: Mover, line: Floats, now_s: float, step_s: float) -> float:
    """Set its speed, and give the distance that it covers in this tick."""
    before_mps, target_mps = mover.speed_mps, mover.to_mps + mover.master_share * master.speed_mps
    speed_mps, moved_m = before_mps, -1.0
    if mover.pace == RAMPS:
        share = (now_s - mover.pace_began_s) / mover.pace_takes_s
        speed_mps = mover.from_mps + (target_mps - mover.from_mps) * shaped(mover.pace_shape, share)
        mover.pace = HOLDS if share >= 1 - 1e-9 and not mover.lasts else RAMPS
    elif mover.pace == SYNCHRONISES:
        most_mps = HARDEST_MPS2 * step_s
        speed_mps += clamp(_synchronise(mover, master, target_mps, step_s) - before_mps, -most_mps, most_mps)
    elif mover.pace == KEEPS_GAP:
        speed_mps = _keep_gap(mover, master, step_s)
    elif mover.pace == TIMED:
        when_s = (now_s - mover.pace_began_s) / mover.pace_takes_s
        at = _point_before(line, WHEN, when_s)
        rate = (line[at + 1, ALONG] - line[at, ALONG]) / max(line[at + 1, WHEN] - line[at, WHEN], 1e-9)
        moved_m = max(line[at, ALONG] + rate * (when_s - line[at, WHEN]) - mover.along_m, 0.0)
        speed_mps = rate / mover.pace_takes_s if moved_m else 0.0
        if when_s >= line[-1, WHEN]:
            mover.pace = mover.steering = HOLDS
    mover.speed_mps = max(speed_mps, 0.0)
    mover.accel_mps2 = (mover.speed_mps - before_mps) / step_s
    return moved_m if moved_m >= 0 else (before_mps + mover.speed_mps) / 2 * step_s


@compiled
def _advance(mover: Mover, master: Mover, line: Floats, now_s: float, step_s: float) -> None:
    moved_m, before_m = _pace(mover, master, line, now_s, step_s), mover.offset_m
    mover.travelled_m += moved_m
    if mover.steering == RAMPS:
        share = ((mover.travelled_m if mover.shifts_by_distance else now_s) - mover.shift_began) / mover.shift_takes
        mover.offset_m = mover.from_offset_m + (mover.to_offset_m - mover.from_offset_m) * shaped(
            mover.shift_shape, share
        )
        mover.steering = HOLDS if share >= 1 - 1e-9 else RAMPS
    # Its speed is along its own way, so what it moves aside it does not move ahead.
    aside_m = mover.offset_m - before_m
    ahead_m = sqrt(max(moved_m**2 - aside_m**2, 0.0))
    if mover.offset_m:
        mover.along_m += ahead_m / max(1 - point_at(line, mover.along_m, 0.0)[3] * mover.offset_m, 0.1)
    else:
        mover.along_m += ahead_m
    if ahead_m:
        mover.askew = atan2(aside_m, ahead_m)
    if mover.steering == TRACES and mover.along_m >= line[-1, ALONG]:
        mover.steering = HOLDS
    mover.x_m, mover.y_m, heading, _ = point_at(line, mover.along_m, mover.offset_m)
    mover.heading = heading + mover.askew


@compiled
def show(mover: Mover, actor: Actor) -> None:
    """Make the actor what the mover is."""
    crosses = mover.quarter % 2
    actor.along, actor.across = (1 - mover.quarter) * (1 - crosses), (2 - mover.quarter) * crosses
    actor.half_s_m = mover.half_width_m if crosses else mover.half_length_m
    actor.half_d_m = mover.half_length_m if crosses else mover.half_width_m
    actor.s_m, actor.d_m, actor.accel_mps2 = mover.s_m, mover.d_m, mover.accel_mps2
    actor.speed_mps = actor.target_mps = mover.speed_mps
    actor.to_d_m = mover.d_m - (mover.to_offset_m - mover.offset_m) * actor.along * (mover.steering == RAMPS)
    actor.sideways_mps = -mover.speed_mps * sin(mover.yaw)
    if mover.steering >= TIMED and not crosses:
        actor.to_d_m += actor.sideways_mps  # Nobody can see where a line leads, so this is a second's worth.


@compiled
def _follow(mover: Mover, actor: Actor, our_line: Floats, home_d_m: float, elapsed_s: float) -> None:
    """Make the mover what the actor is, which a driver, a step or a crash now moves."""
    mover.s_m, mover.d_m, mover.yaw = actor.s_m, actor.d_m, atan2(-actor.across, actor.along)
    mover.speed_mps, mover.accel_mps2 = actor.speed_mps, actor.accel_mps2
    mover.travelled_m += actor.speed_mps * elapsed_s
    mover.along_m, mover.pace, mover.steering = actor.s_m - mover.forward_m, HOLDS, HOLDS
    x_m, y_m, heading, _ = point_at(our_line, actor.s_m, home_d_m - actor.d_m)
    mover.x_m, mover.y_m, mover.heading = 0.0, 0.0, heading + mover.yaw
    forward_x_m, forward_y_m = centre(mover)
    mover.x_m, mover.y_m = x_m - forward_x_m, y_m - forward_y_m


@compiled
def move_scripted(scene: Scene, road: Road, car: Car, lane: Lane, time: Time) -> bool:
    """Mover and actor share their row. Says whether one has finished something, or has turned to another quarter."""
    script, ego, has_news = scene.script, scene.actors[0], False
    for row in range(len(script.lines)):
        mover, actor = script.movers[row], scene.actors[row]
        if not actor.present:
            continue
        before = mover.pace, mover.steering, mover.quarter
        if actor.drives != SCRIPTED:
            _follow(mover, actor, script.our_line, road.home_d_m, time.elapsed_s)
        else:
            s_m, d_m = mover.s_m, mover.d_m
            if time.elapsed_s:
                line = script.lines[row][: int(mover.points)]
                _advance(mover, script.movers[int(mover.master)], line, time.now_ms / 1000, time.elapsed_s)
                project(mover, script.our_line, road.home_d_m)
            show(mover, actor)
            actor.moved_s_m = ego.moved_s_m if mover.jumped else mover.s_m - s_m
            actor.moved_d_m, mover.jumped = ego.moved_d_m if mover.jumped else mover.d_m - d_m, False
        mover.moved_ms = time.now_ms
        has_news |= before != (mover.pace, mover.steering, mover.quarter)
    if ego.drives == SCRIPTED:
        car.distance_m, car.moved_m, car.accel_mps2 = ego.s_m + ego.half_s_m, ego.moved_s_m, ego.accel_mps2
        car.speed_mps, car.speed_kph = ego.speed_mps, ego.speed_mps * KPH
        road.lane = clamp(np.rint(1 - ego.d_m / LANE_WIDTH_M), 1.0, road.lanes + road.oncoming_lanes)
        lane.aim_m, lane.sideways_mps, lane.wander_m = ego.d_m, 0.0, 0.0
        lane.on_purpose = lane.on_purpose or abs(ego.to_d_m - centre_of(road.lane)) > LANE_WIDTH_M / 2
    return bool(has_news)
