"""Where messages go: standard output, a WebSocket server, an MQTT broker or Foxglove."""

import os
import sys
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote, urlsplit

from sim.errors import InputError, require_extra
from sim.playback.controls import TOKEN, Source, steering_token

if TYPE_CHECKING:
    from sim.playback.server import Pages

    PagesAt = Callable[[str], Pages]

DEFAULT_PORTS = {"ws": 8765, "wss": 443, "foxglove": 8765, "mqtt": 1883, "mqtts": 8883}
DEFAULT_PREFIX = "das-sim"

_TARGETS = {
    "ws": "ws://127.0.0.1:PORT",
    "mqtt": "mqtt://HOST:PORT/PREFIX",
    "mqtts": "mqtts://HOST:PORT/PREFIX",
    "foxglove": "foxglove://127.0.0.1:PORT",
}


class Address(NamedTuple):
    scheme: str
    """`-` for standard output or input."""
    host: str
    port: int
    prefix: str
    username: str | None


def send(
    source: Source,
    to: str | Sequence[str] = "-",
    *,
    wait: bool = True,
    allow_origins: Sequence[str] = (),
    say: Callable[[str], None] = lambda _: None,
    pages: "PagesAt | None" = None,
) -> bool:
    """Play to `-`, `ws://HOST:PORT`, `mqtt://HOST:PORT/PREFIX` or `foxglove://HOST:PORT`, until all is delivered.

    Foxglove may also be given beside one of the others. `wait` is for the first client, and `allow_origins` and
    `pages` for a WebSocket server. `say` is told the address, and of clients that were cut off.
    Returns False if the reader of standard output left before the end.
    """
    targets = [parse_address(url, "to", _TARGETS) for url in ([to] if isinstance(to, str) else to)]
    viewers = [it for it in targets if it.scheme == "foxglove"]
    target = next((it for it in targets if it not in viewers), None)
    if len(targets) - len(viewers) > 1 or len(viewers) > 1 or not targets:
        raise InputError("expected one target, or one and foxglove://", field="to")
    if allow_origins and not (target and target.scheme == "ws"):
        raise InputError("only a ws:// target has origins", field="allow-origin")
    if source.live == "lock-step" and (not target or target.scheme == "-"):
        raise InputError("in lock-step a client must be able to answer; use ws:// or mqtt://", field="to")
    with ExitStack() as stack:
        for address in viewers:
            require_extra("mcap", "foxglove", "A foxglove:// target")
            from sim.playback.foxglove import FoxgloveServer

            viewer = stack.enter_context(FoxgloveServer(source.stream, address.host, address.port))
            source.mirrors.append(viewer.show)
            waiting = wait and not target
            say(f"Foxglove can connect to ws://{viewer.address}{'. Waiting for a panel to subscribe' * waiting}")
            if waiting:
                viewer.wait_for_client()
        if not target:
            deque(source.batches(), maxlen=0)
        elif target.scheme == "-":
            return _to_standard_output(source)
        elif target.scheme == "ws":
            _to_clients(source, target, wait, allow_origins, say, pages)
        else:
            _to_broker(source, target, wait, say)
    return True


def shows_a_scene(to: str | Sequence[str]) -> bool:
    """Whether one of the targets draws the actors."""
    return any(url.lower().startswith("foxglove:") for url in ([to] if isinstance(to, str) else to))


def _to_clients(
    source: Source, at: Address, wait: bool, origins: Sequence[str], say: Callable[[str], None], pages: "PagesAt | None"
) -> None:
    from sim.playback.server import Server

    server = Server(source, at.host, at.port, wait=wait, allow_origins=origins)
    say(f"Listening on ws://{server.address}{' and waiting for the first client' if wait else ''}")
    _say_token(server.token, say)
    if pages:
        server.pages = pages(server.address)
    server.run()
    if server.cut_off:
        say(f"Clients cut off before the end, because they had stopped reading: {server.cut_off}")


def _to_broker(source: Source, at: Address, wait: bool, say: Callable[[str], None]) -> None:
    require_extra("mqtt", "paho", "An mqtt:// target")
    from sim.playback.mqtt import Publisher
    from sim.playback.server import is_local

    with Publisher(source, at.host, at.port, at.prefix, at.username, at.scheme == "mqtts") as broker:
        where = f"Publishing to {at.prefix}/messages and {at.prefix}/state/ at {at.host}:{at.port}"
        if source.live:
            broker.accept_controls()
            say(f"{where}, and {'waiting for the first message on' if wait else 'reading'} {at.prefix}/control")
            _say_token(token := steering_token(required=not is_local(at.host)), say)
            broker.play(broker.steered(token, wait=wait))
        else:
            say(where)
            broker.play(source.batches())


def _say_token(token: str | None, say: Callable[[str], None]) -> None:
    if token:
        shown = f"the token in {TOKEN}" if os.environ.get(TOKEN) else f'"token":"{token}"'
        say(f"To steer, a message needs {shown}")


def _to_standard_output(source: Source) -> bool:
    out = sys.stdout.buffer
    try:
        for lines in source.batches():
            out.write("\n".join([*lines, ""]).encode())
            out.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), out.fileno())
        return False
    return True


def parse_address(url: str, field: str, forms: Mapping[str, str]) -> Address:
    """`forms` has an example for each scheme that is allowed. No error repeats the URL, which may hold a password."""
    if url == "-":
        return Address("-", "", 0, "", None)

    def refusal(problem: str) -> InputError:
        return InputError(problem, field=field)

    # Not left to urlsplit, which ends the host at a / or # inside the password.
    if ":" in url.split("://", 1)[-1].rpartition("@")[0]:
        raise refusal("others can see a password in a URL; put it in the environment, as SIM_MQTT_PASSWORD")
    expected = f"expected -, {', '.join(forms.values())}"
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise refusal(f"{expected}, with a port up to 65535") from None
    if ":" not in url:
        raise refusal(f"{expected}. For a file, use `sim {'export' if field == 'to' else 'import'}`")
    if parts.scheme not in forms or not parts.netloc or parts.query:
        raise refusal(expected)
    path = unquote(parts.path).strip("/")
    if "#" in url or {"+", "#", "\0"} & set(path):
        raise refusal("a prefix cannot hold the wildcards + and #")
    port = DEFAULT_PORTS[parts.scheme] if port is None else port
    if port == 0 and parts.scheme.startswith("mqtt"):
        raise refusal("a broker's port cannot be 0")
    username = parts.username and unquote(parts.username)
    return Address(parts.scheme, parts.hostname or "127.0.0.1", port, path or DEFAULT_PREFIX, username)
