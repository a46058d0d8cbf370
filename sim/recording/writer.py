"""Writes a recording part after part, so that a long run keeps little in memory and loses little to a kill."""

import os
import sys
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from functools import lru_cache, partial
from math import isnan
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sim.animation.journal import ABSENT, EVENTS, REASONS, CallRecord, EventRecord, Rows
from sim.conditions import MISSING, Column, Kind
from sim.recording.arrow import floats, named, numbers, table_of, to_arrow
from sim.recording.folder import Folder
from sim.recording.format import INCOMPLETE, ROW_SCHEMAS, TABLES, EpisodeRow, Hazard, part_path, schemas
from sim.tools.samples import BLOCK_ROWS, Pool, Samples

PART_ROWS = 8 * BLOCK_ROWS
COMMIT_S = 2.0
"""How often a live drive or a stream is committed, and so about the most that a kill loses of it."""
PARTS_IN_A_MERGE = 60
ROWS_IN_A_MERGE = 4096
"""A merge is made in memory, so it comes sooner once its parts have this many samples."""
KEYS = ("episode", "t_ms")
_ENCODINGS = {
    ("episode", "int64"): "PLAIN",
    ("t_ms", "int64"): "DELTA_BINARY_PACKED",
    ("seq", "int64"): "DELTA_BINARY_PACKED",
    ("s_m", "double"): "BYTE_STREAM_SPLIT",
}
_OF_FEW_VALUES = ("speed_mps",)
"""In a block, though its first rows do not show it."""


class JournalTables:
    """Gathers the journals of one or more episodes into the actions, events, draws and animations tables."""

    def __init__(self) -> None:
        self._pending: list[tuple[int, Rows]] = []
        self.row_count = 0

    def add(self, episode: int, rows: Rows) -> None:
        self._pending.append((episode, rows))
        self.row_count += len(rows.coded_animations) + len(rows.others) + len(rows.draws)

    def take(self) -> Iterator[tuple[str, pa.Table]]:
        """Each table that has rows, by name."""
        pending, self._pending, self.row_count = self._pending, [], 0
        for name, kind in (("actions", CallRecord), ("events", EventRecord)):
            listed = [
                (episode, row.t_ms, seq, *row[1:])
                for episode, rows in pending
                for seq, row in rows.others
                if isinstance(row, kind)
            ]
            if listed:
                yield name, table_of(listed, ROW_SCHEMAS[name])
        if draws := [(episode, *draw) for episode, rows in pending for draw in rows.draws]:
            yield "draws", table_of(draws, ROW_SCHEMAS["draws"])
        if any(len(rows.coded_animations) for _, rows in pending):
            yield "animations", _animations(pending)


def _animations(pending: Sequence[tuple[int, Rows]]) -> pa.Table:
    episodes, journals = zip(*pending, strict=True)
    tools = journals[0].tools
    coded = [rows.coded_animations for rows in journals]
    t_ms, seq, tool, event, severity, emphasis, reason = np.concatenate(coded).T
    is_action = np.array([it.layer == "action" for it in tools], np.int64)

    columns = [
        numbers(np.repeat(np.array(episodes, np.int64), [len(it) for it in coded])),
        numbers(t_ms),
        numbers(seq),
        named(tool, [it.name for it in tools]),
        named(is_action[tool], ["status", "action"]),
        named(event, EVENTS),
        numbers(severity, severity != ABSENT),
        numbers(emphasis != 0),
        named(reason.clip(0), REASONS, reason != ABSENT),
    ]
    return pa.Table.from_arrays(columns, ROW_SCHEMAS["animations"].names)


