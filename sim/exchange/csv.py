"""CSV for a spreadsheet: a row for each message, and a column for each field. It is read back however it was saved."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain, compress
from pathlib import Path
from typing import Any

import polars as pl
from pydantic_core import from_json

from sim.conditions import Column
from sim.errors import InputError, inside, unknown
from sim.exchange.lines import CACHE_SIZE, Checked, Lines, Progress, text_lines
from sim.files.csv_header import LONGEST_LINE, MISSING, Header, column_position, find_header
from sim.playback.messages import Message, Messages, state_messages, untimed_lines
from sim.recording.format import truth_columns
from sim.tools import Registry, Tool, to_json

_TEXT_GUARD = "'"
"""Goes before a text that a spreadsheet would take for a formula, a number, a date or nothing."""

_FIRST_COLUMNS = ("t_ms", "type", "tool", "event", "severity", "emphasis", "reason", "cause")
_LAST_COLUMNS = ("layer", "observed_ms", "scripted", "error", "arguments", "name", "detail", "start")

_PLAIN_TEXT = re.compile(
    r"(?!(true|false)\Z|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d)([^\W\d]|[\[{]).*(?<!\s)",
    re.IGNORECASE | re.DOTALL,
)

_REQUIRED_COLUMNS = ["t_ms", "type", "tool"]

_OWN_COLUMNS = {
    **{name: Column(name, "enum") for name in ("event", "reason", "layer")},
    **{name: Column(name, "text") for name in ("cause", "error", "name", "start")},
    **{name: Column(name, "object") for name in ("arguments", "detail")},
    **{name: Column(name, "integer") for name in ("severity", "observed_ms")},
    **{name: Column(name, "boolean") for name in ("emphasis", "scripted")},
}
_PAYLOADS = {"context": "state", "action": "arguments"}
_BLANK = [mark for mark in MISSING if not any(map(str.isalpha, mark))]
"""The marks for a missing value that hold in a text column too, where `none` is a text."""

_NUMBER = re.compile(r"[+-]?(?=[.,]?\d)\d*([.,]?)\d*(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def write(path: Path, messages: Messages, frames: Iterator[pl.DataFrame]) -> None:
    truth = truth_columns(messages.recording.manifest) if messages.truth else []
    header = [*_column_names(messages), *(f"truth.{column.name}" for column in truth)]
    position = {name: index for index, name in enumerate(header)}

    def row(message: Message) -> str:
        """The message's row, with its first cell, the time, left empty."""
        cells = [""] * len(header)
        for name, value in _flatten(message).items():
            if value is not None and position.get(name):
                cells[position[name]] = _cell(value)
        return _csv_line(cells)

    @lru_cache(CACHE_SIZE)
    def row_of_untimed(line: str) -> str:
        return row(json.loads(line))

    snapshot = json.loads(next(frames)["line"][0])
    snapshot["detail"] = {"actions": snapshot["actions"], "animations": snapshot["animations"]}
    # The snapshot's states get rows of their own, so that a filter on one tool shows its first value too.
    head = [_csv_line(header), *(f"{it['t_ms']}{row(it)}" for it in (snapshot, *state_messages(snapshot)))]
    with path.open("wb") as file:
        file.write("".join(head).encode("utf-8-sig"))  # Without that mark, Excel does not take it for UTF-8.
        for frame in frames:
            is_truth = frame["type"] == "truth"
            untimed = untimed_lines(frame)
            distinct = untimed.filter(~is_truth).unique()
            rows = untimed.replace_strict(distinct, list(map(row_of_untimed, distinct)), default="")
            if is_truth.any():
                before = f",truth{',' * (len(header) - len(truth) - 1)}"
                rows.scatter(is_truth.arg_true(), before + _truth_cells(frame["state"].filter(is_truth), truth))
            timed = frame.select(pl.concat_str("t_ms", rows))
            timed.write_csv(file, include_header=False, quote_style="never", line_terminator="")


def _truth_cells(states: pl.Series, columns: list[Column]) -> pl.Series:
    """The truth cells of each row, made by column since they never repeat. Their only texts are plain words."""
    types = {"number": pl.Float64, "integer": pl.Int64, "boolean": pl.Boolean, "enum": pl.String}
    values = states.str.json_decode(pl.Struct({it.name: types[it.kind] for it in columns})).struct.unnest()
    return pl.Series(values.write_csv(include_header=False, line_terminator="\r\n").splitlines(keepends=True))


