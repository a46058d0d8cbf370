"""One pass over a recording, a block of episodes at a time."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl
from polars import col

from sim.analysis.extent import first_ms_of
from sim.analysis.trigger_timing import activity, calls, chain, matching
from sim.analysis.trigger_timing.blocks import Cursor
from sim.analysis.trigger_timing.cadence import with_cadence
from sim.analysis.trigger_timing.reports import find_reports, indicators
from sim.analysis.trigger_timing.result import Tallies, Timing
from sim.errors import InputError
from sim.recording import Recording, load

BLOCK_EPISODES = 2500


def timing(
    recording: Recording | Path | str, *, episode: int | None = None, only: str | Iterable[str] | None = None
) -> Timing:
    """Measure the trigger timing of a recording, or of one episode of it. `only` names the tools to measure."""
    recording = load(recording)
    if episode is not None or not recording.row_count("episodes"):
        recording.episode(episode or 0)
    names = [only] if isinstance(only, str) else only or recording.registry.tools
    try:
        tools = list(dict.fromkeys(recording.registry.tool(name).name for name in names))
    except InputError as error:
        raise InputError(error.problem, field="only") from None
    reader = _Reader(recording, episode, tools)
    episodes = pl.DataFrame(recording.table("episodes", episode=episode))
    blocks = [reader.measure(block) for block in episodes.iter_slices(BLOCK_EPISODES)]
    tallies = Tallies(*(pl.concat(frames) for frames in zip(*blocks, strict=True)))
    return Timing(recording, tallies, tools, list(reader.indicators), reader.has_truth)


class _Reader:
    def __init__(self, recording: Recording, episode: int | None, tools: list[str]) -> None:
        self._recording, self._tools, self._first_ms = recording, tools, first_ms_of(recording)
        self.indicators = indicators(recording.registry)
        self.has_truth = bool(recording.manifest.get("scenarios"))
        self._causes = calls.causes_of(recording)

        def cursor(table: str, *columns: str) -> Cursor:
            return Cursor(recording, table, columns, episode, encoded=table == "context")

        self._context = cursor("context", *(it.column.name for it in self.indicators.values()))
        self._animations = cursor("animations", *activity.COLUMNS)
        self._hazards = cursor("hazards", "kind", "tool", "end_ms")
        self._actions = cursor("actions", "seq", "tool", "arguments", "cause", "observed_ms", "error")
        self._events = cursor("events", "seq", "name", "detail")
        if self.has_truth:
            self._graded, self._ttc = cursor("truth", *matching.GRADED["quantity"]), cursor("truth", "ttc_s")

    def measure(self, episodes: pl.DataFrame) -> Tallies:
        recording, last, chosen = self._recording, episodes["episode"][-1], col("tool").is_in(self._tools)
        alerts = calls.alert_tools(recording.registry)
        lengths, alert_spans, plays = activity.activity_of(
            self._animations.through(last), episodes, alerts, list(self.indicators), self._first_ms
        )
        actions, events = self._actions.frame(last), self._events.frame(last)
        made = calls.policy_calls(actions, recording.registry)
        hazards, reports = self._matched(episodes, last)
        answers = chain.with_hazard(calls.answers_of(made, self._causes, reports), hazards).filter(chosen)
        hazards, reports = hazards.filter(chosen), reports.filter(chosen)
        links = chain.chain_of(
            hazards, plays, answers, actions, events, self._ttc.through(last) if self.has_truth else ()
        )

        for_chosen = made.join(answers, on=["episode", "seq"], how="semi")
        made = pl.concat([made.filter(col("action").is_in(self._tools)), for_chosen]).unique(["episode", "seq"])
        warnings = answers.filter("warns")
        false_warnings = warnings.filter("false")
        impact_kph = col("detail").str.json_path_match("$.impact_kph").cast(pl.Float64, strict=False)
        crashes = events.filter(name="crash").unique("episode", keep="first")
        crashes = crashes.select("episode", crashed_ms="t_ms", impact_kph=impact_kph)
        measured = episodes.with_columns(col("duration_ms") - self._first_ms)
        return Tallies(
            chain=links,
            episodes=_counted(measured, made.filter("warns"), false_warnings, reports, crashes),
            lengths=lengths.filter(chosen),
            reports=_report_tally(reports, answers),
            counts=pl.concat(
                [
                    _by_tool("warnings", warnings.unique(["episode", "tool", "t_ms"])),
                    _by_tool("false_warnings", false_warnings.unique(["episode", "tool", "t_ms"])),
                    _by_tool("overlapping_spans", alert_spans.filter("overlaps")),
                ]
            ),
            decisions=made.group_by(decision_ms=col("t_ms") - col("observed_ms")).len("count"),
            alerts=activity.time_by_alerts(alert_spans),
        )

    def _matched(self, episodes: pl.DataFrame, last: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The block's hazards and reports, each judged by the other."""

        def placed(rows: pl.DataFrame) -> pl.DataFrame:
            rows = rows.join(episodes.select("episode", "duration_ms"), on="episode")
            if self.has_truth:
                return with_cadence(rows, episodes, self._recording)
            return rows.with_columns(delay_ms=pl.lit(0, pl.Int64), tick_ms=1, period_ticks=1.0)

        hazards = self._hazards.frame(last).rename({"t_ms": "onset_ms"})
        hazards = matching.with_windows(placed(hazards.filter(col("tool").is_in(list(self.indicators)))))
        reports = placed(find_reports(self._context.through(last), self.indicators))
        reports = matching.judge_reports(reports, hazards, self._graded.through(last) if self.has_truth else ())
        return matching.judge_hazards(hazards, reports), reports


def _counted(
    episodes: pl.DataFrame, warnings: pl.DataFrame, false: pl.DataFrame, reports: pl.DataFrame, crashes: pl.DataFrame
) -> pl.DataFrame:
    instants = col("t_ms").n_unique().cast(pl.Int64)
    for counts in (
        crashes,
        reports.filter("false").group_by("episode").agg(false_alarms=pl.len().cast(pl.Int64)),
        warnings.group_by("episode").agg(warnings=instants),
        false.group_by("episode").agg(false_warnings=instants, first_false_warning_ms=pl.min("t_ms")),
    ):
        episodes = episodes.join(counts, on="episode", how="left", maintain_order="left")
    return episodes.with_columns(col("false_alarms", "warnings", "false_warnings").fill_null(0)).drop("start")


def _report_tally(reports: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    report = ["episode", "tool", "start_ms"]
    return (
        reports.join(answers.group_by(report).agg(pl.min("t_ms")), on=report, how="left")
        .group_by("tool", "false", report_to_action_ms=col("t_ms") - col("start_ms"))
        .len("count")
    )


def _by_tool(measure: str, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.group_by("tool").len("count").with_columns(measure=pl.lit(measure))
