"""SimPy's clock in whole milliseconds, which runs the events of one instant phase by phase."""

from collections.abc import Callable

import simpy
from simpy.events import NORMAL, EventPriority

from sim.animation.journal import MODELS, Journal

RANKS_IN_A_PHASE = 1_000_000


class _Alarm(simpy.Timeout):
    """Its value is its priority."""


class Clock(simpy.Environment):
    """It keeps the journal in the phase of the event that is running. SimPy's own events belong to the models'."""

    def __init__(self, end_ms: int, journal: Journal) -> None:
        super().__init__()
        self.now_ms = 0
        self._end_ms, self._journal = end_ms, journal

    def after(self, delay_ms: int, phase: int, ring: Callable[[], None], rank: int = NORMAL) -> None:
        """Within a phase, lower ranks come first. Nothing rings after the episode's end."""

        def run(_: simpy.Event) -> None:
            self._enter(phase)
            ring()

        if self.now_ms + delay_ms <= self._end_ms:
            _Alarm(self, delay_ms, phase * RANKS_IN_A_PHASE + rank).callbacks.append(run)

    def schedule(self, event: simpy.Event, priority: EventPriority = NORMAL, delay: float = 0) -> None:
        if type(event) is _Alarm:
            super().schedule(event, event.value, delay)  # type: ignore[arg-type]
        else:
            event.callbacks.insert(0, lambda _: self._enter(MODELS))
            super().schedule(event, EventPriority(MODELS * RANKS_IN_A_PHASE + priority), round(delay))

    def _enter(self, phase: int) -> None:
        now_ms = int(self.now)
        if now_ms != self.now_ms or phase > self._journal.phase:
            self.now_ms, self._journal.phase = now_ms, phase
