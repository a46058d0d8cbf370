"""Two recordings of the same seeds, compared pair by pair, and the confidence intervals for that."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from math import pi, sqrt, tan
from pathlib import Path
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from sim.analysis.checks.rule_files import INTERVENTIONS, PUBLISHED, read_rules
from sim.analysis.commands import plot_command, view_command
from sim.analysis.expectations import Verdict
from sim.analysis.expectations.judges import episodes_of, judge_episodes
from sim.analysis.lead_time import COLLISION, LONGEST_LEAD_S
from sim.analysis.timing.chain import CONTACT, LINKS
from sim.analysis.timing.measures import TriggerTiming, timing
from sim.errors import InputError
from sim.files.durations import HOUR_MS
from sim.recording import Recording, load
from sim.recording.format import UNFINISHED

KEY = ["scenario", "seed", "replicate"]
"""What the two episodes of a pair share."""
CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
_UNCHANGED = {"newly_failed": 0, "newly_passed": 0, "came": None, "command": None, "view": None}


class Measure(NamedTuple):
    label: str
    column: str
    """A column of `TriggerTiming.chain` for a time, and of `TriggerTiming.episodes` for a count."""
    step: float = 1
    """The least by which a pair can differ: one event, or a usual tick."""
    hourly: bool = False

    @property
    def is_time(self) -> bool:
        return self.column in (*LINKS, CONTACT, "ttc_at_warning_s")


MEASURES = {
    "crash_share": Measure("Crashes, share of episodes", "crashed"),
    "misses_per_episode": Measure("Misses an episode", "misses"),
    "false_alarms_per_hour": Measure("False alarms an hour", "false_alarms", hourly=True),
    "warnings_per_hour": Measure("Warnings an hour", "warnings", hourly=True),
    "false_warnings_per_hour": Measure("False warnings an hour", "false_warnings", hourly=True),
    "latency_ms": Measure("Onset to detection, ms", "latency_ms", 100),
    "to_warning_ms": Measure("Onset to warning, ms", "to_warning_ms", 100),
    "to_response_ms": Measure("Onset to response, ms", "to_response_ms", 100),
    CONTACT: Measure("Warning to contact, s", CONTACT, 0.1),
    "ttc_at_warning_s": Measure("TTC at the warning, s", "ttc_at_warning_s", 0.1),
}


@dataclass(frozen=True, repr=False)
class Comparison:
    """Each difference is B minus A. `to_dict()` is what `sim compare --json` prints."""

    a: TriggerTiming
    b: TriggerTiming
    pairs: pl.DataFrame
    """A row for each pair: the columns of `TriggerTiming.episodes` for A, and again with `_b` for B."""
    unpaired: dict[str, int]

    def __repr__(self) -> str:
        return f"<Comparison of {self.a.recording.path} and {self.b.recording.path}: {len(self.pairs):,} pairs>"

    @property
    def differences(self) -> pl.DataFrame:
        """A row for each measure."""
        return pl.DataFrame([{"measure": name, **row} for name, row in self.to_dict()["differences"].items()])

    def to_dict(self) -> dict[str, Any]:
        return {
            "a": _side(self.a),
            "b": _side(self.b),
            "pairs": len(self.pairs),
            "unpaired": self.unpaired,
            "confidence": CONFIDENCE,
            "notes": self._notes(),
            "filter": self.a.filter,
            "differences": {name: self._overall(measure) for name, measure in self._measures.items()},
            "by_kind": self._rows(by_scenario=False),
            "by_scenario": self._rows(by_scenario=True),
            "checks": self.checks,
        }

    @property
    def _measures(self) -> dict[str, Measure]:
        return {name: it for name, it in MEASURES.items() if self.a.has_truth or it.column == "warnings"}

    def _overall(self, measure: Measure) -> dict[str, Any]:
        """Times of different kinds of hazard have no mean, so a time is of the `kind` that the most pairs have."""
        if not measure.is_time:
            return {**_of_counts(self.pairs, measure), "kind": None}
        times = self._times[measure.column]
        kinds = times.group_by("kind").agg(pairs=(col("a") - col("b")).count())
        kind = next(iter(kinds.sort(-col("pairs").cast(int), col("kind") != COLLISION, "kind")["kind"]), None)
        return {**_difference(times.filter(col("kind").eq_missing(kind)), measure.step, measure), "kind": kind}

    def _rows(self, by_scenario: bool) -> list[dict[str, Any]]:
        """A row for each measure and kind of hazard, in each scenario or over all."""
        rows, keys = [], ["scenario"] * by_scenario
        for name, measure in self._measures.items():
            if measure.is_time:
                for times in self._times[name].sort(*keys, "kind", maintain_order=True).partition_by(*keys, "kind"):
                    where = times.select(*keys, "kind").row(0, named=True)
                    rows.append({**where, "measure": name, **_difference(times, measure.step, measure)})
            elif by_scenario:
                for pairs in self.pairs.partition_by("scenario"):
                    where = {"scenario": pairs["scenario"][0], "kind": None}
                    rows.append({**where, "measure": name, **_of_counts(pairs, measure)})
        return sorted(rows, key=lambda row: (row.get("scenario", ""), row["kind"] or ""))

    @cached_property
    def _times(self) -> dict[str, pl.DataFrame]:
        """For each time: its mean on the sides `a` and `b`, in each pair and for each kind of hazard."""

        def means(side: TriggerTiming, letter: str, episode: str, name: str) -> pl.DataFrame:
            chain = side.chain
            if name not in chain.columns:
                chain = chain.with_columns(pl.lit(None, pl.Float64).alias(name))
            most = LONGEST_LEAD_S if name == CONTACT else None
            hazards = self.pairs.select(*KEY, episode=episode).join(chain.drop_nulls(name), on="episode")
            return hazards.group_by(*KEY, "kind").agg(col(name).clip(upper_bound=most).mean().alias(letter))

        return {
            name: means(self.a, "a", "episode", name)
            .join(means(self.b, "b", "episode_b", name), on=[*KEY, "kind"], how="full", coalesce=True)
            .sort(*KEY, "kind")
            for name, measure in MEASURES.items()
            if measure.is_time
        }

    @cached_property
    def checks(self) -> list[dict[str, Any]]:
        """Each expectation and bundled rule, by scenario, that fails on just one side of some pair. The worst first."""
        of_a, of_b = dict(_failures(self.a)), dict(_failures(self.b))
        counts = dict(self.pairs.group_by("scenario").len().iter_rows())
        rows: dict[tuple[str, str], dict[str, Any]] = {}
        pairs = self.pairs.select("scenario", "episode", "episode_b", "duration_ms_b")
        for scenario, a, b, end_ms in pairs.iter_rows():
            for check in sorted(of_a[a].keys() ^ of_b[b].keys()):
                blank = {"scenario": scenario, "check": check, "pairs": counts[scenario]} | _UNCHANGED
                row = rows.setdefault((scenario, check), blank)
                row["newly_failed" if check in of_b[b] else "newly_passed"] += 1
                if (verdict := of_b[b].get(check)) and not row["command"]:
                    t_ms, path = verdict.t_ms or 0, self.b.recording.path
                    row.update(came=verdict.detail, command=plot_command(path, b, t_ms, t_ms, end_ms))
                    row["view"] = view_command(path, b, t_ms, beside=self.a.recording.path)
        return sorted(rows.values(), key=lambda row: row["newly_passed"] - row["newly_failed"])

    def _notes(self) -> list[str]:
        notes = [f"{name}: {note}" for name, side in (("A", self.a), ("B", self.b)) for note in side.notes]
        if any(self.unpaired.values()):
            notes.append(f"Left out, for want of a pair: {_reasons(self.unpaired)}.")
        if count := (self.pairs["parameters"] != self.pairs["parameters_b"]).sum():
            notes.append(f"Pairs whose scenario parameters differ, so that they met other conditions: {count:,}.")
        return notes


def compare(
    a: Recording | Path | str,
    b: Recording | Path | str,
    *,
    episode: int | None = None,
    only: str | Iterable[str] | None = None,
) -> Comparison:
    """Pair the episodes of two recordings by scenario, seed and replicate. `episode` is one of A's."""
    recordings = load(a), load(b)
    logs = {recording.manifest.get("imported_from") for recording in recordings}
    of_one_import = len(logs) == 1 and any("shadow_of" in recording.manifest for recording in recordings)
    for recording in recordings:
        if not (recording.manifest.get("scenarios") or of_one_import):
            raise InputError("this recording has no seeds or truth, so its episodes cannot be paired", recording.path)
    tools = only if only is None or isinstance(only, str) else list(only)
    numbers = episode, episode if episode is None or None not in logs else _partner(*recordings, episode)
    first, second = (timing(it, episode=number, only=tools) for it, number in zip(recordings, numbers, strict=True))
    for side in (first, second):
        if side.episodes.select(KEY).is_duplicated().any():
            raise InputError("two episodes have the same scenario, seed and replicate", side.recording.path)

    matched = first.episodes.join(second.episodes, on=KEY, suffix="_b", maintain_order="left", nulls_equal=True)
    finished = matched.filter(~col("outcome").is_in(UNFINISHED), ~col("outcome_b").is_in(UNFINISHED))
    self_ending = [name for name, _ in _self_ending(recordings[0]) & _self_ending(recordings[1])]
    pairs = finished.filter((col("duration_ms") == col("duration_ms_b")) | col("scenario").is_in(self_ending))
    unpaired = {
        "only_in_a": len(first.episodes) - len(matched),
        "only_in_b": len(second.episodes) - len(matched),
        "failed_or_stopped": len(matched) - len(finished),
        "of_unequal_duration": len(finished) - len(pairs),
    }
    if pairs.is_empty():
        raise InputError(
            f"no episodes pair by scenario, seed and replicate ({_reasons(unpaired)}): A has {_contents(first)}, "
            f"and B has {_contents(second)}; run both with the same scenarios, --seed and --duration"
        )
    return Comparison(first, second, pairs, unpaired)


