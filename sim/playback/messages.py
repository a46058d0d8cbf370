"""An episode as JSON messages: a snapshot, all that happens after it, and the end."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from math import inf, isfinite
from numbers import Real
from pathlib import Path
from typing import Any, Literal, NamedTuple

import polars as pl
import pyarrow as pa

from sim.conditions import Column
from sim.errors import InputError
from sim.files.durations import format_duration
from sim.recording import Recording, load
from sim.recording.format import truth_columns
from sim.recording.moments import State, last_sample
from sim.recording.reader import episode_of, first_ms_of
from sim.tools import Registry, to_json

VERSION = 1
NS_PER_MS = 1_000_000

Message = dict[str, Any]
Reason = Literal["begin", "connect", "seek", "lag"]
_Layout = tuple[tuple[str | None, tuple[tuple[str, Column], ...]], ...]
"""Each tool with the keys of its state and their columns. The truth counts as one tool, None."""

SCHEMA = pl.Schema({"t_ms": pl.Int64, "type": pl.String, "tool": pl.String, "line": pl.String, "state": pl.String})
"""The columns of a frame of messages. `line` is the whole message as JSON, and `state` its state, if it has one."""

FIRST_ROWS, MOST_ROWS = 1024, 4096
"""Rows encoded at once: few at first, so that a seek answers soon, then enough to spread the cost of a query."""
MOST_UNPACED_ROWS = 12_288
"""For a file. A player would fall behind its clock while so many are encoded."""

STRAIGHT_ROAD = {"lanes": 1, "oncoming_lanes": 0, "curves": []}
"""That of an episode with no `road` event."""

_SAMPLE_ORDER = {"context": -3, "truth": -2, "actors": -1}
"""Within an instant, samples come before the rows that have a `seq`."""

_NO_TEXT = pl.lit(None, pl.String)


class Stream(NamedTuple):
    """What a reader may need to know of an episode's messages before the first one."""

    registry: Registry
    truth: Sequence[Column]
    start: str | None
    from_ms: int
    until_ms: int

    def start_ns(self) -> int:
        """The episode's start as Unix time. With no date it is 0, so that times count from the log's own zero."""
        if self.start is None:
            return 0
        start = datetime.fromisoformat(self.start)
        since_1970 = start.replace(tzinfo=start.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
        unix_ns = since_1970 // timedelta(microseconds=1) * 1000
        if not 0 <= unix_ns < 2**63 - self.until_ms * NS_PER_MS:
            problem = f"this format holds times from 1970 to 2262, and the episode starts at {start}"
            raise InputError(problem, field="start")
        return unix_ns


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
        actors: bool = False,
    ) -> None:
        self.recording = load(recording)
        self.episode, first_ms = episode_of(self.recording, episode), first_ms_of(self.recording)
        self.truth, self.events, self.actors = truth, events, actors
        self.from_ms, self.until_ms = _time_range(from_ms or 0, until_ms, first_ms, self.episode.duration_ms)
        self.first_reason: Reason = "seek" if self.from_ms > first_ms else "begin"
        registry = self.recording.registry
        names = [only] if isinstance(only, str) else only
        self.only = None if names is None else {registry.tool(name).name for name in names}
        self._context = [tool for tool in registry.context.values() if self.wants(tool.name)]

    @cached_property
    def stream(self) -> Stream:
        truth = truth_columns(self.recording.manifest)
        return Stream(self.recording.registry, truth, self.episode.start, self.from_ms, self.until_ms)

    def frames(self) -> Iterator[pl.DataFrame]:
        """All the messages in order, in flat memory: the first snapshot, those `after` it, and the end."""
        yield frame_of([self.snapshot(self.from_ms, self.first_reason)])
        yield from self.after(self.from_ms, self.first_reason, MOST_UNPACED_ROWS)
        yield frame_of([self.end()])

    def after(self, t_ms: int, reason: Reason, most_rows: int = MOST_ROWS) -> Iterator[pl.DataFrame]:
        """The messages that follow the snapshot with that time and reason, without the end.

        No frame is empty, and no instant is split between two.
        """
        covered_ms = t_ms - 1 if reason == "begin" else t_ms
        sources = [
            self._rows("actions", encode_actions, covered_ms, most_rows),
            self._rows("animations", encode_animations, covered_ms, most_rows),
        ]
        if self.events:
            sources.append(self._rows("events", encode_events, covered_ms, most_rows))
        columns = self.recording.registry.columns
        context = tuple(
            (tool.name, tuple((key, columns[f"{tool.name}.{key}"]) for key in tool.fields))
            for tool in self._context
            if tool.fields
        )
        if context:
            sources.append(self._samples("context", context, t_ms, most_rows))
        if self.truth and (truth := tuple((it.name, it) for it in truth_columns(self.recording.manifest))):
            sources.append(self._samples("truth", ((None, truth),), t_ms, MOST_ROWS))
        if self.actors:
            sources.append(self._actors(t_ms))
        return _merged(sources)

    def snapshot(self, t_ms: int, reason: Reason) -> Message:
        """The state after everything up to and including `t_ms`. For `begin`, of that instant only the sample."""
        state = calls = self.recording.state(t_ms, self.episode.episode)
        if reason == "begin":  # A log that opens with a snapshot knows of calls before its beginning.
            calls = self.recording.state(t_ms - 1, self.episode.episode) if t_ms else State(t_ms, {}, {}, [], {})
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
            "actions": {tool: arguments for tool, arguments in calls.actions.items() if self.wants(tool)},
            "animations": [running for running in calls.animations if self.wants(running["tool"])],
        }
        if self.truth:
            message["truth"] = {name: value for name, value in state.truth.items() if _is_present(value)}
        if self.actors:
            message |= self._scene(t_ms)
        return message

    def end(self) -> Message:
        return {"type": "end", "t_ms": self.until_ms}

    def wants(self, tool: str) -> bool:
        return self.only is None or tool in self.only

    def wanted_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows of a recording's table that are about no tool, or about one in `only`."""
        if self.only is None or "tool" not in rows.columns:
            return rows
        return rows.filter(pl.col("tool").is_in(list(self.only)))

    def _batches(self, table: str, columns: list[str] | None, after_ms: int, most_rows: int) -> Iterator[pl.DataFrame]:
        size = FIRST_ROWS
        span: dict[str, Any] = {"episode": self.episode.episode, "from_ms": after_ms + 1, "until_ms": self.until_ms}
        for rows in self.recording.batches(table, columns, encoded=bool(columns), **span):
            while rows.num_rows:
                yield _decoded(rows.slice(0, size))
                rows, size = rows.slice(min(size, rows.num_rows)), min(4 * size, most_rows)

    def _rows(
        self, table: str, encode: Callable[[pl.DataFrame], pl.DataFrame], after_ms: int, most_rows: int
    ) -> Iterator[pl.DataFrame]:
        for rows in self._batches(table, None, after_ms, most_rows):
            yield encode(self.wanted_rows(rows))

    def _scene(self, t_ms: int) -> Message:
        recording, episode = self.recording, self.episode.episode
        if not (ticks_ms := last_sample(recording, "actors", t_ms, episode, ["t_ms"])["t_ms"].to_pylist()):
            return {}
        actors = recording.table("actors", episode=episode, from_ms=ticks_ms[0], until_ms=t_ms)
        events = recording.table("events", episode=episode, until_ms=0).to_pylist()
        road = next((json.loads(it["detail"]) for it in events if it["name"] == "road"), STRAIGHT_ROAD)
        return {"road": road, "actors": actors.drop_columns(["episode", "t_ms"]).to_pylist()}

    def _actors(self, after_ms: int) -> Iterator[pl.DataFrame]:
        """A batch may end within a tick, whose rows then wait for the next."""
        waiting: list[pl.DataFrame] = []
        for rows in self._batches("actors", None, after_ms, 4 * MOST_ROWS):  # Many short rows make one message.
            rows = pl.concat([*waiting, rows])
            is_last = pl.col("t_ms") == rows["t_ms"][-1]
            waiting = [pl.DataFrame(rows.filter(is_last).to_arrow())]
            yield _encode_actors(rows.filter(~is_last))
        yield from map(_encode_actors, waiting)

    def _samples(self, table: str, layout: _Layout, after_ms: int, most_rows: int) -> Iterator[pl.DataFrame]:
        columns = ["t_ms", *(column.name for _, fields in layout for _, column in fields)]
        encode = _sample_encoder(table, layout)
        # Read whole, as for the snapshot, so that the recording keeps the row group for both.
        before = _decoded(last_sample(self.recording, table, after_ms, self.episode.episode).select(columns))
        if before.is_empty():
            before = before.clear(1)
        for samples in self._batches(table, columns, after_ms, most_rows):
            yield encode(pl.concat([before, samples], rechunk=True))
            before = samples.tail(1)


