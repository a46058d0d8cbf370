"""An indexed MCAP file, written a chunk of columns at a time.

The `mcap` package's records lay out the file. Only messages and their indexes are packed here, since its writer makes
several Python calls for each.
"""

import struct
import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC
from numpy.typing import NDArray

from sim import __version__
from sim.tools import Payload, to_json

_MESSAGE = np.dtype(
    [("opcode", "u1"), ("length", "<u8"), ("channel", "<u2"), ("sequence", "<u4"), ("log", "<u8"), ("publish", "<u8")]
)
_RECORD_HEAD_BYTES = 9


class Container:
    """Add channels, and chunks of JSON messages in order of time, and then `finish`."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._schemas: dict[str, records.Schema] = {}
        self._channels: list[records.Channel] = []
        self._chunks: list[records.ChunkIndex] = []
        self._counts: Counter[int] = Counter()
        file.write(MCAP0_MAGIC + _packed([records.Header(profile="", library=f"das-sim {__version__}")]))

    def add_channel(self, topic: str, schema_name: str, schema: Payload) -> int:
        if schema_name not in self._schemas:
            self._schemas[schema_name] = records.Schema(
                id=len(self._schemas) + 1, name=schema_name, encoding="jsonschema", data=to_json(schema).encode()
            )
            self._file.write(_packed([self._schemas[schema_name]]))
        number, schema_id = len(self._channels) + 1, self._schemas[schema_name].id
        channel = records.Channel(id=number, topic=topic, message_encoding="json", metadata={}, schema_id=schema_id)
        self._channels.append(channel)
        self._file.write(_packed([channel]))
        return number

    def add_chunk(self, channels: NDArray[Any], times_ns: NDArray[Any], texts: pa.Array) -> None:
        data, offsets = _message_records(channels, times_ns, texts, self._counts.total())
        compressed, chunk_at = zstandard.compress(data), self._file.tell()
        shared: dict[str, Any] = {
            "compression": "zstd",
            "message_start_time": int(times_ns[0]),
            "message_end_time": int(times_ns[-1]),
            "uncompressed_size": len(data),
        }
        self._file.write(_packed([records.Chunk(data=compressed, uncompressed_crc=zlib.crc32(data), **shared)]))
        indexes_at, index_offsets = self._file.tell(), {}
        entries = np.column_stack((times_ns, offsets)).astype("<u8")
        for channel in np.flatnonzero(np.bincount(channels)).tolist():
            own = entries.compress(channels == channel, axis=0)
            index_offsets[channel] = self._file.tell()
            self._counts[channel] += len(own)
            self._file.write(struct.pack("<BQHI", Opcode.MESSAGE_INDEX, 6 + own.nbytes, channel, own.nbytes))
            self._file.write(own.tobytes())
        self._chunks.append(
            records.ChunkIndex(
                chunk_start_offset=chunk_at,
                chunk_length=indexes_at - chunk_at,
                compressed_size=len(compressed),
                message_index_offsets=index_offsets,
                message_index_length=self._file.tell() - indexes_at,
                **shared,
            )
        )

    def finish(self) -> None:
        self._file.write(_packed([records.DataEnd(data_section_crc=0)]))
        statistics = records.Statistics(
            attachment_count=0,
            metadata_count=0,
            schema_count=len(self._schemas),
            channel_count=len(self._channels),
            chunk_count=len(self._chunks),
            message_count=self._counts.total(),
            channel_message_counts=self._counts,
            message_start_time=self._chunks[0].message_start_time,
            message_end_time=self._chunks[-1].message_end_time,
        )
        groups = {
            Opcode.SCHEMA: _packed(self._schemas.values()),
            Opcode.CHANNEL: _packed(self._channels),
            Opcode.STATISTICS: _packed([statistics]),
            Opcode.CHUNK_INDEX: _packed(self._chunks),
        }
        summary_at, summary, offsets = self._file.tell(), b"", []
        for opcode, group in groups.items():
            at = summary_at + len(summary)
            offsets.append(records.SummaryOffset(group_opcode=opcode, group_start=at, group_length=len(group)))
            summary += group
        footer = records.Footer(summary_start=summary_at, summary_offset_start=summary_at + len(summary), summary_crc=0)
        summary += _packed([*offsets, footer])[:-4]  # The checksum covers all of the footer but itself.
        self._file.write(summary + struct.pack("<I", zlib.crc32(summary)) + MCAP0_MAGIC)


def _message_records(
    channels: NDArray[Any], times_ns: NDArray[Any], texts: pa.Array, first_sequence: int
) -> tuple[memoryview, NDArray[Any]]:
    """The records one after another, and where each begins."""
    payloads = texts.cast(pa.binary())
    # `to_numpy` and a plain b"" would make pyarrow import pandas, which is slow and swallows a Ctrl-C meanwhile.
    sizes = np.from_dlpack(pc.binary_length(payloads)) + _MESSAGE.itemsize
    nothing = pc.binary_slice(payloads[0], 0, 0)
    heads = np.empty(len(sizes), _MESSAGE)
    heads["opcode"], heads["length"], heads["channel"] = Opcode.MESSAGE, sizes - _RECORD_HEAD_BYTES, channels
    heads["sequence"] = first_sequence + np.arange(len(sizes))
    heads["log"] = heads["publish"] = times_ns
    fixed = pa.Array.from_buffers(pa.binary(_MESSAGE.itemsize), len(heads), [None, pa.py_buffer(heads.tobytes())])
    joined = pc.binary_join_element_wise(fixed.cast(pa.binary()), payloads, nothing)
    ends = np.cumsum(sizes)
    return memoryview(joined.buffers()[2])[: ends[-1]], ends - sizes


def _packed(of_records: Iterable[records.McapRecord]) -> bytes:
    builder = RecordBuilder()
    for record in of_records:
        record.write(builder)
    return bytes(builder.end())  # type: ignore[no-untyped-call]
