"""What is expected of a recording: by its scenario, or by a file of timing rules."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from sim.animation.journal import EVENT_NAMES
from sim.conditions import Column, Condition, parse_condition
from sim.conditions.tree import Not
from sim.errors import InputError, inside, unknown
from sim.files.documents import Document
from sim.files.validation import Duration, Period, Strict, exactly_one, validate
from sim.tools import Payload, Registry

Names = Annotated[list[str], Field(min_length=1), BeforeValidator(lambda it: [it] if isinstance(it, str) else it)]
MOST_CHECKS = 1000
OCCURRENCES = ("start", "stop", "showing", "call", "event")
CLAIMS = ("eventually", "always", "never")
DEADLINES = ("within", "sooner_than", "by")


class OccurrenceEntry(Strict):
    start: Names | None = None
    """The animation of this tool, or of any of these, starts."""
    stop: Names | None = None
    showing: Names | None = None
    """The animation runs, whenever it started."""
    call: Names | None = None
    """This Action, or any of these, is called and accepted."""
    event: Names | None = None
    """A row of the events table with this name, such as crash."""
    with_: dict[str, Any] = Field({}, alias="with")
    """Arguments that the call must have."""
    severity: Annotated[int, Field(ge=0, le=3)] | None = None
    """The least severity of what is showing."""


class ExpectationEntry(OccurrenceEntry):
    eventually: str | None = None
    """This condition holds at some sample."""
    always: str | None = None
    never: Any = None
    """A condition, or an occurrence such as {call: trigger_hud_warning}."""
    after: Any = None
    """Judge from each start of the step with this id, or from each such occurrence, and not from the episode's."""
    when: str | None = None
    """Judge each time that this condition holds. If it ends before the deadline, nothing is owed."""
    within: Duration | None = None
    """The deadline is this much later, and not the episode's end."""
    sooner_than: Period | None = None
    """As `within`, but the last instant is left out."""
    by: str | None = None
    """The deadline is the first sample at which this condition holds."""
    name: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    """What reports call it."""
    source: str = ""
    """Where its figures come from."""
    confirmed: str = ""
    """How well they are confirmed."""


@dataclass(frozen=True)
class Occurrence:
    kind: Literal["start", "stop", "showing", "call", "event", "step"]
    names: tuple[str, ...]
    arguments: Payload
    severity: int = 0


@dataclass(frozen=True)
class Expectation:
    """In each of its windows, `subject` is to be found if `wanted`, and otherwise is not."""

    subject: Occurrence | Condition
    wanted: bool
    after: Occurrence | None
    when: Condition | None
    within_ms: int | None
    by: Condition | None

    def conditions(self) -> list[Condition]:
        return [it for it in (self.subject, self.when, self.by) if isinstance(it, Condition)]

    def occurrences(self) -> list[Occurrence]:
        return [it for it in (self.subject, self.after) if isinstance(it, Occurrence)]


def read_expectation(
    data: Any,
    registry: Registry,
    columns: Mapping[str, Column],
    steps: Collection[str] | None,
    parameters: Mapping[str, Any],
) -> Expectation:
    """With no `steps`, as for a rule that belongs to no scenario, `after` may name any."""
    entry = validate(ExpectationEntry, data)
    key = exactly_one(entry, "thing to expect", (*OCCURRENCES, *CLAIMS))
    if any(getattr(entry, it) is not None for it in DEADLINES):
        exactly_one(entry, "deadline", DEADLINES)

    def condition(key: str) -> Condition:
        with inside(key):
            return parse_condition(getattr(entry, key), columns, parameters)

    def occurrence(key: str) -> Occurrence:
        with inside(key):
            return _occurrence(validate(OccurrenceEntry, getattr(entry, key)), registry)

    subject: Occurrence | Condition
    if key in OCCURRENCES:
        subject = _occurrence(entry, registry)
    else:
        _refuse_stray_details(entry, key)
        if isinstance(getattr(entry, key), str):
            subject = Not((condition(key),)) if key == "always" else condition(key)
        else:
            subject = occurrence(key)
    after: Occurrence | None
    if isinstance(entry.after, str):
        if steps is not None and entry.after not in steps:
            raise InputError(unknown("step id", entry.after, steps), place=("after",))
        after = Occurrence("step", (entry.after,), {})
    else:
        after = None if entry.after is None else occurrence("after")
    return Expectation(
        subject,
        wanted=key not in ("always", "never"),
        after=after,
        when=None if entry.when is None else condition("when"),
        within_ms=entry.sooner_than - 1 if entry.sooner_than else entry.within,
        by=None if entry.by is None else condition("by"),
    )


def describe(data: Any) -> str:
    """An entry on one line, in the words of its file. A `$parameter` stays, so all episodes share the text."""
    if isinstance(data, list):
        return " or ".join(map(describe, data))
    if not isinstance(data, dict):
        return str(data).lower() if isinstance(data, bool) else " ".join(str(data).split())
    words = []
    for key in (*OCCURRENCES, *CLAIMS, "with", "severity", *DEADLINES, "after", "when"):
        if key == "with" and isinstance(data.get(key), dict):
            words += [f"{name}={describe(value)}" for name, value in data[key].items()]
        elif data.get(key) is not None:
            words += [key.replace("_", " "), describe(data[key])]
    return " ".join(words)


def label_of(data: Any) -> str:
    """What reports call an entry, and count its verdicts under."""
    return str(data["name"]) if isinstance(data, dict) and data.get("name") else describe(data)


def _refuse_repeated_labels(entries: list[Any]) -> list[Any]:
    firsts: dict[str, int] = {}
    for position, label in enumerate(map(label_of, entries)):
        if firsts.setdefault(label, position) != position:
            raise InputError(f"an earlier entry is also called {label!r}", place=(position, "name"))
    return entries


Entries = Annotated[list[Any], AfterValidator(_refuse_repeated_labels)]
"""Expectations as they are written."""


class ChecksFile(Strict):
    description: str = ""
    checks: Entries = Field(max_length=MOST_CHECKS)


def check_entries(document: Document) -> list[Any]:
    """The expectations in a file of timing rules, as they are written."""
    with document.blame():
        return validate(ChecksFile, document.data).checks


def _occurrence(entry: OccurrenceEntry, registry: Registry) -> Occurrence:
    kind: Any = exactly_one(entry, "occurrence", OCCURRENCES)
    names = tuple(getattr(entry, kind))
    _refuse_stray_details(entry, kind)
    for name in names:
        if kind == "event":
            if name not in EVENT_NAMES:
                raise InputError(unknown("event", name, EVENT_NAMES), place=(kind,))
            continue
        with inside(kind):
            tool = registry.action(name) if kind == "call" else registry.tool(name)
        if entry.with_:
            with inside("with"):
                tool.check(entry.with_, partial=True)
        if entry.severity and not tool.trigger.severity:
            raise InputError(f"the animation of {name} has no severity", place=("severity",))
    return Occurrence(kind, names, entry.with_, entry.severity or 0)


def _refuse_stray_details(entry: OccurrenceEntry, key: str) -> None:
    if entry.with_ and key != "call":
        raise InputError("only a `call` has arguments", place=("with",))
    if entry.severity is not None and key != "showing":
        raise InputError("only `showing` takes a severity", place=("severity",))
