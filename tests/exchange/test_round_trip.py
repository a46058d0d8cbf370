"""Export then import gives the same Context states, calls and animations."""

import json

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import sim
from sim.files import bundled
from sim.policy import Decision
from tests.exchange.logs import HUD, action, contents, context, end, rows
from tests.tools.payloads import ACTIONS, CONTEXT, PAYLOADS

ENDINGS = [".jsonl", ".csv", ".mcap"]
QUICK = ["multiple_risks", "unresponsive_driver"]
LONG = ["driver_fatigue", "drowsy_night_drive", "smog", "uneventful_drive"]
"""Their beginnings will do, since daily_commute comes back whole."""
OTHERS = [name for name in bundled.names_in(bundled.SCENARIOS) if name not in QUICK]


@pytest.mark.parametrize("scenario", [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in OTHERS)])
def test_a_library_scenario_comes_back(simulate, imported, tmp_path, scenario):
    recording = simulate(scenario, duration="10min" if scenario in LONG else None)
    expected = contents(recording)
    for ending in ENDINGS:
        back = imported(sim.export(recording, tmp_path / f"drive{ending}", truth=True, events=True))
        assert contents(back.recording) == expected
        assert rows(back.recording, "events", "t_ms", "name", "detail") == rows(
            recording, "events", "t_ms", "name", "detail"
        )
        assert back.conformance.judged == bool(recording.row_count("animations"))
        assert back.findings == []


SCRIPTED = """
    duration: 20s
    setup: {car: {speed_kph: 90}, lead: {gap_m: 42}}
    timeline:
      - {at: 1s, call: trigger_hud_warning, with: {message: Welcome, level: info}}
      - {at: 2s, call: request_safe_mode, with: {enabled: true}}
      - {at: 4s, do: driver.look, with: {direction: down}, for: 4s}
      - {at: 5s, do: lead.brake, with: {decel_mps2: 6}, for: 12s}
"""


@pytest.mark.parametrize("latency_ms", [0, 300])
@pytest.mark.parametrize("ending", ENDINGS)
def test_who_made_a_call_and_how_late_comes_back(simulate, imported, tmp_path, ending, latency_ms):
    rules = sim.load_policy("default")
    recording = simulate(SCRIPTED, policy=lambda observation: Decision(rules(observation), latency_ms=latency_ms))
    back = imported(sim.export(recording, tmp_path / f"drive{ending}")).recording
    ours, theirs = sim.timing(back).to_dict(), sim.timing(recording).to_dict()
    assert ours["decision_ms"]["p50"] == latency_ms
    assert (ours["decision_ms"], ours["warnings"]) == (theirs["decision_ms"], theirs["warnings"])
    assert back.observation(1000).actions[HUD]["scripted"]
    times_ms = range(0, 20_001, 100)
    assert list(back.observations(times_ms, timers=rules.timers)) == list(recording.observations(times_ms))


TEXTS = st.text(max_size=8) | st.sampled_from(
    ["=1+1", "'", "-", "TRUE", "none", " a ", "a\r\nb", "007", '"severity":null,']
)
GAPS_MS = st.sampled_from([0, 0, 1, 37, 500, 2000])
LINES = st.one_of(
    st.sampled_from(list(CONTEXT)).flatmap(lambda tool: PAYLOADS[tool].map(lambda state: context(0, tool, **state))),
    st.sampled_from(list(ACTIONS)).flatmap(lambda tool: PAYLOADS[tool].map(lambda given: action(0, tool, given))),
    st.builds(lambda text, cause: action(0, HUD, {"message": text, "level": "info"}, cause=cause), TEXTS, TEXTS),
    st.builds(action, st.just(0), TEXTS | st.just(HUD), st.none() | st.integers() | TEXTS | st.just({"level": 1})),
)


@settings(max_examples=8, phases=[Phase.generate])
@given(steps=st.lists(st.tuples(GAPS_MS, LINES), min_size=8, max_size=40))
def test_any_log_comes_back(imported, tmp_path, steps):
    t_ms, lines = 0, []
    for gap_ms, line in steps:
        t_ms += gap_ms
        lines.append(line | {"t_ms": t_ms})
    first = imported([*lines, end(t_ms + 700)]).recording
    assert first.state(t_ms).context == {line["tool"]: line["state"] for line in lines if "state" in line}
    assert [(at, tool, json.loads(text)) for at, tool, text in rows(first, "actions", "t_ms", "tool", "arguments")] == [
        (line["t_ms"], line["tool"], line["arguments"]) for line in lines if "arguments" in line
    ]
    for ending in ENDINGS:
        back = imported(sim.export(first, tmp_path / f"export{ending}", overwrite=True))
        assert contents(back.recording) == contents(first)
        assert back.findings == []


@pytest.mark.parametrize(
    ("ending", "from_ms"), [(".jsonl", 1), (".csv", 20_700), (".mcap", 22_450), (".jsonl", 15_600)]
)
def test_a_stretch_comes_back_at_its_own_times(busy, imported, tmp_path, ending, from_ms):
    back = imported(sim.export(busy, tmp_path / f"part{ending}", from_ms=from_ms, until_ms=45_000))
    assert back.findings == []
    assert back.conformance.expected > 0
    assert back.recording.episode().duration_ms == 45_000
    for t_ms in (from_ms, 40_000):
        ours, theirs = back.recording.state(t_ms), busy.state(t_ms)
        assert ours.context == theirs.context
        assert {it["tool"] for it in ours.animations if it["layer"] == "action"} == {
            it["tool"] for it in theirs.animations if it["layer"] == "action"
        }
    calls = [call for call in contents(back.recording)["calls"] if call[3] != "snapshot"]
    assert calls == [call for call in contents(busy)["calls"] if from_ms < call[0] <= 45_000]


def test_plots_and_timing_work_on_an_import(busy, imported, tmp_path, command):
    recording = imported(sim.export(busy, tmp_path / "drive.jsonl")).recording
    assert sim.plot(recording).read_bytes().startswith(b"\x89PNG")
    timing = command("timing", recording.path, "--json")
    assert timing.status == 0
    assert HUD in timing.out
