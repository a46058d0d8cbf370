"""The units of a log, and the check that the log itself names no other."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from sim.errors import InputError, unknown
from sim.scenario.speed_log.table import Column

UNITS = {"m/s": 1.0, "km/h": 1 / 3.6, "kph": 1 / 3.6, "kmh": 1 / 3.6, "mph": 0.44704}  # in m/s
TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0, "d": 86400.0}  # in s

# How headers spell units. Knots and ft/s are here only so that they are refused.
SPEED_SPELLINGS = {
    "m/s": r"m[/_ ]?s(ec)?|mps|met(er|re)s?(/|.per.)s\w*",
    "km/h": r"km[/_ p]?hr?|kph|kilomet(er|re)s?(/|.per.)h\w*",
    "mph": r"mph|mi(les)?(/|.per.)h\w*",
    "knots": r"knots?|kts?|kn",
    "ft/s": r"ft/s",
}
TIME_SPELLINGS = {
    "s": r"s|secs?|seconds?",
    "ms": r"ms|msecs?|millis(econds?)?",
    "us": r"[uµμ]s|usecs?|micros(econds?)?",
    "ns": r"ns|nsecs?|nanos(econds?)?",
    "min": r"mins?|minutes?",
    "h": r"h|hrs?|hours?",
}


def choose(option: str, value: str, valid: Collection[str]) -> str:
    """Return the entry of `valid` that `value` spells in any letter case."""
    if (chosen := value.strip().lower()) not in valid:
        raise InputError(unknown(option, value, valid), field=option)
    return chosen


def without_units(column: Column, spellings: Mapping[str, str]) -> Column:
    """Move the unit of cells such as `36 km/h` to the column's labels."""
    suffixes = column.cells.str.extract(r"^[\d\s.,+-]*\d\s*(\pL[\pL/ ]*)$")
    firsts = suffixes.arg_unique().head(20)
    labels = {
        suffix: line
        for suffix, line in zip(suffixes[firsts], column.lines[firsts], strict=True)
        if suffix and re.fullmatch("|".join(spellings.values()), suffix, re.IGNORECASE)
    }
    if not labels:
        return column
    cells = column.cells.str.replace(rf"(\d)\s*({'|'.join(labels)})$", "$1")
    return replace(column, cells=cells, labels=column.labels | labels)


def check_labels(column: Column, option: str, given: str, units: Mapping[str, float]) -> bool:
    """Refuse a column that is labelled with another unit than `given`. Return whether a label confirms it."""
    confirmed = False
    for label, line in column.labels.items():
        named = _units_named(label, SPEED_SPELLINGS if units is UNITS else TIME_SPELLINGS)
        if named and units[given] not in map(units.get, named):
            fix = f"Set `{option}: {named[0]}`" if named[0] in units else f"Convert the column to {given}"
            problem = f"{label!r} says {named[0]}, but `{option}` is {given}. {fix}, or correct the label"
            raise InputError(problem, column.path, line, column.name)
        confirmed |= bool(named)
    return confirmed


def _units_named(label: str, spellings: Mapping[str, str]) -> list[str]:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label)  # cycMps
    return [
        unit
        for unit, spelling in spellings.items()
        if re.search(rf"(?<![a-zµμ/])({spelling})(?![a-z/])", words, re.IGNORECASE)
    ]
