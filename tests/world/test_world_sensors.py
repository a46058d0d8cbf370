from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sim.errors import InputError
from sim.tools import load_registry

GAZE, SPEED = "get_driver_gaze_direction", "get_vehicle_speed"
WEATHER_FIELDS = ("weather", "road_condition", "visibility_level")

EVENTFUL = """
    duration: 10min
    setup:
      car: {speed_kph: 98}
      trailer: {}
      battery: {temperature_c: 43}
      cabin: {air: recirculate, co2_ppm: 1400, passengers: {rear_left: 90, rear_right: 90}}
      driver: {driven: 117min, glance_every: 10s}
    timeline:
      - {at: 0s, do: battery.fault}
      - {at: 10s, do: trailer.gust, with: {sway_deg: 9}}
      - {at: 0s, do: weather.smog, with: {outside_aqi: 500}}
      - {at: 0s, do: driver.stress, with: {pressure: 0.8}}
      - {at: 4min, do: weather.change, with: {sky: snow}}
      - {every: 50s, id: slow_car, do: lead.cut_in, with: {gap_m: 45, speed_kph: 30}}
      - {after: slow_car, delay: 2s, do: lead.leave}
"""
LEVELS = {  # tool: its number, its levels from the mildest, their thresholds, and the typical hysteresis
    "get_driver_stress_index": ("value", ["low", "mid", "high"], [0.4, 0.7], 0.07),
    "get_driving_duration_status": ("value", ["low", "mid", "high"], [7200, 14_400], 0),
    "get_forward_collision_risk": ("score", ["low", "mid", "high"], [0.4, 0.7], 0.1),
    "get_road_surface_friction": ("value", ["high", "mid", "low"], [0.8, 0.4], 0.07),
    "get_cabin_air_quality": ("value", ["good", "moderate", "poor"], [50, 100], 8),
    "get_cabin_co2_concentration": ("value", ["normal", "elevated", "high"], [1500, 2500], 200),
    "get_ev_battery_thermal_status": ("temperature", ["normal", "warm", "hot", "critical"], [45, 52, 60], 1),
}


def changes(series):
    return series[series != series.shift()].iloc[1:]


def onsets(flags):
    return flags.index[flags & ~flags.shift(fill_value=False)]


@pytest.mark.parametrize("tick_ms", [10, 20, 25, 50, 100])
def test_a_delay_of_300_ms_is_300_ms(drive, tick_ms):
    run = drive(f"""
        duration: 3s
        tick: {tick_ms}ms
        sensors: {{preset: perfect, {GAZE}: {{delay: 300ms}}}}
        timeline: [{{at: 1s, do: driver.look, for: 1s}}]
    """)
    assert dict(changes(run.tool(GAZE).direction)) == {1.3: "down", 2.3: "forward"}


def test_a_delay_between_ticks_is_rounded_up(drive):
    run = drive("duration: 2s\nsensors: {preset: perfect, all: {delay: 210ms}}\ntimeline: [{at: 1s, do: driver.look}]")
    assert dict(changes(run.tool(GAZE).direction)) == {1.3: "down"}


@pytest.mark.parametrize(("tick_ms", "rate_hz", "readings"), [(100, 4, 40), (10, 3, 30), (40, 10, 100), (100, 50, 100)])
def test_a_sensor_reads_at_its_rate_and_at_most_once_a_tick(drive, tick_ms, rate_hz, readings):
    run = drive(f"""
        duration: 10s
        tick: {tick_ms}ms
        sensors: {{preset: perfect, {SPEED}: {{rate_hz: {rate_hz}}}}}
        timeline: [{{at: 0s, do: car.park}}]
    """)
    assert len(changes(run.tool(SPEED).value)) == pytest.approx(readings, abs=1)


def test_noise_has_the_size_given_and_no_bias(drive):
    error = drive(f"duration: 5min\nsensors: {{{SPEED}: {{noise: 40}}}}").tool(SPEED).value - 80
    assert (error.mean(), error.std()) == pytest.approx((0, 40 * 0.05), abs=0.1)
    assert abs(error.autocorr()) < 0.06


def test_hysteresis_keeps_a_level_from_flickering(drive):
    hovering = "duration: 60s\nsetup: {battery: {temperature_c: 45, cooling: false}, weather: {ambient_c: 45}}\n"
    with_it, without = (
        changes(drive(hovering + f"sensors: {{all: {{hysteresis: {it}}}}}").tool("get_ev_battery_thermal_status").level)
        for it in (1, 0)
    )
    assert len(with_it) <= 1
    assert len(without) > 10


