"""The set of tools: the built-in one, a user's own, or the one that a recording was made with."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sim.conditions import Column
from sim.errors import InputError, inside, unknown
from sim.files import bundled
from sim.files.documents import Document
from sim.tools.tool import Layer, Tool

if TYPE_CHECKING:
    from sim.tools.triggers import Trigger, TriggerTable

CONTEXT_FILE = "Context_tool_schema.json"
ACTION_FILE = "Action_tool_schema.json"
TRIGGER_FILE = "animation_triggers.yaml"


class Registry:
    """Tools by name. The trigger tables are read when first needed; of their entries for a tool, the last counts."""

    def __init__(self, context: list[Any], actions: list[Any], trigger_tables: list[Path | Document]) -> None:
        self._trigger_tables = trigger_tables
        self.context = self._tools(context, "status", 0)
        self.actions = self._tools(actions, "action", len(context))
        self.tools = self.context | self.actions

    def _tools(self, entries: list[Any], layer: Layer, first_position: int) -> dict[str, Tool]:
        return {
            entry["function"]["name"]: Tool(entry["function"], layer, position, self._trigger)
            for position, entry in enumerate(entries, first_position)
        }

    def _trigger(self, tool: Tool) -> "Trigger":
        return self._table.trigger(tool)

    @cached_property
    def _table(self) -> "TriggerTable":
        from sim.tools.triggers import TriggerTable

        return TriggerTable([Document.read(it) if isinstance(it, Path) else it for it in self._trigger_tables])

    def tool(self, name: str) -> Tool:
        return _find("tool", name, self.tools)

    def context_tool(self, name: str) -> Tool:
        return _find("Context tool", name, self.context)

    def action(self, name: str) -> Tool:
        return _find("Action", name, self.actions)

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The fields of all Context tools, named `tool.field`."""
        return {
            f"{tool.name}.{field}": replace(column, name=f"{tool.name}.{field}")
            for tool in self.context.values()
            for field, column in tool.trigger.columns.items()
        }

    def to_data(self) -> dict[str, Any]:
        """All that `from_data` needs, as plain data."""

        def schemas(tools: Mapping[str, Tool]) -> list[Any]:
            return [
                {"function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters}}
                for tool in tools.values()
            ]

        triggers = self._table.to_data(self.tools)
        return {"context": schemas(self.context), "actions": schemas(self.actions), "triggers": triggers}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Registry":
        return cls(data["context"], data["actions"], [Document(data["triggers"])])

    def __reduce__(self) -> tuple[Any, ...]:
        return Registry.from_data, (self.to_data(),)


def _find(what: str, name: str, tools: Mapping[str, Tool]) -> Tool:
    if not isinstance(name, str) or name not in tools:
        raise InputError(unknown(what, name, tools))
    return tools[name]


def load_registry(folder: Path | str | None = None) -> Registry:
    """The built-in tools, with each file that `folder` has swapped in. Its trigger entries add to the built-in ones."""
    if folder is None:
        return _built_in()
    own = {name: path for name in (CONTEXT_FILE, ACTION_FILE, TRIGGER_FILE) if (path := Path(folder, name)).exists()}
    if not own:
        raise InputError(f"expected a folder with {CONTEXT_FILE}, {ACTION_FILE} or {TRIGGER_FILE}", folder)
    names: set[str] = set()
    context = read_schemas(Document.read(own.get(CONTEXT_FILE, bundled.TOOL_SCHEMA / CONTEXT_FILE)), names)
    actions = read_schemas(Document.read(own.get(ACTION_FILE, bundled.TOOL_SCHEMA / ACTION_FILE)), names)
    tables = [Document.read(path) for path in (bundled.TOOL_SCHEMA / TRIGGER_FILE, own.get(TRIGGER_FILE)) if path]
    registry = Registry(context, actions, [*tables])
    for table in tables[1:]:
        for name in registry._table.named_in(table):
            with table.blame("tools", name):
                registry.tool(name)
    for tool in registry.tools.values():
        _ = tool.trigger  # A fault shows now, not in the middle of a run.
    return registry


def read_schemas(document: Document, taken: set[str]) -> list[Any]:
    """The checked entries of a schema file. Their names must not be in `taken`, and are added to it."""
    from sim.files.validation import validate
    from sim.tools.schemas import SchemaEntry

    if not isinstance(document.data, list):
        raise InputError('expected a list of {"function": {...}} entries', document.path, 1)
    entries = []
    for index, data in enumerate(document.data):
        with document.blame(index):
            entry = validate(SchemaEntry, data)
            if entry.function.name in taken:
                raise InputError(f"there is already a tool named {entry.function.name}", place=("function", "name"))
        taken.add(entry.function.name)
        entries.append(entry.model_dump(by_alias=True, exclude_unset=True, exclude_none=True))
    return entries


def check_stored_schemas(data: Mapping[str, Any]) -> None:
    """Refuse what `Registry.to_data` wrote under a manifest's `tools`, if it has since been damaged."""
    names: set[str] = set()
    for layer in ("context", "actions"):
        with inside("tools", layer):
            read_schemas(Document(data[layer]), names)


@cache
def _built_in() -> Registry:
    context, actions = (Document.read(bundled.TOOL_SCHEMA / name).data for name in (CONTEXT_FILE, ACTION_FILE))
    return Registry(context, actions, [bundled.TOOL_SCHEMA / TRIGGER_FILE])
