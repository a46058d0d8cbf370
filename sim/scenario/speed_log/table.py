"""Find a log's table in a CSV file, and give its columns as text, with the labels that name their units."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim.errors import InputError, unknown
from sim.files.csv_header import (
    MISSING,
    MOST_TITLE_LINES,
    SEPARATORS,
    Header,
    column_position,
    find_header,
    fold,
    split_line,
)

if TYPE_CHECKING:
    import polars as pl

Floats = NDArray[np.float64]

MOST_ROWS = 5_000_000
MOST_TAGS = 6
TAG_NAME = re.compile(r"(id|vehicle|car|track|event|trip|signal|channel|units?)$", re.IGNORECASE)
NUMBER = re.compile(r"[+-]?\.?\d[\d.,]*([eE][+-]?\d+)?( ?[a-zA-Z/]{1,4})?")
SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", "|": "`|`", ",": "comma"}  # A comma may be decimal, so it is last.
BY_POSITION = "Give `time` and `speed` as positions, counted from 1"

MOST_MEGABYTES = 200

_LIKELY_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "euc_kr", "cp1252"]
"""EUC-KR is the everyday part of cp949. The rest of that would take a Western `µs` or `°C` for a rare syllable."""
_ENCODING_ADVICE = "Save the log as CSV in UTF-8, or give its `encoding`"

UNITS = {"m/s": 1.0, "km/h": 1 / 3.6, "kph": 1 / 3.6, "kmh": 1 / 3.6, "mph": 0.44704}  # in m/s
TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0, "d": 86400.0}  # in s

# How headers spell units. Knots and ft/s are here only so that they are refused.
SPEED_SPELLINGS = {
    "m/s": r"m[/_ ]?s(ec)?|mps|met(er|re)s?(/|.per.)s\w*",
    "km/h": r"km[/_ p]?hr?|kph|kilomet(er|re)s?(/|.per.)h\w*",
    "mph": r"mph|mi(les)?(/|.per.)h\w*",
    "knots": r"knots?|kts?|kn",
    "ft/s": r"ft/s",
}
TIME_SPELLINGS = {
    "s": r"s|secs?|seconds?",
    "ms": r"ms|msecs?|millis(econds?)?",
    "us": r"[uµμ]s|usecs?|micros(econds?)?",
    "ns": r"ns|nsecs?|nanos(econds?)?",
    "min": r"mins?|minutes?",
    "h": r"h|hrs?|hours?",
}


@dataclass(frozen=True)
class LogColumn:
    """Cells with their line numbers. `labels` are the texts that may name the unit, each with its line."""

    path: Path
    name: str
    separator: str
    labels: dict[str, int]
    cells: pl.Series
    lines: pl.Series

    def error(self, row: int, expected: str, advice: str = "") -> InputError:
        problem = f"{expected}, found {self.cells[row][:60]!r}" + (f". {advice}" if advice else "")
        return InputError(problem, self.path, self.lines[row], self.name)

    def refuse(self, wrong: ArrayLike, expected: str, advice: str = "") -> None:
        """Raise for the first row that is `wrong`, if any is."""
        if (rows := np.flatnonzero(wrong)).size:
            raise self.error(int(rows[0]), expected, advice)

    def take(self, rows: NDArray[np.intp]) -> LogColumn:
        return replace(self, cells=self.cells[rows], lines=self.lines[rows])

    def numbers(self) -> Floats:
        """The cells as finite numbers, with a decimal point or comma, and thousands grouped beyond doubt."""
        cells = self.cells
        for group, decimal in ((",", r"\."), (r"\.", ","), (r"\s", "[.,]")):
            grouped = cells.str.contains(rf"^[1-9]\d{{0,2}}({group}\d{{3}})+({decimal}\d+)?$")
            if grouped.any() and (group == r"\s" or cells.filter(grouped).str.contains(decimal).any()):
                cells = cells.str.replace_all(group, "").zip_with(grouped, cells)
        values = cells.str.replace(",", ".", literal=True).cast(float, strict=False).to_numpy()
        self.refuse(~np.isfinite(values), "expected a number such as 1234.5 or 1234,5")
        return values


def column_names(path: Path) -> list[str]:
    """The names in what looks like the log's header, or its columns' positions if it has none."""
    with open_text(path, None) as text:
        header = _header_above_numbers(list(islice(text, MOST_TITLE_LINES + 1)))
    return [name for name in header.names if name] if header else []


def read_columns(
    path: Path, text: Iterator[str], time: str | int, speed: str | int, where: Mapping[str, str]
) -> list[LogColumn]:
    """Return the time and speed columns of the rows that match `where` and have a value in both.

    After them come the tags: the columns of words or ids, which may tell vehicles or signals apart.
    """
    import polars as pl

    head = list(islice(text, MOST_TITLE_LINES + 20))
    header = _header(path, head, [time, speed], list(where))
    time_at, speed_at, *where_at = (_position(path, header, column) for column in (time, speed, *where))
    if time_at == speed_at:
        raise InputError("expected `time` and `speed` to name two different columns", path, header.line, str(speed))
    unit_at = [at for at, name in enumerate(header.names) if fold(name) in ("unit", "units")]
    tag_at = [at for at in _tag_positions(header, head) if at not in (time_at, speed_at, *where_at)][:MOST_TAGS]
    rows = chain(head[header.line :], text)
    table = _read_rows(path, rows, header, {time_at, speed_at, *where_at, *unit_at, *tag_at})

    def cell(at: int) -> pl.Expr:
        return pl.col(str(at))

    labels = {at: {header.names[at]: header.line} for at in (time_at, speed_at)}
    # A row of units, a repeated header or a footer has no digit in either column.
    has_digit = cell(time_at).str.contains("[0-9]") | cell(speed_at).str.contains("[0-9]")
    for at in labels:
        labels[at].update(table.head(3).filter(~has_digit).select(cell(at), "line").iter_rows())
    table = table.filter(has_digit)

    for at, value in zip(where_at, where.values(), strict=True):
        seen = table[str(at)].unique(maintain_order=True)
        if not (spellings := [name for name in seen if fold(name) == fold(value)]):
            problem = f"no row matches `where`: {unknown('value', value, seen.head(1000))}"
            raise InputError(problem, path, header.line, header.names[at])
        table = table.filter(cell(at).is_in(spellings))
    table = table.filter(~cell(at).str.to_lowercase().is_in(MISSING) for at in labels)
    for at in where_at + unit_at:
        labels[speed_at].update(table.unique(str(at), keep="first").select(cell(at), "line").sort("line").iter_rows())

    return [
        LogColumn(path, header.names[at], header.separator, labels.get(at, {}), table[str(at)], table["line"])
        for at in (time_at, speed_at, *tag_at)
    ]


def _header(path: Path, head: list[str], columns: list[str | int], where: list[str]) -> Header:
    """The header among a file's first lines. Its line is 0 if there is none and `columns` are all positions."""
    names = [column for column in columns if isinstance(column, str)]
    seen = _header_above_numbers(head)
    if not names:
        if seen is None:
            raise InputError("expected CSV rows with a time and a speed", path)
        return seen
    header = find_header(path, iter(head), names + where)
    if seen and not set(map(fold, names)) <= set(map(fold, header.names)):
        for line, content in enumerate(head[:MOST_TITLE_LINES], start=1):
            if seen.separator not in content and all(
                re.search(rf"(?<!\w){re.escape(it)}(?!\w)", content) for it in names
            ):
                problem = f"the header has no {SEPARATOR_NAMES[seen.separator]} between its names, while the rows do"
                raise InputError(f"{problem}. {BY_POSITION}", path, line)
        if not seen.line:
            raise InputError(f"the log has no header to find {' and '.join(names)} in. {BY_POSITION}", path, 1)
    return header


