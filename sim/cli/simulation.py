"""sim run, sim sweep and sim mcp."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

import sim
from sim.analysis.commands import command_line, run_words
from sim.cli import options
from sim.cli.app import FAILED, INTERRUPTED, app
from sim.cli.output import plural, print_json, print_table, progress_bar, say
from sim.errors import require_extra
from sim.files.durations import format_duration

if TYPE_CHECKING:
    from sim.analysis.expectations import Verdict

FAILURES_SHOWN = 5
GRID_SHOWN_UP_TO = 200


@app.command()
@options.grouped
def run(
    scenario: options.Scenario,
    *,
    out: options.NewRec = None,
    no_plot: Annotated[bool, Option("--no-plot", help="Do not draw timeline.png.")] = False,
    overwrite: options.Overwrite = False,
    replicate: options.Replicate = None,
    policy: options.Policy = "default",
    shared: options.Run,
    endpoint: options.Endpoint,
    view: Annotated[bool, Option("--view", help="Then open the viewer, at the episode's failure if any.")] = False,
    as_json: options.Json = False,
) -> None:
    """Simulate one episode, record it, and draw its timeline."""
    from sim.analysis.expectations import judge_expectations
    from sim.recording.folder import PICTURE

    with options.hinting_at(shared.tools), progress_bar("Simulating") as progress:
        recording = sim.run(
            scenario,
            out=out,
            plot=not no_plot,
            overwrite=overwrite,
            replicate=replicate,
            progress=progress,
            policy=endpoint.policy(policy),
            **shared.keywords(),
        )
    summary, verdicts = sim.info(recording), judge_expectations(recording)
    say_timeouts(recording)
    picture = None if no_plot else str(recording.path / PICTURE)
    if as_json:
        print_json(summary | {"expectations": [asdict(verdict) for verdict in verdicts], "timeline": picture})
    else:
        _print_run(recording, summary, verdicts, picture)
    if view:
        sim.view(recording, at_ms="failure", say=say)


def _print_run(
    recording: "sim.Recording", summary: dict[str, Any], verdicts: list["Verdict"], picture: str | None
) -> None:
    from sim.scenario.file import CASE, DRIVE, has_drives

    episode = recording.episode()
    counts = [
        plural(summary["rows"]["hazards"], "hazard"),
        plural(sum(summary["animations"].values()), "animation"),
        plural(sum(summary["calls"].values()), "call"),
    ]
    if summary["rejected_calls"]:
        counts.append(f"{plural(summary['rejected_calls'], 'call')} rejected (see `error` in the actions table)")
    length = format_duration(episode.duration_ms)
    print(f"{episode.scenario}: {length}, seed {episode.seed}, policy {summary['policy']}. Outcome: {episode.outcome}.")
    print(", ".join(counts))
    for note in summary["notes"]:
        print(f"Note: {note}")
    file, parameters = recording.manifest["scenarios"][0]["file"], json.loads(episode.parameters)
    if has_drives(file):
        print(f"Note: This is the log's drive {parameters[DRIVE]}. `sim sweep` takes them all.")
    if "openscenario" in file and CASE in parameters:
        print(f"Note: This is the variation's case {parameters[CASE]}. `sim sweep` takes them all.")
    _print_skipped(summary["skipped_steps"])
    if verdicts:
        print_table(("", verdict.status, verdict.expectation, verdict.detail) for verdict in verdicts)
    print(f"Recording: {recording.path}", *([f"Timeline:  {picture}"] if picture else []), sep="\n")


def _print_skipped(steps: list[dict[str, Any]]) -> None:
    for it in steps:
        print(f"The step {it['step']} could not happen ({plural(it['times'], 'time')}): {it['reason']}.")


def say_timeouts(recording: "sim.Recording") -> None:
    """A model that ran out of time must not pass for one that chose to do nothing."""
    if "model" in recording.manifest["policy"]:
        names = (rows["name"].to_pylist() for rows in recording.batches("events", ["name"]))
        if count := sum(batch.count("policy.timeout") for batch in names):
            say(f"The model timed out {plural(count, 'time')} (see `policy.timeout` in the events table).")


@app.command()
@options.grouped
def sweep(
    scenarios: options.Scenarios,
    *,
    out: Annotated[Path, Option(metavar="REC", help="The recording's folder.")],
    episodes: Annotated[
        int | None, Option(metavar="N", help="How many replicates of each scenario. [default: its drives or cases]")
    ] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    resume: Annotated[bool, Option("--resume", help="Finish a sweep that was stopped.")] = False,
    vary: options.Vary = None,
    policy: options.Policy = "default",
    shared: options.Run,
    endpoint: options.Endpoint,
    overwrite: options.Overwrite = False,
    no_plot: Annotated[bool, Option("--no-plot", help="Accepted as in `run`; a sweep draws nothing.")] = False,
    as_json: options.Json = False,
) -> None:
    """Simulate many episodes, drawn from the scenarios' ranges, into one recording."""
    from sim.engine.plan import listed_scenarios
    from sim.sweeps.coordinator import summarise

    keywords = shared.keywords(vary)
    try:
        with options.hinting_at(shared.tools), progress_bar("Sweeping") as progress:
            recording = sim.sweep(
                scenarios,
                episodes,
                out,
                workers=workers,
                scheduler=scheduler,
                resume=resume,
                overwrite=overwrite,
                progress=progress,
                policy=endpoint.policy(policy),
                **keywords,
            )
    except KeyboardInterrupt as interrupt:
        say("Interrupted.", *getattr(interrupt, "__notes__", ["Run the command again, or with --resume."]))
        raise Exit(INTERRUPTED) from None

    say_timeouts(recording)
    runs = {
        scenario["name"]: run_words(str(source), keywords | {"policy": policy} | vars(endpoint), scenario["file"])
        for source, scenario in zip(listed_scenarios(scenarios), recording.manifest["scenarios"], strict=True)
    }
    summary = summarise(recording)
    for failure in summary["failed"]:
        failure["command"] = command_line([*runs[failure["scenario"]], "--replicate", str(failure["replicate"])])
    (print_json if as_json else _print_summary)(summary)
    if not as_json and any("openscenario" in it["file"] for it in recording.manifest["scenarios"]):
        _print_grids(recording, summary["episodes"])
    if summary["failed"]:
        raise Exit(FAILED)


