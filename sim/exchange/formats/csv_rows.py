"""A row of our CSV as its message."""

import re
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

from pydantic_core import from_json

from sim.conditions import Column
from sim.errors import InputError, inside, unknown
from sim.exchange.formats.csv_writer import GUARD
from sim.files.csv_header import MISSING, Header
from sim.playback.messages import Message
from sim.tools import Registry

_OWN_COLUMNS = {
    **{name: Column(name, "enum") for name in ("event", "reason", "layer")},
    **{name: Column(name, "text") for name in ("cause", "error", "name", "start")},
    **{name: Column(name, "object") for name in ("arguments", "detail")},
    **{name: Column(name, "integer") for name in ("severity", "observed_ms")},
    **{name: Column(name, "boolean") for name in ("emphasis", "scripted")},
}
_PAYLOADS = {"context": "state", "action": "arguments"}
_BLANK = [mark for mark in MISSING if not any(map(str.isalpha, mark))]
"""What is missing even where a text belongs. `none` is a text there."""

_NUMBER = re.compile(r"[+-]?(?=[.,]?\d)\d*([.,]?)\d*(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


class Rows:
    """Reads each cell as the type that its tool's schema gives it."""

    def __init__(self, header: Header, registry: Registry) -> None:
        self._names, self._registry = [name.casefold() for name in header.names], registry
        self._decimal_mark = "." if header.separator == "," else None

    def message(self, row: Sequence[str]) -> Message:
        """All but its time."""
        if any(map(str.strip, row[len(self._names) :])):
            advice = "Use one separator throughout, and quote numbers that have a decimal comma"
            raise InputError(f"expected {len(self._names)} cells as in the header, found {len(row)}. {advice}")
        filled = zip(compress(self._names, row), filter(None, row), strict=False)
        cells = {name: cell for name, cell in filled if cell.strip() not in _BLANK}
        message: Message = {"type": cells.pop("type", "").strip().lower()}
        message |= self._take(cells, "", _OWN_COLUMNS)
        if "tool" in cells:
            name = _text(cells.pop("tool"))
            message["tool"] = name if "error" in message else _spelled_as(name, self._registry.tools)
        if (key := _PAYLOADS.get(message["type"])) and key not in message and "tool" in message:
            with inside("tool"):
                tool = (self._registry.context_tool if key == "state" else self._registry.action)(message["tool"])
            message[key] = self._take(cells, f"{key}.", tool.fields)
            for name, cell in cells.items():
                if name.startswith(("state.", "arguments.")) and cell.strip().lower() not in MISSING:
                    raise InputError(unknown(f"field of {tool.name}", name.partition(".")[2], tool.fields), field=name)
        if message["type"] == "snapshot" and isinstance(detail := message.pop("detail", None), dict):
            message |= detail
        return message

    def _take(self, cells: dict[str, str], prefix: str, columns: dict[str, Column]) -> dict[str, Any]:
        values = {}
        for field, column in columns.items():
            if (cell := cells.pop(prefix + field.casefold(), None)) is None:
                continue
            word = cell.strip().lower()
            if word not in MISSING or not column.scalar or word in map(str.lower, column.choices):
                try:
                    values[field] = self._value(column, cell)
                except InputError as error:
                    raise InputError(f"{error.problem}, got {cell[:60]!r}", field=prefix + field) from None
        return values

    def _value(self, column: Column, cell: str) -> Any:
        text = _text(cell)
        match column.kind:
            case "text":
                return text
            case "enum":
                return _spelled_as(text, column.choices) if column.choices else text.lower()
            case "boolean" if text.lower() in ("true", "false"):
                return text.lower() == "true"
            case "boolean":
                raise InputError("expected true or false")
            case "number" | "integer":
                number = self._number(text)
                return int(number) if column.kind == "integer" and number.is_integer() else number
        try:
            return from_json(text)
        except ValueError:
            raise InputError("expected JSON text") from None

    def _number(self, text: str) -> float:
        if not (number := _NUMBER.fullmatch(text)):
            raise InputError("expected a number such as 1234.5 or 1234,5")
        if not _MAYBE_THOUSANDS.fullmatch(text):
            self._decimal_mark = number[1] or self._decimal_mark
        elif self._decimal_mark not in (None, number[1]):
            raise InputError("this may mark thousands or decimals; expected no separator for thousands")
        return float(text.replace(",", "."))


def _text(cell: str) -> str:
    return cell.removeprefix(GUARD) if cell.startswith(GUARD) else cell.strip()


def _spelled_as(name: str, valid: Iterable[str]) -> str:
    return name if name in valid else next((it for it in valid if it.casefold() == name.casefold()), name)