def _header_above_numbers(head: list[str]) -> Header | None:
    """The first of the fullest lines above the first row of numbers. Without one, columns are named by position."""
    for line, content in enumerate(head):
        for separator in SEPARATOR_NAMES:
            cells = split_line(content, separator)
            if any(map(NUMBER.fullmatch, cells)) and sum(bool(re.search(r"\d", cell)) for cell in cells) > 1:
                above = [Header(split_line(it, separator), separator, at) for at, it in enumerate(head[:line], start=1)]
                above = [header for header in above if sum(map(bool, header.names)) > max(1, sum(map(bool, cells)) - 1)]
                positions = Header([str(at + 1) for at in range(len(cells))], separator, 0)
                return max(above, key=lambda header: sum(map(bool, header.names)), default=positions)
    return None


def _position(path: Path, header: Header, column: str | int) -> int:
    if isinstance(column, str):
        same = [str(at) for at, name in enumerate(header.names, start=1) if name == column]
        if len(same) > 1:
            problem = f"expected one column of this name, found {len(same)}. Give its position: {' or '.join(same)}"
            raise InputError(problem, path, header.line, column)
        return column_position(path, header, column)
    if not 1 <= column <= len(header.names):
        raise InputError(f"expected a column's position from 1 to {len(header.names)}, got {column}", path, header.line)
    return column - 1