def frame_of(messages: Iterable[Message]) -> pl.DataFrame:
    """The messages as a frame with the columns of SCHEMA."""
    rows = [
        (it["t_ms"], it["type"], it.get("tool"), to_json(it), to_json(it["state"]) if "state" in it else None)
        for it in messages
    ]
    return pl.DataFrame(rows, SCHEMA, orient="row")


def untimed_lines(frame: pl.DataFrame) -> pl.Series:
    """Each message's JSON without its `t_ms`. Most then repeat an earlier one."""
    return frame["line"].str.replace(r',"t_ms":\d+', "")


def state_messages(snapshot: Message) -> Iterator[Message]:
    """A snapshot's states as context and truth messages, for readers that know nothing of snapshots."""
    for tool, state in snapshot["context"].items():
        yield {"type": "context", "t_ms": snapshot["t_ms"], "tool": tool, "state": state}
    if snapshot.get("truth"):
        yield {"type": "truth", "t_ms": snapshot["t_ms"], "state": snapshot["truth"]}


def _decoded(rows: pa.Table) -> pl.DataFrame:
    """The rows with dictionaries as plain text. A list's text is long, so this is done for one batch at a time."""
    columns = [it.cast(pa.string()) if pa.types.is_dictionary(it.type) else it for it in rows.columns]
    return pl.DataFrame(pa.Table.from_arrays(columns, rows.column_names))


