"""JSON Lines: each message as it is replayed."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl
from pydantic_core import from_json

from sim.errors import InputError
from sim.exchange.formats import Lines, Tell
from sim.exchange.formats.text import text_lines
from sim.playback.messages import Messages
from sim.tools import Registry


def write(path: Path, messages: Messages, frames: Iterator[pl.DataFrame]) -> None:
    with path.open("wb") as file:
        for frame in frames:
            frame.select("line").write_csv(file, include_header=False, quote_style="never")


def read(path: Path, registry: Registry, tell: Tell) -> Lines:
    for number, line in enumerate(text_lines(path, tell), start=1):
        try:
            message = from_json(line)
        except ValueError as error:
            if line.isspace():
                continue
            problem = str(error).replace("line 1 column", "column").replace("line 2 column 0", "the line's end")
            raise InputError(f"expected one JSON object on each line: {problem}", path, number) from None
        yield number, message
