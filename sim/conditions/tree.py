"""Parsed conditions, and the typed columns that they name.

Conditions combine with `&`, `|` and `^`, so one tree judges an instant or whole columns alike.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from math import nan
from typing import Any, Literal, Protocol

from sim.files.durations import format_duration
from sim.runtime.compiler import compiled

Kind = Literal["number", "integer", "boolean", "enum", "text", "list", "object"]

MISSING = nan
LIST_CODES_APART = 2.0**24
"""A list travels as a float: a multiple of this, plus its length."""


@compiled
def length_of(code: float) -> float:
    return code % LIST_CODES_APART


@dataclass(frozen=True)
class Column:
    """A field of a tool, or a true quantity."""

    name: str
    kind: Kind
    choices: tuple[str, ...] = ()
    ordered: bool = False
    """Whether the choices are levels, which `<` and `>` can compare."""
    unit: str = ""
    nullable: bool = True

    @property
    def scalar(self) -> bool:
        """Whether a value fits in a float. Texts, lists and objects do not."""
        return self.kind not in ("text", "list", "object")

    @property
    def discrete(self) -> bool:
        return self.kind in ("boolean", "enum")

    def code(self, value: Any) -> float:
        """A scalar value as a float: an enum is its index, and None is MISSING."""
        if value is None:
            return MISSING
        return float(self.choices.index(value) if self.choices else value)

    def value(self, code: float) -> Any:
        """The scalar value that `code`, which is not MISSING, stands for."""
        if self.kind == "number":
            return code
        if self.kind == "enum":
            return self.choices[int(code)]
        return bool(code) if self.kind == "boolean" else int(code)


OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": lambda value, number: (value < number) | (value > number),  # false for a missing value, as the others are
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Facts(Protocol):
    """What a condition is judged on. Answers are floats and bools, or arrays of them."""

    def value(self, name: str, /) -> Any:
        """The coded value of a column."""

    def length(self, name: str, /) -> Any:
        """The number of entries in a list column."""

    def sustained(self, condition: "Sustained", /) -> Any:
        """Whether the count of its timer has reached `condition.for_ms`."""


class Condition:
    """`str` of one gives a text that parses to the same."""

    def holds(self, facts: Facts) -> Any:
        raise NotImplementedError

    def walk(self) -> Iterator["Condition"]:
        """This condition and all that are inside it."""
        yield self

    def leaves(self) -> Iterator["Condition"]:
        """What its joins join: comparisons, and each `for` with all that is inside it."""
        yield self

    def comparisons(self) -> list["Compare"]:
        return [node for node in self.walk() if isinstance(node, Compare)]

    def names(self) -> set[str]:
        """The columns that it reads."""
        return {name for it in self.comparisons() for name in (it.name, it.other) if name}


@dataclass(frozen=True)
class Compare(Condition):
    """`name` against `number` or, with an `other` column, against `scale * other + number`."""

    name: str
    operator: str
    number: float
    of_length: bool = False
    other: str | None = None
    scale: float = 1.0
    other_of_length: bool = False
    choices: tuple[str, ...] = field(default=(), compare=False)
    """Of an enum or a boolean."""

    def holds(self, facts: Facts) -> Any:
        return OPERATORS[self.operator](*self.sides(facts))

    def sides(self, facts: Facts) -> tuple[Any, Any]:
        value = facts.length(self.name) if self.of_length else facts.value(self.name)
        if self.other is None:
            return value, self.number
        other = facts.length(self.other) if self.other_of_length else facts.value(self.other)
        return value, self.scale * other + self.number

    def __str__(self) -> str:
        if self.other:
            right = "" if self.scale == 1 else f"{_written(self.scale)} * "
            right += self.other + ".length" * self.other_of_length
            right += f" {'+' if self.number > 0 else '-'} {_written(abs(self.number))}" if self.number else ""
        else:
            right = self.choices[int(self.number)] if self.choices else _written(self.number)
        return f"{self.name}{'.length' * self.of_length} {self.operator} {right}"


def _written(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


@dataclass(frozen=True)
class _Joined(Condition):
    parts: tuple[Condition, ...]

    def walk(self) -> Iterator[Condition]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def leaves(self) -> Iterator[Condition]:
        for part in self.parts:
            yield from part.leaves()


def _bracketed(part: Condition) -> str:
    return str(part) if isinstance(part, Compare) else f"({part})"


# A join stops early for one instant. Columns are never `False` or `True`, so there every `for` sees every block.
class All(_Joined):
    def holds(self, facts: Facts) -> Any:
        result = True
        for part in self.parts:
            if (result := result & part.holds(facts)) is False:
                break
        return result

    def __str__(self) -> str:
        return " and ".join(map(_bracketed, self.parts))


class Either(_Joined):
    def holds(self, facts: Facts) -> Any:
        result = False
        for part in self.parts:
            if (result := result | part.holds(facts)) is True:
                break
        return result

    def __str__(self) -> str:
        return " or ".join(map(_bracketed, self.parts))


class Not(_Joined):
    def holds(self, facts: Facts) -> Any:
        return self.parts[0].holds(facts) ^ True

    def __str__(self) -> str:
        return f"not {_bracketed(self.parts[0])}"


@dataclass(frozen=True, eq=False)
class Sustained(Condition):
    """`inner for 10s [in 30s [reset after 2s]]`. Compared by identity, so that facts can keep a timer for each."""

    inner: Condition
    for_ms: int
    window_ms: int | None = None
    reset_ms: int | None = None

    def holds(self, facts: Facts) -> Any:
        return facts.sustained(self)

    def walk(self) -> Iterator[Condition]:
        yield self
        yield from self.inner.walk()

    @cached_property
    def counts(self) -> str:
        """What its timer counts: its text without the length."""
        return f"{_bracketed(self.inner)}{self._window}" if self.window_ms else str(self.inner)

    @property
    def _window(self) -> str:
        words = ((" in ", self.window_ms), (" reset after ", self.reset_ms))
        return "".join(word + format_duration(length_ms) for word, length_ms in words if length_ms)

    def __str__(self) -> str:
        return f"{_bracketed(self.inner)} for {format_duration(self.for_ms)}{self._window}"


@dataclass(frozen=True, eq=False)
class Latched(Sustained):
    """The memory of `inner until release`. It counts from when `inner` holds until `release` holds without it."""

    release: Condition = field(kw_only=True)

    def walk(self) -> Iterator[Condition]:
        yield from super().walk()
        yield from self.release.walk()

    @cached_property
    def counts(self) -> str:
        return str(self)

    def __str__(self) -> str:
        return f"{_bracketed(self.inner)} until {_bracketed(self.release)}"


class Until(Either):
    """`X until Y`: X, or the memory of it, which holds from a millisecond later."""

    @classmethod
    def of(cls, inner: Condition, release: Condition) -> "Until":
        return cls((inner, Latched(inner, 1, release=release)))

    def __str__(self) -> str:
        return str(self.parts[1])
