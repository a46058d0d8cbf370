"""An episode as messages: a snapshot, all that happens after it, and the end."""

from collections.abc import Callable, Iterable, Iterator
from math import inf, isfinite
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import polars as pl
import pyarrow as pa

from sim.analysis.extent import episode_of, first_ms_of
from sim.conditions import Column
from sim.errors import InputError
from sim.files.durations import format_duration
from sim.playback.encoding import encode_actions, encode_animations, encode_events, sample_encoder
from sim.recording import Recording, load
from sim.recording.manifest import truth_columns
from sim.recording.moments import State, last_sample
from sim.tools.tool import to_json

VERSION = 1

Message = dict[str, Any]
Reason = Literal["begin", "connect", "seek", "lag"]

SCHEMA = pl.Schema({"t_ms": pl.Int64, "type": pl.String, "tool": pl.String, "line": pl.String, "state": pl.String})
"""Of a frame of messages. `line` is the whole message as JSON text, and `state` that of a context or truth message."""

FIRST_ROWS, MOST_ROWS = 1024, 4096
"""Rows encoded at once: few at first, so that a seek answers soon, then enough to spread the cost of a query."""


class Messages:
    """One episode's messages, for the tools in `only`, from `from_ms` up to and including `until_ms`."""

    def __init__(
        self,
        recording: Recording | Path | str,
        *,
        episode: int = 0,
        from_ms: int | None = None,
        until_ms: int | None = None,
        only: Iterable[str] | None = None,
        truth: bool = False,
        events: bool = False,
    ) -> None:
        self.recording = load(recording)
        self.episode, first_ms = episode_of(self.recording, episode), first_ms_of(self.recording)
        self.truth, self.events = truth, events
        self.from_ms, self.until_ms = _span(from_ms or 0, until_ms, first_ms, self.episode.duration_ms)
        self.opening: Reason = "seek" if self.from_ms > first_ms else "begin"
        registry = self.recording.registry
        names = [only] if isinstance(only, str) else only
        self.only = None if names is None else {registry.tool(name).name for name in names}
        self._context = [tool for tool in registry.context.values() if self.wants(tool.name)]

    def frames(self) -> Iterator[pl.DataFrame]:
        """All the messages in order, in flat memory: the opening snapshot, those `after` it, and the end."""
        yield _frame_of(self.snapshot(self.from_ms, self.opening))
        yield from self.after(self.from_ms, self.opening)
        yield _frame_of(self.end())

    def after(self, t_ms: int, reason: Reason) -> Iterator[pl.DataFrame]:
        """The messages that follow the snapshot with that time and reason, without the end.

        No frame is empty, and no instant is split between two.
        """
        told_ms = t_ms - 1 if reason == "begin" else t_ms
        sources = [self._rows("actions", encode_actions, told_ms), self._rows("animations", encode_animations, told_ms)]
        if self.events:
            sources.append(self._rows("events", encode_events, told_ms))
        columns = self.recording.registry.columns
        fields: dict[str | None, dict[str, Column]] = {
            tool.name: {key: columns[f"{tool.name}.{key}"] for key in tool.fields}
            for tool in self._context
            if tool.fields
        }
        if fields:
            sources.append(self._samples("context", fields, t_ms))
        if self.truth and (truth := {column.name: column for column in truth_columns(self.recording.manifest)}):
            sources.append(self._samples("truth", {None: truth}, t_ms))
        return _merged(sources)

    def snapshot(self, t_ms: int, reason: Reason) -> Message:
        """The state after everything up to and including `t_ms`. For `begin`, of that instant only the sample."""
        state = told = self.recording.state(t_ms, self.episode.episode)
        if reason == "begin":  # A log that opens with a snapshot knows of calls before its beginning.
            told = self.recording.state(t_ms - 1, self.episode.episode) if t_ms else State(t_ms, {}, {}, [], {})
        message: Message = {
            "type": "snapshot",
            "t_ms": t_ms,
            "reason": reason,
            "version": VERSION,
            "episode": self.episode.episode,
            "start": self.episode.start,
            # Where no field is required, an empty state is valid, and a recording cannot tell it from no report.
            "context": {
                tool.name: state.context.get(tool.name, {})
                for tool in self._context
                if tool.name in state.context or not tool.parameters.get("required")
            },
            "actions": {tool: arguments for tool, arguments in told.actions.items() if self.wants(tool)},
            "animations": [running for running in told.animations if self.wants(running["tool"])],
        }
        if self.truth:
            message["truth"] = {name: value for name, value in state.truth.items() if _is_present(value)}
        return message

    def end(self) -> Message:
        return {"type": "end", "t_ms": self.until_ms}

    def wants(self, tool: str) -> bool:
        return self.only is None or tool in self.only

    def _pieces(self, table: str, columns: list[str] | None, after_ms: int) -> Iterator[pl.DataFrame]:
        size = FIRST_ROWS
        span: dict[str, Any] = {"episode": self.episode.episode, "from_ms": after_ms + 1, "until_ms": self.until_ms}
        for rows in self.recording.batches(table, columns, encoded=bool(columns), **span):
            while rows.num_rows:
                yield _spelled_out(rows.slice(0, size))
                rows, size = rows.slice(min(size, rows.num_rows)), min(4 * size, MOST_ROWS)

    def _rows(
        self, table: str, encode: Callable[[pl.DataFrame], pl.DataFrame], after_ms: int
    ) -> Iterator[pl.DataFrame]:
        for rows in self._pieces(table, None, after_ms):
            if self.only is not None and "tool" in rows.columns:
                yield encode(rows.filter(pl.col("tool").is_in(list(self.only))))
            else:
                yield encode(rows)

    def _samples(
        self, table: str, fields: dict[str | None, dict[str, Column]], after_ms: int
    ) -> Iterator[pl.DataFrame]:
        columns = ["t_ms", *(column.name for of_tool in fields.values() for column in of_tool.values())]
        encode = sample_encoder(table, fields)
        # Read whole, as for the snapshot, so that the recording keeps the row group for both.
        before = _spelled_out(last_sample(self.recording, table, after_ms, self.episode.episode).select(columns))
        if before.is_empty():
            before = before.clear(1)
        for samples in self._pieces(table, columns, after_ms):
            yield encode(pl.concat([before, samples], rechunk=True))
            before = samples.tail(1)


