"""A recording's folder while it is being written: one writer at a time, and nothing half written in sight."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sim.errors import InputError
from sim.outputs import refusing_unwritable, remove_stamped, tidy_folders
from sim.recording.manifest import FILE, Manifest, part_path, read_manifest
from sim.recording.tables import TABLES

PICTURE = "timeline.png"
_STAGING = ".staging"
_LOCK = ".lock"


class Folder:
    """Commits staged parts. Whatever happens, the manifest on disk names only parts that are whole."""

    def __init__(self, path: Path, manifest: Manifest, replacing: bool) -> None:
        self.path, self.manifest = path, manifest
        self.staging = path / _STAGING
        self._replacing = replacing

    def commit(self, numbers: Sequence[int], staging: Path | None = None) -> None:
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
        self.manifest["parts"] = sorted({*self.manifest["parts"], *added})
        self.save_manifest()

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
            for path in set((self.path / table).glob("part-*.parquet")) - named:
                path.unlink()


@contextmanager
def claim(path: Path, manifest: Manifest, *, overwrite: bool = False, resume: bool = False) -> Iterator[Folder]:
    """Take `path` for a new recording or, with `resume`, to go on with the one that is there.

    A resumed folder keeps its own manifest. If nothing is ever committed, `path` is left as it was found.
    """
    _holds_recording(path, overwrite or resume)
    with tidy_folders(path), _locked(path):
        existed = _holds_recording(path, overwrite or resume)  # Another writer may have finished meanwhile.
        try:
            folder = Folder(path, read_manifest(path) if existed and resume else manifest, existed and not resume)
            shutil.rmtree(folder.staging, ignore_errors=True)
            folder.staging.mkdir()
            if not existed:
                folder.save_manifest()
            yield folder
        finally:
            shutil.rmtree(path / _STAGING, ignore_errors=True)
            if not existed and not manifest["parts"]:
                for table in TABLES:
                    shutil.rmtree(path / table, ignore_errors=True)
                (path / FILE).unlink(missing_ok=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    lock = FileLock(path / _LOCK, blocking=False)
    with refusing_unwritable(path):
        path.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError("another process is writing this recording", path) from None
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            (path / _LOCK).unlink(missing_ok=True)


def _holds_recording(path: Path, may_replace: bool) -> bool:
    """Whether there is a recording at `path`. Refuses a path that holds anything else, or one that must stay."""
    if not path.exists() or (path.is_dir() and {entry.name for entry in path.iterdir()} <= {_LOCK, _STAGING}):
        return False
    try:
        read_manifest(path)
    except InputError as error:
        raise InputError(f"this exists, and is left alone ({error.problem}); choose another path", path) from None
    if not may_replace:
        raise InputError("a recording is already here; choose another path, or replace it with --overwrite", path)
    return True


def _sync_folder(path: Path) -> None:
    """Make a rename last through a power cut. Windows cannot open a folder, and journals renames itself."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
