"""Reading a recording's tables: only the row groups that are asked for, from the files as they were when opened."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sim.conditions import Column
from sim.errors import InputError, unknown
from sim.files.documents import Document
from sim.files.outputs import file_version
from sim.recording.arrow import integers
from sim.recording.format import (
    FILE,
    FIRST_IN_FORMAT,
    FORMAT_1_SENSORS,
    ROW_SCHEMAS,
    TABLES,
    EpisodeRow,
    Manifest,
    part_path,
    read_manifest,
    schemas,
    truth_columns,
)
from sim.tools import Registry
from sim.tools.registry import check_stored_schemas

_REWRITTEN = ("hazards", "episodes")
"""A run replaces these tables' parts as it learns the ends of their rows."""
FEW_COLUMNS = 8
"""For so few, threads cost more than they save, and each keeps memory of its own."""

Range = tuple[float, float]
_ANY: Range = (-inf, inf)


class PartFile:
    """One Parquet file, held to what it was when the recording was opened."""

    def __init__(self, path: Path, in_memory: bool) -> None:
        self.path, self.table, self.version = path, path.parent.name, file_version(path)
        if not self.version:
            raise InputError("the manifest names this part, and it is missing", path)
        self._content = path.read_bytes() if in_memory else None

    @contextmanager
    def source(self) -> Iterator[Path | pa.BufferReader]:
        """What Arrow is to read. The block raises InputError if the part is damaged, or is no longer the same."""
        self._refuse_changed()
        try:
            yield self.path if self._content is None else pa.BufferReader(self._content)
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"this part is damaged or cut off: {error}", self.path) from None
        finally:
            self._refuse_changed()

    def _refuse_changed(self) -> None:
        if self._content is None and file_version(self.path) != self.version:
            problem = "this recording was replaced, changed or removed after it was opened; open it again"
            raise InputError(problem, self.path.parents[1]) from None


def open_parts(folder: Path) -> tuple[Manifest, list[PartFile]]:
    """A manifest and the parts that it names, in order, all of one recording even while another replaces it."""
    first = folder / part_path("context", 0)  # An overwrite removes it before any new part arrives. Nothing else does.
    while True:
        version = file_version(first)
        manifest = read_manifest(folder)
        changing = () if manifest["complete"] else _REWRITTEN
        try:
            parts = [PartFile(folder / part, part.startswith(changing)) for part in sorted(manifest["parts"])]
        except (InputError, FileNotFoundError):
            # Otherwise it was replaced meanwhile, or its writer has merged some parts.
            if file_version(first) == version and read_manifest(folder)["parts"] == manifest["parts"]:
                raise
        else:
            if file_version(first) == version:
                return manifest, parts


class _Index(NamedTuple):
    """Far smaller than the footer that it comes from, so that it can be kept for every part."""

    row_count: int
    groups: list[tuple[int, dict[str, Range]]]
    """Each row group that has rows, with the ranges of its `episode` and `t_ms`."""


class RowGroups:
    """One table's row groups. Only those that can hold the rows asked for are read."""

    def __init__(self, parts: Sequence[PartFile]) -> None:
        self.parts = parts
        self._indexes: dict[PartFile, _Index] = {}
        self._kept: tuple[tuple[PartFile, int, bool] | None, pa.Table] = None, None
        self._footer = lru_cache(maxsize=2)(_read_footer)

    def row_count(self) -> int:
        return sum(self._index(part).row_count for part in self.parts)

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
        for part in self.parts[::order]:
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


class Store:
    """The manifest and the tables of a recording. `Recording` adds what is worked out from them."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.manifest, parts = open_parts(self.path)
        self.complete: bool = self.manifest["complete"]
        self.tables = tuple(it for it in TABLES if FIRST_IN_FORMAT.get(it, 1) <= self.manifest["format_version"])
        """Those that its format has. The others read as empty."""
        self._row_groups = {table: RowGroups([it for it in parts if it.table == table]) for table in TABLES}

    @cached_property
    def registry(self) -> Registry:
        """The tools and their sensors as they were when the recording was made."""
        with Document(self.manifest, self.path / FILE).blame():
            check_stored_schemas(self.manifest["tools"])
        kept = self.manifest.get("sensors")
        sensors = FORMAT_1_SENSORS if kept is None else Document(kept, self.path / FILE)
        return Registry.from_data(self.manifest["tools"], sensors)

    @cached_property
    def columns(self) -> dict[str, Column]:
        """All that a condition can name: `tool.field` and `truth.quantity`."""
        truth = [replace(column, name=f"truth.{column.name}") for column in truth_columns(self.manifest)]
        return self.registry.columns | {column.name: column for column in truth}

    def schema(self, name: str) -> pa.Schema:
        if name not in TABLES:
            raise InputError(unknown("table", name, TABLES))
        return ROW_SCHEMAS[name] if name in ROW_SCHEMAS else self._sample_schemas[name]

    @cached_property
    def _sample_schemas(self) -> dict[str, pa.Schema]:
        return schemas(self.registry.columns.values(), truth_columns(self.manifest))

    def parts(self, name: str) -> Sequence[PartFile]:
        return self._row_groups[name].parts

    def row_count(self, name: str) -> int:
        return self._row_groups[name].row_count()

    def batches(
        self,
        name: str,
        columns: Sequence[str] | None = None,
        *,
        episode: int | None = None,
        from_ms: int | None = None,
        until_ms: int | None = None,
        backwards: bool = False,
        encoded: bool = False,
    ) -> Iterator[pa.Table]:
        """A table in pieces, in flat memory. Both times are included. `backwards` gives the last piece first.

        With `encoded`, texts among `columns` may come as dictionary arrays, which are several times quicker to read.
        """
        if name not in TABLES or columns:
            refuse_unknown_columns(columns or (), self.schema(name), name)
        return self._row_groups[name].read(columns, episode, from_ms, until_ms, backwards, encoded)

    def table(self, name: str, columns: Sequence[str] | None = None, **selection: Any) -> pa.Table:
        """A table as Arrow. `episode`, `from_ms` and `until_ms` select rows, as for `batches`."""
        if pieces := list(self.batches(name, columns, **selection)):
            return pa.concat_tables(pieces)
        if name != "episodes" and selection.get("episode") is not None:
            self.episode(selection["episode"])  # One that is not there must not pass for one in which nothing happened.
        empty = pa.Table.from_batches([], self.schema(name))
        return empty.select(columns) if columns else empty

    def episode(self, episode: int = 0) -> EpisodeRow:
        """One row of `episodes`."""
        if rows := self.table("episodes", episode=episode).to_pylist():
            return EpisodeRow(**rows[0])
        if count := self.row_count("episodes"):
            raise InputError(f"there is no episode {episode}; the recording has {count}, counted from 0", self.path)
        raise InputError("the recording is empty: its run was stopped before the first part was written", self.path)


def refuse_unknown_columns(columns: Sequence[str], schema: pa.Schema, table: str) -> None:
    if isinstance(columns, str):
        raise InputError(f"expected a list of columns, such as [{columns!r}]")
    for column in columns:
        if schema.get_field_index(column) < 0:
            raise InputError(unknown(f"column of {table}", column, schema.names))
