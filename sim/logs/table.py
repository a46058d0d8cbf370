"""A log that is a table: where its header is, and its columns as text, with the labels that name their units."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from string import digits
from typing import TYPE_CHECKING

from sim.errors import InputError, unknown
from sim.files.csv_header import (
    LONGEST_LINE,
    MISSING,
    MOST_TITLE_LINES,
    SEPARATORS,
    Header,
    column_position,
    find_header,
    fold,
    split_line,
)
from sim.logs.column import LogColumn, Signal
from sim.logs.source import CUT_OFF, ENCODING_ADVICE, Pick, Request, read_text

if TYPE_CHECKING:
    import polars as pl

MOST_ROWS, ROWS_A_PIECE = 5_000_000, 10_000
HEAD_LINES, MOST_TAGS = MOST_TITLE_LINES + 20, 6
FEWEST_ROWS_COMPARED, ROWS_COMPARED = 10, 200
"""With the last, to tell whether that is cut off. A shorter table is likelier typed."""
TAG_NAME = re.compile(r"(id|vehicle|car|track|event|trip|signal|channel|units?)$", re.IGNORECASE)
NUMBER = re.compile(r"[+-]?\.?\d[\d.,]*([eE][+-]?\d+)?( ?[a-zA-Z/]{1,4})?")
SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", "|": "`|`", ",": "comma"}  # A comma may be decimal, so it is last.
NO_TABLE = (
    "expected rows with a time and a number, parted by commas, semicolons, tabs or `|`. "
    "The other formats that are read are workbooks, GPX, MDF, BLF, ASC and candump's"
)
BY_POSITION = "Give the columns as positions, counted from 1"


def read(request: Request) -> Iterator[Signal]:
    """Of a CSV file. If its code page was guessed, an error says so, as a likely cause."""
    text, guess = read_text(request.path, request.source.encoding)
    # A StringIO would hold four bytes for each character. Some loggers pad their cells with NUL.
    lines = io.TextIOWrapper(io.BytesIO(text.encode(errors="replace").replace(b"\0", b" ")), "utf-8")
    head, tail = list(islice(lines, HEAD_LINES)), text[-LONGEST_LINE:].replace("\0", "")
    del text
    if (header := _header_above_numbers(head)) and _is_cut_off(tail, header.separator):
        raise InputError(CUT_OFF, request.path)
    try:
        return iter(read_table(request, chain(head, lines)))
    except InputError as error:
        if not guess:
            raise
        problem = f"{error.problem}. The log is not in Unicode, and was read as {guess}. {ENCODING_ADVICE}"
        raise InputError(problem, request.path, error.line, error.field) from None


def _is_cut_off(tail: str, separator: str) -> bool:
    """Whether the last line has no end, and lacks cells or digits that the rows above it all have."""
    *lines, last = re.split(r"\r\n?|\n", tail)[-ROWS_COMPARED - 1 :]
    rows = [split_line(it, separator) for it in lines]
    rows = [row for row in rows if any(map(NUMBER.fullmatch, row))]
    if len(rows) < FEWEST_ROWS_COMPARED or not re.search(r"\d", last):
        return False
    if len(cells := split_line(last, separator)) < min(map(len, rows)):
        return True
    cell, above = cells[-1], [row[len(cells) - 1] for row in rows if len(row) >= len(cells)]
    if not above or not all(re.match(r"[+-]?\d", it) for it in above):
        return False
    fraction, *fractions = (len(it.lstrip("+-").lstrip(digits)) for it in (cell, *above))
    if not cell or (len(set(fractions)) == 1 and fraction < fractions[0]):
        return True
    # What is left of 25 or of 25.7 may be 2.
    whole = re.match(r"\d{2,20}", above[-1])
    return bool(whole and re.fullmatch(r"[1-9]\d{0,20}", cell) and 5 * int(cell) <= int(whole[0]))


def could_hold(head: list[str], request: Request) -> bool:
    """Whether a table that begins with these lines has rows of numbers, and the columns that are asked for by name."""
    try:
        header = _header(request.path, head, _names(request))
    except InputError:
        return False
    return set(map(fold, _names(request))) <= set(map(fold, header.names))


def read_table(request: Request, text: Iterator[str]) -> list[Signal]:
    """Each pick's rows that match its `where`, and have a time and a cell that is not empty.

    If the request has no picks, every column is one. If it has no time, each signal's times are its own cells.
    """
    import polars as pl

    path, source, head = request.path, request.source, list(islice(text, HEAD_LINES))
    header = _header(path, head, _names(request))

    def position(column: str | int) -> int:
        return _position(path, header, head, column)

    time_at, drives_at = (None if it is None else position(it) for it in (source.time, request.drives))
    every = [Pick(at + 1) for at, name in enumerate(header.names) if name and at not in (time_at, drives_at)]
    picks = every if request.picks is None else request.picks
    value_at = [position(pick.column) for pick in picks]
    if time_at in value_at:
        problem = "expected the time and each signal to name two different columns"
        raise InputError(problem, path, header.line, str(source.time))
    wheres = [{position(name): value for name, value in {**source.where, **it.where}.items()} for it in picks]
    read_at = {*value_at, *(at for where in wheres for at in where)} | {time_at, drives_at}
    unit_at = [at for at, name in enumerate(header.names) if fold(name) in ("unit", "units")]
    tag_at = [at for at in _tag_positions(header, head) if at not in read_at][:MOST_TAGS]
    positions = {at for at in (*read_at, *unit_at, *tag_at) if at is not None}
    table = _read_rows(path, chain(head[header.line :], text), header, positions)

    # A row of units, a repeated header or a footer has no digit in its time, and no number in its values.
    is_data = pl.any_horizontal(pl.col(str(at)).str.contains(r"^[+-]?[.,]?[0-9]") for at in value_at)
    if time_at is not None:
        is_data |= pl.col(str(time_at)).str.contains("[0-9]")
    above, table = table.head(3).filter(~is_data), table.filter(is_data)
    if time_at is not None:
        table = table.filter(~pl.col(str(time_at)).str.to_lowercase().is_in(MISSING))

    def column(rows: pl.DataFrame, at: int, *label_at: int) -> LogColumn:
        labels: dict[str, int | None] = {header.names[at]: header.line}
        labels.update(zip(above[str(at)], above["line"], strict=True))
        for other in map(str, label_at):
            labels.update(rows.unique(other, keep="first").select(other, "line").sort("line").iter_rows())
        return LogColumn(path, header.names[at], rows[str(at)], rows["line"], labels, header.separator)

    signals, namesakes = [], Counter(map(fold, header.names))
    for at, where in zip(value_at, wheres, strict=True):
        used = {at, *where, *unit_at, *tag_at, time_at, drives_at} - {None}
        rows = _matching(path, header, table[[*map(str, used), "line"]], where).filter(pl.col(str(at)) != "")
        is_named = header.line and namesakes[fold(header.names[at])] == 1
        signals.append(
            Signal(
                values=column(rows, at, *where, *unit_at),
                times=column(rows, at if time_at is None else time_at),
                key=header.names[at] if is_named else at + 1,
                tags=[column(rows, it) for it in tag_at],
                drives=None if drives_at is None else column(rows, drives_at),
            )
        )
    return signals


def _names(request: Request) -> list[str]:
    """The columns that a request asks for by name."""
    source, picks = request.source, request.picks or ()
    columns = [source.time, *(it.column for it in picks), request.drives, *source.where]
    return [it for it in dict.fromkeys([*columns, *(name for it in picks for name in it.where)]) if isinstance(it, str)]


def _matching(path: Path, header: Header, table: pl.DataFrame, where: Mapping[int, str]) -> pl.DataFrame:
    for at, value in where.items():
        seen = table[str(at)].unique(maintain_order=True)
        if not (spellings := [name for name in seen if fold(name) == fold(value)]):
            problem = f"no row matches `where`: {unknown('value', value, seen.head(1000))}"
            raise InputError(problem, path, header.line, header.names[at])
        table = table.filter(table[str(at)].is_in(spellings))
    return table


def _header(path: Path, head: list[str], names: list[str]) -> Header:
    """The header among a file's first lines. Its line is 0 if there is none, and no column is asked for by name."""
    seen = _header_above_numbers(head)
    if not names:
        if seen is None:
            raise InputError(NO_TABLE, path)
        return seen
    if seen and seen.line and set(map(fold, names)) <= set(map(fold, seen.names)):
        return find_header(path, iter(head), names)
    for line, content in enumerate(head[:MOST_TITLE_LINES] if seen else (), start=1):
        found = [re.search(rf"(?i)(?<!\w){re.escape(it)}(?!\w)", content) for it in names]
        if seen and seen.separator not in content and all(found):
            if len(cells := _cells_around(content, names)) == len(seen.names):
                return Header(cells, seen.separator, line)
            problem = f"the header has no {SEPARATOR_NAMES[seen.separator]} between its names, while the rows do"
            raise InputError(f"{problem}. {BY_POSITION}", path, line)
    header = find_header(path, iter(head), names)
    if seen and not seen.line and not set(map(fold, names)) <= set(map(fold, header.names)):
        raise InputError(f"the log has no header to find {' and '.join(names)} in. {BY_POSITION}", path, 1)
    return header


