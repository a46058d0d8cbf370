"""Stored columns as the NumPy arrays that conditions are judged on.

Arrow's own `to_numpy` imports pandas, as does any Python value that is passed to Arrow. That is slower than most jobs.
"""

import json
from collections.abc import Callable, Container
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from sim.conditions.tree import MISSING, Column

_DTYPES = {pa.float64(): np.float64, pa.int64(): np.int64, pa.int32(): np.int32}


def to_codes(column: Column, stored: pa.ChunkedArray) -> NDArray[np.float64]:
    """A stored column as a condition reads it: its codes or, for a list, its lengths."""
    if column.kind == "list":
        return mapped(stored, lambda text: len(json.loads(text)) if text else MISSING, np.float64)
    if column.kind == "enum":
        return mapped(stored, lambda text: column.code(text) if text in column.choices else MISSING, np.float64)
    return floats(stored)


def floats(stored: pa.ChunkedArray) -> NDArray[np.float64]:
    """A column of numbers or booleans, with MISSING for a null."""
    return _filled(stored.combine_chunks(), MISSING).astype(np.float64, copy=False)


def integers(stored: pa.ChunkedArray, missing: int = 0) -> NDArray[np.int64]:
    return _filled(stored.combine_chunks(), missing).astype(np.int64, copy=False)


def mapped(stored: pa.ChunkedArray, function: Callable[[Any], Any], dtype: DTypeLike) -> NDArray[Any]:
    """`function` of each row. It is called once for each distinct value, and with None."""
    array = stored.combine_chunks()
    encoded = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
    results = np.array([function(value) for value in (*encoded.dictionary.to_pylist(), None)], dtype)
    return results.take(_filled(encoded.indices, -1))


def listed(stored: pa.ChunkedArray) -> list[Any]:
    """As `to_pylist`, which is slow for a dictionary array."""
    values: list[Any] = mapped(stored, lambda value: value, object).tolist()
    return values


def rows_with(rows: pa.Table, column: str, values: Container[str]) -> pa.Table:
    kept = np.flatnonzero(mapped(rows[column], values.__contains__, np.bool_)).astype(np.int64)
    return rows.take(pa.Array.from_buffers(pa.int64(), len(kept), [None, pa.py_buffer(kept)]))


def _filled(array: pa.Array, missing: float) -> NDArray[Any]:
    validity, data = array.buffers()
    end = array.offset + len(array)

    def bits(buffer: pa.Buffer) -> NDArray[np.bool_]:
        return np.unpackbits(np.frombuffer(buffer, np.uint8), count=end, bitorder="little").view(np.bool_)

    values = bits(data) if array.type == pa.bool_() else np.frombuffer(data, _DTYPES[array.type], end)
    return (np.where(bits(validity), values, missing) if array.null_count else values)[array.offset :]
