"""The viewer as a server on the user's machine."""

import re
import webbrowser
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from hashlib import sha256
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Literal
from urllib.parse import parse_qsl, urlsplit

from websockets.http11 import Response

from sim.errors import InputError
from sim.files.durations import format_duration
from sim.playback import replay
from sim.playback.messages import Messages
from sim.playback.server import Pages, Server, page
from sim.recording import Recording, load
from sim.recording.format import EpisodeRow
from sim.tools import to_json
from sim.viewer.documents import EpisodeDocuments, overview
from sim.viewer.page import assemble

if TYPE_CHECKING:
    from sim.viewer.picker import Picker

CLIP_MS = 10_000
"""Short, so that a seek has little to read."""
EPISODES_KEPT = 16

_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}

Source = Recording | Path | str
Documents = Callable[[str, Mapping[str, str]], str | None]
"""Gives the JSON text at a path with a query, if there is any."""


def view(
    recording: Source,
    *,
    episode: int = 0,
    at_ms: int | Literal["failure"] | None = None,
    beside: Source | None = None,
    host: str = "127.0.0.1",
    port: int = 0,
    open_browser: bool = True,
    say: Callable[[str], None] = print,
) -> None:
    """Serve the viewer until interrupted. Port 0 picks a free one, and `say` is told the address.

    With `at_ms` the page opens paused at that instant, or at the episode's `failure` if it has one. The same episode of
    the recording `beside` plays in step.
    """
    recording = load(recording)
    end_ms = recording.episode(episode).duration_ms
    if at_ms == "failure":
        from sim.viewer.picker import judged

        at_ms = next(judged(recording, episode)).t_ms
    elif at_ms is not None and not 0 <= at_ms <= end_ms:
        raise InputError(f"expected a time in the episode, which ends at {format_duration(end_ms)}", field="--at")
    server = viewer_server(recording, episode=episode, beside=beside, host=host, port=port)
    announce(server.address, "" if at_ms is None else f"#episode={episode}&t={at_ms / 1000}", open_browser, say)
    server.run()


def announce(address: str, link: str, open_browser: bool, say: Callable[[str], None]) -> None:
    """Say where the page is, and open it if that is wanted."""
    name, _, port = address.rpartition(":")
    url = f"http://{_EVERY_ADDRESS.get(name, name)}:{port}/{link}"
    say(f"The viewer is at {url} (Ctrl+C ends it)")
    if open_browser:
        # Some browsers return only when they are closed.
        Thread(target=webbrowser.open, args=[url], daemon=True).start()


def viewer_server(
    recording: Source, *, episode: int = 0, beside: Source | None = None, host: str = "127.0.0.1", port: int = 0
) -> Server:
    """A server that listens already, and answers once it is run. A WebSocket client gets a replay of its own."""
    folders = [_Folder(load(it)) for it in (recording, beside) if it is not None]
    for folder, number in zip(folders, (episode, 0), strict=False):
        folder.shown.recording.episode(number)

    def document(path: str, query: Mapping[str, str]) -> str | None:
        if path == "recordings":
            first, *others = (folder.latest() for folder in folders)
            asked = query.get("episode", "")[:9]
            row = first.recording.episode(int(asked) if asked.isdecimal() else episode)
            numbers = [(first, row.episode), *((it, it.partner_of(row)) for it in others)]
            return to_json([overview(it.recording, number) | {"path": f"{it.version}/"} for it, number in numbers])
        if not (found := re.fullmatch(r"([0-9a-f]{12})/(.+)", path)):
            return None
        if shown := next((it.shown for it in folders if it.shown.version == found[1]), None):
            return shown.read(found[2], query)
        raise InputError("This recording has been replaced. Reload the page to see the new one.")

    return Server(
        lambda _: replay(folders[0].latest().recording, episode=episode), host, port, pages=pages_of(document)
    )


def pages_of(documents: Documents) -> Pages:
    """The page at /, and its documents under /data/."""
    html = assemble().encode()

    def answer(target: str) -> Response | None:
        url = urlsplit(target)
        if url.path == "/":
            # The rest of the policy is in the page, so that it holds for a file too. This part works only as a header.
            return page(html, "text/html; charset=utf-8", Content_Security_Policy="frame-ancestors 'none'")
        text = documents(url.path.removeprefix("/data/"), dict(parse_qsl(url.query)))
        return None if text is None else page(text.encode(), "application/json")

    return answer


class _Shown:
    """A recording's documents. Their paths begin with its version, so that no page mixes two runs."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        versions = [part.version for table in recording.tables for part in recording.parts(table)]
        self.version = sha256(ascii(versions).encode()).hexdigest()[:12]
        self._documents_of = lru_cache(EPISODES_KEPT)(
            lambda number: EpisodeDocuments(Messages(recording, episode=number), CLIP_MS)
        )

    def read(self, path: str, query: Mapping[str, str]) -> str | None:
        if path in ("choices", "episodes"):
            return to_json(self._picker.choices() if path == "choices" else self._picker.page(query))
        found = re.fullmatch(r"(\d{1,9})/(.+)", path)
        return self._documents_of(int(found[1])).read(found[2]) if found else None

    def partner_of(self, other: EpisodeRow) -> int:
        """The episode that is most like one of another recording: by scenario, then replicate, seed and number."""
        keys = ["scenario", "replicate", "seed", "episode"]
        rows = self.recording.table("episodes", keys).to_pylist()
        return int(max(rows, key=lambda row: [row[key] == getattr(other, key) for key in keys])["episode"])

    @cached_property
    def _picker(self) -> "Picker":
        from sim.viewer.picker import Picker  # The first picture must not wait for the judges to be imported.

        return Picker(self.recording)


class _Folder:
    """A recording's folder, in which another run may take its place."""

    def __init__(self, recording: Recording) -> None:
        self.shown = _Shown(recording)

    def latest(self) -> _Shown:
        if (now := _Shown(load(self.shown.recording.path))).version != self.shown.version:
            self.shown = now
        return self.shown
