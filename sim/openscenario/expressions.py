"""The `${...}` expressions of OpenSCENARIO. Python only parses them; what is not listed here is refused."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from sim.errors import InputError, unknown

LONGEST = 2000

Scope = Mapping[str, Any]
Expression = Callable[[Scope], Any]

_TOKEN = re.compile(r"\s*(?:\$([A-Za-z_]\w*)|((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|([a-z]+|[-+*/%(),]))\s*", re.ASCII)
_CONSTANTS = {"true": True, "false": False, "pi": math.pi}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.USub: operator.neg,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: math.fmod,
    ast.Not: operator.not_,
    ast.And: lambda *values: all(values),
    ast.Or: lambda *values: any(values),
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in ("floor", "ceil", "sqrt", "pow", "sin", "cos", "tan")},
    **{name: getattr(math, name) for name in ("asin", "acos", "atan")},
    "round": lambda value: math.copysign(math.floor(abs(value) + 0.5), value),
    "sign": lambda value: (value > 0) - (value < 0),
    "abs": abs,
    "min": min,
    "max": max,
}


def resolve(text: str, scope: Scope) -> Any:
    """An attribute's value: a parameter's, an expression's, or else the text."""
    if not text.startswith("$"):
        return text
    try:
        return _parsed(text)(scope) if text.startswith("${") else scope[text[1:]]
    except InputError:
        raise
    except KeyError as error:
        raise InputError(unknown("parameter", error.args[0], scope)) from None
    except (ArithmeticError, ValueError, TypeError) as error:
        raise InputError(f"cannot work out {text}: {error}") from None


@lru_cache(maxsize=4096)
def _parsed(text: str) -> Expression:
    if len(text) > LONGEST:
        raise InputError(f"the expression is longer than the limit of {LONGEST:,} characters")
    try:
        if not text.endswith("}") or _TOKEN.sub("", text[2:-1]):
            raise SyntaxError
        # A parameter becomes a quoted name, so that it can never be taken for a function or a keyword.
        tokens = _TOKEN.findall(text[2:-1])
        words = [f"({name!r})" if name else repr(float(number)) if number else sign for name, number, sign in tokens]
        return _compiled(ast.parse(" ".join(words), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        raise InputError(f"{text} is not an expression of OpenSCENARIO") from None


def _compiled(node: ast.expr) -> Expression:
    match node:
        case ast.Constant(str(name)):
            return lambda scope: _operand(scope[name])
        case ast.Constant(value):
            return lambda _: value
        case ast.Name(name) if name in _CONSTANTS:
            return lambda _: _CONSTANTS[name]
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            binary, first, second = _OPERATORS[type(sign)], _compiled(left), _compiled(right)
            return lambda scope: binary(first(scope), second(scope))
        case ast.UnaryOp(unary, operand) if type(unary) in _OPERATORS:
            function, operands = _OPERATORS[type(unary)], [operand]
        case ast.BoolOp(joint, operands):
            function = _OPERATORS[type(joint)]
        case ast.Call(ast.Name(name), operands, []) if name in _FUNCTIONS:
            function = _FUNCTIONS[name]
        case _:
            raise SyntaxError
    arguments = [_compiled(it) for it in operands]
    return lambda scope: function(*[argument(scope) for argument in arguments])


def _operand(value: Any) -> float | bool:
    """Whole numbers become floats, which cannot grow without end."""
    return value if isinstance(value, bool) else float(value)
