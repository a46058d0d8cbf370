"""Values that vary: a scenario's parameters, and what a repeating step draws each time."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from sim.errors import InputError, inside
from sim.files.durations import format_duration, parse_duration
from sim.files.validation import Strict, exactly_one, validate
from sim.runtime.randomness import exponential_at

KINDS = ("uniform", "integers", "exponential", "each")
MOST_CHOICES = 10_000
_QUOTED_NUMBER = re.compile(r"-?[\d.]*[1-9][\d.]*")


class DistributionEntry(Strict):
    uniform: list[Any] | None = Field(None, min_length=2, max_length=2)
    """Anywhere between two numbers, or two durations."""
    integers: list[int] | None = Field(None, min_length=2, max_length=2)
    """A whole number from the first to the second."""
    exponential: Any = None
    """With this mean, a number or a duration. As a period it gives events that come at random."""
    each: list[Any] | None = Field(None, min_length=1, max_length=MOST_CHOICES)
    """A sweep goes round these values; a step picks one at random."""
    default: Any = None
    """What `run` takes. Otherwise that is the middle, the mean or the first."""


@dataclass(frozen=True)
class Distribution:
    kind: str
    values: tuple[Any, ...]
    """Those of `each`; otherwise the bounds or the mean, in milliseconds if they are durations."""
    of_durations: bool
    given_default: Any

    @classmethod
    def read(cls, data: Any) -> "Distribution":
        entry = validate(DistributionEntry, data)
        kind = exactly_one(entry, "kind of draw", KINDS)
        values = [entry.exponential] if kind == "exponential" else getattr(entry, kind)
        of_durations = kind != "each" and any(isinstance(value, str) for value in values)
        with inside(kind):
            if of_durations:
                if any(isinstance(value, str) and _QUOTED_NUMBER.fullmatch(value) for value in values):
                    raise InputError(f"expected numbers with no quotes, or durations with a unit; got {values}")
                values = [parse_duration(value) for value in values]
            if kind != "each" and not all(type(value) in (int, float) and abs(value) < 1e15 for value in values):
                raise InputError(f"expected numbers or durations, got {values}")
            if kind != "each" and values[0] > values[-1]:
                raise InputError("expected the lower bound first")
            if kind == "exponential" and values[0] <= 0:
                raise InputError("expected a mean above 0")
        return cls(kind, tuple(values), of_durations, entry.default)

    @property
    def mean(self) -> float:
        return float(self.values[0] + self.values[-1]) / 2

    @property
    def default(self) -> Any:
        if self.given_default is not None:
            return self.given_default
        return self.values[0] if self.kind == "each" else self._written(self.mean)

    def extremes(self) -> Iterable[Any]:
        """The values to try when a file is checked."""
        return self.values if self.kind == "each" else map(self._written, self.values)

    @property
    def varies(self) -> bool:
        return self.kind in ("exponential", "each") or self.values[0] != self.values[-1]

    def number_at(self, quantile: float) -> float:
        low, high = self.values[0], self.values[-1]
        if self.kind == "exponential":
            return exponential_at(quantile, low)
        return float(low + (int(quantile * (high - low + 1)) if self.kind == "integers" else quantile * (high - low)))

    def at(self, quantile: float) -> Any:
        """A value as it would be written in the file."""
        if self.kind == "each":
            return self.values[int(quantile * len(self.values))]
        return self._written(self.number_at(quantile))

    def _written(self, number: float) -> Any:
        if self.of_durations:
            return format_duration(round(number))
        if self.kind == "integers":
            return round(number)
        # Five digits read well, and must not round past a bound.
        short = float(f"{number:.5g}")
        return short if self.kind == "exponential" else min(max(short, self.values[0]), self.values[1])


def is_draw(data: Any) -> bool:
    return isinstance(data, dict) and not data.keys().isdisjoint(KINDS)
