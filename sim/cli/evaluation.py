"""The command that grades a policy."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import sim
from sim.cli import options
from sim.cli.app import FAILED, app
from sim.cli.output import print_json, print_report, progress_bar, say


@app.command()
def evaluate(
    scenarios: Annotated[
        list[str] | None, Argument(metavar="[SCENARIO]...", help="Files, or names from `sim list`. [default: library]")
    ] = None,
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
    seed: options.Seed = 0,
    duration: options.Duration = None,
    settings: options.Settings = None,
    language: options.Language = "en",
    tools: options.Tools = None,
    models: options.Models = None,
    decide_every: options.DecideEvery = "1s",
    model: options.Model = None,
    latency: options.Latency = None,
    timeout: options.Timeout = None,
    prompt_of: options.PromptOf = None,
    key_env: options.KeyEnv = None,
    model_option: options.ModelOptions = None,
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
    of_model = {"latency": latency, "timeout": timeout, "prompt_of": prompt_of, "key_env": key_env}
    with options.hinting_at(tools), progress_bar("Evaluating") as progress:
        scorecard = sim.evaluate(
            scenarios or "library",
            policy=options.policy_of(policy, model, model_option, **of_model),
            baseline=baseline,
            episodes=episodes,
            rules=rules,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            seed=seed,
            duration=duration,
            settings=options.settings_of(settings),
            language=language,
            tools=tools,
            models=models,
            decide_every=decide_every,
        )
    for entry in scorecard.entries:
        entry.run += options.words_of(model_option=model_option, **of_model)
    if report:
        say(f"Wrote {scorecard.write_report(report, overwrite)}")
    if junit:
        scorecard.write_junit(junit, overwrite)
    data = scorecard.to_dict()
    if as_json:
        print_json(data)
    else:
        print_report(shown.findings(data), shown.cases(data), shown.tables(data), data["notes"])
    if not scorecard.ok:
        raise Exit(FAILED)
