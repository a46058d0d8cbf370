"""One episode of a recording as a file for another program."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import polars as pl

from sim.exchange.formats import format_of
from sim.files.outputs import new_file
from sim.playback.messages import Messages
from sim.recording import Recording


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
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Path:
    """Write an episode's messages to `file`, in the format of its ending: .jsonl, .csv, .mcap, .rrd or .html.

    `progress` is told how many milliseconds are done, of how many. A failure leaves no file.
    """
    path = Path(file)
    format_ = format_of(path, reading=False)
    messages = Messages(
        recording, episode=episode, from_ms=from_ms, until_ms=until_ms, only=only, truth=truth, events=events
    )

    def frames() -> Iterator[pl.DataFrame]:
        for frame in messages.frames():
            yield frame
            if progress:
                progress(frame["t_ms"][-1] - messages.from_ms, messages.until_ms - messages.from_ms)

    with new_file(path, format_.signature, overwrite) as staged:
        format_.write(staged, messages, frames())
    return path