def _cells_around(line: str, names: list[str]) -> list[str]:
    """A header that is separated otherwise than its rows: each of `names` is a cell, and so is each other word."""
    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    between = SEPARATORS + ("" if re.search(f"[{SEPARATORS}]", re.sub(known, "", line, flags=re.I)) else " ")
    cells = re.findall(rf"(?i)(?:{known})(?=\s*$|\s*[{between}])|[^{between}\s][^{between}\n]*", line.lstrip("#"))
    return [cell.strip() for cell in cells]


def _header_above_numbers(head: list[str]) -> Header | None:
    """The first of the fullest lines above the first row of numbers. Without one, columns are named by position."""
    for line, content in enumerate(head):
        for separator in SEPARATOR_NAMES:
            cells = split_line(content, separator)
            if any(map(NUMBER.fullmatch, cells)) and sum(bool(re.search(r"\d", cell)) for cell in cells) > 1:
                above = [Header(split_line(it, separator), separator, at) for at, it in enumerate(head[:line], start=1)]
                above = [header for header in above if _could_name(header.names, cells)]
                positions = Header([str(at + 1) for at in range(len(cells))], separator, 0)
                return max(above, key=lambda header: sum(map(bool, header.names)), default=positions)
    return None


def _could_name(names: list[str], cells: list[str]) -> bool:
    """pandas and R leave the first column, which numbers the rows, without a name."""
    named = sum(map(bool, names))
    return named > 1 and named + (not names[0] and bool(cells[0])) >= sum(map(bool, cells))


