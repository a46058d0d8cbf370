"""sim schema."""

from typing import Annotated

from typer import Argument

from sim.cli import options
from sim.cli.app import app
from sim.cli.output import print_json


@app.command()
def schema(
    kind: Annotated[str, Argument(metavar="scenario|policy", help="The kind of file.")],
    tools: options.Tools = None,
) -> None:
    """Print the JSON Schema with which an editor completes scenario or policy files."""
    from sim.scenario.json_schema import json_schema

    print_json(json_schema(kind, tools))
