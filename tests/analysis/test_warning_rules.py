"""What a rule can ask of a warning: its subject, its company, its lead, and in how many episodes."""

import json

import pytest

import sim
from sim.errors import InputError

HUD, VOICE, STOP = "trigger_hud_warning", "trigger_voice_prompt", "execute_emergency_stop_pull_over"
DANGER = {"message": "Now", "level": "danger"}


def scenario(expect, *timeline, **more):
    setup = {"car": {"speed_kph": 80}, "lane": {"assist": True}, "driver": {"steady": True, "heeds": 0, "dismisses": 0}}
    return {"name": "case", "duration": "20s", "setup": setup, "timeline": list(timeline), "expect": expect, **more}


def call(at_s, tool, arguments=DANGER):
    return {"at": f"{at_s}s", "call": tool, "with": arguments}


@pytest.fixture
def statuses(tmp_path):
    """The verdicts of a drive, which those on its recording must equal."""

    def judge(case, policy="none"):
        with sim.Drive(case, policy=policy, out=tmp_path / "out", overwrite=True) as drive:
            drive.advance(drive.duration_ms)
            result = drive.finish()
        live = [verdict.status for verdict in result.verdicts]
        assert live == [it.status for it in sim.check(result.recording, rules="none").results]
        return live

    return judge


def test_a_warning_about_something_else_does_not_count(statuses, tmp_path):
    rule = {"when": "get_steering_grip_status.value == false", "call": {HUD: DANGER}}
    (tmp_path / "rules.json").write_text(json.dumps({"rules": {"hands": rule}}))
    expect = [{key: HUD, "about": kind} for kind in ("hands_off", "forward_collision") for key in ("call", "showing")]
    case = scenario(expect, {"at": "1s", "do": "driver.hands_off"})
    assert statuses(case, tmp_path / "rules.json") == ["passed", "passed", "failed", "failed"]
    assert statuses(case, lambda seen: [sim.Call(HUD, DANGER, "forward_collision")]) == ["failed"] * 2 + ["passed"] * 2
    assert statuses(case, lambda seen: [sim.Call(HUD, DANGER)]) == ["passed"] * 4


@pytest.mark.parametrize(("voice_s", "status"), [(2.9, "passed"), (3, "failed")])
def test_two_warnings_must_overlap(statuses, voice_s, status):
    """The HUD shows for 2 s."""
    assert statuses(scenario([{"showing": HUD, "together_with": VOICE}], call(1, HUD), call(voice_s, VOICE))) == [
        status
    ]


@pytest.mark.parametrize(("again_s", "status"), [(3, "passed"), (3.1, "failed")])
def test_a_warning_must_not_go_dark(statuses, again_s, status):
    expect = [{"always": {"showing": HUD}, "after": "step_1", "within": "3s"}]
    assert statuses(scenario(expect, call(1, HUD), call(again_s, HUD))) == [status]


@pytest.mark.parametrize(
    ("demand_s", "status"), [(1, "failed"), (3, "passed"), (5, "passed"), (5.1, "failed"), (19, "failed")]
)
def test_a_demand_must_come_within_its_window_before_the_stop(statuses, demand_s, status):
    expect = [{"call": VOICE, "before": {"start": STOP}, "lead": "10s", "within": "12s"}]
    stop = call(15, STOP, {"enabled": True, "reason": "Test"})
    assert statuses(scenario(expect, call(demand_s, VOICE), stop)) == [status]


def test_a_share_of_episodes_is_enough_and_a_waived_rule_does_not_apply(tmp_path):
    expect = [{"call": HUD, "within": "5s", "share": share} for share in (0.75, 0.76)]
    parameters = {"at": {"each": ["1s", "2s", "3s", "9s"]}}
    steps = call(0, HUD) | {"at": "$at"}, {"at": 0, "do": "driver.hands_off"}
    case = scenario(expect, *steps, parameters=parameters, waive=["hands_off"])
    recording = sim.sweep(case, 8, tmp_path / "sweep", policy="none", workers=1)
    report = sim.check(recording)
    assert [it.status for it in report.results[:2]] == ["passed", "failed"]
    assert report["hands_off"].tally.reason == "the scenario waives it"
    (grid,) = sim.timing(recording).grids
    assert [(cell["values"], cell["episodes"]) for cell in grid["cells"]] == [
        ([it], 2) for it in ("1s", "2s", "3s", "9s")
    ]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"call": HUD, "about": "collision"}, "Did you mean 'forward_collision'"),
        ({"start": HUD, "about": "hands_off"}, "only a `call` or what is `showing`"),
        ({"always": {"call": HUD}}, "nothing else lasts"),
        ({"call": HUD, "lead": "1s"}, "only `before` takes a lead"),
        ({"call": HUD, "before": {"event": "crash"}, "when": "truth.kss > 1"}, "goes without"),
        ({"call": HUD, "share": 90}, "share"),
    ],
)
def test_a_bad_entry_is_refused(entry, message):
    with pytest.raises(InputError, match=message):
        sim.Drive(scenario([entry]))
