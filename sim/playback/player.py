"""The player, which decides when each message is due. Targets only deliver what it gives them."""

import reprlib
import time
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from numbers import Real
from pathlib import Path
from threading import RLock
from typing import Any, Self

import polars as pl
from pydantic_core import from_json

from sim.errors import InputError
from sim.playback.controls import Live, Reply
from sim.playback.messages import Message, Messages, Reason, Stream
from sim.playback.pacer import POLL_S, Pacer, Rate, WallClock, checked_rate
from sim.recording import Recording
from sim.tools.tool import to_json

BATCH = 1000
"""Messages taken at once, when that many are due."""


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
    actors: bool = False,
    clock: WallClock = time,
) -> "Player":
    """A player of one episode. Its clock starts when the first message is asked for."""
    messages = Messages(
        recording,
        episode=episode,
        from_ms=from_ms,
        until_ms=until_ms,
        only=only,
        truth=truth,
        events=events,
        actors=actors,
    )
    return Player(messages, rate, loop, clock)


class Player:
    """An iterator that gives each message when it is due. Any thread may control it."""

    controls: Mapping[str, Sequence[str]] = {
        "pause": (),
        "resume": (),
        "step": (),
        "seek": ("t_ms",),
        "rate": ("rate",),
        "status": (),
    }
    live: Live | None = None
    busy = False

    def __init__(self, messages: Messages, rate: Rate = 1, loop: bool = False, clock: WallClock = time) -> None:
        if loop and messages.from_ms == messages.until_ms:
            raise InputError("there is nothing to repeat: the replay begins where it ends", field="loop")
        self.messages, self.loop = messages, loop
        self.mirrors: list[Callable[[list[str]], None]] = []
        self.paused = False
        self.count = 0
        """How many messages have been given so far."""
        self._clock, self._pacer = clock, Pacer(rate, clock)
        self._playhead = self._rewound(0)
        self._lock = RLock()
        self._steps, self._stopped, self._pacing = 0, False, False
        self._unread: deque[str] = deque()

    @property
    def stream(self) -> Stream:
        return self.messages.stream

    @property
    def unpaced(self) -> bool:
        return self.rate == "max"

    @property
    def t_ms(self) -> int:
        return self._playhead.t_ms

    @property
    def play_ms(self) -> int:
        """How much of the recording has been played. A seek adds nothing to it, and a loop takes nothing away."""
        return self._playhead.play_ms

    @property
    def rate(self) -> Rate:
        return self._pacer.rate

    @property
    def rate_reached(self) -> float | None:
        """Recorded time per real time, pauses apart. None until some time has passed."""
        return self._pacer.measured_rate

    @property
    def finished(self) -> bool:
        """Whether nothing more will come, short of a seek."""
        return self._stopped or (self._playhead.ended and not self.loop)

    def pause(self) -> None:
        with self._lock:
            self._stop_pacing()
            self.paused = True

    def resume(self) -> None:
        with self._lock:
            if self.paused:
                self.paused, self._steps = False, 0
                self._start_pacing()

    def step(self) -> None:
        """Pause, and make the next instant that has messages due."""
        with self._lock:
            self.pause()
            self._steps += 1

    def seek(self, t_ms: float) -> None:
        """Go on from the millisecond nearest to `t_ms`, with a snapshot. A paused player stays paused."""
        # A client rewinds with a seek to 0, also where an imported log begins later.
        first_ms, last_ms = (
            0 if self.messages.first_reason == "begin" else self.messages.from_ms,
            self.messages.until_ms,
        )
        if isinstance(t_ms, bool) or not isinstance(t_ms, Real) or not first_ms <= t_ms <= last_ms:
            expected = f"expected milliseconds from {first_ms} to {last_ms}"
            raise InputError(f"{expected}; got {reprlib.repr(t_ms)}", field="t_ms")
        with self._lock:
            self._playhead = _Playhead(self.messages, "seek", max(round(t_ms), self.messages.from_ms), self.play_ms)
            self._steps, self._pacing = 0, False
            self._unread.clear()

    def set_rate(self, rate: Rate) -> None:
        with self._lock:
            rate = checked_rate(rate)
            self._stop_pacing()
            self._pacer.rate = rate
            self._start_pacing()

    def stop(self) -> None:
        """End the iteration, wherever it is."""
        with self._lock:
            self._stopped = True
            self._unread.clear()

    def control(self, type_: str, fields: Mapping[str, Any]) -> Reply:
        """Carry out a client's message with the method of its name."""
        getattr(self, "set_rate" if type_ == "rate" else type_)(*map(fields.get, self.controls[type_]))
        return "everyone"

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
            for mirror in self.mirrors if lines else ():
                mirror(lines)
            if self._unread:  # Iteration has left off within an instant.
                lines[:0] = self._unread
                self._unread.clear()
            return lines

    def wait_s(self) -> float:
        """How long to wait before the next `take`."""
        with self._lock:
            playhead = self._playhead
            if self.finished or (self.paused and playhead.started and not self._steps):
                return POLL_S
            if self.paused or playhead.ended or not playhead.started:
                return 0
            return min(POLL_S, self._pacer.wait_s(playhead.next_ms() + playhead.offset_ms))

    def catch_up(self, reason: Reason) -> Callable[[], list[str]]:
        """A function, safe to call later, that gives a snapshot in place of all messages taken so far."""
        with self._lock:
            playhead, t_ms = self._playhead, self.t_ms
            if not playhead.started:
                return list  # The next message is a snapshot anyway.
            ending = [self.messages.end()] if playhead.ended else []
        return lambda: list(map(playhead.stamp, [self.messages.snapshot(t_ms, reason), *ending]))

    def _take(self, most: int) -> list[str]:
        if self._playhead.ended and (self._steps or not self.paused):
            self._playhead, self._steps = self._rewound(self.play_ms), max(self._steps - 1, 0)
        playhead = self._playhead
        if not playhead.started:
            if not self.count:
                playhead.next_ms()  # Read ahead before the clock starts, so that the first messages are on time too.
            lines = playhead.start()
            if not self._pacing:
                self._start_pacing()
            return lines
        if self._steps:
            self._steps -= 1
            return playhead.advance(playhead.next_ms(), 1)
        if self.paused:
            return []
        lines = playhead.advance(int(min(self._pacer.due_ms() - playhead.offset_ms, self.messages.until_ms)), most)
        self._pacer.count(self.play_ms)
        return lines

    def _rewound(self, play_ms: int) -> "_Playhead":
        return _Playhead(self.messages, self.messages.first_reason, self.messages.from_ms, play_ms)

    def _start_pacing(self) -> None:
        if self._playhead.started and not self.paused:
            self._pacer.anchor(self.play_ms)
            self._pacing = True

    def _stop_pacing(self) -> None:
        """Keep the part of the wait for the next message that has already passed."""
        playhead = self._playhead
        if self._pacing and playhead.started and not playhead.ended and self.rate != "max":
            playhead.advance(int(min(self._pacer.due_ms() - playhead.offset_ms, playhead.next_ms() - 1)), 1)
            self._pacer.count(self.play_ms)
        self._pacing = False


