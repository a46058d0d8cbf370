"""Where a file's entities go. Each figure follows from the geometry, or from the equation of the shape."""

from math import cos, hypot, pi, sin, sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import fresnel

from sim.openscenario.lines import Line, clothoid
from sim.world.scripted import synchronised_speed
from tests.openscenario.markup import (
    WALKER,
    act,
    at,
    condition,
    event,
    follow,
    in_lane,
    lane_change,
    lanes,
    polyline,
    road,
    scenario,
    speed,
    state,
    tag,
    teleport,
)

pytestmark = pytest.mark.slow  # Some sixty recorded episodes.

SHARES = {"linear": 0.25, "cubic": 0.15625, "sinusoidal": (1 - cos(pi / 4)) / 2}
"""Of a change, after a quarter of its time."""


@pytest.mark.parametrize("shape", SHARES)
def test_a_change_of_speed_and_of_lane_has_its_shape(play, shape):
    run = play(
        scenario(act(event("go", speed(18, shape, "time", 4), at(1)), event("aside", lane_change(1, shape), at(1))))
    )
    assert [run.other(t).speed_mps for t in (1, 2, 5, 9)] == pytest.approx(
        [10, 10 + 8 * SHARES[shape], 18, 18], abs=0.01
    )
    assert run.other(9).y == pytest.approx(1.75, abs=0.01)
    assert run.other(2).y == pytest.approx(
        -5.25 + 7 * SHARES[shape], abs=0.2
    )  # Its centre is ahead of the axle that moves so.


@pytest.mark.parametrize(
    ("dynamics", "takes_s"),
    [
        (("linear", "rate", 2), 5),
        (("cubic", "rate", 3), 5),
        (("linear", "distance", 20), 4),
        (("linear", "time", 0.5), 1),  # The vehicle can brake at 10 m/s².
        (("step", "time", 3), 0),
    ],
)
def test_a_change_of_speed_ends_when_its_dynamics_say(play, dynamics, takes_s):
    run = play(scenario(act(event("stop", speed(0, *dynamics), at(1))), stop=state("stop", "endTransition")))
    assert run.end_ms == 1000 + 1000 * takes_s


def test_to_follow_by_position_is_to_ignore_the_vehicles_limits(play):
    run = play(scenario(act(event("stop", speed(0, "linear", "time", 0.2, followingMode="position")))))
    assert run.other(0.2).speed_mps == 0


def test_a_relative_speed_is_followed_only_if_it_is_continuous(play):
    for continuous, later_mps in ((True, 30), (False, 15)):
        target = tag(
            "RelativeTargetSpeed", entityRef="Ego", value=1.5, speedTargetValueType="factor", continuous=continuous
        )
        other = teleport(in_lane(100, -2)) + speed(target)
        run = play(scenario(act(event("go", speed(20), at(2)), actor="Ego"), other=other))
        assert [run.other(t).speed_mps for t in (0, 5)] == [15, later_mps]


def keep(*limits, continuous=False, side="leadingReferencedEntity", **gap):
    given = {"entityRef": "Ego", "freespace": True, "continuous": continuous, "displacement": side}
    return tag("PrivateAction/LongitudinalAction/LongitudinalDistanceAction", *limits, **given, **gap)


@pytest.mark.parametrize(("side", "apart_m"), [("leadingReferencedEntity", 24), ("trailingReferencedEntity", -24)])
def test_a_distance_with_no_limits_is_taken_at_once_and_kept(play, side, apart_m):
    run = play(scenario(act(event("keep", keep(timeGap=2, side=side, continuous=True)))))
    assert [run.other(t).x - run.ego(t).x for t in (0, 7)] == pytest.approx([apart_m] * 2, abs=0.02)


