"""Reads only those row groups of a table that can hold the rows asked for."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import inf
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sim.conditions.arrow import integers
from sim.recording.part_file import PartFile

FEW_COLUMNS = 8
"""For so few, threads cost more than they save, and each keeps memory of its own."""

Range = tuple[float, float]
_ANY: Range = (-inf, inf)


class _Index(NamedTuple):
    """Far smaller than the footer that it comes from, so that it can be kept for every part."""

    row_count: int
    groups: list[tuple[int, dict[str, Range]]]
    """Each row group that has rows, with the ranges of its `episode` and `t_ms`."""


class RowGroups:
    def __init__(self, parts: Sequence[PartFile]) -> None:
        self._parts = parts
        self._indexes: dict[PartFile, _Index] = {}
        self._kept: tuple[tuple[PartFile, int, bool] | None, pa.Table] = None, None
        self._footer = lru_cache(maxsize=2)(_read_footer)

    def row_count(self) -> int:
        return sum(self._index(part).row_count for part in self._parts)

    def read(
        self,
        columns: Sequence[str] | None,
        episode: int | None,
        from_ms: int | None,
        until_ms: int | None,
        backwards: bool,
        encoded: bool,
    ) -> Iterator[pa.Table]:
        wanted = {
            "episode": _ANY if episode is None else (episode, episode),
            "t_ms": (-inf if from_ms is None else from_ms, inf if until_ms is None else until_ms),
        }
        order = -1 if backwards else 1
        for part in self._parts[::order]:
            index = self._index(part)
            for group, ranges in index.groups[::order]:
                if any(high < wanted[key][0] or low > wanted[key][1] for key, (low, high) in ranges.items()):
                    continue
                cut_by = [key for key, (low, high) in ranges.items() if low < wanted[key][0] or high > wanted[key][1]]
                rows = self._group(part, group, columns and list(dict.fromkeys([*columns, *cut_by])), encoded)
                if cut_by:
                    rows = _cut(rows, {key: wanted[key] for key in cut_by})
                if rows.num_rows:
                    yield rows.select(columns) if columns else rows

    def _group(self, part: PartFile, group: int, columns: Sequence[str] | None, encoded: bool) -> pa.Table:
        """The last group that was read whole is kept: a snapshot and the messages after it ask for it three times."""
        kept, rows = self._kept
        if kept == (part, group, encoded):
            return rows.select(columns) if columns else rows
        threaded = not encoded and (not columns or len(columns) > FEW_COLUMNS)
        footer = self._footer(part)
        dictionaries = range(footer.num_columns) if encoded else None
        with part.source() as source, pq.ParquetFile(source, metadata=footer, read_dictionary=dictionaries) as file:
            rows = file.read_row_group(group, columns, use_threads=threaded)
        if not columns:
            self._kept = (part, group, encoded), rows
        return rows

    def _index(self, part: PartFile) -> _Index:
        if part not in self._indexes:
            metadata = self._footer(part)
            groups = []
            for number in range(metadata.num_row_groups):
                if (group := metadata.row_group(number)).num_rows:
                    # Not through `metadata.schema`, which ties the footer in a cycle that is collected late.
                    keys = [it for it in map(group.column, (0, 1)) if it.path_in_schema in ("episode", "t_ms")]
                    ranges = {it.path_in_schema: (it.statistics.min_raw, it.statistics.max_raw) for it in keys}
                    groups.append((number, ranges))
            self._indexes[part] = _Index(metadata.num_rows, groups)
        return self._indexes[part]


def _cut(rows: pa.Table, wanted: dict[str, Range]) -> pa.Table:
    keep = np.ones(rows.num_rows, np.bool_)
    for key, (low, high) in wanted.items():
        values = integers(rows[key])
        keep &= (values >= low) & (values <= high)
    kept = np.flatnonzero(keep)
    if not len(kept):
        return rows.slice(0, 0)
    if kept[-1] - kept[0] + 1 == len(kept):
        return rows.slice(kept[0], len(kept))
    return rows.take(kept)


def _read_footer(part: PartFile) -> pq.FileMetaData:
    with part.source() as source:
        return pq.read_metadata(source)
