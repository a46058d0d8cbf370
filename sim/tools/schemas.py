"""Tools' schemas: what a file of them may hold, and checking a payload against one."""

from collections.abc import Callable
from datetime import datetime
from math import ceil, floor
from typing import Annotated, Any, Literal, NotRequired, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
    with_config,
)
from pydantic_core import SchemaError
from typing_extensions import TypedDict  # Before Python 3.12, pydantic takes no other.

from sim.errors import InputError, unknown
from sim.files.validation import NAME_PATTERN, Strict, explain, unknown_key

LARGEST_INTEGER = 2**53  # Past it a float, which is how samples are held, loses digits.

Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=64)]
Type = Literal["OBJECT", "ARRAY", "STRING", "NUMBER", "INTEGER", "BOOLEAN"]
_TYPES_WITH = {
    "properties": ("OBJECT",),
    "items": ("ARRAY",),
    "pattern": ("STRING",),
    "minimum": ("NUMBER", "INTEGER"),
    "maximum": ("NUMBER", "INTEGER"),
}


class Schema(Strict):
    """The part of JSON Schema that a tool may use. Anything else would go unenforced, so it is refused."""

    type: Annotated[Type, BeforeValidator(lambda name: name.upper() if isinstance(name, str) else name)]
    description: str = ""
    properties: dict[Name, "Schema"] = {}
    required: list[str] = []
    additional_properties: Literal[False] = Field(False, alias="additionalProperties")
    items: "Schema | None" = None
    enum: list[str] | None = Field(None, min_length=1)
    minimum: float | None = None
    maximum: float | None = None
    pattern: str | None = None

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "OBJECT" and not self.properties:
            raise InputError("an OBJECT needs at least one of `properties`")
        if self.type == "ARRAY" and not self.items:
            raise InputError("an ARRAY needs `items`")
        if self.enum and self.type != "STRING":
            raise InputError("only a STRING can have an `enum`", place=("enum",))
        if self.enum and len(set(self.enum)) < len(self.enum):
            raise InputError("a value is given twice", place=("enum",))
        for keyword, types in _TYPES_WITH.items():
            if getattr(self, keyword) not in (None, {}) and self.type not in types:
                raise InputError(f"this would go unenforced: it is for {' and '.join(types)}", place=(keyword,))
        if self.minimum is not None and self.maximum is not None and self.minimum > self.maximum:
            raise InputError("expected no more than `maximum`", place=("minimum",))
        if self.pattern:
            try:
                TypeAdapter(Annotated[str, Field(pattern=self.pattern)])
            except SchemaError:
                raise InputError("not a regular expression, or one that looks around", place=("pattern",)) from None
        for name in self.required:
            if name not in self.properties:
                raise InputError(unknown("field", name, self.properties), place=("required",))
        return self


class Function(Strict):
    name: Name
    description: str = ""
    parameters: Schema

    @model_validator(mode="after")
    def _can_be_a_tool(self) -> Self:
        if self.name == "truth":
            raise InputError("conditions use this name for the true quantities", place=("name",))
        if self.parameters.type != "OBJECT":
            raise InputError("expected OBJECT", place=("parameters", "type"))
        return self


class SchemaEntry(Strict):
    type: Literal["function"] = "function"
    function: Function


def checker(schema: dict[str, Any]) -> Callable[[Any], dict[str, Any]]:
    """For an object's standard schema. A typed dict is checked eight times as fast as a model."""
    validate = TypeAdapter(_typed_dict(schema)).validator.validate_python

    def check(payload: Any) -> dict[str, Any]:
        try:
            checked: dict[str, Any] = validate(payload)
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


def _first_fault(error: ValidationError, schema: dict[str, Any]) -> InputError:
    """A mistyped key comes first, since it explains a missing one."""
    faults = error.errors(include_url=False)
    stray = next((it for it in faults if it["type"] in ("extra_forbidden", "invalid_key")), None)
    if stray is None:
        return explain(faults[0])
    *within, key = stray["loc"]
    for step in within:
        schema = schema["items"] if isinstance(step, int) else schema["properties"][step]
    return InputError(unknown_key(key, stray["input"], schema["properties"]), place=(*within, str(key)))


def _typed_dict(schema: dict[str, Any]) -> Any:
    fields = {name: _annotation(name, field) for name, field in schema["properties"].items()}
    fields |= {name: NotRequired[it] for name, it in fields.items() if name not in schema.get("required", ())}
    config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)
    return with_config(config)(TypedDict("Payload", fields))  # type: ignore[operator]


def _annotation(name: str, schema: dict[str, Any]) -> Any:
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
