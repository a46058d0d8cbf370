"""Which file a log is, and what is asked of it."""

from collections.abc import Callable, Collection, Mapping
from math import inf
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from sim.errors import InputError, unknown
from sim.files.validation import Period, Strict
from sim.logs.times import DATE_ORDERS, HHMMSS
from sim.logs.units import TIME

MOST_MEGABYTES = 200
"""Of a file that is read whole. MDF and CAN logs are read in pieces, and have no limit."""
ENCODING_ADVICE = "Save the log as CSV in UTF-8, or give its `encoding`"
CUT_OFF = "the log is cut off in its last line. Remove that line or, if it is whole, add a line break after it"
_LIKELY_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "euc_kr", "cp1252", "latin_1"]
"""EUC-KR is the everyday part of cp949. The rest of that would take a Western `µs` or `°C` for a rare syllable.

Latin-1 takes any bytes, so a note in another code page does not keep the numbers beside it from being read.
"""

Progress = Callable[[int, int], None]


def _name_or_position(value: Any) -> Any:
    if type(value) not in (str, int):
        raise InputError("expected a column's name, or its position from 1")
    return value


def _one_of(what: str, valid: Collection[str]) -> AfterValidator:
    def choose(value: str) -> str:
        if (chosen := value.strip().lower()) not in valid:
            raise InputError(unknown(what, value, valid))
        return chosen

    return AfterValidator(choose)


ColumnName = Annotated[str | int, BeforeValidator(_name_or_position)]
Where = dict[str, Annotated[str, BeforeValidator(str)]]


class Source(Strict):
    """What `trace` and `log` have in common."""

    file: str
    """A CSV file, a workbook, a GPX track, an MDF file or a CAN log, relative to the scenario's file."""
    time: ColumnName | None = None
    """The column of times in a CSV file or workbook: its name, or its position from 1."""
    where: Where = {}
    """Read only the rows that have these values."""
    time_unit: Annotated[str, _one_of("time_unit", [*TIME, HHMMSS])] | None = None
    """Of times that are numbers: the one that the log names, or else seconds."""
    date_order: Annotated[str, _one_of("date_order", DATE_ORDERS)] | None = None
    max_gap: Period | None = None
    """The longest time between two rows across which the car is taken to drive on."""
    encoding: Annotated[str, Field(pattern=r"^[\w -]+$")] | None = None
    """Of a log that is in neither Unicode nor a Korean or Western code page, such as cp1251."""
    sheet: str | None = None
    """Of a workbook in which several have the columns."""
    dbc: str | list[str] | None = None
    """The DBC files that decode raw CAN frames."""
    bus: int | str | None = None
    """Of a CAN log in which several buses have the signal's id."""


class Pick(NamedTuple):
    """One signal to read. Its `where` adds to the source's, and its `bus` replaces that one."""

    column: str | int
    where: Mapping[str, str] = {}
    bus: int | str | None = None


class Request(NamedTuple):
    """What a format's reader is given."""

    source: Source
    folder: Path
    picks: list[Pick] | None = None
    """None asks for all that the log holds."""
    drives: str | int | None = None
    """The column that tells a table's drives apart."""
    progress: Progress | None = None

    @property
    def path(self) -> Path:
        return self.folder / self.source.file


def read_bytes(path: Path, first: int | None = None, most_mb: int = MOST_MEGABYTES) -> bytes:
    """The `first` bytes of a file, or all of one that is within the limit."""
    try:
        if not path.is_file():
            neighbours = sorted(file.name for file in path.parent.glob("*") if file.suffix == path.suffix)
            raise InputError(unknown("file", path.name, neighbours), path)
        if first is None and path.stat().st_size > most_mb * 1e6:
            raise InputError(f"the file is larger than the limit of {most_mb} MB. Keep only what you need of it", path)
        with path.open("rb") as file:
            return file.read(first)
    except (OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"cannot read the file: {getattr(error, 'strerror', error)}", path) from error


def read_text(path: Path, encoding: str | None = None, most_mb: int = MOST_MEGABYTES) -> tuple[str, str | None]:
    """A file's text, and its code page if that is a guess."""
    from charset_normalizer import from_bytes

    content = read_bytes(path, most_mb=most_mb)
    if encoding:
        try:
            return content.decode(encoding, "replace").removeprefix("\ufeff"), None
        except (LookupError, UnicodeError):
            problem = f"unknown encoding {encoding!r}; expected a name such as cp949 or cp1252"
            raise InputError(problem, place=("encoding",)) from None
    if not (matches := from_bytes(content, cp_isolation=_LIKELY_ENCODINGS, threshold=inf)):
        raise InputError(f"expected text. {ENCODING_ADVICE}", path)
    # By a few symbols such as `€` or `λ`, the library may rank a code page above valid UTF-8.
    best = min(matches, key=lambda it: "utf_8" not in it.could_be_from_charset)
    is_unicode = any(name.startswith("utf") for name in best.could_be_from_charset)
    return str(best).removeprefix("\ufeff"), None if is_unicode else best.encoding
