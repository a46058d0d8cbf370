"""The viewer as a server on the user's machine."""

import re
import webbrowser
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

from websockets.http11 import Response

from sim.errors import InputError
from sim.files.durations import format_duration
from sim.playback import replay
from sim.playback.messages import Messages
from sim.playback.server import Server, page
from sim.recording import Recording, load
from sim.viewer.documents import EpisodeDocuments, episodes_page, overview
from sim.viewer.page import assemble

CLIP_MS = 10_000
"""Short, so that a seek has little to read."""
EPISODES_KEPT = 16

_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


def view(
    recording: Recording | Path | str,
    *,
    episode: int = 0,
    at_ms: int | None = None,
    host: str = "127.0.0.1",
    port: int = 0,
    open_browser: bool = True,
    say: Callable[[str], None] = print,
) -> None:
    """Serve the viewer until interrupted. Port 0 picks a free one, and `say` is told the address.

    With `at_ms`, the page opens paused at that instant.
    """
    recording = load(recording)
    end_ms = recording.episode(episode).duration_ms
    if at_ms is not None and not 0 <= at_ms <= end_ms:
        raise InputError(f"expected a time in the episode, which ends at {format_duration(end_ms)}", field="--at")
    server = viewer_server(recording, episode=episode, host=host, port=port)
    name = server.address.rpartition(":")[0]
    url = f"http://{_EVERY_ADDRESS.get(name, name)}:{server.port}/" + (
        "" if at_ms is None else f"#episode={episode}&t={at_ms / 1000}"
    )
    say(f"The viewer is at {url} (Ctrl+C ends it)")
    if open_browser:
        # Some browsers return only when they are closed.
        Thread(target=webbrowser.open, args=[url], daemon=True).start()
    server.run()


def viewer_server(
    recording: Recording | Path | str, *, episode: int = 0, host: str = "127.0.0.1", port: int = 0
) -> Server:
    """A server that listens already, and answers once it is run. A WebSocket client gets a replay of its own."""
    opened = load(recording)
    opened.episode(episode)
    html = assemble().encode()

    @lru_cache(EPISODES_KEPT)
    def documents_of(number: int) -> EpisodeDocuments:
        return EpisodeDocuments(Messages(opened, episode=number), CLIP_MS)

    def document(path: str) -> str | None:
        if path == "recording":
            return overview(opened, episode, opened.row_count("episodes"))
        if found := re.fullmatch(r"episodes/(\d{1,9})", path):
            return episodes_page(opened, int(found[1]))
        if found := re.fullmatch(r"(\d{1,9})/(.+)", path):
            return documents_of(int(found[1])).read(found[2])
        return None

    def answer(target: str) -> Response | None:
        path = urlsplit(target).path
        if path == "/":
            # The rest of the policy is in the page, so that it holds for a file too. This part works only as a header.
            return page(html, "text/html; charset=utf-8", Content_Security_Policy="frame-ancestors 'none'")
        text = document(path.removeprefix("/data/"))
        return None if text is None else page(text.encode(), "application/json")

    player = partial(replay, opened, episode=episode)
    return Server(lambda _: player(), host, port, pages=answer)
