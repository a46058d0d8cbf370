"""A user's own tools, starting from the example in docs/tools.md."""

import json
import re

import pytest

from sim.animation import Called, Reported, animate
from sim.errors import InputError
from sim.tools import load_registry
from tests.tools.payloads import ACTIONS, CONTEXT, FOLDER, PARAMETERS

PAGE = (FOLDER.parent / "docs" / "tools.md").read_text(encoding="utf-8")
TYRE_SCHEMA, TYRE_TRIGGER = (re.search(f"```{kind}\n(.*?)```", PAGE, re.DOTALL)[1] for kind in ("json", "yaml"))


def write_schemas(path, *functions):
    path.write_text(json.dumps([{"function": function} for function in functions], indent=2))


def with_tyre(folder, schema=TYRE_SCHEMA, trigger=TYRE_TRIGGER):
    write_schemas(folder / "Context_tool_schema.json", *CONTEXT.values(), json.loads(schema)["function"])
    (folder / "animation_triggers.yaml").write_text(trigger)
    return load_registry(folder)


def test_the_page_lists_every_tool():
    assert re.findall(r"^\| `([a-z]+_\w+)` \| [A-Z][^|]* \| `", PAGE, re.MULTILINE) == list(PARAMETERS)


def test_a_51st_tool_is_checked_and_animated(tmp_path):
    registry = with_tyre(tmp_path)
    assert (list(registry.context), list(registry.actions)) == ([*CONTEXT, "get_tyre_pressure"], list(ACTIONS))
    with pytest.raises(InputError, match=r"value.*greater than or equal to 0"):
        registry.tool("get_tyre_pressure").check({"value": -1, "level": "low"})
    samples = [(0, 240, "low"), (1, 200, "mid"), (2, 191, "mid"), (3, 190, "mid"), (4, 150, "high"), (5, 240, "low")]
    entries = [Reported(t, "get_tyre_pressure", {"value": value, "level": level}) for t, value, level in samples]
    assert [(it.t_ms, it.event, it.severity, it.emphasis) for it in animate(entries, 10, registry)] == [
        (1, "start", 1, False),
        (3, "update", 1, False),
        (4, "update", 2, True),
        (5, "stop", 2, True),
    ]
    assert "get_tyre_pressure" not in load_registry().context


def test_an_own_action_is_strict_without_saying_so(tmp_path):
    parameters = {"type": "OBJECT", "properties": {"length_ms": {"type": "INTEGER"}}}
    write_schemas(tmp_path / "Action_tool_schema.json", {"name": "honk", "parameters": parameters})
    (tmp_path / "animation_triggers.yaml").write_text(
        "tools: {honk: {start: call, timer: {field: length_ms, assumed: 300ms, reason: completed}}}"
    )
    registry = load_registry(tmp_path)
    assert list(registry.actions) == ["honk"]
    calls = [Called(0, "honk", {}), Called(500, "honk", {"loud": True}), Called(900, "honk", {"length_ms": 50})]
    events = [(event.t_ms, event.reason) for event in animate(calls, 1000, registry)]
    assert events == [(0, None), (300, "completed"), (900, None), (950, "completed")]


def test_an_own_entry_replaces_one_tools_rule_and_leaves_the_rest(tmp_path):
    (tmp_path / "animation_triggers.yaml").write_text(
        "tools: {trigger_hud_warning: {start: call, timer: {assumed: 7s}}}"
    )
    tools = ["trigger_hud_warning", "trigger_cluster_visual_warning"]
    calls = [Called(0, tool, {"message": "Brake", "level": "danger"}) for tool in tools]
    stops = [(it.t_ms, it.tool, it.severity) for it in animate(calls, 9000, load_registry(tmp_path)) if it.reason]
    assert stops == [(5000, "trigger_cluster_visual_warning", 2), (7000, "trigger_hud_warning", None)]


@pytest.mark.parametrize(
    ("right", "wrong", "text"),
    [
        ("get_tyre_pressure:", "get_tire_pressure:", r"yaml:2: .*Did you mean 'get_tyre_pressure'"),
        ("steps: {value: 10}", "steps: {valeu: 10}", r"yaml:5: .*steps.*Did you mean 'value'"),
        ("falls:", "fall:", r"yaml:6: .*start.*Did you mean 'falls'"),
        ("level == low", "level == lwo", r"yaml:7: .*stop.*Did you mean 'low'"),
        ("level == high", "level == high for 3", r"yaml:8: .*emphasis.*with its unit"),
        ("severity: level", "severity: value", r"yaml:9: .*severity.*give a `scale`"),
        ("severity: level", "stand_down: {level: lwo}", r"yaml:9: .*stand_down.*(required|Did you mean 'low')"),
        (TYRE_TRIGGER, "tools: {}", r"get_tyre_pressure needs an entry"),
        ('"NUMBER"', '"NUMBR"', r"json:\d+: .*value.*Did you mean 'NUMBER'"),
        ('"minimum"', '"minimun"', r"json:\d+: .*Did you mean 'minimum'"),
        ('["value", "level"]', '["value", "levl"]', r"json:\d+: .*required.*Did you mean 'level'"),
        ('"get_tyre_pressure"', '"get_lka_status"', r"json:\d+: .*already a tool named get_lka_status"),
        ('["low", "mid", "high"]', '["high", "low", "mid"]', r"get_tyre_pressure: .*of level .*order: low, mid, high"),
        ('"enum": ["low", "mid", "high"]', '"pattern": "(low"', r"json:\d+: .*pattern"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, right, wrong, text):
    with pytest.raises(InputError, match=text):
        with_tyre(tmp_path, TYRE_SCHEMA.replace(right, wrong), TYRE_TRIGGER.replace(right, wrong))


def test_a_folder_with_none_of_the_files_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"expected a folder with Context_tool_schema\.json"):
        load_registry(tmp_path)
