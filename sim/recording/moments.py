"""One instant of a recording: its state, and what a policy saw then."""

import json
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from heapq import merge
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from sim.animation.animator import in_effect
from sim.conditions import Condition, TimerSet
from sim.conditions.series import Times
from sim.errors import InputError
from sim.files.durations import format_duration
from sim.policy import Observation, action_status
from sim.policy.timers import Timers
from sim.recording.arrow import integers, rows_with, to_codes
from sim.recording.store import Store
from sim.tools import Payload, Registry

MOST_ROWS_HELD = 100_000


@dataclass(frozen=True)
class State:
    t_ms: int
    context: dict[str, Payload]
    """The state of each Context tool that has reported."""
    actions: dict[str, Payload]
    """Each Action's last accepted arguments."""
    animations: list[dict[str, Any]]
    """Those that run: `tool`, `layer`, `severity`, `emphasis` and `started_ms`, in the order that they started."""
    truth: dict[str, Any]


def state_at(recording: Store, t_ms: int, episode: int) -> State:
    _refuse_outside(recording, episode, [t_ms])

    def so_far(table: str, columns: Sequence[str], kind: pl.Expr) -> pl.DataFrame:
        """Each tool's rows, thinned to the last of either `kind` whenever they are many, so that memory stays flat."""
        kept = pl.DataFrame(recording.table(table, columns, until_ms=-1))
        for rows in recording.batches(table, columns, episode=episode, until_ms=t_ms):
            if kept.height > MOST_ROWS_HELD:
                kept = pl.DataFrame(kept.filter(pl.struct("tool", kind).is_last_distinct()).to_arrow())
            kept = pl.concat([kept, pl.DataFrame(rows)])
        return kept

    def sampled(table: str) -> dict[str, Any]:
        rows = last_sample(recording, table, t_ms, episode).drop_columns(["episode", "t_ms"]).to_pylist()
        return dict(rows[0]) if rows else {}

    accepted = pl.col("error").is_null()
    calls = so_far("actions", ["tool", "arguments", "error"], accepted).filter(accepted)
    last_calls = calls.group_by("tool", maintain_order=True).agg(pl.last("arguments"))
    starts = pl.col("event") == "start"
    running = (
        so_far("animations", ["t_ms", "seq", "tool", "layer", "event", "severity", "emphasis"], starts)
        .group_by("tool")
        .agg(pl.last("layer", "severity", "emphasis", "event"), pl.col("t_ms", "seq").filter(starts).last())
        .filter(pl.col("event") != "stop")
        .sort("seq")
        .select("tool", "layer", "severity", "emphasis", started_ms="t_ms")
    )
    sample = sampled("context")
    return State(
        t_ms=t_ms,
        context=_payloads(sample, recording.registry) if sample else {},
        actions={tool: json.loads(arguments) for tool, arguments in last_calls.iter_rows()},
        animations=running.to_dicts(),
        truth=sampled("truth"),
    )


def last_sample(
    recording: Store, table: str, t_ms: int, episode: int, columns: Sequence[str] | None = None
) -> pa.Table:
    """The last row at or before `t_ms`, or no row. Its texts may be dictionary arrays."""
    for rows in recording.batches(table, columns, episode=episode, until_ms=t_ms, backwards=True, encoded=True):
        return rows.slice(rows.num_rows - 1)
    return recording.table(table, columns, episode=episode, until_ms=t_ms)


def observations_at(recording: Store, times_ms: Sequence[int], episode: int, timers: Timers) -> Iterator[Observation]:
    _refuse_outside(recording, episode, times_ms)
    if times_ms:
        readings, statuses = _readings(recording, times_ms, episode), _statuses(recording, times_ms, episode)
        counts = _counts(recording, times_ms, episode, timers)
        for (context, held_ms), actions, counts_ms in zip(readings, statuses, counts, strict=True):
            yield Observation(context, held_ms, actions, counts_ms)


def _counts(recording: Store, times_ms: Sequence[int], episode: int, timers: Timers) -> Iterator[dict[str, int]]:
    """At each time, the count of each timer."""
    followed = TimerSet(timers.values())
    changes = _flips(recording, list(timers.values()), episode, times_ms[-1]) if timers else iter(())
    change = next(changes, None)
    for t_ms in times_ms:
        while change and change[0] <= t_ms:
            followed.update(*change)
            change = next(changes, None)
        followed.advance(t_ms)
        yield {name: followed.timers[condition].count_ms(t_ms) for name, condition in timers.items()}


class _Codes(dict[str, Any]):
    """Columns' codes and lists' lengths, of one sample or of many, as facts for comparisons."""

    value = length = dict.__getitem__


def _flips(recording: Store, conditions: Sequence[Condition], episode: int, until_ms: int) -> Iterator[tuple[int, Any]]:
    """The samples at which one of the conditions' comparisons may have flipped."""
    names = sorted({name for condition in conditions for name in condition.names()})
    comparisons = {it for condition in conditions for it in condition.comparisons()}
    for rows in recording.batches("context", ["t_ms", *names], episode=episode, until_ms=until_ms, encoded=True):
        codes: Any = _Codes({name: to_codes(recording.registry.columns[name], rows[name]) for name in names})
        holds = np.array([it.holds(codes) for it in comparisons])
        flips = np.append(0, np.flatnonzero((holds[:, 1:] != holds[:, :-1]).any(axis=0)) + 1)
        samples = zip(*(codes[name][flips].tolist() for name in names), strict=True)
        for t_ms, sample in zip(integers(rows["t_ms"])[flips].tolist(), samples, strict=True):
            yield t_ms, _Codes(zip(names, sample, strict=True))


