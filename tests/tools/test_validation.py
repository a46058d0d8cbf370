"""`Tool.check` accepts what the schema allows and nothing else, with `jsonschema` as the independent judge."""

import copy
import math

import pytest
from hypothesis import given, settings
from jsonschema import Draft202012Validator

from sim.errors import InputError
from sim.tools import load_registry
from tests.tools.payloads import ACTIONS, CONTEXT, PARAMETERS, PAYLOADS

REGISTRY = load_registry()
PROBES = [
    None,
    True,
    0,
    1,
    -1,
    2.0,
    0.5,
    -0.01,
    1.01,
    3_600_000,
    3_600_001,
    "",
    "1",
    "true",
    "low",
    "LOW",
    [],
    [{}],
    {},
]
WARNING = {"type": "hud", "severity": "info", "timestamp": "2026-02-04T14:27:00Z"}


def accepts(tool, payload):
    try:
        tool.check(payload)
    except InputError:
        return False
    return True


def variants(value):
    """`value` with at most one change, at any depth: a part replaced by a probe, a field left out or one added."""
    yield from [value, *PROBES]
    if isinstance(value, dict):
        yield value | {"extra": 1}
        for name, field in value.items():
            yield {other: value[other] for other in value if other != name}
            yield from (value | {name: changed} for changed in variants(field))
    elif isinstance(value, list) and value:
        yield from ([*value[:-1], changed] for changed in variants(value[-1]))


def fullest(schema):
    """A valid value with every optional field, and an entry in every list."""
    if schema["type"] == "OBJECT":
        return {name: fullest(field) for name, field in schema["properties"].items()}
    if schema["type"] == "ARRAY":
        return [fullest(schema["items"])]
    return schema.get("enum", [{"BOOLEAN": True, "STRING": WARNING["timestamp"]}.get(schema["type"], 1)])[0]


def lower_case_types(schema):
    schema = schema | {"type": schema["type"].lower()}
    if "properties" in schema:
        schema["properties"] = {name: lower_case_types(field) for name, field in schema["properties"].items()}
    if "items" in schema:
        schema["items"] = lower_case_types(schema["items"])
    return schema


def test_the_registry_holds_the_files_tools_in_order():
    assert (list(REGISTRY.context), list(REGISTRY.actions)) == (list(CONTEXT), list(ACTIONS))


@pytest.mark.parametrize("name", PARAMETERS)
def test_the_standard_schema_is_valid_and_loses_nothing(name):
    Draft202012Validator.check_schema(REGISTRY.tool(name).json_schema)
    assert REGISTRY.tool(name).json_schema == lower_case_types(PARAMETERS[name])


@pytest.mark.parametrize("name", PARAMETERS)
def test_check_agrees_with_jsonschema_on_every_single_change(name):
    tool = REGISTRY.tool(name)
    judge = Draft202012Validator(tool.json_schema)
    verdicts = [(payload, judge.is_valid(payload)) for payload in variants(fullest(PARAMETERS[name]))]
    assert {verdict for _, verdict in verdicts} == {True, False}
    assert [payload for payload, verdict in verdicts if accepts(tool, payload) != verdict] == []


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_valid_payload_comes_back_as_it_is(name):
    @settings(max_examples=6)
    @given(PAYLOADS[name])
    def check(payload):
        tool = REGISTRY.tool(name)
        Draft202012Validator(tool.json_schema).validate(payload)
        assert tool.check(copy.deepcopy(payload)) == payload

    check()


@pytest.mark.parametrize("value", [True, math.nan, math.inf, -math.inf, None, "90"])
@pytest.mark.parametrize(
    ("name", "rest", "field"),
    [
        ("get_vehicle_speed", {}, "value"),
        ("get_driver_drowsiness_status", {"value": True}, "confidence"),
        ("get_driver_vital_signs", {"body_temperature": 36.5}, "heart_rate"),
        ("trigger_steering_vibration", {"level": "low"}, "duration_ms"),
    ],
)
def test_what_is_no_number(name, rest, field, value):
    with pytest.raises(InputError, match=f"{field}.*(number|integer)"):
        REGISTRY.tool(name).check(rest | {field: value})


@pytest.mark.parametrize(
    ("name", "payload", "text"),
    [
        ("trigger_steering_vibration", {"level": "hihg"}, "level.*low, mid, high.*Did you mean 'high'"),
        ("trigger_steering_vibration", {"level": "low", "duration": 5}, "'duration'.*Did you mean 'duration_ms'"),
        ("trigger_steering_vibration", {"levle": "low"}, "'levle'.*Did you mean 'level'"),
        ("trigger_steering_vibration", {"level": "low", "duration_ms": 3_600_001}, "duration_ms.*3,?600,?000"),
        ("trigger_hud_warning", {"level": "info"}, "message.*(required|missing)"),
        ("request_safe_mode", {"enabled": True, "reason": None}, "reason.*(text|string)"),
        (
            "get_passenger_seat_occupancy",
            {"seats": [{"seat": "drvier", "occupied": True}]},
            "seats.*Did you mean 'driver'",
        ),
        ("get_recent_warning_history", {"warnings": [WARNING | {"tpye": "hud"}]}, "warnings.*Did you mean 'type'"),
        ("get_recent_warning_history", {"warnings": [WARNING | {"timestamp": "23:27"}]}, "warnings.*timestamp"),
    ],
)
def test_an_error_names_the_field_and_what_was_expected(name, payload, text):
    with pytest.raises(InputError, match=text):
        REGISTRY.tool(name).check(payload)


def test_an_unknown_tool_gets_the_nearest_name():
    with pytest.raises(InputError, match=r"'get_vehicle_sped'.*Did you mean 'get_vehicle_speed'"):
        REGISTRY.tool("get_vehicle_sped")
