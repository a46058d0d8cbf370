"""sim signals and sim shadow."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import sim
from sim.analysis.commands import command_line
from sim.cli import options
from sim.cli.app import app
from sim.cli.output import plural, print_json, print_table, progress_bar, say
from sim.files.durations import format_duration

if TYPE_CHECKING:
    from sim.scenario.survey import SignalSummary


def _column(text: str | None) -> str | int | None:
    return int(text) if text and text.isdecimal() else text


@app.command()
def signals(
    file: Annotated[
        Path, Argument(metavar="FILE", help="A CSV file, a workbook, a GPX track, an MDF file or a CAN log.")
    ],
    dbc: Annotated[list[Path] | None, Option(metavar="FILE", help="Decodes raw CAN frames. May be repeated.")] = None,
    bus: Annotated[str | None, Option(metavar="NAME", help="Only this bus of a CAN log.")] = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help="A table's times. [default: a guess]")] = None,
    time_unit: Annotated[str | None, Option(metavar="UNIT", help="Of times that are numbers, such as ms.")] = None,
    drives: Annotated[
        str | None, Option(metavar="COLUMN", help="Tells a table's drives apart. [default: a guess]")
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="Of a workbook.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="Of a CSV file, such as cp1251.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE.yaml", help="Also write the scenario to this file.")] = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """List what a vehicle's log holds, and print a scenario that replays it."""
    given = options.given(
        dbc=dbc, bus=_column(bus), time=_column(time), time_unit=time_unit, sheet=sheet, encoding=encoding
    )
    with progress_bar("Reading") as progress:
        survey = sim.signals(file, out=out, overwrite=overwrite, drives=_column(drives), progress=progress, **given)
    if as_json:
        print_json(survey.to_data())
        return
    print(f"{file} is {survey.format} of {plural(survey.drives, 'drive')}.\n")
    print_table(map(_row, survey.signals), ("signal", "unit", "samples", "Hz", "least", "most", "words"))
    print(*(f"Note: {note}" for note in survey.notes), "", survey.scenario, sep="\n", end="")
    if out:
        say(
            f"\nWrote {out}. Next: "
            + command_line(["sim", "sweep" if survey.drives > 1 else "run", str(out), "--out", out.stem])
        )


def _row(it: "SignalSummary") -> tuple[object, ...]:
    name = it.heading if it.name == it.heading or str(it.name) == it.heading else f"{it.heading} (column {it.name})"
    name += "" if it.bus is None else f" (bus {it.bus})"
    return name, it.unit, it.samples, it.rate_hz, it.least, it.most, ", ".join(it.words)


@app.command()
@options.grouped
def shadow(
    rec: options.Rec,
    *,
    policy: options.Policy = "default",
    out: options.NewRec = None,
    view: Annotated[bool, Option("--view", help="Then open the viewer at the worst moment.")] = False,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="policy.NAME=VALUE", help="A parameter of the rule file.")
    ] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    language: options.Language = "en",
    decide_every: options.DecideEvery = "1s",
    endpoint: options.Endpoint,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Record what another policy would have called on a recording's Context. Its calls change nothing."""
    from sim.cli.simulation import say_timeouts

    with progress_bar("Shadowing") as progress:
        recording = sim.shadow(
            rec,
            endpoint.policy(policy),
            out,
            workers=workers,
            scheduler=scheduler,
            overwrite=overwrite,
            progress=progress,
            settings=options.settings_of(settings),
            language=language,
            decide_every=decide_every,
        )
    say_timeouts(recording)
    recorded, shadowed = (sim.timing(it).to_dict() for it in (rec, recording))
    summary = {key: shadowed[key] for key in ("path", "episodes", "duration_ms", "notes")}
    summary |= {"recorded": _warnings(recorded), "shadow": _warnings(shadowed)}
    summary["worst"] = [it | {"command": it["view"]} for it in shadowed["worst"]]
    (print_json if as_json else _print_summary)(summary)
    if view:
        worst = (summary["worst"] or [{"episode": 0, "t_ms": 0}])[0]
        sim.view(recording, episode=worst["episode"], at_ms=worst["t_ms"], say=say)


def _warnings(timing: dict[str, Any]) -> dict[str, Any]:
    by_tool = {tool: it["warnings_per_hour"] for tool, it in timing["tools"].items() if it.get("warnings")}
    return {key: timing[key] for key in ("policy", "warnings", "warnings_per_hour")} | {"per_hour_by_tool": by_tool}


def _print_summary(summary: dict[str, Any]) -> None:
    sides = summary["recorded"], summary["shadow"]
    print(f"{plural(summary['episodes'], 'episode')}, {format_duration(summary['duration_ms'])} in all.\n")
    tools = dict.fromkeys(tool for side in sides for tool in side["per_hour_by_tool"])
    rows = [
        ("Warnings", *(side["warnings"] for side in sides)),
        ("Warnings an hour", *(round(side["warnings_per_hour"] or 0.0, 1) for side in sides)),
        *((f"  for {it}", *(round(side["per_hour_by_tool"].get(it, 0.0), 1) for side in sides)) for it in tools),
    ]
    print_table(rows, ("", f"{sides[0]['policy'] or 'the log'} (recorded)", f"{sides[1]['policy']} (shadow)"))
    print("", *(f"Note: {note}" for note in summary["notes"]), sep="\n")
    if summary["worst"]:
        print("\nWorst moments")
        for moment in summary["worst"]:
            print(f"{moment['why']}\n  {moment['command']}")
    print(f"\nRecording: {summary['path']}")
