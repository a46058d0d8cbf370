from math import exp, pi, sqrt

import pytest


def cell_c(start_c, heat_w, seconds, *sinks):
    """The solution of 800 dT/dt = heat - sum of hA (T - T_sink)."""
    conductance = sum(it for it, _ in sinks)
    steady_c = (heat_w + sum(it * sink_c for it, sink_c in sinks)) / conductance
    return steady_c + (start_c - steady_c) * exp(-conductance * seconds / 800)


@pytest.mark.parametrize(
    ("start_c", "ambient_c", "step", "heat_w", "cooled"),
    [
        (25, 25, "do: battery.load, with: {power_kw: 72}", 100**2 * 1.36e-3, False),
        (20, 50, "do: battery.load, with: {power_kw: 0}", 0, False),
        (50, 25, "do: battery.fault, with: {heat_w: 30}", 30, True),
        (50, 25, "do: battery.cooling_fails", 0, False),
    ],
    ids=["load", "ambient heat", "a cell fault against the cooling", "failed cooling"],
)
def test_what_sets_the_battery_temperature(drive, start_c, ambient_c, step, heat_w, cooled):
    battery = drive(f"""
        duration: 10min
        setup: {{car: {{speed_kph: 0}}, battery: {{temperature_c: {start_c}}}, weather: {{ambient_c: {ambient_c}}}}}
        timeline: [{{at: 0s, {step}}}]
    """).tool("get_ev_battery_thermal_status")
    assert battery.temperature[600] == pytest.approx(
        cell_c(start_c, heat_w, 600, (0.1, ambient_c), (0.5 * cooled, 22)), abs=0.1
    )
    assert set(battery.cooling_active) == {cooled}


def test_towing_fast_heats_the_battery(drive):
    truth = drive("duration: 10min\nsetup: {car: {speed_kph: 108}, trailer: {critical_kph: 200}}").truth
    cell_a = (2900 * 0.01 * 9.81 + 1.0 * 30**2) * 30 / 0.88 / 720
    assert truth.battery_c[600] == pytest.approx(cell_c(25, cell_a**2 * 1.36e-3, 600, (0.1, 18)), abs=0.1)


def test_an_uncooled_cell_runs_away_above_80_degrees(drive):
    hot, hotter = (
        drive(f"duration: 5min\nsetup: {{battery: {{temperature_c: {start_c}, cooling: false}}}}").truth.battery_c[300]
        for start_c in (79, 120)
    )
    assert hot < 79
    assert hotter > 120


def test_below_the_critical_speed_a_gust_dies_away(drive):
    truth = drive("""
        duration: 10s
        setup: {car: {speed_kph: 60}, trailer: {}, weather: {wind_kph: 0}}
        timeline: [{at: 1s, do: trailer.gust, with: {sway_deg: 3}}]
    """).truth
    assert truth.sway_deg[3] == pytest.approx(truth.sway_deg[1] * exp(-0.3 * 0.4 * 2 * pi * 0.65 * 2), abs=0.15)


def test_a_strong_wind_keeps_the_trailer_swaying(drive):
    truth = drive("duration: 10min\nsetup: {car: {speed_kph: 80}, trailer: {}, weather: {wind_kph: 50}}").truth
    assert truth.sway_deg.mean() == pytest.approx(0.012 * 50 * 0.8 / (0.3 * 0.2 * 2 * pi * 0.65), rel=0.1)


def test_above_the_critical_speed_sway_grows_even_in_still_air(drive):
    run = drive("duration: 90s\nsetup: {car: {speed_kph: 115}, trailer: {}, weather: {wind_kph: 0}}")
    assert run.truth.sway_deg[90] == pytest.approx(30 * sqrt(0.15), rel=0.04)
    assert run.tool("get_trailer_sway_status").level[90] == "high"


def test_with_no_trailer_nothing_sways(drive):
    run = drive("duration: 9s\nsensors: {all: {noise: 100}}\ntimeline: [{at: 1s, do: trailer.gust}]")
    assert not run.tool("get_trailer_sway_status").value.any()


def test_an_intrusion_escalates_as_far_as_it_can_and_ends(drive):
    status = drive("""
        duration: 60s
        timeline: [{at: 5s, do: network.intrude, with: {up_to: high, rising_every: 10s}, for: 50s}]
    """).tool("get_vehicle_system_intrusion_status")
    assert list(status.level[[5, 14, 16, 26, 54, 55]]) == ["low", "low", "mid", "high", "high", "low"]
    assert list(status.value[[4.9, 5, 54.9, 55]]) == [False, True, True, False]
