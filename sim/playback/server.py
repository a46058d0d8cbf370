"""The WebSocket target: one player for all clients or one for each, and plain HTTP pages beside them."""

import asyncio
import logging
import socket
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from http import HTTPStatus
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from websockets.asyncio.server import ServerConnection, serve
from websockets.datastructures import Headers
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Request, Response
from websockets.protocol import State

from sim.errors import InputError
from sim.playback.controls import MOST_CONTROL_BYTES, Reply, Source, apply_control, error_message, steering_token
from sim.playback.player import BATCH, Player
from sim.tools.tool import to_json

SEND_BUFFER_BYTES = 64 * 1024
"""The system's own buffer would hide minutes of a client's lag."""

Pages = Callable[[str], Response | None]
"""Answers a plain GET of a path with its query. None is 404. Runs in a thread of its own."""
PlayerFor = Callable[[str], Player]
"""Makes the player of a client that connected to a path with its query."""

_LOGGER = logging.getLogger(__name__)
# The library reports with a traceback each browser that opens a connection in advance and never uses it.
_LOGGER.addFilter(lambda record: record.msg != "opening handshake failed")

MOST_BEHIND = 10 * BATCH
"""A client that has more messages waiting gets a snapshot in their place."""
MOST_IN_A_WRITE = 100
"""Few enough that a slow reader is still seen to make progress."""
CLOSE_TIMEOUT_S = 30
"""At the end, a client that reads nothing for this long is cut off."""
ANSWER_TIMEOUT_S = 600
"""The library counts a page's answer as part of a handshake, which it would give up after 10 s."""

_DEFAULT_PORTS = {"http": 80, "https": 443}


def page(body: bytes, content_type: str, status: HTTPStatus = HTTPStatus.OK, **headers: str) -> Response:
    """An HTTP response with this body. In the name of a header, write _ for -."""
    fields = {
        "Content-Type": content_type,
        "Content-Length": str(len(body)),
        "Connection": "close",
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
    }
    fields |= {name.replace("_", "-"): value for name, value in headers.items()}
    return Response(status.value, status.phrase, Headers(fields), body)


class Server:
    """Listens from the moment it is made, so that `port` is known, and answers while `run` runs.

    A Player or LiveDrive is shared by all clients, and the server ends with it. With a function, each client gets a
    player of its own, which it can still seek in after the end, and the server runs until it is cancelled.
    """

    def __init__(
        self,
        source: Source | PlayerFor,
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        wait: bool = True,
        allow_origins: Iterable[str] = (),
        pages: Pages = lambda _: None,
    ) -> None:
        self._wait, self.pages = wait, pages
        self._origins = _OriginPolicy(host, allow_origins)
        ipv6 = ":" in host
        try:
            self._socket = socket.create_server((host, port), family=socket.AF_INET6 if ipv6 else socket.AF_INET)
        except (OSError, UnicodeError, TypeError) as error:
            raise InputError(f"cannot listen on {host}, port {port}: {error}. Port 0 picks a free one") from None
        self.port: int = self._socket.getsockname()[1]
        self.address = f"[{host}]:{self.port}" if ipv6 else f"{host}:{self.port}"
        beyond_loopback = not is_local(self._socket.getsockname()[0])
        self.token = steering_token(required=beyond_loopback and not callable(source) and bool(source.live))
        """What a client's message needs in order to steer, if anything."""
        self._source = source if callable(source) else _Broadcast(source, self.token)
        self.cut_off = 0
        """How many clients had stopped reading at the end."""

    def run(self) -> None:
        """Serve until the shared player has finished, or until interrupted."""
        asyncio.run(self.serve())

    async def serve(self) -> None:
        server = await serve(
            self._handle,
            sock=self._socket,
            process_request=self._respond,
            compression=None,
            max_size=MOST_CONTROL_BYTES,
            ping_timeout=None,  # A client that rests at a breakpoint gets a snapshot afterwards.
            open_timeout=ANSWER_TIMEOUT_S,
            close_timeout=CLOSE_TIMEOUT_S,
            server_header=None,
            logger=_LOGGER,
        )
        try:
            if isinstance(broadcast := self._source, _Broadcast):
                if self._wait:
                    await broadcast.has_client.wait()
                await broadcast.play()
                self.cut_off = await broadcast.close()
            else:
                await server.wait_closed()
        finally:
            for connection in server.connections:
                connection.transport.abort()  # Only after an error or an interrupt is any left.
            server.close()

    async def _respond(self, connection: ServerConnection, request: Request) -> Response | None:
        if refusal := self._origins.refusal(*map(request.headers.get_all, ("Host", "Origin"))):
            return connection.respond(HTTPStatus.FORBIDDEN, f"{refusal}\n")
        if "Upgrade" in request.headers:
            return None
        try:
            response = await asyncio.to_thread(self.pages, request.path)
        except InputError as error:
            return connection.respond(HTTPStatus.BAD_REQUEST, f"{error}\n")
        return response or connection.respond(HTTPStatus.NOT_FOUND, "No such page. A replay is read by WebSocket.\n")

    async def _handle(self, connection: ServerConnection) -> None:
        to_client = connection.transport.get_extra_info("socket")
        to_client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
        # asyncio turns off the delay of small packets only on sockets that it made itself.
        to_client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if isinstance(self._source, _Broadcast):
            await self._source.serve(connection)
            return
        assert connection.request
        try:
            broadcast = _Broadcast(await asyncio.to_thread(self._source, connection.request.path), self.token)
            async with asyncio.TaskGroup() as group:
                playing = group.create_task(broadcast.play(stay=True))
                await broadcast.serve(connection)
                playing.cancel()
        except* InputError as errors:
            await connection.send(error_message(errors.exceptions[0]))
            await connection.close(CloseCode.POLICY_VIOLATION)


