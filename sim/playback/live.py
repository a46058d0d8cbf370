"""A drive that is simulated while it is played, and that its clients call and steer."""

import reprlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

from sim.drive import Drive
from sim.errors import InputError, inside
from sim.files.durations import LONGEST_MS, parse_duration
from sim.playback.controls import Live, Reply
from sim.playback.live_messages import LiveEncoder, line_of
from sim.playback.messages import Message, Reason, Stream
from sim.playback.pacer import POLL_S, Pacer, Rate, WallClock, checked_rate
from sim.recording.writer import COMMIT_S

MOST_TICKS_AT_ONCE = 200
"""About as many messages as a replay gives at once."""
BLOCK_ROWS = 1024
"""A run's block is so long that writing it would hold up the clients."""
CALLER = "client"


class LiveDrive:
    """Gives a Drive's messages as they fall due. In lock-step, time moves only on `advance` and `step`.

    It is for one thread. Its clock starts when the first message is taken.
    """

    controls: Mapping[str, Sequence[str]] = {
        "action": ("tool", "arguments", "cause", "observed_ms"),
        "do": ("effect", "with", "for"),
        "advance": ("to_ms",),
        "rate": ("rate",),
        **dict.fromkeys(("pause", "resume", "step", "finish", "status"), ()),
    }

    def __init__(
        self,
        drive: Drive,
        *,
        rate: Rate = 1,
        lock_step: bool = False,
        truth: bool = False,
        events: bool = False,
        actors: bool = False,
        clock: WallClock = time,
    ) -> None:
        if lock_step and rate != 1:
            raise InputError("in lock-step the clients set the pace; leave out one or the other", field="rate")
        self.drive, self.paused = drive, lock_step
        self.live: Live | None = "lock-step" if lock_step else "real-time"
        drive.caller, drive.block_rows = CALLER, BLOCK_ROWS
        self._registry, self._clock = drive.registry, clock
        self.mirrors: list[Callable[[list[str]], None]] = []
        self.count = 0
        """How many messages have been given so far."""
        self.calls_without_look = 0
        """Calls in running time that had no `observed_ms`, so that their decision latency is not known."""
        self._pacer, self._encoder = Pacer(rate, clock), LiveEncoder(drive, truth=truth, events=events, actors=actors)
        self._advance_to_ms: int | None = None
        self._taken_ms = 0
        self._commit_s: float | None = None
        """When what has happened since the last commit is due on the disk."""
        self._prepared = self._stopped = self._finishing = self._ended = False
        self.failure: Exception | None = None
        """What ended the drive early, such as a policy that raised."""

    @property
    def stream(self) -> Stream:
        return Stream(self._registry, self.drive.truth_columns, self.drive.start, 0, self.drive.duration_ms)

    @property
    def rate(self) -> Rate:
        return self._pacer.rate

    @property
    def finished(self) -> bool:
        return self._stopped or self._ended

    @property
    def busy(self) -> bool:
        return self._advance_to_ms is not None and not self.finished

    @property
    def unpaced(self) -> bool:
        return self.busy or (self.rate == "max" and not self.paused)

    def prepare(self) -> None:
        """Set up the drive and its recording, so that no client waits for that."""
        if not self._prepared:
            self._prepared = True
            self.drive.listen(self._encoder.encode)
            self.drive.publish()
            for tool in self._registry.actions.values():
                tool.prepare()

    def take(self) -> list[str]:
        if self.finished:
            return []
        self.prepare()
        encoder, drive = self._encoder, self.drive
        if not drive.is_over:
            with self._ending_on_failure():
                self._move_on()
        if drive.is_over:
            encoder.add({"type": "end", "t_ms": drive.now_ms})
            self._ended = True
        lines, self._taken_ms = encoder.take(), drive.now_ms
        self.count += len(lines)
        for mirror in self.mirrors if lines else ():
            mirror(lines)
        return lines

    def batches(self) -> Iterator[list[str]]:
        while not self.finished:
            if lines := self.take():
                yield lines
            self._clock.sleep(self.wait_s())

    def wait_s(self) -> float:
        if self.finished or (self.count and self.paused and not self.busy):
            return POLL_S
        return 0 if self.busy or not self.count else min(POLL_S, self._pacer.wait_s(self.drive.next_ms))

    def catch_up(self, reason: Reason) -> Callable[[], list[str]]:
        if not self.count:
            return list  # The next message is a snapshot anyway.
        messages = [self._encoder.snapshot(self._taken_ms, reason)]
        if self._ended:
            messages.append({"type": "end", "t_ms": self._taken_ms})
        return list(map(line_of, messages)).copy

    def status(self) -> Message:
        return {
            "type": "status",
            "t_ms": self.drive.now_ms,
            "paused": self.paused,
            "rate": self.rate,
            "rate_reached": self._pacer.measured_rate,
            "from_ms": 0,
            "until_ms": self.drive.duration_ms,
            "live": self.live,
            "play_ms": self.drive.now_ms,
        }

    def stop(self) -> None:
        """Give no more messages. Any thread may call this."""
        self._stopped = True

    def finish_soon(self) -> None:
        """End the drive with the next `take`. Any thread may call this."""
        self._finishing = True

    def control(self, type_: str, fields: Mapping[str, Any]) -> Reply:
        if self.finished or self.drive.is_over:
            raise InputError("the drive has ended")
        if self.live == "lock-step" and type_ in ("resume", "rate"):
            raise InputError('this drive is in lock-step; move it with {"type":"advance","to_ms":...}', field="type")
        self.prepare()
        with self._ending_on_failure():
            return self._carry_out(type_, fields)
        return "nobody"

    @contextmanager
    def _ending_on_failure(self) -> Iterator[None]:
        """Clients then get an `end`, and `failure` says why."""
        try:
            yield
        except Exception as error:
            if not self.drive.is_over:
                raise
            self.failure = error

    def _move_on(self) -> None:
        drive = self.drive
        if not self.count:
            self._pacer.anchor(0)
        elif self._advance_to_ms is not None:
            self._run_towards(self._advance_to_ms)
        elif not self.paused:
            self._follow_clock()
        if self._finishing or self._taken_ms == drive.duration_ms:
            drive.finish()
            return
        drive.publish()
        if drive.now_ms > self._taken_ms:
            self._commit_soon()
        if self._commit_s is not None and self._clock.monotonic() >= self._commit_s:
            self._commit_s = None
            drive.commit()
        if drive.now_ms == drive.duration_ms:  # Its last messages go out first, and do not wait for the disk.
            self._advance_to_ms = drive.duration_ms
        elif drive.now_ms == self._advance_to_ms:
            self._advance_to_ms = None

    def _commit_soon(self) -> None:
        if self._commit_s is None:
            self._commit_s = self._clock.monotonic() + COMMIT_S

    def _carry_out(self, type_: str, fields: Mapping[str, Any]) -> Reply:
        if self.count and not self.paused and self.rate != "max":
            self._follow_clock()  # A message takes effect when it arrives, also between two ticks.
        self._commit_soon()
        match type_:
            case "action":
                self._call(fields)
                return "nobody"
            case "do":
                self._do(fields)
                return "sender"
            case "finish":
                self.finish_soon()
                return "nobody"
            case "advance" if not self.paused:
                raise InputError("the clock is running; pause first, or serve with --lock-step", field="type")
            case "advance":
                to_ms = _time_between(fields, "to_ms", self.drive.now_ms, LONGEST_MS)
                self._advance_to_ms = min(to_ms, self.drive.duration_ms)
            case "step":
                self.paused, self._advance_to_ms = True, self.drive.next_ms
            case "rate":
                self._pacer.rate = checked_rate(fields.get("rate"))
            case _:
                self.paused = type_ == "pause"
        self._pacer.anchor(self.drive.now_ms)
        return "everyone"

    def _follow_clock(self) -> None:
        self._run_towards(self._pacer.due_ms())
        self._pacer.count(self.drive.now_ms)

    def _run_towards(self, t_ms: float) -> None:
        self.drive.advance(int(min(t_ms, self.drive.now_ms + MOST_TICKS_AT_ONCE * self.drive.tick_ms)))

    def _call(self, fields: Mapping[str, Any]) -> None:
        with inside("tool"):
            tool = self._registry.action(_text(fields, "tool"))
        with inside("arguments"):
            tool.check(arguments := fields.get("arguments", {}))
        with inside("cause"):
            cause = None if fields.get("cause") is None else _text(fields, "cause")
        observed_ms = None
        if fields.get("observed_ms") is not None:
            observed_ms = _time_between(fields, "observed_ms", 0, self.drive.now_ms)
        self.drive.call(tool.name, arguments, cause, observed_ms)
        self.calls_without_look += observed_ms is None and not self.paused and self.drive.is_policy

    def _do(self, fields: Mapping[str, Any]) -> None:
        with inside("effect"):
            effect = _text(fields, "effect")
            if effect in self._registry.actions:
                raise InputError(f'{effect} is an Action; call it with {{"type":"action","tool":...,"arguments":...}}')
        lasts = fields.get("for")
        if lasts is not None and type(lasts) is not int:
            with inside("for"):
                lasts = parse_duration(lasts)
        try:
            reason = self.drive.do(effect, fields.get("with", {}), lasts)
        except InputError as error:  # A scenario's step names its effect under `do`.
            raise InputError(error.problem, field="effect" if error.field == "do" else error.field) from None
        if reason:
            raise InputError(f"{effect} cannot happen now: {reason}", field="effect")


def _text(fields: Mapping[str, Any], name: str) -> str:
    if not isinstance(value := fields.get(name), str):
        raise InputError(f"expected a name as text; got {reprlib.repr(value)}")
    return value


def _time_between(fields: Mapping[str, Any], name: str, first_ms: int, last_ms: int) -> int:
    value: Any = fields.get(name)
    if type(value) not in (int, float) or not first_ms <= value <= last_ms:
        expected = f"expected milliseconds since the drive's start, from {first_ms} to {last_ms}"
        raise InputError(f"{expected}; got {reprlib.repr(value)}", field=name)
    return round(cast(float, value))
