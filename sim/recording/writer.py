"""Writes a recording part after part, so that a long run keeps little in memory and loses little to a kill."""

from collections.abc import Sequence

from sim.conditions import Column
from sim.recording.folder import Folder
from sim.recording.part import Part
from sim.tools.samples import BLOCK_ROWS

PART_ROWS = 8 * BLOCK_ROWS


class Writer:
    """Add to `part`, call `checkpoint` wherever all tables have reached the same time, and `close` at the end."""

    def __init__(
        self, folder: Folder, context: Sequence[Column], truth: Sequence[Column], part_rows: int = PART_ROWS
    ) -> None:
        self._folder, self._columns, self._part_rows = folder, (context, truth), part_rows
        self.part = Part(folder.staging, 0, context, truth)
        self._unsettled: list[Part] = []

    def checkpoint(self) -> None:
        if self.part.samples_written >= self._part_rows:
            self._commit()
            self.part = Part(self._folder.staging, self.part.number + 1, *self._columns)

    def close(self) -> None:
        self._commit()
        self._folder.complete()

    def _commit(self) -> None:
        self.part.close()
        self._folder.commit([self.part.number])
        # A hazard or an episode is filed under its beginning, so its part is replaced until its end is known.
        # That follows the commit, so that no row ever tells of a time that the recording does not reach.
        for part in self._unsettled:
            self._folder.move_in(part.number, part.restage_objects())
        self._unsettled = [part for part in (*self._unsettled, self.part) if part.may_change()]
