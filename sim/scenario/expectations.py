"""What a scenario expects of its own recording."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from sim.conditions import Column, Condition, parse_condition
from sim.conditions.tree import Not
from sim.durations import format_duration
from sim.errors import InputError, inside, unknown
from sim.tools import Payload, Registry
from sim.validation import Duration, Strict, exactly_one, validate

Names = Annotated[list[str], Field(min_length=1), BeforeValidator(lambda it: [it] if isinstance(it, str) else it)]
OCCURRENCES = ("start", "stop", "call", "event")


class OccurrenceEntry(Strict):
    start: Names | None = None
    """The animation of this tool, or of any of these, starts."""
    stop: Names | None = None
    call: Names | None = None
    """This Action, or any of these, is called and accepted."""
    event: Names | None = None
    """A row of the events table with this name, such as crash."""
    with_: dict[str, Any] = Field({}, alias="with")
    """Arguments that the call must have."""


class ExpectationEntry(OccurrenceEntry):
    eventually: str | None = None
    """This condition holds at some sample."""
    always: str | None = None
    never: Any = None
    """A condition, or an occurrence such as {call: trigger_hud_warning}."""
    after: str | None = None
    """Judge from each start of the step with this id, and not from the episode's."""
    within: Duration | None = None
    """Judge this long, and not to the episode's end."""


@dataclass(frozen=True)
class Occurrence:
    kind: Literal["start", "stop", "call", "event"]
    names: tuple[str, ...]
    arguments: Payload


@dataclass(frozen=True)
class Expectation:
    """In each of its windows, `subject` is to be found if `wanted`, and otherwise is not."""

    text: str
    subject: Occurrence | Condition
    wanted: bool
    after: str | None
    within_ms: int | None


def read_expectation(
    data: Any, registry: Registry, columns: Mapping[str, Column], steps: Collection[str], parameters: Mapping[str, Any]
) -> Expectation:
    entry = validate(ExpectationEntry, data)
    key = exactly_one(entry, "thing to expect", (*OCCURRENCES, "eventually", "always", "never"))
    if entry.after is not None and entry.after not in steps:
        raise InputError(unknown("step id", entry.after, steps), place=("after",))
    value = getattr(entry, key)
    subject: Occurrence | Condition
    if key in OCCURRENCES:
        subject, text = _occurrence(entry, registry)
    elif entry.with_:
        raise InputError("only a `call` has arguments", place=("with",))
    else:
        with inside(key):
            if isinstance(value, str):
                subject, text = parse_condition(value, columns, parameters), value
                subject = Not((subject,)) if key == "always" else subject
            else:
                subject, text = _occurrence(validate(OccurrenceEntry, value), registry)
        text = f"{key} {text}"
    if entry.within is not None:
        text += f" within {format_duration(entry.within)}"
    if entry.after:
        text += f" after {entry.after}"
    return Expectation(text, subject, key not in ("always", "never"), entry.after, entry.within)


def _occurrence(entry: OccurrenceEntry, registry: Registry) -> tuple[Occurrence, str]:
    kind: Any = exactly_one(entry, "occurrence", OCCURRENCES)
    names = tuple(getattr(entry, kind))
    if entry.with_ and kind != "call":
        raise InputError("only a `call` has arguments", place=("with",))
    for name in names if kind != "event" else ():
        with inside(kind):
            tool = registry.action(name) if kind == "call" else registry.tool(name)
        if entry.with_:
            with inside("with"):
                tool.check(entry.with_, partial=True)
    arguments = "".join(f" {name}={str(value).lower()}" for name, value in entry.with_.items())
    return Occurrence(kind, names, entry.with_), f"{kind} {' or '.join(names)}{arguments}"
