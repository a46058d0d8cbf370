"""The schema files, read as plain JSON, hold what the tool registry lays down."""

import re
from pathlib import Path

import pytest

from tests.tools.payloads import ACTIONS, CONTEXT, PARAMETERS

SIGNATURES = Path(__file__).with_name("signatures.txt").read_text(encoding="utf-8").splitlines()[1:]
BOUNDS = {"confidence": (0, 1), "duration_ms": (0, 3_600_000), "time_to_change": (0, None)}


def signature(schema):
    if schema["type"] == "OBJECT":
        return ", ".join(
            f"{name}{'' if name in schema['required'] else '?'}: {signature(field)}"
            for name, field in schema["properties"].items()
        )
    if schema["type"] == "ARRAY":
        return f"[{signature(schema['items'])}]"
    return "|".join(schema.get("enum", [schema["type"].lower()]))


def objects(schema):
    yield schema
    for field in schema["properties"].values():
        if field["type"] == "ARRAY":
            yield from objects(field["items"])


OBJECTS = [found for parameters in PARAMETERS.values() for found in objects(parameters)]
FIELDS = [field for found in OBJECTS for field in found["properties"].items()]


@pytest.mark.parametrize(("tools", "expected"), [(CONTEXT, SIGNATURES[:25]), (ACTIONS, SIGNATURES[25:])])
def test_names_fields_enums_and_required_lists(tools, expected):
    assert len(tools) == 25
    assert [f"{name}({signature(tool['parameters'])})" for name, tool in tools.items()] == expected


def test_no_object_allows_extra_fields():
    assert [found["additionalProperties"] for found in OBJECTS] == [False] * 53  # 50 tools and three lists' items


def test_only_the_registrys_bounds_apply():
    for name, field in FIELDS:
        assert (field.get("minimum"), field.get("maximum")) == BOUNDS.get(name, (None, None)), name


def test_timestamps_are_iso_8601_with_a_zone():
    (pattern,) = [field["pattern"] for _, field in FIELDS if "pattern" in field]
    good = ["2026-02-04T23:27:00+09:00", "2026-02-04T14:27:00Z", "2026-02-04T14:27:00.250-05:00"]
    bad = ["2026-02-04T23:27:00", "2026-02-04 23:27:00Z", "23:27", "on 2026-02-04T14:27:00Z"]
    assert [text for text in good + bad if re.search(pattern, text)] == good


def test_everything_is_described_without_units():
    tools = [tool["description"] for tool in (CONTEXT | ACTIONS).values()]
    assert len(set(tools)) == 50
    for text in tools + [field["description"] for _, field in FIELDS]:
        assert text.endswith(".")
        assert not re.search(r"\b(kph|km/h|bpm|ppm|kg|met(re|er)s|(milli)?seconds|celsius)\b|°", text, re.IGNORECASE)
