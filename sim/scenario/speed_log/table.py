"""Find a log's table in a CSV file, and hand over its time and speed columns as text."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim.errors import InputError, unknown
from sim.log_files import MISSING, SEPARATORS, Header, column_position, find_header, fold
from sim.scenario.speed_log.text import open_text

if TYPE_CHECKING:
    import polars as pl

MOST_ROWS = 5_000_000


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

    def numbers(self) -> NDArray[np.float64]:
        """The cells as finite numbers, with a decimal point or comma, and thousands grouped beyond doubt."""
        cells = self.cells
        for group, decimal in ((",", r"\."), (r"\.", ","), (r"\s", "[.,]")):
            grouped = cells.str.contains(rf"^[1-9]\d{{0,2}}({group}\d{{3}})+({decimal}\d+)?$")
            if grouped.any() and (group == r"\s" or cells.filter(grouped).str.contains(decimal).any()):
                cells = cells.str.replace_all(group, "").zip_with(grouped, cells)
        values = cells.str.replace(",", ".", literal=True).cast(float, strict=False).to_numpy()
        self.refuse(~np.isfinite(values), "expected a number such as 1234.5 or 1234,5")
        return values


def read_columns(path: Path, time: str, speed: str, where: Mapping[str, str], encoding: str | None) -> list[Column]:
    """Return the time and speed columns of the rows that match `where` and have a value in both."""
    with open_text(path, encoding) as text:
        return _columns(path, text, time, speed, where)


def _columns(path: Path, text: Iterator[str], time: str, speed: str, where: Mapping[str, str]) -> list[Column]:
    import polars as pl

    header = find_header(path, text, [time, speed, *where])
    time_at, speed_at, *where_at = (column_position(path, header, name) for name in (time, speed, *where))
    if time_at == speed_at:
        raise InputError("expected `time` and `speed` to name two different columns", path, header.line, speed)
    unit_at = [at for at, name in enumerate(header.names) if where and fold(name) in ("unit", "units")]
    table = _read_rows(path, text, header, {time_at, speed_at, *where_at, *unit_at})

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
        Column(path, header.names[at], header.separator, labels[at], table[str(at)], table["line"]) for at in labels
    ]


def _read_rows(path: Path, text: Iterator[str], header: Header, positions: set[int]) -> pl.DataFrame:
    """Return the stripped cells at `positions`, in columns named by position, and each row's `line`."""
    import polars as pl

    width = max(at for at, name in enumerate(header.names, start=1) if name)
    reader = csv.reader(text, delimiter=header.separator, skipinitialspace=True, strict=True)
    columns: list[tuple[int, list[str]]] = [(at, []) for at in positions]
    lines: list[int] = []
    first_width = 0
    try:
        for row in reader:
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
        line = (lines[-1] if lines else header.line) + 1
        raise InputError(f"expected a CSV row; is a quote left open? ({error})", path, line) from error
    texts = [pl.Series(str(at), cells, pl.String).str.strip_chars() for at, cells in columns]
    return pl.DataFrame([*texts, pl.Series("line", lines, pl.Int64)])


def _is_ragged(row: list[str], width: int, first_width: int, separator: str) -> bool:
    if len(row) < width:  # Empty cells may be left off the end, but this must not hide rows split another way.
        return len(row) == 1 and bool(re.match(rf"\d.*[{SEPARATORS}]", row[0]))
    # A spare empty cell in only some rows may have been pushed out by a decimal comma.
    return any(map(str.strip, row[width:])) or (separator == "," and first_width not in (0, len(row)))
