"""All that a policy may know. Truth is never in it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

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

    def to_dict(self) -> dict[str, Any]:
        return {"context": self.context, "held_ms": self.held_ms, "actions": self.actions}

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]


Policy = Callable[[Observation], Iterable[Call] | None]
