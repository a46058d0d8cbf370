"""Pydantic as this product uses it: strict about types and keys, with errors worded for the person who typed them."""

import re
import reprlib
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from sim.errors import InputError, unknown
from sim.files.durations import parse_duration

SHORTEST_REPEAT_MS = 100
NAME_PATTERN = r"^[A-Za-z][A-Za-z0-9_]*$"

_DURATION_SCHEMA = WithJsonSchema({"type": ["string", "integer"], "description": "A duration: 300ms, 90s, 1h30min."})

Duration = Annotated[int, BeforeValidator(parse_duration), _DURATION_SCHEMA]
"""Written with a unit, held as milliseconds."""
Period = Annotated[int, Field(gt=0), BeforeValidator(parse_duration), _DURATION_SCHEMA]
"""A Duration that is not zero."""
Share = Annotated[float, Field(ge=0, le=1)]


def _not_too_soon(repeat_ms: int) -> int:
    if repeat_ms < SHORTEST_REPEAT_MS:
        raise InputError(f"a call can repeat at most every {SHORTEST_REPEAT_MS}ms")
    return repeat_ms


Repeat = Annotated[Period, AfterValidator(_not_too_soon)]
"""The time between two equal calls of a rule file."""


class Strict(BaseModel):
    """No unknown key, no text for a number, no `true` for 1, no NaN."""

    model_config = ConfigDict(
        strict=True, extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            valid = [field.alias or name for name, field in cls.__pydantic_fields__.items()]
            for key, value in data.items():
                if key not in valid:
                    problem = unknown_key(key, value, valid)
                    raise PydanticCustomError("unknown_key", "{problem}", {"problem": problem, "key": str(key)})
        return data


def unknown_key(key: object, value: object, valid: Iterable[str]) -> str:
    hint = " (if it is part of a text inside {} in YAML, put that text in quotes)" if value is None else ""
    return unknown("field", key, valid) + hint


Model = TypeVar("Model", bound=Strict)


def validate(model: type[Model], data: Any) -> Model:
    """`data` as a `model`, or an InputError whose place leads to the first fault."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise explain(error.errors(include_url=False)[0]) from None


def explain(fault: ErrorDetails) -> InputError:
    place, context, got = fault["loc"], fault.get("ctx", {}), fault["input"]
    match fault["type"]:
        case "unknown_key":
            return InputError(context["problem"], place=(*place, context["key"]))
        case "value_error" if isinstance(cause := context["error"], InputError):
            return InputError(cause.problem, place=(*place, *cause.place))
        case "missing":
            problem = "this field is required"
        case "literal_error" if isinstance(got, str) and (choices := re.findall(r"'([^']*)'", context["expected"])):
            problem = unknown("value", got, choices)
        case "model_type" | "dict_type":
            problem = f"expected a mapping of names to values, got {_shown(got)}"
        case "bool_type":
            problem = f"expected a valid boolean, got {_shown(got)}; write true or false"
        case "string_type" if isinstance(got, int | float):
            problem = f"expected a valid string, got {_shown(got)}; put it in quotes"
        case "float_type" if isinstance(got, str) and re.match(r"-?\d", got):
            problem = (
                f"expected a valid number, got {_shown(got)}; write it with a decimal point, and no unit or quotes"
            )
        case "string_pattern_mismatch" if context["pattern"] == NAME_PATTERN:
            problem = f"expected a name of letters from A to Z, digits and _, which begins with a letter; got {got!r}"
        case "too_long":  # Pydantic stops counting at the limit, so its `actual_length` may be None.
            problem = f"has {len(got):,} entries, more than the limit of {context['max_length']:,}"
        case "string_too_long":
            problem = f"has {len(got):,} characters, more than the limit of {context['max_length']:,}"
        case _:
            problem = f"{re.sub('^Input should be', 'expected', fault['msg'])}, got {_shown(got)}"
    return InputError(problem, place=tuple(it for it in place if it != "[key]"))


def _shown(value: object) -> str:
    if value is None or isinstance(value, bool):
        return {None: "nothing", True: "true", False: "false"}[value]
    return reprlib.repr(value)


def exactly_one(entry: Strict, what: str, keys: tuple[str, ...]) -> str:
    """The one of `keys` that `entry` gives."""
    given = [key for key in keys if getattr(entry, key) is not None]
    if len(given) != 1:
        raise InputError(f"expected one {what}, of: {', '.join(keys)}; got {' and '.join(given) or 'none'}")
    return given[0]
