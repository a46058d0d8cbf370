"""A model's state: named floats that Python and the compiled kernel read and write in the same memory."""

import ctypes
from dataclasses import dataclass
from math import isnan
from typing import Any, TypeVar, cast

from sim.conditions import Column, Kind

Model = TypeVar("Model")

UNITS = {"kph": "km/h", "mps2": "m/s²", "m": "m", "s": "s", "c": "°C", "ppm": "ppm", "bpm": "bpm", "deg": "°"}


@dataclass(frozen=True)
class Quantity:
    """A field that sensors can read and, unless it is a list, a column of the truth table."""

    meaning: str
    initial: float
    kind: Kind
    decimals: int = 0
    choices: tuple[str, ...] = ()
    ordered: bool = False

    def column(self, name: str) -> Column:
        """Only a quantity that begins as NONE may ever be missing."""
        unit = UNITS.get(name.rpartition("_")[2], "")
        return Column(name, self.kind, self.choices, self.ordered, unit, nullable=isnan(self.initial))


def truth(
    meaning: str, initial: float = 0.0, *, decimals: int = 0, of: tuple[str, ...] = (), ordered: bool = False
) -> Any:
    """Record this field, rounded to `decimals`. It is an enum `of` some names, or a boolean if it begins as one."""
    kind: Kind = "enum" if of else "boolean" if isinstance(initial, bool) else "number"
    return Quantity(meaning, initial, kind, decimals, of, ordered)


def listed(meaning: str) -> Any:
    """A list, held as its code in the pool. Only Python changes it: see `Live.entries`."""
    return Quantity(meaning, 0.0, "list")


def state(declared: type[Model]) -> type[Model]:
    """Turn a class of floats with initial values into a C structure. Booleans and enums are floats too."""
    initial = {name: getattr(declared, name) for name in declared.__annotations__}
    members: dict[str, Any] = {
        "_fields_": [(name, ctypes.c_double) for name in initial],
        "__slots__": (),
        "initial": initial,
    }
    members |= {"__doc__": declared.__doc__, "__module__": declared.__module__}
    return cast(type[Model], type(declared.__name__, (ctypes.Structure,), members))


@state
class Time:
    now_ms: float = 0.0
    tick_s: float = 0.1
    elapsed_s: float = 0.0
    """Since the last tick, so 0 at the first."""
    start_hour: float = 0.0
    """The local time of day at which the episode begins."""
    key: float = 0.0
    """The episode's key to its random streams."""
