"""sim export and sim import."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import sim
from sim.cli import options
from sim.cli.app import FAILED, app
from sim.cli.output import plural, print_json, print_table, progress_bar, say
from sim.cli.replay import say_what_is_left_out
from sim.files.durations import format_duration

if TYPE_CHECKING:
    from sim.exchange.importing import Conformance, Finding

MOST_FINDINGS_SHOWN = 30


@app.command()
def export(
    rec: options.Rec,
    file: Annotated[Path, Argument(metavar="FILE", help="A .jsonl, .csv, .mcap, .rrd or .html file.")],
    episode: options.AnEpisode = None,
    from_: options.From = None,
    until: options.Until = None,
    only: options.Only = None,
    truth: Annotated[bool, Option("--truth", help="Add the true quantities.")] = False,
    events: Annotated[bool, Option("--events", help="Add steps, the driver's responses and crashes.")] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write one episode as JSON Lines, CSV for a spreadsheet, MCAP for Foxglove, a Rerun file, or the viewer."""
    from sim import exchange

    recording = sim.load(rec)
    with progress_bar("Exporting") as progress:
        path = exchange.export(
            recording,
            file,
            episode=episode or 0,
            from_ms=options.time_of(from_, "--from"),
            until_ms=options.time_of(until, "--until"),
            only=options.names_of(only),
            truth=truth,
            events=events,
            overwrite=overwrite,
            progress=progress,
        )
    say_what_is_left_out(recording, episode, truth)
    print(path)


@app.command("import")
def import_(
    file: Annotated[Path, Argument(metavar="FILE", help="A .jsonl log, or a .csv or .mcap file in our layout.")],
    out: Annotated[Path, Option(metavar="REC", help="The recording's folder.")],
    tolerance: Annotated[
        str | None, Option(metavar="TIME", help="How far off the log's animation events may be. [default: 100ms]")
    ] = None,
    tools: options.Tools = None,
    as_json: options.Json = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Make a recording from a log of states and calls. Exit status 1 if its own animations break the rules."""
    from sim.exchange import import_log
    from sim.exchange.importing.conformance import TOLERANCE_MS

    given_ms = options.time_of(tolerance, "--tolerance")
    tolerance_ms = TOLERANCE_MS if given_ms is None else given_ms
    with options.hinting_at(tools), progress_bar("Importing") as progress:
        imported = import_log(file, out, tools=tools, tolerance_ms=tolerance_ms, overwrite=overwrite, progress=progress)
    if imported.rejections:
        say("These calls fail their schemas, and are recorded as rejected:", *imported.rejections)
    data = imported.to_data()
    if as_json:
        print_json(data)
    else:
        counts = (plural(data[f"{key}s"], key.replace("_", " ")) for key in ("sample", "call", "animation_event"))
        print(f"{file.name}: {format_duration(data['duration_ms'])}, {', '.join(counts)}")
        _print(imported.conformance)
        print(f"Recording: {out}")
    if imported.findings:
        raise Exit(FAILED)


def _print(conformance: "Conformance") -> None:
    if not conformance.judged:
        print("The log has no animation events of its own, so none were judged.")
        return
    findings = conformance.findings
    if shown := findings[:MOST_FINDINGS_SHOWN]:
        rows = [(format_duration(it.t_ms), it.kind, it.tool, it.event, it.line, _detail(it)) for it in shown]
        print_table(rows, ("at", "finding", "tool", "event", "line", ""))
    if len(findings) > len(shown):
        print(f"... and {len(findings) - len(shown):,} more, which --json lists.")
    counts = ", ".join(f"{count:,} {kind}" for kind, count in conformance.to_data()["counts"].items())
    expected, tolerance = plural(conformance.expected, "event"), format_duration(conformance.tolerance_ms)
    print(f"{expected} expected, to within {tolerance}: {counts or 'no findings'}.")
    if conformance.not_judged:
        print(
            f"Judged only in part, since the log lacks what came before a snapshot: {', '.join(conformance.not_judged)}"
        )


def _detail(finding: "Finding") -> str:
    if finding.kind in ("severity", "emphasis"):
        return f"expected {finding.expected}, got {finding.logged}".lower()
    if finding.logged is None or finding.expected is None:
        return ""
    return f"by {format_duration(abs(finding.logged - finding.expected))}"
