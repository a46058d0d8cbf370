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
