"""Writing an output so that nothing of the user's is lost, and nothing half written is left.

Every output is written in a hidden staging folder, under a lock, and then renamed into place. An output that is a
folder holds its own `.staging` and `.lock`. A single file has `.das-sim-KEY.staging` and `.das-sim-KEY.lock` beside it.
"""

import errno
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

from sim.errors import InputError

_HEAD_BYTES = 4096
_STAGING, _LOCK = ".staging", ".lock"
_FILE_PREFIX, _KEY_DIGITS = ".das-sim-", 16
_LOCK_TRIES, _LOCK_RETRY_S = 20, 0.05
"""The lock may be held by a process that is only clearing away what a killed writer left."""
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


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
    key = sha256(os.fsencode(path.name)).hexdigest()[:_KEY_DIGITS]
    with _staging(path, path.parent, _FILE_PREFIX + key) as staging:
        (staged := staging / path.name).touch()
        yield staged
        check_replaceable(path, signature, overwrite)  # The name may have been taken meanwhile.
        staged.replace(path)


def check_folder(path: Path, kind: str, read_manifest: Callable[[Path], object], overwrite: bool) -> bool:
    """Whether `path` holds an output of this `kind`. Refuses one that must stay, and anything else that is there."""
    if not path.exists() or (path.is_dir() and {entry.name for entry in path.iterdir()} <= {_LOCK, _STAGING}):
        return False
    try:
        read_manifest(path)
    except InputError as error:
        raise InputError(f"this exists, and is left alone ({error.problem}); choose another path", path) from None
    if not overwrite:
        raise InputError(f"a {kind} is already here; choose another path, or replace it with --overwrite", path)
    return True


@contextmanager
def claim_folder(
    path: Path, kind: str, read_manifest: Callable[[Path], object], overwrite: bool
) -> Iterator[tuple[Path, bool]]:
    """Be the only writer of `path`. Gives an empty staging folder in it, and whether such an output is there."""
    check_folder(path, kind, read_manifest, overwrite)
    with _staging(path, path, "") as staging:
        yield staging, check_folder(path, kind, read_manifest, overwrite)  # Another writer may have finished meanwhile.


@contextmanager
def _staging(output: Path, folder: Path, prefix: str) -> Iterator[Path]:
    with tidy_folders(folder), ExitStack() as stack:
        with refusing_unwritable(output):
            folder.mkdir(parents=True, exist_ok=True)
            _remove_abandoned(folder)
            lock = folder / (prefix + _LOCK)
            for _ in range(_LOCK_TRIES):
                if stack.enter_context(_locked(lock, required=False)):
                    break
                time.sleep(_LOCK_RETRY_S)
            else:
                raise InputError("another process is writing this", output)
            staging = folder / (prefix + _STAGING)
            shutil.rmtree(staging, ignore_errors=True)
            stack.callback(shutil.rmtree, staging, ignore_errors=True)
            staging.mkdir()
        yield staging


def _remove_abandoned(folder: Path) -> None:
    """Remove what killed writers of single files left in `folder`. A lock that can be taken has no living writer."""
    for lock in folder.glob(_FILE_PREFIX + "[0-9a-f]" * _KEY_DIGITS + _LOCK):
        with suppress(OSError), _locked(lock, required=True) as held:
            if held:
                shutil.rmtree(lock.with_suffix(_STAGING), ignore_errors=True)


@contextmanager
def _locked(path: Path, *, required: bool) -> Iterator[bool]:
    """Tries once, and tells whether the lock is held. Unless `required`, a file system with no locks counts as yes."""
    with path.open("ab") as file:
        # A file that its last holder removed after we opened it locks nobody out.
        held = _try_lock(file, required) and _is_at(file, path)
        try:
            yield held
        finally:
            if held:
                if os.name == "nt":
                    file.close()  # Windows removes no file that anyone has open, so there this is safe, and needed.
                with suppress(OSError):
                    path.unlink()  # Before the release, or it could be the next holder's file.


def _try_lock(file: BinaryIO, required: bool) -> bool:
    from filelock import lock_descriptor  # Slow to import, and readers need none.

    try:
        return lock_descriptor(file.fileno(), blocking=False)
    except OSError as error:
        if required or error.errno not in _NO_LOCKS:
            raise
        return True


def _is_at(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.lstat())
    except FileNotFoundError:
        return False


def file_version(path: Path) -> tuple[int, int, int] | None:
    """A value that changes when the file is replaced or edited. None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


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
