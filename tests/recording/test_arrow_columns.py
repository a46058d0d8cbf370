"""Columns are read from Arrow's buffers, so Arrow's own conversion is the judge."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim.conditions import Column
from sim.recording.arrow import floats, integers, listed, rows_with, to_codes

LEVELS = ("low", "mid", "high")


def columns(values, type_):
    """With nulls, in any number of chunks, and sliced."""
    chunks = st.lists(st.lists(st.none() | values, max_size=20), max_size=3)
    return st.builds(lambda lists, start: pa.chunked_array(lists, type_).slice(start), chunks, st.integers(0, 12))


@given(columns(st.integers(-(2**53), 2**53), pa.int64()) | columns(st.booleans(), pa.bool_()))
def test_integers_and_booleans(stored):
    assert integers(stored, -7).tolist() == [-7 if it is None else it for it in stored.to_pylist()]
    np.testing.assert_array_equal(floats(stored), np.array(stored.to_pylist(), float))


@given(columns(st.floats(), pa.float64()))
def test_numbers(stored):
    np.testing.assert_array_equal(floats(stored), stored.to_numpy())


@pytest.mark.parametrize("encoded", [False, True])
@given(stored=columns(st.sampled_from(LEVELS), pa.string()))
def test_texts(stored, encoded):
    texts, stored = stored.to_pylist(), stored.dictionary_encode() if encoded else stored
    assert listed(stored) == texts
    codes = [LEVELS.index(text) if text else np.nan for text in texts]
    np.testing.assert_array_equal(to_codes(Column("level", "enum", LEVELS), stored), codes)
    rows = rows_with(pa.table({"level": stored, "row": range(len(texts))}), "level", {"low", "high"})
    assert rows["row"].to_pylist() == [row for row, text in enumerate(texts) if text in ("low", "high")]
