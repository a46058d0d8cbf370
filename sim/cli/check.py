"""sim check."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import sim
from sim.cli import options
from sim.cli.app import FAILED, app
from sim.cli.output import plural, print_json, print_table

if TYPE_CHECKING:
    from sim.analysis.checks import Report


@app.command()
def check(
    rec: options.Rec,
    rules: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="A file of timing rules, published or none. May be repeated. [default: published]"),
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
        _print(report)
    if not report.ok:
        raise Exit(FAILED)


def _print(report: "Report") -> None:
    rows = []
    for result in report.results:
        tally = result.tally
        why = tally.reason if result.status == "not applicable" else ""
        rows.append((result.status, result.group, result.name, tally.passed, tally.failed, tally.not_applicable, why))
    if rows:
        print_table(rows, ("result", "of", "check", "passed", "failed", "n/a", ""))
    for result in report.results:
        if result.status == "failed":
            print(f"\nFAILED {result.group}: {result.name}", *result.explanation(), sep="\n  ")
    counts = ", ".join(f"{report.count(status)} {status}" for status in ("passed", "failed", "not applicable"))
    print(f"\n{plural(len(report.results), 'check')} on {plural(report.episodes, 'episode')}: {counts}.")
    if report.ok and not report.count("passed"):
        print("Nothing applied, so nothing was checked.")
