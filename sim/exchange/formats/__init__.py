"""The file formats, by their endings. A format's module is imported only when it is used."""

from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import polars as pl

from sim.errors import InputError, require_extra, unknown
from sim.playback.messages import Messages
from sim.tools import Registry

REPEATS_KEPT = 1 << 14
"""Sensors repeat themselves, and most messages differ from an earlier one only in time. So many are remembered."""

Checked = TypeVar("Checked")
Lines = Iterator[tuple[int, Any, Checked]]
"""For each message of a log: the number of its line, its `t_ms` as it stands there, and what `check` made of it."""

Tell = Callable[[int], None]
"""Is told now and then how many bytes have been read."""


class Format(NamedTuple):
    signature: bytes
    """A pattern for the first bytes of a file that we wrote, and may therefore replace."""
    writer: str
    """The module that has `write`."""
    reader: str | None = None
    """The module that has `read`."""
    extra: str | None = None

    def write(self, path: Path, messages: Messages, frames: Iterator[pl.DataFrame]) -> None:
        import_module(self.writer, __name__).write(path, messages, frames)

    def read(self, path: Path, registry: Registry, check: Callable[[Any], Checked], tell: Tell) -> Lines[Checked]:
        """`check` must not mind a message's `t_ms`. It is not called again for a message that is remembered."""
        lines: Lines[Checked] = import_module(str(self.reader), __name__).read(path, registry, check, tell)
        return lines


FORMATS = {
    ".jsonl": Format(rb'\A\{"type":"snapshot"', ".jsonl", ".jsonl"),
    ".csv": Format(rb"\A\xef\xbb\xbft_ms,type,tool,", ".csv_writer", ".csv_reader"),
    ".mcap": Format(rb"(?s)\A\x89MCAP.{20}das-sim", ".mcap_writer", ".mcap_reader", extra="mcap"),
    ".rrd": Format(rb"(?s)\ARRF.*das-sim", ".rrd", extra="rerun"),
    ".html": Format(rb'<meta name="generator" content="das-sim viewer">', "sim.viewer.offline"),
}


def format_of(path: Path, *, reading: bool) -> Format:
    endings = [ending for ending, format_ in FORMATS.items() if format_.reader or not reading]
    if (ending := path.suffix.lower()) not in endings:
        raise InputError(unknown("file ending", path.suffix, endings), path)
    if extra := FORMATS[ending].extra:
        require_extra(extra, extra, f"A {ending} file")
    return FORMATS[ending]
