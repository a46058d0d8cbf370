"""Writing one file so that nothing of the user's is lost, and nothing half written is left."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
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
    with path.open("rb") as file:
        if not re.search(signature, file.read(_HEAD_BYTES)):
            raise InputError("this is not a file of the kind to be written, so it is left alone", path)
    if not overwrite:
        raise InputError("this file exists; choose another path, or replace it with --overwrite", path)


@contextmanager
def new_file(path: Path, signature: bytes, overwrite: bool) -> Iterator[Path]:
    """Gives a path to write to, with the same ending. It becomes `path` only if the block ends well."""
    check_replaceable(path, signature, overwrite)
    staged = path.with_name(f".{token_hex(4)}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        staged.touch()
    except OSError as error:
        raise InputError(f"cannot write here: {error.strerror}", path) from None
    try:
        yield staged
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)
