"""sim dataset build, audit, predict, score, relabel and windows."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

import sim.dataset
from sim.cli import options
from sim.cli.app import FAILED, app
from sim.cli.output import plural, print_json, print_table, progress_bar, say

if TYPE_CHECKING:
    from sim.dataset.builder import Built

MISTAKES_SHOWN = 5

dataset = Typer(no_args_is_help=True, rich_markup_mode=None, help="Make, audit and score training data.")
app.add_typer(dataset, name="dataset")

Folder = Annotated[Path, Argument(metavar="DIR", help="A dataset's folder.")]
Twins = Annotated[bool, Option(help="Follow each row with one that differs in one value, and has the other answer.")]


@dataset.command()
def build(
    sources: Annotated[
        list[str],
        Argument(metavar="REC|SCENARIO...", help="Recordings, scenarios, or `library` for the whole library."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The dataset's folder.")],
    rows: Annotated[
        int | None, Option(metavar="N", help="In all splits. [default: 1000, or all of a recording's decisions]")
    ] = None,
    layout: Annotated[str, Option("--format", metavar="NAME", help="openai, functiongemma or parquet.")] = "openai",
    hold_out: Annotated[
        list[str] | None, Option(metavar="SCENARIO", help="Make the test of these alone. Repeat it, or use commas.")
    ] = None,
    language: Annotated[
        str | None, Option(metavar="CODE", help="en, ko or both. [default: en, or a recording's own]")
    ] = None,
    turns: Annotated[
        str, Option(metavar="KIND", help="single; multi, where the model fetches the readings; or both.")
    ] = "single",
    actions: Annotated[
        str | None, Option(metavar="WHICH", help="A row's Actions: all, names and groups, or a number. [default: all]")
    ] = None,
    readings: Annotated[
        str | None, Option(metavar="WHICH", help="A row's Context tools, in the same way. [default: all]")
    ] = None,
    prompt: Annotated[
        str, Option(metavar="FORM", help="The user's message: json, compact, sensor_context or a Jinja file.")
    ] = "json",
    speech: Annotated[float, Option(metavar="SHARE", help="Of rows in which the driver speaks, such as 0.2.")] = 0.0,
    twins: Twins = True,
    decide_every: Annotated[
        str | None, Option(metavar="TIME", help="How often your model looks when nothing changes. [default: 1s]")
    ] = None,
    latency: Annotated[str | None, Option(metavar="TIME", help="How long it takes to answer. [default: 300ms]")] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same files.")] = 0,
    policy: Annotated[
        str | None, Option(metavar="P", help="The rules that label scenarios: default, cautious, relaxed or a file.")
    ] = None,
    settings: options.Settings = None,
    tools: options.Tools = None,
    models: options.Models = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Write train, validation and test rows, and a card. Start with: sim dataset build library --out data"""
    with progress_bar("Building") as progress:
        built = sim.dataset.build(
            sources,
            out,
            rows=rows,
            format=layout,
            hold_out=options.names_of(hold_out) or (),
            language=language,
            turns=turns,
            actions=actions,
            readings=readings,
            prompt=prompt,
            speech=speech,
            twins=twins,
            decide_every=decide_every,
            latency=latency,
            seed=seed,
            policy=policy,
            settings=options.settings_of(settings),
            tools=tools,
            models=models,
            overwrite=overwrite,
            progress=progress,
        )
    _report(built, as_json)


