"""The state machine that animates one tool, and the action layer, which feeds it calls one at a time."""

import json
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from sim.animation.journal import ABSENT, REASONS, CallRecord, Journal, Reason
from sim.conditions import MISSING, Sustained, TimerSet
from sim.errors import InputError, storable
from sim.tools import Call, CheckedCall, Payload, Registry, Tool, to_json

if TYPE_CHECKING:
    from sim.tools.triggers import Firing

TRANSITION_MS = 500
START, UPDATE, STOP = range(3)

Moves = Collection[tuple[str, int]]
"""The fields that moved by at least their step, each with its direction: 1 for up, -1 for down."""


class Fields(dict[Any, Any]):
    """A tool's coded fields, and whether each `for` holds, as facts for its trigger rule."""

    value = dict.__getitem__

    def length(self, name: str) -> float:
        return MISSING if self[name] is None else len(self[name])

    def sustained(self, condition: Sustained) -> bool:
        return bool(self.get(condition))


class Animator:
    """Feed it a tool's samples or calls in order, and it emits `start`, any `update`s and `stop`, repeated."""

    def __init__(self, tool: Tool, journal: Journal, resting: Payload | None = None) -> None:
        self._tool, self._rule, self._emit = tool, tool.trigger, journal.add_animation
        self.fields = None if resting is None else Fields(resting)
        """What it was last fed. None before a Context tool's first sample."""
        self.running = False
        self.deadline_ms: int | None = None
        self._deadline_reason: Reason = "expired"
        self._style = (ABSENT, False)
        self.timers = TimerSet(tool.trigger.timed) if tool.trigger.timed else None

    def feed(self, t_ms: int, fields: Fields, moves: Moves) -> None:
        if self.timers:
            self.advance(t_ms - 1)
            self.timers.update(t_ms, fields)
            fields.update({condition: timer.holds for condition, timer in self.timers.timers.items()})
        self._judge(t_ms, fields, moves)

    def advance(self, t_ms: int) -> None:
        """No field has changed up to and including `t_ms`. A `for` that flips by then counts as a change."""
        while self.timers and self.fields and self.timers.due_ms <= t_ms:
            self.feed(int(self.timers.due_ms), Fields(self.fields), ())
        self.expire(t_ms)

    def _judge(self, t_ms: int, fields: Fields, moves: Moves) -> None:
        self.expire(t_ms)
        rule, before = self._rule, self.fields
        self.fields = fields
        if rule.stop and rule.stop.holds(fields):
            if self.running and not (self.deadline_ms is not None and self._deadline_reason == "settled"):
                self.stop(t_ms, "condition")
            elif rule.transition and before and _fires(rule.transition, before, fields, moves):
                self.play_transitions([t_ms], self._style_of(fields))
        elif before is None:
            timed = [it for it in (rule.start.when, rule.start.becomes) if it and it in rule.timed]
            if not rule.settles and all(it.holds(fields) for it in timed):
                self._play(t_ms, fields)
        elif _fires(rule.start, before, fields, moves):
            if rule.restart and _fires(rule.restart, before, fields, moves):
                self.stop(t_ms, "condition")
            if rule.settles:
                self.play_transitions([t_ms], self._style_of(fields))
            else:
                self._play(t_ms, fields)
        elif self.running and (style := self._style_of(fields)) != self._style:
            self._style = style
            self._emit(t_ms, self._tool, UPDATE, *style, ABSENT)

    def play_transitions(self, times_ms: Iterable[int], style: tuple[int, bool] = (ABSENT, False)) -> None:
        """Each firing plays a transition, or prolongs the one that is playing."""
        emit, tool, (severity, emphasis) = self._emit, self._tool, style
        for t_ms in times_ms:
            if self.deadline_ms is not None and self.deadline_ms <= t_ms:
                self.expire(t_ms)
            emit(t_ms, tool, UPDATE if self.running else START, severity, emphasis, ABSENT)
            self.running, self.deadline_ms, self._deadline_reason = True, t_ms + TRANSITION_MS, "settled"
        self._style = style

    def expire(self, t_ms: int) -> None:
        """Stop, at its own time, if the timer is due by `t_ms`."""
        if self.deadline_ms is not None and self.deadline_ms <= t_ms:
            self.stop(self.deadline_ms, self._deadline_reason)

    def stop(self, t_ms: int, reason: Reason) -> None:
        if self.running:
            self.running, self.deadline_ms = False, None
            self._emit(t_ms, self._tool, STOP, *self._style, REASONS.index(reason))

    def _play(self, t_ms: int, fields: Fields) -> None:
        self._style = severity, emphasis = self._style_of(fields)
        self._emit(t_ms, self._tool, UPDATE if self.running else START, severity, emphasis, ABSENT)
        self.running, self.deadline_ms = True, None
        if timer := self._rule.timer:
            given_ms = fields[timer.field] if timer.field else MISSING
            length_ms = int(given_ms) if given_ms >= 0 else timer.assumed
            if length_ms is not None:
                self.deadline_ms, self._deadline_reason = t_ms + length_ms, timer.reason
                self.expire(t_ms)

    def _style_of(self, fields: Fields) -> tuple[int, bool]:
        rule = self._rule
        severity = rule.severity.of(fields) if rule.severity else None
        return ABSENT if severity is None else severity, rule.emphasis.holds(fields) if rule.emphasis else False


def _fires(firing: "Firing", before: Fields, now: Fields, moves: Moves) -> bool:
    if firing.always or not firing.moves.isdisjoint(moves):
        return True
    if firing.when and firing.when.holds(now):
        return True
    if firing.becomes and firing.becomes.holds(now) and not firing.becomes.holds(before):
        return True
    for name in firing.gains:
        new, old = now[name] or [], before[name] or []
        if any(new.count(entry) > old.count(entry) for entry in new):
            return True
    return any(_by_key(now[name], *keys) != _by_key(before[name], *keys) for name, *keys in firing.entry_changes)


def _by_key(entries: list[Payload] | None, key: str, field: str) -> dict[Any, Any]:
    """An absent entry counts as one whose field is false: a seat that is not listed is empty."""
    return {entry.get(key): entry[field] for entry in entries or () if entry.get(field)}


def in_effect(tool: Tool, fields: dict[str, Any], animating: bool) -> bool:
    """Whether an Action's last call still acts on the car. Most act as long as they animate; some outlast that."""
    lasts = tool.trigger.lasts
    return bool(lasts.holds(Fields(fields))) if lasts else animating


@lru_cache(maxsize=1024)
def stands_down(tool: Tool, arguments: str) -> bool:
    """Whether an accepted call, whose arguments are JSON text, turns its Action off."""
    fields = Fields(tool.coded(tool.trigger.rest | json.loads(arguments)))
    return bool(tool.trigger.stop and tool.trigger.stop.holds(fields))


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
