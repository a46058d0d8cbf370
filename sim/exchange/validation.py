"""What an import reads from each type of line, checked apart from its time and from other lines."""

from datetime import datetime
from itertools import repeat
from math import isfinite
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, model_validator
from pydantic_core import to_json as to_bytes

from sim.animation.journal import Reason
from sim.errors import InputError, inside, unknown
from sim.exchange.lines import CACHE_SIZE
from sim.files.validation import Strict, validate
from sim.playback.messages import VERSION, Message
from sim.tools import CheckedCall, Payload, Registry, Tool

Whole = Annotated[int, BeforeValidator(lambda it: round(it) if type(it) is float and isfinite(it) else it)]
"""Many JSON libraries write 2 as 2.0, and many clocks give parts of a millisecond."""

TYPES = ("context", "action", "animation", "snapshot", "end", "event", "truth", "actors")
PLAYER_TYPES = ("status", "error")
"""Replies of a player, which a client may have logged too. They say nothing of the drive."""
_ABSENT = repeat("\0absent")


def _iso_time(text: str) -> str:
    try:
        if (moment := datetime.fromisoformat(text)).tzinfo:
            return moment.isoformat()
    except ValueError:
        pass
    raise InputError(f"expected an ISO-8601 time with its offset, such as 2026-02-04T23:27:00+09:00, got {text!r}")


def _known_version(version: int) -> int:
    if version > VERSION:
        raise InputError(f"these messages have version {version}, and this das-sim reads up to {VERSION}")
    return version


class LogLine(Strict):
    """A line of a log. Fields of the log's own are ignored."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        """Drop unknown keys, where Strict refuses them."""
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if key in cls.__pydantic_fields__}


class ContextLine(LogLine):
    tool: str
    state: dict[str, Any]


class ActionLine(LogLine):
    tool: str
    arguments: Any
    cause: str | None = None
    error: str | None = None
    observed_ms: Whole | None = None
    scripted: bool | None = None

    @model_validator(mode="after")
    def _has_one_maker(self) -> Self:
        if self.scripted and self.observed_ms is not None:
            raise InputError("a scripted call follows no look of the policy; leave one out", place=("observed_ms",))
        return self


class AnimationLine(LogLine):
    tool: str
    event: Literal["start", "update", "stop"]
    severity: Whole | None = None
    emphasis: bool | None = None
    reason: Reason | None = None


class EventLine(LogLine):
    name: str
    detail: dict[str, Any] = {}


class RunningAnimation(LogLine):
    tool: str
    started_ms: Whole | None = None


class SnapshotLine(LogLine):
    version: Annotated[Whole, AfterValidator(_known_version)] = VERSION
    reason: str = "begin"
    start: Annotated[str, AfterValidator(_iso_time)] | None = None
    context: dict[str, Any] = {}
    actions: dict[str, Any] = {}
    animations: list[RunningAnimation] = []


_FIELDS_READ = {
    "context": ContextLine.model_fields,
    "action": ActionLine.model_fields,
    "animation": AnimationLine.model_fields,
    "event": EventLine.model_fields,
    "snapshot": SnapshotLine.model_fields,
}
"""For each type of line, the fields that its check depends on."""


class ValidState(NamedTuple):
    tool: str
    state: Payload


class ValidCall(NamedTuple):
    line: ActionLine
    verdict: CheckedCall | InputError
    """An error here is no fault of the log: the call is recorded as rejected."""


class ValidAnimation(NamedTuple):
    line: AnimationLine
    by_world: bool
    """Whether it is a stop that only the world can know of."""


class ValidEvent(NamedTuple):
    name: str
    detail: str


CheckedLine = ValidState | ValidCall | ValidAnimation | ValidEvent | SnapshotLine | str | InputError
"""A line with nothing more to read is just its type. A bad line is its error."""


class LineChecker:
    """Checks messages against a registry, and remembers the results for their repeats."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._cache: dict[bytes, CheckedLine] = {}

    def __call__(self, message: Any) -> CheckedLine:
        """A fault is returned and not raised, so that the caller can add the line's number."""
        if type(message) is not dict:
            return InputError('expected a JSON object, such as {"type":"context","t_ms":0,...}')
        # A reader sees no repeat where each line has a field of the log's own, such as a counter.
        read = _FIELDS_READ.get(type_, ()) if type(type_ := message.get("type")) is str else ()
        key = to_bytes([type_, *map(message.get, read, _ABSENT)])
        if (checked := self._cache.get(key)) is None:
            if len(self._cache) == CACHE_SIZE:
                self._cache.clear()
            try:
                checked = self._cache[key] = self._check(type_, message)
            except InputError as error:
                return error
        return checked

    def _check(self, type_: Any, message: Message) -> CheckedLine:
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
                return ValidEvent(event.name, to_bytes(event.detail, inf_nan_mode="null").decode())
        if type_ not in (*TYPES, *PLAYER_TYPES):
            raise InputError(unknown("type", type_, TYPES) if type_ else "this field is required", field="type")
        return str(type_)

    def _state(self, message: Message) -> ValidState:
        name = message.get("tool")
        if not (isinstance(name, str) and name in self._registry.context and "state" in message):
            line = validate(ContextLine, message)
            raise InputError(unknown("Context tool", line.tool, self._registry.context), field="tool")
        try:
            return ValidState(name, self._registry.context[name].check(message["state"]))
        except InputError as error:
            raise InputError(error.problem, place=("state", *error.place)) from None

    def _call(self, line: ActionLine) -> ValidCall:
        try:
            return ValidCall(line, CheckedCall.of(self._registry.action(line.tool), line.arguments))
        except InputError as error:
            return ValidCall(line, error)

    def _animation(self, line: AnimationLine) -> ValidAnimation:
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
        return ValidAnimation(line, by_world)

    def _snapshot(self, line: SnapshotLine) -> SnapshotLine:
        context = _check_payloads("context", line.context, self._registry.context)
        actions = _check_payloads("actions", line.actions, self._registry.actions)
        with inside("animations"):
            for running in line.animations:
                self._registry.tool(running.tool)
        return line.model_copy(update={"context": context, "actions": actions})


def _check_payloads(field: str, payloads: dict[str, Any], tools: dict[str, Tool]) -> dict[str, Payload]:
    checked = {}
    for name, payload in payloads.items():
        with inside(field, name):
            if name not in tools:
                raise InputError(unknown("tool", name, tools))
            checked[name] = tools[name].check(payload)
    return checked
