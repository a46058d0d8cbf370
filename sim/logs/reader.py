"""The one way into a log: which format it has, its signals, their times, and their values."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sim.errors import InputError, require_extra
from sim.files.csv_header import MISSING, fold
from sim.logs.column import Floats, LogColumn, Rows, Signal
from sim.logs.source import Request, Source, read_bytes
from sim.logs.times import INSTANT_S, read_times
from sim.logs.units import SPEED, convert, strip_units, unit_of, units_like

MOST_DRIVES = 100_000
SHORTEST_ABSENCE_S = 1.0
_OF_TABLES = ("time", "where", "time_unit", "date_order", "drives")


class Format(NamedTuple):
    name: str
    module: str
    begins: bytes
    """A pattern that its first bytes have."""
    suffixes: tuple[str, ...]
    """That no CSV file has. Some do end in .log or .asc."""
    options: tuple[str, ...]
    extra: str = ""
    library: str = ""

    @property
    def is_table(self) -> bool:
        return "time" in self.options


CSV = Format("a CSV file", "table", b"", (), (*_OF_TABLES, "encoding"))
GPX = Format("a GPX track", "gpx", rb"<gpx[\s>]", (".gpx",), ("encoding",), "gpx", "gpxpy")
CAN = Format(
    "a CAN log",
    "can_log",
    rb"(?m)\ALOGG.\x00|^base (hex|dec)\b|\(\d+\.\d+\) +\S+ +[0-9A-Fa-f]+#",
    (".blf",),
    ("dbc", "bus"),
    "can",
    "can",
)
FORMATS = (
    Format("an MDF file", "mdf", rb"\A(MDF     |UnFinMF )", (".mf4", ".mdf"), ("dbc", "bus"), "mdf", "asammdf"),
    Format(
        "a workbook",
        "workbook",
        rb"\A(PK\x03\x04|\xd0\xcf\x11\xe0)",
        (".xlsx", ".xlsm", ".xlsb", ".ods"),
        (*_OF_TABLES, "sheet"),
        "excel",
        "python_calamine",
    ),
    CAN,
    GPX,
)


def format_of(source: Source, folder: Path) -> Format:
    head, usual = read_bytes(path := folder / source.file, 2048), CAN if source.dbc and not source.time else CSV
    return next((it for it in FORMATS if re.search(it.begins, head) or path.suffix.lower() in it.suffixes), usual)


def read_signals(request: Request) -> Iterator[Signal]:
    """A signal for each of the request's picks, in their order, or else all that the log has."""
    format_, source = format_of(request.source, request.folder), request.source
    given = source.model_dump(include=Source.model_fields.keys() - {"file", "max_gap"}) | {"drives": request.drives}
    for pick in request.picks or ():
        given |= {name: value for name in ("where", "bus") if (value := getattr(pick, name)) not in (None, {})}
    for option, value in given.items():
        if value not in (None, {}) and option not in format_.options:
            raise InputError(f"{source.file} is {format_.name}, which takes no `{option}`", place=(option,))
    if format_.extra:
        require_extra(format_.extra, format_.library, f"reading {format_.name}")
    signals: Iterator[Signal] = import_module(f"sim.logs.{format_.module}").read(request)
    return signals


def drives_of(signal: Signal) -> dict[str, Rows]:
    """The rows of each drive, by its name, in the file's order. A log of one drive calls it ""."""
    if signal.drives is None:
        return {"": np.arange(len(signal.values.cells))}
    signal.drives.refuse(signal.drives.cells == "", "expected the name of the row's drive")
    if signal.drives.cells.n_unique() > MOST_DRIVES:
        problem = f"the log has more than the limit of {MOST_DRIVES:,} drives"
        raise InputError(problem, signal.drives.path, field=signal.drives.name)
    groups = signal.drives.cells.to_frame("drive").with_row_index().group_by("drive", maintain_order=True).all()
    return {name: np.array(rows, np.intp) for name, rows in groups.iter_rows()}


