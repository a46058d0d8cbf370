"""`sim check`: each published rule can pass and can fail, and the command says how."""

import json
import re
import shlex
from pathlib import Path
from xml.dom import minidom

import pytest

import sim
from sim.analysis.checks import LIBRARY
from sim.errors import EpisodeError
from sim.files import bundled
from sim.files.documents import Document
from sim.world.driver.steering import LINE_M

PUBLISHED = {rule["name"]: rule for rule in Document.read(LIBRARY / "published.yaml").data["checks"]}


def drive(*timeline, speed_kph=90, duration="45s", **setup):
    """With a driver who heeds no warning, so that each situation outlasts its deadline."""
    setup = {
        "car": {"speed_kph": speed_kph},
        "lane": {"assist": True},
        **setup,
        "driver": {"steady": True, "heeds": 0, **setup.get("driver", {})},
    }
    return {"name": "drive", "duration": duration, "setup": setup, "timeline": list(timeline)}


def step(do, at="2s", **arguments):
    return {"at": at, "do": do, "with": arguments}


def setting(name, value):
    return {"settings": {name: value}}


def warns_when(condition):
    """A whole policy, which shows, speaks and sounds."""
    message, alarm = {"message": "Now", "level": "danger"}, {"enabled": True, "level": "high"}
    calls = {"trigger_hud_warning": message, "trigger_voice_prompt": message, "trigger_drowsiness_alert_sound": alarm}
    return {"rules": {"late": {"when": condition, "call": calls}}}


def without(*rules):
    return {"extends": "default", "rules": dict.fromkeys(rules)}


STOP = {"execute_emergency_stop_pull_over": {"enabled": True, "reason": "No gaze"}}
STOPS_UNANNOUNCED = {"rules": {"stop": {"when": "get_driver_gaze_direction.direction == unknown for 5s", "call": STOP}}}
HANDS_OFF = drive(step("driver.hands_off"))
LOOK, COLLAPSE = step("driver.look"), step("driver.collapse")
LOOK_ASIDE = step("driver.look", at=0, direction="left")
LATE_RISK = warns_when("get_forward_collision_risk.score >= 0.95")

# For each rule: a situation, and a system that is mistimed in it.
LATE = {
    "hands_off": (HANDS_OFF, setting("policy.hands_off", "20s")),
    "hands_off_audible": (HANDS_OFF, warns_when("get_steering_grip_status.value == false for 30s")),
    "distraction": (drive(LOOK), warns_when("get_driver_gaze_direction.direction == down for 3.5s")),
    "distraction_slow": (drive(LOOK, speed_kph=30), warns_when("get_driver_gaze_direction.direction == down for 6s")),
    "drowsiness": (
        drive(driver={"kss": 8.5, "takes_rest": 0}, duration="310s"),
        warns_when("get_driver_drowsiness_status.value == true for 305s"),
    ),
    "asleep": (drive(step("driver.sleep")), warns_when("get_driver_gaze_direction.direction == unknown for 3s")),
    "collision_stopped_lead": (drive(LOOK_ASIDE, speed_kph=72, lead={"gap_m": 150, "speed_kph": 0}), LATE_RISK),
    "collision_braking_lead": (
        drive(LOOK_ASIDE, step("lead.brake", decel_mps2=3), speed_kph=72, lead={"gap_m": 30}),
        LATE_RISK,
    ),
    "collision_slower_lead": (drive(LOOK_ASIDE, speed_kph=72, lead={"gap_m": 100, "speed_kph": 32}), LATE_RISK),
    "lane_departure": ("lane_drift", warns_when("get_lane_departure_status.value == true for 3s")),
    "blind_spot": (drive(step("traffic.overtake")), setting("sensors.get_blind_spot_collision_risk.delay", "400ms")),
    "sensor_fault": (
        drive(step("sensor.block", camera="cabin")),
        warns_when("get_sensor_health_status.overall_ok == false for 10s"),
    ),
    "child_left_behind": (
        drive(step("seat.enter", at=0, seat="rear_left", weight_kg=12), step("driver.leave"), speed_kph=0),
        setting("policy.left_behind", "16s"),
    ),
    "stop_after_demand": (drive(COLLAPSE), setting("policy.takeover", "12s")),
    "long_distraction": ("ncap_long_distraction", setting("policy.looking_aside", "3s")),
    "short_distraction": ("ncap_short_distraction", setting("policy.glances", "12s")),
    "microsleep": ("ncap_sleep", setting("policy.eyes_closed", "2s")),
    "unresponsive": ("ncap_unresponsive", setting("policy.unresponsive", "6s")),
    "unresponsive_intervention": ("ncap_unresponsive", setting("policy.intervention", "11s")),
    "collision_audiovisual": (
        drive(LOOK_ASIDE, speed_kph=72, lead={"gap_m": 150, "speed_kph": 0}),
        without("collision_sound", "collision_unseen"),
    ),
    "stop_with_hazard_lights": (drive(COLLAPSE), STOPS_UNANNOUNCED),
    "stop_keeps_hazard_lights": (drive(COLLAPSE), STOPS_UNANNOUNCED),
}