def _self_ending(recording: Recording) -> set[tuple[str, str]]:
    """The scenarios that a stop trigger ends, each with its `duration`. How long they last depends on the policy."""
    scenarios = recording.manifest.get("scenarios", ())
    return {(it["name"], str(it["file"].get("duration"))) for it in scenarios if "openscenario" in it["file"]}


def _partner(a: Recording, b: Recording, episode: int) -> int:
    row = a.episode(episode)
    found = pl.DataFrame(b.table("episodes")).filter(**{name: getattr(row, name) for name in KEY})
    if found.is_empty():
        raise InputError(f"B has no episode of {row.scenario} with seed {row.seed} and replicate {row.replicate}")
    return int(found["episode"][0])


def _failures(side: TriggerTiming) -> Iterator[tuple[int, dict[str, Verdict]]]:
    """Each episode, with its failed verdicts by name."""
    recording = side.recording
    rows = episodes_of(recording, side.filter["episode"])
    rules = read_rules([PUBLISHED, INTERVENTIONS], recording.registry, recording.columns)
    judged = judge_episodes(recording, rows, [(name, rule.expectation) for name, rule in rules.items()])
    for row, (own, by_rules) in zip(rows, judged, strict=True):
        yield row.episode, {it.expectation: it for it in (*own, *by_rules) if it.status == "failed"}