def _csv_line(cells: list[str]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue()


def _column_names(messages: Messages) -> list[str]:
    def fields(prefix: str, tools: Iterable[Tool]) -> Iterable[str]:
        return dict.fromkeys(f"{prefix}.{field}" for it in tools if messages.wants(it.name) for field in it.fields)

    registry = messages.recording.registry
    states, arguments = fields("state", registry.context.values()), fields("arguments", registry.actions.values())
    return [*_FIRST_COLUMNS, *states, *arguments, *_LAST_COLUMNS]


def _flatten(message: Message) -> dict[str, Any]:
    if "error" in message:  # Rejected arguments may be anything, so they fit no columns.
        return message | {"arguments": to_json(message["arguments"])}
    key = "arguments" if message["type"] == "action" else "state"
    prefix = "truth" if message["type"] == "truth" else key
    return message | {key: None} | {f"{prefix}.{field}": value for field, value in message.get(key, {}).items()}


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value if _PLAIN_TEXT.fullmatch(value) else _TEXT_GUARD + value
    return to_json(value)


def read(path: Path, registry: Registry, check: Callable[[Any], Checked], progress: Progress) -> Lines[Checked]:
    text = text_lines(path, progress)
    header = _read_header(path, text)
    separator, time_at = header.separator, column_position(path, header, "t_ms")
    parser = _RowParser(header, registry)
    split_rows = partial(csv.reader, delimiter=separator, skipinitialspace=True, strict=True)
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))

    @lru_cache(CACHE_SIZE)
    def check_cells(*cells: str) -> Checked:
        return check(parser.message(cells))

    @lru_cache(CACHE_SIZE)
    def check_untimed(rest: str) -> Checked | None:
        """Check a row given as the text after its time. None if the row goes on in the next line."""
        try:
            return check(parser.message(next(split_rows([separator + rest]))))
        except csv.Error:
            return None

    last_line = header.line
    try:
        for line in text:
            number = last_line = last_line + 1
            time, _, rest = line.partition(separator)
            if not time_at and time.isdecimal() and len(time) < 20 and (checked := check_untimed(rest)) is not None:
                yield number, int(time), checked
                continue
            row = next(reader := split_rows(chain([line], text)))
            last_line += reader.line_num - 1
            time = row[time_at].strip() if len(row) > time_at else ""
            if any(map(str.strip, row)) and time.casefold() != "t_ms":
                yield number, _parse_time(time), check_cells(*row[:time_at], "", *row[time_at + 1 :])
    except csv.Error as error:
        raise InputError(f"expected a CSV row; is a quote left open? ({error})", path, number) from None
    except InputError as error:
        raise error if error.file else InputError(error.problem, path, number, error.field) from None


def _read_header(path: Path, text: Iterator[str]) -> Header:
    header = find_header(path, text, _REQUIRED_COLUMNS)
    names = [name.casefold() for name in header.names]
    if absent := [name for name in _REQUIRED_COLUMNS if name not in names]:
        problem = f"expected the layout of `sim export`; the header lacks {', '.join(absent)}"
        raise InputError(problem, path, header.line)
    for name in filter(None, header.names):
        column_position(path, header, name)  # Refuses a name that comes twice.
    return header


def _parse_time(cell: str) -> int:
    if whole := re.fullmatch(r"(\d{1,19})([.,]00?)?", cell):
        return int(whole[1])
    advice = "with no separator for thousands and no exponent"
    raise InputError(f"expected whole milliseconds, {advice}, got {cell[:60]!r}", field="t_ms")


class _RowParser:
    """Reads each cell as the type that its tool's schema gives it."""

    def __init__(self, header: Header, registry: Registry) -> None:
        self._names, self._registry = [name.casefold() for name in header.names], registry
        self._decimal_mark = "." if header.separator == "," else None

    def message(self, row: Sequence[str]) -> Message:
        """The row's message, without its time."""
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
    return cell.removeprefix(_TEXT_GUARD) if cell.startswith(_TEXT_GUARD) else cell.strip()


def _spelled_as(name: str, valid: Iterable[str]) -> str:
    return name if name in valid else next((it for it in valid if it.casefold() == name.casefold()), name)
