"""sim mcp."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from sim.cli import options
from sim.cli.app import app
from sim.cli.output import say
from sim.errors import require_extra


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
