"""Compiling with Numba: only where it is needed, and never from a stale cache."""

import hashlib
import logging
import os
import stat
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Lock
from types import FunctionType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

# The kernels allocate nothing, and counting references to their arrays would cost more than the physics.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "forceinline": True}
_pending: list[Callable[..., Any]] = []
_kernels: dict[tuple[Callable[..., Any], object], Any] = {}
_compiling = Lock()
_log = logging.getLogger("sim")


def compiled(function: Function) -> Function:
    """Let a kernel call `function`. It stays plain Python for other callers, and Numba is not imported."""
    _pending.append(function)
    return function


def kernel(entry: Function, what: str, *arguments: object, variant: object = None) -> Function:
    """Compile `entry` for arguments like these, or load it from the cache.

    Every later call of that `variant` must pass the same types.
    They are not checked, which would take longer than many a call.
    """
    if (key := (entry, variant)) not in _kernels:
        with _compiling:
            _kernels[key] = _kernels.get(key) or _compile(entry, what, arguments)
    return cast(Function, _kernels[key])


def fresh(table: Any) -> Any:
    """A copy of a kernel's table of records. NumPy's own copies field by field, and takes ten times as long."""
    return type(table)(table.shape, table.dtype, bytearray(table.tobytes()))


def _compile(entry: Callable[..., Any], what: str, arguments: Iterable[object]) -> Any:
    import numba
    from numba.extending import register_jitable

    while _pending:
        register_jitable(**_OPTIONS)(_pending.pop())
    # Numba's cache sees changes to the entry's own file only, so the name carries a hash of the rest.
    package = Path(entry.__code__.co_filename).parent
    called = {Path(it.__code__.co_filename) for it in _called_by(entry, set())}
    sources = sorted({Path(__file__), *package.rglob("*.py"), *called})
    entry.__qualname__ = f"{entry.__name__}_{_digest(sources)}"
    types, jit = tuple(map(numba.typeof, arguments)), partial(numba.njit, nogil=True, **_OPTIONS)
    # Numba raises RuntimeError if it finds no folder to write to, and OSError if the disk is full.
    with suppress(RuntimeError, OSError):
        dispatcher = jit(cache=True)(entry)
        if _is_trusted(Path(dispatcher.stats.cache_path), package):
            with numba.core.event.install_listener("numba:compile", _announcer(dispatcher, what)):
                return dispatcher.compile(types)
    _log.warning(
        "Compiling %s, with no cache. To keep it, set NUMBA_CACHE_DIR to a folder that only you can write.", what
    )
    return jit()(entry).compile(types)


def _called_by(function: Any, found: set[Any]) -> set[Any]:
    for callee in map(function.__globals__.get, function.__code__.co_names):
        if isinstance(callee, FunctionType) and callee not in found:
            found.add(callee)
            _called_by(callee, found)
    return found


def _is_trusted(cache: Path, package: Path) -> bool:
    """Numba runs what it finds in its cache. Whoever can write beside the sources could change those anyway."""
    if sys.platform == "win32" or cache.parent == package:
        return True
    cache = cache.resolve()
    owners = {folder.stat().st_uid for folder in (cache, *cache.parents)}
    return owners <= {0, os.geteuid()} and not cache.stat().st_mode & stat.S_IWOTH


def _digest(sources: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]


def _announcer(dispatcher: Any, what: str) -> Any:
    from numba.core.event import Listener

    class Announcer(Listener):  # type: ignore[misc]
        def on_start(self, event: Any) -> None:
            if event.data["dispatcher"] is dispatcher:
                _log.warning("Compiling %s. This takes some seconds, and only the first time.", what)

        def on_end(self, event: Any) -> None:
            pass

    return Announcer()
