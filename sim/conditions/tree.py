"""Parsed conditions, and the typed columns that they name.

Conditions combine with `&`, `|` and `^`, so one tree judges an instant or whole columns alike.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf, nan
from typing import Any, Literal, Protocol

Kind = Literal["number", "integer", "boolean", "enum", "text", "list", "object"]

MISSING = nan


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


OPERATORS: dict[str, Callable[[Any, float], Any]] = {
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
        """Whether `condition.inner` holds, and has held for `condition.for_ms`."""


class Condition:
    def holds(self, facts: Facts) -> Any:
        raise NotImplementedError

    def walk(self) -> Iterator["Condition"]:
        """This condition and all that are inside it."""
        yield self

    def replacing(self, leaf: Callable[[Any], "Condition"]) -> "Condition":
        """The same joins over other leaves. Comparisons are leaves, and so is a `for` with all that is inside it."""
        return leaf(self)

    def comparisons(self) -> list["Compare"]:
        return [node for node in self.walk() if isinstance(node, Compare)]


@dataclass(frozen=True)
class Compare(Condition):
    name: str
    operator: str
    number: float
    of_length: bool = False

    def holds(self, facts: Facts) -> Any:
        value = facts.length(self.name) if self.of_length else facts.value(self.name)
        return OPERATORS[self.operator](value, self.number)


@dataclass(frozen=True)
class _Joined(Condition):
    parts: tuple[Condition, ...]

    def walk(self) -> Iterator[Condition]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def replacing(self, leaf: Callable[[Any], Condition]) -> Condition:
        return type(self)(tuple(part.replacing(leaf) for part in self.parts))


# A join stops early for one instant. Columns are never `False` or `True`, so there every `for` sees every block.
class All(_Joined):
    def holds(self, facts: Facts) -> Any:
        result = True
        for part in self.parts:
            if (result := result & part.holds(facts)) is False:
                break
        return result


class Either(_Joined):
    def holds(self, facts: Facts) -> Any:
        result = False
        for part in self.parts:
            if (result := result | part.holds(facts)) is True:
                break
        return result


class Not(_Joined):
    def holds(self, facts: Facts) -> Any:
        return self.parts[0].holds(facts) ^ True


@dataclass(frozen=True, eq=False)
class Sustained(Condition):
    """`inner for 3s`. Compared by identity, so that facts can keep a timer for each."""

    inner: Condition
    for_ms: int

    def holds(self, facts: Facts) -> Any:
        return facts.sustained(self)

    def walk(self) -> Iterator[Condition]:
        yield self
        yield from self.inner.walk()


class Timer:
    """What `for` means: it holds from `for_ms` after its condition last became true, until that is false again."""

    def __init__(self, for_ms: int) -> None:
        self.for_ms = for_ms
        self.due_ms = inf
        """From when it holds, unless its condition changes."""

    def update(self, t_ms: int, holds: bool) -> float:
        """Tell it what its condition is from `t_ms` on. Gives `due_ms`."""
        self.due_ms = min(self.due_ms, t_ms + self.for_ms) if holds else inf
        return self.due_ms
