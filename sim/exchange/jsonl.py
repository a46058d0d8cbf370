"""JSON Lines: each message as it is replayed."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl
from pydantic_core import from_json

from sim.errors import InputError
from sim.exchange.lines import CACHE_SIZE, Checked, Lines, Progress, text_lines
from sim.playback.messages import Messages
from sim.tools import Registry


def write(path: Path, messages: Messages, frames: Iterator[pl.DataFrame]) -> None:
    with path.open("wb") as file:
        for frame in frames:
            frame.select("line").write_csv(file, include_header=False, quote_style="never")


def read(path: Path, registry: Registry, check: Callable[[Any], Checked], progress: Progress) -> Lines[Checked]:
    @lru_cache(CACHE_SIZE)
    def check_untimed(before: str, after: str) -> Checked:
        """Check a line given as the text before and after its `t_ms`."""
        message = from_json(f'{before}"t_ms":"cut out",{after}')
        if _time_of(message) != "cut out":
            raise ValueError("that t_ms belongs to something inside the message")
        return check(message)

    time, t_ms = None, None
    for number, line in enumerate(text_lines(path, progress), start=1):
        before, _, rest = line.partition('"t_ms":')
        cut, _, after = rest.partition(",")
        try:
            if cut != time:
                time, t_ms = cut, from_json(cut)
            yield number, t_ms, check_untimed(before, after)
        except ValueError:
            if not line.isspace():
                message = _parse(line, path, number)
                yield number, _time_of(message), check(message)


def _parse(line: str, path: Path, number: int) -> Any:
    try:
        return from_json(line)
    except ValueError as error:
        problem = str(error).replace("line 1 column", "column").replace("line 2 column 0", "the line's end")
        raise InputError(f"expected one JSON object on each line: {problem}", path, number) from None


def _time_of(message: Any) -> Any:
    return message.get("t_ms") if isinstance(message, dict) else None
