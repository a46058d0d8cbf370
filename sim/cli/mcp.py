"""The commands of sim.agent: sim mcp, and sim dataset predict."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sim.cli import options
from sim.cli.app import app
from sim.cli.dataset import Folder, dataset
from sim.cli.output import plural, progress_bar, say
from sim.extras import require_extra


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
    groups: Annotated[
        list[str] | None, Option(metavar="GROUP,...", help="Offer only these groups of tools, from `sim tools`.")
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
    )
    serve(drive, groups=options.names_of(groups), actions=options.names_of(actions), confirm=confirm)
    if drive.result:
        say(f"Recording: {drive.path}")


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
) -> None:
    """Get a model's answer to each row, for `sim dataset score`."""
    import sim.agent

    with progress_bar("Asking") as progress:
        asked = sim.agent.predict(
            folder,
            url,
            model,
            out,
            split=split,
            key_env=key_env,
            options=options.settings_of(model_option, "--model-option"),
            overwrite=overwrite,
            progress=progress,
            **options.given(timeout=timeout),
        )
    if asked.unfinished:
        say(f"{plural(asked.unfinished, 'answer')} timed out or met the token limit, and will be scored as unparsable.")
    say(f"Wrote {plural(asked.rows, 'answer')} to {out}")
