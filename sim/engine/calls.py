"""Action calls in a running episode: recorded, animated, timed, and passed to the world."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from sim.animation.animator import ActionLayer, in_effect
from sim.animation.journal import TIMERS, Reason
from sim.errors import InputError
from sim.policy import ActionStatus, action_status
from sim.tools import Call, CheckedCall, Registry, load_registry
from sim.world.hooks import ActionCall, World
from sim.world.models import ModelSet


class _LastCall(NamedTuple):
    call: CheckedCall
    t_ms: int
    scripted: bool
    in_effect_if: tuple[bool, bool]
    """Whether it is in effect when its animation is idle, and when that runs."""


class Calls:
    """One episode's. A call with no `observed_ms` is the scenario's own, and not the policy's."""

    def __init__(self, registry: Registry, models: ModelSet, world: World, acts: bool = True) -> None:
        """Unless it `acts`, the world is told of no call."""
        self._world, self._clock, self._responses = world, world.clock, models.responses if acts else {}
        self.layer = ActionLayer(registry, world.journal)
        self.on_change: Callable[[str, bool], None] = lambda tool, called: None
        """Is told when the scenario calls an Action, and when an Action's animation ends."""
        self._last: dict[str, _LastCall] = {}

    def request(self, call: Call, observed_ms: int | None) -> InputError | None:
        """Make a call from outside, if it passes its schema. Either way it is recorded."""
        checked = self.layer.check(self._clock.now_ms, call, observed_ms)
        if isinstance(checked, InputError):
            return checked
        self.make(checked, call.cause, observed_ms)
        return None

    def reject(self, call: Call, error: str, observed_ms: int | None) -> None:
        """Record a call that is not made, for a reason other than its schema."""
        self.layer.reject(self._clock.now_ms, call, observed_ms, error)

    def make(self, call: CheckedCall, cause: str | None, observed_ms: int | None) -> None:
        now_ms, tool = self._clock.now_ms, call.tool
        animator = self.layer.accept(now_ms, call, cause, observed_ms)
        acting = in_effect(tool, call.fields, False), in_effect(tool, call.fields, True)
        self._last[tool.name] = _LastCall(call, now_ms, observed_ms is None, acting)
        if animator.deadline_ms is not None:
            self._clock.after(animator.deadline_ms - now_ms, TIMERS, partial(self._expire, tool.name))
        if tool.name in self._responses and _understood(call):
            severity = tool.trigger.severity.of(call.fields) if tool.trigger.severity else None
            for respond in self._responses[tool.name]:
                respond(self._world, ActionCall(tool.name, dict(call.arguments), severity or 0))
        if observed_ms is None:
            self.on_change(tool.name, True)

    def stop(self, tool: str, reason: Reason) -> None:
        """The world ends an Action's animation."""
        self.layer.stop(self._clock.now_ms, tool, reason)
        self.on_change(tool, False)

    def is_in_effect(self, tool: str) -> bool:
        return self._last[tool].in_effect_if[self.layer.animators[tool].running]

    def statuses(self) -> dict[str, ActionStatus]:
        now_ms, animators = self._clock.now_ms, self.layer.animators
        return {
            tool: action_status(call.arguments, now_ms - t_ms, in_effect_if[animators[tool].running], scripted)
            for tool, (call, t_ms, scripted, in_effect_if) in self._last.items()
        }

    def _expire(self, tool: str) -> None:
        if (animator := self.layer.animators[tool]).deadline_ms == self._clock.now_ms:
            animator.expire(self._clock.now_ms)
            self.on_change(tool, False)


def _understood(call: CheckedCall) -> bool:
    """Whether the world can read a call of an Action that a user may have redefined: it fits the built-in schema."""
    built_in = load_registry().actions.get(call.tool.name, call.tool)
    if call.tool is not built_in:
        try:
            built_in.check({name: value for name, value in call.arguments.items() if name in built_in.fields})
        except InputError:
            return False
    return True
