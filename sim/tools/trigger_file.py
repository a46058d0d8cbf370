"""The shape of animation_triggers.yaml."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from sim.errors import InputError
from sim.validation import Period, Repeat, Strict

Fields = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Severities = dict[str, Annotated[int, Field(ge=0, le=3)]]


class FiringEntry(Strict):
    """Fires when any of its parts does."""

    always: bool = False
    when: str | None = None
    becomes: str | None = None
    changes: Fields = []
    rises: Fields = []
    falls: Fields = []
    gains: Fields = []


def _as_firing(value: Any) -> Any:
    if isinstance(value, str) and value != "call":
        raise InputError(
            f"expected `call` or a firing, such as {{when: CONDITION}} or {{changes: FIELD}}; got {value!r}"
        )
    return {"always": True} if value == "call" else value


Firing = Annotated[FiringEntry, BeforeValidator(_as_firing)]


class SeverityEntry(Strict):
    of: str
    take: Literal["worst", "first"] = "worst"
    scale: Severities | None = None


Severity = Annotated[SeverityEntry, BeforeValidator(lambda value: {"of": value} if isinstance(value, str) else value)]


class TimerEntry(Strict):
    field: str | None = None
    assumed: Period | None = None
    reason: Literal["expired", "completed"] = "expired"


class ToolEntry(Strict):
    label: str | None = None
    group: str = "custom"
    units: dict[str, str] = {}
    steps: dict[str, Annotated[float, Field(gt=0)]] = {}
    keys: dict[str, str] = {}
    start: Firing
    stop: str | None = None
    emphasis: str | None = None
    severity: Severity | None = None
    transition: Firing | None = None
    restart: Firing | None = None
    timer: TimerEntry | None = None
    rest: dict[str, Any] = {}
    repeat: Repeat = 10_000
    lasts: str | None = None
    stand_down: dict[str, Any] | None = None


class TriggerFile(Strict):
    severities: list[Severities] = []
    tools: dict[str, dict[str, Any]] = {}
