"""One player and the WebSocket clients that watch it. No client waits for another."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from sim.errors import InputError
from sim.playback.controls import obey
from sim.playback.player import BATCH, Player
from sim.tools.tool import to_json

MOST_BEHIND = 10 * BATCH
"""A client that has more messages waiting gets a snapshot in their place."""
PATIENCE_S = 30
"""At the end, a client that reads nothing for this long is cut off."""


class _Client:
    def __init__(self, connection: ServerConnection) -> None:
        self.connection = connection
        self.queue: deque[list[str] | Callable[[], list[str]]] = deque()
        self.behind = self.sent = 0
        self.lagging = False
        self.called = asyncio.Event()

    def offer(self, lines: list[str]) -> None:
        if self.lagging or self.behind > MOST_BEHIND:
            self.queue.clear()
            self.lagging, self.behind = True, 0
        else:
            self.queue.append(lines)
            self.behind += len(lines)
        self.called.set()

    @property
    def ready(self) -> bool:
        return not self.lagging and self.behind < BATCH


class Room:
    def __init__(self, player: Player) -> None:
        self.player = player
        self.visited = asyncio.Event()
        self._clients: set[_Client] = set()
        self._stirred = asyncio.Event()
        self._steered = self._closing = False

    async def play(self, *, stay: bool = False) -> None:
        """Hand out messages until the player has finished or, with `stay`, until cancelled."""
        while stay or not self.player.finished:
            self._stirred.clear()
            # With no clock to follow, the fastest client sets the pace.
            held = self.player.rate == "max" and self._clients and not any(it.ready for it in self._clients)
            if not held:
                self._hand_out(self.player.take())
            with suppress(TimeoutError):
                async with asyncio.timeout(1 if held else self.player.wait_s()):
                    await self._stirred.wait()

    async def attend(self, connection: ServerConnection) -> None:
        """Serve one client until it leaves or has had everything."""
        client = _Client(connection)
        self._catch_up(client, lagged=False)
        self._clients.add(client)
        self.visited.set()
        self._stirred.set()
        tasks = [asyncio.create_task(work(client)) for work in (self._deliver, self._listen)]
        try:
            with suppress(ConnectionClosed):
                await next(asyncio.as_completed(tasks))
        finally:
            self._clients.remove(client)
            self._stirred.set()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def close(self) -> int:
        """Let every client read to the end. Returns how many had stopped reading and were cut off."""
        self._closing, cut_off = True, 0
        while self._clients:
            sent_before = {client: client.sent for client in self._clients}
            for client in self._clients:
                client.called.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE_S):
                    while self._clients:
                        self._stirred.clear()
                        await self._stirred.wait()
            for client, sent in sent_before.items():
                if client in self._clients and client.sent == sent:
                    client.connection.transport.abort()
                    cut_off += 1
        return cut_off

    def _hand_out(self, lines: list[str]) -> None:
        if lines:
            for client in self._clients:
                client.offer(lines)

    def _catch_up(self, client: _Client, *, lagged: bool) -> None:
        client.lagging = False
        client.queue.append(self.player.catch_up("lag" if lagged else "connect"))
        if self._steered and not self.player.finished:
            client.offer(self._status())

    def _status(self) -> list[str]:
        return [to_json(self.player.status())]

    async def _deliver(self, client: _Client) -> None:
        while client.queue or client.lagging or not self._closing:
            if client.lagging:
                self._catch_up(client, lagged=True)
            if not client.queue:
                client.called.clear()
                await client.called.wait()
                continue
            if callable(lines := client.queue.popleft()):
                lines = await asyncio.to_thread(lines)  # The others play on while a snapshot is read.
            else:
                client.behind -= len(lines)
            if self.player.rate == "max":
                self._stirred.set()
            for line in lines:
                await client.connection.send(line)
                client.sent += 1
        await client.connection.close()

    async def _listen(self, client: _Client) -> None:
        async for text in client.connection:
            try:
                if self._closing:
                    raise InputError("the replay has ended")
                steered = obey(self.player, text)
            except InputError as error:
                await client.connection.send(error_message(error))
            else:
                if steered:
                    self._steered = True
                    self._hand_out(self.player.take() + self._status())
                    self._stirred.set()
                else:
                    client.offer(self._status())
            await asyncio.sleep(0)  # A burst of controls must not keep the others waiting.


def error_message(error: Exception) -> str:
    return to_json({"type": "error", "message": str(error)})
