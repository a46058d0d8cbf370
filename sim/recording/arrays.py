"""Arrow arrays made from their buffers. Arrow's own `array` imports pandas, which takes longer than a short run."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Present = NDArray[np.bool_] | None
"""Which rows are not null; None for all."""


def numbers(values: NDArray[Any], present: Present = None) -> pa.Array:
    """Or booleans. It may share the memory of `values`."""
    data = _bits(values) if values.dtype == np.bool_ else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [_bits(present), data])


def texts(values: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode() for text in values]
    offsets = np.array([0, *accumulate(map(len, encoded))], np.int32)
    buffers = [_bits(_present(values)), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(values), buffers)


def named(positions: NDArray[Any], names: Sequence[str], present: Present = None) -> pa.Array:
    """Texts as a dictionary array, which Parquet takes without hashing every row."""
    return pa.DictionaryArray.from_arrays(numbers(positions.astype(np.int32), present), texts(names), safe=False)


def table_of(rows: Sequence[Sequence[Any]], schema: pa.Schema) -> pa.Table:
    """For a schema of texts and numbers."""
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
