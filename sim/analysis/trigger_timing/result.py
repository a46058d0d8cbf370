"""The measures of a recording, from the tallies of its blocks."""

from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl
from polars import col

from sim.analysis.trigger_timing.calls import alert_tools
from sim.analysis.trigger_timing.chain import COLLISION, LINKS
from sim.analysis.trigger_timing.spread import spread
from sim.analysis.trigger_timing.worst import worst_episodes
from sim.animation.animator import TRANSITION_MS
from sim.files.durations import HOUR_MS
from sim.recording import Recording
from sim.recording.tables import UNFINISHED
from sim.world.sensing.catalogue import SENSORS

_STATUSES = {"detected": "detected", "already_reported": "already_reported", "misses": "missed", "cut_off": "cut_off"}
_KINDS = {tool: sensor.hazard.kind for tool, sensor in SENSORS.items() if sensor.hazard}


class Tallies(NamedTuple):
    """What is kept of a block of episodes. Apart from the first two, rows are counts, which add up across blocks."""

    chain: pl.DataFrame
    episodes: pl.DataFrame
    lengths: pl.DataFrame
    reports: pl.DataFrame
    counts: pl.DataFrame
    decisions: pl.DataFrame
    alerts: pl.DataFrame


class Timing:
    """`chain`, `tools` and `episodes` are Polars frames, and `to_dict()` is what `sim timing --json` prints."""

    def __init__(
        self, recording: Recording, tallies: Tallies, tools: list[str], readable: list[str], has_truth: bool
    ) -> None:
        self.recording, self.has_truth = recording, has_truth
        self.chain = tallies.chain
        """A row for each true hazard."""
        self.duration_ms = int(tallies.episodes["duration_ms"].sum())
        self._tallies, self._tools, self._readable = tallies, tools, readable

    def __repr__(self) -> str:
        return f"<Timing of {self.recording.path}: {len(self.episodes):,} episodes, {len(self.chain):,} hazards>"

    @cached_property
    def episodes(self) -> pl.DataFrame:
        """A row for each episode, with its counts, and the means of its hazards' times."""
        episodes = self._tallies.episodes
        if not self.has_truth:
            return episodes.drop("crashed_ms", "impact_kph", "false_alarms", "false_warnings", "first_false_warning_ms")
        counts = {"hazards": pl.len(), "misses": (col("status") == "missed").sum()}
        of_hazards = self.chain.group_by("episode").agg(pl.mean(*LINKS, "ttc_at_warning_s"), **counts)
        return episodes.join(of_hazards, on="episode", how="left", maintain_order="left").with_columns(
            col(*counts).fill_null(0).cast(pl.Int64), crashed=col("crashed_ms").is_not_null()
        )

    @cached_property
    def tools(self) -> pl.DataFrame:
        """A row for each tool that did anything or should have. `latency_ms_p50` is `latency_ms`' `p50` of the JSON."""
        rows = [{"tool": tool, **measures} for tool, measures in self._of_tools.items()]
        return pl.json_normalize(rows, separator="_", infer_schema_length=None)

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of the figures has to know."""
        notes = []
        if not self.has_truth:
            notes.append(
                "The recording has no truth, so it has no hazards, latency, misses or false alarms to measure."
            )
        elif lost := [tool for tool in _KINDS if tool in self._tools and tool not in self._readable]:
            notes.append(f"Hazards are left out for tools whose schema lacks the usual field: {', '.join(lost)}.")
        if not self.recording.complete:
            notes.append("The recording is incomplete: its run was stopped, or is still going.")
        if count := self.episodes["outcome"].is_in(UNFINISHED).sum():
            notes.append(f"Episodes that failed or were stopped are measured as far as they got: {count:,}.")
        if "file" not in self.recording.manifest.get("policy", {}) and len(self._tallies.decisions):
            notes.append("With no rule file, a call answers the tool that its cause names, or else the newest report.")
        return notes

    @cached_property
    def worst(self) -> list[dict[str, Any]]:
        """The episodes to look at first, each with `why` and the `command` that plots it."""
        return worst_episodes(self.recording.path, self.episodes, self.chain) if self.has_truth else []

    def to_dict(self, *, chain: bool = False) -> dict[str, Any]:
        """The chain is included for a single episode, and for more on request."""
        episodes, decisions = self.episodes, self._tallies.decisions
        totals = self._rated("warnings", episodes["warnings"].sum())
        if self.has_truth:
            totals = {"crashes": episodes["crashed"].sum(), **_statuses(self.chain)} | totals
            for measure in ("false_alarms", "false_warnings"):
                totals |= self._rated(measure, episodes[measure].sum())
        return {
            "path": str(self.recording.path),
            "policy": self.recording.manifest.get("policy", {}).get("name"),
            "complete": self.recording.complete,
            "has_truth": self.has_truth,
            "episodes": len(episodes),
            "outcomes": dict(Counter(episodes["outcome"])),
            "duration_ms": self.duration_ms,
            "notes": self.notes,
            **totals,
            "decision_ms": spread(decisions["decision_ms"], decisions["count"]),
            "alert_overlap": self._overlap(),
            "tools": self._of_tools,
            "worst": self.worst,
            **({"chain": self.chain.to_dicts()} if chain or len(episodes) == 1 else {}),
        }

    @cached_property
    def _of_tools(self) -> dict[str, dict[str, Any]]:
        tallies, named = self._tallies, len(self._tools) < len(self.recording.registry.tools)
        busy = {
            tool
            for it in (self.chain, tallies.reports, tallies.counts, tallies.lengths)
            for tool in it["tool"].unique()
        }
        return {tool: self._detection(tool) | self._activity(tool) for tool in self._tools if named or tool in busy}

    def _detection(self, tool: str) -> dict[str, Any]:
        if tool not in self._readable:
            return {}
        chain, reports = self.chain.filter(tool=tool), self._tallies.reports.filter(tool=tool)
        measures: dict[str, Any] = {"kind": _KINDS[tool]}
        if self.has_truth:
            spreads = [*LINKS, "decision_ms", *(["ttc_at_warning_s"] if _KINDS[tool] == COLLISION else [])]
            measures |= _statuses(chain) | {name: spread(chain[name]) for name in spreads}
            measures |= self._rated("false_alarms", reports.filter("false")["count"].sum())
            measures |= self._rated("false_warnings", self._count(tool, "false_warnings"))
        return measures | {
            "reports": reports["count"].sum(),
            "report_to_action_ms": spread(reports["report_to_action_ms"], reports["count"]),
            **self._rated("warnings", self._count(tool, "warnings")),
        }

    def _activity(self, tool: str) -> dict[str, Any]:
        spans = self._tallies.lengths.filter(tool=tool).with_columns(
            whole_ms=pl.when(~col("cut_off")).then("length_ms")
        )
        active_ms = int((spans["length_ms"] * spans["count"]).sum())
        measures = {
            "spans": spans["count"].sum(),
            "span_ms": spread(spans["whole_ms"], spans["count"]),
            "active_share": _ratio(active_ms, self.duration_ms),
            "restarts": spans.filter("restart")["count"].sum(),
            "short_spans": spans.filter(col("whole_ms") < TRANSITION_MS)["count"].sum(),
        }
        if tool in alert_tools(self.recording.registry):
            measures["overlapping_spans"] = self._count(tool, "overlapping_spans")
        return measures

    def _overlap(self) -> dict[str, Any]:
        alerts = self._tallies.alerts
        alert_ms, overlap_ms = (int(alerts.filter(col("alerts") >= least)["total_ms"].sum()) for least in (1, 2))
        return {
            "alert_ms": alert_ms,
            "overlap_ms": overlap_ms,
            "overlap_share": _ratio(overlap_ms, alert_ms),
            "most_at_once": alerts["alerts"].max() or 0,
        }

    def _count(self, tool: str, measure: str) -> int:
        return int(self._tallies.counts.filter(tool=tool, measure=measure)["count"].sum())

    def _rated(self, measure: str, count: Any) -> dict[str, Any]:
        return {measure: count, f"{measure}_per_hour": _ratio(count * HOUR_MS, self.duration_ms)}


def _statuses(chain: pl.DataFrame) -> dict[str, Any]:
    counts = {measure: (chain["status"] == status).sum() for measure, status in _STATUSES.items()}
    return {"hazards": len(chain), **counts, "open_at_end": chain["end_ms"].null_count()}


def _ratio(part: int, whole: int) -> float | None:
    return float(f"{part / whole:.6g}") if whole else None
