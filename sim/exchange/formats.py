"""The file formats by their endings, and the export of an episode to one of them."""

from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import polars as pl

from sim.errors import InputError, require_extra, unknown
from sim.files.outputs import new_file
from sim.playback.messages import Messages
from sim.recording import Recording


class FileFormat(NamedTuple):
    module: str
    """It has `write(path, messages, frames)` and, if `readable`, `read(path, registry, check, progress)`."""
    signature: bytes
    """A pattern for the first bytes of a file that we wrote, and may therefore replace."""
    readable: bool = True
    extra: str = ""
    packages: tuple[str, ...] = ()
    """What the module imports from its extra."""

    def load(self) -> ModuleType:
        return import_module(self.module)


FORMATS = {
    ".jsonl": FileFormat("sim.exchange.jsonl", rb'\A\{"type":"snapshot"'),
    ".csv": FileFormat("sim.exchange.csv", rb"\A\xef\xbb\xbft_ms,type,tool,"),
    ".mcap": FileFormat(
        "sim.exchange.mcap", rb"(?s)\A\x89MCAP.{,120}\0das-sim", extra="mcap", packages=("mcap", "foxglove")
    ),
    ".rrd": FileFormat("sim.exchange.rrd", rb"(?s)\ARRF.*das-sim", readable=False, extra="rerun", packages=("rerun",)),
    ".html": FileFormat("sim.viewer.page", rb'<meta name="generator" content="das-sim viewer">', readable=False),
}


def format_of(path: Path, *, reading: bool) -> FileFormat:
    """The format that the file's ending names. Raises InputError if there is none, or its extra is not installed."""
    endings = [ending for ending, format_ in FORMATS.items() if format_.readable or not reading]
    if (ending := path.suffix.lower()) not in endings:
        raise InputError(unknown("file ending", path.suffix, endings), path)
    for package in FORMATS[ending].packages:
        require_extra(FORMATS[ending].extra, package, f"A {ending} file")
    return FORMATS[ending]


def export(
    recording: Recording | Path | str,
    file: Path | str,
    *,
    episode: int = 0,
    from_ms: int | None = None,
    until_ms: int | None = None,
    only: Iterable[str] | None = None,
    truth: bool = False,
    events: bool = False,
    actors: bool = False,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Path:
    """Write an episode's messages to `file`, in the format of its ending: .jsonl, .csv, .mcap, .rrd or .html.

    `progress` is told how many milliseconds are done, of how many. A failure leaves no file.
    """
    path = Path(file)
    format_ = format_of(path, reading=False)
    if actors and path.suffix.lower() == ".csv":
        raise InputError("a .csv file has no columns for them; use .jsonl, .mcap, .rrd or .html", field="actors")
    messages = Messages(
        recording,
        episode=episode,
        from_ms=from_ms,
        until_ms=until_ms,
        only=only,
        truth=truth,
        events=events,
        actors=actors,
    )

    def frames() -> Iterator[pl.DataFrame]:
        for frame in messages.frames():
            yield frame
            if progress:
                progress(frame["t_ms"][-1] - messages.from_ms, messages.until_ms - messages.from_ms)

    with new_file(path, format_.signature, overwrite) as staged:
        format_.load().write(staged, messages, frames())
    return path
