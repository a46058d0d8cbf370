import json
import re
from itertools import pairwise

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator, ValidationError

from sim.animation import Called, Reported
from sim.animation.log import LogAnimator
from sim.errors import InputError
from sim.playback import messages as stream
from sim.playback.messages import Messages
from sim.recording import load
from sim.recording.folder import claim
from sim.recording.format import EpisodeRow, new_manifest
from sim.recording.writer import Writer
from sim.tools import load_registry
from tests.playback.following import DOCS, SCHEMA, applied, validate

SPEED, HUD, NOTE = "get_vehicle_speed", "trigger_hud_warning", "get_note"


def read(recording, **selection):
    return [json.loads(line) for frame in Messages(recording, **selection).frames() for line in frame["line"]]


def snapshot(recording, t_ms, **selection):
    return Messages(recording, **selection).snapshot(t_ms, "seek")


@pytest.fixture(scope="module")
def everything(braking):
    return read(braking, truth=True, events=True)


@settings(max_examples=15)
@given(t_ms=st.integers(0, 600).map(lambda tick: 100 * tick) | st.integers(0, 60_000))
@example(t_ms=0)
@example(t_ms=60_000)
def test_a_snapshot_is_the_messages_so_far_applied_in_order(braking, everything, t_ms):
    so_far = [message for message in everything if message["t_ms"] <= t_ms]
    assert applied([snapshot(braking, t_ms, truth=True)]) == applied(so_far)


def test_a_part_is_a_snapshot_and_the_same_messages(braking, everything):
    first, *middle, last = read(braking, from_ms=30_050, until_ms=33_000, truth=True, events=True)
    assert (first["reason"], first["t_ms"], last) == ("seek", 30_050, {"type": "end", "t_ms": 33_000})
    assert middle == [message for message in everything if 30_050 < message["t_ms"] <= 33_000]


def test_the_order_within_an_instant_is_context_truth_and_then_seq(braking, everything):
    ranks = [(it["t_ms"], {"context": 0, "truth": 1, "end": 3}.get(it["type"], 2)) for it in everything[1:]]
    assert ranks == sorted(ranks)
    rows = [row for table in ("actions", "animations", "events") for row in braking.table(table).to_pylist()]
    rows.sort(key=lambda row: row["seq"])
    sequenced = [it for it in everything if it["type"] in ("action", "animation", "event")]
    assert [(it["t_ms"], it.get("tool"), it.get("event"), it.get("name")) for it in sequenced] == [
        (row["t_ms"], row.get("tool"), row.get("event"), row.get("name")) for row in rows
    ]


def test_begin_holds_the_first_sample_and_all_animations_stop_before_the_end(braking, everything):
    begin = everything[0]
    assert (begin["reason"], begin["actions"], begin["animations"]) == ("begin", {}, [])
    assert list(begin["context"]) == list(braking.registry.context)
    assert {it["type"] for it in everything[1:] if it["t_ms"] == 0} <= {"action", "animation", "event"}
    assert (applied(everything)["animations"], everything[-1]) == ({}, {"type": "end", "t_ms": 60_000})


def test_a_state_is_valid_and_sent_only_when_it_changes(braking, everything):
    held = dict(everything[0]["context"])
    for message in (it for it in everything if it["type"] == "context"):
        assert braking.registry.tool(message["tool"]).check(message["state"]) != held[message["tool"]]
        held[message["tool"]] = message["state"]


def test_only_keeps_some_tools_and_truth_and_events_are_on_request(braking, everything):
    first, *middle, _ = read(braking, only=[SPEED, HUD])
    assert list(first["context"]) == [SPEED]
    assert "truth" not in first
    assert middle == [it for it in everything if it.get("tool") in (SPEED, HUD)]
    assert {it["type"] for it in middle} == {"context", "action", "animation"}


def test_frames_repeat_each_lines_keys_and_split_no_instant(commute):
    body = list(Messages(commute, until_ms=200_000).frames())[1:-1]
    assert len(body) > 1
    assert all(before["t_ms"].max() < after["t_ms"].min() for before, after in pairwise(body))
    for t_ms, type_, tool, line, state in (row for frame in body for row in frame.iter_rows()):
        message = json.loads(line)
        assert (t_ms, type_, tool) == (message["t_ms"], message["type"], message["tool"])
        assert (state and json.loads(state)) == message.get("state")


def test_messages_pass_the_published_schema(everything):
    Draft202012Validator.check_schema(SCHEMA)
    page = (DOCS / "replay.md").read_text(encoding="utf-8")
    examples = [json.loads(line) for line in re.search("```json\n(.*?)```", page, re.DOTALL)[1].splitlines()]
    for message in everything + examples:
        validate(message)
    with pytest.raises(ValidationError, match="'state' is a required property"):
        validate({"type": "context", "t_ms": 0, "tool": SPEED})


@pytest.mark.parametrize(
    ("selection", "problem"),
    [
        ({"from_ms": 61_000}, "from: 61s is outside the episode, which lasts 60s"),
        ({"from_ms": 2000, "until_ms": 1000}, "until: expected a time at or after the beginning, 2s"),
        ({"only": ["get_vehicle_sped"]}, f"Did you mean '{SPEED}'"),
        ({"episode": 1}, "there is no episode 1"),
    ],
)
def test_a_bad_selection_is_refused_at_once(braking, selection, problem):
    with pytest.raises(InputError, match=problem):
        Messages(braking, **selection)


