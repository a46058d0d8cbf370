"""sim sweep."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import sim
from sim.analysis.commands import command_line
from sim.cli import options
from sim.cli.app import FAILED, app
from sim.cli.output import plural, print_json, print_table, progress_bar, say
from sim.cli.run import say_timeouts

FAILURES_SHOWN = 5
INTERRUPTED = 130


@app.command()
def sweep(
    scenarios: Annotated[list[str], Argument(metavar="SCENARIO...", help="Scenario files, or names from `sim list`.")],
    episodes: Annotated[int, Option(metavar="N", help="How many replicates of each scenario.")],
    out: Annotated[Path, Option(metavar="REC", help="The recording's folder.")],
    workers: Annotated[int | None, Option(metavar="N", help="How many processes. [default: one a core]")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    resume: Annotated[bool, Option("--resume", help="Finish a sweep that was stopped.")] = False,
    seed: options.Seed = 0,
    duration: options.Duration = None,
    settings: options.Settings = None,
    policy: options.Policy = "default",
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
    no_plot: Annotated[bool, Option("--no-plot", help="Accepted as in `run`; a sweep draws nothing.")] = False,
    as_json: options.Json = False,
) -> None:
    """Simulate many episodes, drawn from the scenarios' ranges, into one recording."""
    from sim.sweeps.summary import summarise

    of_model = {"latency": latency, "timeout": timeout, "prompt_of": prompt_of, "key_env": key_env}
    try:
        with options.hinting_at(tools), progress_bar("Sweeping") as progress:
            recording = sim.sweep(
                scenarios,
                episodes,
                out,
                workers=workers,
                scheduler=scheduler,
                resume=resume,
                overwrite=overwrite,
                progress=progress,
                seed=seed,
                duration=duration,
                settings=options.settings_of(settings),
                policy=options.policy_of(policy, model, model_option, **of_model),
                language=language,
                tools=tools,
                models=models,
                decide_every=decide_every,
            )
    except KeyboardInterrupt as interrupt:
        say("Interrupted.", *getattr(interrupt, "__notes__", ["Run the command again, or with --resume."]))
        raise Exit(INTERRUPTED) from None

    say_timeouts(recording)
    shared = options.words_of(
        seed=seed,
        duration=duration,
        policy=None if policy == "default" else policy,
        language=None if language == "en" else language,
        tools=tools,
        models=models,
        decide_every=None if decide_every == "1s" else decide_every,
        model=model,
        model_option=model_option,
        **of_model,
    )
    runs = {
        scenario["name"]: ["sim", "run", source, *shared, *_settings_for(scenario["file"], settings or [])]
        for source, scenario in zip(scenarios, recording.manifest["scenarios"], strict=True)
    }
    summary = summarise(recording)
    for failure in summary["failed"]:
        failure["command"] = command_line([*runs[failure["scenario"]], "--replicate", str(failure["replicate"])])
    (print_json if as_json else _print_summary)(summary)
    if summary["failed"]:
        raise Exit(FAILED)


def _settings_for(file: dict[str, Any], settings: list[str]) -> list[str]:
    """`run` refuses a setting that belongs to another of the sweep's scenarios."""
    from sim.scenario.file import can_set

    names = [setting.partition("=")[0].strip() for setting in settings]
    own = [it for it, name in zip(settings, names, strict=True) if name.startswith("policy.") or can_set(file, name)]
    return [word for setting in own for word in ("--set", setting)]


def _print_summary(summary: dict[str, Any]) -> None:
    print(f"{plural(summary['episodes'], 'episode')}, seed {summary['seed']}, policy {summary['policy']}.\n")
    outcomes = sorted(summary["outcomes"])
    print_table(
        ([name, *(counts.get(it, 0) for it in outcomes)] for name, counts in summary["outcomes_by_scenario"].items()),
        ["scenario", *outcomes],
    )
    if summary["expectations"]:
        print()
        columns = ["scenario", "expectation", "passed", "failed", "not_applicable"]
        rows = ([counts[column] for column in columns] for counts in summary["expectations"])
        print_table(rows, [column.replace("_", " ") for column in columns])
    if failed := summary["failed"]:
        print(f"\n{plural(len(failed), 'episode')} failed:")
        for failure in failed[:FAILURES_SHOWN]:
            print(f"  episode {failure['episode']}: {failure['error']}\n    repeat it: {failure['command']}")
        if len(failed) > FAILURES_SHOWN:
            print(f"  and {len(failed) - FAILURES_SHOWN:,} more, which --resume --json lists")
    print(f"\nRecording: {summary['path']}")
