"""One table's Parquet file, and the encodings that make it quick to write and small."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sim.tools.samples import BLOCK_ROWS

KEYS = ("episode", "t_ms")


class TableFile:
    def __init__(self, path: Path, like: pa.Table, compression: str) -> None:
        """For rows `like` these, from which each column's encoding is chosen."""
        path.parent.mkdir(exist_ok=True)
        encodings = _encodings(like.schema)
        self._path = path
        self._writer = pq.ParquetWriter(
            path,
            like.schema,
            compression=compression,
            use_dictionary=[it for it in like.column_names if it not in encodings and _wants_dictionary(like[it])],
            column_encoding=encodings,
            write_statistics=list(KEYS),
            write_batch_size=BLOCK_ROWS,
            max_rows_per_page=BLOCK_ROWS,
            store_schema=False,  # so that dictionary arrays read back as plain text
        )

    def write(self, rows: pa.Table) -> None:
        self._writer.write_table(rows, BLOCK_ROWS)

    def close(self) -> None:
        """The file is then whole, and synced."""
        self._writer.close()
        with self._path.open("r+b") as file:
            os.fsync(file.fileno())


def _encodings(schema: pa.Schema) -> dict[str, str]:
    """Counters are stored as differences. Booleans are only packed: the codec finds their runs faster than RLE does."""
    counters = {name: "DELTA_BINARY_PACKED" for name in (*KEYS, "seq") if name in schema.names}
    return counters | {field.name: "PLAIN" for field in schema if pa.types.is_boolean(field.type)}


def _wants_dictionary(column: pa.ChunkedArray) -> bool:
    """A dictionary pays for texts, and for numbers that flicker among a few values. For the rest it only costs."""
    if pa.types.is_dictionary(column.type) or pa.types.is_string(column.type):
        return True
    if not len(column):
        return False
    head = np.frombuffer(column.chunk(0).buffers()[1], np.int64)[:2048]
    changes = np.count_nonzero(head[1:] != head[:-1])
    return bool(changes > len(head) / 8 and len(np.unique(head)) < len(head) / 8)