def _print_grids(recording: "sim.Recording", episodes: int) -> None:
    from sim.cli.analysis import print_grids

    if episodes <= GRID_SHOWN_UP_TO:
        print()
        print_grids(sim.grid(recording))
    else:
        print(f"The grids: {command_line(['sim', 'grid', str(recording.path)])}")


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
    _print_skipped(summary["skipped_steps"])
    for note in summary["notes"]:
        print(f"Note: {note}")
    if failed := summary["failed"]:
        print(f"\n{plural(len(failed), 'episode')} failed:")
        for failure in failed[:FAILURES_SHOWN]:
            print(f"  episode {failure['episode']}: {failure['error']}\n    repeat it: {failure['command']}")
        if len(failed) > FAILURES_SHOWN:
            print(f"  and {len(failed) - FAILURES_SHOWN:,} more, which --resume --json lists")
    print(f"\nRecording: {summary['path']}")


@app.command()
def mcp(
    scenario: options.Scenario,
    seed: options.Seed = 0,
    duration: options.Duration = None,
    settings: options.Settings = None,
    out: options.NewRec = None,
    overwrite: options.Overwrite = False,
    replicate: options.Replicate = None,
    tools: options.Tools = None,
    models: options.Models = None,
    groups: Annotated[
        list[str] | None,
        Option(metavar="GROUP,...", help="Offer only these groups of tools, from `sim tools --groups`."),
    ] = None,
    actions: Annotated[list[str] | None, Option(metavar="ACTION,...", help="Offer only these Actions.")] = None,
    confirm: Annotated[bool, Option("--confirm", help="Ask the client's user before a destructive Action.")] = False,
    directory: Annotated[
        Path | None,
        Option(metavar="DIR", exists=True, file_okay=False, help="Work in this folder, not where the client starts."),
    ] = None,
) -> None:
    """Let an agent run the car's assistance: serve the tools of a live drive over MCP, on standard input and output."""
    require_extra("mcp", "mcp", "sim mcp")
    from sim.agent import Drive
    from sim.agent.server import serve

    if directory:
        os.chdir(directory)
    drive = Drive(
        scenario,
        out=out,
        overwrite=overwrite,
        replicate=replicate,
        seed=seed,
        duration=duration,
        settings=options.settings_of(settings),
        tools=tools,
        models=models,
    )
    serve(drive, groups=options.names_of(groups), actions=options.names_of(actions), confirm=confirm)
    if drive.result:
        say(f"Recording: {drive.path}")
