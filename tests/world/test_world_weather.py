from math import exp, log

import pytest


def test_rain_wets_the_road_over_a_minute_and_it_dries_over_many(drive):
    truth = drive("""
        duration: 40min
        timeline: [{at: 0s, do: weather.change, with: {sky: rain, intensity: 0.5}, for: 10min}]
    """).truth
    assert truth.friction[60] == pytest.approx(1.17 - (1.17 - 0.80) * (1 - exp(-1)), abs=0.01)
    assert truth.friction[600 + 1200] == pytest.approx(1.17 - (1.17 - 0.80) * exp(-1), abs=0.01)
    assert list(truth.road[[0, 60, 900, 2400]]) == ["dry", "wet", "wet", "dry"]


@pytest.mark.parametrize("sky", ["rain", "snow"])
def test_a_shower_is_never_called_fog_as_it_comes_and_goes(drive, sky):
    weather = drive(f"""
        duration: 5min
        timeline: [{{at: 5s, do: weather.change, with: {{sky: {sky}}}, for: 3min}}]
    """).truth.weather
    assert list(weather[weather != weather.shift()]) == ["clear", sky, "clear"]


def test_a_wet_road_freezes_when_the_frost_comes(drive):
    run = drive("""
        duration: 6min
        setup: {weather: {sky: rain}}
        timeline: [{at: 0s, do: weather.change, with: {sky: clear, ambient_c: -4}}]
    """)
    assert run.truth.friction[300] == pytest.approx(0.05 + (0.80 - 0.05) * exp(-1), abs=0.01)
    assert run.tool("get_driving_environment").road_condition[300] == "icy"
    assert run.tool("get_road_surface_friction").level[300] == "low"


@pytest.mark.parametrize(("surface", "friction"), [("wet", 0.80), ("snow", 0.19), ("ice", 0.05)])
def test_grip_sets_the_stopping_distance(drive, surface, friction):
    truth = drive(f"""
        duration: 40s
        setup: {{weather: {{surface: {surface}}}, car: {{speed_kph: 0}}, lead: {{speed_kph: 54, gap_m: 10}}}}
        timeline: [{{at: 0s, do: lead.brake, with: {{decel_mps2: 15}}}}]
    """).truth
    assert truth.gap_m[40] - 10 == pytest.approx(15**2 / (2 * friction * 9.81), rel=0.01)


def test_fog_hides_the_road_from_the_driver_and_the_camera(drive):
    run = drive("{duration: 60s, sensors: perfect, setup: {weather: {sky: fog, intensity: 1}}}")
    assert run.truth.visibility_m[0] == 30
    assert run.truth.speed_kph[60] == pytest.approx(3.6 * 30 / 4, abs=0.1)
    assert run.tool("get_lane_departure_status").confidence[0] == pytest.approx(
        0.95 * (1 + 0.14 * log(0.03)), abs=0.005
    )
    assert run.tool("get_driver_gaze_direction").confidence[0] == 0.95


def test_an_icy_patch_comes_and_goes_at_once(drive):
    truth = drive("duration: 5s\ntimeline: [{at: 1s, do: road.patch, for: 2s}]").truth
    assert list(truth.friction[[0.9, 1, 2.9, 3]]) == [1.17, 0.05, 0.05, 1.17]
