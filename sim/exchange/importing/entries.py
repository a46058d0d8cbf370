"""A log's lines, checked, as the entries that the animation rules read."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import to_json as to_bytes

from sim.animation import Called, Ended, Reported, animate
from sim.animation.actions import in_effect
from sim.animation.journal import Happening
from sim.animation.log import Entry
from sim.errors import InputError, inside, unknown
from sim.exchange.formats import Lines
from sim.exchange.importing.clock import LogClock
from sim.exchange.importing.conformance import Gap, Shown, Testimony
from sim.exchange.importing.lines import ActionLine, AnimationLine, ContextLine, EventLine, SnapshotLine
from sim.playback.messages import Message
from sim.tools import CheckedCall, Payload, Registry, Tool
from sim.validation import validate

TYPES = ("context", "action", "animation", "snapshot", "end", "event", "truth")
OF_THE_PLAYER = ("status", "error")
"""A client that logs all it is sent has these too. They say nothing of the drive."""
MOST_STATES_KEPT = 1 << 15
MOST_REJECTIONS_NAMED = 10


class Log:
    """Read `entries` to their end. The log's own animation events go to `testimony`."""

    def __init__(self, path: Path, registry: Registry, testimony: Testimony) -> None:
        self._path, self._registry, self._testimony = path, registry, testimony
        self.clock = LogClock()
        self.start: str | None = None
        self.rejections: list[str] = []
        """The first few calls that fail their schemas although the log gives them no error."""
        self._line = 0
        self._end_line: int | None = None
        self._states: dict[str, Payload] = {}
        self._arguments: dict[str, Payload] = {}

    def entries(self, lines: Lines) -> Iterator[Entry]:
        # Sensors repeat themselves, and checking a state costs more than all else that a line needs.
        checked: dict[bytes, Payload] = {}
        advance, states, found = self.clock.advance, self._states, False
        for self._line, message in lines:
            try:
                if type(message) is not dict:
                    raise InputError('expected a JSON object, such as {"type":"context","t_ms":0,...}')
                if (type_ := message.get("type")) in OF_THE_PLAYER:
                    continue
                if self._end_line:
                    raise InputError(f"the log ended on line {self._end_line}. Import each drive or loop on its own")
                if type_ != "context":
                    found = found or type_ in ("action", "snapshot")
                    yield from self._other(message)
                    continue
                t_ms, tool = advance(message.get("t_ms")), message.get("tool")
                key = to_bytes((tool, message.get("state")))
                if (state := checked.get(key)) is None:
                    if len(checked) == MOST_STATES_KEPT:
                        checked.clear()
                    state = checked[key] = self._state(message)
                states[message["tool"]], found = state, True
                yield Reported(t_ms, message["tool"], state)
            except InputError as error:
                raise InputError(error.problem, self._path, self._line, error.field) from None
        if not found:
            raise InputError("expected at least one `context` or `action` message, and found none", self._path)

    def _state(self, message: Message) -> Payload:
        name = message.get("tool")
        if not (isinstance(name, str) and name in self._registry.context and "state" in message):
            line = validate(ContextLine, message)
            raise InputError(unknown("Context tool", line.tool, self._registry.context), field="tool")
        try:
            return self._registry.context[message["tool"]].check(message["state"])
        except InputError as error:
            raise InputError(error.problem, place=("state", *error.place)) from None

    def _other(self, message: Message) -> Iterator[Entry]:
        if (type_ := message.get("type")) not in TYPES:
            raise InputError(unknown("type", type_, TYPES) if type_ else "this field is required", field="type")
        before_ms, t_ms = self.clock.now_ms, self.clock.advance(message.get("t_ms"))
        match type_:
            case "action":
                yield self._call(t_ms, validate(ActionLine, message))
            case "animation":
                yield from self._animation(t_ms, validate(AnimationLine, message))
            case "snapshot":
                yield from self._snapshot(before_ms, t_ms, validate(SnapshotLine, message))
            case "event":
                event = validate(EventLine, message)
                yield Happening(t_ms, event.name, to_bytes(event.detail, inf_nan_mode="null").decode())
            case "end":
                self._end_line = self._line

    def _call(self, t_ms: int, call: ActionLine) -> Entry:
        observed_ms = t_ms if call.observed_ms is None else call.observed_ms - self.clock.origin_ms
        if not 0 <= observed_ms <= t_ms:
            raise InputError("expected a time between the log's start and the call", field="observed_ms")
        try:
            arguments = self._registry.action(call.tool).check(call.arguments)
        except InputError as error:
            if call.error is None and len(self.rejections) < MOST_REJECTIONS_NAMED:
                self.rejections.append(f"{self._path}:{self._line}: {error}")
        else:
            if call.error is None:
                self._arguments[call.tool] = arguments
        return Called(t_ms, call.tool, call.arguments, call.cause, None if call.scripted else observed_ms, call.error)

    def _animation(self, t_ms: int, line: AnimationLine) -> Iterator[Entry]:
        with inside("tool"):
            tool = self._registry.tool(line.tool)
        timer = tool.trigger.timer
        # A stop that the tool's own timer would give is the frontend's doing, and is judged.
        by_world = (
            line.event == "stop"
            and tool.layer == "action"
            and line.reason in ("completed", "dismissed")
            and not (timer and timer.reason == line.reason)
        )
        self._testimony.add(Shown(t_ms, tool.name, line.event, line.severity, line.emphasis, line.reason, self._line))
        if by_world and line.reason:
            yield Ended(t_ms, tool.name, line.reason)
        else:
            self._testimony.animates = True

    def _snapshot(self, before_ms: int, t_ms: int, snapshot: SnapshotLine) -> Iterator[Entry]:
        """One that tells of more than the lines before it marks a gap: the log began mid-way, or lost messages."""
        self.start = self.start or snapshot.start
        states = _checked("context", snapshot.context, self._registry.context)
        actions = _checked("actions", snapshot.actions, self._registry.actions)
        with inside("animations"):
            running = {self._registry.tool(it.tool).name: it.started_ms for it in snapshot.animations}
        calls = {tool: arguments for tool, arguments in actions.items() if arguments != self._arguments.get(tool)}
        if before_ms < 0:
            is_gap = bool(snapshot.reason != "begin" or calls or running)
        else:
            is_gap = bool(calls) or any(state != self._states.get(tool) for tool, state in states.items())
        if is_gap:
            self._testimony.gaps.append(Gap(before_ms, t_ms, frozenset(running)))
            yield from self._restored(max(before_ms, 0), t_ms, calls, running)
        self._states.update(states)
        self._arguments.update(calls)
        yield from (Reported(t_ms, tool, state) for tool, state in states.items())

    def _restored(
        self, earliest_ms: int, t_ms: int, calls: dict[str, Payload], running: dict[str, int | None]
    ) -> list[Entry]:
        """Calls that the log does not hold, for the Actions that still show or act, or that it knew otherwise."""
        made = []
        for name, arguments in calls.items():
            tool, started_ms = self._registry.actions[name], running.get(name)
            call = Called(t_ms, name, arguments, "snapshot")
            if started_ms is not None and earliest_ms <= started_ms - self.clock.origin_ms <= t_ms:
                at_start = call._replace(t_ms=started_ms - self.clock.origin_ms)
                if any(event.reason == "end" for event in animate([at_start], t_ms, self._registry, block_rows=1)):
                    call = at_start  # Otherwise a later call has renewed its timer, and nothing says when.
            acts = in_effect(tool, CheckedCall.of(tool, arguments).fields, name in running)
            if acts or name in running or name in self._arguments:
                made.append(call)
        over = [Ended(t_ms, name, "completed") for name in self._registry.actions if name not in running]
        return [*sorted(made, key=lambda call: call.t_ms), *over]


def _checked(field: str, payloads: dict[str, Any], tools: dict[str, Tool]) -> dict[str, Payload]:
    checked = {}
    for name, payload in payloads.items():
        with inside(field, name):
            if name not in tools:
                raise InputError(unknown("tool", name, tools))
            checked[name] = tools[name].check(payload)
    return checked
