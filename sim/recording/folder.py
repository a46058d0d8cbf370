"""A recording's folder while it is being written: one writer at a time, and nothing half written in sight."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from sim.files.outputs import claim_folder, remove_stamped
from sim.recording.format import FILE, TABLES, Manifest, part_path, read_manifest

PICTURE = "timeline.png"
_PART_NAMES = f"part-{'[0-9]' * 6}.parquet"
"""Exactly what `part_path` gives. Any other file in a table's folder is the user's."""


class Folder:
    """Commits staged parts. Whatever happens, the manifest on disk names only parts that are whole."""

    def __init__(self, path: Path, staging: Path, manifest: Manifest, replacing: bool) -> None:
        self.path, self.staging, self.manifest = path, staging, manifest
        self._replacing = replacing
        self.thread = ThreadPoolExecutor(1)
        self._working: list[Future[None]] = []

    def in_background(self, work: Callable[[], None]) -> None:
        """Do it after the work given before, unless that fails."""
        earlier = [*self._working]

        def in_turn() -> None:
            for it in earlier:
                it.result()
            work()

        self._working.append(self.thread.submit(in_turn))

    def wait(self) -> None:
        """Until the work in the background is done. Raises what it raised, such as that the disk is full."""
        for work in self._working:
            work.result()
        self._working.clear()

    def commit(self, numbers: Sequence[int], staging: Path | None = None, instead_of: Sequence[int] = ()) -> None:
        """Move closed parts into the table folders, and name them in the manifest, all or none."""
        if self._replacing:
            # The old recording is kept until there is something whole to put in its place.
            (self.path / PICTURE).unlink(missing_ok=True)
            remove_stamped(self.path.glob("*.png"))
            self.save_manifest()
            self.remove_unnamed_parts()
            self._replacing = False
        for number in numbers:
            self.move_in(number, TABLES, staging)
        added = (part_path(table, number) for table in TABLES for number in numbers)
        replaced = {part_path(table, number) for table in TABLES for number in instead_of}
        self.manifest["parts"] = sorted({*self.manifest["parts"], *added} - replaced)
        self.save_manifest()
        for part in replaced:
            (self.path / part).unlink()

    def move_in(self, number: int, tables: Iterable[str], staging: Path | None = None) -> None:
        for table in tables:
            (self.path / table).mkdir(exist_ok=True)
            ((staging or self.staging) / part_path(table, number)).replace(self.path / part_path(table, number))
            _sync_folder(self.path / table)

    def complete(self) -> None:
        self.manifest["complete"] = True
        self.save_manifest()

    def save_manifest(self) -> None:
        staged = self.staging / FILE
        with staged.open("w", encoding="utf-8") as file:
            file.write(json.dumps(self.manifest, ensure_ascii=False))
            file.flush()
            os.fsync(file.fileno())
        staged.replace(self.path / FILE)
        _sync_folder(self.path)

    def remove_unnamed_parts(self) -> None:
        named = {self.path / part for part in self.manifest["parts"]}
        for table in TABLES:
            for path in set((self.path / table).glob(_PART_NAMES)) - named:
                path.unlink()


@contextmanager
def claim(path: Path, manifest: Manifest, *, overwrite: bool = False, resume: bool = False) -> Iterator[Folder]:
    """Take `path` for a new recording or, with `resume`, to go on with the one that is there.

    A resumed folder keeps its own manifest. If nothing is ever committed, `path` is left as it was found.
    """
    with claim_folder(path, "recording", read_manifest, overwrite or resume) as (staging, existed):
        folder = Folder(path, staging, read_manifest(path) if existed and resume else manifest, existed and not resume)
        try:
            if not existed:
                folder.save_manifest()
            yield folder
        finally:
            folder.thread.shutdown()
            if not existed and not manifest["parts"]:
                folder.remove_unnamed_parts()
                for table in TABLES:
                    with suppress(OSError):
                        (path / table).rmdir()
                (path / FILE).unlink(missing_ok=True)


def _sync_folder(path: Path) -> None:
    """Make a rename last through a power cut. Windows cannot open a folder, and journals renames itself."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
