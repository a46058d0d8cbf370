"""The commands that study a recording: info, plot, timing, grid, compare and check."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import sim
from sim.cli import options
from sim.cli.app import FAILED, app
from sim.cli.output import plural, print_json, print_report, print_table, say
from sim.files.durations import format_duration

if TYPE_CHECKING:
    from sim.analysis.checks.results import Report
    from sim.analysis.grid import Grid

ReportFile = Annotated[Path | None, Option(metavar="FILE.html", help="Write the tables and plots to one file.")]


@app.command()
def info(rec: options.Rec, episode: options.AnyEpisode = None, as_json: options.Json = False) -> None:
    """Say what a recording holds."""
    summary = sim.info(rec, episode)
    if as_json:
        print_json(summary)
        return

    def listed(key: str) -> str:
        return ", ".join(f"{name} {count:,}" for name, count in summary[key].items()) or "none"

    state = "complete" if summary["complete"] else "incomplete: its run was stopped, or is still going"
    late = f", beginning at {format_duration(summary['first_ms'])}" if summary["first_ms"] else ""
    print_table(
        [
            ("Recording", f"{summary['path']} ({state})"),
            ("Format", f"version {summary['format_version']}, {summary['bytes'] / 1e6:,.2f} MB"),
            ("Episodes", listed("scenarios")),
            ("Outcomes", listed("outcomes")),
            ("Duration", format_duration(summary["duration_ms"]) + late),
            *((key.title(), str(summary[key])) for key in ("seed", "policy") if summary[key] is not None),
            ("Rows", listed("rows")),
            ("Hazards", listed("hazards")),
            ("Calls", f"{sum(summary['calls'].values()):,} accepted, {summary['rejected_calls']:,} rejected"),
        ]
    )
    for note in summary["notes"]:
        print(f"Note: {note}")
    if tools := summary["animations"] | summary["calls"]:
        print()
        rows = ((tool, summary["animations"].get(tool, 0), summary["calls"].get(tool)) for tool in tools)
        print_table(rows, ("Tool", "Animations", "Calls"))


@app.command()
def plot(
    rec: options.Rec,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="A .png, .svg or .pdf file. [default: a PNG in the recording's folder]"),
    ] = None,
    from_: options.From = None,
    until: options.Until = None,
    only: options.Only = None,
    episode: options.AnEpisode = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw a recording's timeline: signals above, animations and calls below."""
    from sim.cli.frontends import say_what_is_left_out

    recording = sim.load(rec)
    path = sim.plot(
        recording,
        out,
        episode=episode or 0,
        from_ms=options.time_of(from_, "--from"),
        until_ms=options.time_of(until, "--until"),
        only=options.names_of(only),
        overwrite=overwrite,
    )
    say_what_is_left_out(recording, episode, truth=False)
    print(path)


@app.command()
def timing(
    rec: options.Rec,
    episode: options.AnyEpisode = None,
    only: options.Only = None,
    chain: Annotated[bool, Option("--chain", help="List every hazard with its chain.")] = False,
    as_json: options.Json = False,
    report: ReportFile = None,
    plots: Annotated[Path | None, Option(metavar="DIR", help="Write the plots to this folder.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure latency, misses, false alarms and chatter."""
    from sim.analysis.report.findings import timing_findings, worst_cases
    from sim.analysis.report.tables import timing_tables

    if report or plots:
        from sim.analysis.report import files

        files.check_targets(report, plots, overwrite)
    result = sim.timing(rec, episode=episode, only=options.names_of(only))
    if plots:
        written = files.write_plots(result, plots, overwrite=overwrite)
        say(*([f"Wrote {path}" for path in written] or ["There are no hazards to plot."]))
    if report:
        say(f"Wrote {files.write_report(result, report, overwrite=overwrite)}")
    data = result.to_dict(chain=chain)
    if as_json:
        print_json(data)
        return
    cases = {"Worst episodes": worst_cases(data["worst"])}
    print_report(timing_findings(data), cases, timing_tables(data, chain), data["notes"])


@app.command()
def grid(
    rec: options.Rec,
    columns: Annotated[
        str | None, Option(metavar="NAME", help="The parameter to put across. [default: the overlap]")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Show a sweep as a test protocol's grid: when the warning came, and whether there was contact."""
    grids = sim.grid(rec, columns)
    if as_json:
        print_json([it.to_dict() for it in grids])
    else:
        print_grids(grids)


def print_grids(grids: Sequence["Grid"]) -> None:
    from sim.analysis.grid import LEGEND

    for it in grids:
        header, rows = it.table()
        print(f"{it.scenario}, with {it.column} across" if it.column else it.scenario)
        print_table(rows, header)
        print()
    print(LEGEND)


@app.command()
def compare(
    a: Annotated[Path, Argument(metavar="A", help="The recording to start from.")],
    b: Annotated[Path, Argument(metavar="B", help="One of the same scenarios and seed, with something changed.")],
    episode: options.AnyEpisode = None,
    only: options.Only = None,
    as_json: options.Json = False,
    report: ReportFile = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Compare two recordings pair by pair, with confidence intervals."""
    from sim.analysis.report.findings import comparison_findings, newly_failed
    from sim.analysis.report.tables import comparison_tables

    if report:
        from sim.analysis.report import files

        files.check_targets(report, None, overwrite)
    result = sim.compare(a, b, episode=episode, only=options.names_of(only))
    if report:
        say(f"Wrote {files.write_report(result, report, overwrite=overwrite)}")
    data = result.to_dict()
    if as_json:
        print_json(data)
    else:
        cases = {"Newly failed in B": newly_failed(data["checks"])}
        print_report(comparison_findings(data), cases, comparison_tables(data), data["notes"])


@app.command()
def check(
    rec: options.Rec,
    rules: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="A file of rules, published, interventions or none. [default: published]"),
    ] = None,
    episode: options.AnyEpisode = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write the results as JUnit XML.")] = None,
    as_json: options.Json = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Judge a recording by its scenarios' expectations and by timing rules. Exit status 1 if any fails."""
    report = sim.check(rec, rules=rules or None, episode=episode)
    if junit:
        report.write_junit(junit, overwrite)
    if as_json:
        print_json(report.to_data())
    else:
        _print_check(report)
    if not report.ok:
        raise Exit(FAILED)


def _print_check(report: "Report") -> None:
    counts = ", ".join(f"{report.count(status)} {status}" for status in ("passed", "failed", "not applicable"))
    print(f"{plural(len(report.results), 'check')} on {plural(report.episodes, 'episode')}: {counts}.")
    if report.ok and not report.count("passed"):
        print("Nothing applied, so nothing was checked.")
    rows = []
    for result in report.results:
        tally = result.tally
        why = tally.reason if result.status == "not applicable" else ""
        rows.append((result.status, result.group, result.name, tally.passed, tally.failed, tally.not_applicable, why))
        if result.status == "failed":
            print(f"\nFAILED {result.group}: {result.name}", *result.explanation(), sep="\n  ")
    if rows:
        print()
        print_table(rows, ("result", "of", "check", "passed", "failed", "n/a", ""))