def _tag_positions(header: Header, head: list[str]) -> list[int]:
    sample = split_line(next(line for line in reversed(head) if line.strip()), header.separator)
    named = [at for at, name in enumerate(header.names) if TAG_NAME.search(name)]
    worded = [at for at, cell in enumerate(sample[: len(header.names)]) if cell[:1].isalpha() and header.names[at]]
    return list(dict.fromkeys(named + worded))


def _read_rows(path: Path, text: Iterator[str], header: Header, positions: set[int]) -> pl.DataFrame:
    """Return the stripped cells at `positions`, in columns named by position, and each row's `line`."""
    import polars as pl

    width = max(at + 1 for at, name in enumerate(header.names) if name or at in positions)
    reader = csv.reader(text, delimiter=header.separator, skipinitialspace=True, strict=True)
    columns: list[tuple[int, list[str]]] = [(at, []) for at in positions]
    lines: list[int] = []
    first_width = lines_read = 0
    try:
        for row in reader:
            if reader.line_num > lines_read + 1 and any(_holds_rows(cell, header.separator) for cell in row):
                problem = f"a quote opens here and takes in the rows up to line {header.line + reader.line_num}"
                raise InputError(f"{problem}. Remove it, or close it", path, header.line + lines_read + 1)
            lines_read = reader.line_num
            if not any(row):
                continue
            if not first_width and any(map(str.isdigit, "".join(row))):
                first_width = len(row)
            if len(row) != width:
                if _is_ragged(row, width, first_width, header.separator):
                    problem = f"expected {width} cells as in the header, found {len(row)}"
                    advice = "Use one separator throughout, and quote numbers that have a decimal comma"
                    raise InputError(f"{problem}. {advice}", path, header.line + reader.line_num)
                row += [""] * (width - len(row))
            for at, cells in columns:
                cells.append(row[at])
            lines.append(header.line + reader.line_num)
            if len(lines) > MOST_ROWS:
                raise InputError(f"a log may have at most {MOST_ROWS:,} rows", path, lines[-1])
    except csv.Error as error:
        line = header.line + lines_read + 1
        raise InputError(f"expected a CSV row; is a quote left open? ({error})", path, line) from error
    texts = [pl.Series(str(at), cells, pl.String).str.strip_chars() for at, cells in columns]
    return pl.DataFrame([*texts, pl.Series("line", lines, pl.Int64)])


def _holds_rows(cell: str, separator: str) -> bool:
    """Whether a quoted cell has swallowed a time and a speed, and is no mere note of several lines."""
    lines = [line.split(separator) for line in cell.split("\n")]
    return len(lines) > 1 and any(sum(bool(re.search(r"\d", part)) for part in line) > 1 for line in lines)


