"""A call of an Action, before and after it is checked against the Action's schema."""

from typing import Any, NamedTuple

import pydantic_core

from sim.tools.tool import Payload, Tool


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
