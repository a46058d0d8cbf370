"""CSV for a spreadsheet: a row for each message, and a column for each of its fields."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl

from sim.conditions import Column
from sim.exchange.formats import REPEATS_KEPT
from sim.playback.messages import Message, Messages
from sim.recording.manifest import truth_columns
from sim.tools import Tool, to_json

GUARD = "'"
"""Goes before a text that a spreadsheet would take for a formula, a number, a date or nothing."""

_FIRST = ("t_ms", "type", "tool", "event", "severity", "emphasis", "reason", "cause")
_LAST = ("layer", "observed_ms", "scripted", "error", "arguments", "name", "detail", "start")

_PLAIN_TEXT = re.compile(
    r"(?!(true|false)\Z|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d)([^\W\d]|[\[{]).*(?<!\s)",
    re.IGNORECASE | re.DOTALL,
)


def write(path: Path, messages: Messages, frames: Iterator[pl.DataFrame]) -> None:
    truth = truth_columns(messages.recording.manifest) if messages.truth else []
    header = [*_header(messages), *(f"truth.{column.name}" for column in truth)]
    position = {name: index for index, name in enumerate(header)}

    def row(message: Message) -> str:
        """With the first cell, the time, left empty."""
        cells = [""] * len(header)
        for name, value in _flat(message).items():
            if value is not None and position.get(name):
                cells[position[name]] = _cell(value)
        return _text_of(cells)

    @lru_cache(REPEATS_KEPT)
    def row_of_untimed(line: str) -> str:
        return row(json.loads(line))

    snapshot = json.loads(next(frames)["line"][0])
    opening = [_text_of(header), *(f"{snapshot['t_ms']}{row(message)}" for message in _unfolded(snapshot))]
    with path.open("wb") as file:
        file.write("".join(opening).encode("utf-8-sig"))  # Without that mark, Excel does not take it for UTF-8.
        for frame in frames:
            is_truth = frame["type"] == "truth"
            untimed = frame["line"].str.replace(r',"t_ms":\d+', "")
            distinct = untimed.filter(~is_truth).unique()
            rows = untimed.replace_strict(distinct, list(map(row_of_untimed, distinct)), default="")
            if is_truth.any():
                before = f",truth{',' * (len(header) - len(truth) - 1)}"
                rows.scatter(is_truth.arg_true(), before + _truth_cells(frame["state"].filter(is_truth), truth))
            timed = frame.select(pl.concat_str("t_ms", rows))
            timed.write_csv(file, include_header=False, quote_style="never", line_terminator="")


def _truth_cells(states: pl.Series, columns: list[Column]) -> pl.Series:
    """A column at a time, since the truth never repeats. Its only texts are plain words."""
    types = {"number": pl.Float64, "integer": pl.Int64, "boolean": pl.Boolean, "enum": pl.String}
    values = states.str.json_decode(pl.Struct({it.name: types[it.kind] for it in columns})).struct.unnest()
    return pl.Series(values.write_csv(include_header=False, line_terminator="\r\n").splitlines(keepends=True))


def _text_of(cells: list[str]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue()


def _header(messages: Messages) -> list[str]:
    def fields(prefix: str, tools: Iterable[Tool]) -> Iterable[str]:
        return dict.fromkeys(f"{prefix}.{field}" for it in tools if messages.wants(it.name) for field in it.fields)

    registry = messages.recording.registry
    states, arguments = fields("state", registry.context.values()), fields("arguments", registry.actions.values())
    return [*_FIRST, *states, *arguments, *_LAST]


def _unfolded(snapshot: Message) -> Iterator[Message]:
    """A snapshot's states get rows of their own, so that a filter on one tool shows its first value too."""
    yield snapshot | {"detail": {"actions": snapshot["actions"], "animations": snapshot["animations"]}}
    yield from ({"type": "context", "tool": tool, "state": state} for tool, state in snapshot["context"].items())
    if snapshot.get("truth"):
        yield {"type": "truth", "state": snapshot["truth"]}


def _flat(message: Message) -> dict[str, Any]:
    if "error" in message:  # Rejected arguments may be anything, so they fit no columns.
        return message | {"arguments": to_json(message["arguments"])}
    key = "arguments" if message["type"] == "action" else "state"
    prefix = "truth" if message["type"] == "truth" else key
    return message | {key: None} | {f"{prefix}.{field}": value for field, value in message.get(key, {}).items()}


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value if _PLAIN_TEXT.fullmatch(value) else GUARD + value
    return to_json(value)
