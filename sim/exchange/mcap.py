"""MCAP for Foxglove and Lichtblick: a channel for each tool, with its JSON Schema."""

import json
import logging
import struct
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from heapq import merge
from io import BytesIO
from itertools import chain
from operator import call
from pathlib import Path
from threading import get_ident
from typing import Any, BinaryIO, NamedTuple, Self

import foxglove
import polars as pl
from foxglove.mcap import MCAPWriteOptions
from mcap.data_stream import ReadDataStream
from mcap.exceptions import EndOfFile, McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk
from mcap.stream_reader import get_chunk_data_stream, read_magic
from pydantic_core import from_json
from zstandard import ZstdError

from sim import __version__
from sim.errors import InputError
from sim.exchange.lines import CACHE_SIZE, Checked, Lines, Progress
from sim.playback.foxglove import Channels
from sim.playback.foxglove_scene import SceneChannels
from sim.playback.messages import NS_PER_MS, Messages, frame_of, state_messages
from sim.tools import Registry

_TOPICS = ("snapshot", "context", "action", "rejected", "animation", "event", "end")
_HEAD = struct.Struct("<BQ")
"""The start of any record: its opcode, and the length of the rest."""
_MESSAGE_HEAD = struct.Struct("<BQHIQ8x")
"""The same for a message, followed by its channel, sequence and time."""
_RANKS = {"snapshot": -1, "end": 1}
"""Within an instant, these come before and after all other topics."""
_BLOCK_BYTES = 1 << 16
MOST_CHUNK_BYTES = 256_000_000
"""Unpacked. Writers make chunks of a few megabytes."""

_Message = tuple[int, int, int | tuple[int, int], int, str, str, bytes]
"""A message's time, rank, order and number in the file, by which it sorts, and then its kind, tool and data."""


def write(path: Path, messages: Messages, frames: Iterator[pl.DataFrame]) -> None:
    """Write the messages with the Foxglove SDK. The metadata record `das-sim` marks the file as ours."""
    start_ns, first = messages.stream.start_ns(), next(frames)
    channels = Channels(messages.stream)
    # On our messages, zstd's level 1 is quicker than its default and no larger. Each chunk has a CRC of its own.
    options = MCAPWriteOptions(compression_level=1, compression_threads=0, calculate_data_section_crc=False)
    with (
        _WriteErrors(path) as errors,
        foxglove.open_mcap(path, allow_overwrite=True, context=channels.context, writer_options=options) as writer,
    ):
        writer.write_metadata("das-sim", {"version": __version__})
        snapshot, scene = json.loads(first["line"][0]), SceneChannels(channels.context) if messages.actors else None
        loggers: dict[str, Callable[[bytes, int], None]] = {}
        if scene:
            scene.show(snapshot, start_ns + snapshot["t_ms"] * NS_PER_MS)
            loggers["/actors"] = lambda data, time_ns: scene.show(from_json(data), time_ns)
        frames = chain([first.vstack(frame_of(state_messages(snapshot)))], frames)
        for topics, times_ns, payloads in _ahead(_on_topics(frame, start_ns) for frame in frames):
            # No Python runs for a message: `base` is the SDK's channel without its wrapper, and `map` is the loop.
            names = topics.unique(maintain_order=True)
            loggers |= {
                it: channels[it if "/" in it else f"/context/{it}"].base.log for it in names if it not in loggers
            }
            codes = topics.cast(pl.Enum(names)).to_physical().to_list()
            in_turn = map([loggers[name] for name in names].__getitem__, codes)
            deque(map(call, in_turn, payloads.to_list(), times_ns.to_list()), maxlen=0)
            if errors.first:
                break


class _WriteErrors(logging.Handler):
    """Raises OSError if a write fails inside it. The SDK would log the failure, drop the message and go on."""

    def __init__(self, path: Path) -> None:
        super().__init__(logging.ERROR)
        self._path, self._thread = path, get_ident()
        self.first: str | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.first = self.first or record.getMessage()

    def __enter__(self) -> Self:
        logging.getLogger("foxglove").addHandler(self)
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        logging.getLogger("foxglove").removeHandler(self)
        if self.first or str(error).startswith("FoxgloveError"):
            with self._path.open("ab") as file:
                file.write(bytes(_BLOCK_BYTES))  # The SDK's error hides the cause, such as a full disk. This shows it.
            raise OSError(f"the Foxglove SDK could not write the file: {self.first or error}")


