"""A recording, opened for reading."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from sim.conditions import Column
from sim.errors import InputError, unknown
from sim.files.documents import Document
from sim.recording.manifest import FILE, FORMAT_1_SENSORS, truth_columns
from sim.recording.part_file import open_parts
from sim.recording.row_groups import RowGroups
from sim.recording.tables import FIRST_IN_FORMAT, ROW_SCHEMAS, TABLES, EpisodeRow, schemas
from sim.tools import Registry
from sim.tools.registry import check_stored_schemas

if TYPE_CHECKING:
    import pandas as pd

    from sim.policy import Observation
    from sim.recording.moments import State


class Recording:
    """The parts that a recording's manifest names. Only what is asked for is read.

    It stays the recording that was opened: once that is replaced, a read gives the old rows or raises InputError.
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.manifest, parts = open_parts(self.path)
        self.complete: bool = self.manifest["complete"]
        self.tables = tuple(it for it in TABLES if FIRST_IN_FORMAT.get(it, 1) <= self.manifest["format_version"])
        """Those that its format has. The others read as empty."""
        self._row_groups = {table: RowGroups([it for it in parts if it.table == table]) for table in TABLES}

    def __repr__(self) -> str:
        return f"<Recording {self.path}{'' if self.complete else ' (incomplete)'}>"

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
            _refuse_unknown(columns or (), self.schema(name), name)
        return self._row_groups[name].read(columns, episode, from_ms, until_ms, backwards, encoded)

    def table(self, name: str, columns: Sequence[str] | None = None, **selection: Any) -> pa.Table:
        """A table as Arrow. `episode`, `from_ms` and `until_ms` select rows, as for `batches`."""
        if pieces := list(self.batches(name, columns, **selection)):
            return pa.concat_tables(pieces)
        if name != "episodes" and selection.get("episode") is not None:
            self.episode(selection["episode"])  # One that is not there must not pass for one in which nothing happened.
        empty = pa.Table.from_batches([], self.schema(name))
        return empty.select(columns) if columns else empty

    def frame(self, name: str, columns: Sequence[str] | None = None, **selection: Any) -> "pd.DataFrame":
        """A table, or `spans`, as a pandas frame."""
        table = self.spans(**selection) if name == "spans" else self.table(name, columns, **selection)
        _refuse_unknown(columns or (), table.schema, name)
        frame: pd.DataFrame = (table.select(columns) if columns else table).to_pandas()
        return frame

    def episode(self, episode: int = 0) -> EpisodeRow:
        """One row of `episodes`."""
        if rows := self.table("episodes", episode=episode).to_pylist():
            return EpisodeRow(**rows[0])
        if count := self.row_count("episodes"):
            raise InputError(f"there is no episode {episode}; the recording has {count}, counted from 0", self.path)
        raise InputError("the recording is empty: its run was stopped before the first part was written", self.path)

    def draws(self, episode: int = 0) -> dict[str, float]:
        """An episode's named draws. As the `draws` of a run, they repeat it."""
        rows = self.table("draws", episode=episode)
        return dict(zip(rows["name"].to_pylist(), rows["quantile"].to_pylist(), strict=True))

    def spans(self, episode: int | None = None) -> pa.Table:
        """One row for each animation, from its start to its stop."""
        from sim.recording.spans import spans_of

        return spans_of(self.table("animations", episode=episode)).to_arrow()

    def state(self, t_ms: int, episode: int = 0) -> "State":
        """The state after everything up to and including `t_ms`."""
        from sim.recording.moments import state_at

        return state_at(self, t_ms, episode)

    def observation(self, t_ms: int, episode: int = 0) -> "Observation":
        """What a policy that looked at `t_ms` saw: all up to that instant, but not its own calls at it."""
        return next(self.observations([t_ms], episode))

    def observations(self, times_ms: Iterable[int], episode: int = 0) -> Iterator["Observation"]:
        """The Observation at each of some times, in their order, from one pass over the episode."""
        from sim.recording.moments import observations_at

        given = list(times_ms)
        rising = sorted(given)
        found = observations_at(self, rising, episode)
        return found if given == rising else map(dict(zip(rising, found, strict=True)).__getitem__, given)


def _refuse_unknown(columns: Sequence[str], schema: pa.Schema, table: str) -> None:
    if isinstance(columns, str):
        raise InputError(f"expected a list of columns, such as [{columns!r}]")
    for column in columns:
        if schema.get_field_index(column) < 0:
            raise InputError(unknown(f"column of {table}", column, schema.names))


def load(recording: Recording | Path | str) -> Recording:
    """Open a recording's folder. One that is open already is returned as it is."""
    return recording if isinstance(recording, Recording) else Recording(recording)
