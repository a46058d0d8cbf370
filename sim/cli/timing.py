"""sim timing and sim compare."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import sim
from sim.cli import options
from sim.cli.app import app
from sim.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from sim.analysis.report.tables import Table

Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write the tables and plots to one file.")]


@app.command()
def timing(
    rec: options.Rec,
    episode: options.AnyEpisode = None,
    only: options.Only = None,
    chain: Annotated[bool, Option("--chain", help="List every hazard with its chain.")] = False,
    as_json: options.Json = False,
    report: Report = None,
    plots: Annotated[Path | None, Option(metavar="DIR", help="Write the plots to this folder.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure latency, misses, false alarms and chatter."""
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
    _print(timing_tables(data, chain), data["notes"])
    if data["worst"]:
        print("\nWorst episodes")
        for worst in data["worst"]:
            print(f"{worst['why']}\n  {worst['command']}")


@app.command()
def compare(
    a: Annotated[Path, Argument(metavar="A", help="The recording to start from.")],
    b: Annotated[Path, Argument(metavar="B", help="One of the same scenarios and seed, with something changed.")],
    episode: options.AnyEpisode = None,
    only: options.Only = None,
    as_json: options.Json = False,
    report: Report = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Compare two recordings pair by pair, with confidence intervals."""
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
        _print(comparison_tables(data), data["notes"])


def _print(tables: list["Table"], notes: list[str]) -> None:
    overview, *others = tables
    print_table(overview.rows)
    for note in notes:
        print(f"Note: {note}")
    for table in others:
        print(f"\n{table.title}")
        print_table(table.rows, table.header)
        if table.remark:
            print(table.remark)
