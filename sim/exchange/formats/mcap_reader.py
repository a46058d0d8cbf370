"""MCAP with our topics, read in order of time. A message's number in the file stands for its line.

The `mcap` package reads channels and unpacks chunks. Only the way from record to record is found here, since its
reader makes several Python calls for each message, and for each entry of an index.
"""

import struct
from collections.abc import Callable, Iterator
from functools import lru_cache
from heapq import merge
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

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
_MESSAGE_HEAD = struct.Struct("<BQHIQ8x")
"""Then come a message's channel, sequence and time."""
_RANKS = {"snapshot": -1, "end": 1}
_BLOCK_BYTES = 1 << 16

_Message = tuple[int, int, int, int, str, str, bytes]
"""Its time, rank, sequence and number, by which it sorts, and then its kind, tool and data."""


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
    for time_ns, _, _, number, kind, tool, data in _messages(path, tell):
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


def _messages(path: Path, tell: Tell) -> Iterator[_Message]:
    try:
        with path.open("rb") as file:
            yield from _File(file, path.stat().st_size, tell).in_order()
    except (EndOfFile, struct.error):
        raise InputError("not a whole MCAP file: it is cut off", path) from None
    except (McapError, ZstdError, ValueError, OverflowError) as error:
        raise InputError(f"not a whole MCAP file: {error}", path) from None


class _Block(NamedTuple):
    """Records that are read at once, and the times that their messages span."""

    first_ns: int
    last_ns: int
    offset: int
    first_number: int


class _File:
    """MCAP allows messages in any order. A first pass finds each block's times, since an index is optional."""

    def __init__(self, file: BinaryIO, size: int, tell: Tell) -> None:
        self._file, self._size, self._tell = file, size, tell
        self._channels: dict[int, tuple[int, str, str]] = {}
        """Those of our topics, each with its rank within an instant, its kind and its tool."""
        self._blocks: list[_Block] = []
        self._sorted, self._bytes_read = True, 0
        read_magic(ReadDataStream(file))
        number, latest_ns, ended = 1, 0, False
        while not ended:
            offset = file.tell()
            records, ended = self._read_block()
            found = list(self._walk(records))
            if times_ns := [time_ns for _, channel, _, time_ns, _ in found if channel in self._channels]:
                self._sorted &= latest_ns <= times_ns[0] and times_ns == sorted(times_ns)
                self._blocks.append(_Block(min(times_ns), latest_ns := max(times_ns), offset, number))
            number += len(found)
        read_magic(ReadDataStream(file))

    def in_order(self) -> Iterator[_Message]:
        """Blocks that follow each other in time share a lane, and only one block of each lane is in memory."""
        lanes: list[list[_Block]] = []
        for block in sorted(self._blocks):
            if lane := next((it for it in lanes if it[-1].last_ns < block.first_ns), None):
                lane.append(block)
            else:
                lanes.append([block])
        return merge(*(chain.from_iterable(map(self._messages, lane)) for lane in lanes))

    def _messages(self, block: _Block) -> list[_Message]:
        self._file.seek(block.offset)
        records, _ = self._read_block()
        self._bytes_read += self._file.tell() - block.offset
        self._tell(self._bytes_read)
        messages = []
        for number, (at, channel, sequence, time_ns, end) in enumerate(self._walk(records), block.first_number):
            if ours := self._channels.get(channel):
                rank, kind, tool = ours
                # Once messages are regrouped, only their sequence tells which of an instant came first.
                messages.append((time_ns, rank, 0 if self._sorted else sequence, number, kind, tool, records[at:end]))
        return sorted(messages)

    def _walk(self, records: bytes) -> Iterator[tuple[int, int, int, int, int]]:
        """For each message: where its data begins, its channel, sequence and time, and where it ends."""
        message_opcode, head_bytes, message_head_bytes = Opcode.MESSAGE.value, _HEAD.size, _MESSAGE_HEAD.size
        end, size = 0, len(records)
        while (at := end) < size:
            if records[at] == message_opcode:
                _, length, channel_id, sequence, time_ns = _MESSAGE_HEAD.unpack_from(records, at)
                end = at + head_bytes + length
                yield at + message_head_bytes, channel_id, sequence, time_ns, end
                continue
            opcode, length = _HEAD.unpack_from(records, at)
            end = at + head_bytes + length
            if opcode == Opcode.CHANNEL:
                channel = Channel.read(ReadDataStream(BytesIO(records[at + head_bytes : end])))
                kind, _, tool = channel.topic.removeprefix("/").partition("/")
                if kind in _TOPICS:
                    self._channels[channel.id] = _RANKS.get(kind, 0), kind, tool

    def _read_block(self) -> tuple[bytes, bool]:
        """The next records, with those inside a chunk in its place, and whether the footer is among them."""
        records, opcode = bytearray(), None
        while len(records) < _BLOCK_BYTES and opcode != Opcode.FOOTER:
            opcode, length = _HEAD.unpack(head := self._file.read(_HEAD.size))
            if length > self._size:
                raise EndOfFile
            if opcode == Opcode.CHUNK:
                chunk = Chunk.read(ReadDataStream(BytesIO(self._file.read(length))))
                stream, unpacked_bytes = get_chunk_data_stream(chunk, validate_crc=True)
                records += stream.read(unpacked_bytes)
            else:
                records += head + self._file.read(length)
        return bytes(records), opcode == Opcode.FOOTER
