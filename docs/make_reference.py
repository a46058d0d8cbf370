"""Writes reference.md from the models themselves: python docs/make_reference.py."""

import inspect
import re
from pathlib import Path
from typing import Any

from sim.files.durations import format_duration
from sim.world.hooks import DRAWS, Hook
from sim.world.models import BUILT_IN

PAGE = Path(__file__).with_name("reference.md")

TEMPLATE = """\
# Reference: setup, effects and truth

What a [scenario](scenarios.md) can set up, do and name. `make_reference.py` writes this page from the models.
A value in brackets is the default, and an argument in bold is required.

## Sections of `setup`

`car` and `lead` also take a [`trace`](traces.md).

| Section | Keys | Meaning |
|---|---|---|
{sections}

## Effects for `do`

| Effect | `with` | Takes `for` | Meaning |
|---|---|---|---|
{effects}

## True quantities

The columns of the `truth` table, which conditions name as `truth.NAME`. A number is null while its subject is absent.

| Name | Values | Meaning |
|---|---|---|
{truth}

## Named draws

Each is a quantile between 0 and 1, which a scenario can [fix](scenarios.md#draws).
The second draw of a name is `NAME.2`, and so on.

| Name | Decides |
|---|---|
{draws}
| `step.ID.every`, `step.ID.ARGUMENT` | A step's next period, and each argument that it draws. |
"""


def arguments(hook: Hook) -> str:
    schema = hook.model.model_json_schema()
    return "<br>".join(
        f"{'**' * (name in schema.get('required', ()))}`{name}`{'**' * (name in schema.get('required', ()))}: "
        + values(field)
        for name, field in schema["properties"].items()
    )


def values(field: dict[str, Any]) -> str:
    default, field = field.get("default"), field.get("anyOf", [field])[0]
    if isinstance(field["type"], list):
        text, default = "duration", None if default is None else format_duration(default)
    elif "maximum" in field:
        text = f"{field.get('minimum', field.get('exclusiveMinimum')):g} to {field['maximum']:g}"
    else:
        text = ", ".join(field.get("enum", ())) or {"object": "mapping", "string": "name"}.get(
            field["type"], field["type"]
        )
    return text if default is None else f"{text} ({str(default).lower()})"


def meaning(hook: Hook) -> str:
    return " ".join((inspect.getdoc(hook.function) or "").split())


def rows(cells: Any) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def page() -> str:
    return TEMPLATE.format(
        sections=rows((f"`{name}`", arguments(hook), meaning(hook)) for name, hook in BUILT_IN.sections.items()),
        effects=rows(
            (f"`{name}`", arguments(hook), "yes" if hook.can_last else "no", meaning(hook))
            for name, hook in sorted(BUILT_IN.effects.items())
        ),
        draws=rows(
            sorted({(f"`{re.sub(r'[.](trigger|pre)_.*', '.ACTION', name)}`", it) for name, it in DRAWS.items()})
        ),
        truth=rows(
            (f"`{it.name}`", ", ".join(it.choices) or it.unit or it.kind, BUILT_IN.quantities[it.name].meaning)
            for it in BUILT_IN.truth
        ),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
