from textwrap import dedent

import pytest

from sim import InputError, Observation, load_policy

RULES = """\
parameters: {hands_off: 15s}
rules:
  hands_off:
    when: get_steering_grip_status.value == false for $hands_off and get_vehicle_speed.value >= 10
    call:
      trigger_cluster_visual_warning: {message: {en: Hold the wheel, ko: 핸들을 잡으세요}, level: warning}
    repeat: 10s
    priority: 2
  fast:
    when: get_vehicle_speed.value > 150
    call:
      trigger_cluster_visual_warning: {message: Too fast, level: danger}
      request_safe_mode: {enabled: true}
    priority: 3
"""
CLUSTER = "trigger_cluster_visual_warning"
HOLD = {"message": "Hold the wheel", "level": "warning"}


@pytest.fixture
def policy_of(tmp_path):
    def load(text=RULES, **options):
        (tmp_path / "rules.yaml").write_text(dedent(text), encoding="utf-8")
        return load_policy(tmp_path / "rules.yaml", **options)

    return load


def seeing(hands_off_ms=None, speed=90, **actions):
    context = {"get_steering_grip_status": {"value": hands_off_ms is None}, "get_vehicle_speed": {"value": speed}}
    return Observation(context, {"get_steering_grip_status.value": hands_off_ms or 0}, actions)


def made(arguments, ago_ms, in_effect=False, **more):
    return {"arguments": arguments, "ago_ms": ago_ms, "in_effect": in_effect, **more}


def test_a_rule_wants_its_call_once_its_condition_has_held(policy_of):
    assert policy_of()(seeing(14_999)) == []
    assert policy_of()(seeing(15_000)) == [(CLUSTER, HOLD, "hands_off")]


def test_the_same_call_waits_for_its_effect_to_end_and_for_repeat(policy_of):
    policy = policy_of()
    assert policy(seeing(30_000, **{CLUSTER: made(HOLD, 9_999)})) == []
    assert policy(seeing(30_000, **{CLUSTER: made(HOLD, 10_000, in_effect=True)})) == []
    assert len(policy(seeing(30_000, **{CLUSTER: made(HOLD, 10_000)}))) == 1
    assert len(policy(seeing(30_000, **{CLUSTER: made({**HOLD, "level": "info"}, 1, in_effect=True)}))) == 1


def test_the_highest_priority_wins_each_action(policy_of):
    assert {(call.tool, call.cause) for call in policy_of()(seeing(20_000, speed=160))} == {
        (CLUSTER, "fast"),
        ("request_safe_mode", "fast"),
    }


def test_a_lasting_action_is_stood_down_unless_the_scenario_called_it(policy_of):
    policy, safe_mode = policy_of(), made({"enabled": True}, 61_200, in_effect=True)
    assert policy(seeing(request_safe_mode=safe_mode)) == [("request_safe_mode", {"enabled": False}, "stand_down")]
    assert policy(seeing(request_safe_mode=safe_mode | {"scripted": True})) == []
    assert policy(seeing(request_safe_mode=made({"enabled": False}, 0))) == []


def test_a_held_call_outlasts_its_cause_and_gives_way_only_to_a_higher_priority(policy_of):
    policy = policy_of(RULES.replace("priority: 3", "priority: 3\n    hold: 1min"))
    too_fast = {CLUSTER: made({"message": "Too fast", "level": "danger"}, 1000, in_effect=True)}
    assert policy(seeing(20_000, request_safe_mode=made({"enabled": True}, 59_999, True), **too_fast)) == []
    assert [call.cause for call in policy(seeing(request_safe_mode=made({"enabled": True}, 60_000, True)))] == [
        "stand_down"
    ]
    outranked = policy_of(RULES.replace("priority: 3", "priority: 1\n    hold: 1min"))
    assert outranked(seeing(20_000, **too_fast)) == [(CLUSTER, HOLD, "hands_off")]


def test_settings_and_language(policy_of):
    policy = policy_of(settings={"hands_off": "5s"}, language="ko")
    assert policy(seeing(5000))[0].arguments["message"] == "핸들을 잡으세요"
    with pytest.raises(InputError, match=r"policy.hands_of: .*Did you mean 'hands_off'"):
        policy_of(settings={"hands_of": "5s"})


def test_a_loaded_rule_file_takes_settings_and_a_language_too(policy_of):
    refitted = load_policy(policy_of(RULES), settings={"hands_off": "1s"}, language="ko")
    assert load_policy(refitted) is refitted
    assert refitted.source["file"]["parameters"] == {"hands_off": "1s"}
    assert refitted.rules[1].calls[0].call.arguments["message"] == "핸들을 잡으세요"


def test_a_misspelt_parameter_does_not_leave_the_inherited_one_in_force(policy_of):
    with pytest.raises(InputError, match=r":2: parameters.hands_of: no rule uses this.*Did you mean 'hands_off'"):
        policy_of("extends: default\nparameters: {hands_of: 3s}")


def test_a_file_states_only_its_differences(policy_of, tmp_path):
    (tmp_path / "base.yaml").write_text(RULES, encoding="utf-8")
    policy = policy_of("extends: base.yaml\nparameters: {hands_off: 1s}\nrules: {fast: null}")
    assert policy(seeing(1000, speed=200)) == [(CLUSTER, HOLD, "hands_off")]
    with pytest.raises(InputError, match="extends this file in turn"):
        policy_of("extends: rules.yaml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("get_vehicle_speed.value > 150", "truth.kss > 8", r"rules.yaml:10: rules.fast.when: .*sees only what"),
        ("value > 150", "value > 150 for 2s in 1s", r":10: .*no longer than B"),
        ("request_safe_mode", "request_save_mode", r":13: .*Did you mean 'request_safe_mode'"),
        ("level: danger", "level: high", r":12: rules.fast.call.\w+.level: .*expected one of: info, warning, danger"),
        ("en: Hold the wheel", "en: Hold, please", r":6: .*'please' has no text.*quotes"),
        ("repeat: 10s", "repeat: 0s", r":7: rules.hands_off.repeat: expected greater than 0"),
        ("priority: 2", "prio: 2", r":8: .*Did you mean 'priority'"),
        ("parameters:", "extends: defualt\nparameters:", r":1: extends: .*Did you mean 'default'"),
    ],
)
def test_a_bad_rule_is_named(policy_of, old, new, message):
    with pytest.raises(InputError, match=message):
        policy_of(RULES.replace(old, new))