@pytest.fixture(scope="module")
def default():
    return sim.load_policy("default")


@pytest.mark.parametrize("name", LATE)
def test_the_default_meets_the_rule_and_a_mistimed_system_does_not(simulate, default, tmp_path, name):
    scenario, options = LATE[name]
    if "rules" in options:
        (tmp_path / "late.json").write_text(json.dumps(options))
        options = {"policy": tmp_path / "late.json"}
    (rules := tmp_path / "rule.json").write_text(json.dumps({"checks": [PUBLISHED[name]]}))
    assert sim.check(simulate(scenario, policy=default), rules=rules)[name].status == "passed"
    assert sim.check(simulate(scenario, **options), rules=rules)[name].status == "failed"


def test_a_stop_with_no_demand_at_all_fails(simulate, tmp_path):
    (policy := tmp_path / "stops.json").write_text(json.dumps(STOPS_UNANNOUNCED))
    assert sim.check(simulate(drive(COLLAPSE), policy=policy))["stop_after_demand"].status == "failed"


def test_a_braking_lead_is_judged_by_the_time_to_contact(simulate):
    """The gap over the closing speed is still above 2.4 s when contact is 1.9 s away."""
    warning = {"call": "trigger_hud_warning", "with": {"message": "Brake", "level": "danger"}}
    steps = LOOK_ASIDE, step("lead.brake", decel_mps2=3), {"when": "truth.time_to_contact_s <= 1.9", **warning}
    recording = simulate(drive(*steps, speed_kph=72, lead={"gap_m": 30}), policy="none")
    assert recording.state(recording.table("actions")["t_ms"][0].as_py()).truth["ttc_s"] > 2.4
    assert sim.check(recording)["collision_braking_lead"].status == "failed"


def test_a_stop_is_judged_by_its_braking(simulate, default, tmp_path):
    """No policy sets the braking, so a lower limit has to show that the rule can fail."""
    recording, stricter = simulate(drive(COLLAPSE), policy=default), tmp_path / "stricter.json"
    stricter.write_text(json.dumps({"checks": [PUBLISHED["stop_gently"] | {"never": "truth.accel_mps2 < -1"}]}))
    assert sim.check(recording)["stop_gently"].status == "passed"
    assert sim.check(recording, rules=stricter)["stop_gently"].status == "failed"


def test_every_published_rule_is_tested_sourced_and_documented():
    assert PUBLISHED.keys() == {*LATE, "stop_gently"}
    page = (Path(__file__).parents[2] / "docs" / "checks.md").read_text(encoding="utf-8")
    for name, rule in PUBLISHED.items():
        assert rule["source"]
        assert re.search(rf"\| `{name}` \|.*\| {re.match('[a-z -]+', rule['confirmed'])[0]} \|", page)
    assert f">= {LINE_M + 0.3:.2f} " in PUBLISHED["lane_departure"]["by"]


@pytest.mark.slow
def test_the_default_policy_passes_on_the_whole_library(tmp_path):
    report = sim.check(sim.sweep(bundled.names_in(bundled.SCENARIOS), 5, tmp_path / "sweep", workers=1))
    strict = [it for it in report.results if it.tally.share == 1]  # Five episodes cannot tell a share.
    assert [result.explanation() for result in strict if result.status == "failed"] == []
    assert {report[name].status for name in PUBLISHED} == {"passed"}


def test_a_failure_says_when_what_and_how_to_see_it(simulate, command, tmp_path):
    late = simulate(HANDS_OFF, settings={"policy.hands_off": "20s"}, out=tmp_path / "too late")
    result = command("check", late.path)
    assert result.status == 1
    assert (
        "showing trigger_cluster_visual_warning or trigger_hud_warning severity 1 about hands_off within 15s"
        in result.out
    )
    assert "episode 0 (drive) at 17s: due by 17s; came at 22.2s, 20.2s into the situation" in result.out
    assert re.search(r"not applicable +timing rules +drowsiness .* the situation never arose", result.out)
    data = json.loads(command("check", late.path, "--json").out)
    (failed,) = [it for it in data["results"] if it["status"] == "failed"]
    assert (data["ok"], failed["name"], failed["failures"][0]["t_ms"]) == (False, "hands_off", 17_000)
    assert failed["failures"][0]["plot"] in result.out
    assert command(*shlex.split(failed["failures"][0]["plot"])[1:]).status == 0
    assert command("check", late.path, "--rules", "none").status == 0


