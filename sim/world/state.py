"""The compiled side of a model: named floats in memory that Python shares, and the sums and noise that all use."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan, log, nan, sqrt
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from sim.conditions import Column, Kind
from sim.errors import InputError
from sim.runtime.compiler import compiled
from sim.runtime.randomness import normal_at

Declared = TypeVar("Declared")

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Positions = NDArray[np.uint64]
"""Unsigned, so that the compiler need not allow for an index from the end."""
Trace = NDArray[np.float64]
"""Two rows: seconds, and speeds in m/s."""

UNITS = {"kph": "km/h", "mps2": "m/s²", "m": "m", "s": "s", "c": "°C", "ppm": "ppm", "bpm": "bpm", "deg": "°"}
"""By the last word of a name."""


@dataclass(frozen=True)
class Quantity:
    """A field that sensors can read and, unless it is a list or an estimate, a column of the truth table."""

    meaning: str
    initial: float
    kind: Kind
    decimals: int = 0
    choices: tuple[str, ...] = ()
    ordered: bool = False
    unit: str = ""
    is_estimate: bool = False

    @property
    def is_recorded(self) -> bool:
        return self.kind != "list" and not self.is_estimate

    def column(self, name: str) -> Column:
        """Only a quantity that begins as NONE may ever be missing."""
        unit = self.unit or UNITS.get(name.rpartition("_")[2], "")
        return Column(name, self.kind, self.choices, self.ordered, unit, nullable=isnan(self.initial))


def truth(
    meaning: str,
    initial: float | str | None = 0.0,
    *,
    decimals: int = 0,
    of: Sequence[str] = (),
    ordered: bool = False,
    unit: str = "",
) -> Any:
    """Declare a true quantity, which is recorded rounded to `decimals`.

    It is an enum `of` some names, or a boolean if it begins as one. A number that begins as None may be missing.
    """
    kind: Kind = "enum" if of else "boolean" if isinstance(initial, bool) else "number"
    if isinstance(initial, str):
        if initial not in of:
            raise InputError(f"{initial!r} is not among the names that `of` gives")
        initial = of.index(initial)
    return Quantity(meaning, nan if initial is None else initial, kind, decimals, tuple(of), ordered, unit)


def listed(meaning: str) -> Any:
    """A list, held as its code in the pool. Only Python changes it: see `World.entries`."""
    return Quantity(meaning, 0.0, "list")


def estimated(meaning: str, *, decimals: int = 0, is_list: bool = False) -> Any:
    """What a sensor makes of a true quantity. A field NAME_noise beside it gets that sensor's `noise` setting."""
    return Quantity(meaning, 0.0, "list" if is_list else "number", decimals, is_estimate=True)


def state(declared: type[Declared]) -> type[Declared]:
    """Turn a class of floats with initial values into a C structure. Booleans and enums are floats too."""
    initial = {name: getattr(declared, name) for name in declared.__annotations__}
    members: dict[str, Any] = {
        "_fields_": [(name, ctypes.c_double) for name in initial],
        "__slots__": (),
        "initial": initial,
    }
    members |= {"__doc__": declared.__doc__, "__module__": declared.__module__}
    return cast(type[Declared], type(declared.__name__, (ctypes.Structure,), members))


@state
class Time:
    now_ms: float = 0.0
    tick_s: float = 0.1
    elapsed_s: float = 0.0
    """Since the last tick, so 0 at the first."""
    beat: float = False
    """This is the first tick of a beat."""
    beats: float = -1.0
    start_hour: float = 0.0
    """The local time of day at which the episode begins."""
    key: float = 0.0
    """The episode's key to its random streams."""


BEAT_S = 0.1
"""What is random in driving is drawn once a beat, so that a shorter tick meets the same drive."""
KPH = 3.6
"""km/h in one m/s."""
NONE = nan
"""The value of something that is not there. Every comparison with it is false."""


@compiled
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@compiled
def approach(value: float, target: float, time_constant_s: float, elapsed_s: float) -> float:
    """A first-order lag, stable however long the step."""
    return value + (target - value) * elapsed_s / (time_constant_s + elapsed_s)


# Noise in the kernel is a hash of the episode's key, the stream's key and a count, such as the time.
# With no generator to advance, nothing else that happens can shift a draw.


@compiled
def _bits(key: float, stream: int, count: float) -> np.uint64:
    """SplitMix64."""
    bits = (np.uint64(key) ^ np.uint64(stream)) + np.uint64(np.int64(count)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@compiled
def uniform(key: float, stream: int, count: float) -> float:
    """Between 0 and 1, and never either."""
    return (float(np.int64(_bits(key, stream, count) >> np.uint64(12))) + 0.5) / 2.0**52


_BINS, _TAIL_BINS = 1024, 8
_QUANTILES = np.array([normal_at(min(max(edge, 1), _BINS - 1) / _BINS) for edge in range(_BINS + 1)])


@compiled
def normal(key: float, stream: int, count: float) -> float:
    """Mean 0 and deviation 1, out to 8.3. The middle comes from a table, and the tails from Hastings's formula."""
    drawn = uniform(key, stream, count)
    edge = int(drawn * _BINS)
    if _TAIL_BINS <= edge < _BINS - _TAIL_BINS:
        return float(_QUANTILES[edge] + (drawn * _BINS - edge) * (_QUANTILES[edge + 1] - _QUANTILES[edge]))
    root = sqrt(-2 * log(min(drawn, 1 - drawn)))
    above = 2.515517 + root * (0.802853 + root * 0.010328)
    size = root - above / (1 + root * (1.432788 + root * (0.189269 + root * 0.001308)))
    return size if drawn > 0.5 else -size
