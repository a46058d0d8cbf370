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
    header = _header(messages)

    def row(cells: dict[str, Any]) -> str:
        """All but the time, which is the one cell that differs between repeats of a state."""
        text = io.StringIO()
        csv.writer(text).writerow(_cell(cells.get(name)) for name in header[1:])
        return text.getvalue()

    @lru_cache(maxsize=1 << 15)
    def context_row(tool: str, state: str) -> str:
        return row(_flat({"type": "context", "tool": tool, "state": json.loads(state)}))

    # Without the byte-order mark, Excel does not take the file for UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerow(header)
        for frame in frames:
            for t_ms, type_, tool, line, state in frame.select("t_ms", "type", "tool", "line", "state").iter_rows():
                if type_ == "context":
                    file.write(f"{t_ms},{context_row(tool, state)}")
                else:
                    file.writelines(f"{t_ms},{row(_flat(message))}" for message in _unfolded(json.loads(line)))


def _header(messages: Messages) -> list[str]:
    def fields(prefix: str, tools: Iterable[Tool]) -> Iterable[str]:
        return dict.fromkeys(f"{prefix}.{field}" for it in tools if messages.wants(it.name) for field in it.fields)

    registry, manifest = messages.recording.registry, messages.recording.manifest
    truth = [f"truth.{column.name}" for column in truth_columns(manifest) if messages.truth]
    states, arguments = fields("state", registry.context.values()), fields("arguments", registry.actions.values())
    return [*_FIRST, *states, *arguments, *_LAST, *truth]


def _unfolded(message: Message) -> Iterator[Message]:
    """A snapshot's states get rows of their own, so that a filter on one tool shows its first value too."""
    if message["type"] != "snapshot":
        yield message
        return
    yield message | {"detail": {"actions": message["actions"], "animations": message["animations"]}}
    yield from ({"type": "context", "tool": tool, "state": state} for tool, state in message["context"].items())
    if message.get("truth"):
        yield {"type": "truth", "state": message["truth"]}


def _flat(message: Message) -> dict[str, Any]:
    if "error" in message:  # Rejected arguments may be anything, so they fit no columns.
        return message | {"arguments": to_json(message["arguments"])}
    key = "arguments" if message["type"] == "action" else "state"
    prefix = "truth" if message["type"] == "truth" else key
    return message | {key: None} | {f"{prefix}.{field}": value for field, value in message.get(key, {}).items()}


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return value if _PLAIN_TEXT.fullmatch(value) else GUARD + value
    return to_json(value)