def _merged(sources: list[Iterator[pl.DataFrame]]) -> Iterator[pl.DataFrame]:
    """Merge sources in order of time: read from the one furthest behind, and yield what all have passed."""
    reached_ms: dict[Iterator[pl.DataFrame], float] = dict.fromkeys(sources, -inf)
    pending: list[pl.DataFrame] = []
    while reached_ms:
        source = min(reached_ms, key=reached_ms.__getitem__)
        if (frame := next(source, None)) is None:
            del reached_ms[source]
            if reached_ms:  # Sources mostly end together, and one sort then serves them all.
                continue
        elif frame.height:
            pending.append(frame)
            reached_ms[source] = frame["t_ms"].to_numpy().max()
        else:
            continue
        horizon_ms = min(reached_ms.values(), default=inf)
        if pending and horizon_ms > -inf:
            ordered = pl.concat(pending).sort("t_ms", "order", maintain_order=True)
            count = int(ordered["t_ms"].to_numpy().searchsorted(horizon_ms))
            # A slice would keep all the text of its frame alive, and so on back to the first.
            pending = [pl.DataFrame(ordered.slice(count).to_arrow())]
            if count:
                yield ordered.head(count).drop("order")


def _time_range(from_ms: float, until_ms: float | None, first_ms: int, end_ms: int) -> tuple[int, int]:
    """The range as plain integers, cut to the episode. Raises InputError if nothing of it is inside."""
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


@lru_cache(maxsize=8)  # Building the expressions would take half the time of a seek.
def _sample_encoder(type_: str, layout: _Layout) -> Callable[[pl.DataFrame], pl.DataFrame]:
    """A function from samples to a message for each state that differs from the sample before. The first gives none."""
    changes, states = [], []
    for tool, fields in layout:
        whole, changed = pl.struct(column.name for _, column in fields), pl.col(name := tool or type_)
        changes.append(whole.ne_missing(whole.shift()).alias(name))
        state = _object(_field(key, it, pl.col(it.name).filter(changed)) for key, it in fields)
        # As lists, all tools fit in one query. A query for each would take twice as long.
        states.append(pl.struct(pl.col("t_ms").filter(changed), state=state).implode().alias(name))
    # A tool's name is letters, digits and underscores, so it needs no escaping.
    named = [pl.lit(',"tool":"'), pl.col("tool"), pl.lit('"')] if type_ == "context" else []
    head = pl.lit(f'{{"type":"{type_}","t_ms":')
    line = pl.concat_str(head, "t_ms", *named, pl.lit(',"state":'), "state", pl.lit("}"))
    order = pl.lit(_SAMPLE_ORDER[type_], pl.Int64)
    columns = _columns(type_, order, pl.col("tool") if named else _NO_TEXT, line, pl.col("state"))

    def encode(samples: pl.DataFrame) -> pl.DataFrame:
        lists = samples.with_columns(changes).slice(1).select(states)
        return lists.unpivot(variable_name="tool").explode("value").drop_nulls().unnest("value").select(columns)

    return encode