def test_a_distance_with_limits_is_driven_to_within_them(play):
    limits = tag("DynamicConstraints", maxAcceleration=2, maxDeceleration=2, maxSpeed=30)
    run = play(scenario(act(event("keep", keep(limits, distance=20))), stop=state("keep", "endTransition")))
    end_s = run.end_ms / 1000
    assert run.other(end_s).x - run.ego(end_s).x == pytest.approx(24, abs=0.15)
    assert abs(np.diff(run.rows.loc["Other"].speed_mps)).max() == pytest.approx(0.2, abs=0.011)


def test_a_lane_offset_takes_as_long_as_its_acceleration_needs(play):
    dynamics = tag("LaneOffsetActionDynamics", dynamicsShape="sinusoidal", maxLateralAcc=0.5)
    target = tag("LaneOffsetTarget/AbsoluteTargetLaneOffset", value=-1)
    action = tag("PrivateAction/LateralAction/LaneOffsetAction", dynamics, target, continuous=False)
    run = play(scenario(act(event("aside", action)), stop=state("aside", "endTransition", delay=1)))
    assert run.end_ms - 1000 == pytest.approx(1000 * pi * sqrt(1 / (2 * 0.5)), abs=100)
    assert run.other(4).y == -6.25


def test_a_relative_lane_is_to_the_left_of_the_entity_that_it_names(play):
    oncoming = teleport(in_lane(900, 1)) + speed(10)
    run = play(
        scenario(
            act(event("aside", lane_change(tag("RelativeTargetLane", entityRef="Other", value=2)))), other=oncoming
        )
    )
    assert (run.other(9).y, run.other(9).heading_deg) == (-5.25, 180)


def test_an_entity_brakes_and_changes_lanes_on_ice_as_it_is_told(play):
    acts = act(event("stop", speed(0, "linear", "rate", 8), at(1)), event("aside", lane_change(-1, value=1), at(0)))
    run = play(scenario(acts), **{"setup.weather.surface": "ice"})
    assert (run.other(2).speed_mps, run.other(1.5).y) == (2, -1.75)


@given(*[st.floats(0, 20)] * 2, st.floats(5, 150), st.floats(3, 10))
def test_to_synchronise_is_to_cover_the_distance_in_the_time_and_end_at_the_speed(
    first_mps, final_mps, metres, seconds
):
    speed_mps, steps = first_mps, 500
    for left in range(steps, 2, -1):
        step_s, before_mps = seconds / steps, speed_mps
        speed_mps = synchronised_speed(speed_mps, final_mps, max(metres, 1e-3), left * step_s, step_s)
        metres -= (before_mps + speed_mps) / 2 * step_s
        assert speed_mps >= 0
    assert metres == pytest.approx(final_mps * 2 * step_s, abs=0.1)


def test_a_synchronised_pedestrian_waits_for_a_car_that_slows(play):
    targets = tag("TargetPositionMaster", in_lane(110)), tag("TargetPosition/WorldPosition", x=130, y=-4)
    final = tag("FinalSpeed/AbsoluteSpeed", tag("TargetDistanceSteadyState", distance=3), value=1.5)
    meet = tag("PrivateAction/SynchronizeAction", *targets, final, masterEntityRef="Ego")
    acts = act(event("meet", meet)), act(event("slow", speed(5), at(2)), actor="Ego", name="ours")
    run = play(scenario(*acts, other=follow(polyline((130, -9, 0), (130, 9, 0))), body=WALKER, stop=at(11)))
    assert (run.ego(10).x, run.other(10).y, run.other(10).speed_mps) == pytest.approx((111, -4, 1.5), abs=0.05)
    assert run.other(5).speed_mps == 0


def test_a_timed_trajectory_is_kept_to_and_an_actor_that_turns_is_recorded_so(play):
    timing = tag("Timing", domainAbsoluteRelative="relative", scale=2, offset=0)
    way = follow(polyline((300, -9, 0), (304, -9, 1), (304, -9, 2), (304, -3, 3)), timing)
    run = play(scenario(act(event("walk", way, at(1))), body=WALKER, stop=state("walk", "endTransition")))
    seen = [tuple(run.other(t)[["x", "y", "speed_mps", "heading_deg"]]) for t in (2, 4, 6)]
    assert seen == [(302, -9, 2, 0), (304, -9, 0, 270), (304, -6, 3, 270)]
    assert run.end_ms == 7000


