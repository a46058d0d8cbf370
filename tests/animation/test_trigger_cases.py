"""Every tool animates as the tool registry says."""

import re
from operator import attrgetter

import pytest

from sim.animation import Called, Reported, animate
from tests.animation.cases import CASES, END_MS
from tests.tools.payloads import FOLDER, PARAMETERS


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.tool}: {case.story}")
def test_trigger_case(case):
    assert animate(case.entries, END_MS) == case.events
    assert animate(case.entries, END_MS, block_rows=1) == case.events


def test_every_tool_has_a_case_in_which_it_animates():
    assert {case.tool for case in CASES if case.events} == set(PARAMETERS)


def test_all_tools_in_one_episode_keep_their_own_events():
    cases = {case.tool: case for case in reversed(CASES)}.values()
    events = animate(sorted((entry for case in cases for entry in case.entries), key=attrgetter("t_ms")), END_MS)
    for case in cases:
        assert [event for event in events if event.tool == case.tool] == case.events


def test_the_end_comes_after_everything_else_at_its_instant():
    entries = [
        Reported(0, "get_lka_status", {"value": True}),
        Called(0, "trigger_steering_vibration", {"level": "low", "duration_ms": 900}),
        Called(900, "trigger_hud_warning", {"message": "Brake", "level": "danger"}),
    ]
    last = [(event.tool, event.event, event.reason) for event in animate(entries, 900) if event.t_ms == 900]
    assert last[:2] == [("trigger_steering_vibration", "stop", "expired"), ("trigger_hud_warning", "start", None)]
    assert sorted(last[2:]) == [("get_lka_status", "stop", "end"), ("trigger_hud_warning", "stop", "end")]


def test_an_episode_with_no_entries_has_no_events():
    assert animate([], END_MS) == []


def test_the_order_of_an_entrys_fields_does_not_make_it_new():
    warning = {"type": "hud", "severity": "info", "timestamp": "2026-02-04T14:27:00Z"}
    entries = [
        Reported(0, "get_recent_warning_history", {"warnings": [warning]}),
        Reported(100, "get_recent_warning_history", {"warnings": [dict(reversed(warning.items()))]}),
    ]
    assert animate(entries, END_MS) == []


def test_the_manuals_example_prints_what_it_shows(capsys):
    page = (FOLDER.parent / "docs" / "animations.md").read_text(encoding="utf-8")
    code, shown = re.search(r"```python\n(.*?)```\s+```text\n(.*?)```", page, re.DOTALL).groups()
    exec(code, {})
    assert capsys.readouterr().out == shown


def test_a_state_may_be_changed_in_place_from_one_entry_to_the_next():
    def entries():
        state = {}
        for t_ms, state["value"] in [(0, True), (100, False)]:
            yield Reported(t_ms, "get_lka_status", state)

    assert [(it.t_ms, it.event) for it in animate(entries(), END_MS)] == [(0, "start"), (100, "stop")]
