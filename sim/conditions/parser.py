"""Text to a condition, checked against the columns that it may name.

either  = all {"or" all}
all     = negated {"and" negated}
negated = "not" negated | ("(" either ")" | NAME OPERATOR VALUE) ["for" TIME ["in" TIME ["reset" "after" TIME]]]
          ["until" negated]

A VALUE or a TIME may be arithmetic, and a VALUE may hold one NAME.
"""

import math
import re
from collections.abc import Callable, Mapping
from itertools import islice

from sim.conditions.tree import OPERATORS, All, Column, Compare, Condition, Either, Not, Sustained, Until
from sim.errors import InputError, unknown
from sim.files.arithmetic import calculate, terms_of
from sim.files.durations import parse_duration

LONGEST_CONDITION = 4000
DEEPEST_NESTING = 30

_TOKEN = re.compile(r"[()]|[<>=!&|]+|[^\s()<>=!&|]+")
_AFTER_VALUE = ("and", "or", "for", "in", "reset", "until", "")
_ONE_WORD = re.compile(r"\$\w+|[-+]?[\w.,]+(?:(?<=\d[eE])[-+]\d+)?")
_ARITHMETIC = re.compile(r"[-+*/()]")


def parse_condition(text: str, columns: Mapping[str, Column], parameters: Mapping[str, object] = {}) -> Condition:
    """Parse `text`, in which `$name` stands for one of `parameters`."""
    if len(text) > LONGEST_CONDITION:
        raise InputError(f"the condition is longer than the limit of {LONGEST_CONDITION} characters")
    parser = _Parser(_TOKEN.findall(text), columns, parameters)
    condition = parser.either(depth=0)
    parser.expect("", "'and', 'or', 'for' or the end")
    if next(islice(condition.walk(), LONGEST_CONDITION, None), None):  # An `until` holds its condition twice.
        raise InputError(f"the condition has more than the limit of {LONGEST_CONDITION} parts")
    return condition


def _fill(token: str, parameters: Mapping[str, object]) -> str:
    if not token.startswith("$"):
        return token
    if token[1:] not in parameters:
        raise InputError(unknown("parameter", token[1:], parameters))
    return str(parameters[token[1:]])


class _Parser:
    def __init__(self, tokens: list[str], columns: Mapping[str, Column], parameters: Mapping[str, object]) -> None:
        self._tokens = tokens[::-1]
        self._columns, self._parameters = columns, parameters

    def _peek(self) -> str:
        return self._tokens[-1].lower() if self._tokens else ""

    def _take(self) -> str:
        return _fill(self._tokens.pop(), self._parameters) if self._tokens else ""

    def _accept(self, word: str) -> bool:
        found = self._peek() == word
        if found:
            self._tokens[-1:] = []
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
        if self._accept("for"):
            condition = self._sustained(condition)
        return Until.of(condition, self._negated(depth + 1)) if self._accept("until") else condition

    def _sustained(self, inner: Condition) -> Condition:
        for_ms = self._duration()
        if not self._accept("in"):
            return Sustained(inner, for_ms) if for_ms else inner
        window_ms, reset_ms = self._duration(), None
        if not 0 < for_ms <= window_ms:
            raise InputError("in `for A in B`, expected A above 0 and no longer than B")
        if self._accept("reset"):
            self.expect("after", "'after'")
            if not (reset_ms := self._duration()):
                raise InputError("expected a duration above 0 after `reset after`")
        return Sustained(inner, for_ms, window_ms, reset_ms)

    def _words(self) -> list[str]:
        """The tokens of a value, with their parameters still to be filled in."""
        words, depth = [], 0
        while (word := self._peek()) not in _AFTER_VALUE and word[0] not in "<>=!&|" and (depth or word != ")"):
            depth += (word == "(") - (word == ")")
            words.append(self._tokens.pop())
        return words

    def _duration(self) -> int:
        words = self._words()
        if _ARITHMETIC.search(text := " ".join(words)):
            return parse_duration(calculate(text, self._parameters).as_written())
        return parse_duration(" ".join(_fill(word, self._parameters) for word in words))

    def _comparison(self) -> Condition:
        name = self._take()
        column, of_length = self._column(name)
        operator = self._take()
        if operator not in OPERATORS:
            example = f", as in `{name} == true`" if column.kind == "boolean" else ""
            raise _expected(f"one of {' '.join(OPERATORS)} after {name}{example}", operator)
        if column.discrete:
            return self._of_choices(column, operator)
        words = self._words()
        plain = _fill(words[0], self._parameters) if words and _ONE_WORD.fullmatch(words[0]) else None
        if not words or (len(words) == 1 and plain is not None and not self._is_name(plain)):
            return Compare(column.name, operator, _number(plain or "", name), of_length)
        text = plain if plain and len(words) == 1 else " ".join(words)
        names = [term for term in terms_of(text) if term[0].isalpha()]
        if len(names) > 1:
            raise InputError(f"expected at most one name after {name} {operator}, got {text!r}")
        other, other_of_length = self._column(names[0]) if names else (None, False)
        if other and other.discrete:
            raise _expected(f"a number to compare {name} with", other.name)
        at_0, at_1, at_2 = (calculate(text, self._parameters, dict.fromkeys(names, it)) for it in range(3))
        if at_0.time:
            raise _expected(f"a number to compare {name} with, which has no unit", text)
        if at_2.amount - at_1.amount != (scale := at_1.amount - at_0.amount):
            raise InputError(f"{text!r} divides by a name, which may only be multiplied and added to")
        if other is None:
            return Compare(column.name, operator, float(at_0.amount), of_length)
        return Compare(column.name, operator, float(at_0.amount), of_length, other.name, float(scale), other_of_length)

    def _of_choices(self, column: Column, operator: str) -> Condition:
        choices = column.choices or ("false", "true")
        literal = self._take().strip("'\"")
        if literal not in choices and self._is_name(literal):
            other, _ = self._column(literal)
            if (other.kind, other.choices) != (column.kind, column.choices):
                raise InputError(f"{column.name} and {literal} do not have the same values, so they cannot be compared")
            comparison = Compare(column.name, operator, 0, other=other.name, choices=choices)
        else:
            literal = literal if literal in choices else literal.lower()
            if literal not in choices:
                raise InputError(unknown(f"value of {column.name}", literal, choices))
            comparison = Compare(column.name, operator, choices.index(literal), choices=choices)
        if operator in ("==", "!="):
            return comparison
        if not column.ordered or literal == "unknown":
            raise InputError(f"{literal!r} of {column.name} is not a level, so it has no order; use == or !=")
        if "unknown" not in choices:
            return comparison
        known = (Compare(it, "!=", choices.index("unknown"), choices=choices) for it in sorted(comparison.names()))
        return All((comparison, *known))

    def _is_name(self, word: str) -> bool:
        """Whether a word is meant as a column's name, though it may be misspelt."""
        return word in self._columns or (word[:1].isalpha() and "." in word and " " not in word)

    def _column(self, name: str) -> tuple[Column, bool]:
        column = self._columns.get(name) or self._columns.get(name.removesuffix(".length"))
        if column is None:
            if not name[:1].isalpha():
                raise _expected("a name such as get_vehicle_speed.value", name)
            if name.startswith("truth.") and not any(known.startswith("truth.") for known in self._columns):
                raise InputError(f"{name} cannot be named here: a policy sees only what the Context tools report")
            if name.startswith("actors.") and not any(known.startswith("actors.") for known in self._columns):
                raise InputError(f"{name} cannot be named here: only a step's `when` sees those of setup.actors")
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
