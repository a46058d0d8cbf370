"""`sim.timing`, and the measures that it derives from a recording's counts."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from polars import col

from sim.analysis.commands import plot_command, view_command
from sim.analysis.lead_time import COLLISION
from sim.analysis.summary import origin_notes
from sim.analysis.timing.blocks import Counts, count_blocks
from sim.analysis.timing.chain import CONTACT, LINKS
from sim.analysis.timing.detection import detectors_of
from sim.analysis.timing.grid import grids
from sim.animation.animator import TRANSITION_MS
from sim.errors import InputError
from sim.files.durations import HOUR_MS
from sim.recording import Recording, load
from sim.recording.format import UNFINISHED
from sim.world.driver.alerts import alert_tools

PERCENTILES = {"min": 0, "p10": 10, "p50": 50, "p90": 90, "p99": 99, "max": 100}
WORST_OF_A_KIND = 3

_FAULTS = ("crash", "miss", "late_warning", "late_detection", "false_warnings", "error")
_STATUSES = {"detected": "detected", "already_reported": "already_reported", "misses": "missed", "cut_off": "cut_off"}


def timing(
    recording: Recording | Path | str, *, episode: int | None = None, only: str | Iterable[str] | None = None
) -> "TriggerTiming":
    """Measure the trigger timing of a recording, or of one episode of it. `only` names the tools to measure."""
    recording = load(recording)
    if episode is not None or not recording.row_count("episodes"):
        recording.episode(episode or 0)
    names = [only] if isinstance(only, str) else only or recording.registry.tools
    try:
        tools = list(dict.fromkeys(recording.registry.tool(name).name for name in names))
    except InputError as error:
        raise InputError(error.problem, field="only") from None
    blocks = count_blocks(recording, episode, tools)
    counts = Counts(*(pl.concat(frames) for frames in zip(*blocks, strict=True)))
    return TriggerTiming(recording, counts, tools, episode)


class TriggerTiming:
    """A recording's trigger timing. `chain` has a row for each true hazard."""

    def __init__(self, recording: Recording, counts: Counts, tools: list[str], episode: int | None = None) -> None:
        self.recording, self.chain = recording, counts.chain
        self.has_truth = bool(recording.manifest.get("scenarios"))
        self.duration_ms = int(counts.episodes["duration_ms"].sum())
        self._counts, self._tools, self._detectors = counts, tools, detectors_of(recording.registry)
        self.filter: dict[str, Any] = {
            "only": tools if len(tools) < len(recording.registry.tools) else None,
            "episode": episode,
        }
        """What was asked for, where that is not all."""
        self._leads = [name for name in (CONTACT, "ttc_at_warning_s") if name in self.chain.columns]

    def __repr__(self) -> str:
        return f"<Timing of {self.recording.path}: {len(self.episodes):,} episodes, {len(self.chain):,} hazards>"

    @cached_property
    def episodes(self) -> pl.DataFrame:
        """A row for each episode, with its counts, and the means of its hazards' times where those are of one kind."""
        episodes = self._counts.episodes
        if not self.has_truth:
            return episodes.drop("crashed_ms", "impact_kph", "false_alarms", "false_warnings", "first_false_warning_ms")
        counts = {"hazards": pl.len(), "misses": (col("status") == "missed").sum()}
        means = (
            pl.when(col("kind").filter(col(name).is_not_null()).n_unique() == 1).then(pl.mean(name))
            for name in (*LINKS, *self._leads)
        )
        of_hazards = self.chain.group_by("episode").agg(*means, **counts)
        return episodes.join(of_hazards, on="episode", how="left", maintain_order="left").with_columns(
            col(*counts).fill_null(0).cast(pl.Int64), crashed=col("crashed_ms").is_not_null()
        )

    @property
    def hazards(self) -> pl.DataFrame:
        """`chain`, with the episode's `scenario` and `duration_ms`, and each hazard's length as `lasted_ms`."""
        episodes = self.episodes.select("episode", "scenario", "duration_ms")
        lasted_ms = pl.coalesce("end_ms", "duration_ms") - col("onset_ms")
        return self.chain.join(episodes, on="episode", maintain_order="left").with_columns(lasted_ms=lasted_ms)

    @cached_property
    def tools(self) -> pl.DataFrame:
        """A row for each tool that did anything or should have. `latency_ms_p50` is `latency_ms`' `p50` of the JSON."""
        rows = [{"tool": tool, **measures} for tool, measures in self._of_tools.items()]
        return pl.json_normalize(rows, separator="_", infer_schema_length=None)

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of the figures has to know."""
        sensors = self.recording.registry.sensors.tools
        with_hazard = [tool for tool, sensor in sensors.items() if sensor.hazard and tool in self._tools]
        notes = []
        if not self.has_truth:
            notes.append(
                "The recording has no truth, so it has no hazards, latency, misses or false alarms to measure."
            )
        elif lost := [tool for tool in with_hazard if tool not in self._detectors]:
            notes.append(f"Hazards are left out for tools whose schema lacks the usual field: {', '.join(lost)}.")
        notes += origin_notes(self.recording.manifest)
        if not self.recording.complete:
            notes.append("The recording is incomplete: its run was stopped, or is still going.")
        if count := self.episodes["outcome"].is_in(UNFINISHED).sum():
            notes.append(f"Episodes that failed or were stopped are measured as far as they got: {count:,}.")
        if "file" not in self.recording.manifest.get("policy", {}) and len(self._counts.decisions):
            notes.append("With no rule file, a call answers the tool that its cause names, or else the newest report.")
        return notes

    @cached_property
    def worst(self) -> list[dict[str, Any]]:
        """The episodes to look at first, each with `why` and the `command` that plots it."""
        if not self.has_truth:
            return []
        episodes, hazards = self.episodes, self.hazards
        lead = self._leads[0]
        missed, warned = hazards.filter(status="missed"), hazards.drop_nulls(lead)
        late_warning = f"warned {{{lead}}} s before contact" if lead == CONTACT else f"warned at TTC {{{lead}}} s"
        late = hazards.filter(col("latency_ms") > col("latency_ms").quantile(0.5, "lower").over("kind"))
        needless = episodes.filter(col("false_warnings") > 0)
        # From the gravest down: the rows, what puts the worst of them first, the instant to show, and what to say.
        faults = [
            (episodes.filter("crashed"), -col("impact_kph"), "crashed_ms", "crash at {impact_kph} km/h"),
            (missed, -col("lasted_ms"), "onset_ms", "{kind} missed for {lasted_ms:,} ms"),
            (warned, col(lead), "warned_ms", late_warning),
            (late, -col("latency_ms"), "onset_ms", "{kind} detected after {latency_ms:,} ms"),
            (needless, -col("false_warnings"), "first_false_warning_ms", "false warnings: {false_warnings:,}"),
            (episodes.filter(outcome="error"), col("duration_ms"), "duration_ms", "the episode failed"),
        ]
        named: dict[int, dict[str, Any]] = {}
        for fault, (rows, rank, instant, why) in zip(_FAULTS, faults, strict=True):
            ranked = rows.filter(~col("episode").is_in(list(named))).sort(rank, "episode", instant)
            for row in ranked.unique("episode", keep="first", maintain_order=True).head(WORST_OF_A_KIND).to_dicts():
                episode, t_ms = row["episode"], row[instant]
                named[episode] = {
                    "episode": episode,
                    "scenario": row["scenario"],
                    "t_ms": t_ms,
                    "fault": fault,
                    "why": why.format_map(row),
                    "command": plot_command(self.recording.path, episode, t_ms, t_ms, row["duration_ms"]),
                    "view": view_command(self.recording.path, episode, t_ms),
                }
        return list(named.values())

    @cached_property
    def grids(self) -> list[dict[str, Any]]:
        """For each scenario that lists values with `each`, the results of each combination."""
        files = {it["name"]: it["file"] for it in self.recording.manifest.get("scenarios", ())}
        return list(grids(files, self.episodes, self.hazards)) if self.has_truth else []

    def to_dict(self, *, chain: bool = False) -> dict[str, Any]:
        """What `sim timing --json` prints. It has the chain for a single episode, and for more on request."""
        episodes, decisions = self.episodes, self._counts.decisions
        totals = self._with_rate("warnings", episodes["warnings"].sum())
        if self.has_truth:
            totals = {"crashes": episodes["crashed"].sum(), **_statuses(self.chain)} | totals
            for measure in ("false_alarms", "false_warnings"):
                totals |= self._with_rate(measure, episodes[measure].sum())
        return {
            "path": str(self.recording.path),
            "policy": self.recording.manifest.get("policy", {}).get("name"),
            "filter": self.filter,
            "complete": self.recording.complete,
            "has_truth": self.has_truth,
            "episodes": len(episodes),
            "outcomes": dict(Counter(episodes["outcome"])),
            "duration_ms": self.duration_ms,
            "notes": self.notes,
            **totals,
            "decision_ms": _distribution(decisions["decision_ms"], decisions["count"]),
            "alert_overlap": self._overlap(),
            "tools": self._of_tools,
            "worst": self.worst,
            "grids": self.grids,
            **({"chain": self.chain.to_dicts()} if chain or len(episodes) == 1 else {}),
        }

    @cached_property
    def _of_tools(self) -> dict[str, dict[str, Any]]:
        counts, named = self._counts, len(self._tools) < len(self.recording.registry.tools)
        frames = counts.chain, counts.reports, counts.warnings, counts.overlapping, counts.spans
        busy = {tool for frame in frames for tool in frame["tool"].unique()}
        return {tool: self._detection(tool) | self._activity(tool) for tool in self._tools if named or tool in busy}

    def _detection(self, tool: str) -> dict[str, Any]:
        if tool not in self._detectors:
            return {}
        chain, reports = self.chain.filter(tool=tool), self._counts.reports.filter(tool=tool)
        warnings = self._counts.warnings.filter(tool=tool)
        measures: dict[str, Any] = {"kind": self._detectors[tool].kind}
        if self.has_truth:
            times = [*LINKS, "decision_ms", *(self._leads if self._detectors[tool].kind == COLLISION else [])]
            measures |= _statuses(chain) | {name: _distribution(chain[name]) for name in times}
            measures |= self._with_rate("false_alarms", reports.filter("false")["count"].sum())
            measures |= self._with_rate("false_warnings", warnings.filter("false")["count"].sum())
        return measures | {
            "reports": reports["count"].sum(),
            "report_to_action_ms": _distribution(reports["report_to_action_ms"], reports["count"]),
            **self._with_rate("warnings", warnings["count"].sum()),
        }

    def _activity(self, tool: str) -> dict[str, Any]:
        spans = self._counts.spans.filter(tool=tool).with_columns(whole_ms=pl.when(~col("cut_off")).then("length_ms"))
        active_ms = int((spans["length_ms"] * spans["count"]).sum())
        measures = {
            "spans": spans["count"].sum(),
            "span_ms": _distribution(spans["whole_ms"], spans["count"]),
            "active_share": _ratio(active_ms, self.duration_ms),
            "restarts": spans.filter("restart")["count"].sum(),
            "short_spans": spans.filter(col("whole_ms") < TRANSITION_MS)["count"].sum(),
        }
        if tool in alert_tools(self.recording.registry):
            measures["overlapping_spans"] = self._counts.overlapping.filter(tool=tool)["count"].sum()
        return measures

    def _overlap(self) -> dict[str, Any]:
        alerts = self._counts.alert_time
        alert_ms, overlap_ms = (int(alerts.filter(col("alerts") >= least)["total_ms"].sum()) for least in (1, 2))
        return {
            "alert_ms": alert_ms,
            "overlap_ms": overlap_ms,
            "overlap_share": _ratio(overlap_ms, alert_ms),
            "most_at_once": alerts["alerts"].max() or 0,
        }

    def _with_rate(self, measure: str, count: Any) -> dict[str, Any]:
        return {measure: count, f"{measure}_per_hour": _ratio(count * HOUR_MS, self.duration_ms)}


def _statuses(chain: pl.DataFrame) -> dict[str, Any]:
    counts = {measure: (chain["status"] == status).sum() for measure, status in _STATUSES.items()}
    return {"hazards": len(chain), **counts, "open_at_end": chain["end_ms"].null_count()}


def _ratio(part: int, whole: int) -> float | None:
    return float(f"{part / whole:.6g}") if whole else None


def _distribution(values: pl.Series, counts: pl.Series | None = None) -> dict[str, Any]:
    """Nearest-rank percentiles, so each is a value that occurred. Nulls are `left_out`, and counted as that."""
    weights = np.ones(len(values), np.int64) if counts is None else counts.cast(pl.Int64).to_numpy()
    present, kept = weights[values.is_not_null().to_numpy()], values.drop_nulls().to_numpy()
    count = int(present.sum())
    figures: dict[str, Any] = {"count": count, "left_out": int(weights.sum()) - count}
    if not count:
        return figures | dict.fromkeys([*PERCENTILES, "mean"])
    order = np.argsort(kept)
    ranks = [-(-count * percent // 100) for percent in PERCENTILES.values()]
    found = kept[order[np.searchsorted(np.cumsum(present[order]), ranks)]].tolist()
    mean = round(np.average(kept, weights=present), 3).item()
    return figures | dict(zip(PERCENTILES, found, strict=True), mean=mean)