def _readings(
    recording: Store, times_ms: Sequence[int], episode: int
) -> Iterator[tuple[dict[str, Payload], dict[str, int]]]:
    """At each time, the payloads of the last sample and how long its enums and booleans have held."""
    registry = recording.registry
    discrete = [column for column in registry.columns.values() if column.discrete]
    latest_row, latest_since_ms = dict.fromkeys(registry.columns), [0] * len(discrete)

    def reading(t_ms: int, row: dict[str, Any], since_ms: Sequence[int]) -> tuple[dict[str, Payload], dict[str, int]]:
        held = zip(discrete, since_ms, strict=True)
        return _payloads(row, registry), {it.name: t_ms - since for it, since in held if row[it.name] is not None}

    done = 0
    for rows in recording.batches("context", episode=episode, until_ms=times_ms[-1]):
        sample_ms = integers(rows["t_ms"])
        first, end = (bisect_left(times_ms, edge_ms) for edge_ms in (sample_ms[0], sample_ms[-1]))
        yield from (reading(t_ms, latest_row, latest_since_ms) for t_ms in times_ms[done:first])
        positions = np.append(np.searchsorted(sample_ms, times_ms[first:end], side="right"), len(sample_ms)) - 1
        since_ms = np.empty((len(positions), len(discrete)), np.int64)
        for at, column in enumerate(discrete):
            stored = rows[column.name]
            began_ms = latest_since_ms[at] if stored[0].as_py() == latest_row[column.name] else sample_ms[0]
            since_ms[:, at] = _run_starts_ms(stored, sample_ms, positions, began_ms)
        *taken, latest_row = rows.take(positions).to_pylist()
        *taken_since_ms, latest_since_ms = since_ms.tolist()
        yield from map(reading, times_ms[first:end], taken, taken_since_ms)
        done = end
    yield from (reading(t_ms, latest_row, latest_since_ms) for t_ms in times_ms[done:])


def _run_starts_ms(stored: pa.ChunkedArray, sample_ms: Times, positions: Times, began_ms: int) -> Times | int:
    """When the value at each position began, given when the first row's did."""
    if stored[1:].equals(stored[:-1]):  # as most columns are, and far quicker to tell than where the runs lie
        return began_ms
    ends = integers(pa.chunked_array([pc.run_end_encode(stored.combine_chunks()).run_ends]))
    return np.append(began_ms, sample_ms[ends[:-1]])[np.searchsorted(ends, positions, side="right")]


def _statuses(recording: Store, times_ms: Sequence[int], episode: int) -> Iterator[dict[str, Any]]:
    """At each time, the Actions' last calls as they stood before the policy answered."""

    def rows_of(table: str) -> Iterator[dict[str, Any]]:
        for rows in recording.batches(table, episode=episode, until_ms=times_ms[-1]):
            if table == "animations":
                rows = rows_with(rows, "layer", {"action"}).select(["t_ms", "seq", "tool", "event", "reason"])
            yield from rows.to_pylist()

    calls = (row for row in rows_of("actions") if row["error"] is None)
    animations = (row for row in rows_of("animations") if row["reason"] != "end")
    rows = merge(calls, animations, key=itemgetter("seq"))
    last_calls: dict[str, tuple[dict[str, Any], Payload, Payload]] = {}
    animating: dict[str, bool] = {}
    row = next(rows, None)
    for t_ms in times_ms:
        while row and row["t_ms"] <= t_ms and row.get("observed_ms") != t_ms:
            if "event" in row:
                animating[row["tool"]] = row["event"] != "stop"
            else:
                tool, arguments = recording.registry.actions[row["tool"]], json.loads(row["arguments"])
                last_calls[tool.name] = row, arguments, tool.coded({**tool.trigger.rest, **arguments})
            row = next(rows, None)
        statuses = {}
        for name, (call, arguments, fields) in last_calls.items():
            acting = in_effect(recording.registry.actions[name], fields, animating.get(name, False))
            statuses[name] = action_status(dict(arguments), t_ms - call["t_ms"], acting, call["observed_ms"] is None)
        yield statuses


def _refuse_outside(recording: Store, episode: int, times_ms: Sequence[int]) -> None:
    duration_ms = recording.episode(episode).duration_ms
    for t_ms in (*times_ms[:1], *times_ms[-1:]):
        if not 0 <= t_ms <= duration_ms:
            raise InputError(f"{t_ms} ms is outside the episode, which lasts {format_duration(duration_ms)}")


def _payloads(row: Mapping[str, Any], registry: Registry) -> dict[str, Payload]:
    """The state of each tool that has reported, from a row of the context table."""
    payloads: dict[str, Payload] = {}
    for name, column in registry.columns.items():
        if (value := row[name]) is not None:
            tool, _, field = name.partition(".")
            payloads.setdefault(tool, {})[field] = json.loads(value) if column.kind in ("list", "object") else value
    return payloads
