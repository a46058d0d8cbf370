"""The one player: it decides which messages are due, and the targets only carry them."""

import reprlib
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from numbers import Real
from pathlib import Path
from threading import RLock
from typing import Self

from pydantic_core import from_json

from sim.errors import InputError
from sim.playback.cursor import Cursor
from sim.playback.messages import Message, Messages, Reason
from sim.playback.pace import Clock, Pace, Rate, checked_rate
from sim.recording import Recording

BATCH = 1000
"""Messages taken at once, when that many are due."""
NAP_S = 0.05
"""The longest wait, and so the longest that a control from another thread goes unnoticed."""


def replay(
    recording: Recording | Path | str,
    *,
    episode: int = 0,
    rate: Rate = 1,
    from_ms: int | None = None,
    until_ms: int | None = None,
    loop: bool = False,
    only: Iterable[str] | None = None,
    truth: bool = False,
    events: bool = False,
    clock: Clock = time,
) -> "Player":
    """A player of one episode. Its clock starts when the first message is asked for."""
    messages = Messages(
        recording, episode=episode, from_ms=from_ms, until_ms=until_ms, only=only, truth=truth, events=events
    )
    return Player(messages, rate, loop, clock)


class Player:
    """An iterator that gives each message when it is due. Any thread may control it."""

    def __init__(self, messages: Messages, rate: Rate = 1, loop: bool = False, clock: Clock = time) -> None:
        if loop and messages.from_ms == messages.until_ms:
            raise InputError("there is nothing to repeat: the replay begins where it ends", field="loop")
        self.messages, self.loop = messages, loop
        self.paused = False
        self.count = 0
        """Of the messages given so far."""
        self._clock, self._pace = clock, Pace(rate, clock)
        self._cursor = self._beginning(0)
        self._lock = RLock()
        self._steps, self._stopped, self._on_the_clock = 0, False, False
        self._unread: deque[str] = deque()

    @property
    def t_ms(self) -> int:
        return self._cursor.t_ms

    @property
    def play_ms(self) -> int:
        """How much of the recording has been played. A seek adds nothing to it, and a loop takes nothing away."""
        return self._cursor.play_ms

    @property
    def rate(self) -> Rate:
        return self._pace.rate

    @property
    def rate_reached(self) -> float | None:
        """Recorded time per real time, pauses apart. None until some time has passed."""
        return self._pace.reached

    @property
    def finished(self) -> bool:
        """Whether nothing more will come, short of a seek."""
        return self._stopped or (self._cursor.ended and not self.loop)

    def pause(self) -> None:
        with self._lock:
            self._leave_the_clock()
            self.paused = True

    def resume(self) -> None:
        with self._lock:
            if self.paused:
                self.paused, self._steps = False, 0
                self._join_the_clock()

    def step(self) -> None:
        """Pause, and make the next instant that has messages due."""
        with self._lock:
            self.pause()
            self._steps += 1

    def seek(self, t_ms: float) -> None:
        """Go on from the millisecond nearest to `t_ms`, with a snapshot. A paused player stays paused."""
        # A client rewinds with a seek to 0, also where an imported log begins later.
        first_ms, last_ms = 0 if self.messages.opening == "begin" else self.messages.from_ms, self.messages.until_ms
        if isinstance(t_ms, bool) or not isinstance(t_ms, Real) or not first_ms <= t_ms <= last_ms:
            expected = f"expected milliseconds from {first_ms} to {last_ms}"
            raise InputError(f"{expected}; got {reprlib.repr(t_ms)}", field="t_ms")
        with self._lock:
            self._cursor = Cursor(self.messages, "seek", max(round(t_ms), self.messages.from_ms), self.play_ms)
            self._steps, self._on_the_clock = 0, False
            self._unread.clear()

    def set_rate(self, rate: Rate) -> None:
        with self._lock:
            rate = checked_rate(rate)
            self._leave_the_clock()
            self._pace.rate = rate
            self._join_the_clock()

    def stop(self) -> None:
        """End the iteration, wherever it is."""
        with self._lock:
            self._stopped = True
            self._unread.clear()

    def status(self) -> Message:
        with self._lock:
            return {
                "type": "status",
                "t_ms": self.t_ms,
                "paused": self.paused,
                "rate": self.rate,
                "rate_reached": self.rate_reached,
                "from_ms": self.messages.from_ms,
                "until_ms": self.messages.until_ms,
                "play_ms": self.play_ms,
            }

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Message:
        """Waits for the next message, also through a pause."""
        while True:
            with self._lock:
                if not self._unread:
                    self._unread += self.take(1)
                if self._unread:
                    message: Message = from_json(self._unread.popleft())
                    return message
            if self.finished:
                raise StopIteration
            self._clock.sleep(self.wait_s())

    def due(self) -> list[Message]:
        """The messages that are due, without waiting: for a program with a loop of its own, or after `step`."""
        return list(map(from_json, self.take()))

    def batches(self) -> Iterator[list[str]]:
        """The messages as JSON text, as they fall due."""
        while self._unread or not self.finished:
            if lines := self.take():
                yield lines
            else:
                self._clock.sleep(self.wait_s())

    def take(self, most: int = BATCH) -> list[str]:
        """The JSON text of about `most` of the messages that are due, in whole instants."""
        with self._lock:
            lines = [] if self.finished else self._take(most)
            self.count += len(lines)
            if self._unread:  # Iteration has left off within an instant.
                lines[:0] = self._unread
                self._unread.clear()
            return lines

    def wait_s(self) -> float:
        """How long to wait before the next `take`."""
        with self._lock:
            cursor = self._cursor
            if self.finished or (self.paused and cursor.opened and not self._steps):
                return NAP_S
            if self.paused or cursor.ended or not cursor.opened:
                return 0
            return min(NAP_S, self._pace.wait_s(cursor.next_ms() + cursor.offset_ms))

    def catch_up(self, reason: Reason) -> Callable[[], list[str]]:
        """Makes the messages that stand in for all that has been taken up to now. It may be called later."""
        with self._lock:
            cursor, t_ms = self._cursor, self.t_ms
            if not cursor.opened:
                return list  # The next message is a snapshot anyway.
            ending = [self.messages.end()] if cursor.ended else []
        return lambda: list(map(cursor.stamp, [self.messages.snapshot(t_ms, reason), *ending]))

    def _take(self, most: int) -> list[str]:
        if self._cursor.ended and (self._steps or not self.paused):
            self._cursor, self._steps = self._beginning(self.play_ms), max(self._steps - 1, 0)
        cursor = self._cursor
        if not cursor.opened:
            if not self.count:
                cursor.next_ms()  # Read ahead before the clock starts, so that the first messages are on time too.
            lines = cursor.open()
            if not self._on_the_clock:
                self._join_the_clock()
            return lines
        if self._steps:
            self._steps -= 1
            return cursor.advance(cursor.next_ms(), 1)
        if self.paused:
            return []
        lines = cursor.advance(int(min(self._pace.due_ms() - cursor.offset_ms, self.messages.until_ms)), most)
        self._pace.count(self.play_ms)
        return lines

    def _beginning(self, play_ms: int) -> Cursor:
        return Cursor(self.messages, self.messages.opening, self.messages.from_ms, play_ms)

    def _join_the_clock(self) -> None:
        if self._cursor.opened and not self.paused:
            self._pace.anchor(self.play_ms)
            self._on_the_clock = True

    def _leave_the_clock(self) -> None:
        """Keep the part of the wait for the next message that has already passed."""
        cursor = self._cursor
        if self._on_the_clock and cursor.opened and not cursor.ended and self.rate != "max":
            cursor.advance(int(min(self._pace.due_ms() - cursor.offset_ms, cursor.next_ms() - 1)), 1)
            self._pace.count(self.play_ms)
        self._on_the_clock = False
