"""Find a log's table in a CSV file, and hand over its time and speed columns as text."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Mapping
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
from sim.scenario.speed_log.text import open_text

if TYPE_CHECKING:
    import polars as pl

Floats = NDArray[np.float64]

MOST_ROWS = 5_000_000
MOST_TAGS = 6
TAG_NAME = re.compile(r"(id|vehicle|car|track|event|trip|signal|channel|units?)$", re.IGNORECASE)
NUMBER = re.compile(r"[+-]?\.?\d[\d.,]*([eE][+-]?\d+)?( ?[a-zA-Z/]{1,4})?")
SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", "|": "`|`", ",": "comma"}  # A comma may be decimal, so it is last.
BY_POSITION = "Give `time` and `speed` as positions, counted from 1"


@dataclass(frozen=True)
class Column:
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

    def take(self, rows: NDArray[np.intp]) -> Column:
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
    path: Path, time: str | int, speed: str | int, where: Mapping[str, str], encoding: str | None
) -> list[Column]:
    """Return the time and speed columns of the rows that match `where` and have a value in both.

    After them come the tags: the columns of words or ids, which may tell vehicles or signals apart.
    """
    with open_text(path, encoding) as text:
        return _columns(path, text, time, speed, where)


def _columns(
    path: Path, text: Iterator[str], time: str | int, speed: str | int, where: Mapping[str, str]
) -> list[Column]:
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
        Column(path, header.names[at], header.separator, labels.get(at, {}), table[str(at)], table["line"])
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
