"""A text log, line by line, in flat memory."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from io import TextIOWrapper
from pathlib import Path

from charset_normalizer import from_bytes

from sim.errors import InputError
from sim.exchange.formats import Tell
from sim.scenario.speed_log.table import ENCODINGS

LONGEST_LINE = 1_000_000
_BLOCK_BYTES = 1 << 16


def text_lines(path: Path, tell: Tell) -> Iterator[str]:
    """The lines with their own endings, and without a byte-order mark."""
    encoding = _encoding(path)
    with path.open("rb") as raw, TextIOWrapper(raw, encoding, newline="") as file:
        try:
            for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE), ""), start=1):
                if len(line) == LONGEST_LINE:
                    raise InputError(f"a line must be shorter than {LONGEST_LINE:,} characters", path, number)
                if not number % 4096:
                    tell(raw.tell())
                yield line
        except UnicodeError:
            raise InputError(f"only part of the file is in {encoding}. Save all of it in UTF-8", path) from None


def _encoding(path: Path) -> str:
    sample = _sample(path)
    with suppress(UnicodeError):  # From a few odd characters, a guess can take even valid UTF-8 for something else.
        sample.decode()
        return "utf-8-sig"
    if match := from_bytes(sample, cp_isolation=ENCODINGS, threshold=1.0).best():
        return match.encoding
    raise InputError("expected text. Save the log in UTF-8", path)


def _sample(path: Path) -> bytes:
    """The first lines that are not plain ASCII, since only they say anything of the encoding."""
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES) + file.readline(4 * LONGEST_LINE):
            if b"\0" in block[:4]:  # UTF-16, in which a line ends a byte later
                return block + file.read(len(block) % 2)
            if not block.isascii():
                return b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
    return b""
