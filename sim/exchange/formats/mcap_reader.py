"""Our MCAP read back. A message's number in the file stands for its line.

The `mcap` package reads channels and unpacks chunks. Only the way from record to record is found here, since its
reader makes several Python calls for each message, and for each entry of an index.
"""

import struct
from collections.abc import Callable, Iterator
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

from mcap.data_stream import ReadDataStream
from mcap.exceptions import EndOfFile, McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk
from mcap.stream_reader import get_chunk_data_stream, read_magic
from pydantic_core import from_json
from zstandard import ZstdError

from sim.errors import InputError
from sim.exchange.formats import REPEATS_KEPT, Checked, Lines, Tell
from sim.exchange.formats.opening import NS_PER_MS
from sim.tools import Registry

_TOPICS = ("snapshot", "context", "action", "rejected", "animation", "event", "end")
_HEAD = struct.Struct("<BQ")
"""Of any record: its opcode, and the length of the rest."""
_MESSAGE_HEAD = struct.Struct("<BQH4xQ8x")
"""Then come a message's channel and time."""


def read(path: Path, registry: Registry, check: Callable[[Any], Checked], tell: Tell) -> Lines[Checked]:
    def parsed(data: bytes) -> Any:
        try:
            return from_json(data)
        except ValueError as error:
            raise InputError(f"expected a JSON message: {error}", path, number) from None

    @lru_cache(REPEATS_KEPT)
    def of_state(tool: str, data: bytes) -> Checked:
        return check({"type": "context", "tool": tool, "state": parsed(data)})

    origin_ns = None
    for number, (kind, tool), time_ns, data in _messages(path, tell):
        message = {} if kind == "context" else parsed(data)
        own_ms = message.get("t_ms") if isinstance(message, dict) else None
        if origin_ns is None:  # Where a cut has taken the snapshot away, times stay Unix times.
            origin_ns = time_ns - own_ms * NS_PER_MS if type(own_ms) is int else 0
        t_ms = (time_ns - origin_ns) // NS_PER_MS
        if kind == "context":
            yield number, t_ms, of_state(tool, data)
            continue
        if type(own_ms) is int and type(message.get("observed_ms")) is int:
            message["observed_ms"] += t_ms - own_ms
        yield number, t_ms, check(message)


def _messages(path: Path, tell: Tell) -> Iterator[tuple[int, tuple[str, str], int, bytes]]:
    """Those of our topics: each with its number, its topic's two parts, its time and its data."""
    ours: dict[int, tuple[str, str]] = {}
    number, message_opcode, head_bytes, message_head_bytes = 0, Opcode.MESSAGE.value, _HEAD.size, _MESSAGE_HEAD.size
    try:
        for records in _runs_of_records(path, tell):
            end, size = 0, len(records)
            while (at := end) < size:
                if records[at] == message_opcode:
                    _, length, channel_id, time_ns = _MESSAGE_HEAD.unpack_from(records, at)
                    number, end = number + 1, at + head_bytes + length
                    if topic := ours.get(channel_id):
                        yield number, topic, time_ns, records[at + message_head_bytes : end]
                    continue
                opcode, length = _HEAD.unpack_from(records, at)
                end = at + head_bytes + length
                if opcode == Opcode.CHANNEL:
                    channel = Channel.read(ReadDataStream(BytesIO(records[at + head_bytes : end])))
                    kind, _, tool = channel.topic.removeprefix("/").partition("/")
                    if kind in _TOPICS:
                        ours[channel.id] = kind, tool
    except (EndOfFile, struct.error):
        raise InputError("not a whole MCAP file: it is cut off", path) from None
    except (McapError, ZstdError, ValueError, OverflowError) as error:
        raise InputError(f"not a whole MCAP file: {error}", path) from None


def _runs_of_records(path: Path, tell: Tell) -> Iterator[bytes]:
    """Each record of the file, up to its footer. For a chunk, the records inside it."""
    size, opcode = path.stat().st_size, None
    with path.open("rb") as file:
        read_magic(ReadDataStream(file))
        while opcode != Opcode.FOOTER:
            opcode, length = _HEAD.unpack(head := file.read(_HEAD.size))
            if length > size:
                raise EndOfFile
            if opcode == Opcode.CHUNK:
                chunk = Chunk.read(ReadDataStream(BytesIO(file.read(length))))
                records, unpacked_bytes = get_chunk_data_stream(chunk, validate_crc=True)
                yield records.read(unpacked_bytes)
                tell(file.tell())
            else:
                yield head + file.read(length)
        read_magic(ReadDataStream(file))
