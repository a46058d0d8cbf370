import json
from math import nan

import numpy as np
import pytest

import sim

HANDS_OFF = """
    duration: 40s
    sensors: perfect
    setup: {driver: {heeds: 0, dismisses: 0}}
    timeline: [{at: 1250ms, do: driver.hands_off}]
"""


def calls_of(recording):
    return [(row["t_ms"], row["tool"], row["arguments"]) for row in recording.table("actions").to_pylist()]


def test_a_rule_file_is_consulted_at_the_millisecond_that_its_answer_changes(simulate, tmp_path):
    (tmp_path / "rules.yaml").write_text("""
rules:
  hands_off:
    when: get_steering_grip_status.value == false for 15005ms
    call: {trigger_cluster_visual_warning: {message: Hold, level: warning}}
    repeat: 7010ms
""")
    recording = simulate(HANDS_OFF, policy=tmp_path / "rules.yaml")
    assert [t_ms for t_ms, *_ in calls_of(recording)] == [1300 + 15_005 + 7010 * count for count in range(4)]


def test_a_hold_ends_at_its_millisecond_though_no_rule_holds_then(simulate, tmp_path):
    (tmp_path / "rules.yaml").write_text("""
rules:
  fast: {when: get_vehicle_speed.value > 79, call: {request_safe_mode: {enabled: true}}, hold: 12345ms}
""")
    recording = simulate(HANDS_OFF, policy=tmp_path / "rules.yaml", duration="13s")
    assert [(t_ms, it) for t_ms, _, it in calls_of(recording)] == [
        (0, '{"enabled":true}'),
        (12_345, '{"enabled":false}'),
    ]


def test_a_callable_is_consulted_at_0_on_changes_and_at_its_period(simulate):
    seen = []
    simulate(HANDS_OFF, duration="5s", policy=seen.append, decide_every="2s")
    assert [it.held_ms["get_lka_status.value"] for it in seen] == [0, 1300, 2000, 4000]
    assert [it.held_ms["get_steering_grip_status.value"] for it in seen] == [0, 0, 700, 2700]
    assert "truth" not in json.dumps(seen[-1].to_dict())


@pytest.mark.parametrize("scenario", ["sudden_braking", "unresponsive_driver", "multiple_risks"])
def test_a_recording_gives_the_observation_that_the_policy_saw(simulate, scenario):
    rules, seen = sim.load_policy("default"), {}

    def policy(observation):
        seen[observation.held_ms["get_rear_occupant_status.value"]] = observation
        return rules(observation)

    recording = simulate(scenario, policy=policy)
    assert any(observation.actions for observation in seen.values())
    assert list(recording.observations(seen)) == list(seen.values())


@pytest.mark.parametrize("scenario", ["sudden_braking", "unresponsive_driver", "multiple_risks", "child_left_in_car"])
def test_the_engine_s_shortcut_makes_the_calls_that_the_rules_give_at_every_instant(simulate, scenario):
    recording, rules = simulate(scenario, seed=3), sim.load_policy("default")
    made = [row for row in recording.table("actions").to_pylist() if row["observed_ms"] is not None]
    times_ms = sorted({*range(0, recording.episode().duration_ms, 100), *(row["t_ms"] for row in made)})
    expected = [
        (t_ms, *call)
        for t_ms, observation in zip(times_ms, recording.observations(times_ms), strict=True)
        for call in rules(observation)
    ]
    assert expected
    assert [(row["t_ms"], row["tool"], json.loads(row["arguments"]), row["cause"]) for row in made] == expected


@pytest.mark.parametrize(
    ("tool", "arguments", "error"),
    [
        ("trigger_hud_warnin", {}, "Did you mean 'trigger_hud_warning'"),
        ("get_vehicle_speed", {}, "unknown Action"),
        ("trigger_steering_vibration", {"level": "low", "duration_ms": True}, "duration_ms: expected a valid integer"),
        ("trigger_steering_vibration", {"level": "low", "duration_ms": nan}, "duration_ms"),
        ("trigger_hud_warning", {"level": "info", "message": "\ud800"}, "message"),
        ("trigger_hud_warning", object, "expected a mapping"),
    ],
)
def test_a_bad_call_is_recorded_with_its_error_and_changes_nothing(simulate, tool, arguments, error):
    recording = simulate("duration: 500ms", policy=lambda _: [sim.Call(tool, arguments)])
    (row,) = recording.table("actions").to_pylist()
    assert error in row["error"]
    json.loads(row["arguments"], parse_constant=pytest.fail)
    assert "action" not in recording.table("animations")["layer"].to_pylist()
    assert recording.state(500).actions == {}


def test_a_policy_that_raises_ends_the_episode_and_loses_nothing(command, tmp_path):
    (tmp_path / "fragile.py").write_text(
        "def policy(seen):\n    assert seen.held_ms['get_lka_status.value'] < 3000, 'no'\n"
    )
    result = command("run", "sudden_braking", "--policy", "fragile:policy", "--out", "rec")
    assert result.status == 1
    assert "AssertionError: no" in result.err
    assert "fragile.py:2" in result.err
    episode = sim.load(tmp_path / "rec").episode()
    assert (episode.outcome, episode.duration_ms) == ("error", 3000)


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ("sys.exit()", "SystemExit"),
        ("raise asyncio.CancelledError", "CancelledError"),
        ("raise ValueError('half \\ud83d')", "ValueError: half \\ud83d"),
        ("raise type('Mute', (Exception,), {'__str__': None})", "Mute"),
    ],
)
def test_however_a_policy_ends_the_command_fails_and_the_episode_is_recorded(command, tmp_path, fault, told):
    (tmp_path / f"{tmp_path.name}.py").write_text(f"import asyncio, sys\ndef policy(seen): {fault}")
    result = command("run", "sudden_braking", "--policy", f"{tmp_path.name}:policy", "--out", "rec")
    recording = sim.load(tmp_path / "rec")
    assert (result.status, recording.episode().outcome) == (1, "error")
    assert told in json.loads(recording.table("events")["detail"][-1].as_py())["message"]


def test_a_module_that_exits_as_it_is_imported_is_bad_input(command, tmp_path):
    (tmp_path / "quitter.py").write_text("raise SystemExit")
    result = command("run", "sudden_braking", "--policy", "quitter:policy")
    assert (result.status, "cannot import quitter: SystemExit" in result.err) == (2, True)


def test_numpys_values_are_arguments_like_pythons(simulate):
    calls = [
        sim.Call("request_safe_mode", {"enabled": np.float64(3) > 2}, cause="half \ud83d"),
        sim.Call("trigger_steering_vibration", {"level": np.str_("low"), "duration_ms": np.int32(850)}),
    ]
    assert calls_of(simulate("duration: 500ms", policy=lambda _: calls, seed=np.int64(1)))[:2] == [
        (0, "request_safe_mode", '{"enabled":true}'),
        (0, "trigger_steering_vibration", '{"level":"low","duration_ms":850}'),
    ]