@pytest.fixture(scope="module")
def own_tools(tmp_path_factory):
    """The speed, and a tool with a field of each kind, none of them required."""
    folder = tmp_path_factory.mktemp("tools")
    fields = {name.lower(): {"type": name} for name in ("STRING", "NUMBER", "INTEGER", "BOOLEAN")}
    fields["mood"] = {"type": "STRING", "enum": ['"}', "졸림"]}
    fields["list"] = {"type": "ARRAY", "items": {"type": "STRING"}}
    fields["place"] = {"type": "OBJECT", "properties": {"x": {"type": "INTEGER"}}}
    speed = load_registry().tool(SPEED).parameters
    functions = {SPEED: speed, NOTE: {"type": "OBJECT", "properties": fields}}
    entries = [{"function": {"name": name, "parameters": parameters}} for name, parameters in functions.items()]
    (folder / "Context_tool_schema.json").write_text(json.dumps(entries))
    (folder / "animation_triggers.yaml").write_text(f"tools: {{{NOTE}: {{start: {{when: boolean == true}}}}}}")
    return load_registry(folder)


def record(path, registry, entries, end_ms):
    """As an import does, in row groups of three samples."""
    with claim(path, new_manifest(registry, []), overwrite=False) as folder:
        writer, animator = Writer(folder, list(registry.columns.values()), []), LogAnimator(registry, 3)
        writer.part.episodes.append(EpisodeRow(0, "log", None, None, "2026-02-04T09:00:00+09:00", "{}", end_ms, "ok"))

        def write(block):
            writer.part.add_samples(block.samples)
            writer.part.add_rows(0, block.rows)

        for block in animator.feed(entries):
            write(block)
        write(animator.end(end_ms))
        writer.close()
    return load(path)


TEXTS = st.text(st.characters(codec="utf-8") | st.sampled_from('"\\{}\n\0'), max_size=5)
NOTES = st.fixed_dictionaries(
    {},
    optional={
        "string": TEXTS,
        "number": st.floats(-1e300, 1e300),
        "integer": st.integers(-(2**53), 2**53),
        "boolean": st.booleans(),
        "mood": st.sampled_from(['"}', "졸림"]),
        "list": st.lists(TEXTS, max_size=2),
        "place": st.fixed_dictionaries({}, optional={"x": st.integers(0, 3)}),
    },
)
TIMES = st.integers(0, 12).map(lambda it: it * it * 37)
WARNINGS = st.fixed_dictionaries({"message": TEXTS, "level": st.sampled_from(["info", "danger", "no such level"])})
ENTRIES = (
    st.builds(Reported, TIMES, st.just(NOTE), NOTES)
    | st.builds(Reported, TIMES, st.just(SPEED), st.fixed_dictionaries({"value": st.floats(0, 200)}))
    | st.builds(Called, TIMES, st.just(HUD), WARNINGS | st.none(), st.none() | TEXTS, st.none())
)


@settings(max_examples=12)
@given(entries=st.lists(ENTRIES, min_size=10, max_size=25), t_ms=TIMES)
@example(entries=[], t_ms=0)
@example(entries=[Reported(5, NOTE, {"number": 1e-7}), Reported(9, NOTE, {})], t_ms=9)
def test_a_log_with_own_tools_gaps_and_any_text_comes_back(tmp_path_factory, own_tools, entries, t_ms):
    entries = sorted(entries, key=lambda entry: entry.t_ms)
    recording = record(tmp_path_factory.mktemp("log") / "recording", own_tools, entries, 6000)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stream, "FIRST_ROWS", 1)
        messages = read(recording, truth=True, events=True)
    for message in messages:
        validate(message)
    state = applied(it for it in messages if it["t_ms"] <= t_ms)
    assert state == applied([snapshot(recording, t_ms, truth=True)])
    reported = {it.tool: it.state for it in entries if isinstance(it, Reported) and it.t_ms <= t_ms}
    assert state["context"] == {NOTE: {}, **reported}
    calls = [(it["t_ms"], it["arguments"], it.get("cause")) for it in messages if it["type"] == "action"]
    assert calls == [(it.t_ms, it.arguments, it.cause) for it in entries if isinstance(it, Called)]


@pytest.mark.slow
def test_messages_and_snapshots_agree_across_parts(simulate, monkeypatch):
    recording = simulate("daily_commute", duration="16h", settings={"setup.traffic.vehicles": 2})
    assert sum(part.startswith("animations/") for part in recording.manifest["parts"]) > 2
    monkeypatch.setattr("sim.recording.moments.MOST_ROWS_HELD", 0)
    only = [*recording.registry.actions, "get_driver_stress_index"]
    messages = read(recording, only=only)
    for t_ms in (26_214_300, 26_214_400, 52_428_850, 56_000_000):
        assert applied([snapshot(recording, t_ms, only=only)]) == applied(it for it in messages if it["t_ms"] <= t_ms)
