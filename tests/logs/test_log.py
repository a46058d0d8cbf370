"""`log`: logged values stand in for the models' own, and the sensors, the policy and the animations run over them."""

import json
from itertools import count

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sim
from sim.world.models import BUILT_IN

T_S = np.arange(101) / 10
SPEED = {"speed_kph": {"column": "v", "unit": "m/s"}}
RISK = "get_forward_collision_risk"


@pytest.fixture(scope="module")
def scenario_of(tmp_path_factory):
    """A scenario that takes `signals` from a table of `columns`, which has 10 s at 20 m/s unless they say otherwise."""
    folder, numbers = tmp_path_factory.mktemp("log"), count()

    def scenario_of(signals, log={}, **columns):  # noqa: B006
        pd.DataFrame({"t": T_S, "v": 20, **columns}).to_csv(path := folder / f"{next(numbers)}.csv", index=False)
        entry = {"file": path, "time": "t", "signals": SPEED | signals, **log}
        return {"log": entry, "sensors": "perfect"}

    return scenario_of


@pytest.fixture
def run(simulate, scenario_of):
    """Gives the recording, and its truth and Context in one frame, by seconds."""

    def run(signals, scenario={}, **columns):  # noqa: B006
        recording = simulate(scenario_of(signals, **columns) | scenario)
        rows = recording.frame("truth").merge(recording.frame("context"))
        return recording, rows.set_index(rows.t_ms / 1000)

    return run


def after(t_s, before, then):
    return [before if it < t_s else then for it in T_S]


def test_every_true_quantity_and_context_field_is_recorded_as_logged(run):
    registry = sim.load_registry()
    columns = {it.name: it for it in BUILT_IN.truth if it.name != "speed_kph"} | registry.columns
    logged = {}
    for name, column in columns.items():
        if column.kind in ("boolean", "enum"):
            logged[name] = after(5, *(column.choices or (True, False))[:2])
        elif column.kind in ("number", "integer"):
            logged[name] = after(5, 1, 1 if name in ("gap_m", "lead_speed_kph") else 0)
    signals = {name: {"column": f"c{at}"} for at, name in enumerate(logged)}
    for name in ("lead_speed_kph", "get_vehicle_speed.value"):
        signals[name]["unit"] = "km/h"
    recording, rows = run(signals, **{f"c{at}": values for at, values in enumerate(logged.values())})
    assert len(logged) > 110
    assert [name for name, values in logged.items() if rows[name].tolist() != values] == []
    assert [name.removeprefix("truth.") for name in sim.info(recording)["logged"]] == ["speed_kph", *logged]


@pytest.mark.parametrize(
    ("signal", "entry", "cells", "field", "reported"),
    [
        (
            "gaze",
            {"values": {"road": "forward", "phone": "down"}},
            ("road", "Phone"),
            "get_driver_gaze_direction.direction",
            ("forward", "down"),
        ),
        ("hands_on", {}, (1, 0), "get_steering_grip_status.value", (True, False)),
        ("kss", {}, (3, 9), "get_driver_drowsiness_status.value", (False, True)),
        ("eyes_closed", {}, ("no", "yes"), "get_driver_drowsiness_status.value", (False, True)),
        ("lane_offset_m", {"unit": "cm", "scale": -1}, (0, 120), "get_lane_departure_status.value", (False, True)),
        ("friction", {}, (1.17, 0.2), "get_road_surface_friction.level", ("high", "low")),
        ("road", {}, ("dry", "icy"), "get_road_surface_friction.level", ("high", "low")),
        ("visibility_m", {}, (5000, 30), "get_driving_environment.visibility_level", ("good", "poor")),
        ("battery_c", {"unit": "F"}, (68, 212), "get_ev_battery_thermal_status.temperature", (20, 100)),
        ("collision_risk", {"unit": "%"}, (0, 90), f"{RISK}.score", (0, 0.9)),
        ("incident", {}, ("none", "high"), "get_v2x_traffic_info.incident_level", ("none", "high")),
        ("camera_ok", {}, (1, 0), "get_sensor_health_status.overall_ok", (True, False)),
        (
            "get_cabin_co2_concentration.value",
            {"unit": "%"},
            (0.05, 0.3),
            "get_cabin_co2_concentration.level",
            ("normal", "high"),
        ),
        (
            "get_external_environmental_hazards.hazards",
            {"values": {0: [], 1: [{"kind": "debris", "severity": "low"}]}},
            (0, 1),
            "get_external_environmental_hazards.hazards",
            ("[]", '[{"kind":"debris","severity":"low"}]'),
        ),
    ],
)
def test_the_context_and_its_animation_follow(run, signal, entry, cells, field, reported):
    recording, rows = run({signal: {"column": "x", **entry}}, x=after(5, *cells))
    assert (set(rows[field].loc[:4.9]), set(rows[field].loc[6.5:])) == tuple({it} for it in reported)
    assert recording.frame("spans").query(f"tool == '{field.partition('.')[0]}' and start_ms >= 5000").size


