"""What the default policy comes to over many drives: fewer crashes, few warnings, and no flapping."""

from collections import Counter

import pytest

import sim
from sim.world.driver.alerts import REACH, WARNINGS

NOTICED = {*REACH, *WARNINGS}
"""The Actions that speak, sound, shake, light up or show something to the driver."""


def warnings(recording):
    """Each call counts, so a message with a vibration is two. Only a call that ends an Action does not."""
    calls = recording.table("actions").to_pylist()
    return sum(call["tool"] in NOTICED and call["cause"] != "stand_down" for call in calls)


def crashes(recording):
    return recording.table("events", ["name"])["name"].to_pylist().count("crash")


@pytest.mark.parametrize("drawn", [False, True])
def test_the_policy_prevents_most_crashes_in_sudden_braking(record, drawn):
    episodes = [("sudden_braking", seed, seed if drawn else None) for seed in range(40)]
    unaided = crashes(record(episodes, policy="none"))
    assert unaided >= 20
    assert crashes(record(episodes)) <= unaided / 2


@pytest.mark.slow
def test_an_uneventful_hour_averages_at_most_two_warnings(record):
    recording = record([("uneventful_drive", seed, None) for seed in range(100)], duration="1h")
    assert 0 < sim.timing(recording).to_dict()["warnings_per_hour"] <= 2
    assert crashes(recording) == 0


@pytest.mark.slow
def test_crashes_are_rare_in_a_hundred_hours_of_commuting(record):
    assert crashes(record([("daily_commute", 0, None)], duration="100h")) <= 2


def test_cautious_warns_more_than_the_default_and_relaxed_less(record):
    episodes = [("daily_commute", seed, None) for seed in range(4)]
    cautious, default, relaxed = (warnings(record(episodes, policy=it)) for it in ("cautious", "default", "relaxed"))
    assert cautious > default > relaxed


@pytest.mark.parametrize("passengers", [{}, {"front_passenger": 80, "rear_left": 80, "rear_right": 80}])
def test_the_vents_do_not_flap_between_smog_and_stale_air(simulate, passengers):
    recording = simulate({"duration": "1h", "setup": {"cabin": {"outside_aqi": 300, "passengers": passengers}}})
    calls = Counter(recording.table("actions")["tool"].to_pylist())
    assert 2 <= calls["switch_cabin_air_circulation"] <= 12  # closed and opened once in ten minutes
    assert calls["activate_cabin_purification"] <= 18
    assert max(recording.table("truth", ["co2_ppm"])["co2_ppm"].to_pylist()) < 1600


def test_a_lasting_state_is_not_harped_on(simulate):
    setup = {"weather": {"sky": "snow", "intensity": 1}, "driver": {"driven": "2h", "takes_rest": 0}}
    calls = Counter(simulate({"duration": "59min", "setup": setup}).table("actions")["tool"].to_pylist())
    assert calls["trigger_navigation_notification"] == 3
    assert calls["trigger_rest_recommendation"] == 1


def test_a_massage_that_works_is_not_switched_off_and_on(simulate):
    timeline = [{"at": "10min", "do": "driver.stress", "with": {"pressure": 0.38}}]
    tools = simulate({"duration": "1h", "timeline": timeline}).table("actions")["tool"].to_pylist()
    assert 1 <= tools.count("activate_wellness_massage") <= 4


def test_eyes_that_rove_off_the_road_are_warned_of_as_one_look(simulate):
    steps = [
        {"at": f"{2 * at}s", "do": "driver.look", "with": {"direction": to}, "for": "2s"}
        for at, to in enumerate(["down", "right", "left"], 1)
    ]
    setup = {"car": {"speed_kph": 80}, "driver": {"steady": True}}
    first = simulate({"duration": "8s", "setup": setup, "timeline": steps}).table("actions").to_pylist()[0]
    assert (first["cause"], first["t_ms"]) == ("distracted", 4900)


def test_brake_now_shows_until_the_impact_and_does_not_return_in_the_wreck(simulate):
    setup = {"car": {"speed_kph": 130}, "lead": {"gap_m": 240, "speed_kph": 0}, "lane": {"assist": True}}
    scenario = {
        "duration": "30s",
        "setup": setup | {"driver": {"steady": True, "heeds": 0}},
        "timeline": [{"at": 0, "do": "driver.look", "for": "10s"}],
        "expect": [
            {"event": "crash"},
            {
                "always": {"showing": "trigger_hud_warning", "severity": 2},
                "after": {"call": "trigger_hud_warning", "with": {"level": "danger"}},
                "when": "truth.crashed == false",
            },
            {"never": {"call": "trigger_hud_warning"}, "when": "truth.crashed == true for 200ms"},
            {"always": {"showing": "activate_hazard_warning_signals"}, "after": {"event": "crash"}},
        ],
    }
    assert [it.status for it in sim.check(simulate(scenario), rules="none").results] == ["passed"] * 4


def test_a_driver_who_keeps_the_hands_off_is_stopped_after_a_demand_and_no_longer_told_to_steer(simulate):
    setup = {"car": {"speed_kph": 80}, "lane": {"assist": True}, "driver": {"steady": True, "heeds": 0}}
    recording = simulate({"duration": "90s", "setup": setup, "timeline": [{"at": 0, "do": "driver.hands_off"}]})
    calls = recording.frame("actions")
    stop_ms = calls[calls.tool == "execute_emergency_stop_pull_over"].t_ms.item()
    assert calls[calls.arguments.str.contains("Hold the wheel")].t_ms.max() <= stop_ms
    assert recording.state(90_000).truth["speed_kph"] == 0
    assert sim.check(recording, rules=["published", "interventions"]).ok
