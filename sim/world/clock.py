"""SimPy's clock in whole milliseconds, which runs the events of one instant phase by phase."""

from collections.abc import Callable
from functools import partial

import simpy
from simpy.events import NORMAL, EventPriority

from sim.animation.journal import MODELS, Journal

RANKS_IN_A_PHASE = 1_000_000


class Clock(simpy.Environment):
    """It keeps the journal in the phase of the event that is running. SimPy's own events belong to the models'."""

    def __init__(self, end_ms: int, journal: Journal) -> None:
        super().__init__()
        self.now_ms = 0
        self._priority: int | None = None
        self._end_ms, self._journal = end_ms, journal

    def after(self, delay_ms: int, phase: int, ring: Callable[[], None], rank: int = NORMAL) -> None:
        """Within a phase, lower ranks come first. Nothing rings after the episode's end."""
        if (due_ms := self.now_ms + delay_ms) <= self._end_ms:
            self._priority = phase * RANKS_IN_A_PHASE + rank
            simpy.Timeout(self, delay_ms).callbacks.append(partial(self._ring, due_ms, phase, ring))

    def schedule(self, event: simpy.Event, priority: EventPriority = NORMAL, delay: float = 0) -> None:
        """SimPy calls this for each event, which is where `after` gives its own their priority."""
        ranked, self._priority = self._priority, None
        if ranked is None:
            ranked, delay = MODELS * RANKS_IN_A_PHASE + priority, round(delay)
            event.callbacks.insert(0, partial(self._ring, self.now_ms + delay, MODELS, None))
        simpy.Environment.schedule(self, event, ranked, delay)  # type: ignore[arg-type]

    def _ring(self, now_ms: int, phase: int, ring: Callable[[], None] | None, _: simpy.Event) -> None:
        if now_ms != self.now_ms or phase > self._journal.phase:
            self.now_ms, self._journal.phase = now_ms, phase
        if ring:
            ring()
