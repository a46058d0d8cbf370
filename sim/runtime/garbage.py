"""Keeping Python's garbage collector off the libraries' objects, which are many and never garbage."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

OBJECTS_BETWEEN_COLLECTIONS = 20_000

_in_charge = Lock()


def collect_seldom() -> None:
    """For a whole process. To walk those objects on import and at exit would slow a short command."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


@contextmanager
def collecting_only_new_garbage() -> Iterator[None]:
    """Left alone, the collector spends a quarter of a sweep's time on walking the objects of Numba and pydantic."""
    if not _in_charge.acquire(blocking=False):  # Another thread has the caller's settings to put back.
        yield
        return
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.collect()
        gc.set_threshold(*thresholds)
        gc.unfreeze()
        _in_charge.release()
