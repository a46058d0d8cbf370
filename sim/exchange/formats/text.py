"""A text log, line by line, in flat memory."""

from collections.abc import Iterator
from functools import partial
from io import TextIOWrapper
from pathlib import Path

from sim.errors import InputError
from sim.exchange.formats import Tell
from sim.log_files import LONGEST_LINE, encoding_of


def text_lines(path: Path, tell: Tell) -> Iterator[str]:
    """The lines with their own endings, and without a byte-order mark."""
    encoding = encoding_of(path)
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
