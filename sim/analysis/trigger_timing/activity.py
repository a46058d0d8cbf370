"""What the animations did, which needs no truth: lengths, time active, chatter and overlap."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl
import pyarrow as pa
from polars import col

from sim.recording.tables import ROW_SCHEMAS

RESTART_MS = 2000


class Activity(NamedTuple):
    lengths: pl.DataFrame
    """The `count` of spans with each `tool`, `length_ms`, `cut_off` and `restart`."""
    alerts: pl.DataFrame
    """The spans of the alerts, each with whether it `overlaps` another."""
    plays: pl.DataFrame
    """The `start` and `update` events of the tools that were asked for."""


COLUMNS = ["episode", "t_ms", "tool", "event", "reason"]


def activity_of(
    animations: Iterable[pa.Table], episodes: pl.DataFrame, alerts: Sequence[str], played: Sequence[str], first_ms: int
) -> Activity:
    """Works piece by piece and keeps only counts, since a day's drive has a span for each change of speed."""
    carried = pl.DataFrame(pa.Table.from_batches([], ROW_SCHEMAS["animations"])).select(COLUMNS)
    plays, lengths, alert_spans = [carried], [], []

    def keep(spans: pl.DataFrame) -> None:
        lengths.append(spans.group_by("tool", "length_ms", "cut_off", "restart").len("count"))
        alert_spans.append(spans.filter(col("tool").is_in(alerts), col("length_ms") > 0))

    for piece in animations:
        rows = pl.DataFrame(piece)
        plays.append(rows.filter(col("event") != "stop", col("tool").is_in(played)))
        edges = pl.concat([carried, rows.filter(col("event") != "update")])
        keep(_spans(edges, len(carried), first_ms))
        if len(edges):
            latest = edges.filter(col("episode") == edges["episode"][-1]).group_by("tool").tail(2)
            carried = latest.select(COLUMNS)

    # Only the last episode of a recording that was stopped can have spans with no stop.
    running = carried.unique("tool", keep="last").filter(col("event") == "start").join(episodes, on="episode")
    stops = running.with_columns(t_ms="duration_ms", event=pl.lit("stop"), reason=pl.lit("end")).select(COLUMNS)
    keep(_spans(pl.concat([carried, stops]), len(carried), first_ms))
    return Activity(pl.concat(lengths), _with_overlaps(pl.concat(alert_spans)), pl.concat(plays))


def _spans(edges: pl.DataFrame, first_row: int, first_ms: int) -> pl.DataFrame:
    """The spans that stop from `first_row` on, cut to begin at `first_ms`. A tool's starts and stops alternate."""

    def before(steps: int) -> pl.Expr:
        same = (col("episode").shift(steps) == col("episode")) & (col("tool").shift(steps) == col("tool"))
        return pl.when(same).then(col("t_ms").shift(steps))

    return (
        edges.lazy()
        .with_row_index("row")
        .sort("tool", maintain_order=True)
        .with_columns(
            start_ms=before(1).clip(first_ms),
            restart=(before(1) - before(2) <= RESTART_MS).fill_null(False),
            cut_off=col("reason").eq_missing("end") | (before(1) < first_ms),
        )
        .filter(col("event") == "stop", col("row") >= first_row)
        .select(
            *("episode", "tool", "start_ms", "restart", "cut_off"),
            stop_ms="t_ms",
            length_ms=col("t_ms") - col("start_ms"),
        )
        .collect()
    )


def _with_overlaps(spans: pl.DataFrame) -> pl.DataFrame:
    busy_until_ms = col("stop_ms").cum_max().shift().over("episode")
    next_start_ms = col("start_ms").shift(-1).over("episode")
    overlaps = (col("start_ms") < busy_until_ms) | (next_start_ms < col("stop_ms"))
    return spans.sort("episode", "start_ms").with_columns(overlaps=overlaps.fill_null(False))


def time_by_alerts(spans: pl.DataFrame) -> pl.DataFrame:
    """The `total_ms` for which each number of `alerts`, from one up, ran at once."""
    edges = [spans.select("episode", t_ms=edge, step=step) for edge, step in (("stop_ms", -1), ("start_ms", 1))]
    return (
        pl.concat(edges)
        .sort("episode", "t_ms", "step")
        .select(alerts=col("step").cum_sum(), total_ms=col("t_ms").shift(-1) - col("t_ms"))
        .filter(col("alerts") > 0, col("total_ms") > 0)
        .group_by("alerts")
        .sum()
    )
