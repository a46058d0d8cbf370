"""Writing a folder of data files, so that an earlier one is replaced and the user's own files in it stay."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from os.path import lexists
from pathlib import Path

from sim.errors import InputError
from sim.files.outputs import claim_folder


@contextmanager
def new_folder(
    path: Path, kind: str, files_in: Callable[[Path], Sequence[str]], files: Sequence[str], overwrite: bool
) -> Iterator[Path]:
    """Gives a folder to write `files` in, which move to `path` if the block ends well.

    `files_in` lists those of an earlier output, or raises InputError if there is none. The manifest comes first.
    """
    with claim_folder(path, kind, files_in, overwrite) as (staging, existed):
        old = files_in(path) if existed else []
        _refuse_taken(path, kind, files, old)
        yield staging
        _refuse_taken(path, kind, files, old)
        # The old files are only moved, to be deleted with the staging folder: deleting gigabytes takes a while.
        # In this order, wherever a kill falls, old and new never mix, and the manifest accounts for all that is there.
        (replaced := staging / "replaced").mkdir()
        for name in old[1:]:
            with suppress(FileNotFoundError):
                (path / name).replace(replaced / name)
        for name in files:
            (staging / name).replace(path / name)


def _refuse_taken(path: Path, kind: str, new: Collection[str], old: Collection[str]) -> None:
    for name in new:
        if name not in old and lexists(path / name):
            problem = f"the new {kind} needs this name, and the file is not ours to replace; move it"
            raise InputError(problem, path / name)
