"""The coverage drive, and frontends with planted faults held against it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sim
from tests.animation.cases import CASES
from tests.exchange.logs import HUD, RISK, SPEED, write_log
from tests.viewer.everything import OWN_TOOL, _with_own_tool

BANNER = "trigger_cluster_visual_warning"


@pytest.fixture(scope="module")
def sent(coverage):
    return list(sim.replay(coverage, rate="max"))


@pytest.fixture
def judged(coverage, tmp_path):
    def judge(lines, against=coverage, **options):
        return sim.import_log(write_log(tmp_path / "app.jsonl", lines), against=against, **options).conformance

    return judge


def kinds(verdict):
    return {(it.kind, it.tool, it.event) for it in verdict.findings}


def test_the_coverage_drive_has_each_event_that_the_trigger_cases_know(coverage):
    def looks(events):
        found = {(it["tool"], it["event"]) for it in events if it["reason"] != "end"}
        for it in events:
            if it["event"] != "stop":
                found |= {(it["tool"], "severity", it["severity"]), (it["tool"], "emphasis", it["emphasis"])}
            elif it["reason"] in ("condition", "expired", "settled"):
                found.add((it["tool"], it["reason"]))
        return {it for it in found if it[1:] != ("severity", None)}

    events = coverage.table("animations").to_pylist()
    assert looks([event._asdict() for case in CASES for event in case.events]) - looks(events) == set()
    assert len({it["tool"] for it in events if it["event"] == "start"}) == 50
    assert not [it for it in events if it["reason"] == "end"]
    assert coverage.episode().duration_ms < 30_000


def test_a_user_s_own_tool_is_covered_too(tmp_path):
    spans = sim.coverage(tmp_path / "rec", tools=_with_own_tool(tmp_path / "tools")).frame("spans")
    assert spans[spans.tool == OWN_TOOL].updates.sum() > 0


def test_a_frontend_that_shows_all_in_time_is_certified_for_every_tool(judged, sent):
    verdict = judged([it | {"t_ms": it["t_ms"] + 100} for it in sent for _ in range(1 + (it["type"] == "context"))])
    assert (verdict.findings, len(verdict.certified), verdict.not_exercised) == ([], 50, [])


@pytest.mark.parametrize("kept", [(), ("snapshot", "end"), ("snapshot", "context", "action", "end")], ids=len)
def test_a_dead_frontend_fails(judged, sent, kept):
    verdict = judged([it for it in sent if it["type"] in kept], tolerance_ms=3_600_000)
    assert {it.kind for it in verdict.findings} == {"missing"}
    assert {it.tool for it in verdict.findings if it.event == "start"} == set(sim.load_registry().tools)
    assert verdict.certified == []


def test_a_late_frontend_is_late_and_nothing_else(judged, busy):
    verdict = judged([it | {"t_ms": it["t_ms"] + 250} for it in sim.replay(busy, rate="max")], against=busy)
    assert {(it.kind, it.logged - it.expected) for it in verdict.findings} == {("late", 250)}
    assert len(verdict.findings) >= verdict.expected > 1000


def test_a_missing_tool_is_named(judged, sent):
    verdict = judged([it for it in sent if it.get("tool") != HUD])
    assert kinds(verdict) == {("missing", HUD, event) for event in ("call", "start", "update", "stop")}
    assert len(verdict.certified) == 49
    others = [tool for tool in sim.load_registry().tools if tool != HUD]
    assert judged([it for it in sent if it.get("tool") != HUD], only=others).not_exercised == [HUD]


def test_a_banner_that_never_stops_is_named(judged, sent):
    verdict = judged([it for it in sent if (it.get("tool"), it.get("event")) != (BANNER, "stop")])
    assert kinds(verdict) == {("missing", BANNER, "stop")}


def test_a_store_that_merges_payloads_is_wrong(judged, sent):
    held = {}
    merged = [
        it | {"state": held.setdefault(RISK, {}).update(it["state"]) or dict(held[RISK])}
        if (it["type"], it.get("tool")) == ("context", RISK)
        else it
        for it in sent
    ]
    findings = judged(merged).findings
    assert {it.tool for it in findings} == {RISK}
    assert {(*(it.logged.keys() - it.expected.keys()),) for it in findings if it.kind == "wrong"} == {("confidence",)}


def test_a_frontend_that_shows_a_rejected_call_fails(judged, sent):
    shown = [{key: it[key] for key in it if key != "error" or it["tool"] != HUD} for it in sent]
    assert kinds(judged(shown)) == {("extra", HUD, "call")}


def test_a_snapshot_does_not_excuse_what_came_before_it(judged, coverage):
    joined = list(sim.replay(coverage, rate="max", from_ms=5000))
    assert judged(joined, from_ms=5000).findings == []
    assert ("missing", SPEED, "state") in kinds(judged(joined))


def test_any_one_lost_line_is_found(judged, sent):
    @settings(max_examples=12)
    @given(st.sampled_from([at for at, it in enumerate(sent) if "tool" in it and "error" not in it]))
    def lose(at):
        findings = judged(sent[:at] + sent[at + 1 :]).findings
        assert {(it.kind, it.tool) for it in findings} == {("missing", sent[at]["tool"])}
        assert sent[at]["t_ms"] in [it.t_ms for it in findings]

    lose()


def test_the_command_gives_a_verdict_with_or_without_a_recording(command, coverage, sent, tmp_path):
    write_log(tmp_path / "right.jsonl", sent), write_log(tmp_path / "dead.jsonl", [])
    right = command("import", "right.jsonl", "--against", coverage.path, "--out", "app")
    assert (right.status, "with no finding: 50." in right.out) == (0, True)
    assert sim.load("app").row_count("animations") == coverage.row_count("animations")
    dead = command("import", "dead.jsonl", "--against", coverage.path, "--out", "none", "--json")
    assert (dead.status, list(json.loads(dead.out)["conformance"]["counts"])) == (1, ["missing"])
    assert not (tmp_path / "none").exists()
    for options, problem in [
        ([], "expected --out for the recording, or --against"),
        (["--out", "a", "--only", HUD], "name that recording with --against"),
        (["--against", coverage.path, "--out", coverage.path, "--overwrite"], "choose another folder"),
        (["--against", coverage.path, "--only", HUD, "--until", "1s"], "any log would pass"),
    ]:
        result = command("import", "right.jsonl", *options)
        assert (result.status, problem in result.err) == (2, True)


def test_the_log_of_a_stretch_is_told_to_name_that_stretch(command, coverage):
    sim.export(coverage, "app.jsonl", from_ms=5000, until_ms=6000)
    whole = command("import", "app.jsonl", "--against", coverage.path, "--until", "7s")
    assert (whole.status, "The log runs only from 5s to " in whole.out) == (1, True)
    nearly = command("import", "app.jsonl", "--against", coverage.path, "--from", "5s", "--until", "7s")
    assert (nearly.status, "runs only" in nearly.out) == (1, False)
