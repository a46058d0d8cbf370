"""The commands for frontends: replay, serve, record, export, import, coverage and view."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option

import sim
from sim.cli import options
from sim.cli.app import FAILED, app
from sim.cli.output import plural, print_json, print_table, progress_bar, say
from sim.files.durations import format_duration

if TYPE_CHECKING:
    from sim.exchange.conformance import Conformance, Finding
    from sim.recording import Recording


MOST_FINDINGS_SHOWN = 30

To = Annotated[
    list[str] | None,
    Option(
        metavar="TARGET",
        help="- for standard output, ws://127.0.0.1:PORT or mqtt[s]://HOST:PORT/PREFIX. "
        "In its place or as a second --to, foxglove://127.0.0.1:PORT.",
    ),
]
Rate = Annotated[str, Option("--rate", metavar="RATE", help="Times real time, from 0.1, or max.")]
SendTruth = Annotated[bool, Option("--truth", help="Send the true quantities too.")]
SendEvents = Annotated[bool, Option("--events", help="Send steps, driver responses and crashes too.")]
SendActors = Annotated[bool, Option("--actors", help="Send the road, and all who are on it at each tick.")]
Out = Annotated[Path, Option(metavar="REC", help="The recording's folder.")]
Wait = Annotated[bool, Option(help="Whether to wait for the first client.")]
AllowOrigin = Annotated[
    list[str] | None, Option(metavar="ORIGIN", help="Let this site's pages connect to ws://. May be repeated.")
]


@app.command()
def replay(
    rec: options.Rec,
    to: To = None,
    rate: Rate = "1",
    from_: options.From = None,
    until: options.Until = None,
    loop: Annotated[bool, Option("--loop", help="Begin again at the end.")] = False,
    only: options.Only = None,
    episode: options.AnEpisode = None,
    truth: SendTruth = False,
    events: SendEvents = False,
    actors: SendActors = False,
    wait: Wait = True,
    allow_origin: AllowOrigin = None,
) -> None:
    """Play a recording as JSON messages, to another program."""
    from sim import playback
    from sim.playback.targets import shows_a_scene

    player = playback.replay(
        rec,
        episode=episode or 0,
        rate=_rate_of(rate),
        from_ms=options.time_of(from_, "--from"),
        until_ms=options.time_of(until, "--until"),
        loop=loop,
        only=options.names_of(only),
        truth=truth,
        events=events,
        actors=actors or shows_a_scene(to or ()),
    )
    say_what_is_left_out(player.messages.recording, episode, truth, actors)

    def report() -> None:
        reached = f" at {player.rate_reached:,.2f} times real time" if player.rate_reached else ""
        say(f"Played {format_duration(player.play_ms)}{reached}: {plural(player.count, 'message')}")

    try:
        if playback.send(player, to or "-", wait=wait, allow_origins=options.names_of(allow_origin) or (), say=say):
            report()
    except KeyboardInterrupt:
        report()
        raise


@app.command()
def serve(
    scenario: options.Scenario,
    to: To = None,
    policy: Annotated[
        str | None,
        Option(metavar="P", help="default, a rule file or module:callable. Without one, the clients are the policy."),
    ] = None,
    out: options.NewRec = None,
    lock_step: Annotated[bool, Option("--lock-step", help="Time moves only when a client sends `advance`.")] = False,
    rate: Rate = "1",
    seed: options.Seed = 0,
    duration: options.Duration = None,
    settings: options.Settings = None,
    replicate: options.Replicate = None,
    language: options.Language = "en",
    tools: options.Tools = None,
    models: options.Models = None,
    decide_every: options.DecideEvery = "1s",
    truth: SendTruth = False,
    events: SendEvents = False,
    actors: SendActors = False,
    wait: Wait = True,
    allow_origin: AllowOrigin = None,
    view: Annotated[bool, Option("--view", help="Open the viewer, which can steer the drive.")] = False,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Drive live, for clients that call Actions and set off hazards. It listens on ws://127.0.0.1:8765 unless told."""
    if as_json and "-" in (to or ()):
        raise sim.InputError("standard output is taken by the messages; leave out one or the other", field="--json")
    with options.hinting_at(tools), progress_bar("Driving") as progress:
        result = (sim.view_live if view else sim.serve)(
            scenario,
            **options.given(to=to),
            policy=policy,
            out=out,
            lock_step=lock_step,
            rate=_rate_of(rate),
            seed=seed,
            duration=duration,
            settings=options.settings_of(settings),
            replicate=replicate,
            language=language,
            tools=tools,
            models=models,
            decide_every=decide_every,
            truth=truth,
            events=events,
            actors=actors,
            wait=wait,
            allow_origins=options.names_of(allow_origin) or (),
            overwrite=overwrite,
            say=say,
            progress=None if "-" in (to or ()) else progress,
        )
    assert result.recording
    summary = sim.info(result.recording)
    if as_json:
        print_json(summary | {"expectations": [asdict(verdict) for verdict in result.verdicts]})
    else:
        calls = plural(sum(summary["calls"].values()), "call")
        say(f"Drove {format_duration(result.duration_ms)}, with {calls}. Outcome: {result.outcome}.")
        say(f"Recording: {out or result.recording.path}")


