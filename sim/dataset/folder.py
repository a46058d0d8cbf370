"""Writing a dataset's folder so that it appears whole or not at all, and nothing of the user's is lost."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from sim.dataset.manifest import FILE, SPLITS, read_manifest
from sim.errors import InputError

CARD = "README.md"

_OURS = {FILE, CARD, *(f"{split}.{ending}" for split in SPLITS for ending in ("jsonl", "parquet"))}


def check_free(path: Path, overwrite: bool) -> None:
    if Path.cwd().is_relative_to(path.resolve()):
        raise InputError("the current folder cannot be replaced; choose one inside it", path)
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    try:
        read_manifest(path)
    except InputError as error:
        raise InputError(f"this exists, and is left alone ({error.problem}); choose another path", path) from None
    if not overwrite:
        raise InputError("a dataset is already here; choose another path, or replace it with --overwrite", path)


@contextmanager
def new_folder(path: Path, overwrite: bool) -> Iterator[Path]:
    """Gives a folder to write in, which becomes `path` if the block ends well. Files that the user added stay."""
    target = path.resolve()
    staged, old = (target.with_name(f".{token_hex(4)}.{target.name}") for _ in range(2))
    created = [folder for folder in target.parents if not folder.exists()]
    try:
        staged.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"cannot write here: {error.strerror}", path) from None
    try:
        yield staged
        check_free(path, overwrite)
        if target.exists():
            target.rename(old)
        staged.rename(target)
        if old.exists():
            for entry in list(old.iterdir()):
                if entry.name not in _OURS:
                    entry.rename(target / entry.name)
            shutil.rmtree(old)
    finally:
        shutil.rmtree(staged, ignore_errors=True)
        with suppress(OSError):
            for empty in created:
                empty.rmdir()
