"""The files of an open recording, each held to what it was when the recording was opened."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from sim.errors import InputError
from sim.files.outputs import file_version
from sim.recording.manifest import Manifest, part_path, read_manifest

_REWRITTEN = ("hazards", "episodes")
"""A run replaces these tables' parts as it learns the ends of their rows."""


class PartFile:
    def __init__(self, path: Path, in_memory: bool) -> None:
        self.path, self.table, self._version = path, path.parent.name, file_version(path)
        if not self._version:
            raise InputError("the manifest names this part, and it is missing", path)
        self._content = path.read_bytes() if in_memory else None

    @contextmanager
    def source(self) -> Iterator[Path | pa.BufferReader]:
        """What Arrow is to read. The block raises InputError if the part is damaged, or is no longer the same."""
        self._refuse_changed()
        try:
            yield self.path if self._content is None else pa.BufferReader(self._content)
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"this part is damaged or cut off: {error}", self.path) from None
        finally:
            self._refuse_changed()

    def _refuse_changed(self) -> None:
        if self._content is None and file_version(self.path) != self._version:
            problem = "this recording was replaced, changed or removed after it was opened; open it again"
            raise InputError(problem, self.path.parents[1]) from None


def open_parts(folder: Path) -> tuple[Manifest, list[PartFile]]:
    """A manifest and the parts that it names, in order, all of one recording even while another replaces it."""
    first = folder / part_path("context", 0)  # An overwrite removes it before any new part arrives. Nothing else does.
    while True:
        version = file_version(first)
        manifest = read_manifest(folder)
        changing = () if manifest["complete"] else _REWRITTEN
        try:
            parts = [PartFile(folder / part, part.startswith(changing)) for part in sorted(manifest["parts"])]
        except (InputError, FileNotFoundError):
            if file_version(first) == version:
                raise
        else:
            if file_version(first) == version:
                return manifest, parts
