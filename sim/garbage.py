"""Keeping Python's garbage collector off the libraries' objects, which are many and never garbage."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

OBJECTS_BETWEEN_COLLECTIONS = 20_000


def collect_seldom() -> None:
    """For a whole process. To walk those objects on import and at exit would slow a short command."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


@contextmanager
def collecting_only_new_garbage() -> Iterator[None]:
    """Left alone, the collector spends a quarter of a sweep's time on walking the objects of Numba and pydantic."""
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.collect()
        gc.set_threshold(*thresholds)
        gc.unfreeze()