def _is_ragged(row: list[str], width: int, first_width: int, separator: str) -> bool:
    if len(row) < width:  # Empty cells may be left off the end, but this must not hide rows split another way.
        return len(row) == 1 and bool(re.match(rf"\d.*[{SEPARATORS}]", row[0]))
    # A spare empty cell in only some rows may have been pushed out by a decimal comma.
    return any(map(str.strip, row[width:])) or (separator == "," and first_width not in (0, len(row)))


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[Iterator[str]]:
    """Give the file's lines. If its code page was guessed, an InputError from inside says so, as a likely cause."""
    text, guess = _read_text(path, encoding)
    try:
        # A StringIO would hold four bytes for each character. Some loggers pad their cells with NUL.
        yield io.TextIOWrapper(io.BytesIO(text.encode().replace(b"\0", b" ")), "utf-8-sig")
    except InputError as error:
        if not guess:
            raise
        problem = f"{error.problem}. The log is not in Unicode, and was read as {guess}. {_ENCODING_ADVICE}"
        raise InputError(problem, path, error.line, error.field) from None


def _read_text(path: Path, encoding: str | None) -> tuple[str, str | None]:
    """The text, and its code page if that is a guess."""
    try:
        if not path.is_file():
            neighbours = sorted(file.name for file in path.parent.glob("*.[cCtT][sSxX][vVtT]") if file.is_file())
            raise InputError(unknown("file", path.name, neighbours), path)
        if path.stat().st_size > MOST_MEGABYTES * 1e6:
            raise InputError(f"a log may have at most {MOST_MEGABYTES} MB. Keep only its time and speed columns", path)
        content = path.read_bytes()
        return (content.decode(encoding), None) if encoding else _decode(content)
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}", path) from error
    except LookupError:
        problem = f"unknown encoding {encoding!r}; expected a name such as cp949 or cp1252"
        raise InputError(problem, field="encoding") from None
    except UnicodeError:
        problem = f"expected text in {encoding or 'Unicode, or a Korean or Western code page'}"
        raise InputError(f"{problem}. {_ENCODING_ADVICE}", path) from None


def _decode(content: bytes) -> tuple[str, str | None]:
    from charset_normalizer import from_bytes

    if not (matches := from_bytes(content, cp_isolation=_LIKELY_ENCODINGS, threshold=1.0)):
        raise UnicodeError
    # By a few symbols such as `€` or `λ`, the library may rank a code page above valid UTF-8.
    best = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset)
    return str(best), None if any(name.startswith("utf") for name in best.could_be_from_charset) else best.encoding


def strip_units(column: LogColumn, spellings: Mapping[str, str]) -> LogColumn:
    """Move the unit of cells such as `36 km/h` to the column's labels."""
    suffixes = column.cells.str.extract(r"^[\d\s.,+-]*\d\s*(\pL[\pL/ ]*)$")
    firsts = suffixes.arg_unique().head(20)
    labels = {
        suffix: line
        for suffix, line in zip(suffixes[firsts], column.lines[firsts], strict=True)
        if suffix and re.fullmatch("|".join(spellings.values()), suffix, re.IGNORECASE)
    }
    if not labels:
        return column
    cells = column.cells.str.replace(rf"(\d)\s*({'|'.join(labels)})$", "$1")
    return replace(column, cells=cells, labels=column.labels | labels)


def check_labels(
    column: LogColumn, option: str, given: str, units: Mapping[str, float], spellings: Mapping[str, str]
) -> bool:
    """Refuse a column that is labelled with another unit than `given`. Return whether a label confirms it."""
    confirmed = False
    for label, line in column.labels.items():
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label)  # cycMps
        named = [unit for unit, it in spellings.items() if re.search(rf"(?i)(?<![a-zµμ/])({it})(?![a-z/])", words)]
        if named and units[given] not in map(units.get, named):
            fix = f"Set `{option}: {named[0]}`" if named[0] in units else f"Convert the column to {given}"
            problem = f"{label!r} says {named[0]}, but `{option}` is {given}. {fix}, or correct the label"
            raise InputError(problem, column.path, line, column.name)
        confirmed |= bool(named)
    return confirmed
