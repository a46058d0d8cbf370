"""SimPy's clock in whole milliseconds, with a fixed order for the events of one instant."""

from collections.abc import Callable
from heapq import heappop
from math import inf
from operator import attrgetter

import simpy

# Lower ranks come first. A step's rank is STEPS plus its position in the file. SimPy's processes rank 0 and 1.
TIMERS = -2_000_000
STEPS = -1_000_000
MODELS = 1
SENSORS = 2
POLICY = 3


class Alarm(simpy.Event):
    """A timeout with a rank."""

    _ok, _value = True, None
    cancelled = False

    def __init__(self, clock: simpy.Environment) -> None:
        self.env, self.callbacks = clock, []


class Clock(simpy.Environment):
    def __init__(self, end_ms: int) -> None:
        super().__init__()
        self._end_ms = end_ms

    now_ms: int = property(attrgetter("_now"))  # type: ignore[assignment]

    def after(self, delay_ms: int, rank: int, ring: Callable[[], None]) -> Alarm:
        """Nothing rings after the episode's end."""
        alarm = Alarm(self)
        if self._now + delay_ms <= self._end_ms:
            alarm.callbacks.append(lambda _: ring())
            self.schedule(alarm, rank, delay_ms)  # type: ignore[arg-type]
        return alarm

    def close(self) -> None:
        """Let go of all that still waits, and of the methods that SimPy binds to each clock."""
        for *_, event in self._queue:
            event.callbacks.clear()
        vars(self).clear()

    def peek(self) -> float:
        """SimPy cannot cancel an event, and each one stops the kernel. So those that are cancelled are dropped here."""
        queue = self._queue
        while queue and getattr(queue[0][-1], "cancelled", False):
            heappop(queue)
        return queue[0][0] if queue else inf