class TableFile:
    """One table's Parquet file, with encodings that make it quick to write and small."""

    def __init__(self, path: Path, like: pa.Table, compression: str) -> None:
        """For rows `like` these, from which each column's encoding is chosen."""
        path.parent.mkdir(exist_ok=True)
        encodings = _encodings(like.schema)
        self._path = path
        self._writer = pq.ParquetWriter(
            path,
            like.schema,
            compression=compression,
            use_dictionary=[it for it in like.column_names if it not in encodings and _wants_dictionary(it, like[it])],
            column_encoding=encodings,
            write_statistics=list(KEYS),
            write_batch_size=BLOCK_ROWS,
            max_rows_per_page=BLOCK_ROWS,
            store_schema=False,  # so that dictionary arrays read back as plain text
        )
        weakref.finalize(self, _abandon, self._writer)

    def write(self, rows: pa.Table) -> None:
        self._writer.write_table(rows, BLOCK_ROWS)

    def close(self) -> None:
        """The file is then whole, and synced."""
        self._writer.close()
        with self._path.open("r+b") as file:
            os.fsync(file.fileno())


def _abandon(writer: pq.ParquetWriter) -> None:
    """Close a file that is no longer wanted. Left to pyarrow, that would print a traceback if the disk is full."""
    with suppress(OSError):
        writer.close()


def _encodings(schema: pa.Schema) -> dict[str, str]:
    """Booleans and episodes are left plain: the codec finds their runs faster than an encoding does."""
    plain = {field.name: "PLAIN" for field in schema if pa.types.is_boolean(field.type)}
    return plain | {it.name: _ENCODINGS[key] for it in schema if (key := (it.name, str(it.type))) in _ENCODINGS}


def _wants_dictionary(name: str, column: pa.ChunkedArray) -> bool:
    """A dictionary pays for texts, and for numbers that flicker among a few values. For the rest it only costs."""
    if pa.types.is_dictionary(column.type) or pa.types.is_string(column.type) or name in _OF_FEW_VALUES:
        return True
    if not len(column):
        return False
    head = floats(column[:2048]).view(np.int64)  # As bits, so that one null equals another.
    return _changes(head) > len(head) / 8 > _changes(np.sort(head))


def _changes(values: Any) -> int:
    return int(np.count_nonzero(values[1:] != values[:-1]))


