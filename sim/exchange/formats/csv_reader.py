"""Our CSV read back, also after a spreadsheet has saved it in its own way."""

import csv
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from sim.errors import InputError
from sim.exchange.formats import REPEATS_KEPT, Checked, Lines, Tell
from sim.exchange.formats.csv_rows import Rows
from sim.exchange.formats.text import text_lines
from sim.files.csv_header import LONGEST_LINE, Header, column_position, find_header
from sim.tools import Registry

_REQUIRED = ["t_ms", "type", "tool"]


def read(path: Path, registry: Registry, check: Callable[[Any], Checked], tell: Tell) -> Lines[Checked]:
    text = text_lines(path, tell)
    header = _header(path, text)
    separator, time_at = header.separator, column_position(path, header, "t_ms")
    rows, rows_in = Rows(header, registry), partial(csv.reader, delimiter=separator, skipinitialspace=True, strict=True)
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))

    @lru_cache(REPEATS_KEPT)
    def of_cells(*cells: str) -> Checked:
        return check(rows.message(cells))

    @lru_cache(REPEATS_KEPT)
    def after_the_time(rest: str) -> Checked | None:
        """None if the row does not end with this line."""
        try:
            return check(rows.message(next(rows_in([separator + rest]))))
        except csv.Error:
            return None

    last_line = header.line
    try:
        for line in text:
            number = last_line = last_line + 1
            time, _, rest = line.partition(separator)
            if not time_at and time.isdecimal() and len(time) < 20 and (checked := after_the_time(rest)) is not None:
                yield number, int(time), checked
                continue
            row = next(reader := rows_in(chain([line], text)))
            last_line += reader.line_num - 1
            time = row[time_at].strip() if len(row) > time_at else ""
            if any(map(str.strip, row)) and time.casefold() != "t_ms":
                yield number, _time(time), of_cells(*row[:time_at], "", *row[time_at + 1 :])
    except csv.Error as error:
        raise InputError(f"expected a CSV row; is a quote left open? ({error})", path, number) from None
    except InputError as error:
        raise error if error.file else InputError(error.problem, path, number, error.field) from None


def _header(path: Path, text: Iterator[str]) -> Header:
    header = find_header(path, text, _REQUIRED)
    names = [name.casefold() for name in header.names]
    if absent := [name for name in _REQUIRED if name not in names]:
        problem = f"expected the layout of `sim export`; the header lacks {', '.join(absent)}"
        raise InputError(problem, path, header.line)
    for name in filter(None, header.names):
        column_position(path, header, name)  # Refuses a name that comes twice.
    return header


def _time(cell: str) -> int:
    if whole := re.fullmatch(r"(\d{1,19})([.,]00?)?", cell):
        return int(whole[1])
    advice = "with no separator for thousands and no exponent"
    raise InputError(f"expected whole milliseconds, {advice}, got {cell[:60]!r}", field="t_ms")
