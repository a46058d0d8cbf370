"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from sim.durations import parse_duration
from sim.errors import InputError

Rec = Annotated[Path, Argument(metavar="REC", help="A recording's folder.")]
Scenario = Annotated[str, Argument(metavar="SCENARIO", help="A scenario file, or a name from `sim list`.")]

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier output of the same kind.")]
Episode = Annotated[int, Option("--episode", min=0, metavar="N", help="Which episode, from 0.")]
AnyEpisode = Annotated[int | None, Option("--episode", min=0, metavar="N", help="Only this episode, from 0.")]
From = Annotated[str | None, Option("--from", metavar="TIME", help="Begin here, such as 90s.")]
Until = Annotated[str | None, Option("--until", metavar="TIME", help="End here, such as 2min.")]
Only = Annotated[
    list[str] | None, Option("--only", metavar="TOOL", help="Only these tools. Repeat it, or separate them by commas.")
]

Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same tables.")]
Duration = Annotated[str | None, Option(metavar="TIME", help="Instead of the scenario's, such as 2h.")]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="NAME=VALUE",
        help="A parameter of the scenario, policy.NAME, or a path such as sensors.all.delay. May be repeated.",
    ),
]
Policy = Annotated[str, Option(metavar="P", help="default, cautious, relaxed, none, a rule file, or module:callable.")]
Language = Annotated[str, Option(metavar="CODE", help="Of the policy's messages: en or ko.")]
Tools = Annotated[Path | None, Option(metavar="DIR", help="A folder with your own schema and trigger files.")]
DecideEvery = Annotated[str, Option(metavar="TIME", help="How often a callable is consulted when nothing changes.")]


def settings_of(pairs: list[str] | None) -> dict[str, Any]:
    from sim.documents import Document

    settings = {}
    for pair in pairs or ():
        name, _, value = pair.partition("=")
        if not value.strip():
            raise InputError(f"expected NAME=VALUE, got {pair!r}", field="--set")
        settings[name.strip()] = Document.scalar(value)
    return settings


def names_of(lists: list[str] | None) -> list[str] | None:
    """The names in an option that may be repeated, and may hold commas."""
    return [name.strip() for names in lists for name in names.split(",")] if lists else None


def time_of(text: str | None, option: str) -> int | None:
    try:
        return None if text is None else parse_duration(text)
    except InputError as error:
        raise InputError(error.problem, field=option) from None
