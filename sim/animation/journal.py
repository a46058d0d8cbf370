"""The calls, animation events and happenings of an episode, and their one order."""

from bisect import bisect_left
from operator import itemgetter
from typing import Literal, NamedTuple

from sim.tools import Layer

Reason = Literal["condition", "expired", "completed", "dismissed", "settled", "end"]

# The phases of an instant, in order.
TIMERS, STEPS, SENSORS, RESPONSES, END = range(5)


class Animation(NamedTuple):
    t_ms: int
    tool: str
    layer: Layer
    event: Literal["start", "update", "stop"]
    severity: int | None
    emphasis: bool
    reason: Reason | None


class CallRecord(NamedTuple):
    t_ms: int
    tool: str
    arguments: str
    cause: str | None
    observed_ms: int | None
    error: str | None


class Happening(NamedTuple):
    t_ms: int
    name: str
    detail: str


Row = Animation | CallRecord | Happening


class Journal:
    """Collects rows as they are made, and gives them out by time and phase.

    Context animations are worked out later than the rest, a block at a time, and take their places here.
    """

    def __init__(self) -> None:
        self.phase = TIMERS
        """The phase that `add` files a row under."""
        self._rows: list[tuple[tuple[int, ...], Row]] = []
        self._next_seq = 0

    def add(self, row: Row) -> None:
        self._rows.append(((row.t_ms, self.phase, 0), row))

    def add_status(self, animation: Animation) -> None:
        reason = animation.reason
        phase = SENSORS if reason is None or reason == "condition" else END if reason == "end" else TIMERS
        self._rows.append(((animation.t_ms, phase, 1), animation))

    def drain(self, before_ms: int) -> list[tuple[int, Row]]:
        """Take out the rows before a time, each with its number in the episode's sequence."""
        self._rows.sort(key=itemgetter(0))
        count = bisect_left(self._rows, (before_ms,), key=itemgetter(0))
        drained = list(enumerate(map(itemgetter(1), self._rows[:count]), self._next_seq))
        del self._rows[:count]
        self._next_seq += count
        return drained
