"""The schema files read as plain JSON, and Hypothesis strategies for the payloads that they allow."""

import json
from datetime import UTC, timedelta, timezone
from pathlib import Path

from hypothesis import strategies as st

FOLDER = Path(__file__).parents[2] / "ToolSchema"


def functions(kind):
    entries = json.loads((FOLDER / f"{kind}_tool_schema.json").read_text(encoding="utf-8"))
    return {entry["function"]["name"]: entry["function"] for entry in entries}


CONTEXT, ACTIONS = functions("Context"), functions("Action")
PARAMETERS = {name: function["parameters"] for name, function in (CONTEXT | ACTIONS).items()}
TIMESTAMPS = st.datetimes(timezones=st.sampled_from([UTC, timezone(timedelta(hours=9))])).map(lambda t: t.isoformat())


def valid(schema):
    """Values that `schema` allows. Numbers often lie close together, where steps and timers decide the outcome."""
    low, high = schema.get("minimum"), schema.get("maximum")
    match schema["type"]:
        case "OBJECT":
            optional = {name: valid(field) for name, field in schema["properties"].items()}
            required = {name: optional.pop(name) for name in schema["required"]}
            return st.fixed_dictionaries(required, optional=optional)
        case "ARRAY":
            return st.lists(valid(schema["items"]), max_size=3)
        case "BOOLEAN":
            return st.booleans()
        case "INTEGER":
            return st.sampled_from([0, 1, 3, 100, 500]) | st.integers(-(2**31) if low is None else low, high or 2**31)
        case "NUMBER":
            return st.integers(0, 20).map(lambda n: n / 20) | st.floats(
                low, high, allow_nan=False, allow_infinity=False
            )
        case "STRING" if "enum" in schema:
            return st.sampled_from(schema["enum"])
        case "STRING":
            return TIMESTAMPS if "pattern" in schema else st.sampled_from(["", "Brake", '핸들을 "잡으세요"\n'])


PAYLOADS = {name: valid(parameters) for name, parameters in PARAMETERS.items()}
