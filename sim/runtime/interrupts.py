"""Ctrl-C as a request to finish, for work that has something to save."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def on_interrupt(finish: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM calls `finish`, and the second has its usual effect. For the main thread only."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def handle(*_: object) -> None:
        restore()
        finish()

    usual = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        restore()
