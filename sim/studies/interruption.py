"""Ctrl-C stops a study, and keeps what it has found."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class Interrupted(KeyboardInterrupt):
    """`result` is what the study would have returned, as far as it got."""

    def __init__(self, result: Any) -> None:
        super().__init__()
        self.result = result


@contextmanager
def keeping(result_so_far: Callable[[], Any]) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise Interrupted(result_so_far()) from None
