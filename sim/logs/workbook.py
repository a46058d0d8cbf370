"""Excel and OpenDocument workbooks. A sheet is read as the CSV file that it would be saved as."""

import csv
import io
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineWorkbook, PasswordError

from sim.errors import InputError, unknown
from sim.logs.column import Signal
from sim.logs.source import Request, read_bytes
from sim.logs.table import HEAD_LINES, could_hold, read_table

MOST_UNPACKED_MEGABYTES = 500


def read(request: Request) -> Iterator[Signal]:
    path, name = request.path, request.source.sheet
    try:
        workbook = CalamineWorkbook.from_filelike(_within_limit(path))
        if name is not None and name not in workbook.sheet_names:
            raise InputError(unknown("sheet", name, workbook.sheet_names), place=("sheet",))
        sheets = {
            it: workbook.get_sheet_by_name(it, load_merged_cells=False)
            for it in ([name] if name else workbook.sheet_names)
        }
    except PasswordError:
        raise InputError("the workbook has a password. Save a copy that has none", path) from None
    except (CalamineError, BadZipFile) as error:
        if "Cell limit" in str(error):
            problem = f"a sheet is too large ({error}). Clear any stray cell far below or beside the log"
            raise InputError(problem, path) from None
        raise InputError(f"this is no workbook, or it is cut off or damaged ({error})", path) from None
    fitting = [it for it, sheet in sheets.items() if could_hold(list(_lines(sheet, HEAD_LINES)), request)]
    if len(fitting) > 1:
        raise InputError(f"several sheets could be the log. Pick one with `sheet`: {', '.join(fitting)}", path)
    sheet = sheets[fitting[0]] if fitting else max(sheets.values(), key=lambda it: it.height)
    return iter(read_table(request, _lines(sheet)))


def _within_limit(path: Path) -> io.BytesIO:
    file = io.BytesIO(read_bytes(path))
    if is_zipfile(file) and sum(it.file_size for it in ZipFile(file).infolist()) > MOST_UNPACKED_MEGABYTES * 1e6:
        raise InputError(f"unpacked, it is larger than the limit of {MOST_UNPACKED_MEGABYTES} MB. Save it as CSV", path)
    file.seek(0)
    return file


def _lines(sheet: Any, most: int | None = None) -> Iterator[str]:
    """A line for each row, so that an error's line is the row's number."""
    writer = csv.writer(line := io.StringIO(), delimiter="\t", lineterminator="\n")
    # The rows leave out the empty columns to their left.
    for row in islice(sheet.iter_rows(), most) if sheet.height else ():
        line.truncate(line.seek(0))
        writer.writerow(chain(repeat("", sheet.start[1]), map(_text, row)) if row.count("") < len(row) else ())
        yield line.getvalue()


def _text(cell: Any) -> str:
    match cell:
        case float():
            return repr(cell).removesuffix(".0")
        case timedelta():
            return f"{cell.total_seconds()} s"
        case date() if not isinstance(cell, datetime):  # as the library gives a timestamp at midnight
            return f"{cell} 00:00:00"
    return " ".join(str(cell).split())
