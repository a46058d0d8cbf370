import json

import pytest


def test_the_driver_settles_at_the_standing_gap_plus_the_headway(drive):
    truth = drive("duration: 3min\nsetup: {car: {speed_kph: 90}, lead: {speed_kph: 72, gap_m: 100}}").truth
    assert truth.gap_m[180] == pytest.approx(2.5 + 1.22 * 20, abs=0.1)


def test_a_driver_who_is_not_looking_hits_a_stopped_car(drive):
    run = drive("""
        duration: 11min
        setup: {car: {speed_kph: 72}, lead: {speed_kph: 0, gap_m: 99}, lane: {assist: true}}
        timeline: [{at: 0s, do: driver.look, for: 10s}]
    """)
    needed_mps2 = 20**2 / (2 * (99 - 20 - 20))
    assert (run.truth.ttc_s[1], run.truth.collision_risk[1]) == pytest.approx((3.95, needed_mps2 / 10), abs=0.005)
    (crash,) = run.events("crash")
    assert (crash["t_s"], crash["struck"], crash["impact_kph"]) == (5, "lead", 72)
    assert run.truth.gap_m.min() == run.truth.speed_kph[600] == 0
    assert run.truth.speed_kph[660] == pytest.approx(72, abs=0.5)


def test_a_lead_brakes_for_a_while_and_returns_to_its_speed(drive):
    speed = drive("""
        duration: 20s
        setup: {car: {speed_kph: 72}, lead: {gap_m: 200}}
        timeline: [{at: 1s, do: lead.brake, with: {decel_mps2: 4}, for: 3s}]
    """).truth.lead_speed_kph
    assert list(speed[[1, 4, 9, 20]] / 3.6) == pytest.approx([20, 8, 8 + 5 * 1.2, 20])


@pytest.mark.parametrize("lasting", ["", ", for: 5s"])
def test_a_new_lead_inherits_nothing_of_the_old_one(drive, lasting):
    speed = drive(f"""
        duration: 12s
        setup: {{lead: {{gap_m: 200}}}}
        timeline:
          - {{at: 1s, do: lead.brake{lasting}}}
          - {{at: 2s, do: lead.cut_in, with: {{gap_m: 80, speed_kph: 70}}}}
    """).truth.lead_speed_kph
    assert set(speed.loc[2:]) == {70}


@pytest.mark.parametrize(
    ("surface", "speed_kph", "distance_m"),
    [("dry", 50, 200), ("dry", 100, 280), ("dry", 15, 20), ("snow", 50, 150), ("ice", 30, 120)],
)
def test_the_driver_stops_at_red_does_not_creep_and_goes_at_green(drive, surface, speed_kph, distance_m):
    run = drive(f"""
        duration: 80s
        setup:
          weather: {{surface: {surface}}}
          car: {{speed_kph: {speed_kph}}}
          signals: {{every_m: 9000, red: 60s}}
        timeline: [{{at: 0s, do: traffic.signal, with: {{distance_m: {distance_m}}}}}]
    """)
    waiting = run.truth.loc[45:59.9]
    assert set(waiting.speed_kph) == {0}
    assert distance_m - 2 <= waiting.distance_m.max() < distance_m
    assert run.truth.distance_m[80] > distance_m
    assert list(run.tool("get_v2x_traffic_info").loc[50, ["signal_state", "time_to_change"]]) == ["red", 10]


def test_signals_cycle(drive):
    light = drive("""
        duration: 70s
        setup: {car: {speed_kph: 0}}
        timeline: [{at: 0s, do: traffic.signal}]
    """).truth.signal
    assert dict(light[light != light.shift()]) == {0: "red", 25: "green", 60: "yellow", 64: "red"}


