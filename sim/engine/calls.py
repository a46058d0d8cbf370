"""Action calls in a running episode: recorded, animated, timed, and passed to the world."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from sim.animation.animator import ActionLayer, in_effect
from sim.animation.journal import TIMERS as TIMERS_PHASE
from sim.animation.journal import Reason
from sim.errors import InputError
from sim.policy import ActionStatus, action_status
from sim.tools import Call, CheckedCall, load_registry
from sim.world import RESPONSES
from sim.world.clock import TIMERS
from sim.world.hooks import ActionCall

if TYPE_CHECKING:
    from sim.engine.episode import Episode


class _Made(NamedTuple):
    call: CheckedCall
    t_ms: int
    scripted: bool
    in_effect_if: tuple[bool, bool]
    """Whether it is in effect when its animation is idle, and when that runs."""


class Calls:
    def __init__(self, episode: "Episode") -> None:
        self._episode, self._clock = episode, episode.clock
        self.layer = ActionLayer(episode.registry, episode.journal)
        self._last: dict[str, _Made] = {}

    def request(self, call: Call, observed_ms: int | None) -> InputError | None:
        """Make a call from outside, if it passes its schema. Either way it is recorded."""
        checked = self.layer.check(self._clock.now_ms, call, observed_ms)
        if isinstance(checked, InputError):
            return checked
        self.make(checked, call.cause, observed_ms)
        return None

    def reject(self, call: Call, error: str, observed_ms: int) -> None:
        """Record a call that is not made, for a reason other than its schema."""
        self.layer.reject(self._clock.now_ms, call, observed_ms, error)

    def make(self, call: CheckedCall, cause: str | None, observed_ms: int | None) -> None:
        now_ms, tool = self._clock.now_ms, call.tool
        animator = self.layer.accept(now_ms, call, cause, observed_ms)
        acting = in_effect(tool, call.fields, False), in_effect(tool, call.fields, True)
        self._last[tool.name] = _Made(call, now_ms, observed_ms is None, acting)
        if animator.deadline_ms is not None:
            self._clock.after(animator.deadline_ms - now_ms, TIMERS, partial(self._expire, tool.name))
        if tool.name in RESPONSES and _understood(call):
            severity = tool.trigger.severity.of(call.fields) if tool.trigger.severity else None
            for respond in RESPONSES[tool.name]:
                respond(self._episode.world, ActionCall(tool.name, call.arguments, severity or 0))
        if observed_ms is None:
            self._episode.decider.action_changed(tool.name, called=True)

    def stop(self, tool: str, reason: Reason) -> None:
        """The world ends an Action's animation."""
        self.layer.stop(self._clock.now_ms, tool, reason)
        self._episode.decider.action_changed(tool, called=False)

    def is_in_effect(self, tool: str) -> bool:
        return self._last[tool].in_effect_if[self.layer.animators[tool].running]

    def statuses(self) -> dict[str, ActionStatus]:
        now_ms, animators = self._clock.now_ms, self.layer.animators
        return {
            tool: action_status(call.arguments, now_ms - t_ms, in_effect_if[animators[tool].running], scripted)
            for tool, (call, t_ms, scripted, in_effect_if) in self._last.items()
        }

    def _expire(self, tool: str) -> None:
        animator, journal = self.layer.animators[tool], self._episode.journal
        if animator.deadline_ms == self._clock.now_ms:
            phase, journal.phase = journal.phase, TIMERS_PHASE
            animator.expire(self._clock.now_ms)
            journal.phase = phase
            self._episode.decider.action_changed(tool, called=False)


def _understood(call: CheckedCall) -> bool:
    """Whether the world can read a call of an Action that a user may have redefined: it fits the built-in schema."""
    built_in = load_registry().actions[call.tool.name]
    if call.tool is not built_in:
        try:
            built_in.check({name: value for name, value in call.arguments.items() if name in built_in.fields})
        except InputError:
            return False
    return True
