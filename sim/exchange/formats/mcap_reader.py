"""Our MCAP read back. A message's number in the file stands for its line."""

import struct
from collections.abc import Iterator
from pathlib import Path

from mcap.exceptions import EndOfFile, McapError
from mcap.records import Channel, Message
from mcap.stream_reader import StreamReader
from pydantic_core import from_json
from zstandard import ZstdError

from sim.errors import InputError
from sim.exchange.formats import Lines, Tell
from sim.exchange.formats.opening import NS_PER_MS
from sim.tools import Registry

_TOPICS = ("snapshot", "context", "action", "rejected", "animation", "event", "end")


def read(path: Path, registry: Registry, tell: Tell) -> Lines:
    origin_ns = None
    for number, kind, tool, record in _records(path, tell):
        try:
            data = from_json(record.data)
        except ValueError as error:
            raise InputError(f"expected a JSON message: {error}", path, number) from None
        message = {"type": kind, "tool": tool, "state": data} if kind == "context" else data
        if isinstance(message, dict):
            if origin_ns is None:  # Where a cut has taken the snapshot away, times stay Unix times.
                own_ms = message.get("t_ms")
                origin_ns = record.log_time - own_ms * NS_PER_MS if type(own_ms) is int else 0
            message["t_ms"] = (record.log_time - origin_ns) // NS_PER_MS
        yield number, message


def _records(path: Path, tell: Tell) -> Iterator[tuple[int, str, str, Message]]:
    """The messages of our topics, with each topic's two parts."""
    ours: dict[int, tuple[str, str]] = {}
    number = 0
    with path.open("rb") as file:
        try:
            for record in StreamReader(file, validate_crcs=True).records:
                if isinstance(record, Message):
                    number += 1
                    if topic := ours.get(record.channel_id):
                        yield number, topic[0], topic[1], record
                    if not number % 4096:
                        tell(file.tell())
                elif isinstance(record, Channel):
                    kind, _, tool = record.topic.removeprefix("/").partition("/")
                    if kind in _TOPICS:
                        ours[record.id] = kind, tool
        except (EndOfFile, struct.error):
            raise InputError("not a whole MCAP file: it is cut off", path) from None
        except (McapError, ZstdError, ValueError) as error:
            raise InputError(f"not a whole MCAP file: {error}", path) from None