def _position(path: Path, header: Header, head: list[str], column: str | int) -> int:
    if isinstance(column, str):
        if len(same := [at for at, name in enumerate(header.names) if name == column]) > 1:
            below = [split_line(line, header.separator) for line in head[header.line : header.line + 2]]
            choices = [f"{at + 1} ({', '.join(row[at] for row in below if row[at:])})" for at in same]
            problem = f"expected one column of this name, found {len(same)}. Give its position: {' or '.join(choices)}"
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
    if header.separator != ",":  # A column with no name is then no sign of a decimal comma.
        width = len(header.names)
    reader = csv.reader(text, delimiter=header.separator, skipinitialspace=True, strict=True)
    columns: list[tuple[int, list[str]]] = [(at, []) for at in positions]
    lines: list[int] = []
    pieces: list[pl.DataFrame] = []
    first_width = lines_read = 0

    def pack() -> None:
        """Python's strings take four times the memory."""
        texts = [pl.Series(str(at), cells, pl.String).str.strip_chars() for at, cells in columns]
        pieces.append(pl.DataFrame([*texts, pl.Series("line", lines, pl.Int64)]))
        lines.clear()
        for _, cells in columns:
            cells.clear()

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
            if len(pieces) * ROWS_A_PIECE >= MOST_ROWS:
                raise InputError(f"the table has more than the limit of {MOST_ROWS:,} rows", path, lines[-1])
            if len(lines) == ROWS_A_PIECE:
                pack()
    except csv.Error as error:
        line = header.line + lines_read + 1
        raise InputError(f"expected a CSV row; is a quote left open? ({error})", path, line) from error
    pack()
    return pl.concat(pieces, rechunk=True)


def _holds_rows(cell: str, separator: str) -> bool:
    """Whether a quoted cell has swallowed a time and a speed, and is no mere note of several lines."""
    lines = [line.split(separator) for line in cell.split("\n")]
    return len(lines) > 1 and any(sum(bool(re.search(r"\d", part)) for part in line) > 1 for line in lines)


def _is_ragged(row: list[str], width: int, first_width: int, separator: str) -> bool:
    if len(row) < width:  # Empty cells may be left off the end, but this must not hide rows split another way.
        return len(row) == 1 and bool(re.match(rf"\d.*[{SEPARATORS}]", row[0]))
    # A spare empty cell in only some rows may have been pushed out by a decimal comma.
    return any(map(str.strip, row[width:])) or (separator == "," and first_width not in (0, len(row)))
