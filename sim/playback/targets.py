"""Where a replay goes: standard output, a WebSocket server or an MQTT broker."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from sim.errors import InputError, require_extra
from sim.playback.player import Player

DEFAULT_PORTS = {"ws": 8765, "mqtt": 1883, "mqtts": 8883}
DEFAULT_PREFIX = "das-sim"


class _Target(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str
    username: str | None


def send(
    player: Player,
    to: str = "-",
    *,
    wait: bool = True,
    allow_origins: Sequence[str] = (),
    say: Callable[[str], None] = lambda _: None,
) -> bool:
    """Play to `-`, `ws://HOST:PORT` or `mqtt://HOST:PORT/PREFIX`, and return when all is delivered.

    `wait` and `allow_origins` are for a WebSocket server. `say` is told the address, and of clients that were cut off.
    Returns False if the reader of standard output left before the end.
    """
    target = None if to == "-" else _parse(to)
    if allow_origins and not (target and target.scheme == "ws"):
        raise InputError("only a ws:// target has origins", field="allow-origin")
    if target is None:
        return _to_standard_output(player)
    if target.scheme == "ws":
        from sim.playback.server import Server

        server = Server(player, target.host, target.port, wait=wait, allow_origins=allow_origins)
        say(f"Listening on ws://{server.address}{' and waiting for the first client' if wait else ''}")
        server.run()
        if server.cut_off:
            say(f"Clients cut off before the end, because they had stopped reading: {server.cut_off}")
    else:
        require_extra("mqtt", "paho", "An mqtt:// target")
        from sim.playback.mqtt import Publisher

        prefix = target.path or DEFAULT_PREFIX
        with Publisher(player, target.host, target.port, prefix, target.username, target.scheme == "mqtts") as broker:
            say(f"Publishing to {prefix}/messages and {prefix}/state/ at {target.host}:{target.port}")
            broker.play()
    return True


def _to_standard_output(player: Player) -> bool:
    out = sys.stdout.buffer
    try:
        for lines in player.batches():
            out.write("\n".join([*lines, ""]).encode())
            out.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), out.fileno())
        return False
    return True


def _parse(url: str) -> _Target:
    """No error repeats the URL, which may hold a password."""

    def refusal(problem: str) -> InputError:
        return InputError(problem, field="to")

    # Not left to urlsplit, which ends the host at a / or # inside the password.
    if ":" in url.split("://", 1)[-1].rpartition("@")[0]:
        raise refusal("others can see a password in a URL; put it in the environment, as SIM_MQTT_PASSWORD")
    expected = "expected -, ws://127.0.0.1:PORT, mqtt://HOST:PORT/PREFIX or mqtts://HOST:PORT/PREFIX"
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise refusal(f"{expected}, with a port up to 65535") from None
    if ":" not in url:
        raise refusal(f"{expected}. For a file, use `sim export`")
    if parts.scheme not in DEFAULT_PORTS or not parts.netloc or parts.query:
        raise refusal(expected)
    path = unquote(parts.path).strip("/")
    if "#" in url or {"+", "#", "\0"} & set(path):
        raise refusal("a prefix cannot hold the wildcards + and #")
    port = DEFAULT_PORTS[parts.scheme] if port is None else port
    if port == 0 and parts.scheme != "ws":
        raise refusal("a broker's port cannot be 0")
    return _Target(parts.scheme, parts.hostname or "127.0.0.1", port, path, parts.username and unquote(parts.username))
