"""Text to a condition, checked against the columns that it may name.

either  = all {"or" all}
all     = negated {"and" negated}
negated = "not" negated | ("(" either ")" | NAME OPERATOR LITERAL) ["for" DURATION]
"""

import math
import re
from collections.abc import Callable, Mapping

from sim.conditions.tree import OPERATORS, All, Column, Compare, Condition, Either, Not, Sustained
from sim.errors import InputError, unknown
from sim.files.durations import parse_duration

LONGEST_CONDITION = 4000
DEEPEST_NESTING = 30

_TOKEN = re.compile(r"[()]|[<>=!&|]+|[^\s()<>=!&|]+")
_AFTER_DURATION = ("and", "or", ")", "")


def parse_condition(text: str, columns: Mapping[str, Column], parameters: Mapping[str, object] = {}) -> Condition:
    """Parse `text`, in which `$name` stands for one of `parameters`."""
    if len(text) > LONGEST_CONDITION:
        raise InputError(f"the condition is longer than the limit of {LONGEST_CONDITION} characters")
    parser = _Parser([_fill(token, parameters) for token in _TOKEN.findall(text)], columns)
    condition = parser.either(depth=0)
    parser.expect("", "'and', 'or', 'for' or the end")
    return condition


def _fill(token: str, parameters: Mapping[str, object]) -> str:
    if not token.startswith("$"):
        return token
    if token[1:] not in parameters:
        raise InputError(unknown("parameter", token[1:], parameters))
    return str(parameters[token[1:]])


class _Parser:
    def __init__(self, tokens: list[str], columns: Mapping[str, Column]) -> None:
        self._tokens = tokens[::-1]
        self._columns = columns

    def _peek(self) -> str:
        return self._tokens[-1].lower() if self._tokens else ""

    def _take(self) -> str:
        return self._tokens.pop() if self._tokens else ""

    def _accept(self, word: str) -> bool:
        found = self._peek() == word
        if found:
            self._take()
        return found

    def expect(self, word: str, wanted: str) -> None:
        if not self._accept(word):
            raise _expected(wanted, self._take())

    def either(self, depth: int) -> Condition:
        return self._join("or", Either, lambda: self._join("and", All, lambda: self._negated(depth)))

    def _join(self, word: str, join: type[All | Either], part: Callable[[], Condition]) -> Condition:
        parts = [part()]
        while self._accept(word):
            parts.append(part())
        return parts[0] if len(parts) == 1 else join(tuple(parts))

    def _negated(self, depth: int) -> Condition:
        if depth > DEEPEST_NESTING:
            raise InputError(f"the condition is nested deeper than the limit of {DEEPEST_NESTING} levels")
        if self._accept("not"):
            return Not((self._negated(depth + 1),))
        if self._accept("("):
            condition = self.either(depth + 1)
            self.expect(")", "')'")
        else:
            condition = self._comparison()
        if not self._accept("for"):
            return condition
        words = []
        while self._peek() not in _AFTER_DURATION:
            words.append(self._take())
        return Sustained(condition, parse_duration(" ".join(words)))

    def _comparison(self) -> Condition:
        name = self._take()
        column, of_length = self._column(name)
        operator = self._take()
        if operator not in OPERATORS:
            raise _expected(f"one of {' '.join(OPERATORS)} after {name}", operator)
        literal = self._take()
        if not column.discrete:
            return Compare(column.name, operator, _number(literal, name), of_length)
        choices = column.choices or ("false", "true")
        literal = literal.strip("'\"")
        literal = literal if literal in choices else literal.lower()
        if literal not in choices:
            raise InputError(unknown(f"value of {name}", literal, choices))
        comparison = Compare(column.name, operator, choices.index(literal))
        if operator in ("==", "!="):
            return comparison
        if not column.ordered or literal == "unknown":
            raise InputError(f"{literal!r} of {name} is not a level, so it has no order; use == or !=")
        if "unknown" in choices:
            return All((comparison, Compare(column.name, "!=", choices.index("unknown"))))
        return comparison

    def _column(self, name: str) -> tuple[Column, bool]:
        column = self._columns.get(name) or self._columns.get(name.removesuffix(".length"))
        if column is None:
            if not name[:1].isalpha():
                raise _expected("a name such as get_vehicle_speed.value", name)
            if name.startswith("truth.") and not any(known.startswith("truth.") for known in self._columns):
                raise InputError(f"{name} cannot be named here: a policy sees only what the Context tools report")
            raise InputError(unknown("name", name, self._columns))
        of_length = name != column.name
        if column.kind == "list" and not of_length:
            raise InputError(f"{name} is a list; compare {name}.length")
        if column.kind != "list" and (of_length or not column.scalar):
            raise InputError(f"{name} cannot be compared: {column.name} is of type {column.kind}")
        return column, of_length


def _number(literal: str, name: str) -> float:
    try:
        if math.isfinite(number := float(literal)):
            return number
    except ValueError:
        pass
    spelling = ", written with a decimal point and no comma" if "," in literal else ""
    raise _expected(f"a number to compare {name} with{spelling}", literal)


def _expected(wanted: str, token: str) -> InputError:
    return InputError(f"expected {wanted}, got {repr(token) if token else 'the end of the condition'}")
