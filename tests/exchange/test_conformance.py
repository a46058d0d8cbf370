"""Faults planted in a frontend's animation events are found, and nothing else is."""

import json
from operator import itemgetter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim.exchange.conformance import pair_events
from tests.exchange.logs import BRAKE, HUD, LANE, RISK, action, animation, context, end, write_log

DRIVE = [
    context(1000, RISK, score=0.9, level="high"),
    action(1000, HUD, BRAKE),
    context(4000, RISK, score=0, level="low"),
]
RIGHT = {
    "risk": animation(1000, RISK, "start", severity=2, emphasis=True),
    "hud": animation(1000, HUD, "start", severity=2),
    "hud ends": animation(3000, HUD, "stop"),
    "risk ends": animation(4000, RISK, "stop"),
}


def log_with(changes):
    shown = [RIGHT.get(name, {}) | change for name, change in (RIGHT | changes).items() if change is not None]
    return [*sorted([*DRIVE, *shown], key=itemgetter("t_ms")), end(20_000)]


@pytest.mark.parametrize(
    ("changes", "found"),
    [
        ({}, []),
        ({"hud": {"t_ms": 1100}, "hud ends": {"t_ms": 2900}}, []),
        ({"hud": {"t_ms": 1101}}, [("late", HUD, 1000, 1101)]),
        ({"hud ends": {"t_ms": 2899}}, [("early", HUD, 3000, 2899)]),
        ({"risk ends": None}, [("missing", RISK, 4000, None)]),
        ({"more": animation(5000, LANE, "start")}, [("extra", LANE, None, 5000)]),
        ({"hud ends": {"t_ms": 9000}}, [("missing", HUD, 3000, None), ("extra", HUD, None, 9000)]),
        ({"hud": {"t_ms": 1000.4, "severity": 2.0}}, []),
        ({"hud": {"severity": 1}}, [("severity", HUD, 2, 1)]),
        ({"risk": {"emphasis": False}}, [("emphasis", RISK, True, False)]),
        ({"hud ends": {"t_ms": 1500, "reason": "dismissed"}}, []),
        ({"risk ends": {"t_ms": 3000, "reason": "dismissed"}}, [("early", RISK, 4000, 3000)]),
    ],
)
def test_each_kind_of_fault_is_found(imported, changes, found):
    findings = imported(log_with(changes)).findings
    assert [(it.kind, it.tool, it.expected, it.logged) for it in findings] == found


def test_a_timer_that_completes_is_judged_and_the_world_is_believed(imported):
    voice, stop = "trigger_voice_prompt", "execute_emergency_stop_pull_over"
    log = [action(0, voice, BRAKE), action(0, stop, {"enabled": True})]
    log += [animation(0, tool, "start") for tool in (voice, stop)]
    log += [animation(2000, tool, "stop", reason="completed") for tool in (voice, stop)]
    result = imported([*log, end(9000)])
    assert [(it.kind, it.tool, it.line) for it in result.findings] == [("early", voice, 5)]
    assert {it["tool"]: it["stop_ms"] for it in result.recording.spans().to_pylist()} == {voice: 3000, stop: 2000}


def test_faults_are_still_found_after_a_snapshot_mid_way(imported):
    snapshot = {"type": "snapshot", "t_ms": 500, "reason": "lag", "context": {LANE: {"value": True}}}
    log = [context(0, LANE, value=False), snapshot | {"animations": [{"tool": LANE, "started_ms": 200}]}]
    findings = imported([*log, *log_with({"hud": None})]).findings
    assert [(it.kind, it.tool, it.event) for it in findings] == [("missing", HUD, "start")]


def test_findings_fail_the_command_and_the_recording_is_written(command, tmp_path):
    write_log(tmp_path / "app.jsonl", log_with({"hud": {"t_ms": 1300}}))
    result = command("import", "app.jsonl", "--out", "a")
    assert result.status == 1
    assert "by 300ms" in result.out
    assert "4 events expected, to within 100ms: 1 late." in result.out
    assert command("info", "a").status == 0
    assert json.loads(command("import", "app.jsonl", "--out", "b", "--json").out)["conformance"]["counts"] == {
        "late": 1
    }
    assert command("import", "app.jsonl", "--out", "c", "--tolerance", "300ms").status == 0


@given(gaps_ms=st.lists(st.integers(100, 400), min_size=2, max_size=30), lag_ms=st.integers(0, 49), data=st.data())
def test_one_lost_event_among_many_is_the_one_left_unpaired(gaps_ms, lag_ms, data):
    expected = [sum(gaps_ms[:count]) for count in range(len(gaps_ms))]
    lost = data.draw(st.sampled_from(expected))
    logged = [t_ms + lag_ms for t_ms in expected if t_ms != lost]
    pairs = {expected[ours]: logged[theirs] for ours, theirs in pair_events(expected, logged, 100, 2100).items()}
    assert pairs == {t_ms: t_ms + lag_ms for t_ms in expected if t_ms != lost}