def _spelled_out(rows: pa.Table) -> pl.DataFrame:
    """A list's text is long and lasts for many samples, so a row group stays in dictionaries, all but one piece."""
    columns = [it.cast(pa.string()) if pa.types.is_dictionary(it.type) else it for it in rows.columns]
    return pl.DataFrame(pa.Table.from_arrays(columns, rows.column_names))


def _merged(sources: list[Iterator[pl.DataFrame]]) -> Iterator[pl.DataFrame]:
    """Read on in the source that is furthest behind, and give out what lies before the time that all have reached."""
    reached_ms: dict[Iterator[pl.DataFrame], float] = dict.fromkeys(sources, -inf)
    held: list[pl.DataFrame] = []
    while reached_ms:
        source = min(reached_ms, key=reached_ms.__getitem__)
        if (frame := next(source, None)) is None:
            del reached_ms[source]
            if reached_ms:  # Sources mostly end together, and one sort then serves them all.
                continue
        elif frame.height:
            held.append(frame)
            reached_ms[source] = frame["t_ms"].to_numpy().max()
        else:
            continue
        horizon_ms = min(reached_ms.values(), default=inf)
        if held and horizon_ms > -inf:
            ordered = pl.concat(held).sort("t_ms", "order", maintain_order=True)
            count = int(ordered["t_ms"].to_numpy().searchsorted(horizon_ms))
            # A slice would keep all the text of its frame alive, and so on back to the first.
            held = [pl.DataFrame(ordered.slice(count).to_arrow())]
            if count:
                yield ordered.head(count).drop("order")


def _span(from_ms: float, until_ms: float | None, first_ms: int, end_ms: int) -> tuple[int, int]:
    """As plain integers, also for times taken from a frame. What reaches past the episode is cut off."""
    for field, given in (("from_ms", from_ms), ("until_ms", until_ms)):
        if not isinstance(given, Real | None):
            raise InputError(f"expected a number of milliseconds, got {given!r}", field=field)
    from_ms = round(from_ms)
    if not 0 <= from_ms <= end_ms:
        at = format_duration(from_ms) if from_ms > 0 else f"{from_ms} ms"
        extent = f"runs from {format_duration(first_ms)} to" if first_ms else "lasts"
        raise InputError(f"{at} is outside the episode, which {extent} {format_duration(end_ms)}", field="from")
    from_ms = max(from_ms, first_ms)
    if until_ms is not None and until_ms < from_ms:
        raise InputError(f"expected a time at or after the beginning, {format_duration(from_ms)}", field="until")
    return from_ms, end_ms if until_ms is None else round(min(until_ms, end_ms))


def _is_present(value: Any) -> bool:
    return isfinite(value) if isinstance(value, float) else value is not None


def _frame_of(message: Message) -> pl.DataFrame:
    return pl.DataFrame([(message["t_ms"], message["type"], None, to_json(message), None)], SCHEMA, orient="row")
