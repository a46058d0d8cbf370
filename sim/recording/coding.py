"""Sample columns from floats, as the engine holds them, to Arrow, and from a stored row to payloads."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sim.conditions import Column
from sim.tools import Payload, Registry
from sim.tools.samples import Pool


def to_arrow(column: Column, codes: NDArray[np.float64], pool: Pool) -> pa.Array:
    """A copy. Texts come as dictionary arrays, which Parquet takes without hashing every row."""
    validity = None
    if column.nullable and np.isnan(codes.max()):
        present = ~np.isnan(codes)
        validity = pa.py_buffer(np.packbits(present, bitorder="little"))
        if column.kind != "number":
            codes = np.where(present, codes, codes[present.argmax()] if present.any() else 0)
    count = len(codes)

    def array(type_: pa.DataType, data: NDArray[Any]) -> pa.Array:
        return pa.Array.from_buffers(type_, count, [validity, pa.py_buffer(data)])

    match column.kind:
        case "number":
            return array(pa.float64(), codes.copy())
        case "integer":
            return array(pa.int64(), codes.astype(np.int64))
        case "boolean":
            return array(pa.bool_(), np.packbits(codes != 0, bitorder="little"))
        case "enum":
            indices, texts = codes.astype(np.int32), list(column.choices)
        case _ if validity is not None and not present.any():
            indices, texts = codes.astype(np.int32), [""]
        case _:
            starts = np.concatenate(([0], np.flatnonzero(codes[1:] != codes[:-1]) + 1))
            distinct, run_indices = np.unique(codes[starts], return_inverse=True)
            indices = np.repeat(run_indices.astype(np.int32), np.diff(starts, append=count))
            texts = list(map(pool.value if column.kind == "text" else pool.text, distinct.tolist()))
    return pa.DictionaryArray.from_arrays(array(pa.int32(), indices), pa.array(texts, pa.string()), safe=False)


def to_payloads(row: Mapping[str, Any], registry: Registry) -> dict[str, Payload]:
    """The state of each tool that has reported, from a row of the context table."""
    payloads: dict[str, Payload] = {}
    for name, column in registry.columns.items():
        if (value := row[name]) is not None:
            tool, _, field = name.partition(".")
            payloads.setdefault(tool, {})[field] = json.loads(value) if column.kind in ("list", "object") else value
    return payloads