class _Batch(NamedTuple):
    """Messages as WebSocket frames. They are framed once for all clients, and cost each of them one write."""

    size: int
    frames: bytes

    @classmethod
    def of(cls, lines: list[str]) -> "_Batch":
        return cls(len(lines), b"".join(Frame(Opcode.TEXT, line.encode()).serialize(mask=False) for line in lines))


class _Subscriber:
    """A client and its queue of messages. If it lags too far, the queue is dropped for a snapshot."""

    def __init__(self, connection: ServerConnection) -> None:
        self.connection = connection
        self.queue: deque[_Batch | Callable[[], list[str]]] = deque()
        self.behind = self.sent = 0
        self.lagging = self.idle = False
        self.wakeup = asyncio.Event()

    def enqueue(self, batch: _Batch) -> None:
        if self.idle and not (self.queue or self.lagging or self.connection.transport.get_write_buffer_size()):
            self.write(batch)  # To wake its task for that would take longer than the write.
            return
        if self.lagging or self.behind > MOST_BEHIND:
            self.queue.clear()
            self.lagging, self.behind = True, 0
        else:
            self.queue.append(batch)
            self.behind += batch.size
        self.wakeup.set()

    def write(self, batch: _Batch) -> None:
        if self.connection.state is State.OPEN:
            self.connection.transport.write(batch.frames)
            self.sent += 1

    @property
    def ready(self) -> bool:
        return not self.lagging and self.behind < BATCH


