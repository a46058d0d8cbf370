"""Actors, lanes and curves: stories whose figures follow from mechanics."""

import json
from math import sqrt

import pytest

import sim
from sim.errors import InputError

RISK = "get_forward_collision_risk"


def test_the_actors_table_has_each_box_while_it_is_there(drive):
    run = drive("""
        duration: 4s
        setup:
          road: {lanes: 2, oncoming_lanes: 1}
          car: {speed_kph: 72}
          actors:
            lorry: {kind: lorry, lane: 2, ahead_m: -20, speed_kph: 90}
            other: {lane: 3, ahead_m: 200, heading: oncoming, speed_kph: 36, waits: true}
        timeline:
          - {at: 1s, do: actor.appear, with: {actor: other}}
          - {at: 3s, do: actor.leave, with: {actor: lorry}}
    """)
    ego, lorry, other = map(run.actor, ("ego", "lorry", "other"))
    assert ego.s_m[2] == 40 - 4.5 / 2
    assert list(lorry.loc[2, ["s_m", "d_m", "speed_mps", "kind", "length_m"]]) == [
        -4.5 - 20 - 6 + 50,
        -3.5,
        25,
        "lorry",
        12,
    ]
    assert (len(ego), lorry.index[-1], other.index[0]) == (41, 2.9, 1)
    assert (other.s_m[1] - other.s_m[4], other.heading_deg[1]) == (30, 180)
    assert run.events("road") == [{"t_s": 0, "lanes": 2, "oncoming_lanes": 1, "curves": []}]


def test_a_cut_out_is_set_off_by_a_condition_and_the_camera_sees_nothing_through_the_van(drive):
    run = drive("""
        duration: 14s
        sensors: {all: {noise: 0, false_alarms_per_h: 0}}
        setup:
          road: {lanes: 2}
          car: {speed_kph: 90}
          actors: {van: {kind: van, ahead_m: 34}, wreck: {ahead_m: 300, speed_kph: 0}}
        timeline: [{when: actors.wreck.ahead_m < 80, do: actor.change_lane, with: {actor: van, to: left, takes: 2s}}]
    """)
    (step,) = run.events("step")
    assert step["t_s"] == pytest.approx(220 / 25, abs=0.11)
    assert list(run.actor("van").d_m[[8, round(step["t_s"] + 1, 1), 12]]) == pytest.approx([0, -1.75, -3.5], abs=0.3)
    assert run.truth.collision_risk[8.8] == pytest.approx(25**2 / (2 * (80 - 25)) / 10, abs=0.01)
    assert run.tool(RISK).score[8.8] < 0.05 < 0.5 < run.tool(RISK).score[10]


def test_the_camera_sees_no_farther_than_the_view(drive):
    run = drive("""
        duration: 12s
        sensors: {all: {noise: 0, false_alarms_per_h: 0}}
        setup:
          weather: {sky: fog, intensity: 1}
          car: {speed_kph: 72}
          lane: {assist: true}
          lead: {gap_m: 144, speed_kph: 0}
        timeline: [{at: 0s, do: driver.look}]
    """)
    seen_s = run.tool(RISK).query("score > 0").index[0]
    assert 30 - 20 * 0.4 < run.truth.gap_m[seen_s] < 30


def test_the_risk_comes_sooner_on_snow(drive):
    approach = """
        duration: 30s
        setup: {weather: {surface: %s}, car: {speed_kph: 54}, lane: {assist: true}, lead: {gap_m: 300, speed_kph: 0}}
        timeline: [{at: 0s, do: driver.look}]
    """
    for surface, limit_mps2 in (("dry", 9), ("snow", 0.19 * 9.81)):
        run = drive(approach % surface)
        needed_mps2 = 4 * limit_mps2 / 9
        assert run.truth.gap_m[run.first("collision_risk >= 0.4")] == pytest.approx(15 + 15**2 / 2 / needed_mps2, abs=3)


@pytest.mark.parametrize(("kind", "mass_kg"), [("car", 1700), ("lorry", 20_000), ("motorcycle", 280)])
@pytest.mark.parametrize(("ahead_m", "its_kph", "side"), [(20, 18, "front"), (-20, 90, "rear")])
def test_a_crash_keeps_momentum(drive, kind, mass_kg, ahead_m, its_kph, side):
    run = drive(f"""
        duration: 4s
        setup:
          car: {{speed_kph: 54}}
          lane: {{assist: true}}
          actors: {{other: {{kind: {kind}, ahead_m: {ahead_m}.25, speed_kph: {its_kph}}}}}
        timeline: [{{at: 0s, do: driver.look}}]
    """)
    (crash,) = run.events("crash")
    assert (crash["actor"], crash["side"], crash["impact_kph"], crash["contact_ms"]) == ("other", side, 36, 2025)
    shared_mps = (1700 * 54 + mass_kg * its_kph) / (1700 + mass_kg) / 3.6
    assert [run.actor(it).speed_mps[2.1] for it in ("ego", "other")] == pytest.approx([shared_mps] * 2, abs=0.01)