def _on_topics(frame: pl.DataFrame, start_ns: int) -> list[pl.Series]:
    """Each message's topic, time and payload. The payload is its state if it has one, and otherwise all of it.

    A Context tool's name stands for its topic, which saves making that text for each message.
    """
    type_, line = pl.col("type"), pl.col("line")
    # States are nearly all of the messages and need no more, so the others are worked on apart.
    at = frame["state"].is_null().arg_true()
    others, topic = frame[at], pl.concat_str(pl.lit(""), type_, "tool", separator="/", ignore_nulls=True)
    rejected = pl.when(type_ == "action").then(line).str.json_path_match("$.error").is_not_null()
    # No schema allows null, so a null severity or start is left out.
    nullable = pl.when(type_.is_in(["animation", "snapshot"])).then(line)
    whole = pl.coalesce(nullable.str.replace_all('"(?:severity|start)":null,', ""), line)
    # MCAP's own sequence counts within a channel, which leaves the order of an instant open once a file is regrouped.
    place = at + 1 - frame["t_ms"].search_sorted(others["t_ms"])
    order = pl.when(type_.is_in(["action", "animation", "event"])).then(place)
    numbered = pl.concat_str(whole.str.strip_suffix("}"), pl.lit(',"order":'), order, pl.lit("}"))
    other_topics, other_payloads = others.select(
        topic=pl.when(rejected).then(pl.lit("/rejected")).otherwise(topic), payload=pl.coalesce(numbered, whole)
    )
    payloads = frame["state"].scatter(at, other_payloads).cast(pl.Binary)
    return [frame["tool"].fill_null("/truth").scatter(at, other_topics), start_ns + frame["t_ms"] * NS_PER_MS, payloads]


def _ahead(items: Iterator[list[pl.Series]]) -> Iterator[list[pl.Series]]:
    """Polars makes the next item in another thread, while the SDK writes this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def read(path: Path, registry: Registry, check: Callable[[Any], Checked], progress: Progress) -> Lines[Checked]:
    """The messages of our topics in order of time. A message's number in the file stands for its line."""

    def parse(data: bytes) -> Any:
        try:
            return from_json(data)
        except ValueError as error:
            raise InputError(f"expected a JSON message: {error}", path, number) from None

    @lru_cache(CACHE_SIZE)
    def check_state(tool: str, data: bytes) -> Checked:
        return check({"type": "context", "tool": tool, "state": parse(data)})

    origin_ns = None
    for time_ns, _, _, number, kind, tool, data in _messages(path, progress):
        message = {} if kind == "context" else parse(data)
        own_ms = message.get("t_ms") if isinstance(message, dict) else None
        if origin_ns is None:  # Where a cut has taken the snapshot away, times stay Unix times.
            origin_ns = time_ns - own_ms * NS_PER_MS if type(own_ms) is int else 0
        t_ms = (time_ns - origin_ns) // NS_PER_MS
        if kind == "context":
            yield number, t_ms, check_state(tool, data)
            continue
        if type(own_ms) is int and type(message.get("observed_ms")) is int:
            message["observed_ms"] += t_ms - own_ms
        yield number, t_ms, check(message)


def _messages(path: Path, progress: Progress) -> Iterator[_Message]:
    try:
        with path.open("rb") as file:
            yield from _McapReader(file, path.stat().st_size, progress).in_order()
    except InputError as error:
        raise InputError(error.problem, path) from None
    except (EndOfFile, struct.error):
        raise InputError("not a whole MCAP file: it is cut off", path) from None
    except (McapError, ZstdError, ValueError, OverflowError) as error:
        raise InputError(f"not a whole MCAP file: {error}", path) from None


def _order(kind: str, data: bytes) -> int:
    """The place within its instant that a message states, or 0. A bad message is refused later, with its number."""
    with suppress(ValueError, LookupError, TypeError, OverflowError):
        return 0 if kind == "context" else int(from_json(data)["order"])
    return 0


class _Block(NamedTuple):
    """Records that are read at once, and the times that their messages span."""

    first_ns: int
    last_ns: int
    offset: int
    first_number: int


class _McapReader:
    """Sorts a file's messages in flat memory. A first pass finds each block's times, since an index is optional.

    The `mcap` package reads channels and unpacks chunks. Its own reader is too slow, at several calls for each message.
    """

    def __init__(self, file: BinaryIO, size: int, progress: Progress) -> None:
        self._file, self._size, self._progress = file, size, progress
        self._channels: dict[int, tuple[int, str, str]] = {}
        """The channels of our topics, each with its rank within an instant, its kind and its tool."""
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
        self._progress(self._bytes_read)
        messages = []
        for number, (at, channel, sequence, time_ns, end) in enumerate(self._walk(records), block.first_number):
            if ours := self._channels.get(channel):
                rank, kind, tool = ours
                data = records[at:end]
                order = 0 if self._sorted else (_order(kind, data), sequence)
                messages.append((time_ns, rank, order, number, kind, tool, data))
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
                if chunk.uncompressed_size > MOST_CHUNK_BYTES:
                    raise InputError(f"a chunk unpacks to more than the limit of {MOST_CHUNK_BYTES:,} bytes")
                stream, unpacked_bytes = get_chunk_data_stream(chunk, validate_crc=True)
                records += stream.read(unpacked_bytes)
            else:
                records += head + self._file.read(length)
        return bytes(records), opcode == Opcode.FOOTER