def test_our_car_can_follow_a_recorded_drive_that_trembles_as_it_stands(play):
    trembling = [(50 + 0.02 * (-1) ** n, -1.75 + 0.01 * (n % 3), n / 10) for n in range(20)]
    timing = tag("Timing", domainAbsoluteRelative="absolute", scale=1, offset=0)
    run = play(scenario(ego=follow(polyline(*trembling, (50, -1.75, 2), (130, -1.75, 10)), timing)))
    assert (run.ego(1).heading_deg, run.ego(6).x) == pytest.approx((0, 91), abs=0.05)


def test_after_a_trajectory_a_vehicle_keeps_to_the_lane_that_it_is_in(play):
    run = play(scenario(other=follow(polyline((100, -5, 0), (140, -2, 0))) + speed(10)))
    assert [run.other(t).y for t in (6, 9)] == pytest.approx([-2, -2], abs=0.1)


@given(st.floats(20, 300), st.floats(1e-3, 0.05))
def test_a_clothoid_ends_where_fresnels_integrals_say(length_m, curvature):
    scale_m = sqrt(pi * length_m / curvature)
    y, x = fresnel(length_m / scale_m)
    assert clothoid(0, 0, 0, length_m, 0, curvature)[-1, 1:3] == pytest.approx([scale_m * x, scale_m * y], abs=1e-4)


@given(st.floats(-20, 220), st.floats(-10, 10))
def test_a_point_beside_a_line_is_projected_back_to_where_it_was_taken(along_m, offset_m):
    line = Line(clothoid(3, 4, 1, 200, -0.005, 0.015))
    assert line.project(*line.at(along_m, offset_m)[:2]) == pytest.approx((along_m, offset_m), abs=0.06)


@pytest.mark.parametrize(
    ("position", "x", "y", "heading_deg"),
    [
        (tag("WorldPosition", x=200, y=1.75, h=pi), 199, 1.75, 180),
        (tag("RelativeWorldPosition", entityRef="Ego", dx=30, dy=-3), 81, -4.75, 0),
        (
            tag("RelativeObjectPosition", tag("Orientation", h=pi / 2, type="relative"), entityRef="Ego", dx=30, dy=-9),
            80,
            -9.75,
            270,
        ),
        (tag("RoadPosition", roadId=0, s=200, t=-5), 201, -5, 0),
        (tag("RelativeRoadPosition", entityRef="Ego", ds=-20, dt=-1), 31, -2.75, 0),
        (in_lane(200, 1, offset=0.5), 199, 2.25, 180),
        (tag("RelativeLanePosition", entityRef="Ego", dLane=1, ds=100), 149, 1.75, 180),
        (tag("RelativeLanePosition", entityRef="Ego", dLane=-1, dsLane=100, offset=0.25), 151, -5, 0),
    ],
)
def test_each_kind_of_position(play, position, x, y, heading_deg):
    other = play(scenario(other=teleport(position), stop=at(0.1))).other(0.1)
    assert (other.x, other.y, other.heading_deg) == (x, y, heading_deg)


BEND = 0.004
PARABOLA = tag("paramPoly3", aU=0, bU=1, cU=0, dU=0, aV=0, bV=0, cV=BEND / 2, dV=0, pRange="arcLength")


@pytest.mark.parametrize("shape", [tag("arc", curvature=BEND), tag("spiral", curvStart=BEND, curvEnd=BEND)])
def test_in_a_bend_the_outer_lane_falls_behind(play, shape):
    run = play(scenario(other=teleport(in_lane(50, -2)) + speed(10)), road(shape=shape, length=400))
    assert run.ego(10).x - run.other(10).x == pytest.approx(100 * (1 - 251.75 / 255.25), abs=0.03)
    assert run.recording.frame("truth").curvature_per_km.iloc[50] == pytest.approx(-1000 / 251.75, abs=0.01)