def _of_counts(pairs: pl.DataFrame, measure: Measure) -> dict[str, Any]:
    a, b = (
        HOUR_MS * len(pairs) / float(pairs[name].sum()) if measure.hourly else 1.0
        for name in ("duration_ms", "duration_ms_b")
    )
    values = pairs.select(a=col(measure.column) * a, b=col(f"{measure.column}_b") * b)
    return _difference(values, measure.step * max(a, b), measure)


def _difference(values: pl.DataFrame, step: float, measure: Measure) -> dict[str, Any]:
    """The figures of the pairs in which both sides have the measure, and counts of the others."""
    a, b = (column.to_numpy() for column in values.select("a", "b").drop_nulls())
    figures = dict.fromkeys(("a", "b", "difference", "low", "high"))
    if len(a):
        figures.update(a=a.mean(), b=b.mean(), difference=(b - a).mean())
    if len(a) > 1:
        (low, high), limit = mean_interval(b - a, step), 1 if measure.column == "crashed" else np.inf
        figures.update(low=max(low, -limit), high=min(high, limit))
    return {
        **{name: None if value is None else round(float(value), 6) for name, value in figures.items()},
        "pairs": len(a),
        "higher": int((b > a).sum()),
        "lower": int((b < a).sum()),
        "only_in_a": values["a"].count() - len(a),
        "only_in_b": values["b"].count() - len(a),
    }


def _side(side: TriggerTiming) -> dict[str, Any]:
    manifest = side.recording.manifest
    return {
        "path": str(side.recording.path),
        "policy": manifest.get("policy", {}).get("name"),
        "episodes": len(side.episodes),
    }


def _reasons(unpaired: dict[str, int]) -> str:
    texts = {"only_in_a": "only in A", "only_in_b": "only in B"}
    return ", ".join(f"{count:,} {texts.get(why, why.replace('_', ' '))}" for why, count in unpaired.items() if count)


def _contents(side: TriggerTiming) -> str:
    scenarios, seeds = (", ".join(map(str, side.episodes[name].unique().sort())) for name in ("scenario", "seed"))
    return f"{scenarios} with seed {seeds}"


def mean_interval(differences: NDArray[np.float64], step: float) -> tuple[float, float]:
    """Student's interval for the mean of two or more paired differences, whose least size is `step`.

    The variance is taken as if four more pairs had each differed by a step. Without that, rare events give too
    narrow an interval, and pairs that all agree give none: 0 changes in n pairs still allow about 4 / n.
    """
    count, mean = len(differences), float(differences.mean())
    squares = float(np.square(differences - mean).sum()) + 4 * step**2
    half = student_t(count - 1) * sqrt(squares / (count - 1) / count)
    return mean - half, mean + half


def share_interval(hits: int, count: int) -> tuple[float, float]:
    """Wilson's interval for a share."""
    middle, half = hits + _Z**2 / 2, _Z * sqrt(hits * (count - hits) / count + _Z**2 / 4)
    return max(middle - half, 0) / (count + _Z**2), min((middle + half) / (count + _Z**2), 1)


@cache
def student_t(freedom: int) -> float:
    """The two-sided critical value. With t = sqrt(freedom) tan(angle), the density is cos(angle) ** (freedom - 1)."""
    angles = np.linspace(0, min(pi / 2, 10 / sqrt(freedom)), 10_001)
    mass = np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1))
    return sqrt(freedom) * tan(np.interp(CONFIDENCE * mass[-1], mass, angles[1:]))