def test_perfect_sensors_report_the_truth_of_the_same_tick(drive):
    run = drive(EVENTFUL)
    for reported, true in {
        "get_driver_gaze_direction.direction": "gaze",
        "get_driver_vital_signs.heart_rate": "heart_rate_bpm",
        "get_driver_stress_index.value": "stress",
        "get_lane_departure_status.value": "over_line",
        "get_forward_collision_risk.score": "collision_risk",
        "get_driving_environment.weather": "weather",
        "get_road_surface_friction.value": "grip",
        "get_cabin_air_quality.value": "aqi",
        "get_cabin_co2_concentration.value": "co2_ppm",
        "get_ev_battery_thermal_status.temperature": "battery_c",
    }.items():
        assert run.context[reported].tolist() == run.truth[true].tolist(), reported
    assert set(run.tool(GAZE).confidence) == {0.95}


@pytest.mark.parametrize(
    ("sensors", "hysteresis"),
    [("perfect", 0), ("typical", 1), ("{all: {noise: 9, hysteresis: 2, misses: 0.4, false_alarms_per_h: 200}}", 2)],
)
def test_a_level_agrees_with_its_number_within_the_hysteresis(drive, sensors, hysteresis):
    run = drive(f"{EVENTFUL}    sensors: {sensors}")
    for tool, (field, levels, thresholds, slack) in LEVELS.items():
        sign = np.sign(thresholds[1] - thresholds[0])
        beyond = sign * (run.tool(tool)[field].to_numpy()[:, None] - thresholds)
        level = run.tool(tool).level.map(levels.index).to_numpy()
        assert (level >= (beyond >= 0).sum(axis=1)).all(), tool
        assert (level <= (beyond >= -slack * hysteresis - 1e-9).sum(axis=1)).all(), tool
        assert len(set(level)) > 1, tool
    sway = run.tool("get_trailer_sway_status")
    assert set(sway.value[sway.level != "low"]) == {True}


def test_false_alarms_come_at_the_rate_given_with_less_confidence(drive):
    run = drive(f"""
        duration: 30min
        sensors: {{preset: perfect, {GAZE}: {{false_alarms_per_h: 600, false_alarm_lasts: 200ms}}}}
    """)
    gaze = run.tool(GAZE)
    alarmed = gaze.direction != "forward"
    assert len(onsets(alarmed)) == pytest.approx(300, abs=3 * 300**0.5)
    assert alarmed.sum() / len(onsets(alarmed)) == pytest.approx(2, abs=0.15)
    assert gaze.confidence[alarmed].between(0.35, 0.85).all()
    assert "eyes_off_road" not in set(run.recording.frame("hazards").kind)


def test_false_alarms_do_not_pile_up_behind_a_blocked_camera(drive):
    scenario = f"duration: 3min\nsensors: {{preset: perfect, {GAZE}: {{false_alarms_per_h: 600}}}}\n"
    blocked = drive(scenario + "timeline: [{at: 0s, do: sensor.block, with: {camera: cabin}, for: 2min}]")
    assert blocked.tool(GAZE).loc[120:].equals(drive(scenario).tool(GAZE).loc[120:])


