"""sim run."""

from dataclasses import asdict
from typing import Annotated

from typer import Option

import sim
from sim.cli import options
from sim.cli.app import app
from sim.cli.output import plural, print_json, print_table, progress_bar, say
from sim.files.durations import format_duration


@app.command()
def run(
    scenario: options.Scenario,
    seed: options.Seed = 0,
    duration: options.Duration = None,
    settings: options.Settings = None,
    policy: options.Policy = "default",
    out: options.NewRec = None,
    no_plot: Annotated[bool, Option("--no-plot", help="Do not draw timeline.png.")] = False,
    overwrite: options.Overwrite = False,
    replicate: options.Replicate = None,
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
    as_json: options.Json = False,
) -> None:
    """Simulate one episode, record it, and draw its timeline."""
    from sim.analysis.expectations import judge_expectations
    from sim.recording.folder import PICTURE

    with options.hinting_at(tools), progress_bar("Simulating") as progress:
        recording = sim.run(
            scenario,
            seed=seed,
            duration=duration,
            settings=options.settings_of(settings),
            policy=options.policy_of(
                policy, model, model_option, latency=latency, timeout=timeout, prompt_of=prompt_of, key_env=key_env
            ),
            out=out,
            plot=not no_plot,
            overwrite=overwrite,
            replicate=replicate,
            language=language,
            tools=tools,
            models=models,
            decide_every=decide_every,
            progress=progress,
        )
    summary, verdicts = sim.info(recording), judge_expectations(recording)
    say_timeouts(recording)
    picture = None if no_plot else str(recording.path / PICTURE)
    if as_json:
        print_json(summary | {"expectations": [asdict(verdict) for verdict in verdicts], "timeline": picture})
        return
    episode = recording.episode()
    counts = [
        plural(summary["rows"]["hazards"], "hazard"),
        plural(sum(summary["animations"].values()), "animation"),
        plural(sum(summary["calls"].values()), "call"),
    ]
    if summary["rejected_calls"]:
        counts.append(f"{plural(summary['rejected_calls'], 'call')} rejected (see `error` in the actions table)")
    length = format_duration(episode.duration_ms)
    print(f"{episode.scenario}: {length}, seed {seed}, policy {summary['policy']}. Outcome: {episode.outcome}.")
    print(", ".join(counts))
    if verdicts:
        print_table(("", verdict.status, verdict.expectation, verdict.detail) for verdict in verdicts)
    print(f"Recording: {recording.path}", *([f"Timeline:  {picture}"] if picture else []), sep="\n")


def say_timeouts(recording: "sim.Recording") -> None:
    """A model that ran out of time must not pass for one that chose to do nothing."""
    if "model" in recording.manifest["policy"]:
        names = (rows["name"].to_pylist() for rows in recording.batches("events", ["name"]))
        if count := sum(batch.count("policy.timeout") for batch in names):
            say(f"The model timed out {plural(count, 'time')} (see `policy.timeout` in the events table).")