def test_a_contact_between_two_ticks_is_found(drive):
    """They close by 10 m in a tick, which is more than both their lengths."""
    run = drive("""
        duration: 2s
        setup:
          car: {speed_kph: 180}
          actors: {bike: {kind: motorcycle, heading: oncoming, ahead_m: 51, speed_kph: 180}}
        timeline: [{at: 0s, do: driver.look}]
    """)
    assert [(it["contact_ms"], it["impact_kph"]) for it in run.events("crash")] == [(510, 360)]


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_blind_lane_change_hits_the_car_beside_us_and_a_careful_one_waits(drive, side):
    scenario = f"""
        duration: 25s
        setup: {{road: {{lanes: 3}}, car: {{lane: 2}}}}
        timeline:
          - {{at: 0s, do: traffic.overtake, with: {{side: {side}}}, for: 10s}}
          - {{at: 1s, do: car.change_lane, with: {{to: {side}, looks: %s}}}}
    """
    blind, careful = drive(scenario % "false"), drive(scenario % "true")
    assert [it["side"] for it in blind.events("crash")] == [side]
    assert not careful.events("crash")
    assert careful.first("changing_lane") > 10
    assert careful.truth.lane[25] == {"left": 3, "right": 1}[side]
    assert not careful.truth.over_line.any()


CURVE = """
    duration: 40s
    setup: {road: {curves: [{at_m: 400, length_m: 300, radius_m: 100, to: left}]}, car: {speed_kph: 90}}
"""


def test_the_driver_slows_for_a_curve_and_steers_through_it(drive):
    middle = drive(CURVE).truth.query("590 < distance_m < 600").iloc[0]
    assert middle.curvature_per_km == -10
    assert middle.speed_kph / 3.6 == pytest.approx(sqrt(3 * 100), rel=0.02)
    assert middle.lateral_accel_mps2 == pytest.approx(-3, abs=0.4)


def test_ice_in_the_curve_takes_the_car_off_its_outside(drive):
    run = drive(CURVE + "    timeline: [{when: truth.distance_m > 450, do: road.patch}]")
    assert [(it["struck"], it["side"]) for it in run.events("crash")] == [("roadside", "right")]
    assert run.truth.query("distance_m > 455").lateral_accel_mps2.abs().max() <= 0.05 * 9.81 + 0.005


def test_a_lead_that_creeps_off_makes_no_tailgater(drive):
    truth = drive("""
        duration: 3min
        setup: {car: {speed_kph: 0.07, cruise_kph: 90}, lead: {gap_m: 2}}
        timeline: [{at: 2s, do: lead.accelerate, with: {to_kph: 72}}]
    """).truth
    assert truth.gap_m[180] == pytest.approx(2.5 + 1.22 * 20, abs=0.5)


def test_traffic_cuts_in_and_passes_with_no_step_and_our_driver_changes_lanes(drive):
    run = drive(
        "duration: 15min\nsetup: {road: {lanes: 3}, car: {speed_kph: 105}, traffic: {speed_kph: 100}}", steady=False
    )
    actors = run.recording.frame("actors")
    assert set(actors.groupby("t_ms").size()) == {13}
    assert actors.actor.nunique() > 20
    assert (run.truth.gap_m.diff() < -15).any()
    assert run.truth.blind_spot_occupied.any()
    assert run.truth.lane.nunique() > 1
    assert (run.truth.accel_mps2 == 0).mean() < 0.3


def test_a_step_that_cannot_happen_says_so(command, tmp_path):
    scenario = {
        "duration": "3s",
        "setup": {"lead": {"gap_m": 20}},
        "timeline": [{"id": "squeezes_in", "at": "1s", "do": "lead.cut_in", "with": {"gap_m": 19}}],
    }
    (tmp_path / "tight.yaml").write_text(json.dumps(scenario))
    said = "The step squeezes_in could not happen (%s): there is no room."
    assert said % "1 time" in command("run", "tight.yaml", "--out", "one", "--no-plot").out
    assert json.loads(sim.load(tmp_path / "one").frame("events").detail[0])["skipped"] == "there is no room"
    assert said % "3 times" in command("sweep", "tight.yaml", "--episodes", 3, "--workers", 1, "--out", "many").out
    with sim.Drive(scenario, record=False) as live:
        assert (live.do("lead.leave"), live.do("lead.brake")) == (None, "there is no lead")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("setup: {car: {lane: 2}}", "car.lane: the road has no lane 2"),
        ("setup: {actors: {van: {lane: 3, ahead_m: 9}}}", "van.lane: the road has no lane 3"),
        ("setup: {actors: {van: {ahead_m: 0}}}", "van.ahead_m: 0 is beside us"),
        ("setup: {actors: {van: {ahead: 9}}}", "ahead_m"),
        ("setup: {actors: {van: {ahead_m: 9, kind: truck}}}", "actors.van.kind.*lorry"),
        ("setup: {actors: {ego: {ahead_m: 9}}}", "our own car"),
        ("setup: {traffic: {vehicles: 25}}", "vehicles.*24"),
        ("setup: {actors: {van: {ahead_m: 9}}}\ntimeline: [{at: 0s, do: actor.brake, with: {actor: vann}}]", "'van'"),
        ("timeline: [{when: actors.van.ahead_m < 5, do: lead.leave}]", "actors.van.ahead_m"),
    ],
)
def test_a_road_that_cannot_be_is_refused(simulate, text, message):
    with pytest.raises(InputError, match=message):
        simulate(f"duration: 1s\n{text}")
