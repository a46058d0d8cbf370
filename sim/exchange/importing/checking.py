"""A log's lines checked one by one, apart from their times and from each other. A verdict holds for every repeat."""

from itertools import repeat
from typing import Any, NamedTuple

from pydantic_core import to_json as to_bytes

from sim.errors import InputError, inside, unknown
from sim.exchange.formats import REPEATS_KEPT
from sim.exchange.importing.lines import ActionLine, AnimationLine, ContextLine, EventLine, SnapshotLine
from sim.files.validation import validate
from sim.playback.messages import Message
from sim.tools import CheckedCall, Payload, Registry, Tool

TYPES = ("context", "action", "animation", "snapshot", "end", "event", "truth")
OF_THE_PLAYER = ("status", "error")
"""A client that logs all it is sent has these too. They say nothing of the drive."""
_READ = {
    "context": ContextLine.model_fields,
    "action": ActionLine.model_fields,
    "animation": AnimationLine.model_fields,
    "event": EventLine.model_fields,
    "snapshot": SnapshotLine.model_fields,
}
"""The fields that a verdict rests on."""
_ABSENT = repeat("\0absent")


class State(NamedTuple):
    tool: str
    state: Payload


class Call(NamedTuple):
    line: ActionLine
    verdict: CheckedCall | InputError
    """A call that fails its schema is no fault of the log."""


class Shows(NamedTuple):
    line: AnimationLine
    by_world: bool
    """Whether it is a stop that only the world can know of."""


class Event(NamedTuple):
    name: str
    detail: str


Checked = State | Call | Shows | Event | SnapshotLine | str | InputError
"""Of a line that has nothing more to read, only its type is left."""


class Checker:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._known: dict[bytes, Checked] = {}

    def __call__(self, message: Any) -> Checked:
        """A fault is returned, for whoever knows the line's number."""
        if type(message) is not dict:
            return InputError('expected a JSON object, such as {"type":"context","t_ms":0,...}')
        # A reader sees no repeat where each line has a field of the log's own, such as a counter.
        read = _READ.get(type_, ()) if type(type_ := message.get("type")) is str else ()
        key = to_bytes([type_, *map(message.get, read, _ABSENT)])
        if (checked := self._known.get(key)) is None:
            if len(self._known) == REPEATS_KEPT:
                self._known.clear()
            try:
                checked = self._known[key] = self._check(type_, message)
            except InputError as error:
                return error
        return checked

    def _check(self, type_: Any, message: Message) -> Checked:
        match type_:
            case "context":
                return self._state(message)
            case "action":
                return self._call(validate(ActionLine, message))
            case "animation":
                return self._animation(validate(AnimationLine, message))
            case "snapshot":
                return self._snapshot(validate(SnapshotLine, message))
            case "event":
                event = validate(EventLine, message)
                return Event(event.name, to_bytes(event.detail, inf_nan_mode="null").decode())
        if type_ not in (*TYPES, *OF_THE_PLAYER):
            raise InputError(unknown("type", type_, TYPES) if type_ else "this field is required", field="type")
        return str(type_)

    def _state(self, message: Message) -> State:
        name = message.get("tool")
        if not (isinstance(name, str) and name in self._registry.context and "state" in message):
            line = validate(ContextLine, message)
            raise InputError(unknown("Context tool", line.tool, self._registry.context), field="tool")
        try:
            return State(name, self._registry.context[name].check(message["state"]))
        except InputError as error:
            raise InputError(error.problem, place=("state", *error.place)) from None

    def _call(self, line: ActionLine) -> Call:
        try:
            return Call(line, CheckedCall.of(self._registry.action(line.tool), line.arguments))
        except InputError as error:
            return Call(line, error)

    def _animation(self, line: AnimationLine) -> Shows:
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
        return Shows(line, by_world)

    def _snapshot(self, line: SnapshotLine) -> SnapshotLine:
        context = _checked("context", line.context, self._registry.context)
        actions = _checked("actions", line.actions, self._registry.actions)
        with inside("animations"):
            for running in line.animations:
                self._registry.tool(running.tool)
        return line.model_copy(update={"context": context, "actions": actions})


def _checked(field: str, payloads: dict[str, Any], tools: dict[str, Tool]) -> dict[str, Payload]:
    checked = {}
    for name, payload in payloads.items():
        with inside(field, name):
            if name not in tools:
                raise InputError(unknown("tool", name, tools))
            checked[name] = tools[name].check(payload)
    return checked