@pytest.mark.parametrize("shape", [PARABOLA, tag("poly3", a=0, b=0, c=BEND / 2, d=0)])
def test_a_polynomial_road_runs_through_its_points(play, shape):
    ego, other = teleport(in_lane(0)) + speed(1), teleport(tag("WorldPosition", x=40, y=BEND / 2 * 40**2, h=BEND * 40))
    run = play(scenario(ego=ego, other=other, stop=at(0.1)), road(shape=shape, length=100))
    assert run.other(0).y == pytest.approx(0, abs=0.02)


def test_an_entity_follows_a_lane_that_a_widening_one_pushes_out(play):
    widening = lanes(left=({"a": 3.5, "b": 0.01}, 3.5))
    run = play(scenario(other=teleport(in_lane(500, 2)) + speed(10)), road(sections=widening, length=600))
    assert run.other(10).y == pytest.approx(3.5 + 0.01 * run.other(10).x + 1.75, abs=0.02)


def test_our_road_goes_on_through_one_that_runs_the_other_way(play):
    first = road(tag("link/successor", elementType="road", elementId=1, contactPoint="end"), length=80)
    second = road(id=1, x=180, hdg=pi, length=100, sections=lanes((3.5, 3.5), (3.5,)))
    other = teleport(tag("RelativeLanePosition", entityRef="Ego", dLane=-1, ds=60))
    run = play(scenario(other=other, stop=at(60)), first + second)
    assert (run.other(0).x, run.other(0).y, run.other(0).heading_deg) == (111, -5.25, 0)
    assert run.end_ms == pytest.approx(1000 * (180 - 51) / 10, abs=100)
    assert run.events[-1]["reason"] == "our car came to the end of its road"


def test_where_traffic_keeps_left_the_left_lanes_go_the_roads_way(play):
    run = play(
        scenario(ego=teleport(in_lane(50, 1)) + speed(10), other=teleport(in_lane(300)) + speed(10)), road(rule="LHT")
    )
    assert (run.other(5).x, run.other(5).d_m - run.ego(5).d_m, run.other(5).heading_deg) == (249, 3.5, 180)


def test_a_distance_in_an_entitys_frame_is_not_that_along_the_road(play):
    """Other stands on our lane's circle, so what is `arc` ahead on the road is `R sin(arc / R)` ahead of our axle."""
    radius_m, ends_ms = 251.75, {}
    for system, kind in (("road", "longitudinal"), ("entity", "longitudinal"), ("entity", "euclidianDistance")):
        given = {"coordinateSystem": system, "relativeDistanceType": kind, "freespace": False, "rule": "lessThan"}
        near = condition(tag("RelativeDistanceCondition", entityRef="Other", value=150, **given), of="Ego")
        text = scenario(other=teleport(in_lane(300)), stop=near)
        ends_ms[system, kind] = play(text, road(shape=tag("arc", curvature=BEND), length=400), tick="10ms").end_ms
    arcs_m = [radius_m - ms / 100 for ms in ends_ms.values()]
    chord_m = hypot(radius_m * sin(arcs_m[2] / radius_m), radius_m * (1 - cos(arcs_m[2] / radius_m)))
    assert (arcs_m[0], radius_m * sin(arcs_m[1] / radius_m), chord_m) == pytest.approx((150, 150, 150), abs=0.12)


def test_lanes_are_not_offset_before_their_first_offset_begins(play):
    """They move 3 m to the left between 125 m and 175 m, as an S."""
    offsets = tag("laneOffset", s=125, a=0, b=0, c=9 / 50**2, d=-6 / 50**3) + tag("laneOffset", s=175, a=3)
    other = teleport(tag("RoadPosition", roadId=0, s=100, t=-5.25)) + speed(10)
    run = play(scenario(other=other), road(sections=offsets + lanes()))
    assert [run.other(it).y for it in (0, 2, 9)] == pytest.approx([-5.25] * 3, abs=0.05)
    assert run.other(9).x == pytest.approx(191, abs=0.2)
