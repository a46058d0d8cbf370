"""Reading a recording in blocks of episodes, and finding rows by time within them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np
import polars as pl
import pyarrow as pa

from sim.conditions.arrow import floats, integers
from sim.files.durations import LONGEST_MS, SECOND_MS
from sim.recording import Recording

NEVER_MS = 2 * LONGEST_MS
"""Later than any episode's end."""


class Cursor:
    """Some columns of one table, read once from beginning to end."""

    def __init__(
        self, recording: Recording, table: str, columns: Sequence[str], episode: int | None, encoded: bool
    ) -> None:
        names = list(dict.fromkeys(["episode", "t_ms", *columns]))
        self._pieces = recording.batches(table, names, episode=episode, encoded=encoded)
        self._empty = pa.Table.from_batches([], recording.schema(table)).select(names)
        self._held: pa.Table | None = None

    def through(self, last_episode: int) -> Iterator[pa.Table]:
        """The unread rows up to the end of an episode, in pieces that are never empty."""
        while (piece := self._held or next(self._pieces, None)) is not None:
            count = int(np.searchsorted(integers(piece["episode"]), last_episode, side="right"))
            self._held = piece.slice(count)
            if count:
                yield piece.slice(0, count)
            if self._held:
                return

    def frame(self, last_episode: int) -> pl.DataFrame:
        """The same rows at once, for a table that has few."""
        return pl.DataFrame(pa.concat_tables([self._empty, *self.through(last_episode)]))


def sampled(pieces: Iterable[pa.Table], wanted: pl.DataFrame) -> pl.Series:
    """For each `episode`, `t_ms` and `quantity` that is wanted, the value in the last sample up to then."""
    keys = (wanted["episode"] * NEVER_MS + wanted["t_ms"]).fill_null(-1).to_numpy()
    rows_of = {name: np.flatnonzero(wanted["quantity"].eq_missing(name)) for name in set(wanted["quantity"]) - {None}}
    values = np.full(len(wanted), np.nan)
    for piece in pieces:
        sample_keys = integers(piece["episode"]) * NEVER_MS + integers(piece["t_ms"])
        for quantity, rows in rows_of.items():
            # No tick is longer than a second, so what lies further on belongs to a later piece.
            reached = rows[(keys[rows] >= sample_keys[0]) & (keys[rows] < sample_keys[-1] + SECOND_MS)]
            values[reached] = floats(piece[quantity])[np.searchsorted(sample_keys, keys[reached], side="right") - 1]
    return pl.Series(values, nan_to_null=True)


def with_nearest(
    rows: pl.DataFrame, at: pl.Expr, direction: Literal["backward", "forward"], others: pl.DataFrame, key: str
) -> pl.DataFrame:
    """Add to each row the one of `others`, of its episode and tool, whose `key` is nearest `at` in one direction."""
    return (
        rows.with_columns(_at=at)
        .sort("_at", maintain_order=True)
        .join_asof(
            others.sort(key, maintain_order=True),
            left_on="_at",
            right_on=key,
            by=["episode", "tool"],
            strategy=direction,
            check_sortedness=False,
        )
        .drop("_at")
    )
