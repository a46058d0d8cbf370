"""The messages that a broker keeps, one for each tool, so that a late subscriber has the whole state."""

from collections.abc import Iterable, Iterator

from pydantic_core import from_json

from sim.playback.messages import Message
from sim.tools.tool import to_json

CLEARED = ""


class Retained:
    """Applied to an empty state, in any order, the kept messages give the present one."""

    def __init__(self, leftovers: Iterable[str]) -> None:
        """`leftovers` are the topics that may hold something from before."""
        self._topics = set(leftovers)
        self._started_ms: dict[str, int] = {}

    def changes(self, line: str) -> Iterator[tuple[str, str]]:
        """The topics that a message changes, each with its new payload."""
        message = from_json(line)
        if message["type"] == "snapshot":
            parts = {_topic(part): part for part in _parts(message)}
            yield from ((topic, CLEARED) for topic in sorted(self._topics - parts.keys()))
            self._topics.clear()
            for part in parts.values():
                yield self._keep(part, to_json(part))
        elif message["type"] in ("context", "action", "animation", "truth") and "error" not in message:
            yield self._keep(message, line)

    def _keep(self, message: Message, line: str) -> tuple[str, str]:
        self._topics.add(topic := _topic(message))
        match message.get("event"):
            case "start":
                self._started_ms[topic] = message["t_ms"]
            case "update":  # A late subscriber has seen no start.
                line = to_json({**message, "event": "start", "t_ms": self._started_ms[topic]})
            case "stop":
                self._topics.remove(topic)
                line = CLEARED
        return topic, line


def _topic(message: Message) -> str:
    return f"{message['type']}/{message['tool']}" if "tool" in message else str(message["type"])


def _parts(snapshot: Message) -> Iterator[Message]:
    def part(type_: str, **fields: object) -> Message:
        return {"type": type_, "t_ms": snapshot["t_ms"], **fields, "play_ms": snapshot["play_ms"]}

    yield from (part("context", tool=tool, state=state) for tool, state in snapshot["context"].items())
    yield from (part("action", tool=tool, arguments=arguments) for tool, arguments in snapshot["actions"].items())
    for running in snapshot["animations"]:
        looks = {key: value for key, value in running.items() if key != "started_ms"}
        yield part("animation", t_ms=running["started_ms"], event="start", **looks)
    if "truth" in snapshot:
        yield part("truth", state=snapshot["truth"])
