"""`$name` in scenarios and rule files."""

import re
from collections.abc import Mapping
from typing import Any

from sim.errors import InputError, Place, unknown

_REFERENCE = re.compile(r"\$[^\W\d]\w*")


def fill(data: Any, parameters: Mapping[str, Any], place: Place = ()) -> Any:
    """`data` with each value that is just `$name` replaced. Conditions fill in their own; other text stays text."""
    if isinstance(data, str):
        if not (data.startswith("$") and _REFERENCE.fullmatch(data)):
            return data
        if data[1:] not in parameters:
            raise InputError(unknown("parameter", data[1:], parameters), place=place)
        return parameters[data[1:]]
    if isinstance(data, dict):
        return {key: fill(value, parameters, (*place, key)) for key, value in data.items()}
    if isinstance(data, list):
        return [fill(value, parameters, (*place, index)) for index, value in enumerate(data)]
    return data
