"""Where a live stream comes from: standard input, a WebSocket server or an MQTT broker."""

import sys
from codecs import BOM_UTF8
from collections.abc import Callable, Generator, Iterator
from functools import partial
from queue import Empty, Queue
from threading import Thread
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from pydantic_core import from_json, to_json
from websockets.exceptions import ConnectionClosedOK, WebSocketException
from websockets.frames import CloseCode
from websockets.sync.client import connect

from sim.errors import require_extra
from sim.files.csv_header import LONGEST_LINE
from sim.playback.targets import Address, parse_address

IDLE_S = 0.25
PING_S = 5
MOST_WAITING = 500
"""With more messages unread, the sender is held up."""
_FORMS = {
    "ws": "ws://HOST:PORT",
    "wss": "wss://HOST:PORT",
    "mqtt": "mqtt://HOST:PORT/PREFIX",
    "mqtts": "mqtts://HOST:PORT/PREFIX",
}

Texts = Generator[str | bytes | None, None, None]
"""The messages of one connection, and None whenever IDLE_S passes without one. Losing it raises ConnectionError."""


class StreamSource(NamedTuple):
    name: str
    """With no login or query, so that it can be shown and stored."""
    connect: Callable[[], Texts]


def find_source(url: str) -> StreamSource:
    at = parse_address(url.partition("?")[0] if url.startswith("ws") else url, "source", _FORMS)
    if at.scheme == "-":
        return StreamSource("standard input", _from_standard_input)
    name = f"{at.scheme}://{f'[{at.host}]' if ':' in at.host else at.host}:{at.port}"
    if at.scheme.startswith("ws"):
        return StreamSource(
            name, partial(_from_websocket, name + urlsplit(url)._replace(scheme="", netloc="").geturl())
        )
    require_extra("mqtt", "paho", "An mqtt:// source")
    return StreamSource(f"{name}/{at.prefix}", partial(_from_broker, at))


def _from_standard_input() -> Texts:
    def read() -> None:
        # Not sys.stdin, whose lock Python takes as it exits, while this thread may still be waiting in it.
        with open(sys.stdin.fileno(), "rb", closefd=False) as file:
            for line in iter(partial(file.readline, LONGEST_LINE), b""):
                lines.put(line.removeprefix(BOM_UTF8) if len(line) < LONGEST_LINE else line)
                while len(line) == LONGEST_LINE and not line.endswith(b"\n"):  # The rest is no message of its own.
                    line = file.readline(LONGEST_LINE)
        lines.put(None)

    lines: Queue[bytes | None] = Queue(MOST_WAITING)
    Thread(target=read, daemon=True).start()
    yield from _waiting_for(lines)


def _waiting_for(queue: Queue[Any]) -> Iterator[Any]:
    """What is put in the queue, up to a None."""
    while True:
        try:
            if (item := queue.get(timeout=IDLE_S)) is None:
                return
        except Empty:
            item = None
        yield item


def _from_websocket(url: str) -> Texts:
    try:
        with connect(
            url, proxy=None, ping_interval=PING_S, ping_timeout=2 * PING_S, close_timeout=IDLE_S, max_queue=MOST_WAITING
        ) as connection:
            while True:
                try:
                    yield connection.recv(IDLE_S)
                except TimeoutError:
                    yield None
    except ConnectionClosedOK as closed:
        if closed.rcvd and closed.rcvd.code == CloseCode.GOING_AWAY:
            raise ConnectionError("the server is going down") from None
    except (OSError, WebSocketException) as error:
        raise ConnectionError(str(error)) from None


def _from_broker(at: Address) -> Texts:
    """A broker sends no snapshot to one who joins late, so one is made from the states that it retains."""
    from sim.playback.mqtt import subscription

    retained: list[Any] | None = []
    with subscription(at.host, at.port, at.prefix, at.username, at.scheme == "mqtts") as arrivals:
        for arrival in _waiting_for(arrivals):
            if isinstance(arrival, ConnectionError):
                raise arrival
            if arrival is None:
                yield None
            elif arrival.topic == f"{at.prefix}/messages":
                if retained and (snapshot := _snapshot_of(retained, arrival.payload)):
                    yield snapshot
                retained = None
                yield arrival.payload
            elif arrival.retain and retained is not None:
                retained.append(arrival.payload)


def _snapshot_of(retained: list[bytes], following: bytes) -> bytes | None:
    """None if the message that is `following` is a snapshot itself, or if these are not our messages."""
    try:
        parts, first = list(map(from_json, retained)), from_json(following)
        if first["type"] == "snapshot":
            return None
        return to_json(
            {
                "type": "snapshot",
                "t_ms": min(max(it["t_ms"] for it in parts), first["t_ms"]),
                "reason": "connect",
                "context": {it["tool"]: it["state"] for it in parts if it["type"] == "context"},
                "actions": {it["tool"]: it["arguments"] for it in parts if it["type"] == "action"},
                "animations": [{**it, "started_ms": it["t_ms"]} for it in parts if it["type"] == "animation"],
            }
        )
    except (ValueError, LookupError, TypeError):
        return None
