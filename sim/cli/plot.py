"""sim plot."""

from pathlib import Path
from typing import Annotated

from typer import Option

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
    episode: options.Episode = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw a recording's timeline: signals above, animations and calls below."""
    from sim.analysis import timeline

    path = timeline.plot(
        rec,
        out,
        episode=episode,
        from_ms=options.time_of(from_, "--from"),
        until_ms=options.time_of(until, "--until"),
        only=options.names_of(only),
        overwrite=overwrite,
    )
    print(path)
