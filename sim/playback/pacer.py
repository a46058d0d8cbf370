"""The pace of a replay or a live drive: real time, mapped to play time at a rate."""

import reprlib
from math import floor, inf
from typing import Literal, Protocol

from sim.errors import InputError

SLOWEST, FASTEST = 0.1, 1_000_000

Rate = float | Literal["max"]

POLL_S = 0.05
"""The longest wait, and so the longest that a control from another thread goes unnoticed."""


class WallClock(Protocol):
    """The part of the `time` module that a player uses."""

    def monotonic(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


class Pacer:
    """Maps real time to play time. Deadlines count from one anchor, so that lateness does not add up."""

    def __init__(self, rate: Rate, clock: WallClock) -> None:
        self.rate, self._clock = checked_rate(rate), clock
        self._played_ms, self._spent_s = 0, 0.0
        self.anchor(0)

    def anchor(self, play_ms: int) -> None:
        """Take the present moment to be `play_ms`."""
        self._anchor = self._counted = (play_ms, self._clock.monotonic())

    def due_ms(self) -> float:
        """The `play_ms` up to which all is due."""
        if self.rate == "max":
            return inf
        play_ms, at_s = self._anchor
        # The microsecond keeps rounding from waking a sleeper just short of its deadline.
        return play_ms + floor((self._clock.monotonic() - at_s + 1e-6) * 1000 * self.rate)

    def wait_s(self, play_ms: int) -> float:
        if self.rate == "max":
            return 0
        anchor_ms, at_s = self._anchor
        return max(0, at_s + (play_ms - anchor_ms) / 1000 / self.rate - self._clock.monotonic())

    def count(self, play_ms: int) -> None:
        """Add the progress up to `play_ms` to the measured rate."""
        before_ms, before_s = self._counted
        self._counted = (play_ms, now_s := self._clock.monotonic())
        self._played_ms += play_ms - before_ms
        self._spent_s += now_s - before_s

    @property
    def measured_rate(self) -> float | None:
        return self._played_ms / 1000 / self._spent_s if self._spent_s else None


def checked_rate(rate: object) -> Rate:
    if rate == "max":
        return "max"
    if isinstance(rate, int | float) and not isinstance(rate, bool) and SLOWEST <= rate <= FASTEST:
        return rate
    expected = f"expected a number from {SLOWEST} to {FASTEST:,}, or max"
    raise InputError(f"{expected}; got {reprlib.repr(rate)}", field="rate")
