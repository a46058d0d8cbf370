"""Plays a script's steps."""

from functools import partial
from heapq import heappop, heappush
from typing import TYPE_CHECKING, Any

from sim.engine.watching import Watcher, Watchlist
from sim.errors import EpisodeError
from sim.files.durations import HOUR_MS
from sim.scenario.steps import MOST_PENDING, MOST_STARTS_AN_HOUR, TOO_FAST, TOO_MANY_PENDING, Do, Pin, Step
from sim.world.clock import STEPS

if TYPE_CHECKING:
    from sim.engine.episode import Episode


class Timeline:
    def __init__(self, episode: "Episode") -> None:
        self._episode, self._world, self._steps = episode, episode.world, episode.script.steps
        self._followers: dict[str, list[int]] = {}
        self._hour = self._starts_this_hour = 0
        self._pending_until_ms: list[int] = []
        self._conditional = [position for position, step in enumerate(self._steps) if step.when]
        watchlist = Watchlist([step.when for step in self._steps if step.when], episode.recorder.cell_of)
        self._watcher = Watcher(watchlist, episode.machine.cells, self._world.pool, episode.clock, episode.look)
        self.watches = self._watcher.watches
        for position, step in enumerate(self._steps):
            if step.entry.at is not None:
                self._later(step.entry.at + step.entry.delay, position)
            elif step.entry.after is not None:
                self._followers.setdefault(step.entry.after, []).append(position)
            elif step.every:
                self._repeat(position, step.entry.delay)

    def sensed(self, flipped: list[int]) -> None:
        for index in self._watcher.update(flipped) if self._conditional else ():
            if index in self._watcher.holding:
                self._trigger(self._conditional[index])

    def _trigger(self, position: int) -> None:
        step = self._steps[position]
        if step.entry.delay:
            self._wait(step, step.entry.delay)
        self._later(step.entry.delay, position)

    def _later(self, delay_ms: int, position: int) -> None:
        self._world.clock.after(delay_ms, STEPS + position, partial(self._start, position))

    def _repeat(self, position: int, delay_ms: int = 0) -> None:
        step = self._steps[position]
        assert step.every
        self._later(delay_ms + max(round(step.every.number(self._world.random(f"every {step.id}"))), 1), position)

    def _start(self, position: int) -> None:
        step = self._steps[position]
        self._keep_pace(step)
        match step.effect:
            case Do() as do:
                self._do(step, do)
            case Pin(tool, state):
                self._note(step, "pin", tool.name, state)
                for field, value in state.items():
                    code = self._world.pool.permanent(tool.fields[field], value)
                    self._world.override(self._episode.machine.pins, step.entry.for_, **{f"{tool.name}.{field}": code})
            case call:
                self._note(step, "call", call.tool.name, call.arguments)
                self._episode.calls.make(call, step.id, observed_ms=None)
        for follower in self._followers.get(step.id, ()):
            self._trigger(follower)
        if step.every:
            self._repeat(position)

    def _keep_pace(self, step: Step) -> None:
        if (hour := self._world.now_ms // HOUR_MS) != self._hour:
            self._hour, self._starts_this_hour = hour, 0
        self._starts_this_hour += 1
        if self._starts_this_hour > MOST_STARTS_AN_HOUR:
            raise EpisodeError(f"at the step {step.id}, {TOO_FAST}")
        if step.entry.for_:
            self._wait(step, step.entry.for_)

    def _wait(self, step: Step, length_ms: int) -> None:
        now_ms, pending = self._world.now_ms, self._pending_until_ms
        while pending and pending[0] <= now_ms:
            heappop(pending)
        heappush(pending, now_ms + length_ms)
        if len(pending) > MOST_PENDING:
            raise EpisodeError(f"at the step {step.id}, {TOO_MANY_PENDING}")

    def _do(self, step: Step, do: Do) -> None:
        written, arguments = do.arguments(self._world.random(f"with {step.id}")) if do.draws else (do.given, do.checked)
        self._note(step, "do", step.entry.do, written)
        do.hook.function(self._world, *([step.entry.for_] if do.hook.can_last else []), **arguments)

    def _note(self, step: Step, verb: str, what: str | None, arguments: dict[str, Any]) -> None:
        self._world.note("step", **{"id": step.id, verb: what, "with": arguments, "for_ms": step.entry.for_})