@pytest.mark.parametrize("with_speed", [True, False])
def test_the_camera_sees_a_logged_lead_and_the_policy_warns(run, with_speed):
    signals = {"gap_m": "gap"} | ({"lead_speed_kph": {"column": "lead", "unit": "m/s"}} if with_speed else {})
    recording, rows = run(signals, {"sensors": "typical"}, gap=102 - 10 * T_S, lead=10)
    assert rows.gap_m.to_numpy() == pytest.approx(102 - 10 * T_S)
    assert rows.ttc_s.to_numpy() == pytest.approx(10.2 - T_S)
    lead = recording.frame("actors").query("actor == 'lead'")
    assert (lead.s_m - lead.length_m / 2).to_numpy() == pytest.approx(20 * T_S + 102 - 10 * T_S, abs=0.02)
    assert rows[f"{RISK}.level"][[2, 9.5]].tolist() == ["low", "high"]
    assert 6000 < recording.frame("actions").t_ms.min() < 9500
    assert (recording.episode().outcome, set(rows.speed_kph)) == ("completed", {72})


def test_a_clean_gap_shows_at_once_that_the_lead_brakes(run):
    braked_s = np.clip(T_S - 8, 0, None)
    _, rows = run({"gap_m": "gap"}, gap=(40 - 4 * braked_s**2).round(2))
    assert rows.lead_speed_kph.to_numpy()[:-1] / 3.6 == pytest.approx(20 - 8 * braked_s[:-1], abs=0.4)


@pytest.mark.parametrize("spoil", [np.round, lambda gap: gap + np.random.default_rng(0).normal(0, 0.2, len(gap))])
def test_neither_a_coarse_gap_nor_our_own_braking_makes_the_lead_seem_to_brake(run, spoil):
    braked_s = np.clip(T_S - 8, 0, None)
    _, rows = run({"gap_m": "gap"}, v=20 - 8 * braked_s, gap=spoil(40 - 0.3 * T_S + 4 * braked_s**2))
    assert rows.lead_speed_kph.to_numpy() / 3.6 == pytest.approx(19.7, abs=0.6)


@pytest.mark.parametrize("nothing", ["", 255])
def test_leads_come_go_and_change_without_a_fright(run, nothing):
    gaps = [nothing] * 15 + [60] * 25 + [25] * 20 + [nothing] * 20 + [40] * 21
    _, rows = run({"gap_m": {"column": "gap", "absent": [255]}}, {"sensors": "typical"}, gap=gaps)
    assert rows.gap_m.astype(object).fillna(nothing).tolist() == gaps
    assert (set(rows.lead_speed_kph.dropna()), rows.collision_risk.max()) == ({72}, 0)
    assert set(rows[f"{RISK}.level"]) == {"low"}


@given(st.lists(st.one_of(st.none(), st.integers(1, 200)), min_size=2, max_size=25), st.integers(0, 9))
def test_any_gap_is_met_at_its_samples_and_never_struck(scenario_of, gaps, every):
    t_s = np.arange(len(gaps)) * (every + 1) / 10
    columns = {"t": t_s, "gap": [it or -1 for it in gaps]}
    with sim.Drive(scenario_of({"gap_m": {"column": "gap", "absent": [-1]}}, **columns), record=False) as drive:
        found = [drive.advance(round(1000 * it)) or drive.truth()["gap_m"] for it in t_s]
        assert (found, drive.finish().outcome) == (gaps, "completed")


