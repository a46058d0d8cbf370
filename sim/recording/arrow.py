"""Columns from NumPy to Arrow and back, without pandas.

`pyarrow.array`, `to_numpy` and any Python value that is passed to Arrow all import pandas, which would slow every
command. So arrays are read through DLPack. pyarrow 23 has no such way in, and they are built with `from_buffers`.
"""

import json
from collections.abc import Callable, Container, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from sim.conditions import MISSING, Column
from sim.tools.samples import Pool

Present = NDArray[np.bool_] | None
"""Which rows are not null; None for all."""

_DTYPES = {"number": np.float64, "integer": np.int64, "boolean": np.bool_}


def to_codes(column: Column, stored: pa.ChunkedArray) -> NDArray[np.float64]:
    """A stored column as a condition reads it: its codes or, for a list, its lengths."""
    if column.kind == "list":
        return mapped(stored, lambda text: len(json.loads(text)) if text else MISSING, np.float64)
    if column.kind == "enum":
        return mapped(stored, lambda text: column.code(text) if text in column.choices else MISSING, np.float64)
    return floats(stored)


def floats(stored: pa.ChunkedArray) -> NDArray[np.float64]:
    """A column of numbers or booleans, with MISSING for a null."""
    return _to_numpy(stored.combine_chunks(), MISSING, np.float64)


def integers(stored: pa.ChunkedArray, missing: int = 0) -> NDArray[np.int64]:
    """A column of integers or booleans, with `missing` for a null."""
    return _to_numpy(stored.combine_chunks(), missing, np.int64)


def mapped(stored: pa.ChunkedArray, function: Callable[[Any], Any], dtype: DTypeLike) -> NDArray[Any]:
    """`function` of each row. It is called once for each distinct value, and with None."""
    array = stored.combine_chunks()
    encoded = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
    results = np.array([function(value) for value in (*encoded.dictionary.to_pylist(), None)], dtype)
    return results.take(_to_numpy(encoded.indices, -1, np.int32))


def listed(stored: pa.ChunkedArray) -> list[Any]:
    """As `to_pylist`, which is slow for a dictionary array."""
    values: list[Any] = mapped(stored, lambda value: value, object).tolist()
    return values


def rows_with(rows: pa.Table, column: str, values: Container[str]) -> pa.Table:
    """The rows in which `column` has one of `values`."""
    return rows.take(numbers(np.flatnonzero(mapped(rows[column], values.__contains__, np.bool_))))


def _to_numpy(array: pa.Array, missing: float, dtype: DTypeLike) -> NDArray[Any]:
    if array.null_count or array.type == pa.bool_():  # DLPack takes neither.
        filler = numbers(np.array([missing], dtype))[0]
        array = array.cast(filler.type, safe=False).fill_null(filler)
    return np.from_dlpack(array).astype(dtype, copy=False)


def numbers(values: NDArray[Any], present: Present = None) -> pa.Array:
    """An array of numbers or booleans, which may share the memory of `values`."""
    data = _bits(values) if values.dtype == np.bool_ else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [_bits(present), data])


def texts(values: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode() for text in values]
    offsets = np.array([0, *accumulate(map(len, encoded))], np.int32)
    buffers = [_bits(_present(values)), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(values), buffers)


def named(positions: NDArray[Any], names: Sequence[str], present: Present = None) -> pa.Array:
    """Texts as a dictionary array, which Parquet takes without hashing every row."""
    return pa.DictionaryArray.from_arrays(
        numbers(positions.astype(np.int32, copy=False), present), texts(names), safe=False
    )


def table_of(rows: Sequence[Sequence[Any]], schema: pa.Schema) -> pa.Table:
    """Rows of Python values as a table. The schema may have only texts and numbers."""
    columns = zip(*rows, strict=True) if rows else [()] * len(schema)
    arrays = [
        texts(values)
        if type_ == pa.string()
        else numbers(np.array([it or 0 for it in values], str(type_)), _present(values))
        for values, type_ in zip(columns, schema.types, strict=True)
    ]
    return pa.Table.from_arrays(arrays, schema=schema)


def _present(values: Sequence[object]) -> Present:
    return np.array([value is not None for value in values]) if None in values else None


def _bits(flags: Present) -> pa.Buffer | None:
    return None if flags is None else pa.py_buffer(np.packbits(flags, bitorder="little"))


def to_arrow(column: Column, codes: NDArray[np.float64], pool: Pool) -> pa.Array:
    """A column of samples, from the codes that the engine holds. It shares no memory with them."""
    present = None
    if column.nullable and np.isnan(codes.max()):
        present = ~np.isnan(codes)
        if column.kind != "number":
            codes = np.where(present, codes, codes[present.argmax()] if present.any() else 0)
    if column.kind in _DTYPES:
        return numbers(codes.astype(_DTYPES[column.kind]), present)
    if column.kind == "enum":
        return named(codes, column.choices, present)
    if present is not None and not present.any():
        return named(codes, [""], present)
    starts = np.concatenate(([0], np.flatnonzero(codes[1:] != codes[:-1]) + 1))
    distinct, run_positions = np.unique(codes[starts], return_inverse=True)
    texts = list(map(pool.value if column.kind == "text" else pool.text, distinct.tolist()))
    return named(np.repeat(run_positions, np.diff(starts, append=len(codes))), texts, present)