@dataset.command()
def relabel(
    recordings: Annotated[list[Path], Argument(metavar="REC...", help="Drives with your model as the policy.")],
    like: Annotated[Path, Option(metavar="DIR", help="The dataset whose rules, prompt and format to use.")],
    out: Annotated[Path, Option(metavar="DIR", help="The new dataset's folder.")],
    language: Annotated[str | None, Option(metavar="CODE", help="Of the drives. [default: as recorded]")] = None,
    twins: Twins = True,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same files.")] = 0,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Label the states that a model reached with the rules' calls, and pair its mistakes with the right answers."""
    with progress_bar("Relabelling") as progress:
        built = sim.dataset.relabel(
            recordings,
            out,
            like=like,
            language=language,
            twins=twins,
            seed=seed,
            overwrite=overwrite,
            progress=progress,
        )
    _report(built, as_json)


def _report(built: "Built", as_json: bool) -> None:
    if as_json:
        print_json(built.to_data())
    else:
        print_table(
            [(it, count, built.episodes[it]) for it, count in built.rows.items()], ("split", "rows", "episodes")
        )
    pairs = f" and {plural(sum(built.pairs.values()), 'preference pair')}" if built.pairs else ""
    say(
        *(f"warning: {warning}" for warning in built.warnings),
        f"Wrote {plural(sum(built.rows.values()), 'row')}{pairs} to {built.path}",
        f"Set your trainer's max_length to {built.max_length}.",
    )


@dataset.command()
def audit(
    folder: Folder,
    min_rows: Annotated[int | None, Option(min=1, metavar="N", help="Fail if a tool is in fewer rows.")] = None,
    max_bytes: Annotated[int | None, Option(min=1, metavar="N", help="Fail if a row is longer.")] = None,
    max_tokens: Annotated[
        int | None, Option(min=1, metavar="N", help="Your trainer's max_length. [default: the card's]")
    ] = None,
    tokenizer: Annotated[
        str | None, Option(metavar="MODEL", help="A model's name or folder, or a tokenizer.json. [default: estimate]")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Check schemas, labels, leakage, balance, shortcuts, tokens and more. Exit status 1 if any fails."""
    with progress_bar("Auditing") as progress:
        report = sim.dataset.audit(
            folder,
            min_rows=min_rows,
            max_bytes=max_bytes,
            max_tokens=max_tokens,
            tokenizer=tokenizer,
            progress=progress,
        )
    if as_json:
        print_json(report.to_data())
    else:
        print_table([(it.status, it.name, it.summary) for it in report.checks.values()], ("result", "check", ""))
        for check in report.checks.values():
            if check.faults:
                print(f"\nFAILED {check.name}: {plural(check.faults, 'fault')}", *check.examples, sep="\n  ")
    if not report.ok:
        raise Exit(FAILED)


@dataset.command()
def predict(
    folder: Folder,
    url: Annotated[str, Argument(metavar="URL", help="An OpenAI-compatible endpoint: http://127.0.0.1:8080/v1.")],
    model: Annotated[str, Option(metavar="NAME", help="The model to ask there.")],
    out: Annotated[Path, Option(metavar="FILE", help="The answers, as JSON Lines.")],
    split: Annotated[str, Option(metavar="NAME", help="The rows to ask about.")] = "test",
    timeout: options.Timeout = None,
    key_env: options.KeyEnv = None,
    model_option: options.ModelOptions = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Get a model's answer to each row, for `sim dataset score`. If it is stopped, the same command goes on."""
    import sim.agent

    with progress_bar("Asking") as progress:
        asked = sim.agent.predict(
            folder,
            url,
            model,
            out,
            split=split,
            key_env=key_env,
            options=options.model_options_of(model_option),
            overwrite=overwrite,
            progress=progress,
            **options.given(timeout=timeout),
        )
    if as_json:
        print_json(asked._asdict())
    if asked.resumed:
        say(f"Kept {plural(asked.resumed, 'answer')} from an earlier run that was stopped.")
    if asked.unreadable:
        why = "timed out, met the token limit or cannot be read"
        say(f"{plural(asked.unreadable, 'answer')} {why}, and will be scored as unparsable.")
    say(f"Wrote {plural(asked.rows, 'answer')} to {out}")


@dataset.command()
def score(
    folder: Folder,
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS", help="JSON Lines: a model's answer to each row.")],
    split: Annotated[str, Option(metavar="NAME", help="The rows that were answered.")] = "test",
    as_json: options.Json = False,
) -> None:
    """Compare a model's calls with the labels, by row and by tool."""
    result = sim.dataset.score(folder, predictions, split=split)
    if as_json:
        print_json(result.to_data())
        return
    if result.tools:
        header = ["tool", *(key.replace("_", " ") for key in next(iter(result.tools.values())))]
        print_table([(name, *counts.values()) for name, counts in result.tools.items()], header)
        print()
    print_table([(name.replace("_", " "), rows) for name, rows in result.outcomes.items()], ("outcome", "rows"))
    print(f"\n{result.accuracy:.1%} of {plural(result.rows, 'row')} are right.")
    for mistake in result.mistakes[:MISTAKES_SHOWN]:
        print(f"  {mistake.id}: {mistake.detail}")
    if len(result.mistakes) > MISTAKES_SHOWN:
        print(f"  and {len(result.mistakes) - MISTAKES_SHOWN:,} more, which --json lists")


@dataset.command()
def windows(
    recordings: Annotated[list[Path], Argument(metavar="REC...", help="Recordings, such as those of `sim sweep`.")],
    signals: Annotated[
        list[str], Option(metavar="NAMES", help="Such as get_vehicle_speed.value,truth.gap_m. May be repeated.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write.")],
    label: Annotated[
        str | None, Option(metavar="TEXT", help="A name, such as truth.kss, or a condition: 'truth.accel_mps2 < -3'.")
    ] = None,
    hazard: Annotated[str | None, Option(metavar="KIND", help="In place of a label, such as lane_departure.")] = None,
    ahead: Annotated[str, Option(metavar="TIME", help="How far the label looks past the window's end.")] = "0",
    length: Annotated[str, Option(metavar="TIME", help="Of a window.")] = "3s",
    stride: Annotated[str, Option(metavar="TIME", help="From one window to the next.")] = "1s",
    step: Annotated[str, Option(metavar="TIME", help="From one value to the next.")] = "100ms",
    layout: Annotated[str, Option("--format", metavar="NAME", help="npy or parquet.")] = "npy",
    driver: Annotated[
        str | None, Option(metavar="NAME", help="A parameter that tells drivers apart. [default: the replicate]")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Deals the drivers to the splits.")] = 0,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Cut recorded signals into labelled windows for a time-series model. No driver is in two splits."""
    with progress_bar("Cutting") as progress:
        cut = sim.dataset.windows(
            recordings,
            out,
            signals=options.names_of(signals) or (),
            label=label,
            hazard=hazard,
            length=length,
            stride=stride,
            ahead=ahead,
            step=step,
            format=layout,
            driver=driver,
            seed=seed,
            overwrite=overwrite,
            progress=progress,
        )
    if as_json:
        print_json(cut.to_data())
    else:
        means = {split: mean and round(mean, 3) for split, mean in cut.mean_label.items()}
        rows = [(split, count, cut.drivers[split], means[split]) for split, count in cut.windows.items()]
        print_table(rows, ("split", "windows", "drivers", "mean label"))
    say(*(f"warning: {it}" for it in cut.warnings), f"Wrote {plural(sum(cut.windows.values()), 'window')} to {out}")