class _Playhead:
    """A position that only moves forward. It has given out all messages up to `t_ms`, as JSON with `play_ms`."""

    def __init__(self, messages: Messages, reason: Reason, t_ms: int, play_ms: int) -> None:
        self.t_ms = t_ms
        self.offset_ms = play_ms - t_ms
        self.started = self.ended = False
        """Whether the snapshot, and the end, have been given."""
        self._messages, self._reason = messages, reason
        self._frames = messages.after(t_ms, reason)
        self._times_ms: list[int] = []
        self._lines: list[str] = []
        self._at = 0

    @property
    def play_ms(self) -> int:
        return self.t_ms + self.offset_ms

    def next_ms(self) -> int:
        """When the next message is due. It may have to be read first."""
        if self._at == len(self._lines):
            if (frame := next(self._frames, None)) is None:
                return self._messages.until_ms
            play_ms = pl.col("t_ms") + self.offset_ms
            stamped = pl.concat_str(pl.col("line").str.strip_suffix("}"), pl.lit(',"play_ms":'), play_ms, pl.lit("}"))
            self._times_ms, self._lines = frame["t_ms"].to_list(), frame.select(stamped).to_series().to_list()
            self._at = 0
        return self._times_ms[self._at]

    def start(self) -> list[str]:
        """The snapshot. After `begin`, the events of its instant come with it."""
        lines = [self.stamp(self._messages.snapshot(self.t_ms, self._reason))]
        self.started = True
        return lines + (self.advance(self.t_ms, 1) if self._reason == "begin" else self._end_if_reached())

    def advance(self, to_ms: int, most: int) -> list[str]:
        """Move towards `to_ms`, and stop after the instant in which `most` messages are reached."""
        self.next_ms()
        if (start := self._at) < len(self._lines):
            to_ms = min(to_ms, self._times_ms[min(start + most, len(self._lines)) - 1])
            self._at = bisect_right(self._times_ms, to_ms, start)
        self.t_ms = max(self.t_ms, min(to_ms, self._messages.until_ms))
        return self._lines[start : self._at] + self._end_if_reached()

    def stamp(self, message: Message) -> str:
        return to_json({**message, "play_ms": message["t_ms"] + self.offset_ms})

    def _end_if_reached(self) -> list[str]:
        self.ended = self.t_ms == self._messages.until_ms
        return [self.stamp(self._messages.end())] if self.ended else []
