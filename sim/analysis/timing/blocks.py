"""One pass over a recording, a block of episodes at a time, that keeps only counts and so needs little memory."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from polars import col

from sim.analysis.lead_time import TRUE_CONTACT
from sim.analysis.timing import chain, detection
from sim.recording import Recording
from sim.recording.arrow import integers
from sim.recording.format import ROW_SCHEMAS
from sim.recording.reader import first_ms_of
from sim.world.driver.alerts import alert_tools

BLOCK_EPISODES = 2500
RESTART_MS = 2000
"""A span that starts this soon after its tool's last one stopped is a restart."""

_ANIMATION_COLUMNS = ["episode", "t_ms", "tool", "event", "reason"]


class Counts(NamedTuple):
    """What is kept of some episodes. The frames of two blocks combine by concatenation."""

    chain: pl.DataFrame
    """A row for each hazard."""
    episodes: pl.DataFrame
    """A row for each episode."""
    spans: pl.DataFrame
    """The `count` of animations by `tool`, `length_ms`, `cut_off` and `restart`."""
    reports: pl.DataFrame
    """The `count` of reports by `tool`, `false` and `report_to_action_ms`."""
    warnings: pl.DataFrame
    """The `count` of warnings by `tool` and `false`."""
    decisions: pl.DataFrame
    """The `count` of the policy's calls by `decision_ms`."""
    overlapping: pl.DataFrame
    """The `count` of alerts that overlap another, by `tool`."""
    alert_time: pl.DataFrame
    """The `total_ms` for which each number of `alerts`, from one up, ran at once."""


class _TableScan:
    """Some columns of one table, read once from beginning to end."""

    def __init__(self, recording: Recording, episode: int | None, table: str, *columns: str) -> None:
        schema = recording.schema(table)  # An imported log's truth has no quantities.
        names = [name for name in schema.names if name in {"episode", "t_ms", *columns}]
        self._batches = recording.batches(table, names, episode=episode, encoded=table == "context")
        self._empty = pa.Table.from_batches([], schema).select(names)
        self._unread: pa.Table | None = None

    def through(self, last_episode: int) -> Iterator[pa.Table]:
        """The unread rows up to the end of an episode, in batches that are never empty."""
        while (batch := self._unread or next(self._batches, None)) is not None:
            count = int(np.searchsorted(integers(batch["episode"]), last_episode, side="right"))
            self._unread = batch.slice(count)
            if count:
                yield batch.slice(0, count)
            if self._unread:
                return

    def frame(self, last_episode: int) -> pl.DataFrame:
        """The same rows at once, for a table that has few."""
        return pl.DataFrame(pa.concat_tables([self._empty, *self.through(last_episode)]))


def count_blocks(recording: Recording, episode: int | None, tools: Sequence[str]) -> Iterator[Counts]:
    """The counts for some tools, of one episode or of each block of them."""
    registry, first_ms, chosen = recording.registry, first_ms_of(recording), col("tool").is_in(tools)
    detectors, causes = detection.detectors_of(registry), chain.causes_of(recording)
    has_contact = f"truth.{TRUE_CONTACT}" in recording.columns
    scan = partial(_TableScan, recording, episode)
    context = scan("context", *(it.column.name for it in detectors.values()))
    graded_truth = scan("truth", *(it.bound.quantity for it in detectors.values() if it.bound))
    ttc_truth, all_events = scan("truth", "ttc_s", TRUE_CONTACT), scan("events", "seq", "name", "detail")
    all_animations, all_hazards = scan("animations", *_ANIMATION_COLUMNS), scan("hazards", "kind", "tool", "end_ms")
    all_actions = scan("actions", "seq", "tool", "arguments", "cause", "observed_ms", "error")

    for episodes in pl.DataFrame(recording.table("episodes", episode=episode)).iter_slices(BLOCK_EPISODES):
        last = episodes["episode"][-1]
        spans, alerts, animations = _read_animations(
            all_animations.through(last), episodes, alert_tools(registry), list(detectors), first_ms
        )
        hazards = all_hazards.frame(last).rename({"t_ms": "onset_ms"}).filter(col("tool").is_in(list(detectors)))
        reports = detection.find_reports(context.through(last), detectors)
        hazards, reports = detection.with_settings(recording, detectors, episodes, hazards, reports)
        hazards = detection.with_windows(hazards)
        reports = detection.judge_reports(reports, hazards, graded_truth.through(last))
        hazards = detection.judge_hazards(hazards, reports)

        actions, events = all_actions.frame(last), all_events.frame(last)
        calls = chain.policy_calls(actions, registry)
        answers = chain.with_hazard(chain.answers_of(calls, causes, reports), hazards).filter(chosen)
        answering = calls.join(answers, on=["episode", "seq"], how="semi")
        calls = pl.concat([calls.filter(col("action").is_in(tools)), answering]).unique(["episode", "seq"])
        hazards, reports, warnings = hazards.filter(chosen), reports.filter(chosen), answers.filter("warns")

        episodes = episodes.with_columns(col("duration_ms") - first_ms).drop("start")
        yield Counts(
            chain=chain.chain_of(hazards, animations, answers, actions, events, ttc_truth.through(last), has_contact),
            episodes=_count_by_episode(episodes, events, reports, calls.filter("warns"), warnings.filter("false")),
            spans=spans.filter(chosen),
            reports=_count_reports(reports, answers),
            warnings=_count_warnings(warnings),
            decisions=calls.group_by(decision_ms=col("t_ms") - col("observed_ms")).len("count"),
            overlapping=_count_overlapping(alerts),
            alert_time=_alert_time(alerts),
        )