def test_no_policy_fails_and_one_episode_can_be_checked_alone(command, tmp_path):
    scenario = drive({"at": "$at", "do": "driver.hands_off"}) | {"parameters": {"at": {"each": ["1s", "44s"]}}}
    sweep = sim.sweep(scenario, 14, tmp_path / "sweep", policy="none", workers=1)
    result = sim.check(sweep)["hands_off"]
    assert (result.tally.passed, result.tally.failed, result.tally.not_applicable) == (0, 7, 7)
    assert result.explanation()[-1] == "and 2 more"
    assert [command("check", sweep.path, "--episode", number).status for number in (0, 1, 14)] == [1, 0, 2]


def test_junit_keeps_text_as_text_and_replaces_only_its_own_kind(simulate, command, tmp_path):
    name = '<b>]]> & "손" \x01'
    checks = [{"name": name, "event": "crash"}, {"never": {"event": "crash"}}, {"event": "crash", "after": "absent"}]
    Path("mine.json").write_text(json.dumps({"checks": checks}))
    arguments = ("check", simulate(HANDS_OFF, policy="none").path, "--rules", "mine.json", "--junit")
    assert command(*arguments, "out.xml").status == 1
    root = minidom.parse("out.xml").documentElement
    assert [root.getAttribute(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    cases = root.getElementsByTagName("testcase")
    assert cases[0].getAttribute("name") == name.replace("\x01", r"\x01")
    assert [[child.tagName for child in case.getElementsByTagName("*")] for case in cases] == [
        ["failure"],
        [],
        ["skipped"],
    ]
    assert "replace it with --overwrite" in command(*arguments, "out.xml").err
    assert command(*arguments, "out.xml", "--overwrite").status == 1
    assert "left alone" in command(*arguments, "mine.json", "--overwrite").err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("checks:\n- call: trigger_hud_warning\n  when: truth.kz > 1\n", "mine.yaml:3: checks[0].when: unknown name"),
        ("checks:\n- event: crash\n  withn: 2s\n", "mine.yaml:3: checks[0].withn: unknown field 'withn'. Did you mean"),
        ("checks:\n- {name: a, event: x}\n- {name: a, event: y}\n", "mine.yaml:3: checks[1].name: an earlier entry"),
        ("checks:\n- crash\n", "mine.yaml:2: checks[0]: expected a mapping of names to values, got 'crash'"),
        ("checks:\n", "mine.yaml:1: checks: expected a valid list, got nothing"),
    ],
)
def test_a_bad_rules_file_is_refused_with_its_line(simulate, command, text, message):
    Path("mine.yaml").write_text(text)
    recording = simulate({"duration": "1s"}, policy="none")
    for arguments in (("validate", "mine.yaml"), ("check", recording.path, "--rules", "mine.yaml", "--junit", "o.xml")):
        result = command(*arguments)
        assert result.status == 2
        assert message in result.err
    assert not Path("o.xml").exists()


def test_a_recording_with_no_truth_is_judged_by_the_rules_that_need_none(simulate, command):
    timeline = [
        {"at": "1s", "pin": "get_lka_status", "with": {"value": False}},
        {"at": "3.5s", "call": "trigger_hud_warning", "with": {"message": "a", "level": "info"}},
    ]
    path = simulate(drive(*timeline), policy="none", out="imported").path / "manifest.json"
    manifest = json.loads(path.read_bytes())
    del manifest["scenarios"]
    path.write_text(
        json.dumps(manifest | {"truth": [], "parts": [it for it in manifest["parts"] if "truth" not in it]})
    )
    Path("mine.yaml").write_text(
        "checks: [{name: told, when: get_lka_status.value == false, call: trigger_hud_warning, within: 2s}]"
    )
    report = sim.check("imported", rules=["published", "mine.yaml"])
    assert {report[name].status for name in PUBLISHED} == {"not applicable"}
    assert report["hands_off"].tally.reason == "needs truth.hands_on, and the recording has no truth"
    assert report["told"].failures[0].came == "due by 3s; came at 3.5s, 2.5s into the situation"
    assert "Nothing applied, so nothing was checked." in command("check", "imported").out


def test_a_failed_episode_or_an_incomplete_recording_does_not_pass(simulate, tmp_path):
    with pytest.raises(EpisodeError):
        sim.run({"duration": "5s"}, policy=lambda observation: 1 / 0, out=tmp_path / "failed", plot=False)
    assert sim.check(tmp_path / "failed")["episodes_finish"].failures[0].came == "its outcome is error"
    manifest = simulate({"duration": "5s"}, policy="none").path / "manifest.json"
    assert sim.check(manifest.parent).ok
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | {"complete": False}))
    assert sim.check(manifest.parent)["complete"].status == "failed"
