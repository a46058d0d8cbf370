"""A text log, line by line, in flat memory."""

import json
from collections.abc import Iterator
from io import StringIO, TextIOWrapper
from itertools import chain
from pathlib import Path

from sim.errors import InputError
from sim.exchange.formats import Tell
from sim.files.csv_header import LONGEST_LINE

_BLOCK = 1 << 18
"""Characters read at once. They are fewer than LONGEST_LINE, so only a block's last line can be too long."""


def text_lines(path: Path, tell: Tell) -> Iterator[str]:
    """The lines with their own endings, and without a byte-order mark."""
    return chain.from_iterable(_blocks(path, tell))


def _blocks(path: Path, tell: Tell) -> Iterator[list[str]]:
    # Unicode only: a wrong guess at a code page would change the log's texts in silence.
    with path.open("rb") as raw, TextIOWrapper(raw, json.detect_encoding(raw.peek(4)), newline="") as file:
        count = 0
        try:
            while lines := StringIO(file.read(_BLOCK) + file.readline(LONGEST_LINE), newline="").readlines():
                count += len(lines)
                if len(lines[-1]) >= LONGEST_LINE:
                    raise InputError(f"a line must be shorter than {LONGEST_LINE:,} characters", path, count)
                yield lines
                tell(raw.tell())
        except UnicodeError:
            problem = 'the file is not all in UTF-8. Save it so, which a spreadsheet calls "CSV UTF-8"'
            raise InputError(problem, path) from None
