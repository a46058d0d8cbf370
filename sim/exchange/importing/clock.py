"""A log's times as milliseconds from its episode's start."""

import reprlib
from datetime import UTC, datetime, timedelta
from typing import Any

from sim.errors import InputError
from sim.files.durations import LONGEST_MS, format_duration

_UNIX_S = (1e9, 4.2e9)
"""2001 to 2103. No drive's first line comes so long after its start."""


class LogClock:
    """A log may count from its start, or in Unix milliseconds. Then its first line is the start."""

    def __init__(self) -> None:
        self.origin_ms = self.first_ms = 0
        self.now_ms = -1

    @property
    def start(self) -> str | None:
        if not self.origin_ms:
            return None
        return (datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=self.origin_ms)).isoformat()

    def advance(self, logged: Any) -> int:
        """Move on to a line's `t_ms`, rounded to a whole millisecond."""
        if type(logged) is int and 0 <= self.now_ms <= logged - self.origin_ms <= LONGEST_MS:
            self.now_ms = logged - self.origin_ms
            return self.now_ms
        if logged is None:
            raise _fault("this field is required")
        if type(logged) not in (int, float) or not 0 <= logged < 1e30:
            raise _fault(f"expected milliseconds as a number from 0, got {reprlib.repr(logged)}")
        if self.now_ms < 0:
            self.origin_ms = _origin_ms(logged)
            self.first_ms = round(logged) - self.origin_ms
        t_ms: int = round(logged) - self.origin_ms
        if t_ms < self.now_ms:
            raise _fault(
                f"time goes back from {self.now_ms + self.origin_ms} to {logged}. Sort the lines by t_ms or, if the "
                "log holds a loop, a seek or several drives, import each stretch on its own"
            )
        if t_ms > LONGEST_MS:
            raise _fault(f"{logged} is over {format_duration(LONGEST_MS)} after the start. Use one clock for all lines")
        self.now_ms = t_ms
        return t_ms


def _origin_ms(first: float) -> int:
    for unit, per_second in {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}.items():
        if _UNIX_S[0] <= first / per_second <= _UNIX_S[1]:
            if unit == "milliseconds":
                return round(first)
            raise _fault(f"{first} looks like Unix time in {unit}; expected milliseconds, since 1970 or the start")
    return 0


def _fault(problem: str) -> InputError:
    return InputError(problem, field="t_ms")