@pytest.mark.parametrize("lead", ["", ", lead: {}"], ids=["alone", "behind another car"])
def test_an_attentive_driver_runs_no_red_light_in_town(drive, lead):
    run = drive(f"duration: 30min\nsetup: {{car: {{speed_kph: 60}}, signals: {{every_m: 400}}{lead}}}")
    truth = run.truth
    at_lines = truth.signal[((truth.distance_m - 0.06) // 400).diff(-1) < 0]
    assert len(at_lines) > 35
    assert "red" not in set(at_lines)
    assert not run.events("crash")


def test_an_emergency_vehicle_comes_from_behind_and_passes_as_the_driver_yields(drive):
    run = drive("""
        duration: 70s
        timeline: [{at: 0.1s, do: traffic.emergency_vehicle, with: {distance_m: 400, closing_kph: 36}}]
    """)
    siren = run.tool("get_v2x_emergency_vehicle_proximity")
    assert list(siren.direction[[5, 20, 40, 45, 55]]) == ["unknown", "rear", "left", "front", "unknown"]
    assert list(siren.distance[[20, 40, 45]]) == [200, 0, 50]
    assert run.truth.speed_kph[40] < 55 < run.truth.speed_kph[70]


def test_a_car_passes_through_the_blind_spot(drive):
    value = (
        drive("""
        duration: 6s
        timeline: [{at: 1s, do: traffic.overtake, with: {closing_kph: 12}}]
    """)
        .tool("get_blind_spot_collision_risk")
        .value
    )
    assert list(value[[0.9, 1, 3.9, 4.1]]) == [False, True, True, False]


@pytest.mark.parametrize(("side", "levels"), [("right", ["low", "mid", "high"]), ("left", ["low"])])
def test_drifting_towards_that_car_raises_the_risk(drive, side, levels):
    run = drive(f"""
        duration: 3s
        timeline: [{{at: 0s, do: traffic.overtake, with: {{side: {side}}}, for: 9s}}, {{at: 0s, do: lane.drift}}]
    """)
    assert list(run.tool("get_blind_spot_collision_risk").level.unique()) == levels


def test_an_incident_slows_the_traffic(drive):
    run = drive("duration: 60s\ntimeline: [{at: 0s, do: traffic.incident, with: {level: high}}]")
    assert run.truth.speed_kph[60] == pytest.approx(80 * (1 - 3 * 0.12), abs=0.1)
    assert run.tool("get_v2x_traffic_info").incident_level[0] == "high"


def test_road_works_are_listed_and_slowed_for_until_they_are_passed(drive):
    run = drive("duration: 40s\ntimeline: [{at: 0s, do: road.hazard, with: {kind: construction, ahead_m: 500}}]")
    listed, passed_s = run.tool("get_external_environmental_hazards").hazards, run.first("distance_m >= 500")
    assert json.loads(listed[passed_s]) == [{"kind": "construction", "severity": "mid"}]
    assert run.first("road_hazards == 0") == pytest.approx(passed_s, abs=0.6)
    assert run.truth.speed_kph[passed_s] == pytest.approx(0.8 * 80, abs=0.3)


CROSSING = """
    duration: 30s
    setup: {car: {speed_kph: 30}}
    timeline:
      - {at: 1s, do: pedestrian.cross, with: {aside_m: 6}}
"""


def test_a_pedestrian_is_braked_for_by_a_driver_who_looks(drive):
    run = drive(CROSSING)
    assert not run.events("crash")
    assert run.truth.speed_kph.min() < 10
    assert run.truth.road_hazards[[0, 1, 30]].tolist() == [0, 1, 0]


def test_and_is_struck_by_one_who_does_not(drive):
    (crash,) = drive(CROSSING + "      - {at: 0s, do: driver.look}").events("crash")
    assert (crash["struck"], crash["impact_kph"]) == ("pedestrian", 30)
    assert crash["t_s"] == pytest.approx(1 + 6 / (5 / 3.6), abs=0.15)


def test_a_pedestrian_who_has_stopped_crosses_once_the_car_stands(drive):
    run = drive("""
        duration: 30s
        setup: {car: {speed_kph: 30}}
        timeline:
          - {at: 0s, do: pedestrian.cross, with: {aside_m: 8, ahead_m: 100}}
          - {every: 200ms, call: emit_external_pedestrian_alert, with: {enabled: true, level: high}}
          - {at: 3s, do: car.park}
    """)
    aside_m = run.truth.pedestrian_aside_m
    assert aside_m[4] == aside_m[8] > 1.5
    assert run.truth.road_hazards[30] == 0
