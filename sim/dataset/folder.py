"""Writing a dataset's folder so that it never mixes two builds, and nothing of the user's is lost."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from os.path import lexists
from pathlib import Path

from sim.dataset.formats import Format
from sim.dataset.manifest import FILE, SPLITS, read_manifest
from sim.dataset.stored import Stored
from sim.errors import InputError
from sim.files.outputs import check_folder, claim_folder

CARD = "README.md"


def check_free(path: Path, overwrite: bool) -> None:
    """Refuse a path that cannot take a dataset, before any work is done."""
    check_folder(path, "dataset", read_manifest, overwrite)


@contextmanager
def new_folder(path: Path, layout: Format, overwrite: bool) -> Iterator[Path]:
    """Gives a folder to write a dataset in, whose files move to `path` if the block ends well."""
    with claim_folder(path, "dataset", read_manifest, overwrite) as (staging, existed):
        old, new = _files(Stored(path).layout) if existed else [], _files(layout)
        _refuse_taken(path, new, old)
        yield staging
        _refuse_taken(path, new, old)
        # In this order the manifest accounts for every file of ours, wherever a kill falls.
        for name in old:
            (path / name).unlink(missing_ok=True)
        for name in (FILE, *new):
            (staging / name).replace(path / name)


def _files(layout: Format) -> list[str]:
    return [*map(layout.file, SPLITS), CARD]


def _refuse_taken(path: Path, new: Collection[str], old: Collection[str]) -> None:
    for name in new:
        if name not in old and lexists(path / name):
            raise InputError(
                "the new dataset needs this name, and the file is not ours to replace; move it", path / name
            )
