"""Checking a payload against its tool's schema, with pydantic."""

from collections.abc import Callable
from datetime import datetime
from math import ceil, floor
from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict  # Before Python 3.12, pydantic takes no other.

from sim.errors import InputError
from sim.tools.schema_file import LARGEST_INTEGER
from sim.tools.tool import Payload
from sim.validation import explain, unknown_key


def checker(schema: Payload) -> Callable[[Any], Payload]:
    """For an object's standard schema. A typed dict is checked eight times as fast as a model."""
    validate = TypeAdapter(_typed_dict(schema)).validator.validate_python

    def check(payload: Any) -> Payload:
        try:
            checked: Payload = validate(payload)
        except ValidationError:
            try:  # Only now, since most payloads are plain and this takes longer than the check.
                checked = validate(plain(payload))
            except ValidationError as error:
                raise _first_fault(error, schema) from None
        return checked

    return check


def plain(value: Any, depth: int = 8) -> Any:
    """The value with NumPy's scalars and arrays, and those of libraries like it, turned into Python's own."""
    if isinstance(value, dict) and depth:
        return {key: plain(it, depth - 1) for key, it in value.items()}
    if isinstance(value, list) and depth:
        return [plain(it, depth - 1) for it in value]
    return value.tolist() if hasattr(type(value), "tolist") else value


def _first_fault(error: ValidationError, schema: Payload) -> InputError:
    """A mistyped key comes first, since it explains a missing one."""
    faults = error.errors(include_url=False)
    stray = next((it for it in faults if it["type"] in ("extra_forbidden", "invalid_key")), None)
    if stray is None:
        return explain(faults[0])
    *within, key = stray["loc"]
    for step in within:
        schema = schema["items"] if isinstance(step, int) else schema["properties"][step]
    return InputError(unknown_key(key, stray["input"], schema["properties"]), place=(*within, str(key)))


def _typed_dict(schema: Payload) -> Any:
    fields = {name: _annotation(name, field) for name, field in schema["properties"].items()}
    fields |= {name: NotRequired[it] for name, it in fields.items() if name not in schema.get("required", ())}
    config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)
    return with_config(config)(TypedDict("Payload", fields))  # type: ignore[operator]


def _annotation(name: str, schema: Payload) -> Any:
    if "enum" in schema:
        return Literal[tuple(schema["enum"])]
    low, high = schema.get("minimum"), schema.get("maximum")
    match schema["type"]:
        case "object":
            return _typed_dict(schema)
        case "array":
            return list[_annotation(name, schema["items"])]  # type: ignore[misc]
        case "boolean":
            return bool
        case "number":
            return Annotated[float, Field(ge=low, le=high)]
        case "integer":
            bounds = Field(
                ge=-LARGEST_INTEGER if low is None else ceil(low), le=LARGEST_INTEGER if high is None else floor(high)
            )
            return Annotated[int, bounds, BeforeValidator(_whole)]
    text = Annotated[str, Field(pattern=schema.get("pattern"), min_length=0)]  # a constraint makes it check the UTF-8
    return Annotated[text, AfterValidator(_real_time)] if name == "timestamp" else text


def _whole(value: Any) -> Any:
    """JSON has one kind of number, so 850.0 is an integer."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _real_time(text: str) -> str:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"expected an ISO-8601 time such as 2026-02-04T23:27:00+09:00, got {text!r}") from None
    return text
