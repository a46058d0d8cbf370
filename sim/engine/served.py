"""A rule file that looks and acts as late as a served model does, for the rows that are to train one."""

from collections.abc import Callable
from functools import partial
from math import inf
from random import Random
from typing import NamedTuple

import numpy as np

from sim.animation.journal import RESPONSES, SENSORS
from sim.engine.calls import Calls
from sim.engine.deciders import Decider, RuleDecider
from sim.engine.episode import Episode, stepwise_positions
from sim.engine.plan import Plan
from sim.engine.recorder import Recorder
from sim.policy.rules import Answer
from sim.scenario.scenario import Scenario
from sim.world.hooks import World
from sim.world.kernel import Kernel


class Cadence(NamedTuple):
    """With both at 0, a rule file is its usual self."""

    decide_every_ms: int
    latency_ms: int


class ServedDecider(RuleDecider):
    """Looks when a model next would, once the answer may have changed. The looks between would all be silent.

    That is at once if an enum, boolean or list has changed and the model is free, and else at its next beat. To skip
    the silent looks is what makes it quick, so of those it knows only the last beat and each field's last change.
    """

    def __init__(
        self, plan: Plan, world: World, kernel: Kernel, calls: Calls, sense: Callable[[], None], cadence: Cadence
    ) -> None:
        super().__init__(plan, world, kernel, calls, sense)
        self._period_ms, self._latency_ms = cadence
        self._changed_ms, self._stepwise = kernel.changed_ms, stepwise_positions(plan.registry)
        # Scenarios have round times, so beats from 0 would meet each timer at the same few counts.
        self._phase_ms = Random(world.key).randrange(0, self._period_ms or 1, kernel.tick_ms)
        self._look_ms, self._free_ms = inf, 0
        self._is_busy = self._missed_a_look = False
        self.on_free: Callable[[], None] = lambda: None
        """Is told when calls have just been made, which is when a model looks again."""

    def _ask(self) -> None:
        if self._is_busy:
            self._missed_a_look = True
        elif (look_ms := self._next_look_ms()) < self._look_ms:
            self._look_ms = look_ms
            self._clock.after(look_ms - self._clock.now_ms, SENSORS, self._look)

    def _next_look_ms(self) -> int:
        now_ms = self._clock.now_ms
        if not self._period_ms or now_ms == self._free_ms:
            return now_ms
        beat_ms = now_ms - (now_ms - self._phase_ms) % self._period_ms
        changes_ms = set(np.take(self._changed_ms, self._stepwise).tolist())
        wanted_ms = now_ms if now_ms in changes_ms or beat_ms == now_ms else beat_ms + self._period_ms
        last_look_ms = max(it for it in (*changes_ms, beat_ms, beat_ms - self._period_ms) if it < now_ms)
        return int(max(wanted_ms, last_look_ms + self._latency_ms))

    def _look(self) -> None:
        if self._look_ms == self._clock.now_ms:
            self._look_ms = inf
            self._sense()
            self._clock.after(0, RESPONSES, self._decide)

    def _decide(self) -> None:
        if not self._is_busy:
            super()._decide()

    def _act(self, answer: Answer, observed_ms: int) -> None:
        if answer.calls:
            self._is_busy, self._look_ms = True, inf
            self._clock.after(self._latency_ms, SENSORS, self._sense)
            self._clock.after(self._latency_ms, RESPONSES, partial(self._act_late, answer, observed_ms))
        else:
            super()._act(answer, observed_ms)

    def _act_late(self, answer: Answer, observed_ms: int) -> None:
        self._is_busy, self._free_ms = False, self._clock.now_ms
        super()._act(answer, observed_ms)
        self.on_free()
        if self._missed_a_look:
            self._missed_a_look = False
            self._ask()


class ServedEpisode(Episode):
    """An episode whose rule file keeps a Cadence."""

    def __init__(self, plan: Plan, scenario: Scenario, recorder: Recorder, replicate: int, cadence: Cadence) -> None:
        self._cadence = cadence
        super().__init__(plan, scenario, recorder, replicate=replicate)

    def _new_decider(self) -> Decider:
        if not any(self._cadence):
            return super()._new_decider()
        return ServedDecider(self._plan, self.world, self.kernel, self.calls, self._sense, self._cadence)
