"""One tool, and all that is derived from its schema and its entry in the trigger table."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import pydantic_core

from sim.conditions import Column, Kind

if TYPE_CHECKING:
    from sim.tools.triggers import Trigger

Payload = dict[str, Any]
Layer = Literal["status", "action"]

KINDS: dict[str, Kind] = {
    "number": "number",
    "integer": "integer",
    "boolean": "boolean",
    "string": "text",
    "array": "list",
    "object": "object",
}


class Tool:
    """A Context tool, whose schema is that of its state, or an Action, whose schema is that of its arguments."""

    def __init__(
        self, function: Mapping[str, Any], layer: Layer, position: int, read_trigger: Callable[["Tool"], "Trigger"]
    ) -> None:
        self.name: str = function["name"]
        self.description: str = function.get("description", "")
        self.parameters: Payload = function["parameters"]
        """The schema in the registry's dialect, with upper-case types."""
        self.layer = layer
        self.position = position
        """Among the registry's tools."""
        self._read_trigger = read_trigger

    def __repr__(self) -> str:
        return f"<Tool {self.name}>"

    @property
    def json_schema(self) -> Payload:
        """The schema as standard JSON Schema. A new copy each time, which the caller may change."""
        return _standard(self.parameters)

    @cached_property
    def trigger(self) -> "Trigger":
        return self._read_trigger(self)

    @cached_property
    def fields(self) -> dict[str, Column]:
        """The top-level fields by their own names, typed as the schema says."""
        return {
            name: Column(name, "enum" if "enum" in field else KINDS[field["type"]], tuple(field.get("enum", ())))
            for name, field in self.json_schema["properties"].items()
        }

    def check(self, payload: Any, *, partial: bool = False) -> Payload:
        """A clean copy of `payload`, in the schema's order, or an InputError. A partial one may lack any field."""
        return self._check_partial(payload) if partial else self._check_whole(payload)

    def prepare(self) -> None:
        """Build now what its first call would have to wait for."""
        _ = self._check_whole, self.trigger, self.fields

    def coded(self, payload: Payload) -> Payload:
        """Every field, with scalars coded as floats."""
        return {
            name: column.code(payload.get(name)) if column.scalar else payload.get(name)
            for name, column in self.fields.items()
        }

    @cached_property
    def _check_whole(self) -> Callable[[Any], Payload]:
        from sim.tools.schemas import checker

        return checker(self.json_schema)

    @cached_property
    def _check_partial(self) -> Callable[[Any], Payload]:
        from sim.tools.schemas import checker

        return checker({**self.json_schema, "required": []})


def _standard(schema: Payload) -> Payload:
    standard = {key: copy(value) for key, value in schema.items()} | {"type": schema["type"].lower()}
    if standard["type"] == "object":
        standard["properties"] = {name: _standard(field) for name, field in schema["properties"].items()}
        standard["additionalProperties"] = False
    elif standard["type"] == "array":
        standard["items"] = _standard(schema["items"])
    return standard


def to_json(value: Any) -> str:
    """The one spelling of JSON text in a recording. NaN and infinity, which JSON lacks, become strings."""
    return pydantic_core.to_json(value, inf_nan_mode="strings").decode()


class Call(NamedTuple):
    """What a policy asks for. `cause` is recorded beside it, and defaults to the policy's name."""

    tool: str
    arguments: Any
    cause: str | None = None


class CheckedCall(NamedTuple):
    """A call that passed its schema, with all that is worked out once however often it is made."""

    tool: Tool
    arguments: Payload
    text: str
    fields: Payload
    """The arguments as the trigger rule reads them: coded, with resting values for those omitted."""

    @classmethod
    def of(cls, tool: Tool, arguments: Any) -> "CheckedCall":
        checked = tool.check(arguments)
        return cls(tool, checked, to_json(checked), tool.coded({**tool.trigger.rest, **checked}))
