"""Logs as people and spreadsheets save them: the header among a CSV file's first lines."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from sim.errors import InputError, unknown

MOST_TITLE_LINES = 200
SEPARATORS = ",;\t|"
MISSING = ["", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "#n/a", "nan", "null", "none"]
LONGEST_LINE = 1_000_000


@dataclass(frozen=True)
class Header:
    """A header's column names, its separator, and its line number."""

    names: list[str]
    separator: str
    line: int


def fold(name: str) -> str:
    """The name without differences of letter case, spacing and Unicode composition."""
    return " ".join(normalize("NFKC", name).casefold().split())


def split_line(line: str, separator: str) -> list[str]:
    """The stripped cells of a line that may be a header, also one behind a comment sign."""
    cells = next(csv.reader([line[:100_000].lstrip("#")], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def find_header(path: Path, text: Iterator[str], wanted: list[str]) -> Header:
    """Read up to the first line that has all `wanted` names. Failing that, return the line that comes nearest."""
    candidates = []
    for line, content in enumerate(islice(text, MOST_TITLE_LINES + 1), start=1):
        for separator in SEPARATORS:
            header = Header(split_line(content, separator), separator, line)
            if set(map(fold, wanted)) <= set(map(fold, header.names)):
                return header
            if sum(map(bool, header.names)) > 1:
                candidates.append(header)
    if not candidates:
        raise InputError(f"expected a CSV header with the columns {', '.join(wanted)}", path)

    def likeness(header: Header) -> float:
        names = [fold(name[:80]) for name in header.names]
        return sum(max(SequenceMatcher(None, fold(want), name).ratio() for name in names) for want in wanted)

    return max(candidates, key=likeness)


def column_position(path: Path, header: Header, wanted: str) -> int:
    """The index of the one column named `wanted`. An exact match comes before one that differs in case."""
    found = [at for at, name in enumerate(header.names) if name == wanted]
    found = found or [at for at, name in enumerate(header.names) if fold(name) == fold(wanted)]
    if not found:
        raise InputError(unknown("column", wanted, filter(None, header.names)), path, header.line)
    if len(found) > 1:
        raise InputError(f"expected one column of this name, found {len(found)}", path, header.line, wanted)
    return found[0]