@app.command()
def record(
    source: Annotated[
        str, Argument(metavar="SOURCE", help="- for standard input, ws://HOST:PORT, or mqtt[s]://HOST:PORT/PREFIX.")
    ],
    out: Out,
    duration: Annotated[str | None, Option(metavar="TIME", help="End after this much of the stream's time.")] = None,
    retry: Annotated[str, Option(metavar="TIME", help="How long to try again without a connection.")] = "30s",
    tools: options.Tools = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Record a live stream of messages, until it ends or Ctrl-C. Exit status 1 if it was lost, or had bad messages."""
    with progress_bar("Recording") as progress:
        captured = sim.record(
            source, out, tools=tools, duration=duration, retry=retry, overwrite=overwrite, say=say, progress=progress
        )
    duration_ms = sim.info(captured.recording)["duration_ms"]
    if as_json:
        print_json(captured.to_data() | {"duration_ms": duration_ms})
    else:
        skipped = f", of which {captured.skipped:,} skipped" if captured.skipped else ""
        print(f"{format_duration(duration_ms)}: {plural(captured.messages, 'message')}{skipped}")
        for after_ms, until_ms in captured.gaps:
            print(f"A gap from {format_duration(after_ms)} to {format_duration(until_ms)}")
        print(f"Recording: {out}")
    if captured.lost or captured.skipped:
        raise Exit(FAILED)


def say_what_is_left_out(recording: "Recording", episode: int | None, truth: bool, actors: bool = False) -> None:
    if episode is None and (count := recording.row_count("episodes")) > 1:
        say(f"This is episode 0 of {count:,}. Choose another with --episode.")
    if not recording.complete:
        say("The recording is incomplete: its run was stopped, or is still going.")
    if truth and not recording.row_count("truth"):
        say("--truth adds nothing: an imported log has no true quantities.")
    if actors and not recording.row_count("actors"):
        say("--actors adds nothing: an imported log has no actors, nor has a recording of format 1.")


def _rate_of(text: str) -> Any:
    """A number, if it is one. The player refuses what is no rate."""
    with suppress(ValueError):
        return float(text.lower().removesuffix("x"))
    return text.lower()


@app.command()
def export(
    rec: options.Rec,
    file: Annotated[Path, Argument(metavar="FILE", help="A .jsonl, .csv, .mcap, .rrd or .html file.")],
    episode: options.AnEpisode = None,
    from_: options.From = None,
    until: options.Until = None,
    only: options.Only = None,
    truth: Annotated[bool, Option("--truth", help="Add the true quantities.")] = False,
    events: Annotated[bool, Option("--events", help="Add steps, the driver's responses and crashes.")] = False,
    actors: Annotated[
        bool, Option("--actors", help="Add the road and all who are on it: a 3D scene in .mcap and .rrd.")
    ] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write one episode as JSON Lines, CSV for a spreadsheet, MCAP for Foxglove, a Rerun file, or the viewer."""
    recording = sim.load(rec)
    with progress_bar("Exporting") as progress:
        path = sim.export(
            recording,
            file,
            episode=episode or 0,
            from_ms=options.time_of(from_, "--from"),
            until_ms=options.time_of(until, "--until"),
            only=options.names_of(only),
            truth=truth,
            events=events,
            actors=actors,
            overwrite=overwrite,
            progress=progress,
        )
    say_what_is_left_out(recording, episode, truth, actors)
    if not (actors or only) and path.suffix.lower() in (".mcap", ".rrd") and recording.row_count("actors"):
        say("For a 3D scene of the road, add --actors.")
    print(path)


@app.command("import")
def import_(
    file: Annotated[Path, Argument(metavar="FILE", help="A .jsonl log, or a .csv or .mcap file in our layout.")],
    out: Annotated[Path | None, Option(metavar="REC", help="The recording's folder.")] = None,
    against: Annotated[
        Path | None, Option(metavar="REC", help="Test a frontend's log against the recording that it was sent.")
    ] = None,
    tolerance: Annotated[
        str | None, Option(metavar="TIME", help="How far off the log's events may be. [default: 100ms]")
    ] = None,
    episode: options.AnEpisode = None,
    from_: options.From = None,
    until: options.Until = None,
    only: options.Only = None,
    tools: options.Tools = None,
    as_json: options.Json = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Make a recording from a log of states and calls, or test a frontend's log. Exit status 1 if it has findings.

    With --against, give the --episode, --from, --until and --only that the replay had.
    """
    given = options.given(
        tolerance_ms=options.time_of(tolerance, "--tolerance"),
        episode=episode,
        from_ms=options.time_of(from_, "--from"),
        until_ms=options.time_of(until, "--until"),
        only=options.names_of(only),
    )
    with options.hinting_at(tools), progress_bar("Importing") as progress:
        imported = sim.import_log(
            file, out, against=against, tools=tools, overwrite=overwrite, progress=progress, **given
        )
    if imported.rejections:
        say("These calls fail their schemas, and are recorded as rejected:", *imported.rejections)
    data = imported.to_data()
    if as_json:
        print_json(data)
    else:
        if imported.recording:
            counts = (plural(data[f"{key}s"], key.replace("_", " ")) for key in ("sample", "call", "animation_event"))
            print(f"{file.name}: {format_duration(data['duration_ms'])}, {', '.join(counts)}")
        _print_conformance(imported.conformance)
        if imported.recording:
            print(f"Recording: {out}")
    if imported.findings:
        raise Exit(FAILED)


def _print_conformance(conformance: "Conformance") -> None:
    if not conformance.judged:
        print("The log has no animation events of its own, so none were judged. To test a frontend, use --against.")
        return
    findings = conformance.findings
    if shown := _sample_of(findings):
        rows = [(format_duration(it.t_ms), it.kind, it.tool, it.event, it.line, _detail(it)) for it in shown]
        print_table(rows, ("at", "finding", "tool", "event", "line", ""))
    if len(findings) > len(shown):
        print(f"... and {len(findings) - len(shown):,} more, which --json lists.")
    counts = ", ".join(f"{count:,} {kind}" for kind, count in conformance.to_data()["counts"].items())
    expected, tolerance = plural(conformance.expected, "event"), format_duration(conformance.tolerance_ms)
    print(f"{expected} expected, to within {tolerance}: {counts or 'no findings'}.")
    if conformance.misses_an_end:
        first, last = map(format_duration, conformance.logged_ms or ())
        print(f"The log runs only from {first} to {last}. If the replay had --from or --until, give them here too.")
    if conformance.not_judged:
        print(
            f"Judged only in part, since the log lacks what came before a snapshot: {', '.join(conformance.not_judged)}"
        )
    if conformance.certified is not None:
        print(f"Tools that were animated, with no finding: {len(conformance.certified)}.")
    if idle := conformance.not_exercised:
        print(f"Not animated in what was sent: {plural(len(idle), 'tool')}. `sim coverage` makes a drive that has all.")


def _sample_of(findings: list["Finding"]) -> list["Finding"]:
    """In order of time. The first of each tool and kind goes before repeats, so that no fault hides another."""
    firsts = {(it.tool, it.kind): at for at, it in reversed(list(enumerate(findings)))}
    chosen = dict.fromkeys([*sorted(firsts.values()), *range(min(len(findings), MOST_FINDINGS_SHOWN))])
    return [findings[at] for at in sorted(list(chosen)[:MOST_FINDINGS_SHOWN])]


def _detail(finding: "Finding") -> str:
    from sim.tools import to_json

    if finding.kind in ("severity", "emphasis"):
        return f"expected {finding.expected}, got {finding.logged}".lower()
    if finding.kind == "wrong":
        return f"expected {to_json(finding.expected)}, got {to_json(finding.logged)}"
    if finding.logged is None or finding.expected is None:
        return ""
    return f"by {format_duration(abs(finding.logged - finding.expected))}"


@app.command()
def coverage(
    out: Out, tools: options.Tools = None, overwrite: options.Overwrite = False, as_json: options.Json = False
) -> None:
    """Write a short drive in which every tool starts, updates and stops, to test a frontend with."""
    summary = sim.info(sim.coverage(out, tools=tools, overwrite=overwrite))
    if as_json:
        print_json(summary)
    else:
        events, animated = plural(summary["rows"]["animations"], "animation event"), len(summary["animations"])
        print(f"{format_duration(summary['duration_ms'])}, with {events} of {plural(animated, 'tool')}")
        print(f"Recording: {out}")


@app.command()
def view(
    rec: options.Rec,
    episode: options.Episode = 0,
    at: Annotated[
        str | None, Option(metavar="TIME", help="Open it paused at this instant, such as 21.4s, or at its `failure`.")
    ] = None,
    beside: Annotated[Path | None, Option(metavar="REC", help="Another recording, to play in step with it.")] = None,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="On 127.0.0.1. 0 picks a free one.")] = 0,
    browser: Annotated[bool, Option(help="Whether to open the page in your browser.")] = True,
) -> None:
    """Watch a recording as the car's digital twin, in a browser."""
    at_ms: Literal["failure"] | int | None = "failure" if at == "failure" else options.time_of(at, "--at")
    sim.view(rec, episode=episode, at_ms=at_ms, beside=beside, port=port, open_browser=browser, say=say)