class _Broadcast:
    """One player and the clients that follow it. No client waits for another."""

    def __init__(self, player: Source, token: str | None) -> None:
        self.player, self._token = player, token
        self._turn, self._idle = asyncio.Lock(), asyncio.Event()
        self.has_client = asyncio.Event()
        self._clients: set[_Subscriber] = set()
        self._changed = asyncio.Event()
        self._controlled = self._closing = False

    async def play(self, *, stay: bool = False) -> None:
        """Publish messages until the player has finished or, with `stay`, until cancelled."""
        while stay or not self.player.finished:
            self._changed.clear()
            # With no clock to follow, the fastest client sets the pace.
            waiting = self.player.unpaced and self._clients and not any(it.ready for it in self._clients)
            if not waiting:
                self._publish(self.player.take())
            if not self.player.busy:
                self._idle.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(1 if waiting else self.player.wait_s()):
                    await self._changed.wait()

    async def serve(self, connection: ServerConnection) -> None:
        """Serve one client until it leaves or has had everything."""
        client = _Subscriber(connection)
        self._catch_up(client, lagged=False)
        self._clients.add(client)
        self.has_client.set()
        self._changed.set()
        tasks = [asyncio.create_task(work(client)) for work in (self._deliver, self._listen)]
        try:
            with suppress(ConnectionClosed, OSError):
                await next(asyncio.as_completed(tasks))
        finally:
            self._clients.remove(client)
            self._changed.set()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def close(self) -> int:
        """Let every client read to the end. Returns how many had stopped reading and were cut off."""
        self._closing, cut_off = True, set()
        while self._clients:
            sent_before = {client: client.sent for client in self._clients}
            for client in self._clients:
                client.wakeup.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(CLOSE_TIMEOUT_S):
                    while self._clients:
                        self._changed.clear()
                        await self._changed.wait()
            for client, sent in sent_before.items():
                if client in self._clients and client.sent == sent:
                    client.connection.transport.abort()
                    cut_off.add(client)
        return len(cut_off)

    def _publish(self, lines: list[str], first: _Subscriber | None = None) -> None:
        if self._clients:
            for at in range(0, len(lines), MOST_IN_A_WRITE):
                batch = _Batch.of(lines[at : at + MOST_IN_A_WRITE])
                for client in sorted(self._clients, key=lambda it: it is not first):
                    client.enqueue(batch)

    def _catch_up(self, client: _Subscriber, *, lagged: bool) -> None:
        client.lagging = False
        client.queue.append(self.player.catch_up("lag" if lagged else "connect"))
        if self._controlled and not self.player.finished:
            client.enqueue(_Batch.of(self._status()))

    def _status(self) -> list[str]:
        return [to_json(self.player.status())]

    async def _deliver(self, client: _Subscriber) -> None:
        while client.queue or client.lagging or not self._closing:
            if client.lagging:
                self._catch_up(client, lagged=True)
            if not client.queue:
                client.wakeup.clear()
                client.idle = True
                await client.wakeup.wait()
                client.idle = False
                continue
            if isinstance(batch := client.queue.popleft(), _Batch):
                client.behind -= batch.size
            else:
                batch = _Batch.of(await asyncio.to_thread(batch))  # The others play on while a snapshot is read.
            if self.player.unpaced:
                self._changed.set()
            client.write(batch)
            await client.connection.drain()
        await client.connection.close()

    async def _listen(self, client: _Subscriber) -> None:
        async for text in client.connection:
            try:
                async with self._turn:
                    await self._apply(text, client)
            except InputError as error:
                client.enqueue(_Batch.of([error_message(error)]))
            await asyncio.sleep(0)  # A burst of controls must not keep the others waiting.

    async def _apply(self, text: str | bytes, client: _Subscriber) -> None:
        await self._until_idle()  # The client that began an advance may have left meanwhile.
        if self._closing:
            raise InputError("the stream has ended")
        reply: Reply = apply_control(self.player, text, self._token)
        self._publish(self.player.take(), first=client)
        await self._until_idle()
        if reply == "everyone":
            self._controlled = True
            self._publish(self._status())
        elif reply == "sender":
            client.enqueue(_Batch.of(self._status()))
        self._changed.set()

    async def _until_idle(self) -> None:
        while self.player.busy:
            self._idle.clear()
            self._changed.set()
            await self._idle.wait()


class _OriginPolicy:
    """Which requests to answer, since any web page that the user opens can send one to this machine.

    Allowed are programs that are no browser, the server's own pages, pages from localhost, and the origins given.
    """

    def __init__(self, listening_on: str, allowed: Iterable[str] = ()) -> None:
        self._allowed = set(map(_normalised_origin, allowed))
        self._names = {listening_on.lower(), *(_host_of(origin) for origin in self._allowed)} - {""}

    def refusal(self, hosts: list[str], origins: list[str]) -> str | None:
        """Why a request with these Host and Origin headers is refused, if it is."""
        # A stranger's page can make its own name resolve to this machine. It then is of the same origin as the
        # server, and only Host gives it away. That cannot be done with an address, or with localhost.
        name = _host_of(f"//{hosts[0]}") if len(hosts) == 1 else ""
        if not (is_local(name) or _is_address(name) or name in self._names):
            return "This server is not known by that name. Use its address, or name it with --allow-origin http://NAME."
        for origin in map(str.lower, origins):
            own = origin == f"http://{hosts[0].lower()}"
            if not (own or is_local(_host_of(origin)) or {origin, "*"} & self._allowed):
                return "Pages of that origin may not connect. Allow it with --allow-origin."
        return None


def _normalised_origin(origin: str) -> str:
    """The origin as a browser spells it."""
    if origin in ("*", "null"):
        return origin
    try:
        parts = urlsplit(origin.strip().lower())
        if parts.scheme and parts.hostname:
            return f"{parts.scheme}://{parts.netloc.removesuffix(f':{_DEFAULT_PORTS.get(parts.scheme)}')}"
    except ValueError:
        pass
    raise InputError(f"expected an origin such as https://example.com:8080; got {origin!r}", field="allow-origin")


def _host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True


def is_local(name: str) -> bool:
    return name == "localhost" or name.endswith(".localhost") or (_is_address(name) and ip_address(name).is_loopback)
