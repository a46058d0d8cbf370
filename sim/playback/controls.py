"""What clients may send: reading a message, and the token that lets it steer."""

import json
import os
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, Protocol

from sim.errors import InputError, storable, unknown
from sim.playback.messages import Message, Reason, Stream
from sim.tools import to_json

MOST_CONTROL_BYTES = 4096
TOKEN = "SIM_TOKEN"

Live = Literal["real-time", "lock-step"]
Reply = Literal["nobody", "sender", "everyone"]
"""Who gets a `status` once a control is carried out."""


class Source(Protocol):
    """What a target plays: a replay's Player, or a LiveDrive."""

    controls: Mapping[str, Sequence[str]]
    """The types of message that it takes, each with its fields."""
    live: Live | None
    """None for a replay."""
    mirrors: list[Callable[[list[str]], None]]
    """Each is shown all that is taken."""

    @property
    def finished(self) -> bool: ...

    @property
    def unpaced(self) -> bool:
        """Whether it follows no clock, so that its readers set the pace."""

    @property
    def busy(self) -> bool:
        """Whether the last control is still being carried out. The next must wait for that."""

    @property
    def stream(self) -> Stream: ...

    def take(self) -> list[str]:
        """The JSON text of the messages that are due."""

    def batches(self) -> Iterator[list[str]]:
        """All that there is to take, as it falls due."""

    def wait_s(self) -> float:
        """How long to wait before the next `take`."""

    def catch_up(self, reason: Reason) -> Callable[[], list[str]]:
        """A function, safe to call later, that gives a snapshot in place of all messages taken so far."""

    def control(self, type_: str, fields: Mapping[str, Any]) -> Reply:
        """Carry out one of `controls`, or raise InputError and change nothing."""

    def status(self) -> Message: ...

    def stop(self) -> None: ...


def apply_control(source: Source, text: str | bytes, token: str | None) -> Reply:
    """Carry out a client's message. With a `token`, only a message that has it may do more than ask for the status."""
    if len(text) > MOST_CONTROL_BYTES:
        raise InputError(f"a message may have up to {MOST_CONTROL_BYTES:,} bytes")
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise InputError('expected an object, such as {"type":"pause"}')
    if not isinstance(type_ := fields.pop("type", None), str) or type_ not in source.controls:
        raise InputError(unknown("control", type_, source.controls), field="type")
    given = storable(str(fields.pop("token", "")))
    if token and type_ != "status" and not secrets.compare_digest(given.encode(), storable(token).encode()):
        problem = f'to steer, add "token" to each message: the one that the server printed, or was given in {TOKEN}'
        raise InputError(problem, field="token")
    for field in fields:
        if field not in source.controls[type_]:
            raise InputError(unknown("field", field, ("type", *source.controls[type_])))
    return "sender" if type_ == "status" else source.control(type_, fields)


def steering_token(*, required: bool) -> str | None:
    """The user's token or, where one is `required`, a new one."""
    return os.environ.get(TOKEN) or (secrets.token_urlsafe(16) if required else None)


def error_message(error: Exception) -> str:
    return to_json({"type": "error", "message": storable(str(error))})
