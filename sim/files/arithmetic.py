"""Arithmetic on numbers, durations and parameters, such as `$limit + 10s` or `2 * ($speed - 5)`."""

import re
from collections.abc import Mapping
from fractions import Fraction
from math import isfinite
from typing import Any, NamedTuple

from sim.errors import InputError, unknown
from sim.files.durations import format_duration, parse_duration

MOST_TERMS = 100
LARGEST = 1e100

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(rf"{_NUMBER}(?![\w.]|\s+[^\W\d])|(?:[\d.]+\s*[^\W\d_]+\s*)+|\$?\w[\w.]*|\S")


class Quantity(NamedTuple):
    amount: Fraction
    """Exact, so that 0.6 + 0.1 is the 0.7 that a sensor reports."""
    time: int = 0
    """The power of milliseconds: 0 for a number, and 1 for a duration."""

    def as_written(self) -> int | float | str:
        if self.time not in (0, 1) or (self.time and self.amount < 0):
            raise InputError("the result is neither a number nor a duration from 0")
        if self.time:
            return format_duration(round(self.amount))
        return int(self.amount) if self.amount.denominator == 1 else float(self.amount)


def terms_of(text: str) -> list[str]:
    return _TOKEN.findall(text)


def calculate(text: str, parameters: Mapping[str, Any], names: Mapping[str, int] = {}) -> Quantity:
    """The value of `text`, which has `+ - * /` and brackets. `names` are further words that stand for numbers."""
    terms = terms_of(text)[::-1]
    if len(terms) > MOST_TERMS:
        raise InputError(f"the arithmetic has more than the limit of {MOST_TERMS} terms")

    def take(*signs: str) -> str | None:
        return terms.pop() if terms and terms[-1] in signs else None

    def total() -> Quantity:
        left = product()
        while sign := take("+", "-"):
            if (right := product()).time != left.time:
                raise InputError(f"{text!r} adds a number to a duration; give each its unit")
            left = Quantity(left.amount + (right.amount if sign == "+" else -right.amount), left.time)
        return left

    def product() -> Quantity:
        left = factor()
        while sign := take("*", "/"):
            right, power = factor(), 1 if sign == "*" else -1
            if sign == "/" and not right.amount:
                raise InputError(f"{text!r} divides by zero")
            left = Quantity(left.amount * right.amount**power, left.time + power * right.time)
        return left

    def factor() -> Quantity:
        if sign := take("+", "-"):
            inner = factor()
            return inner if sign == "+" else Quantity(-inner.amount, inner.time)
        if take("("):
            inner = total()
            if not take(")"):
                raise InputError(f"expected ')' in {text!r}")
            return inner
        if not terms:
            raise InputError(f"expected a number or a duration at the end of {text!r}")
        if (term := terms.pop()).startswith("$"):
            if term[1:] not in parameters:
                raise InputError(unknown("parameter", term[1:], parameters))
            return _quantity(parameters[term[1:]])
        return _quantity(names.get(term, term))

    result = total()
    if terms:
        raise InputError(f"expected one of + - * / in {text!r}, got {terms[-1]!r}")
    if abs(result.amount) > LARGEST:
        raise InputError(f"{text!r} is larger than the limit of {LARGEST}")
    return result


def _quantity(value: Any) -> Quantity:
    try:
        if isfinite(number := float(str(value))):
            return Quantity(Fraction(str(number)))
    except ValueError:
        if str(value)[:1].isdigit() or str(value).startswith("."):
            return Quantity(Fraction(parse_duration(value)), time=1)
    raise InputError(f"expected a number or a duration, got {value!r}")
