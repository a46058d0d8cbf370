"""The gate catches a fault in each part of the default policy, and lets a change of wording through."""

import json

import pytest

import sim
from sim.files import bundled

BYSTANDERS = ["black_ice", "road_works"]
SHOWN = {"trigger_hud_warning": {"message": "Fast", "level": "warning"}}
STOP = {"execute_emergency_stop_pull_over": {"enabled": True, "reason": "Fast"}}

# Each change to the default policy, and a scenario that must be named for it.
PLANTED = {
    "no early warning": ({"rules": {"collision_unseen": None}}, "sudden_braking"),
    "no collision sound": ({"rules": {"collision_sound": None}}, "ncap_stopped_lead"),
    "late hands off": ({"parameters": {"hands_off": "16s"}}, "hands_off"),
    "glances not counted": ({"rules": {"many_glances": None}}, "ncap_short_distraction"),
    "early stop": ({"parameters": {"takeover": "12s"}}, "unresponsive_driver"),
    "child forgotten": ({"rules": {"left_behind_help": None}}, "child_left_in_car"),
    "no bonnet": ({"rules": {"pedestrian_impact": None}}, "pedestrian_runs_out"),
    "stale air": ({"rules": {"stale_air": None}}, "stale_cabin_air"),
    "silent lane departure": ({"rules": {"lane_departure": None}}, "lane_drift"),
    "needless stop": ({"rules": {"a": {"when": "get_vehicle_speed.value > 100", "call": STOP}}}, "rain_shower"),
    "nagging": ({"rules": {"a": {"when": "moving", "call": SHOWN, "repeat": "2min"}}}, "stop_and_go"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_regression_is_found_and_its_scenario_named(tmp_path, name):
    change, scenario = PLANTED[name]
    (policy := tmp_path / "planted.json").write_text(json.dumps({"extends": "default", **change}))
    scorecard = sim.evaluate([scenario, *BYSTANDERS], policy=policy, baseline="default", workers=1)
    assert not scorecard.ok
    assert scenario in {it["scenario"] for it in scorecard.worse}


@pytest.mark.slow
def test_a_change_of_wording_passes_on_twenty_seeds(tmp_path):
    """Two rules shared the first text, so the change also adds calls, and with them moves the driver's draws."""
    text = (bundled.POLICIES / "default.yaml").read_text(encoding="utf-8")
    reworded = text.replace("en: Slow down", "en: Ease off", 1).replace("en: Hold the wheel,", "en: Take the wheel,")
    (policy := tmp_path / "reworded.yaml").write_text(reworded, encoding="utf-8")
    loaded, options = sim.load_policy(policy), {"baseline": "default", "episodes": 12, "workers": 1}
    assert all(sim.evaluate(["sudden_braking", "hands_off"], policy=loaded, seed=it, **options).ok for it in range(20))
