"""The set of tools: the built-in one, a user's own, or the one that a recording was made with."""

from collections.abc import Mapping, Sequence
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
    from sim.tools.sensors import SensorTable
    from sim.tools.triggers import Trigger, TriggerTable

CONTEXT_FILE = "Context_tool_schema.json"
ACTION_FILE = "Action_tool_schema.json"
TRIGGER_FILE = "animation_triggers.yaml"
SENSOR_FILE = "sensors.yaml"
ADDITIONS = {CONTEXT_FILE: "Context_tool_additions.json", ACTION_FILE: "Action_tool_additions.json"}
FILES = (CONTEXT_FILE, ACTION_FILE, *ADDITIONS.values(), TRIGGER_FILE, SENSOR_FILE)

Tables = Sequence[Path | Document]


class Registry:
    """Tools by name. Trigger and sensor tables are read when first needed; of a tool's entries, the last counts."""

    def __init__(self, context: list[Any], actions: list[Any], trigger_tables: Tables, sensor_tables: Tables) -> None:
        self._schemas, self._trigger_tables, self._sensor_tables = (context, actions), trigger_tables, sensor_tables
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

        return TriggerTable(_documents(self._trigger_tables))

    @cached_property
    def sensors(self) -> "SensorTable":
        from sim.tools.sensors import SensorTable

        return SensorTable(_documents(self._sensor_tables))

    def with_sensor_setting(self, name: str, value: Any) -> "Registry":
        """The same tools, with a setting such as sensors.get_vehicle_speed.channels.speed_kph.noise applied."""
        return Registry(
            *self._schemas, self._trigger_tables, [*self._sensor_tables, self.sensors.changed_by(name, value)]
        )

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

    def has_schemas_of(self, other: "Registry") -> bool:
        """Whether it has the same tools with the same fields, whatever their sensors and trigger rules."""
        own, others = ({name: tool.parameters for name, tool in it.tools.items()} for it in (self, other))
        return own == others

    def to_data(self) -> dict[str, Any]:
        """The schemas and trigger rules, as plain data."""

        def schemas(tools: Mapping[str, Tool]) -> list[Any]:
            return [
                {"function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters}}
                for tool in tools.values()
            ]

        triggers = self._table.to_data(self.tools)
        return {"context": schemas(self.context), "actions": schemas(self.actions), "triggers": triggers}

    @classmethod
    def from_data(cls, data: Mapping[str, Any], sensors: Path | Document | None = None) -> "Registry":
        """From what `to_data` gave. Without a table, it has no sensors."""
        return cls(data["context"], data["actions"], [Document(data["triggers"])], [sensors] if sensors else [])

    def __reduce__(self) -> tuple[Any, ...]:
        return Registry.from_data, (self.to_data(), Document(self.sensors.data))


def _documents(tables: Tables) -> list[Document]:
    return [Document.read(it) if isinstance(it, Path) else it for it in tables]


def _find(what: str, name: str, tools: Mapping[str, Tool]) -> Tool:
    if not isinstance(name, str) or name not in tools:
        raise InputError(unknown(what, name, tools))
    return tools[name]


def load_registry(folder: Path | str | None = None) -> Registry:
    """The built-in tools, with the schema files of `folder` swapped in, and its other files added."""
    if folder is None:
        return _built_in()
    own = {name: path for name in FILES if (path := Path(folder, name)).exists()}
    if not own:
        raise InputError(f"expected a folder with {', '.join(FILES[:-1])} or {FILES[-1]}", folder)
    names: set[str] = set()

    def schemas(name: str) -> list[Any]:
        paths = own.get(name, bundled.TOOL_SCHEMA / name), own.get(ADDITIONS[name])
        return [entry for path in paths if path for entry in read_schemas(Document.read(path), names)]

    context, actions = schemas(CONTEXT_FILE), schemas(ACTION_FILE)
    triggers, sensors = (
        [Document.read(path) for path in (bundled.TOOL_SCHEMA / name, own.get(name)) if path]
        for name in (TRIGGER_FILE, SENSOR_FILE)
    )
    registry = Registry(context, actions, triggers, sensors)
    for table in sensors[1:]:
        for name in (name for name, source in registry.sensors.source_of.items() if source is table):
            with table.blame("tools", name):
                registry.context_tool(name)
    for table in triggers[1:]:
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
    return Registry(context, actions, [bundled.TOOL_SCHEMA / TRIGGER_FILE], [bundled.TOOL_SCHEMA / SENSOR_FILE])
