"""The WebSocket target: one player for all clients, or one for each, and plain pages beside them."""

import asyncio
import logging
import socket
from collections.abc import Callable, Iterable
from http import HTTPStatus

from websockets.asyncio.server import ServerConnection, serve
from websockets.datastructures import Headers
from websockets.frames import CloseCode
from websockets.http11 import Request, Response

from sim.errors import InputError
from sim.playback.controls import MOST_BYTES
from sim.playback.origins import Origins
from sim.playback.player import Player
from sim.playback.room import PATIENCE_S, Room, error_message

SEND_BUFFER_BYTES = 64 * 1024
"""The system's own buffer would hide minutes of a client's lag."""

Pages = Callable[[str], Response | None]
"""Answers a plain GET of a path with its query. None is 404. Runs in a thread of its own."""
PlayerFor = Callable[[str], Player]
"""Makes the player of a client that connected to a path with its query."""

_LOGGER = logging.getLogger(__name__)
# The library reports with a traceback each browser that opens a connection in advance and never uses it.
_LOGGER.addFilter(lambda record: record.msg != "opening handshake failed")


def page(body: bytes, content_type: str, status: HTTPStatus = HTTPStatus.OK, **headers: str) -> Response:
    """An answer to a plain request. In the name of a header, write _ for -."""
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

    A Player is shared by all clients, and the server ends with it. With a function, each client gets a player of its
    own, which it can still seek in after the end, and the server runs until it is cancelled or interrupted.
    """

    def __init__(
        self,
        source: Player | PlayerFor,
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        wait: bool = True,
        allow_origins: Iterable[str] = (),
        pages: Pages = lambda _: None,
    ) -> None:
        self._source = Room(source) if isinstance(source, Player) else source
        self._wait, self._pages = wait, pages
        self._origins = Origins(host, allow_origins)
        ipv6 = ":" in host
        try:
            self._socket = socket.create_server((host, port), family=socket.AF_INET6 if ipv6 else socket.AF_INET)
        except (OSError, UnicodeError, TypeError) as error:
            raise InputError(f"cannot listen on {host}, port {port}: {error}. Port 0 picks a free one") from None
        self.port: int = self._socket.getsockname()[1]
        self.address = f"[{host}]:{self.port}" if ipv6 else f"{host}:{self.port}"
        self.cut_off = 0
        """How many clients had stopped reading at the end."""

    def run(self) -> None:
        asyncio.run(self.serve())

    async def serve(self) -> None:
        server = await serve(
            self._attend,
            sock=self._socket,
            process_request=self._answer,
            compression=None,
            max_size=MOST_BYTES,
            ping_timeout=None,  # A client that rests at a breakpoint gets a snapshot afterwards.
            close_timeout=PATIENCE_S,
            server_header=None,
            logger=_LOGGER,
        )
        try:
            if isinstance(room := self._source, Room):
                if self._wait:
                    await room.visited.wait()
                await room.play()
                self.cut_off = await room.close()
            else:
                await server.wait_closed()
        finally:
            for connection in server.connections:
                connection.transport.abort()  # Only after an error or an interrupt is any left.
            server.close()

    async def _answer(self, connection: ServerConnection, request: Request) -> Response | None:
        if refusal := self._origins.refusal(*map(request.headers.get_all, ("Host", "Origin"))):
            return connection.respond(HTTPStatus.FORBIDDEN, f"{refusal}\n")
        if "Upgrade" in request.headers:
            return None
        try:
            response = await asyncio.to_thread(self._pages, request.path)
        except InputError as error:
            return connection.respond(HTTPStatus.BAD_REQUEST, f"{error}\n")
        return response or connection.respond(HTTPStatus.NOT_FOUND, "No such page. A replay is read by WebSocket.\n")

    async def _attend(self, connection: ServerConnection) -> None:
        to_client = connection.transport.get_extra_info("socket")
        to_client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
        # asyncio turns off the delay of small packets only on sockets that it made itself.
        to_client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if isinstance(self._source, Room):
            await self._source.attend(connection)
            return
        assert connection.request
        try:
            room = Room(await asyncio.to_thread(self._source, connection.request.path))
            async with asyncio.TaskGroup() as group:
                playing = group.create_task(room.play(stay=True))
                await room.attend(connection)
                playing.cancel()
        except* InputError as errors:
            await connection.send(error_message(errors.exceptions[0]))
            await connection.close(CloseCode.POLICY_VIOLATION)
