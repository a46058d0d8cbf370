"""A log's signals as every format gives them: cells that can say where they stand in the file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim.errors import InputError

if TYPE_CHECKING:
    import polars as pl

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]


@dataclass(frozen=True)
class LogColumn:
    """Cells, as text or as floats."""

    path: Path
    name: str
    cells: pl.Series
    places: pl.Series
    """Each cell's line in a table, as an integer, or else its time in seconds, as a float."""
    labels: dict[str, int | None]
    """The texts that may name the unit, each with its line."""
    separator: str = ","
    names: Mapping[float, str] = field(default_factory=dict)
    """What a DBC calls some of the values."""

    @property
    def is_text(self) -> bool:
        return not self.cells.dtype.is_float()

    @property
    def has_lines(self) -> bool:
        return self.places.dtype.is_integer()

    def error(self, row: int, expected: str, advice: str = "") -> InputError:
        cell, place = self.cells[row], self.places[row]
        found = repr(cell[:60]) if self.is_text else f"{cell:g}"
        when = "" if self.has_lines else f" at {place - self.places[0]:.2f} s"
        problem = f"{expected}, found {found}{when}" + (f". {advice}" if advice else "")
        return InputError(problem, self.path, place if self.has_lines else None, self.name)

    def refuse(self, wrong: ArrayLike, expected: str, advice: str = "") -> None:
        """Raise for the first row that is `wrong`, if any is."""
        if (rows := np.flatnonzero(wrong)).size:
            raise self.error(int(rows[0]), expected, advice)

    def take(self, rows: Rows) -> LogColumn:
        if len(rows) and (rows[1:] - rows[:-1] == 1).all():  # As a drive's mostly are. A slice is ten times as quick.
            span = int(rows[0]), len(rows)
            return replace(self, cells=self.cells.slice(*span), places=self.places.slice(*span))
        return replace(self, cells=self.cells.gather(rows), places=self.places.gather(rows))

    def floats(self) -> Floats:
        """The cells as numbers, with a decimal point or comma, and thousands grouped beyond doubt. NaN for others."""
        cells = self.cells
        if not self.is_text:
            return cells.to_numpy()
        if cells.str.contains(r"[,\s]").any():
            for group, decimal in ((",", r"\."), (r"\.", ","), (r"\s", "[.,]")):
                grouped = cells.str.contains(rf"^[1-9]\d{{0,2}}({group}\d{{3}})+({decimal}\d+)?$")
                if grouped.any() and (group == r"\s" or cells.filter(grouped).str.contains(decimal).any()):
                    cells = cells.str.replace_all(group, "").zip_with(grouped, cells)
            cells = cells.str.replace(",", ".", literal=True)
        return cells.cast(float, strict=False).to_numpy()

    def refuse_doubtful_thousands(self, are_large: bool = False) -> None:
        """Refuse 1,000 (or 1.000 between semicolons) unless another cell shows which kind of mark that is.

        Of numbers that `are_large` as a rule, 1,000 and 1.000 are always in doubt.
        """
        for mark, name in {".": "point", ",": "comma"}.items() if self.is_text else ():
            marked = self.cells.str.contains(mark, literal=True)
            # Loggers often write three decimals in every row.
            is_decimal = (self.separator != ";" or marked.all()) if mark == "." else self.separator == ";"
            doubtful = rf"^[1-9]\d{{0,{1 if is_decimal else 2}}}[.,]\d{{3}}$"
            if (are_large or not is_decimal) and self.cells.filter(marked).str.contains(doubtful).all():
                self.refuse(marked, f"cannot tell a decimal {name} from a thousands separator", "Write 1.2340 or 1234")

    def numbers(self) -> Floats:
        """As `floats`, but each cell must be a finite number."""
        values = self.floats()
        self.refuse(~np.isfinite(values), "expected a number such as 1234.5 or 1234,5")
        return values


@dataclass(frozen=True)
class Signal:
    """One quantity's samples. All its columns have the same rows."""

    values: LogColumn
    times: LogColumn
    key: str | int
    """What picks it: its name or, if that is not enough, its position or a longer name."""
    unit: str = ""
    """As the file states it, apart from the name."""
    bus: int | str | None = None
    """Given only if another bus has it too."""
    tags: Sequence[LogColumn] = ()
    """A table's columns of words or ids, which may tell vehicles or signals apart."""
    drives: LogColumn | None = None
    spans_pauses: bool = False
    """Whether it is a speed that gives the right distance however far apart its samples are."""

    @classmethod
    def sampled(
        cls, path: Path, name: str, t_s: Any, values: Any, unit: str, names: Mapping[float, str] = {}, **more: Any
    ) -> Signal:
        """Of a format that has times of its own. The values are an array of numbers, or a list of texts."""
        import polars as pl

        places = pl.Series(np.asarray(t_s, float))
        cells = pl.Series(values, dtype=pl.String) if isinstance(values, list) else pl.Series(np.asarray(values, float))
        column = LogColumn(path, name, cells, places, {unit or name: None}, names=names)
        return cls(column, LogColumn(path, name, places, places, {}), name, unit, **more)

    def take(self, rows: Rows) -> Signal:
        tags, drives = [tag.take(rows) for tag in self.tags], self.drives and self.drives.take(rows)
        return replace(self, values=self.values.take(rows), times=self.times.take(rows), tags=tags, drives=drives)
