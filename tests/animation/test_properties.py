"""What holds for any valid samples and calls."""

import re
from itertools import pairwise
from operator import attrgetter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim.animation import Called, Ended, Reported, animate
from tests.tools.payloads import CONTEXT, PAYLOADS

# The gaps meet the 500 ms transition and the shorter timers just before, at and after their ends.
GAPS_MS = st.sampled_from([100, 0, 1, 400, 499, 500, 501, 1000, 3000])
REASONS = {"condition", "expired", "completed", "dismissed", "settled", "end"}


@st.composite
def stories(draw, tool):
    """One tool's entries, in time order."""
    content = PAYLOADS[tool] if tool in CONTEXT else PAYLOADS[tool] | st.sampled_from(["completed", "dismissed"])
    entries, t_ms = [], 0
    for gap_ms, value in draw(st.lists(st.tuples(GAPS_MS, content), min_size=4, max_size=10)):
        t_ms += gap_ms
        kind = Reported if tool in CONTEXT else Ended if isinstance(value, str) else Called
        entries.append(kind(t_ms, tool, value))
    return entries


@st.composite
def episodes(draw, tools):
    entries = sorted((entry for tool in tools for entry in draw(stories(tool))), key=attrgetter("t_ms"))
    return entries, entries[-1].t_ms + draw(GAPS_MS)


def assert_well_formed(events, end_ms):
    times = [0, *(event.t_ms for event in events), end_ms]
    assert times == sorted(times)
    for tool in {event.tool for event in events}:
        own = [event for event in events if event.tool == tool]
        assert re.fullmatch("(start,(update,)*stop,)+", "".join(f"{event.event}," for event in own))
        assert {event.layer for event in own} == {"status" if tool in CONTEXT else "action"}
        for before, event in pairwise(own):
            if event.event == "stop":
                assert (event.severity, event.emphasis) == (before.severity, before.emphasis)
    for event in events:
        assert event.reason in (REASONS if event.event == "stop" else {None})
        assert event.severity in {None, 0, 1, 2, 3}
    cut_off = [event for event in events if event.reason == "end"]
    assert events[len(events) - len(cut_off) :] == cut_off
    assert all(event.t_ms == end_ms for event in cut_off)


# Ten mixes of five tools, Context and Action together, that hold each tool once.
@pytest.mark.parametrize("tools", [list(PAYLOADS)[first::10] for first in range(10)], ids=lambda tools: tools[0])
@settings(max_examples=12)
@given(data=st.data(), block_rows=st.integers(1, 7))
def test_events_alternate_in_time_order_however_the_run_is_cut(tools, data, block_rows):
    entries, end_ms = data.draw(episodes(tools))
    events = animate(entries, end_ms)
    assert_well_formed(events, end_ms)
    assert animate(entries, end_ms, block_rows=block_rows) == events


@given(st.lists(st.sampled_from(list(PAYLOADS)), min_size=2, max_size=3, unique=True).flatmap(episodes))
def test_a_tool_animates_the_same_alone_as_among_others(episode):
    entries, end_ms = episode
    tool = entries[0].tool
    alone = animate([entry for entry in entries if entry.tool == tool], end_ms)
    assert [event for event in animate(entries, end_ms) if event.tool == tool] == alone
