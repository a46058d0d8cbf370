"""A recording, opened for reading."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from sim.recording.format import (
    EpisodeRow,
)
from sim.recording.store import Store, refuse_unknown_columns

if TYPE_CHECKING:
    import pandas as pd

    from sim.policy import Observation
    from sim.policy.timers import Timers
    from sim.recording.moments import State


_PLACEHOLDER_START = "2026-02-04T09:00:00+09:00"
"""What an import with no `first_ms` in its manifest holds in place of a date that its log did not give."""


class Recording(Store):
    """The parts that a recording's manifest names. Only what is asked for is read.

    It stays the recording that was opened: once that is replaced, a read gives the old rows or raises InputError.
    """

    def __repr__(self) -> str:
        return f"<Recording {self.path}{'' if self.complete else ' (incomplete)'}>"

    def frame(self, name: str, columns: Sequence[str] | None = None, **selection: Any) -> "pd.DataFrame":
        """A table, or `spans`, as a pandas frame."""
        table = self.spans(**selection) if name == "spans" else self.table(name, columns, **selection)
        refuse_unknown_columns(columns or (), table.schema, name)
        frame: pd.DataFrame = (table.select(columns) if columns else table).to_pandas()
        return frame

    def draws(self, episode: int = 0) -> dict[str, float]:
        """An episode's named draws. As the `draws` of a run, they repeat it."""
        rows = self.table("draws", episode=episode)
        return dict(zip(rows["name"].to_pylist(), rows["quantile"].to_pylist(), strict=True))

    def spans(self, episode: int | None = None) -> pa.Table:
        """One row for each animation, from its start to its stop, in order.

        `severity` is the highest, and `emphasis` whether it ever had any. A span that an incomplete recording cuts off
        has no `stop_ms`.
        """
        import polars as pl

        event = pl.col("event")
        stop_ms = pl.col("t_ms").filter(event == "stop").first()
        return (
            pl.DataFrame(self.table("animations", episode=episode))
            .lazy()
            .with_columns(span=(event == "start").cum_sum().over("tool"))
            .group_by("episode", "tool", "span", maintain_order=True)
            .agg(
                layer=pl.first("layer"),
                start_ms=pl.first("t_ms"),
                stop_ms=stop_ms,
                severity=pl.max("severity"),
                emphasis=pl.col("emphasis").any(),
                updates=(event == "update").sum().cast(pl.Int64),
                reason=pl.last("reason"),
            )
            .with_columns(duration_ms=pl.col("stop_ms") - pl.col("start_ms"))
            .drop("span")
            .collect()
            .to_arrow()
        )

    def state(self, t_ms: int, episode: int = 0) -> "State":
        """The state after everything up to and including `t_ms`."""
        from sim.recording.moments import state_at

        return state_at(self, t_ms, episode)

    def observation(self, t_ms: int, episode: int = 0) -> "Observation":
        """What a policy that looked at `t_ms` saw: all up to that instant, but not its own calls at it."""
        return next(self.observations([t_ms], episode))

    def observations(
        self, times_ms: Iterable[int], episode: int = 0, timers: Mapping[str, str] | None = None
    ) -> Iterator["Observation"]:
        """The Observation at each of some times, in their order, from one pass over the episode.

        It shows the timers that the run showed, or else `timers`, such as another rule file's.
        """
        from sim.policy.timers import read_timers
        from sim.recording.moments import observations_at

        given = list(times_ms)
        rising = sorted(given)
        shown = self._timers if timers is None else read_timers(timers, self.registry)
        found = observations_at(self, rising, episode, shown)
        return found if given == rising else map(dict(zip(rising, found, strict=True)).__getitem__, given)

    @cached_property
    def _timers(self) -> "Timers":
        from sim.policy.timers import read_timers

        return read_timers(self.manifest.get("timers", {}), self.registry)


def load(recording: Recording | Path | str) -> Recording:
    """Open a recording's folder. One that is open already is returned as it is."""
    return recording if isinstance(recording, Recording) else Recording(recording)


def first_ms_of(recording: Recording) -> int:
    """The time of an imported log's first line, and 0 for a simulation. An episode lasts from then to `duration_ms`."""
    if not _is_early_import(recording):
        return int(recording.manifest.get("first_ms", 0))
    # The calls that stand for a snapshot's running Actions are dated back to before the log.
    calls = (call for rows in recording.batches("actions", ["t_ms", "cause"]) for call in rows.to_pylist())
    tables = [
        (rows["t_ms"][0].as_py() for rows in recording.batches("context", ["t_ms"])),
        (rows["t_ms"][0].as_py() for rows in recording.batches("events", ["t_ms"])),
        (call["t_ms"] for call in calls if call["cause"] != "snapshot"),
    ]
    return min((int(t_ms) for times_ms in tables if (t_ms := next(times_ms, None)) is not None), default=0)


def episode_of(recording: Recording, episode: int) -> EpisodeRow:
    """An episode's row, with a `start` only if its date is known."""
    row = recording.episode(episode)
    return replace(row, start=None) if _is_early_import(recording) and row.start == _PLACEHOLDER_START else row


def _is_early_import(recording: Recording) -> bool:
    """Whether it was imported before manifests kept `first_ms`, as in format 1."""
    return "imported_from" in recording.manifest and "first_ms" not in recording.manifest
