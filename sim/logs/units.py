"""Units: their sizes, how logs spell them, and what a column's labels say."""

import re
from collections.abc import Mapping
from dataclasses import replace
from math import pi
from typing import NamedTuple

from sim.errors import InputError, unknown
from sim.logs.column import Floats, LogColumn


class Unit(NamedTuple):
    size: float
    spelling: str
    zero: float = 0.0
    """What it reads where the first unit of its kind reads 0."""


Units = Mapping[str, Unit]

SPEED = {
    "m/s": Unit(1, r"m[/_ ]?s(ec)?|mps|met(er|re)s?(/|.per.)s\w*"),
    "km/h": Unit(1 / 3.6, r"km[/_ p]?hr?|kph|kilomet(er|re)s?(/|.per.)h\w*"),
    "mph": Unit(0.44704, r"mph|mi(les)?(/|.per.)h\w*"),
    "knots": Unit(1852 / 3600, r"knots?|kts?|kn"),
    "ft/s": Unit(0.3048, r"ft/s"),
}
TIME = {
    "s": Unit(1, r"s|secs?|seconds?"),
    "ms": Unit(1e-3, r"ms|msecs?|millis(econds?)?"),
    "us": Unit(1e-6, r"[uµμ]s|usecs?|micros(econds?)?"),
    "ns": Unit(1e-9, r"ns|nsecs?|nanos(econds?)?"),
    "min": Unit(60, r"mins?|minutes?"),
    "h": Unit(3600, r"h|hrs?|hours?"),
    "d": Unit(86_400, r"days"),
}
ACCELERATION = {"m/s²": Unit(1, r"m/s(\^?2|²|/s)|mps2"), "g": Unit(9.80665, "g")}
LENGTH = {
    "m": Unit(1, r"m|met(er|re)s?"),
    "km": Unit(1000, "km"),
    "cm": Unit(0.01, "cm"),
    "mm": Unit(0.001, "mm"),
    "ft": Unit(0.3048, "ft|feet"),
    "mi": Unit(1609.344, "mi|miles"),
}
TEMPERATURE = {
    "°C": Unit(1, r"(°|deg ?)?c|celsius"),
    "°F": Unit(5 / 9, r"(°|deg ?)?f|fahrenheit", 32),
    "K": Unit(1, r"k|kelvin", 273.15),
}
ANGLE = {"°": Unit(1, r"°|deg(rees?)?"), "rad": Unit(180 / pi, r"rad(ians?)?")}
SHARE = {"1": Unit(1, "fraction"), "%": Unit(0.01, r"%|percent|pct"), "ppm": Unit(1e-6, "ppm")}
PULSE = {"bpm": Unit(1, r"bpm|1/min")}
KINDS = (ACCELERATION, SPEED, LENGTH, TEMPERATURE, ANGLE, SHARE, PULSE, TIME)


def units_like(unit: str) -> Units:
    """All that convert to `unit`. A number with no unit is a share."""
    return next((units for units in KINDS if (unit or "1") in units), {unit: Unit(1, re.escape(unit))})


def spelled(text: str, units: Units) -> str | None:
    """The unit that all of `text` spells, in any letter case."""
    text = text.strip()
    return next((name for name, it in units.items() if text == name or re.fullmatch(it.spelling, text, re.I)), None)


def named_in(label: str, units: Units) -> list[str]:
    """The units that are words of a label such as `Speed (km/h)` or `cycMps`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label)
    return [name for name, it in units.items() if re.search(rf"(?i)(?<![a-zµμ/])({it.spelling})(?![a-z/^²])", words)]


def labelled_unit(column: LogColumn, units: Units) -> str | None:
    """The unit that a column's labels name, unless one of them names several."""
    named = next((found for label in column.labels if (found := named_in(label, units))), [])
    return named[0] if len(named) == 1 else None


def strip_units(column: LogColumn, units: Units) -> LogColumn:
    """Move the unit of cells such as `36 km/h` to the column's labels."""
    if not column.is_text:
        return column
    suffixes = column.cells.str.extract(r"^[\d\s.,+-]*\d\s*([\pL°%][\pL/ ²]*)$")
    if suffixes.null_count() == len(suffixes):
        return column
    firsts = suffixes.arg_unique().head(20)
    labels = {
        suffix: place if column.has_lines else None
        for suffix, place in zip(suffixes[firsts], column.places[firsts], strict=True)
        if suffix and spelled(suffix, units)
    }
    if not labels:
        return column
    cells = column.cells.str.replace(rf"(\d)\s*({'|'.join(labels)})$", "$1")
    return replace(column, cells=cells, labels=column.labels | labels)


def check_labels(column: LogColumn, option: str, given: str, units: Units) -> bool:
    """Refuse a column that is labelled with another unit than `given`. Return whether a label confirms it."""
    confirmed = False
    for label, line in column.labels.items():
        if (named := named_in(label, units)) and given not in named:
            fix = f"Set `{option}: {named[0]}`, or correct the label"
            problem = f"{label!r} says {named[0]}, but `{option}` is {given}. {fix}"
            raise InputError(problem, column.path, line, column.name)
        confirmed |= bool(named)
    return confirmed


def unit_of(column: LogColumn, given: str | None, stated: str, wanted: str) -> str:
    """A column's unit: the one `given`, else the one that its labels name, else the `wanted` one.

    A speed's unit is never assumed, nor is it where the file has `stated` one that is unknown.
    """
    units = units_like(wanted)
    if given is None:
        unit = labelled_unit(column, units)
    elif not (unit := spelled(given, units)):
        raise InputError(unknown("unit", given, units), place=("unit",))
    if unit is None and (units is SPEED or (wanted and stated.strip(" -[]"))):
        said = f"gives {column.name} in {stated!r}" if stated else f"does not say what unit {column.name} is in"
        raise InputError(
            f"this field is required, since the log {said}. Give one of: {', '.join(units)}", place=("unit",)
        )
    check_labels(column, "unit", unit := unit or wanted or "1", units)
    return unit


def convert(values: Floats, unit: str, wanted: str) -> Floats:
    units = units_like(wanted)
    have, want = units[unit], units[wanted or "1"]
    return values if have is want else (values - have.zero) * (have.size / want.size) + want.zero
