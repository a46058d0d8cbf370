"""The command that grades a policy."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import sim
from sim.analysis.commands import option_words
from sim.cli import options
from sim.cli.app import FAILED, app
from sim.cli.output import print_json, print_report, progress_bar, say


@app.command()
@options.grouped
def evaluate(
    scenarios: Annotated[
        list[str] | None, Argument(metavar="[SCENARIO]...", help="Files, or names from `sim list`. [default: library]")
    ] = None,
    *,
    policy: options.Policy = "default",
    baseline: Annotated[str | None, Option(metavar="P", help="A policy that it must be no worse than.")] = None,
    episodes: Annotated[
        int | None, Option(metavar="N", help="Of each scenario, and more where it is unclear. [default: by its length]")
    ] = None,
    rules: Annotated[
        list[str] | None, Option(metavar="FILE", help="A file of timing rules, published or none. [default: published]")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write the scorecard as a page.")] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write the results as JUnit XML.")] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    shared: options.Run,
    endpoint: options.Endpoint,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Grade a policy, scenario by scenario. Exit status 1 if it is worse than the baseline."""
    from sim.analysis.checks.junit import SIGNATURE
    from sim.analysis.report import page
    from sim.evaluation import report as shown
    from sim.files.outputs import check_replaceable

    if report:
        page.check_target(report, overwrite)
    if junit:
        check_replaceable(junit, SIGNATURE, overwrite)
    with options.hinting_at(shared.tools), progress_bar("Evaluating") as progress:
        scorecard = sim.evaluate(
            scenarios or "library",
            policy=endpoint.policy(policy),
            baseline=baseline,
            episodes=episodes,
            rules=rules,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            **shared.keywords(),
        )
    for entry in scorecard.entries:
        entry.run += option_words(vars(endpoint) | {"model": None})
    data = scorecard.to_dict()
    if as_json:
        print_json(data)
    else:
        print_report(shown.findings(data), shown.cases(data), shown.tables(data), data["notes"])
    if junit:
        scorecard.write_junit(junit, overwrite)
    if report:
        say(f"Wrote {scorecard.write_report(report, overwrite)}")
    if not scorecard.ok:
        raise Exit(FAILED)
