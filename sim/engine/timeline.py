"""Plays a script's steps."""

from collections import ChainMap
from functools import partial
from heapq import heappop, heappush
from typing import Any

from sim.animation.journal import STEPS
from sim.engine.calls import Calls
from sim.engine.watching import NOTHING, Watcher, Watchlist
from sim.errors import EpisodeError
from sim.files.durations import HOUR_MS
from sim.openscenario.storyboard import Storyboard
from sim.scenario.steps import MOST_PENDING, MOST_STARTS_AN_HOUR, TOO_FAST, TOO_MANY_PENDING, Do, Pin, Step
from sim.world.hooks import World
from sim.world.kernel import Kernel
from sim.world.road.actors import Cast


class Timeline:
    def __init__(
        self, steps: list[Step], world: World, kernel: Kernel, calls: Calls, storyboard: Storyboard | None = None
    ) -> None:
        self._steps, self._world, self._pins, self._calls = steps, world, kernel.pins, calls
        self._followers: dict[str, list[int]] = {}
        self._hour = self._starts_this_hour = 0
        self._pending_until_ms: list[int] = []
        self._conditional = [position for position, step in enumerate(steps) if step.when]
        self._storyboard, cues = storyboard, storyboard.conditions if storyboard else []
        self._cues = len(cues)
        self._cued = {
            step.effect.checked["part"]: at
            for at, step in enumerate(steps)
            if isinstance(step.effect, Do) and step.is_cued
        }
        watchlist = NOTHING
        if conditions := [*cues, *(step.when for step in steps if step.when)]:
            cell_of = ChainMap(kernel.layout.cell_of, kernel.actor_cells(world[Cast].entries), kernel.gauge_cells())
            watchlist = Watchlist(conditions, cell_of)
        self.watcher = Watcher(watchlist)
        for position, step in enumerate(steps):
            if step.entry.at is not None:
                self._later(step.entry.at + step.entry.delay, position)
            elif step.entry.after is not None:
                self._followers.setdefault(step.entry.after, []).append(position)
            elif step.every:
                self._repeat(position, step.entry.delay)

    def sensed(self) -> None:
        changed = self.watcher.changes()
        for index in changed:
            if index >= self._cues and index in self.watcher.holding:
                self._trigger(self._conditional[index - self._cues])
        if self._storyboard:
            self._storyboard.sensed(self.watcher.holding, bool(changed))

    def cue(self, part: int) -> None:
        """Start the step of an action of the storyboard."""
        self._start(self._cued[part])

    def apply(self, step: Step) -> str | None:
        """Let a step have its effect now, and record it. Gives the reason if it cannot happen."""
        world = self._world
        match step.effect:
            case Do() as do:
                written, arguments = do.arguments(lambda name: world.draw(f"step.{step.id}.{name}"))
                reason = do.hook(world, step.entry.for_, arguments)
                self._note(step, "do", step.entry.do, written, **({"skipped": reason} if reason else {}))
                return reason
            case Pin(tool, state):
                self._note(step, "pin", tool.name, state)
                for field, value in state.items():
                    code = world.pool.permanent(tool.fields[field], value)
                    world.override(self._pins, step.entry.for_, **{f"{tool.name}.{field}": code})
            case call:
                self._note(step, "call", call.tool.name, call.arguments)
                self._calls.make(call, step.id, observed_ms=None)
        return None

    def _trigger(self, position: int) -> None:
        step = self._steps[position]
        if step.entry.delay:
            self._wait(step, step.entry.delay)
        self._later(step.entry.delay, position)

    def _later(self, delay_ms: int, position: int) -> None:
        self._world.clock.after(delay_ms, STEPS, partial(self._start, position), rank=position)

    def _repeat(self, position: int, delay_ms: int = 0) -> None:
        periods, name = self._steps[position].every, f"step.{self._steps[position].id}.every"
        assert periods
        period_ms = periods.number_at(self._world.draw(name)) if periods.varies else periods.mean
        self._later(delay_ms + max(round(period_ms), 1), position)

    def _start(self, position: int) -> None:
        step = self._steps[position]
        self._keep_pace(step)
        self.apply(step)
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

    def _note(self, step: Step, verb: str, what: str | None, arguments: dict[str, Any], **more: str) -> None:
        self._world.note("step", **{"id": step.id, verb: what, "with": arguments, "for_ms": step.entry.for_}, **more)
