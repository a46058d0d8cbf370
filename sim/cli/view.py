"""sim view."""

from typing import Annotated

from typer import Option

import sim
from sim.cli import options
from sim.cli.app import app
from sim.cli.output import say


@app.command()
def view(
    rec: options.Rec,
    episode: options.Episode = 0,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="On 127.0.0.1. 0 picks a free one.")] = 0,
    browser: Annotated[bool, Option(help="Whether to open the page in your browser.")] = True,
) -> None:
    """Watch a recording as the car's digital twin, in a browser."""
    sim.view(rec, episode=episode, port=port, open_browser=browser, say=say)
