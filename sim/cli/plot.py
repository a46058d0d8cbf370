"""sim plot."""

from pathlib import Path
from typing import Annotated

from typer import Option

import sim
from sim.cli import options
from sim.cli.app import app


@app.command()
def plot(
    rec: options.Rec,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="A .png, .svg or .pdf file. [default: a PNG in the recording's folder]"),
    ] = None,
    from_: options.From = None,
    until: options.Until = None,
    only: options.Only = None,
    episode: options.AnEpisode = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw a recording's timeline: signals above, animations and calls below."""
    from sim.cli.frontends import say_what_is_left_out

    recording = sim.load(rec)
    path = sim.plot(
        recording,
        out,
        episode=episode or 0,
        from_ms=options.time_of(from_, "--from"),
        until_ms=options.time_of(until, "--until"),
        only=options.names_of(only),
        overwrite=overwrite,
    )
    say_what_is_left_out(recording, episode, truth=False)
    print(path)
