"""sim replay."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from sim.cli import options
from sim.cli.app import app
from sim.cli.output import plural, say
from sim.files.durations import format_duration

if TYPE_CHECKING:
    from sim.recording import Recording


@app.command()
def replay(
    rec: options.Rec,
    to: Annotated[
        str,
        Option(metavar="TARGET", help="- for standard output, ws://127.0.0.1:PORT, or mqtt[s]://HOST:PORT/PREFIX."),
    ] = "-",
    rate: Annotated[str, Option("--rate", metavar="RATE", help="Times real time, from 0.1, or max.")] = "1",
    from_: options.From = None,
    until: options.Until = None,
    loop: Annotated[bool, Option("--loop", help="Begin again at the end.")] = False,
    only: options.Only = None,
    episode: options.AnEpisode = None,
    truth: Annotated[bool, Option("--truth", help="Send the true quantities too.")] = False,
    events: Annotated[bool, Option("--events", help="Send steps, driver responses and crashes too.")] = False,
    wait: Annotated[bool, Option(help="Whether a ws:// replay waits for its first client.")] = True,
    allow_origin: Annotated[
        list[str] | None, Option(metavar="ORIGIN", help="Let this site's pages connect to ws://. May be repeated.")
    ] = None,
) -> None:
    """Play a recording as JSON messages, to another program."""
    from sim import playback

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
    )
    say_what_is_left_out(player.messages.recording, episode, truth)

    def report() -> None:
        reached = f" at {player.rate_reached:,.2f} times real time" if player.rate_reached else ""
        say(f"Played {format_duration(player.play_ms)}{reached}: {plural(player.count, 'message')}")

    try:
        if playback.send(player, to, wait=wait, allow_origins=options.names_of(allow_origin) or (), say=say):
            report()
    except KeyboardInterrupt:
        report()
        raise


def say_what_is_left_out(recording: "Recording", episode: int | None, truth: bool) -> None:
    if episode is None and (count := recording.row_count("episodes")) > 1:
        say(f"This is episode 0 of {count:,}. Choose another with --episode.")
    if not recording.complete:
        say("The recording is incomplete: its run was stopped, or is still going.")
    if truth and not recording.row_count("truth"):
        say("--truth adds nothing: an imported log has no true quantities.")


def _rate_of(text: str) -> Any:
    """A number, if it is one. The player refuses what is no rate."""
    with suppress(ValueError):
        return float(text.lower().removesuffix("x"))
    return text.lower()
