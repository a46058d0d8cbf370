"""A short stretch of a recording whose samples are read once."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from sim.recording import Recording


class Excerpt(Recording):
    """Answers only for that stretch of that episode, and for the last sample before it.

    A snapshot and the messages after it ask three times for the same row group, and a scrub cannot wait for that.
    """

    def __init__(self, whole: Recording, episode: int, from_ms: int, until_ms: int) -> None:
        vars(self).update(vars(whole))
        self._samples: dict[str, list[pa.Table]] = {"context": [], "truth": []}
        for name, pieces in self._samples.items():
            for rows in whole.batches(name, episode=episode, until_ms=until_ms, backwards=True):
                pieces.insert(0, rows)
                if rows["t_ms"][0].as_py() <= from_ms:
                    break

    def batches(self, name: str, columns: Sequence[str] | None = None, **selection: Any) -> Iterator[pa.Table]:
        if name not in self._samples:
            yield from super().batches(name, columns, **selection)
            return
        for rows in self._samples[name][:: -1 if selection.get("backwards") else 1]:
            first = bisect_left(rows["t_ms"], selection.get("from_ms") or 0, key=pa.Int64Scalar.as_py)
            end = bisect_right(rows["t_ms"], selection["until_ms"], key=pa.Int64Scalar.as_py)
            if first < end:
                yield (rows.select(columns) if columns else rows).slice(first, end - first)
