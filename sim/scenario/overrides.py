"""`--set NAME=VALUE` and `--duration`, applied to a scenario's data."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from sim.errors import InputError, unknown
from sim.scenario.file import as_sensors_section

SETTABLE = ("duration", "start", "tick", "setup", "sensors")


def can_set(data: Any, name: str) -> bool:
    return name.partition(".")[0] in SETTABLE or name in parameter_names(data)


def parameter_names(data: Any) -> list[str]:
    parameters = data.get("parameters") if isinstance(data, dict) else None
    return list(parameters) if isinstance(parameters, dict) else []


def with_settings(data: dict[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A name is a parameter's, or a path such as setup.car.speed_kph or sensors.all.delay."""
    data = deepcopy(data)
    for name, value in settings.items():
        if not can_set(data, name):
            raise InputError(unknown("parameter", name, [*parameter_names(data), *SETTABLE]), field="--set")
        *parents, last = ("parameters", name) if name in parameter_names(data) else name.split(".")
        if (*parents, last) == ("sensors",) and isinstance(value, str):
            parents, last = ["sensors"], "preset"
        section = data
        for parent in parents:
            inner = section.get(parent) or {}
            section[parent] = section = as_sensors_section(inner) if parent == "sensors" else inner
            if not isinstance(section, dict):
                raise InputError(f"{parent} has no fields to set", field=f"--set {name}")
        section[last] = value
    return data
