"""The viewer with one episode, as a single file."""

import gzip
from base64 import b64encode
from pathlib import Path

from sim.errors import InputError
from sim.files.durations import MINUTE_MS, format_duration
from sim.playback.messages import Messages
from sim.viewer.documents import EpisodeDocuments, overview
from sim.viewer.page import assemble

LONGEST_MS = 120 * MINUTE_MS
CLIP_MS = MINUTE_MS
"""Longer than a server's, since long clips compress better."""
MOST_LEVELS = 4


def write(path: Path, chosen: Messages, _frames: object = None) -> None:
    """The page holds clips, not one run of frames. Each is compressed by itself, and unpacked when it is shown."""
    if (length_ms := chosen.until_ms - chosen.from_ms) > LONGEST_MS:
        raise InputError(
            f"a page holds up to {format_duration(LONGEST_MS)}, and this is {format_duration(length_ms)}. "
            "Choose a part with --from and --until, or watch all of it with `sim view`"
        )
    episode, documents = chosen.episode.episode, EpisodeDocuments(chosen, CLIP_MS, MOST_LEVELS)
    elements = [_element("recording", overview(chosen.recording, episode, 1))]
    elements += (_element(f"{episode}/{name}", documents.read(name) or "") for name in documents.paths())
    path.write_bytes(assemble("\n".join(elements)).encode())


def _element(path: str, text: str) -> str:
    packed = b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
    return f'<script type="application/gzip" id="data/{path}">{packed}</script>'
