"""sim tune, sim search and sim estimate."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

import sim
from sim.analysis.commands import command_line, run_words
from sim.cli import options
from sim.cli.app import INTERRUPTED, app
from sim.cli.output import plural, print_json, print_table, progress_bar, say
from sim.errors import InputError

Failure = Annotated[
    str | None,
    Option(metavar="WHICH", help="Only this way to fail: crash, or an expectation's name or its position from 1."),
]


def _study(description: str, study: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """The study's result or, after Ctrl-C, as much of it as there is."""
    try:
        with options.hinting_at(keywords["tools"]), progress_bar(description) as progress:
            return study(*arguments, progress=progress, **keywords)
    except sim.Interrupted as interrupt:
        say("Interrupted. This is what was found so far.")
        return interrupt.result


def _may_save(complete: bool, replaces: bool) -> bool:
    if replaces and not complete:
        say("It is not saved, so that the earlier output stays.")
    return complete or not replaces


def _show(figures: dict[str, Any], as_json: bool, print_text: Callable[[dict[str, Any]], None]) -> None:
    (print_json if as_json else print_text)(figures)
    if not figures["complete"]:
        raise Exit(INTERRUPTED)


@app.command()
@options.grouped
def tune(
    scenarios: options.Scenarios,
    *,
    vary: Annotated[
        list[str],
        Option(
            metavar="NAME=RANGE",
            help="policy.NAME or a sensor's setting, with 0.4..0.8, 1s..3s or mid,high. May be repeated.",
        ),
    ],
    ordinary: Annotated[
        list[str] | None,
        Option(
            metavar="SCENARIO",
            help="Measure nuisance on this, such as a real log. May be repeated. [default: daily_commute]",
        ),
    ] = None,
    episodes: Annotated[int, Option(metavar="N", help="Of each hazardous scenario, for each candidate.")] = 300,
    hours: Annotated[int, Option(metavar="N", help="Of ordinary driving, for each candidate.")] = 20,
    candidates: Annotated[int, Option(metavar="N", help="The most to try.")] = 50,
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: a new folder under recordings/]")] = None,
    overwrite: options.Overwrite = False,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    policy: options.OwnPolicy = "default",
    shared: options.Run,
    as_json: options.Json = False,
) -> None:
    """Find the best trades between harm and nuisance, and write a rule file for each."""
    from sim.engine.recorder import folder_for
    from sim.studies.tuning import check_output

    with folder_for(f"{Path(policy).stem}-tuned", out) as folder:
        replaces = check_output(folder, overwrite, policy)
        tuning = _study(
            "Tuning",
            sim.tune,
            scenarios,
            options.ranges_of(vary),
            ordinary=ordinary or (),
            episodes=episodes,
            hours=hours,
            candidates=candidates,
            workers=workers,
            scheduler=scheduler,
            policy=policy,
            **shared.keywords(),
        )
        path = str(tuning.save(folder, overwrite)) if tuning.front and _may_save(tuning.complete, replaces) else None
    _show(tuning.to_dict() | {"path": path}, as_json, _print_tuning)


def _print_tuning(tuning: dict[str, Any]) -> None:
    method = "on a grid" if tuning["method"] == "grid" else "chosen by Optuna"
    tried, episodes = plural(len(tuning["candidates"]), "candidate"), plural(tuning["episodes"], "episode")
    print(f"{tried} {method}, {episodes}, seed {tuning['seed']}.")
    if not tuning["front"]:
        return
    print(f"Harm is the km/h of impact an episode, in {', '.join(tuning['hazardous'])}.")
    print(f"Nuisance is the interruptions an hour, in {', '.join(tuning['ordinary'])}.\n")
    names, rows = list(tuning["front"][0]["settings"]), []
    for label, point in [(tuning["policy"], tuning["original"]), *enumerate(tuning["front"], 1)]:
        figures, change = point["fresh"] or point["first"], point["settings"] and point["change"]
        row: list[object] = [str(label), *(str(point["settings"].get(name, "-")) for name in names)]
        for measure in ("harm_kph", "nuisance_per_h"):
            row += [round(figures[measure], 2), "{:+.2f} to {:+.2f}".format(*change[measure]) if change else None]
        rows.append([*row, f"{figures['crash_share']:.1%}", f"{figures['unmet_share']:.1%}"])
    print_table(
        rows, ["Point", *names, "Harm", "change, 95%", "Nuisance", "change, 95%", "Crashes", "Expectation failed"]
    )
    if tuning["complete"]:
        print("\nThese figures are from fresh episodes, which had no part in choosing the points.")
    else:
        print("\nA point with no change beside it has not been measured again, and may look better than it is.")
    if tuning["path"]:
        print(f"{'Rule files and picture' if tuning['front'][0]['file'] else 'Picture'}: {tuning['path']}")


