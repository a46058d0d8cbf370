"""The tools that a live drive has beside the registry's: their arguments, results and descriptions."""

from typing import Annotated, Any, NamedTuple

from pydantic import Field

from sim.dataset.prompt import STATUS_TOOL, status_declaration
from sim.files.validation import Strict
from sim.tools import Payload

PAGE = 20
"""The most entries of a list in one result."""


class NoArguments(Strict):
    pass


class Advance(Strict):
    to_ms: Annotated[int, Field(ge=0)] | None = None
    """Go to this time, in milliseconds from the start."""
    by_ms: Annotated[int, Field(ge=1)] | None = None
    """Or go this far from now."""
    stop_on_change: bool | None = None
    """Stop sooner if something changes. By default true if no time is given, and else false."""
    watch: Annotated[list[str], Field(min_length=1)] | None = None
    """Only changes of these reading tools count. By default, those of all."""


class ListEntries(Strict):
    tool: str
    """The reading tool whose list was cut."""
    field: str
    """The list's name in its state."""
    offset: Annotated[int, Field(ge=0)] = 0
    """How many entries to skip."""


class Control(NamedTuple):
    description: str
    arguments: type[Strict]
    result: Payload
    """The schemas of the result's fields, beside `t_ms`."""
    read_only: bool = True
    destructive: bool = False


def _typed(json_type: str | list[str], description: str) -> dict[str, Any]:
    return {"type": json_type, "description": description}


MORE = {"more": _typed("array", "For each list that was cut, the arguments of get_list_entries that give the rest.")}

CONTROLS = {
    "advance": Control(
        "Let simulated time pass; it stands still otherwise. Use after acting, or when nothing is needed. With no "
        "arguments it runs until a reading's level, flag or list changes. Numbers such as speed or CO2 never stop it: "
        "to follow them, give by_ms with stop_on_change. Returns the readings that changed.",
        Advance,
        {
            "ended": _typed("boolean", "Whether the scenario is over. If so, call finish."),
            "changed": _typed("object", "The state of each reading tool whose level, flag or list has changed."),
            **MORE,
        },
        read_only=False,
    ),
    "get_all_readings": Control(
        "Read the state of every reading tool at once. Use at the start, and when more than one or two matter.",
        NoArguments,
        {"context": _typed("object", "Each reading tool's state."), **MORE},
    ),
    STATUS_TOOL: Control(
        status_declaration()["function"]["description"],
        NoArguments,
        {
            "held_ms": _typed("object", "For each level and flag, as tool.field: how long it has had its value."),
            "actions": _typed("object", "Each action's last accepted call: arguments, ago_ms and in_effect."),
        },
    ),
    "get_list_entries": Control(
        f"Read on in a list that was cut after {PAGE} entries. Use when a result has `more`, with those arguments.",
        ListEntries,
        {"entries": _typed("array", "From `offset` on."), "total": _typed("integer", "The list's length."), **MORE},
    ),
    "finish": Control(
        "End the drive at the present time and save its recording. Use once advance says `ended`, or to give up early. "
        "Nothing can be called afterwards.",
        NoArguments,
        {
            "outcome": _typed("string", "crash if there was one; else completed, or incomplete if it ended early."),
            "recording": _typed("string", "The recording's folder."),
        },
        read_only=False,
        destructive=True,
    ),
}
