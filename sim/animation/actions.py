"""The action layer: calls are checked, recorded and animated one at a time."""

from functools import lru_cache
from typing import Any

from sim.animation.animator import Animator, Fields
from sim.animation.journal import CallRecord, Journal, Reason
from sim.errors import InputError, storable
from sim.tools import Call, CheckedCall, Registry, Tool, to_json


def in_effect(tool: Tool, fields: dict[str, Any], animating: bool) -> bool:
    """Whether an Action's last call still acts on the car. Most act as long as they animate; some outlast that."""
    lasts = tool.trigger.lasts
    return bool(lasts.holds(Fields(fields))) if lasts else animating


class ActionLayer:
    """The Action animations of one episode."""

    def __init__(self, registry: Registry, journal: Journal) -> None:
        self._registry, self._journal = registry, journal
        self.animators: dict[str, Animator] = {}
        """Of the Actions that have been called."""

    def check(self, t_ms: int, call: Call, observed_ms: int | None) -> CheckedCall | InputError:
        """Check a call from outside. One that fails is recorded with its error, and changes nothing."""
        try:
            return CheckedCall.of(self._registry.action(call.tool), call.arguments)
        except InputError as error:
            self.reject(t_ms, call, observed_ms, str(error))
            return error

    def reject(self, t_ms: int, call: Call, observed_ms: int | None, error: str) -> None:
        tool, error = storable(str(call.tool)), storable(error)
        self._journal.add(CallRecord(t_ms, tool, _text(call.arguments), call.cause, observed_ms, error))

    def accept(self, t_ms: int, call: CheckedCall, cause: str | None, observed_ms: int | None) -> Animator:
        """Record and animate a call. Timers due by `t_ms` must have been expired."""
        tool = call.tool
        self._journal.add(CallRecord(t_ms, tool.name, call.text, cause, observed_ms, None))
        if tool.name not in self.animators:
            self.animators[tool.name] = Animator(tool, self._journal, _resting(tool))
        animator = self.animators[tool.name]
        before = animator.fields or Fields()
        moves = [
            (name, -1 if tool.fields[name].scalar and now < before[name] else 1)
            for name in tool.trigger.reads
            if (now := call.fields[name]) != before[name] and now == now
        ]
        animator.feed(t_ms, Fields(call.fields), moves)
        return animator

    def expire(self, t_ms: int) -> None:
        for animator in self.animators.values():
            animator.expire(t_ms)

    def stop(self, t_ms: int, tool: str, reason: Reason) -> None:
        if tool in self.animators:
            self.animators[tool].stop(t_ms, reason)

    def end(self, t_ms: int) -> None:
        for animator in self.animators.values():
            animator.stop(t_ms, "end")


@lru_cache(maxsize=1024)
def _resting(tool: Tool) -> dict[str, Any]:
    return tool.coded(tool.trigger.rest)


def _text(arguments: Any) -> str:
    """Valid JSON for any rejected arguments: those that JSON cannot hold are stored as a string."""
    try:
        return to_json(arguments)
    except (ValueError, RuntimeError):
        return to_json(ascii(arguments))
