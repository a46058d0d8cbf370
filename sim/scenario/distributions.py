"""Values that vary: a scenario's parameters, and what a repeating step draws each time."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import exp, inf, log, log1p, nextafter, sqrt
from statistics import NormalDist
from typing import Any

from pydantic import Field

from sim.errors import InputError, inside
from sim.files.documents import Document
from sim.files.durations import format_duration, parse_duration
from sim.files.validation import Strict, exactly_one, validate
from sim.runtime.randomness import exponential_at, quantile_of

KINDS = ("uniform", "integers", "exponential", "normal", "lognormal", "each")
_BELLS = ("normal", "lognormal")
CHECKED_DEVIATIONS = 4
"""How far into its tails a file is checked, where a distribution has no bounds."""
MOST_CHOICES = 10_000
_QUOTED_NUMBER = re.compile(r"-?[\d.]*[1-9][\d.]*")


class DistributionEntry(Strict):
    uniform: list[Any] | None = Field(None, min_length=2, max_length=2)
    """Anywhere between two numbers, or two durations."""
    integers: list[int] | None = Field(None, min_length=2, max_length=2)
    """A whole number from the first to the second."""
    exponential: Any = None
    """With this mean, a number or a duration. As a period it gives events that come at random."""
    normal: list[Any] | None = Field(None, min_length=2, max_length=2)
    """With this mean and standard deviation, both numbers or both durations."""
    lognormal: list[Any] | None = Field(None, min_length=2, max_length=2)
    """Above 0 and skewed to the right, with this mean and standard deviation of the value itself."""
    within: list[Any] | None = Field(None, min_length=2, max_length=2)
    """Cuts off the tails of `normal` or `lognormal` at these bounds."""
    each: list[Any] | None = Field(None, min_length=1, max_length=MOST_CHOICES)
    """A sweep goes round these values; a step picks one at random."""
    default: Any = None
    """What `run` takes. Otherwise that is the middle, the mean or the first."""


@dataclass(frozen=True)
class Distribution:
    kind: str
    values: tuple[Any, ...]
    """Those of `each`; otherwise the bounds, or the mean and any deviation. Durations are in milliseconds."""
    of_durations: bool
    given_default: Any
    within: tuple[float, float] = (-inf, inf)

    @classmethod
    def read(cls, data: Any) -> "Distribution":
        entry = validate(DistributionEntry, data)
        kind = exactly_one(entry, "kind of draw", KINDS)
        if entry.within and kind not in _BELLS:
            raise InputError("only `normal` and `lognormal` have tails to cut off", place=("within",))
        values = [entry.exponential] if kind == "exponential" else getattr(entry, kind)
        if kind == "each":
            return cls(kind, tuple(values), False, entry.default)
        of_durations = any(isinstance(value, str) for value in values)
        with inside(kind):
            values = _numbers(values, of_durations, ordered=kind not in _BELLS)
            if kind in ("exponential", "lognormal") and values[0] <= 0:
                raise InputError("expected a mean above 0")
            if kind in _BELLS and values[1] <= 0:
                raise InputError("expected a mean, and then a standard deviation above 0")
        if kind not in _BELLS:
            return cls(kind, values, of_durations, entry.default)
        with inside("within"):
            low, high = _numbers(entry.within, of_durations) if entry.within else (1 if of_durations else -inf, inf)
            distribution = cls(kind, values, of_durations, entry.default, (low, high))
            if distribution._kept[1] - distribution._kept[0] < 1e-6:
                raise InputError("next to nothing of the distribution lies between these bounds")
        return distribution

    @classmethod
    def each(cls, values: Iterable[Any]) -> "Distribution":
        return cls("each", tuple(values), False, None)

    @property
    def mean(self) -> float:
        """Where tails are cut off, it is that of the whole, as far as the bounds allow."""
        if self.kind in _BELLS:
            return float(min(max(self.values[0], self.within[0]), self.within[1]))
        return float(self.values[0] + self.values[-1]) / 2

    @property
    def default(self) -> Any:
        if self.given_default is not None:
            return self.given_default
        return self.values[0] if self.kind == "each" else self.written(self.mean)

    @property
    def bounded(self) -> bool:
        return self.kind not in _BELLS or self.within[1] < inf

    def span(self, deviations: float) -> tuple[float, float]:
        """Its bounds or, for a bell or an exponential, what is as rare as so many standard deviations."""
        if self.kind in ("uniform", "integers"):
            return self.values[0], self.values[1]
        return self.number_at(quantile_of(-deviations)), self.number_at(quantile_of(deviations))

    def extremes(self) -> Iterable[Any]:
        """The values to try when a file is checked."""
        if self.kind in _BELLS:
            return map(self.written, self.within if self.bounded else self.span(CHECKED_DEVIATIONS))
        return self.values if self.kind == "each" else map(self.written, self.values)

    @property
    def varies(self) -> bool:
        return self.kind not in ("uniform", "integers") or self.values[0] != self.values[-1]

    @cached_property
    def _bell(self) -> NormalDist:
        """Of the value or, if that is lognormal, of its logarithm."""
        mean, deviation = self.values
        if self.kind == "normal":
            return NormalDist(mean, deviation)
        variance = log1p((deviation / mean) ** 2)
        return NormalDist(log(mean) - variance / 2, sqrt(variance))

    @cached_property
    def _kept(self) -> list[float]:
        """The quantiles of the whole bell at which its tails are cut off."""
        return [self._bell.cdf(it if self.kind == "normal" else log(it) if it > 0 else -inf) for it in self.within]

    def number_at(self, quantile: float) -> float:
        low, high = self.values[0], self.values[-1]
        if self.kind == "exponential":
            return exponential_at(quantile, low)
        if self.kind in _BELLS:
            first, last = self._kept
            number = self._bell.inv_cdf(min(first + quantile * (last - first), nextafter(1, 0)))
            return number if self.kind == "normal" else exp(number)
        return float(low + (int(quantile * (high - low + 1)) if self.kind == "integers" else quantile * (high - low)))

    def at(self, quantile: float) -> Any:
        """A value as it would be written in the file."""
        if self.kind == "each":
            return self.values[int(quantile * len(self.values))]
        return self.written(self.number_at(quantile))

    def written(self, number: float) -> Any:
        """A number as it would be written in the file. Five digits read well, and must not round past a bound."""
        if self.of_durations:
            return format_duration(round(number))
        if self.kind == "integers":
            return round(number)
        low, high = self.values if self.kind == "uniform" else self.within
        return min(max(float(f"{number:.5g}"), low), high)


def _numbers(values: list[Any], of_durations: bool, ordered: bool = True) -> tuple[Any, ...]:
    if of_durations:
        if any(isinstance(value, str) and _QUOTED_NUMBER.fullmatch(value) for value in values):
            raise InputError(f"expected numbers with no quotes, or durations with a unit; got {values}")
        values = [parse_duration(value) for value in values]
    if not all(type(value) in (int, float) and abs(value) < 1e15 for value in values):
        raise InputError(f"expected numbers or durations, got {values}")
    if ordered and values[0] > values[-1]:
        raise InputError("expected the lower bound first")
    return tuple(values)


def as_range(given: Any) -> Any:
    """A range as a file would hold it, from `0.4..0.8`, `1s..3s`, `mid,high`, a list, or a file's own form."""
    if isinstance(given, str):
        low, dots, high = given.partition("..")
        if given.lstrip()[:1] in ("{", "["):
            given = Document.parse(given).data
        elif dots:
            given = {"uniform": [Document.scalar(low), Document.scalar(high)]}
        elif "," in given:
            given = [Document.scalar(it) for it in given.split(",")]
    if isinstance(given, list):
        return {"each": given}
    if not isinstance(given, dict):
        raise InputError(f"expected a range such as 0.4..0.8 or 1s..3s, or a list such as mid,high; got {given!r}")
    return given


def read_range(name: str, given: Any) -> Distribution:
    """The range of a setting. A fault names the setting."""
    try:
        return Distribution.read(as_range(given))
    except InputError as error:
        raise InputError(error.problem, field=name) from None


def is_draw(data: Any) -> bool:
    return isinstance(data, dict) and not data.keys().isdisjoint(KINDS)