@app.command()
@options.grouped
def search(
    scenario: options.Scenario,
    *,
    map_: Annotated[
        str | None,
        Option("--map", metavar="A,B", help="Instead, draw how likely failure is over these two parameters."),
    ] = None,
    episodes: Annotated[
        int | None, Option(metavar="N", help="The most to run. [default: 2000, or 1024 for a map]")
    ] = None,
    failures: Annotated[int | None, Option(metavar="N", help="Stop when so many are found. [default: 3]")] = None,
    failure: Failure = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="The map, as .png, .svg or .pdf. [default: in a new folder under recordings/]"),
    ] = None,
    overwrite: options.Overwrite = False,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    vary: options.Vary = None,
    policy: options.OwnPolicy = "default",
    shared: options.Run,
    as_json: options.Json = False,
) -> None:
    """Find episodes that crash or fail an expectation, or map where they do."""
    of_run = shared.keywords(vary) | {"policy": policy}
    keywords = (
        of_run | {"failure": failure, "workers": workers, "scheduler": scheduler} | options.given(episodes=episodes)
    )
    if map_ is not None:
        if failures is not None:
            raise InputError("a map runs all its episodes; leave this out", field="--failures")
        _map(scenario, map_, out, overwrite, as_json, keywords)
        return
    if out is not None:
        raise InputError("only --map writes a file; --json prints the failures as data", field="--out")
    found = _study("Searching", sim.search, scenario, **keywords, **options.given(failures=failures))
    figures = found.to_dict()
    for each, shown in zip(found.failures, figures["failures"], strict=True):
        case = {"replicate": each.case.replicate, "settings": of_run["settings"] | each.case.settings}
        shown["command"] = command_line(run_words(scenario, of_run | case))
        shown["view"] = f"{shown['command']} --view"
    _show(figures, as_json, _print_search)


def _print_search(found: dict[str, Any]) -> None:
    count = plural(len(found["failures"]), "failure")
    print(f"{found['scenario']}: {count} in {plural(found['episodes'], 'episode')}, seed {found['seed']}.")
    for number, failure in enumerate(found["failures"], 1):
        print(f"\n{number}. After {plural(failure['found_after'], 'episode')}: {failure['reason']}")
        if (share := failure["share_with_other_draws"]) is not None:
            print(f"   With other draws, these parameters fail {share:.0%} of the time.")
        print(f"   {failure['view']}")
    if not found["failures"]:
        print("That does not show that there is none. The nearest that it came, where 0 is failure:\n")
        rows = (
            [way, "no margin to steer by" if it is None else f"{it:.3g}"] for way, it in found["least_margins"].items()
        )
        print_table(rows, ["Way to fail", "Least margin"])


def _map(scenario: str, names: str, out: Path | None, overwrite: bool, as_json: bool, keywords: dict[str, Any]) -> None:
    from sim.analysis.figures import check_target
    from sim.engine.recorder import folder_for

    if len(sides := options.names_of([names]) or []) != 2:
        raise InputError(f"expected two parameters, such as gap,decel; got {names!r}", field="--map")
    with ExitStack() as stack:
        out = out or stack.enter_context(folder_for(f"{Path(scenario).stem}-map", None)) / "map.png"
        check_target(out, overwrite)
        found = _study("Mapping", sim.failure_map, scenario, *sides, **keywords)
        path = str(found.plot(out, overwrite)) if found.runs.any() and _may_save(found.complete, out.exists()) else None
    _show(found.to_dict() | {"path": path}, as_json, _print_map)


def _print_map(found: dict[str, Any]) -> None:
    cells, episodes = [chance for row in found["probability"] for chance in row], plural(found["episodes"], "episode")
    likely = sum(chance > 0.5 for chance in cells) / len(cells)
    print(f"{found['scenario']}: {found['failures']:,} of {episodes} failed, seed {found['seed']}.")
    if found["path"]:
        print(f"Failure is likelier than not on {likely:.0%} of the map, and {max(cells):.0%} likely at worst.")
        print(f"Map: {found['path']}")


@app.command()
@options.grouped
def estimate(
    scenario: options.Scenario,
    *,
    episodes: Annotated[int, Option(metavar="N", help="How many to run.")] = 5000,
    failure: Failure = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    vary: options.Vary = None,
    policy: options.OwnPolicy = "default",
    shared: options.Run,
    as_json: options.Json = False,
) -> None:
    """Estimate how likely a rare crash or failed expectation is, with an interval."""
    found = _study(
        "Estimating",
        sim.estimate,
        scenario,
        episodes=episodes,
        failure=failure,
        workers=workers,
        scheduler=scheduler,
        policy=policy,
        **shared.keywords(vary),
    )
    _show(found.to_dict(), as_json, _print_estimate)


def _print_estimate(found: dict[str, Any]) -> None:
    print(f"{found['scenario']}: {plural(found['episodes'], 'episode')}, seed {found['seed']}.")
    if chance := found["probability"]:
        odds = f", or 1 in {float(f'{1 / chance:.2g}'):,.0f}" if chance < 0.1 else ""
        print(f"Probability of failure: {'roughly ' * bool(found['refusal'])}{chance:.3g}{odds}.")
    if found["refusal"]:
        print(f"No interval: {found['refusal']}. More --episodes may help, and so may one --failure at a time.")
        return
    print(f"95% interval: {found['low']:.3g} to {found['high']:.3g}, from {found['failures']:,} episodes that failed.")
    if found["drivers"]:
        print(f"Plain sampling would need {found['plain_episodes']:,} episodes for that.\n")
        print_table(
            ([name, f"{it:.1%}"] for name, it in found["drivers"].items()),
            ["What differs in failures", "Typical quantile"],
        )
