"""One part of a recording: a Parquet file for each table, written outside the table folders."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from math import isnan
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sim.animation.journal import Rows
from sim.conditions import MISSING, Column, Kind
from sim.recording.arrays import numbers, table_of
from sim.recording.coding import to_arrow
from sim.recording.journal_tables import JournalTables
from sim.recording.manifest import part_path
from sim.recording.table_file import KEYS, TableFile
from sim.recording.tables import INCOMPLETE, ROW_SCHEMAS, TABLES, EpisodeRow, Hazard, schemas
from sim.tools.samples import BLOCK_ROWS, Pool, Samples


class Part:
    """Add rows in order, then `close`. Its files are then in `staging`, whole and synced, ready to be committed.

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
            compression = "lz4" if table in self._columns else "zstd"  # a third faster, and half as large again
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


def _array(column: Column, codes: Any, steady: int, pool: Pool) -> pa.Array:
    if not (steady and column.scalar):
        return to_arrow(column, codes, pool)
    return _constant(column.kind, column.choices, None if isnan(codes[0]) else codes[0], len(codes))


@lru_cache(maxsize=64)
def _constant(kind: Kind, choices: tuple[str, ...], code: float | None, count: int) -> pa.Array:
    """Steady columns share a few arrays, which then stay in the processor's cache."""
    return to_arrow(Column("", kind, choices), np.full(count, MISSING if code is None else code), Pool())
