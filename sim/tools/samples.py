"""Context state as rows of floats, which is how the kernel, the animation scan and the writer all hold it."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.conditions import MISSING, Column
from sim.conditions.tree import LIST_CODES_APART
from sim.tools.tool import to_json

BLOCK_ROWS = 32_768
RESTED_ROWS = 2048
MOST_ACTORS = 52
"""A float holds one bit for each."""
ACTOR_ROWS_PER_TICK = 8
"""A block with more actors than this is full before its last tick."""


class Pool:
    """Gives a code to each list, object or text, so that it can travel as a float. Equal values share a code."""

    def __init__(self) -> None:
        self._codes: dict[str, float] = {}
        self._entries: dict[float, tuple[Any, str]] = {}
        self._next_code = 0.0
        self._permanent = {self.add([])}  # so that a field which begins as 0 is an empty list

    def __len__(self) -> int:
        return len(self._entries)

    def copy(self) -> "Pool":
        copied = copy(self)
        copied._codes, copied._entries, copied._permanent = {**self._codes}, {**self._entries}, {*self._permanent}
        return copied

    def add(self, value: Any) -> float:
        text = to_json(value)
        if text not in self._codes:
            code = self._codes[text] = self._next_code + (len(value) if isinstance(value, list) else 0)
            self._entries[code] = (value, text)
            self._next_code += LIST_CODES_APART
        return self._codes[text]

    def value(self, code: float) -> Any:
        return self._entries[code][0]

    def text(self, code: float) -> str:
        return self._entries[code][1]

    def code(self, column: Column, value: Any) -> float:
        """The code of any column's value."""
        if column.scalar:
            return column.code(value)
        return MISSING if value is None else self.add(value)

    def permanent(self, column: Column, value: Any) -> float:
        """A code that stays valid for good. For the few values that a scenario spells out."""
        code = self.code(column, value)
        if not column.scalar:
            self._permanent.add(code)
        return code

    def keep_only(self, codes: Iterable[float]) -> None:
        """Forget all other values, so that memory does not grow with a run's length."""
        kept = {*self._permanent, *codes}
        self._entries = {code: entry for code, entry in self._entries.items() if code in kept}
        self._codes = {text: code for code, (_, text) in self._entries.items()}


class ActorRows(NamedTuple):
    """A block's rows of the actors table."""

    counts: NDArray[np.int64]
    """How many rows are filled, and how many labels."""
    per_tick: NDArray[np.int64]
    labels: NDArray[np.float64]
    entry: NDArray[np.int32]
    """Each row's position in `labels`."""
    s_m: NDArray[np.float64]
    d_m: NDArray[np.float64]
    speed_mps: NDArray[np.float64]


class Samples:
    """A block of rows, of which the first `filled` count. `values[i]` is the column `columns[i]`."""

    def __init__(self, columns: Sequence[Column], rows: int = BLOCK_ROWS, with_actors: bool = False) -> None:
        self.columns = columns
        self.capacity = rows
        self.filled = 0
        self.pool = Pool()
        self.episode = np.zeros(rows, np.int64)
        self.t_ms = np.zeros(rows, np.int64)
        # Columns a power of two apart would fight over the same cache lines while a row is written.
        self.values = np.empty((len(columns), rows + 8))
        self.kept = np.ones(len(columns), np.int64)
        """0 for a column that nobody will read, and that a writer may leave empty."""
        self.steady = np.zeros(len(columns), np.int64)
        """All bits set for a column whose every row, filled or not, holds one value. A writer may then leave it be."""
        self.resting = np.zeros(len(columns), np.int64)
        """The bits of that value."""
        room = with_actors * (rows * ACTOR_ROWS_PER_TICK + MOST_ACTORS)
        labels, *motion = np.empty((4, room))
        self.actors = ActorRows(
            np.zeros(2, np.int64), np.empty(rows, np.int64), labels, np.empty(room, np.int32), *motion
        )

    @property
    def is_full(self) -> bool:
        room = len(self.actors.entry)
        return self.filled == self.capacity or (room > 0 and self.actors.counts[0] + MOST_ACTORS > room)

    def restart(self) -> None:
        """Empty the block for a writer that minds `steady`. Most columns rest for hours, and need not be written."""
        if self.filled:
            bits = self.values.view(np.int64)
            latest = bits[:, max(self.filled - RESTED_ROWS, 0) : self.filled]
            for column in np.flatnonzero(
                (latest == latest[:, -1:]).all(axis=1) & (self.steady == 0) & (self.kept != 0)
            ):
                bits[column] = self.resting[column] = latest[column, -1]
                self.steady[column] = -1
        self.filled = self.actors.counts[:] = 0
