from math import cos, exp, pi

import numpy as np
import pytest


def three_process_kss(slept_h, awake_h, hour):
    """After a day that began at S = 14 and lasted until bedtime."""
    s = 2.4 + 11.6 * exp(-0.0353 * (24 - slept_h))
    to_12_2_h = (12.2 - s) / 0.801
    s = s + 0.801 * slept_h if slept_h < to_12_2_h else 14.3 - 2.1 * exp(-0.38136 * (slept_h - to_12_2_h))
    s = 2.4 + (s - 2.4) * exp(-0.0353 * awake_h)
    c, u = 2.5 * cos(2 * pi * (hour - 16.8) / 24), -0.5 + 0.5 * cos(2 * pi * (hour - 19.8) / 12)
    return 10.6 - 0.6 * (s + c + u - 5.72 * exp(-1.51 * awake_h))


@pytest.mark.parametrize(("slept_h", "awake_h", "hour"), [(8, 21, 4), (8, 0.25, 7), (3, 12, 19), (0, 6, 13)])
def test_sleepiness_follows_the_three_process_model(drive, slept_h, awake_h, hour):
    truth = drive(f"""
        duration: 1s
        start: 2026-02-04T{hour:02}:00:00+09:00
        setup: {{driver: {{slept: {slept_h}h, awake: {awake_h}h}}}}
    """).truth
    assert truth.kss[0] == pytest.approx(three_process_kss(slept_h, awake_h, hour), abs=0.006)


def test_time_at_the_wheel_adds_to_it(drive):
    run = drive("duration: 10min\nsetup: {driver: {awake: 3h, driven: 110min}}")
    assert run.truth.kss[600] == pytest.approx(three_process_kss(8, 3 + 1 / 6, 9 + 1 / 6) + 0.2 * 2, abs=0.006)
    assert list(run.tool("get_driving_duration_status").level[[599, 600]]) == ["low", "mid"]


def test_a_step_sets_the_sleepiness_even_just_after_an_alert(drive):
    truth = drive("""
        duration: 5s
        timeline:
          - {at: 0s, call: release_refreshing_scent, with: {enabled: true}}
          - {at: 3s, do: driver.sleepiness, with: {kss: 8}}
          - {at: 4s, do: driver.swap}
    """).truth
    assert truth.kss[3] == 8
    assert truth.kss[4] == pytest.approx(three_process_kss(8, 3, 9), abs=0.011)


def test_a_sleepy_driver_has_microsleeps_and_weaves(drive):
    night = "duration: 1h\nstart: 2026-02-04T02:00:00Z\nsetup: {driver: {kss: 9}, lane: {assist: %s}}"
    sleepy, assisted, alert = drive(night % "false"), drive(night % "true"), drive("duration: 1h")
    assert len(sleepy.events("driver.microsleep")) == pytest.approx(30, abs=3 * 30**0.5)
    assert not alert.events("driver.microsleep")
    assert sleepy.truth.lane_offset_m.std() == pytest.approx(0.47, rel=0.12)
    assert alert.truth.lane_offset_m.std() == pytest.approx(
        0.19 + 0.28 * exp(0.45 * (alert.truth.kss.mean() - 9)), rel=0.12
    )
    assert assisted.truth.over_line.mean() < sleepy.truth.over_line.mean() / 10


def test_a_driver_who_sleeps_drifts_off_the_road_unless_the_car_keeps_the_lane(drive):
    asleep = "duration: 30s\nsetup: {lane: {assist: %s}}\ntimeline: [{at: 0s, do: driver.sleep}]"
    (crash,) = drive(asleep % "false").events("crash")
    assert crash["struck"] == "roadside"
    assert crash["t_s"] == pytest.approx((2 * 3.5 / 0.1) ** 0.5, rel=0.3)
    assert not drive(asleep % "true").truth.over_line.any()


def test_glances_are_lognormal(drive):
    hazards = drive("duration: 20min\ntick: 50ms\nsetup: {driver: {glance_every: 2s}}").recording.frame("hazards")
    glances = hazards[hazards.kind == "eyes_off_road"].dropna()
    logs = np.log((glances.end_ms - glances.t_ms) / 1000)
    assert (logs.mean(), logs.std()) == pytest.approx((-0.19, 0.50), abs=0.07)


