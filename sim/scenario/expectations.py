"""What is expected of a recording: by its scenario, or by a file of timing rules."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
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
    together_with: Names | None = None
    """One of these is showing at the same time, as a sound beside a picture."""
    about: Names | None = None
    """The call, or the last call of what is showing, is about one of these kinds of hazard."""


class ExpectationEntry(OccurrenceEntry):
    eventually: str | None = None
    """This condition holds at some sample."""
    always: Any = None
    """A condition, or {showing: TOOL}."""
    never: Any = None
    """A condition, or an occurrence such as {call: trigger_hud_warning}."""
    after: Any = None
    """Judge from each start of the step with this id, or from each such occurrence, and not from the episode's."""
    before: Any = None
    """Judge the time before each such occurrence: from `within` before it, until `lead` before it."""
    lead: Duration | None = None
    when: str | None = None
    """Judge each time that this condition holds. If it ends before the deadline, nothing is owed."""
    within: Duration | None = None
    """The deadline is this much later, and not the episode's end."""
    sooner_than: Period | None = None
    """As `within`, but the last instant is left out."""
    by: str | None = None
    """The deadline is the first sample at which this condition holds."""
    share: Annotated[float, Field(gt=0, le=1)] = 1
    """The least share of the episodes in which it applies that must meet it."""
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
    together_with: tuple[str, ...] = ()
    about: frozenset[str] = frozenset()
    absent: bool = False
    """Stands for the time in which it is not showing."""


@dataclass(frozen=True)
class Expectation:
    """In each of its windows, `subject` is to be found if `wanted`, and otherwise is not."""

    subject: Occurrence | Condition
    wanted: bool
    after: Occurrence | None
    when: Condition | None
    within_ms: int | None
    by: Condition | None
    before: Occurrence | None = None
    lead_ms: int = 0
    share: float = 1

    def conditions(self) -> list[Condition]:
        return [it for it in (self.subject, self.when, self.by) if isinstance(it, Condition)]

    def occurrences(self) -> list[Occurrence]:
        return [it for it in (self.subject, self.after, self.before) if isinstance(it, Occurrence)]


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
            subject = replace(occurrence(key), absent=key == "always")
            if key == "always" and subject.kind != "showing":
                raise InputError("expected a condition or {showing: TOOL}, since nothing else lasts", place=(key,))
    if entry.before is None and entry.lead is not None:
        raise InputError("only `before` takes a lead", place=("lead",))
    if entry.before is not None and any(it is not None for it in (entry.after, entry.when, entry.by)):
        raise InputError("`before` sets the window by itself, so it goes without after, when and by", place=("before",))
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
        before=None if entry.before is None else occurrence("before"),
        lead_ms=entry.lead or 0,
        share=entry.share,
    )


def describe(data: Any) -> str:
    """An entry on one line, in the words of its file. A `$parameter` stays, so all episodes share the text."""
    if isinstance(data, list):
        return " or ".join(map(describe, data))
    if not isinstance(data, dict):
        return str(data).lower() if isinstance(data, bool) else " ".join(str(data).split())
    words = []
    for key in (
        *OCCURRENCES,
        *CLAIMS,
        "with",
        "together_with",
        "severity",
        "about",
        *DEADLINES,
        "lead",
        "before",
        "after",
        "when",
        "share",
    ):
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
    with inside("together_with"):
        together = tuple(registry.tool(name).name for name in entry.together_with or ())
    with inside("about"):
        kinds = [sensor.hazard.kind for sensor in registry.sensors.tools.values() if sensor.hazard]
        for about in entry.about or ():
            if about not in kinds:
                raise InputError(unknown("kind of hazard", about, kinds))
        if entry.about and not {*names, *together} <= registry.actions.keys():
            raise InputError("only an Action is about a hazard")
    return Occurrence(kind, names, entry.with_, entry.severity or 0, together, frozenset(entry.about or ()))


def _refuse_stray_details(entry: OccurrenceEntry, key: str) -> None:
    if entry.with_ and key != "call":
        raise InputError("only a `call` has arguments", place=("with",))
    if entry.severity is not None and key != "showing":
        raise InputError("only `showing` takes a severity", place=("severity",))
    if entry.together_with and key != "showing":
        raise InputError("only `showing` takes `together_with`", place=("together_with",))
    if entry.about and key not in ("call", "showing"):
        raise InputError("only a `call` or what is `showing` is about a hazard", place=("about",))
