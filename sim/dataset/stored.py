"""A dataset that has been written, opened for reading."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from sim.dataset.formats import format_named
from sim.dataset.manifest import FILE, SPLITS, read_manifest
from sim.dataset.records import ReadRow, read_row
from sim.errors import InputError, unknown
from sim.files.outputs import file_version
from sim.tools import Registry

Result = TypeVar("Result")


class Stored:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._version = file_version(self.folder / FILE)
        self.manifest = read_manifest(self.folder)
        self.registry = Registry.from_data(self.manifest["tools"])
        self.layout = format_named(self.manifest["format"], self.registry)

    def records(self, split: str) -> Iterator[tuple[int, Any]]:
        """Each row as it is stored, with its line. Refuses if the dataset has been replaced since it was opened."""
        records = self.layout.records(self.folder, split)
        try:
            first = list(islice(records, 1))  # The file is now open, and stays the same whatever takes its name.
        finally:
            if file_version(self.folder / FILE) != self._version:
                raise InputError("this dataset was replaced after it was opened; open it again", self.folder)
        yield from first
        yield from records

    def by_id(self, split: str, read: Callable[[ReadRow], Result]) -> Iterator[tuple[str, Result]]:
        """Each row's id, with what `read` makes of the row. An InputError, also one of `read`, names the line."""
        if split not in SPLITS:
            raise InputError(unknown("split", split, SPLITS), field="split")
        file, ids = self.folder / self.layout.file(split), set()
        for line, record in self.records(split):
            try:
                if (row := read_row(record)).id in ids:
                    raise InputError(f"an earlier row has the id {row.id}")
                ids.add(row.id)
                result = read(row)
            except InputError as error:
                raise InputError(error.problem, file, line, error.field) from None
            yield row.id, result
        if not ids:
            raise InputError("this split has no rows", file)