class Part:
    """One Parquet file for each table. Add rows in order, then `close`: the files are then whole, in `staging`.

    Hazards and episodes are kept as objects until then, since their ends are filled in after they are added.
    """

    def __init__(self, staging: Path, number: int, context: Sequence[Column], truth: Sequence[Column]) -> None:
        self.staging, self.number = staging, number
        self.samples_written = 0
        self.hazards: list[Hazard] = []
        self.episodes: list[EpisodeRow] = []
        self._columns = {"context": context, "truth": truth}
        self._files: dict[str, TableFile] = {}
        self._thread = ThreadPoolExecutor(1)
        self._writing: list[Future[None]] = []
        self._journals = JournalTables()

    def add_samples(self, samples: Samples) -> None:
        """Write a copy of the filled rows in the background. Their columns are the context's, then the truth's."""
        if not (count := samples.filled):
            return
        keys = [numbers(samples.episode[:count].copy()), numbers(samples.t_ms[:count].copy())]
        codes = zip(samples.values[:, :count], samples.steady.tolist(), strict=True)
        self._wait()
        for table, columns in self._columns.items():
            if columns:
                arrays = [_array(column, *next(codes), samples.pool) for column in columns]
                fields = [pa.field(it.name, array.type, it.nullable) for it, array in zip(columns, arrays, strict=True)]
                schema = pa.schema([*((key, pa.int64()) for key in KEYS), *fields])
                rows = pa.Table.from_arrays(keys + arrays, schema=schema)
                self._writing.append(self._thread.submit(self._file(table, rows).write, rows))
        self.samples_written += count

    def add_actors(self, samples: Samples, described: Sequence[Sequence[Any]]) -> None:
        """After `add_samples`. `described` holds the name, kind, length, width and heading of each of their labels."""
        actors, ticks = samples.actors, samples.filled
        if not (count := actors.counts[0]):
            return
        entry = actors.entry[:count].astype(np.intp)  # which each `take` would otherwise do
        names, kinds, *shape = zip(*described, strict=True)
        arrays = [
            *(numbers(np.repeat(key[:ticks], actors.per_tick[:ticks])) for key in (samples.episode, samples.t_ms)),
            _texts_at(entry, names),
            *(numbers(it[:count].copy()) for it in (actors.s_m, actors.d_m, actors.speed_mps)),
            _texts_at(entry, kinds),
            *(numbers(np.array(it, np.float64).take(entry)) for it in shape),
        ]
        schema = pa.schema(field.with_type(it.type) for field, it in zip(ROW_SCHEMAS["actors"], arrays, strict=True))
        rows = pa.Table.from_arrays(arrays, schema=schema)
        self._writing.append(self._thread.submit(self._file("actors", rows).write, rows))

    def add_rows(self, episode: int, rows: Rows) -> None:
        self._journals.add(episode, rows)
        if self._journals.row_count >= BLOCK_ROWS:
            self._write_journals()

    def close(self) -> None:
        self._write_journals()
        self._write_objects()
        self._wait()
        self._thread.shutdown()
        for table, schema in schemas(*self._columns.values()).items():
            if table not in self._files:
                self._write(table, pa.Table.from_batches([], schema))
        self._finish(TABLES)

    def may_change(self) -> bool:
        """Whether a hazard or an episode that began in this part has no end yet."""
        return any(it.end_ms is None for it in self.hazards) or any(it.outcome == INCOMPLETE for it in self.episodes)

    def frozen(self) -> "Part":
        """The same part, with its hazards and episodes as they now stand, for another thread to write."""
        frozen = copy(self)
        frozen.hazards, frozen.episodes = list(map(copy, self.hazards)), list(map(copy, self.episodes))
        return frozen

    def restage_objects(self) -> tuple[str, ...]:
        """Write the hazards and episodes again, as they now stand, and name those tables."""
        return self._finish(self._write_objects())

    def _write_objects(self) -> tuple[str, ...]:
        tables: dict[str, Sequence[object]] = {"hazards": self.hazards, "episodes": self.episodes}
        for table, rows in tables.items():
            schema = ROW_SCHEMAS[table]
            self._write(table, table_of(list(map(attrgetter(*schema.names), rows)), schema))
        return tuple(tables)

    def _write_journals(self) -> None:
        for table, rows in self._journals.take():
            self._write(table, rows)

    def _file(self, table: str, like: pa.Table) -> TableFile:
        if table not in self._files:
            # LZ4 is a third faster, and half as large again.
            compression = "lz4" if table in (*self._columns, "actors") else "zstd"
            self._files[table] = TableFile(self.staging / part_path(table, self.number), like, compression)
        return self._files[table]

    def _write(self, table: str, rows: pa.Table) -> None:
        self._file(table, rows).write(rows)

    def _wait(self) -> None:
        """Until the samples are written. Raises what the writing raised, such as that the disk is full."""
        while self._writing:
            self._writing.pop().result()

    def _finish(self, tables: tuple[str, ...]) -> tuple[str, ...]:
        for table in tables:
            self._files.pop(table).close()
        return tables


def _texts_at(positions: Any, texts: Sequence[str]) -> pa.Array:
    distinct = {text: at for at, text in enumerate(dict.fromkeys(texts))}
    return named(np.array([distinct[it] for it in texts], np.int32).take(positions), list(distinct))


def _array(column: Column, codes: Any, steady: int, pool: Pool) -> pa.Array:
    if not (steady and column.scalar):
        return to_arrow(column, codes, pool)
    return _constant(column.kind, column.choices, None if isnan(codes[0]) else codes[0], len(codes))


@lru_cache(maxsize=64)
def _constant(kind: Kind, choices: tuple[str, ...], code: float | None, count: int) -> pa.Array:
    """Steady columns share a few arrays, which then stay in the processor's cache."""
    return to_arrow(Column("", kind, choices), np.full(count, MISSING if code is None else code), Pool())


