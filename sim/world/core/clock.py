"""SimPy's clock in whole milliseconds, with a fixed order for the events of one instant."""

from collections.abc import Callable

import simpy
from simpy.events import EventPriority

# Lower ranks come first. A step's rank is STEPS plus its position in the file. SimPy's processes rank 0 and 1.
TIMERS = -2_000_000
STEPS = -1_000_000
MODELS = 1
SENSORS = 2
POLICY = 3


class _Alarm(simpy.Event):
    """A timeout with a rank."""

    def __init__(self, clock: simpy.Environment, delay_ms: int, rank: int, ring: Callable[[], None]) -> None:
        self.env = clock
        self.callbacks = [lambda _: ring()]
        self._ok, self._value = True, None
        clock.schedule(self, EventPriority(rank), delay_ms)


class Clock(simpy.Environment):
    @property
    def now_ms(self) -> int:
        return self._now  # type: ignore[return-value]

    def after(self, delay_ms: int, rank: int, ring: Callable[[], None]) -> None:
        _Alarm(self, delay_ms, rank, ring)