def test_eyes_and_hands_show_in_their_tools(drive):
    run = drive("""
        duration: 9s
        timeline:
          - {at: 1s, do: driver.look, with: {direction: left}, for: 1s}
          - {at: 3s, do: driver.hands_off, for: 1s}
          - {at: 5s, do: driver.collapse, for: 2s}
    """)
    times = [0, 1, 3, 6.5, 7]
    assert list(run.tool("get_driver_gaze_direction").direction[times]) == [
        *("forward", "left", "forward", "unknown", "forward")
    ]
    assert list(run.tool("get_steering_grip_status").value[times]) == [True, True, False, False, True]
    assert list(run.tool("get_driver_drowsiness_status").value[times]) == [False, False, False, True, False]


def test_a_near_miss_raises_stress_and_heart_rate_for_minutes(drive):
    run = drive("""
        duration: 5min
        draws: {reaction: 0.3, brake.peak: 0.5}
        timeline:
          - {at: 10s, do: lead.cut_in, with: {gap_m: 19, speed_kph: 40}}
          - {at: 20s, do: lead.leave}
    """)
    stress, heart = run.truth.stress, run.truth.heart_rate_bpm
    assert not run.events("crash")
    assert stress[9] == 0.12
    assert stress[20] > 0.35
    assert stress[140] - 0.12 == pytest.approx((stress[20] - 0.12) * exp(-1), abs=0.01)
    assert heart[60] - heart[9] == pytest.approx(55 * (stress[60] - 0.12), abs=2)


def test_on_a_break_the_car_is_empty_and_the_tools_say_so(drive):
    run = drive("""
        duration: 12min
        setup: {driver: {kss: 8, driven: 3h}, cabin: {passengers: {rear_left: 20}}}
        timeline: [{at: 0s, do: driver.rest, for: 10min}]
    """)
    (rests,), (returns,) = run.events("driver.rests"), run.events("driver.returns")
    assert rests["t_s"] == pytest.approx(80 / 3.6 / 1.5, abs=1.1)
    assert returns["t_s"] - rests["t_s"] == 600
    meanwhile = run.context.loc[300]
    assert meanwhile["get_vehicle_speed.value"] == meanwhile["get_driving_duration_status.value"] == 0
    assert meanwhile["get_driver_gaze_direction.direction"] == "unknown"
    assert not meanwhile["get_driver_drowsiness_status.value"]
    assert not meanwhile["get_rear_occupant_status.value"]
    assert meanwhile["get_driver_vital_signs.confidence"] == 0
    assert run.truth.kss[returns["t_s"] + 1] < 8 - 0.2 * 3 - 0.95
    assert run.truth.occupants[720] == 2
    assert run.truth.speed_kph[720] == pytest.approx(80, abs=0.1)
    assert not run.truth.over_line.any()


def test_the_default_policy_leaves_an_empty_car_alone(drive):
    run = drive("duration: 6min\nsensors: typical\ntimeline: [{at: 0s, do: driver.rest}]", policy="default")
    assert run.recording.frame("actions").empty


def test_a_driver_who_nods_off_while_parking_gets_out_only_on_waking(drive):
    run = drive("""
        duration: 60s
        setup: {car: {speed_kph: 30}}
        timeline: [{at: 0s, do: driver.leave}, {at: 2s, do: driver.sleep, for: 40s}]
    """)
    assert run.truth.speed_kph[10] == 0
    assert run.events("driver.leaves")[0]["t_s"] == pytest.approx(42.5, abs=0.5)


def test_a_sleeping_driver_cannot_pull_over(drive):
    truth = drive("""
        duration: 20s
        setup: {lane: {assist: true}}
        timeline: [{at: 0s, do: driver.sleep}, {at: 1s, do: car.park}]
    """).truth
    assert truth.speed_kph[20] == 80
    assert truth.lane_offset_m.abs().max() < 0.85
