"""Sample columns from floats, as the engine holds them, to Arrow, and from a stored row to payloads."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sim.conditions import Column
from sim.recording.arrays import named, numbers
from sim.tools import Payload, Registry
from sim.tools.samples import Pool

_DTYPES = {"number": np.float64, "integer": np.int64, "boolean": np.bool_}


def to_arrow(column: Column, codes: NDArray[np.float64], pool: Pool) -> pa.Array:
    """It shares no memory with `codes`."""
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


def to_payloads(row: Mapping[str, Any], registry: Registry) -> dict[str, Payload]:
    """The state of each tool that has reported, from a row of the context table."""
    payloads: dict[str, Payload] = {}
    for name, column in registry.columns.items():
        if (value := row[name]) is not None:
            tool, _, field = name.partition(".")
            payloads.setdefault(tool, {})[field] = json.loads(value) if column.kind in ("list", "object") else value
    return payloads
