"""What an import reads from each kind of line. A log may add fields of its own, which are passed over."""

from datetime import datetime
from math import isfinite
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from sim.animation.journal import Reason
from sim.errors import InputError
from sim.files.validation import Strict
from sim.playback.messages import VERSION

Whole = Annotated[int, BeforeValidator(lambda it: round(it) if type(it) is float and isfinite(it) else it)]
"""Many JSON libraries write 2 as 2.0, and many clocks give parts of a millisecond."""


def _moment(text: str) -> str:
    try:
        if (moment := datetime.fromisoformat(text)).tzinfo:
            return moment.isoformat()
    except ValueError:
        pass
    raise InputError(f"expected an ISO-8601 time with its offset, such as 2026-02-04T23:27:00+09:00, got {text!r}")


def _readable(version: int) -> int:
    if version > VERSION:
        raise InputError(f"these messages have version {version}, and this das-sim reads up to {VERSION}")
    return version


class Line(Strict):
    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        """Takes the place of Strict's, and drops them."""
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if key in cls.__pydantic_fields__}


class ContextLine(Line):
    tool: str
    state: dict[str, Any]


class ActionLine(Line):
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


class AnimationLine(Line):
    tool: str
    event: Literal["start", "update", "stop"]
    severity: Whole | None = None
    emphasis: bool | None = None
    reason: Reason | None = None


class EventLine(Line):
    name: str
    detail: dict[str, Any] = {}


class Running(Line):
    tool: str
    started_ms: Whole | None = None


class SnapshotLine(Line):
    version: Annotated[Whole, AfterValidator(_readable)] = VERSION
    reason: str = "begin"
    start: Annotated[str, AfterValidator(_moment)] | None = None
    context: dict[str, Any] = {}
    actions: dict[str, Any] = {}
    animations: list[Running] = []
