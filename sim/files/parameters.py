"""`$name` in scenarios and rule files, and the faults that come from setting one."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from sim.errors import InputError, Place, inside, unknown
from sim.files.arithmetic import calculate, terms_of

_REFERENCE = re.compile(r"\$[^\W\d]\w*")


def fill(data: Any, parameters: Mapping[str, Any], place: Place = ()) -> Any:
    """`data` with each value that is just `$name`, or arithmetic on such, replaced.

    Conditions fill in their own; other text stays text.
    """
    if isinstance(data, str):
        if "$" not in data:
            return data
        if data[0] == "$" and data[1:] in parameters:  # A setting that varies has dots in its name.
            return parameters[data[1:]]
        if not _REFERENCE.fullmatch(data):
            with inside(*place):
                return calculate(data, parameters).as_written() if _is_arithmetic(data) else data
        raise InputError(unknown("parameter", data[1:], parameters), place=place)
    if isinstance(data, dict):
        return {key: fill(value, parameters, (*place, key)) for key, value in data.items()}
    if isinstance(data, list):
        return [fill(value, parameters, (*place, index)) for index, value in enumerate(data)]
    return data


@lru_cache(maxsize=256)
def _is_arithmetic(text: str) -> bool:
    """Whether it has a parameter and a sign, and no word but units of time. So `Pay $5 + tax` is text."""
    terms = terms_of(text)
    signs = [term for term in terms if term in "+-*/()"]
    references = [term for term in terms if _REFERENCE.fullmatch(term)]
    amounts = [term for term in terms if term.lstrip(".")[:1].isdigit()]
    return bool(references and set(signs) - set("()")) and len(terms) == len(signs + references + amounts)


def named_in(data: Any) -> list[str]:
    """The parameters that `data` may depend on."""
    return [reference[1:] for reference in _REFERENCE.findall(str(data))]


def check_names(parameters: Iterable[str]) -> None:
    for name in parameters:
        if not _REFERENCE.fullmatch(f"${name}"):
            raise InputError("expected a name of letters, digits and _, which begins with no digit", place=(name,))


def blame_settings(error: InputError, data: Any, settings: Mapping[str, Any], prefix: str = "") -> InputError:
    """`error`, whose place is in `data`, reworded if a parameter that was set stands there."""
    for key in error.place:
        try:
            data = data[key]
        except (LookupError, TypeError):
            break
    references = _REFERENCE.findall(data) if isinstance(data, str) else []
    given = [as_typed(prefix + name, value) for name, value in settings.items() if f"${name}" in references]
    if not given:
        return error
    if references != [data]:  # A condition may be at fault by itself.
        return InputError(f"{error.problem} (with {' '.join(given)})", error.file, error.line, place=error.place)
    return InputError(f"{error.problem} (used at {error.location})", field=given[0])


def as_typed(name: str, value: Any) -> str:
    return f"--set {name}={str(value).lower() if isinstance(value, bool) else value}"