def seconds_of(signals: Sequence[Signal], source: Source, speed_mps: Floats | None = None) -> list[Floats]:
    """The times of one drive's signals, on one clock. `speed_mps` are the first one's values, if that is our speed."""
    import polars as pl

    first = signals[0].times
    if not first.has_lines:
        origin_s = min(it.times.cells[0] for it in signals if len(it.times.cells))
        return [np.round(it.times.floats() - origin_s, 6) for it in signals]
    lines = [it.times.places.to_numpy() for it in signals]
    # Most signals of a table have the same rows.
    others = [at for at, it in enumerate(lines) if not (at and np.array_equal(it, lines[0]))]
    every_line, rows = np.unique(np.concatenate([lines[at] for at in others]), return_index=True)
    cells = pl.concat([signals[at].times.cells for at in others]).gather(rows)
    speeds = np.ones(len(rows)) if speed_mps is None else np.interp(every_line, lines[0], speed_mps)
    times = replace(first, cells=cells, places=pl.Series(every_line))
    t_s = read_times(times, source.time_unit, source.date_order, speeds)
    return [t_s[every_line.searchsorted(it)] for it in lines]


def cell_key(cell: Any) -> str:
    """One spelling for a cell and for what a scenario says of it: `1`, `1.0` and `1,0` are the same."""
    text = fold(str(cell))
    return f"{float(text.replace(',', '.')):.12g}" if re.fullmatch(r"[+-]?\d+([.,]\d*)?", text) else text


def matches(column: LogColumn, values: Sequence[Any]) -> Any:
    """Which cells are one of `values`, or are called so in a DBC."""
    keys = set(map(cell_key, values))
    cells: list[Any] = column.cells.unique().to_list() if keys else []
    return column.cells.is_in([it for it in cells if keys & {cell_key(it), cell_key(column.names.get(it, it))}])


def with_readings(signal: Signal) -> Signal:
    """Without the rows that say in words, or by NaN, that there was no reading."""
    cells = signal.values.cells
    blank = cells.str.to_lowercase().is_in(MISSING) if signal.values.is_text else cells.is_nan()
    return signal.take(np.flatnonzero(~blank)) if blank.any() else signal


def numbers_of(signal: Signal, unit: str | None, wanted: str, absent: Sequence[Any] = ()) -> tuple[Floats, str]:
    """A signal's values in the `wanted` unit, with NaN for those listed as `absent`, and the unit that they had."""
    column = strip_units(signal.values, units_like(wanted))
    unit = unit_of(column, unit, signal.unit, wanted)
    if unit not in SPEED:  # No speed reaches 1,000.
        column.refuse_doubtful_thousands(are_large=unit in ("ppm", "mm"))
    if not absent:
        return convert(column.numbers(), unit, wanted), unit
    values, rows = np.full(len(column.cells), np.nan), np.flatnonzero(~matches(column, absent))
    values[rows] = convert(column.take(rows).numbers(), unit, wanted)
    return values, unit


def with_absences(signal: Signal, t_s: Floats, values: Floats) -> Floats:
    """Seconds and values of something that may not be there, with NaN from wherever its samples stop for a while.

    In a table they stop only where other rows come between. A value holds right up to an absence.
    """
    steps = np.diff(t_s)
    usual_s = float(np.median(steps[steps > 0])) if steps.any() else SHORTEST_ABSENCE_S
    stops = steps > max(SHORTEST_ABSENCE_S, 1.5 * usual_s)
    if signal.times.has_lines:
        stops &= np.diff(signal.times.places.to_numpy()) > 1
    rows = np.flatnonzero(np.r_[stops, True])
    after_s = np.where(rows < len(steps), usual_s, max(SHORTEST_ABSENCE_S, usual_s))
    t_s, values = np.insert(t_s, rows + 1, np.round(t_s[rows] + after_s, 6)), np.insert(values, rows + 1, np.nan)
    rows = np.flatnonzero(np.isnan(values[1:]) & ~np.isnan(values[:-1]))
    held_s = np.maximum(t_s[rows + 1] - INSTANT_S, t_s[rows])
    return np.array([np.insert(t_s, rows + 1, held_s), np.insert(values, rows + 1, values[rows])])