def encode_actions(rows: pl.DataFrame) -> pl.DataFrame:
    """Calls as messages. One with no `observed_ms` or `scripted` was made by the policy, without delay."""
    observed_ms = pl.col("observed_ms")
    late = pl.when(observed_ms != pl.col("t_ms")).then(_raw("observed_ms"))
    scripted = pl.when(observed_ms.is_null()).then(pl.lit('"scripted":true'))
    return _encode_rows(
        rows, "action", _text("tool"), _raw("arguments"), _text("cause"), late, scripted, _text("error")
    )


def encode_animations(rows: pl.DataFrame) -> pl.DataFrame:
    texts = map(_text, ("tool", "layer", "event"))
    severity = _raw("severity").fill_null('"severity":null')
    return _encode_rows(rows, "animation", *texts, severity, _raw("emphasis"), _text("reason"))


def encode_events(rows: pl.DataFrame) -> pl.DataFrame:
    return _encode_rows(rows.with_columns(tool=_NO_TEXT), "event", _text("name"), _raw("detail"))


def _encode_actors(rows: pl.DataFrame) -> pl.DataFrame:
    each = rows.select("t_ms", text=pl.struct(pl.exclude("episode", "t_ms")).struct.json_encode())
    ticks = each.group_by("t_ms", maintain_order=True).agg(pl.col("text").str.join(","))
    line = _object([pl.lit('"type":"actors"'), _raw("t_ms"), _raw("actors", pl.format("[{}]", "text"))])
    return ticks.select(_columns("actors", pl.lit(_SAMPLE_ORDER["actors"], pl.Int64), _NO_TEXT, line, _NO_TEXT))


def _encode_rows(rows: pl.DataFrame, type_: str, *members: pl.Expr) -> pl.DataFrame:
    line = _object([pl.lit(f'"type":"{type_}"'), _raw("t_ms"), *members])
    return rows.select(_columns(type_, pl.col("seq"), pl.col("tool"), line, _NO_TEXT))


def _columns(type_: str, order: pl.Expr, tool: pl.Expr, line: pl.Expr, state: pl.Expr) -> list[pl.Expr]:
    named = {"type": pl.lit(type_), "tool": tool, "line": line, "state": state, "order": order}
    return [pl.col("t_ms"), *(value.alias(name) for name, value in named.items())]


def _object(members: Iterable[pl.Expr]) -> pl.Expr:
    """A JSON object of the members that are not null."""
    return pl.concat_str(pl.lit("{"), pl.concat_str(members, separator=",", ignore_nulls=True), pl.lit("}"))


def _field(key: str, column: Column, value: pl.Expr) -> pl.Expr:
    # Escaping is slow, and plain words need none.
    if column.kind == "enum" and column.choices and all(map(str.isidentifier, column.choices)):
        return pl.concat_str(pl.lit(f'{to_json(key)}:"'), value, pl.lit('"'))
    if column.kind in ("enum", "text"):
        return _text(key, value)
    return pl.when(value.is_finite()).then(_raw(key, value)) if column.kind == "number" else _raw(key, value)


def _raw(key: str, value: pl.Expr | None = None) -> pl.Expr:
    """`"key":value`, for a number, a boolean, or text that is JSON already. The default is the column `key`."""
    return pl.concat_str(pl.lit(f"{to_json(key)}:"), pl.col(key) if value is None else value)


def _text(key: str, value: pl.Expr | None = None) -> pl.Expr:
    """`"key":"text"`, escaped."""
    text = pl.col(key) if value is None else value
    return pl.when(text.is_not_null()).then(pl.struct(text.alias(key)).struct.json_encode().str.strip_chars("{}"))