def test_each_signal_has_its_own_rows_and_rate(run):
    signals = {
        "speed_kph": {"column": "x", "where": {"pid": "Speed (km/h)"}},
        "co2_ppm": {"column": "x", "where": {"pid": "CO2"}},
    }
    _, rows = run(
        signals, t=[99, 100, 103, 104], pid=["CO2", "Speed (km/h)", "CO2", "Speed (km/h)"], x=[600, 36, 1000, 72]
    )
    assert rows.loc[[0, 2, 4], ["speed_kph", "co2_ppm"]].to_numpy().tolist() == [[36, 700], [54, 900], [72, 1000]]


def test_no_glances_are_made_up_for_a_real_driver(scenario_of, simulate):
    scenario = scenario_of({}, {"time_unit": "s"}, t=[0, 50])
    for settings, gazes in (({}, 1), ({"setup.driver.steady": False}, 2)):
        assert min(simulate(scenario, replicate=0, settings=settings).frame("truth").gaze.nunique(), 2) == gazes


def test_a_file_of_many_drives_is_an_episode_for_each(scenario_of, simulate, tmp_path):
    scenario = scenario_of({}, {"drives": "trip"}, t=[0, 5, 1, 7, 0, 3], v=[1, 2, 1, 2, 3, 3], trip=[7, 8, 7, 8, 9, 9])
    recording = sim.sweep(scenario, None, tmp_path / "all", workers=1)
    assert [json.loads(it) for it in recording.frame("episodes").parameters] == [{"drive": it} for it in "789"]
    assert recording.frame("truth").groupby("episode").distance_m.max().tolist() == [1, 4, 9]
    assert simulate(scenario, settings={"drive": 9}).episode().duration_ms == 3000
    with pytest.raises(sim.InputError, match="unknown drive 6"):
        simulate(scenario, settings={"drive": 6})


@pytest.mark.parametrize(
    ("signals", "cells", "message"),
    [
        ({"gap": "x"}, 1, "log.signals.gap: unknown true quantity or Context field 'gap'.*'gap_m'"),
        ({"gaze": "x"}, after(1, "down", "phone"), ":12: x: expected one of: forward, .* found 'phone'.*`values`"),
        ({"gaze": {"column": "x", "values": {1: "phone"}}}, 1, "gaze.values.1: unknown value 'phone'"),
        ({"gap_m": "x"}, after(1, 30, 0), ":12: x: expected a gap above 0.*`absent`"),
        ({"gap_m": {"column": "x", "unit": "mph"}}, 9, "gap_m.unit: unknown unit 'mph'; expected one of: m, km"),
        ({f"{RISK}.score": "x"}, after(1, 0, 70), ":12: x: expected at most 1, found '70'"),
        ({"get_passenger_seat_occupancy.seats": "x"}, "[1]", ":2: x: expected a value of get_passenger_seat_occupancy"),
        ({"co2_ppm": "x"}, "1,200", "cannot tell a decimal comma from a thousands separator"),
        ({"co2_ppm": "x"}, "", "expected at least one reading"),
    ],
)
def test_the_cause_is_named(scenario_of, signals, cells, message):
    with pytest.raises(sim.InputError, match=message):
        sim.Drive(scenario_of(signals, x=cells))


def test_what_a_log_lacks_or_contradicts(scenario_of):
    scenario = scenario_of({"gap_m": "x"}, x=9)
    with pytest.raises(sim.InputError, match=r"lacks required fields: time, signals. The columns of .* are: t, v, x"):
        sim.Drive({"log": {"file": scenario["log"]["file"]}})
    with pytest.raises(sim.InputError, match=r"setup\.lead: the log gives gap_m"):
        sim.Drive(scenario | {"setup": {"lead": {"gap_m": 5}}})


@pytest.mark.slow
def test_real_drives_go_from_their_file_to_a_recording_unchanged(command, reference_data):
    path = reference_data / "ngsim" / "following.csv"
    command("signals", path, "--out", "following.yaml")
    assert command("sweep", "following.yaml", "--out", "real").status == 0
    real, truth = pd.read_csv(path), sim.load("real").frame("truth")
    assert truth.episode.nunique() == 201
    for ours, theirs in (
        (truth.gap_m, real.gap_m),
        (truth.speed_kph / 3.6, real.follower_mps),
        (truth.lead_speed_kph / 3.6, real.leader_mps),
    ):
        assert abs(ours.to_numpy() - theirs.to_numpy()).max() < 0.006
    summary = json.loads(command("shadow", "real", "--json").out)
    assert summary["recorded"] == summary["shadow"]
