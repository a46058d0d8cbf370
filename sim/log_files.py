"""Logs as people and spreadsheets save them: their encoding, and the header among a CSV file's first lines."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import islice
from pathlib import Path

from sim.errors import InputError, unknown

MOST_TITLE_LINES = 200
SEPARATORS = ",;\t|"
MISSING = ["", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "#n/a", "nan", "null", "none"]
LONGEST_LINE = 1_000_000
_BLOCK_BYTES = 1 << 16
_SIGNS = {"utf_16": rb"\0", "utf_16_le": rb"\0", "cp949": rb"[\xa1-\xc8][\xa1-\xfe]", "cp1252": b""}
"""What a log in each encoding has. For cp949 that is an everyday syllable or symbol: its rare ones include `°C`."""


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    line: int


def encoding_of(path: Path) -> str:
    from charset_normalizer import from_bytes

    sample = _sample(path)
    with suppress(UnicodeError):  # From a few odd characters, a guess can take even valid UTF-8 for something else.
        sample.decode()
        return "utf-8-sig"
    possible = [encoding for encoding, sign in _SIGNS.items() if re.search(sign, sample)]
    if match := from_bytes(sample, cp_isolation=possible, threshold=1.0).best():
        return match.encoding
    raise InputError("expected text. Save the log in UTF-8", path)


def _sample(path: Path) -> bytes:
    """The first lines that are not plain ASCII, since only they say anything of the encoding."""
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES) + file.readline(4 * LONGEST_LINE):
            if b"\0" in block:  # UTF-16, in which a line ends a byte later
                return block + file.read(len(block) % 2)
            if not block.isascii():
                return b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
    return b""


def fold(name: str) -> str:
    return " ".join(name.casefold().split())


def find_header(path: Path, text: Iterator[str], wanted: list[str]) -> Header:
    """Read up to the first line that has all `wanted` names. Failing that, return the line that comes nearest."""
    candidates = []
    for line, content in enumerate(islice(text, MOST_TITLE_LINES + 1), start=1):
        for separator in SEPARATORS:
            cells = next(csv.reader([content[:100_000].lstrip("#")], delimiter=separator, skipinitialspace=True), [])
            header = Header([name.strip() for name in cells], separator, line)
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
    found = [at for at, name in enumerate(header.names) if name == wanted]
    found = found or [at for at, name in enumerate(header.names) if fold(name) == fold(wanted)]
    if not found:
        raise InputError(unknown("column", wanted, filter(None, header.names)), path, header.line)
    if len(found) > 1:
        raise InputError(f"expected one column of this name, found {len(found)}", path, header.line, wanted)
    return found[0]
