"""Writing an output so that nothing of the user's is lost, and nothing half written is left."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from sim.errors import InputError

_HEAD_BYTES = 4096


def check_replaceable(path: Path, signature: bytes, overwrite: bool) -> None:
    """Refuse an existing `path`, unless `overwrite` is set and the pattern `signature` is found in its first bytes."""
    if not path.exists():
        return
    if not path.is_file():
        raise InputError("this exists and is not a file; choose another path", path)
    if not re.search(signature, _head(path)):
        raise InputError("this is not a file of the kind to be written, so it is left alone", path)
    if not overwrite:
        raise InputError("this file exists; choose another path, or replace it with --overwrite", path)


@contextmanager
def new_file(path: Path, signature: bytes, overwrite: bool) -> Iterator[Path]:
    """Gives a path to write to, with the same ending. It becomes `path` only if the block ends well."""
    check_replaceable(path, signature, overwrite)
    staged = path.with_name(f".{token_hex(4)}{path.suffix}")
    with tidy_folders(path.parent):
        with refusing_unwritable(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            staged.touch()
        try:
            yield staged
            check_replaceable(path, signature, overwrite)  # The name may have been taken meanwhile.
            staged.replace(path)
        finally:
            staged.unlink(missing_ok=True)


def stamp(path: Path) -> str:
    """What a file that we named ourselves says in its metadata. A copy under another name is the user's."""
    return f"Named and kept up to date by das-sim: <{path.name}>"


def remove_stamped(paths: Iterable[Path]) -> None:
    """Remove those of `paths` that have their own `stamp`."""
    for path in paths:
        with suppress(OSError):
            if path.is_file() and stamp(path).encode(errors="replace") in _head(path):
                path.unlink()


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


@contextmanager
def tidy_folders(folder: Path) -> Iterator[None]:
    """Removes `folder` and its parents afterwards, as far as they are new and have stayed empty."""
    new = [it for it in (folder, *folder.parents) if not it.exists()]
    try:
        yield
    finally:
        for it in new:
            with suppress(OSError):
                it.rmdir()


@contextmanager
def refusing_unwritable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write here: {error.strerror}", path) from None
