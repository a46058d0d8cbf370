"""All that a policy may know, which is never truth, and what it may answer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple, NotRequired, TypedDict

from sim.tools import Call, Payload


class ActionStatus(TypedDict):
    """An Action's last accepted call."""

    arguments: Payload
    ago_ms: int
    in_effect: bool
    scripted: NotRequired[bool]
    """Present when the scenario made the call, and not the policy."""


def action_status(arguments: Payload, ago_ms: int, in_effect: bool, scripted: bool) -> ActionStatus:
    status = ActionStatus(arguments=arguments, ago_ms=ago_ms, in_effect=in_effect)
    if scripted:
        status["scripted"] = True
    return status


@dataclass(frozen=True)
class Observation:
    """`Observation(**data)` reads what `to_dict` gives."""

    context: dict[str, Payload]
    """Each Context tool's state."""
    held_ms: dict[str, int]
    """For each enum and boolean, named `tool.field`: how long it has had its value."""
    actions: dict[str, ActionStatus]
    """The Actions that have been called."""
    timers: dict[str, int] = field(default_factory=dict)
    """The count of each of the policy's timers, in milliseconds."""

    def to_dict(self) -> dict[str, Any]:
        """With no timers, that key is left out."""
        timers = {"timers": self.timers} if self.timers else {}
        return {"context": self.context, "held_ms": self.held_ms, **timers, "actions": self.actions}

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]


class Rejected(NamedTuple):
    """A call that is recorded with this error and never made, such as a model's answer that cannot be read."""

    call: Call
    error: str


@dataclass(frozen=True)
class Decision:
    """An answer that takes time. The calls are made `latency_ms` after the look, and the policy is busy until then."""

    calls: Sequence[Call] = ()
    latency_ms: int = 0
    timed_out: bool = False
    """Whether the policy gave up waiting, which is recorded as a `policy.timeout` event."""
    rejected: Sequence[Rejected] = ()

    def __post_init__(self) -> None:
        given = self.latency_ms
        if isinstance(given, bool) or not isinstance(given, Real) or given < 0 or given % 1:
            raise ValueError(f"latency_ms must be a whole number from 0, got {given!r}")
        object.__setattr__(self, "latency_ms", int(given))  # It may be one of NumPy's.

    def __iter__(self) -> Iterator[Call]:
        return iter(self.calls)


Policy = Callable[[Observation], Iterable[Call] | None]