def test_hazards_are_missed_whole_and_at_the_rate_given(drive):
    run = drive(f"""
        duration: 801s
        sensors: {{preset: perfect, {GAZE}: {{misses: 0.3}}}}
        timeline: [{{every: 2s, do: driver.look, for: 500ms}}]
    """)
    seen = (run.tool(GAZE).direction == "down").groupby(run.context.t_ms // 2000).sum().iloc[1:]
    assert set(seen) == {0, 5}
    assert (seen == 0).sum() == pytest.approx(0.3 * 400, abs=3 * (400 * 0.3 * 0.7) ** 0.5)


@pytest.mark.parametrize(
    "sensors", ["perfect", "poor", "{all: {delay: 7s, rate_hz: 3, noise: 50, misses: 0.5, false_alarms_per_h: 400}}"]
)
def test_the_weather_tool_never_contradicts_itself(drive, sensors):
    reports = drive(f"""
        duration: 30min
        sensors: {sensors}
        timeline:
          - every: {{exponential: 30s}}
            do: weather.change
            with:
              sky: {{each: [clear, rain, snow, fog]}}
              intensity: {{uniform: [0, 1]}}
              ambient_c: {{uniform: [-9, 30]}}
          - {{every: {{exponential: 2min}}, do: road.patch, with: {{surface: {{each: [dry, wet, ice]}}}}, for: 20s}}
          - {{every: {{exponential: 5min}}, do: sensor.block, for: 10s}}
          - {{every: {{exponential: 5min}}, do: sensor.stick, with: {{tool: get_driving_environment}}, for: 10s}}
    """).recording.frame("context", [f"get_driving_environment.{it}" for it in WEATHER_FIELDS])
    possible = {
        *product(["clear"], ["dry", "wet", "icy"], ["good"]),
        *product(["fog"], ["dry", "wet", "icy"], ["moderate", "poor"]),
        *product(["rain", "snow"], ["wet", "icy"], ["good", "moderate", "poor"]),
        ("unknown",) * 3,
    }
    seen = set(reports.drop_duplicates().itertuples(index=False, name=None))
    assert seen <= possible
    assert len(seen) > 9


@pytest.mark.parametrize(
    ("fault", "health", "road_confidence", "cabin_confidence"),
    [
        ("do: sensor.block", (False, False, True), 0.1, 0.95),
        ("do: sensor.block, with: {camera: cabin}", (False, False, True), 0.95, 0.1),
        ("do: sensor.model_fails", (False, True, False), 0, 0),
        (f"do: sensor.stick, with: {{tool: {GAZE}}}", (False, True, True), 0.95, 0.3),
    ],
)
def test_a_fault_shows_in_health_and_confidence(drive, fault, health, road_confidence, cabin_confidence):
    run = drive(f"""
        duration: 5s
        timeline:
          - {{at: 1s, {fault}, for: 3s}}
          - {{at: 1.5s, do: driver.look}}
          - {{at: 2s, do: lead.cut_in, with: {{speed_kph: 30, gap_m: 60}}}}
    """)
    reported = run.tool("get_sensor_health_status")[["overall_ok", "camera_ok", "model_ok"]]
    risk, gaze = run.tool("get_forward_collision_risk"), run.tool(GAZE)
    assert tuple(reported.loc[3]) == health
    assert (risk.confidence[3], gaze.confidence[3]) == (road_confidence, cabin_confidence)
    assert (risk.score[3] > 0) == (road_confidence == 0.95)
    assert gaze.direction[3] == {0.95: "down", 0.3: "forward"}.get(cabin_confidence, "unknown")
    assert reported.loc[[0.9, 5]].all(axis=None)
    assert gaze.direction[5] == "down"


def test_two_policies_meet_the_same_noise_arrivals_and_glances(drive):
    scenario = """
        duration: 10min
        sensors: poor
        setup: {driver: {glance_every: 20s}}
        timeline:
          - {at: 5s, do: driver.look, for: 9s}
          - {every: {exponential: 20s}, do: traffic.overtake, with: {closing_kph: {uniform: [5, 30]}}}
          - {at: 5min, do: lead.cut_in, with: {gap_m: 50, speed_kph: 30}}
          - {at: 310s, do: lead.leave}
    """
    alone, helped = drive(scenario), drive(scenario, policy="default")
    assert not alone.truth.gaze.equals(helped.truth.gaze)
    assert alone.events("step") == helped.events("step")
    assert alone.truth.gaze.loc[20:290].equals(helped.truth.gaze.loc[20:290])
    assert alone.context.filter(like="confidence").loc[:300].equals(helped.context.filter(like="confidence").loc[:300])
    errors = [(run.tool(SPEED).value - run.truth.speed_kph).loc[:300] for run in (alone, helped)]
    pd.testing.assert_series_equal(*errors, atol=0.11)
    assert not alone.tool(SPEED).equals(drive(scenario, seed=1).tool(SPEED))


@pytest.mark.parametrize(
    ("sensors", "message"),
    [
        ("{get_vehicle_sped: {noise: 2}}", "get_vehicle_speed"),
        (f"{{{SPEED}: {{misses: 0.1}}}}", "reports no hazard"),
        ("{all: {delay: 2min}}", "delay"),
    ],
)
def test_settings_that_cannot_apply_are_refused(drive, sensors, message):
    with pytest.raises(InputError, match=message):
        drive(f"duration: 1s\nsensors: {sensors}")


def test_the_manual_gives_each_sensors_typical_values():
    page = (Path(__file__).parents[2] / "docs" / "sensors.md").read_text(encoding="utf-8")
    for tool, sensor in load_registry().sensors.tools.items():
        rows = "\n".join(line for line in page.splitlines() if line.startswith(f"| `{tool}` |"))
        assert f"| {sensor.camera or ''} | {sensor.rate_hz:g} | {sensor.delay} |" in rows, tool
        assert not sensor.hazard or f"| {sensor.false_alarms_per_h:g} | `{sensor.hazard.kind}` |" in rows, tool
        for it in sensor.channels.values():
            thresholds = ", ".join(map("{:g}".format, it.thresholds))
            assert not it.graded or f"| {it.noise:g} | `{it.graded}` | {thresholds} | {it.hysteresis:g} |" in rows, tool
