"""sim schema."""

from typing import Annotated

from typer import Argument

import sim
from sim.cli import options
from sim.cli.app import app
from sim.cli.output import print_json


@app.command()
def schema(
    kind: Annotated[str, Argument(metavar="scenario|policy", help="The kind of file.")],
    tools: options.Tools = None,
    models: options.Models = None,
) -> None:
    """Print the JSON Schema with which an editor completes scenario or policy files."""
    print_json(sim.json_schema(kind, tools, models))
