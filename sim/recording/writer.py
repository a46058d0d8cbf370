"""Writes a recording part after part, so that a long run keeps little in memory and loses little to a kill."""

import sys
from collections.abc import Sequence
from pathlib import Path

from sim.conditions import Column
from sim.recording.folder import Folder
from sim.recording.part import Part
from sim.tools.samples import BLOCK_ROWS

PART_ROWS = 8 * BLOCK_ROWS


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
        self.part.close()
        self._on_closed(self.part.number)
        # A hazard or an episode is filed under its beginning, so its part is replaced until its end is known.
        # That comes second, so that no row ever tells of a time that the recording does not reach.
        for part in self._unsettled:
            self._on_restaged(part.number, part.restage_objects())
        self._unsettled = [part for part in (*self._unsettled, self.part) if part.may_change()]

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

    def close(self) -> None:
        super().close()
        self._folder.complete()

    def _on_closed(self, number: int) -> None:
        self._folder.commit([number])

    def _on_restaged(self, number: int, tables: Sequence[str]) -> None:
        self._folder.move_in(number, tables)
