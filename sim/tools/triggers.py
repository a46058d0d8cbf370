"""Trigger rules: the entries of animation_triggers.yaml, checked against each tool's schema."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Protocol

from pydantic import BeforeValidator, Field

from sim.conditions import Column, Condition, Sustained, parse_condition
from sim.errors import InputError, inside, unknown
from sim.files.documents import Document
from sim.files.validation import Period, Repeat, Strict, validate

FieldNames = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Severities = dict[str, Annotated[int, Field(ge=0, le=3)]]


class FiringEntry(Strict):
    """Fires when any of its parts does."""

    always: bool = False
    when: str | None = None
    becomes: str | None = None
    changes: FieldNames = []
    rises: FieldNames = []
    falls: FieldNames = []
    gains: FieldNames = []


def _as_firing(value: Any) -> Any:
    if isinstance(value, str) and value != "call":
        raise InputError(
            f"expected `call` or a firing, such as {{when: CONDITION}} or {{changes: FIELD}}; got {value!r}"
        )
    return {"always": True} if value == "call" else value


FiringField = Annotated[FiringEntry, BeforeValidator(_as_firing)]


class SeverityEntry(Strict):
    of: str
    take: Literal["worst", "first"] = "worst"
    scale: Severities | None = None


SeverityField = Annotated[
    SeverityEntry, BeforeValidator(lambda value: {"of": value} if isinstance(value, str) else value)
]


class TimerEntry(Strict):
    field: str | None = None
    assumed: Period | None = None
    reason: Literal["expired", "completed"] = "expired"


class ToolEntry(Strict):
    label: str | None = None
    group: str = "custom"
    units: dict[str, str] = {}
    steps: dict[str, Annotated[float, Field(gt=0)]] = {}
    keys: dict[str, str] = {}
    start: FiringField
    stop: str | None = None
    emphasis: str | None = None
    severity: SeverityField | None = None
    transition: FiringField | None = None
    restart: FiringField | None = None
    timer: TimerEntry | None = None
    rest: dict[str, Any] = {}
    repeat: Repeat = 10_000
    lasts: str | None = None
    stand_down: dict[str, Any] | None = None


class TriggerFile(Strict):
    severities: list[Severities] = []
    tools: dict[str, dict[str, Any]] = {}


_NUMBERS = ("number", "integer")


class Signature(Protocol):
    """What a trigger rule needs to know of its tool."""

    name: str
    layer: Any

    @property
    def json_schema(self) -> dict[str, Any]: ...

    @property
    def fields(self) -> dict[str, Column]: ...

    def check(self, payload: Any, *, partial: bool = False) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Firing:
    """What makes a rule fire. Any one part is enough."""

    always: bool
    when: Condition | None
    becomes: Condition | None
    moves: frozenset[tuple[str, int]]
    """Fields, each with a direction that counts: 1 for up, -1 for down."""
    gains: tuple[str, ...]
    """Lists in which a new entry counts."""
    entry_changes: tuple[tuple[str, str, str], ...]
    """A list, the field that matches its entries, and the field of theirs that counts."""


@dataclass(frozen=True)
class Severity:
    field: str
    scale: Mapping[Any, int]
    entry_field: str | None
    first_only: bool

    def of(self, fields: dict[str, Any]) -> int | None:
        if self.entry_field is None:
            return self.scale.get(fields[self.field])
        entries = (fields[self.field] or [])[: 1 if self.first_only else None]
        levels = [entry.get(self.entry_field) for entry in entries]
        return max((self.scale[level] for level in levels if level in self.scale), default=None)


class Trigger:
    """When one tool's animation starts and stops, and the other facts about it that its schema does not hold."""

    def __init__(self, tool: Signature, entry: ToolEntry, scales: Sequence[Mapping[str, int]]) -> None:
        self._tool, self._scales = tool, scales
        self.entry = entry
        self.label = entry.label or tool.name
        self.group = entry.group
        self.steps = entry.steps
        self.timer = entry.timer
        self.repeat_ms = entry.repeat
        self.columns = {
            name: replace(column, unit=entry.units.get(name, ""), ordered=self._has_levels(column))
            for name, column in tool.fields.items()
        }
        self.reads: set[str] = set()
        """The fields that the rule depends on."""
        self.compares: set[str] = set()
        """Those of them that a condition names."""
        self.timed: list[Condition] = []
        """Its conditions that have a `for`."""
        self._check_named_fields(entry)
        self.start = self._firing("start", entry.start)
        self.transition = self._firing("transition", entry.transition) if entry.transition else None
        self.restart = self._firing("restart", entry.restart) if entry.restart else None
        self.stop = self._condition(entry.stop, "stop")
        self.emphasis = self._condition(entry.emphasis, "emphasis")
        self.lasts = self._condition(entry.lasts, "lasts")
        self.severity = self._severity(entry.severity) if entry.severity else None
        self.settles = not (self.stop or self.timer or self.start.always)
        """Whether the tool has no Stop rule, so that each firing plays a short transition."""
        with inside("rest"):
            self.rest = tool.check(entry.rest, partial=True) if entry.rest else {}
        with inside("stand_down"):
            self.stand_down = tool.check(entry.stand_down) if entry.stand_down else None
        if entry.steps and tool.layer == "action":
            raise InputError("only a Context tool has steps: any new argument of a call is a change", place=("steps",))

    def _check_named_fields(self, entry: ToolEntry) -> None:
        with inside("units"):
            for name in entry.units:
                self._schema(name)
        self._require(entry.steps, _NUMBERS, "a number", "steps")
        self._require([entry.timer.field] if entry.timer and entry.timer.field else [], _NUMBERS, "a number", "timer")
        self._require(entry.keys, ("list",), "a list", "keys")
        with inside("keys"):
            for name, key in entry.keys.items():
                if self._entry_schema(f"{name}.{key}")["type"] in ("array", "object"):
                    raise InputError(f"{key} is no single value, so it cannot match the entries of {name}")

    def _require(self, names: Iterable[str], kinds: Sequence[str], what: str, key: str) -> None:
        with inside(key):
            for name in names:
                self._schema(name)
                if name not in self.columns or self.columns[name].kind not in kinds:
                    raise InputError(f"{name} is not {what}" + (" at the top of the schema" if "." in name else ""))

    def _entry_schema(self, path: str) -> dict[str, Any]:
        """As `_schema`, for a field that a rule reads: a rule looks into a list's entries, and no deeper."""
        schema, (name, *inner) = self._schema(path), path.split(".")
        if inner and (len(inner) > 1 or self.columns[name].kind != "list"):
            raise InputError(f"expected FIELD or LIST.FIELD, got {path!r}")
        return schema

    def _schema(self, path: str) -> dict[str, Any]:
        """The schema of `field`, or of `list.field`."""
        schema = self._tool.json_schema
        for name in path.split("."):
            fields = schema.get("items", schema).get("properties", {})
            if name not in fields:
                raise InputError(unknown(f"field of {self._tool.name}", name, fields))
            schema = fields[name]
        return schema

    def _scale(self, choices: Iterable[str]) -> Mapping[str, int] | None:
        levels = set(choices) - {"unknown"}
        return next((scale for scale in self._scales if scale.keys() == levels), None)

    def _has_levels(self, column: Column) -> bool:
        """Levels compare by their place in the enum, so `high` must not come before `low`."""
        levels = [choice for choice in column.choices if choice != "unknown"]
        scale = self._scale(levels)
        if scale is not None and levels not in map(list, self._scales):
            raise InputError(f"the enum of {column.name} holds levels; list them in their order: {', '.join(scale)}")
        return scale is not None

    def _condition(self, text: str | None, *place: str) -> Condition | None:
        if text is None:
            return None
        with inside(*place):
            condition = parse_condition(text, self.columns)
            if any(isinstance(node, Sustained) for node in condition.walk()):
                if self._tool.layer == "action":
                    raise InputError("an Action's rule judges one call at a time, so it cannot use `for`; see `timer`")
                self.timed.append(condition)
        self.compares |= condition.names()
        self.reads |= self.compares
        return condition

    def _firing(self, key: str, entry: FiringEntry) -> Firing:
        with inside(key):
            for path in (*entry.changes, *entry.rises, *entry.falls, *entry.gains):
                self._entry_schema(path)
                self.reads.add(path.partition(".")[0])
            self._require(entry.gains, ("list",), "a list", "gains")
            for part, names in (("rises", entry.rises), ("falls", entry.falls)):
                self._require(names, (*_NUMBERS, "enum", "boolean"), "a number, an enum or a boolean", part)
            of_entries = [path.split(".", 1) for path in entry.changes if "." in path]
            for name, _ in of_entries:
                if name not in self.entry.keys:
                    raise InputError(f"say under `keys` which field matches the entries of {name}")
        ups = [(name, 1) for name in (*entry.changes, *entry.rises)]
        downs = [(name, -1) for name in (*entry.changes, *entry.falls)]
        return Firing(
            always=entry.always,
            when=self._condition(entry.when, key, "when"),
            becomes=self._condition(entry.becomes, key, "becomes"),
            moves=frozenset(ups + downs),
            gains=tuple(entry.gains),
            entry_changes=tuple((name, self.entry.keys[name], field) for name, field in of_entries),
        )

    def _severity(self, entry: SeverityEntry) -> Severity:
        with inside("severity"):
            choices = self._entry_schema(entry.of).get("enum", ())
            scale = entry.scale or self._scale(choices)
            if not scale or not scale.keys() <= set(choices):
                raise InputError(f"give a `scale` that maps the values of {entry.of} to severities from 0 to 3")
        field, _, entry_field = entry.of.partition(".")
        self.reads.add(field)
        coded = scale if entry_field else {choices.index(level): severity for level, severity in scale.items()}
        return Severity(field, coded, entry_field or None, entry.take == "first")


class TriggerTable:
    """One or more trigger files, read as one. Later files win."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self._scales: list[Mapping[str, int]] = []
        self._entries: dict[str, tuple[Document, dict[str, Any]]] = {}
        for document in documents:
            with document.blame():
                file = validate(TriggerFile, document.data)
            self._scales[:0] = file.severities
            self._entries |= {name: (document, entry) for name, entry in file.tools.items()}

    def named_in(self, document: Document) -> list[str]:
        return [name for name, (source, _) in self._entries.items() if source is document]

    def trigger(self, tool: Signature) -> Trigger:
        if tool.name not in self._entries:
            raise InputError(f"{tool.name} needs an entry under `tools` in your animation_triggers.yaml")
        document, entry = self._entries[tool.name]
        with document.blame("tools", tool.name):
            return Trigger(tool, validate(ToolEntry, entry), self._scales)

    def to_data(self, names: Iterable[str]) -> dict[str, Any]:
        return {"severities": self._scales, "tools": {name: self._entries[name][1] for name in names}}
