"""Context state as rows of floats, which is how the kernel, the animation scan and the writer all hold it."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any

import numpy as np

from sim.conditions import MISSING, Column
from sim.tools.tool import to_json

BLOCK_ROWS = 32_768
RESTED_ROWS = 2048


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
            self._codes[text] = self._next_code
            self._entries[self._next_code] = (value, text)
            self._next_code += 1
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


class Samples:
    """A block of rows, of which the first `filled` count. `values[i]` is the column `columns[i]`."""

    def __init__(self, columns: Sequence[Column], rows: int = BLOCK_ROWS) -> None:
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
        self.filled = 0
