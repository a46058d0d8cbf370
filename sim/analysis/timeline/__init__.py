"""The timeline: one picture of an episode, with its signals above and its animations below."""

from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

from sim.analysis import figures
from sim.analysis.timeline.picture import draw
from sim.analysis.timeline.window import Window, window_of
from sim.files.durations import format_duration
from sim.recording import Recording, load
from sim.recording.folder import PICTURE

__all__ = ["plot"]


def plot(
    recording: Recording | Path | str,
    out: Path | str | None = None,
    *,
    episode: int = 0,
    from_ms: int | None = None,
    until_ms: int | None = None,
    only: Sequence[str] | None = None,
    overwrite: bool = False,
) -> Path:
    """Draw an episode, or a stretch of it, as PNG, SVG or PDF by the ending of `out`. Returns the picture's path.

    With no `out` the picture goes in the recording's folder, under a name that tells what it shows, and is redrawn
    without `overwrite`. It is removed when the recording is replaced.
    """
    window = window_of(load(recording), episode, from_ms, until_ms, only)
    ours = out is None
    path = window.recording.path / _name(window) if out is None else Path(out)
    figures.check_target(path, overwrite or ours)
    with figures.style():
        return figures.save(draw(window), path, overwrite or ours, stamped=ours)


def _name(window: Window) -> str:
    picture = Path(PICTURE)
    words = [picture.stem]
    if window.episode.episode:
        words.append(f"episode{window.episode.episode}")
    if window.zoomed:
        words += [format_duration(window.from_ms), format_duration(window.until_ms)]
    if len(window.only) == 1:
        words += window.only
    elif window.only:
        words.append(f"{len(window.only)}tools-{crc32(' '.join(window.only).encode()):08x}")
    return "-".join(words) + picture.suffix
