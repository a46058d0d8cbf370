"""`--set NAME=VALUE` and `--duration`, applied to a scenario's data."""

from collections.abc import Mapping
from typing import Any

from sim.errors import InputError, unknown
from sim.parameters import as_typed, blame_settings
from sim.scenario.file import as_sensors_section

SETTABLE = ("duration", "start", "tick", "setup", "sensors")


def can_set(data: Any, name: str) -> bool:
    return name.partition(".")[0] in SETTABLE or name in parameter_names(data)


def parameter_names(data: Any) -> list[str]:
    parameters = data.get("parameters") if isinstance(data, dict) else None
    return list(parameters) if isinstance(parameters, dict) else []


def with_settings(data: dict[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A name is a parameter's, or a path such as setup.car.speed_kph or sensors.all.delay."""
    data = dict(data)
    for name, value in settings.items():
        if not can_set(data, name):
            raise InputError(unknown("parameter", name, [*parameter_names(data), *SETTABLE]), field="--set")
        *parents, last = _path(data, name, value)
        section = data
        for parent in parents:
            inner = section.get(parent) or {}
            inner = as_sensors_section(inner) if parent == "sensors" else inner
            if not isinstance(inner, dict):
                raise InputError(f"{parent} has no fields to set", field=f"--set {name}")
            # A copy, since an alias may have put the same mapping in another section too.
            section[parent] = section = dict(inner)
        section[last] = value
    return data


def blame(error: InputError, data: dict[str, Any], settings: Mapping[str, Any]) -> InputError:
    """`error`, which is about `data` with its settings applied, reworded if one of them is the cause."""
    for name, value in settings.items():
        path = _path(data, name, value)
        shared = min(len(path), len(error.place))
        if shared and path[:shared] == error.place[:shared]:
            return InputError(error.problem, field=as_typed(name, value))
    return blame_settings(error, data, settings)


def _path(data: Any, name: str, value: Any) -> tuple[str, ...]:
    if name in parameter_names(data):
        return "parameters", name
    return ("sensors", "preset") if name == "sensors" and isinstance(value, str) else tuple(name.split("."))
