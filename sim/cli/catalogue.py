"""sim list, sim tools, sim validate and sim schema."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import sim
from sim.cli import options
from sim.cli.app import BAD_INPUT, app
from sim.cli.output import print_json, print_table, say_error
from sim.errors import InputError

if TYPE_CHECKING:
    from sim.tools import Tool

_KINDS = {"status": "Context", "action": "Action"}
_BOUNDS = {"minimum": "from", "maximum": "to"}


@app.command("list")
def list_scenarios(as_json: options.Json = False) -> None:
    """List the library's scenarios."""
    scenarios = sim.scenarios()
    if as_json:
        print_json([asdict(scenario) for scenario in scenarios])
    else:
        print_table(((it.name, it.duration, it.description) for it in scenarios), ("Scenario", "Lasts", "What happens"))


@app.command()
def tools(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Show this tool's fields and trigger rule.")] = None,
    groups: Annotated[bool, Option("--groups", help="List the groups, each with its tools.")] = False,
    tools: options.Tools = None,
    as_json: options.Json = False,
) -> None:
    """List the Context and Action tools, or show one."""
    registry = sim.load_registry(tools)
    if groups:
        _show_groups([registry.tool(name)] if name else registry.tools.values(), as_json)
    elif name is None and as_json:
        print_json([_described(tool) for tool in registry.tools.values()])
    elif name is None:
        rows = ((tool.name, _KINDS[tool.layer], tool.description) for tool in registry.tools.values())
        print_table(rows, ("Tool", "Kind", "What it is for"))
    else:
        tool, trigger = registry.tool(name), registry.to_data()["triggers"]["tools"][name]
        if as_json:
            print_json(_described(tool) | {"trigger": trigger})
        else:
            _show(tool, trigger)


def _show_groups(tools: Iterable["Tool"], as_json: bool) -> None:
    groups: dict[str, list[str]] = {}
    for tool in tools:
        groups.setdefault(tool.trigger.group, []).append(tool.name)
    if as_json:
        print_json(groups)
    else:
        print_table(((group, ", ".join(names)) for group, names in groups.items()), ("Group", "Tools"))


def _described(tool: "Tool") -> dict[str, Any]:
    kind = _KINDS[tool.layer].lower()
    return {"name": tool.name, "kind": kind, "description": tool.description, "schema": tool.json_schema}


def _show(tool: "Tool", trigger: dict[str, Any]) -> None:
    def rows(schema: dict[str, Any], prefix: str = "") -> list[tuple[str, ...]]:
        listed: list[tuple[str, ...]] = []
        for name, field in schema.get("properties", {}).items():
            values = " | ".join(field.get("enum", ())) or field["type"]
            values += "".join(f" {word} {field[key]}" for key, word in _BOUNDS.items() if key in field)
            unit = trigger.get("units", {}).get(prefix + name, "")
            required = "yes" if name in schema.get("required", ()) else "no"
            listed.append((prefix + name, values, unit, required, field.get("description", "")))
            listed += rows(field.get("items", field), f"{prefix}{name}.")
        return listed

    print(f"{tool.name} ({_KINDS[tool.layer]})\n{tool.description}\n")
    print_table(rows(tool.json_schema), ("Field", "Values", "Unit", "Required", "Meaning"))
    print()
    rule = {key: value for key, value in trigger.items() if key not in ("label", "group", "units")}
    texts = (json.dumps(value, ensure_ascii=False).replace('"', "") for value in rule.values())
    print_table(zip(rule, texts, strict=True), ("Trigger", "Rule"))


@app.command()
def validate(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Scenarios, rule files, or folders of tools.")],
    tools: options.Tools = None,
    models: options.Models = None,
    as_json: options.Json = False,
) -> None:
    """Check files without running them."""
    results = []
    for file in files:
        result: dict[str, Any] = {"file": file, "valid": True}
        try:
            with options.hinting_at(tools):
                result["kind"] = sim.validate(file, tools, models)
        except InputError as error:
            result |= {"valid": False, "error": str(error), "line": error.line, "field": error.field}
            say_error(error)
        results.append(result)
        if result["valid"] and not as_json:
            print(f"{file}: valid {result['kind']}")
    if as_json:
        print_json(results)
    if not all(result["valid"] for result in results):
        raise Exit(BAD_INPUT)


@app.command()
def schema(
    kind: Annotated[str, Argument(metavar="scenario|policy", help="The kind of file.")],
    tools: options.Tools = None,
    models: options.Models = None,
) -> None:
    """Print the JSON Schema with which an editor completes scenario or policy files."""
    print_json(sim.json_schema(kind, tools, models))