def _count_by_episode(
    episodes: pl.DataFrame, events: pl.DataFrame, reports: pl.DataFrame, warnings: pl.DataFrame, false: pl.DataFrame
) -> pl.DataFrame:
    instants = col("t_ms").n_unique().cast(pl.Int64)
    impact_kph = col("detail").str.json_path_match("$.impact_kph").cast(pl.Float64, strict=False)
    for counts in (
        events.filter(name="crash").group_by("episode").agg(crashed_ms=pl.first("t_ms"), impact_kph=impact_kph.first()),
        reports.filter("false").group_by("episode").agg(false_alarms=pl.len().cast(pl.Int64)),
        warnings.group_by("episode").agg(warnings=instants),
        false.group_by("episode").agg(false_warnings=instants, first_false_warning_ms=pl.min("t_ms")),
    ):
        episodes = episodes.join(counts, on="episode", how="left", maintain_order="left")
    return episodes.with_columns(col("false_alarms", "warnings", "false_warnings").fill_null(0))


def _count_reports(reports: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    report = ["episode", "tool", "start_ms"]
    return (
        reports.join(answers.group_by(report).agg(pl.min("t_ms")), on=report, how="left")
        .group_by("tool", "false", report_to_action_ms=col("t_ms") - col("start_ms"))
        .len("count")
    )


def _count_warnings(calls: pl.DataFrame) -> pl.DataFrame:
    instants = calls.group_by("episode", "tool", "t_ms").agg(col("false").any())
    return instants.group_by("tool", "false").len("count")


def _read_animations(
    batches: Iterable[pa.Table], episodes: pl.DataFrame, alerts: Sequence[str], sensed: Sequence[str], first_ms: int
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The counts of all spans, the spans of the `alerts`, and the `start` and `update` events of the `sensed` tools.

    No more is kept of a batch, since a day's drive has a span for each change of speed.
    """
    carried = pl.DataFrame(pa.Table.from_batches([], ROW_SCHEMAS["animations"])).select(_ANIMATION_COLUMNS)
    counts, alert_spans, events = [], [], [carried]

    def keep(edges: pl.DataFrame) -> None:
        spans = _spans(edges, len(carried), first_ms)
        counts.append(spans.group_by("tool", "length_ms", "cut_off", "restart").len("count"))
        alert_spans.append(spans.filter(col("tool").is_in(alerts), col("length_ms") > 0))

    for batch in batches:
        rows = pl.DataFrame(batch).select(_ANIMATION_COLUMNS)
        events.append(rows.filter(col("event") != "stop", col("tool").is_in(sensed)))
        keep(edges := pl.concat([carried, rows.filter(col("event") != "update")]))
        carried = edges.filter(col("episode") == pl.last("episode")).group_by("tool").tail(2).select(edges.columns)

    # Only the last episode of a recording that was stopped can have spans with no stop.
    running = carried.unique("tool", keep="last").filter(event="start").join(episodes, on="episode")
    stops = running.with_columns(t_ms="duration_ms", event=pl.lit("stop"), reason=pl.lit("end"))
    keep(pl.concat([carried, stops.select(carried.columns)]))
    return pl.concat(counts), pl.concat(alert_spans), pl.concat(events)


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
        .with_columns(stop_ms="t_ms", length_ms=col("t_ms") - col("start_ms"))
        .drop("row", "t_ms", "event", "reason")
        .collect()
    )


def _count_overlapping(spans: pl.DataFrame) -> pl.DataFrame:
    busy_until_ms = col("stop_ms").cum_max().shift().over("episode")
    next_start_ms = col("start_ms").shift(-1).over("episode")
    overlaps = (col("start_ms") < busy_until_ms) | (next_start_ms < col("stop_ms"))
    return spans.sort("episode", "start_ms").filter(overlaps).group_by("tool").len("count")


def _alert_time(spans: pl.DataFrame) -> pl.DataFrame:
    edges = [spans.select("episode", t_ms=edge, step=step) for edge, step in (("stop_ms", -1), ("start_ms", 1))]
    return (
        pl.concat(edges)
        .sort("episode", "t_ms", "step")
        .select(alerts=col("step").cum_sum(), total_ms=col("t_ms").shift(-1) - col("t_ms"))
        .filter(col("alerts") > 0, col("total_ms") > 0)
        .group_by("alerts")
        .sum()
    )