class Parts:
    """Add to `part`, call `checkpoint` wherever all tables have reached the same time, and `close` at the end.

    The parts are left in `staging`. They take the `numbers` in turn, and the last of those takes all that is left.
    """

    def __init__(
        self, staging: Path, context: Sequence[Column], truth: Sequence[Column], part_rows: int, numbers: range
    ) -> None:
        self._columns, self._part_rows, self._numbers = (context, truth), part_rows, numbers
        self.part = Part(staging, numbers.start, context, truth)
        self._unsettled: list[Part] = []

    def checkpoint(self) -> None:
        if self.part.samples_written >= self._part_rows and self.part.number + 1 in self._numbers:
            self._close_part()
            self.part = Part(self.part.staging, self.part.number + 1, *self._columns)

    def close(self) -> None:
        self._close_part()

    def _close_part(self) -> None:
        self._store(self._take_parts())

    def _take_parts(self) -> list[Part]:
        """Those that are to be written: the earlier ones that may have changed, and then `part`."""
        parts = [*self._unsettled, self.part]
        self._unsettled = [part for part in parts if part.may_change()]
        return parts

    def _store(self, parts: Sequence[Part]) -> None:
        *earlier, last = parts
        last.close()
        self._on_closed(last.number)
        # A hazard or an episode is filed under its beginning, so its part is replaced until its end is known.
        # That comes second, so that no row ever tells of a time that the recording does not reach.
        for part in earlier:
            self._on_restaged(part.number, part.restage_objects())

    def _on_closed(self, number: int) -> None:
        pass

    def _on_restaged(self, number: int, tables: Sequence[str]) -> None:
        pass


class Writer(Parts):
    """Commits each part to a folder as soon as it is closed."""

    def __init__(
        self, folder: Folder, context: Sequence[Column], truth: Sequence[Column], part_rows: int = PART_ROWS
    ) -> None:
        super().__init__(folder.staging, context, truth, part_rows, range(sys.maxsize))
        self._folder = folder
        self._small: list[Part] = []

    def commit(self) -> None:
        """Commit `part` however small it is, in the background. Such parts are merged now and then, and at the end."""
        self._commit_small(merge=len(self._small) + 1 >= PARTS_IN_A_MERGE)

    def close(self) -> None:
        if self._small:
            self._commit_small(merge=True)
        else:
            self._close_part()
        self._folder.wait()
        self._folder.complete()

    def _close_part(self) -> None:
        self._folder.wait()
        self._small = []
        super()._close_part()

    def _commit_small(self, *, merge: bool) -> None:
        folder, number = self._folder, self.part.number
        folder.wait()
        folder.in_background(partial(self._store, [part.frozen() for part in self._take_parts()]))
        if number:  # Readers tell by the first part whether a recording was replaced, so it stays.
            self._small.append(self.part)
        if merge or sum(part.samples_written for part in self._small) >= ROWS_IN_A_MERGE:
            small, self._small = self._small, []
            if len(small) > 1:
                merged = Part(folder.staging, number := number + 1, *self._columns)
                merged.hazards = [hazard for part in small for hazard in part.hazards]
                merged.episodes = [episode for part in small for episode in part.episodes]
                self._unsettled = [it for it in (*self._unsettled, merged) if it not in small and it.may_change()]
                folder.in_background(partial(self._merge, range(small[0].number, number)))
        self.part = Part(folder.staging, number + 1, *self._columns)

    def _merge(self, small: range) -> None:
        """Put the part with the next number in their place."""
        folder = self._folder
        for table in TABLES:
            parts = [pq.ParquetFile(folder.path / part_path(table, number)).read() for number in small]
            rows = pa.concat_tables(parts, promote_options="default").combine_chunks()
            file = TableFile(folder.staging / part_path(table, small.stop), rows, "zstd")
            file.write(rows)
            file.close()
        folder.commit([small.stop], instead_of=small)

    def _on_closed(self, number: int) -> None:
        self._folder.commit([number])

    def _on_restaged(self, number: int, tables: Sequence[str]) -> None:
        self._folder.move_in(number, tables)
