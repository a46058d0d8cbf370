"""The tools that an agent is offered in a live drive: what each does, and what it says when a call is wrong."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from sim.dataset.prompt import STATUS_DESCRIPTION, STATUS_TOOL, status_of, with_only
from sim.drive import Drive
from sim.engine.plan import ScenarioSource
from sim.engine.recorder import folder_for
from sim.errors import InputError, inside, unknown
from sim.files.validation import Strict, validate
from sim.recording.folder import claim
from sim.tools import Payload, Tool

PAGE = 20
"""The most entries of a list in one result."""


_WHOLE = BeforeValidator(lambda it: int(it) if isinstance(it, float) and it.is_integer() else it)
"""In JSON Schema 500.0 is an integer, and some models write every number so."""


class NoArguments(Strict):
    pass


class Advance(Strict):
    to_ms: Annotated[int, Field(ge=0), _WHOLE] | None = None
    """Go to this time, in milliseconds from the start."""
    by_ms: Annotated[int, Field(ge=1), _WHOLE] | None = None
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
    offset: Annotated[int, Field(ge=0), _WHOLE] = 0
    """How many entries to skip."""


class Control(NamedTuple):
    """A tool of the server's own, offered beside those of the registry."""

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
        STATUS_DESCRIPTION,
        NoArguments,
        {
            "held_ms": _typed("object", "For each level and flag, as tool.field: how long it has had its value."),
            "timers": _typed("object", "For some conditions: how many milliseconds each has held."),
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


class ClientDrive(Drive):
    """A drive whose calls all come from an MCP client."""

    caller = "mcp"

    def __init__(
        self, scenario: ScenarioSource, *, out: str | Path | None = None, overwrite: bool = False, **options: Any
    ) -> None:
        super().__init__(scenario, policy=None, out=out, overwrite=overwrite, **options)
        # A place that cannot be written to shows as the server starts, and is left as it was.
        with folder_for(self._scenario.name, out) as path, claim(path, self._plan.manifest(), overwrite=overwrite):
            pass


class Toolbox:
    """Offers the tools of `groups`, or of all. Where `actions` are listed, those are the Actions, of any group."""

    def __init__(self, drive: Drive, groups: Iterable[str] | None = None, actions: Iterable[str] | None = None) -> None:
        self.drive, registry = drive, drive.registry
        if taken := CONTROLS.keys() & registry.tools.keys():
            raise InputError(f"the server has a tool of its own named {min(taken)}; rename yours", field="tools")
        in_groups = _chosen("group", groups, dict.fromkeys(tool.trigger.group for tool in registry.tools.values()))
        grouped = {name: tool for name, tool in registry.tools.items() if tool.trigger.group in in_groups}
        listed = grouped if actions is None else _chosen("Action", actions, registry.actions)
        self.context = {name: tool for name, tool in registry.context.items() if name in grouped}
        self.actions = {name: tool for name, tool in registry.actions.items() if name in listed}

    def call(self, name: str, arguments: Payload) -> Payload:
        """The result, with the time. Raises InputError, whose notes say what to do next."""
        if self.drive.result and name != "finish":
            raise InputError(
                f"the drive is over, and recorded in {self.drive.path}; start the server again for another"
            )
        if name not in self.actions and name not in self.context and name not in CONTROLS:
            problem = unknown("tool", name, [*self.context, *self.actions, *CONTROLS])
            if name in self.drive.registry.tools:
                problem = f"{name} is not offered in this drive"
            self.drive.refuse(name, arguments, problem)
            raise _with_next_step(InputError(problem), "Call a tool from the server's list.")
        try:
            result = self._result(name, arguments)
        except InputError as error:
            if error.file:  # The recording's fault, not the call's.
                raise
            raise _with_next_step(error, f"Nothing was done. Call {name} again with {self._takes(name)}.") from None
        return {"t_ms": self.drive.now_ms, **result}

    def would_make(self, name: str, arguments: Payload) -> bool:
        """Whether `call` would make this call of an Action."""
        if self.drive.result or name not in self.actions:
            return False
        try:
            self.actions[name].check(arguments)
        except InputError:
            return False
        return True

    def _result(self, name: str, arguments: Payload) -> Payload:
        if name in self.actions:
            self.drive.call(name, arguments)
            return {"in_effect": self.drive.observe().actions[name]["in_effect"]}
        checked = validate(CONTROLS[name].arguments if name in CONTROLS else NoArguments, arguments)
        if isinstance(checked, Advance):
            return self._advance(checked)
        if isinstance(checked, ListEntries):
            return self._entries(checked)
        if name == "finish":
            return {"outcome": self.drive.finish().outcome, "recording": str(self.drive.path)}
        seen = with_only(self.drive.observe(), self.context)
        if name == STATUS_TOOL:
            return status_of(seen)
        states, more = _cut({name: seen.context[name]} if name in self.context else seen.context)
        return ({"state": states[name]} if name in self.context else {"context": states}) | more

    def _advance(self, asked: Advance) -> Payload:
        drive = self.drive
        if asked.to_ms is not None and asked.by_ms is not None:
            raise InputError("give to_ms or by_ms, not both", field="by_ms")
        to_ms = drive.now_ms + asked.by_ms if asked.by_ms else asked.to_ms
        with inside("watch"):
            watched = _chosen("reading tool", asked.watch, self.context)
        stops = to_ms is None if asked.stop_on_change is None else asked.stop_on_change
        before = drive.observe()
        drive.advance(drive.duration_ms if to_ms is None else to_ms, watched if stops else ())
        changed = drive.changes_since(before)
        states, more = _cut({name: state for name, state in changed.items() if name in watched})
        return {"ended": drive.now_ms == drive.duration_ms, "changed": states, **more}

    def _entries(self, asked: ListEntries) -> Payload:
        lists = {name: fields for name, tool in self.context.items() if (fields := _lists_of(tool))}
        if asked.tool not in lists:
            raise InputError(unknown("tool with a list", asked.tool, lists), field="tool")
        if asked.field not in lists[asked.tool]:
            raise InputError(unknown("list", asked.field, lists[asked.tool]), field="field")
        entries, end = self.drive.observe().context[asked.tool].get(asked.field, []), asked.offset + PAGE
        more = {"more": [asked.model_dump() | {"offset": end}]} if end < len(entries) else {}
        return {"entries": entries[asked.offset : end], "total": len(entries), **more}

    def _takes(self, name: str) -> str:
        if name in self.actions:
            schema = self.actions[name].json_schema
            fields = [_field(field, it, schema.get("required", ())) for field, it in schema["properties"].items()]
        else:
            fields = list(CONTROLS[name].arguments.model_fields) if name in CONTROLS else []
        return f"its arguments corrected: {', '.join(fields)}" if fields else "no arguments"


def _field(name: str, schema: Payload, required: Collection[str]) -> str:
    allowed = " | ".join(map(str, schema.get("enum", [schema["type"]])))
    return f"{name} ({allowed}{'' if name in required else '; optional'})"


def _chosen(what: str, names: Iterable[str] | None, valid: Collection[str]) -> Collection[str]:
    chosen = valid if names is None else list(names)
    for name in chosen:
        if name not in valid:
            raise InputError(unknown(what, name, valid))
    return chosen


def _lists_of(tool: Tool) -> list[str]:
    return [field for field, column in tool.fields.items() if column.kind == "list"]


def _cut(states: Mapping[str, Payload]) -> tuple[dict[str, Payload], Payload]:
    """The states with long lists cut, and `more` if any was."""
    more: list[dict[str, Any]] = []
    for tool, state in states.items():
        for field, value in state.items():
            if isinstance(value, list) and len(value) > PAGE:
                state[field] = value[:PAGE]
                more.append({"tool": tool, "field": field, "offset": PAGE})
    return dict(states), {"more": more} if more else {}


def _with_next_step(error: InputError, step: str) -> InputError:
    error.add_note(step)
    return error
