"""What the readers of logs share: the form of their results, and a text file line by line."""

import json
from collections.abc import Callable, Iterator
from io import StringIO, TextIOWrapper
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from sim.errors import InputError
from sim.files.csv_header import LONGEST_LINE

CACHE_SIZE = 1 << 14
"""How many distinct messages are remembered. Most messages differ from an earlier one only in their time."""

Checked = TypeVar("Checked")
Lines = Iterator[tuple[int, Any, Checked]]
"""For each message of a log: its line number, its `t_ms` as written, and what the reader's `check` returned for it.

A reader may reuse that result for a message that differs only in `t_ms`.
"""
Progress = Callable[[int], None]
"""Called now and then with the number of bytes read."""

_BLOCK = 1 << 18
"""Characters read at once. They are fewer than LONGEST_LINE, so only a block's last line can be too long."""


def text_lines(path: Path, progress: Progress) -> Iterator[str]:
    """The lines with their own endings, and without a byte-order mark."""
    return chain.from_iterable(_blocks(path, progress))


def _blocks(path: Path, progress: Progress) -> Iterator[list[str]]:
    # Unicode only: a wrong guess at a code page would change the log's texts in silence.
    with path.open("rb") as raw, TextIOWrapper(raw, json.detect_encoding(raw.peek(4)), newline="") as file:
        count = 0
        try:
            while lines := StringIO(file.read(_BLOCK) + file.readline(LONGEST_LINE), newline="").readlines():
                count += len(lines)
                if len(lines[-1]) >= LONGEST_LINE:
                    raise InputError(f"a line must be shorter than {LONGEST_LINE:,} characters", path, count)
                yield lines
                progress(raw.tell())
        except UnicodeError:
            problem = 'the file is not all in UTF-8. Save it so, which a spreadsheet calls "CSV UTF-8"'
            raise InputError(problem, path) from None
