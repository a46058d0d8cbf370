"""What each sensor reported, and which true hazard each report is of.

A report is a run of samples in which a Context tool says that its hazard is there. It is read from the tool's state and
not from its animation, so a trigger rule cannot change it. A hazard's window holds the readings that show the hazard.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from polars import col

from sim.analysis.subjects import calm_codes
from sim.conditions import Column
from sim.errors import InputError
from sim.files.durations import LONGEST_MS, SECOND_MS
from sim.files.parameters import fill
from sim.files.validation import validate
from sim.recording import Recording
from sim.recording.arrow import floats, integers, to_codes
from sim.scenario.file import Timing, as_sensors_section
from sim.tools import Registry
from sim.tools.sensors import Bound, Sensor

NEVER_MS = 2 * LONGEST_MS
"""Later than any episode's end."""
GRACE_MS = 2000
"""An unreported hazard is cut off, not missed, if the episode ends this soon after its first reading was due."""

_SENSOR_SCHEMA = {"settings": str, "tool": str, "tick_ms": int, "delay_ms": int, "period_ticks": float}
_SENSOR_SCHEMA |= {"quantity": str, "sign": int, "threshold": float, "margin": float}


class Detector(NamedTuple):
    """How a tool reports its hazard."""

    kind: str
    column: Column
    reports: Callable[[Any], Any]
    """Tells for each of an array of the column's codes whether it reports the hazard."""
    bound: Bound | None
    """Where the hazard begins, if that is on the number which the sensor reads."""


def detectors_of(registry: Registry) -> dict[str, Detector]:
    """For each tool that has a hazard, and whose schema has the field that reports it."""
    sensors = registry.sensors.tools.items()
    return {tool: detector for tool, sensor in sensors if (detector := _detector(registry, tool, sensor))}


def _detector(registry: Registry, tool: str, sensor: Sensor) -> Detector | None:
    channel = sensor.first
    name, calm = f"{tool}.{channel.graded or channel.field}", calm_codes(registry, tool, channel)
    if not sensor.hazard or name not in calm:
        return None
    column, silent, quantity = registry.columns[name], [calm[name]], f"truth.{channel.reads}"
    if channel.blind in column.choices and not channel.blind_is_alarm:
        silent.append(column.code(channel.blind))
    try:
        bound = sensor.hazard.bound({quantity: Column(quantity, "number")})
    except InputError:  # It is on a flag, a level or another quantity.
        bound = None

    def reports(codes: Any) -> Any:
        if bound and column.kind in ("number", "integer"):  # A tool with no levels reports a number past the bound.
            return bound.sign * codes >= bound.sign * bound.threshold
        return ~np.isnan(codes) & ~np.isin(codes, silent)

    return Detector(sensor.hazard.kind, column, reports, bound)


def find_reports(context: Iterable[pa.Table], detectors: dict[str, Detector]) -> pl.DataFrame:
    """Each report's `episode`, `tool`, `start_ms` and `stop_ms`, which is NEVER_MS if it lasts to the episode's end."""
    edges = [np.empty((4, 0), np.int64)]
    latest, latest_episode = np.zeros((len(detectors), 1), np.bool_), -1
    for batch in context:
        episodes, t_ms = integers(batch["episode"]), integers(batch["t_ms"])
        by_tool = [it.reports(to_codes(it.column, batch[it.column.name])) for it in detectors.values()]
        reporting = np.array(by_tool, np.bool_).reshape(-1, len(t_ms))
        before = np.hstack((latest, reporting[:, :-1])) & (np.diff(episodes, prepend=latest_episode) == 0)
        tools, rows = np.divmod(np.flatnonzero(reporting != before), len(t_ms))
        edges.append(np.array([episodes[rows], tools, t_ms[rows], reporting[tools, rows]]))
        latest, latest_episode = reporting[:, -1:], episodes[-1]
    tool = pl.lit(pl.Series("tool", list(detectors), pl.String)).gather("tool")
    return (
        pl.DataFrame(dict(zip(("episode", "tool", "start_ms", "begins"), np.hstack(edges), strict=True)))
        .with_columns(stop_ms=col("start_ms").shift(-1, fill_value=NEVER_MS).over("episode", "tool"))
        .filter(col("begins") == 1)
        .select("episode", tool, "start_ms", "stop_ms")
    )


def with_settings(
    recording: Recording, detectors: dict[str, Detector], episodes: pl.DataFrame, *frames: pl.DataFrame
) -> Iterator[pl.DataFrame]:
    """Each frame, with the episode's `duration_ms` and what the row's sensor was set to in that episode.

    That is `tick_ms`, `delay_ms` and `period_ticks`. A sensor that may report before its hazard begins also has the
    true `quantity`, its `sign`, the milder `threshold` of the hazard's and its own, and the `margin` left for noise.
    """
    written = {it["name"]: _relevant_settings(it["file"]) for it in recording.manifest.get("scenarios", ())}
    used = pl.concat(rows.select("episode", "tool") for rows in frames).unique()
    # An episode that failed as it was set up has no rows, and its settings may be invalid.
    episodes = episodes.join(used, on="episode", how="semi")
    texts = [
        json.dumps(fill(json.loads(text), json.loads(parameters))) if "$" in (text := written.get(name, "")) else text
        for name, parameters in episodes.select("scenario", "parameters").iter_rows()
    ]
    episodes = episodes.select("episode", "duration_ms", settings=pl.Series(texts, dtype=pl.String))
    used = (
        used.join(episodes, on="episode").filter(col("settings") != "").group_by("settings").agg(col("tool").unique())
    )
    sensors = pl.DataFrame(_sensor_rows(recording, detectors, used), _SENSOR_SCHEMA, orient="row")
    for rows in frames:
        rows = rows.join(episodes, on="episode").join(sensors, on=["settings", "tool"], how="left").drop("settings")
        yield rows.with_columns(col("delay_ms").fill_null(0), col("tick_ms", "period_ticks").fill_null(1))


def _relevant_settings(file: dict[str, Any]) -> str:
    """A scenario's tick and sensors as JSON, with only the settings that matching needs, so that episodes share it."""
    keys = ("delay", "rate_hz", "thresholds")
    sensors = {
        name: {key: entry[key] for key in keys if key in entry} if isinstance(entry, dict) else entry
        for name, entry in as_sensors_section(file.get("sensors", {})).items()
    }
    return json.dumps({"tick": file.get("tick"), "sensors": sensors})


def _sensor_rows(recording: Recording, detectors: dict[str, Detector], used: pl.DataFrame) -> Iterator[tuple[Any, ...]]:
    table = recording.registry.sensors
    sensed = table.sensed(recording.columns)
    for text, tools in used.iter_rows():
        given = json.loads(text)
        tick_ms = validate(Timing, {"tick": given["tick"]} if given["tick"] else {}).tick
        settings = dict(zip(table.tools, table.settings(given["sensors"]), strict=True))
        for tool in tools:
            own, bound, margin = settings[tool], detectors[tool].bound, table.tools[tool].first.hysteresis
            readings = tick_ms, own.delay_ticks(tick_ms) * tick_ms, own.period_ticks(tick_ms)
            near: tuple[Any, ...] = (None,) * 4
            if bound:
                milder = (min if bound.sign > 0 else max)((bound.threshold, *own.thresholds[:1]))
                if margin or milder != bound.threshold:
                    near = bound.quantity, bound.sign, milder, margin
            yield text, tool, *(readings if tool in sensed else (None,) * 3), *near


def with_windows(hazards: pl.DataFrame) -> pl.DataFrame:
    """Add `due_ms`, the window's first reading, and `over_ms`, its end. A sensor shows time 0 until it has more."""
    # A period may be a fraction of ticks. Each reading is then taken at the first tick that is not before its time.
    seen_tick, period = (col("onset_ms") + col("delay_ms")) // col("tick_ms"), col("period_ticks")
    readings_before = ((seen_tick - 1) / period).floor() + 1
    first_reading_ms = (readings_before * period).ceil().cast(pl.Int64) * col("tick_ms")
    over_ms = (col("end_ms") + col("delay_ms")).fill_null(NEVER_MS)
    due_ms = pl.when(col("onset_ms") > 0).then(pl.min_horizontal(first_reading_ms, over_ms - 1)).otherwise(0)
    return hazards.with_columns(due_ms=due_ms, over_ms=over_ms)


def judge_reports(reports: pl.DataFrame, hazards: pl.DataFrame, truth: Iterable[pa.Table]) -> pl.DataFrame:
    """Add whether each report began `near` the threshold, the onset that it detects, and whether it is `false`."""
    shown_ms = (col("start_ms") - col("delay_ms")).clip(0)
    shown = truth_at(truth, reports.select("episode", "quantity", t_ms=shown_ms))
    reports = reports.with_columns(near=(col("sign") * (shown - col("threshold")) >= -col("margin")).fill_null(False))
    windows = hazards.select("episode", "tool", "onset_ms", "due_ms", "over_ms")
    meets = col("due_ms") < pl.min_horizontal("stop_ms", col("duration_ms") + 1)
    detects = meets & ((col("start_ms") >= col("onset_ms")) | col("near"))
    return (
        with_nearest(reports, col("start_ms") + 1, "forward", windows, "over_ms")
        .with_columns(detects_ms=pl.when(detects).then("onset_ms"), false=~detects.fill_null(False))
        .select("episode", "tool", "start_ms", "stop_ms", "near", "detects_ms", "false")
    )


def judge_hazards(hazards: pl.DataFrame, reports: pl.DataFrame) -> pl.DataFrame:
    """Add each hazard's `status` and, if that is detected, when its report began and stopped."""
    spans = reports.select("episode", "tool", "start_ms", "stop_ms", "detects_ms")
    reported = (col("start_ms") < col("over_ms")) & (col("due_ms") <= col("duration_ms"))
    detected = reported & (col("detects_ms") == col("onset_ms")) & (col("start_ms") > 0)
    cut_off = (col("over_ms") > col("duration_ms")) & (col("duration_ms") < col("due_ms") + GRACE_MS)
    status = (
        pl.when(detected)
        .then(pl.lit("detected"))
        .when(reported)
        .then(pl.lit("already_reported"))
        .when(cut_off)
        .then(pl.lit("cut_off"))
        .otherwise(pl.lit("missed"))
    )
    return (
        with_nearest(hazards, col("due_ms") + 1, "forward", spans, "stop_ms")
        .with_columns(status=status, detected_ms=pl.when(detected).then("start_ms"), report_stop_ms="stop_ms")
        .drop("start_ms", "stop_ms", "detects_ms")
    )


def truth_at(truth: Iterable[pa.Table], wanted: pl.DataFrame) -> pl.Series:
    """For each `episode`, `t_ms` and `quantity` that is wanted, the value in the last sample up to then."""
    keys = (wanted["episode"] * NEVER_MS + wanted["t_ms"]).fill_null(-1).to_numpy()
    rows_of = {name: np.flatnonzero(wanted["quantity"].eq_missing(name)) for name in set(wanted["quantity"]) - {None}}
    values = np.full(len(wanted), np.nan)
    for batch in truth:
        sample_keys = integers(batch["episode"]) * NEVER_MS + integers(batch["t_ms"])
        for quantity, rows in rows_of.items():
            # No tick is longer than a second, so what lies further on belongs to a later batch.
            reached = rows[(keys[rows] >= sample_keys[0]) & (keys[rows] < sample_keys[-1] + SECOND_MS)]
            values[reached] = floats(batch[quantity])[np.searchsorted(sample_keys, keys[reached], side="right") - 1]
    return pl.Series(values, nan_to_null=True)


def with_nearest(
    rows: pl.DataFrame, at: pl.Expr, direction: Literal["backward", "forward"], others: pl.DataFrame, key: str
) -> pl.DataFrame:
    """Add to each row the one of `others`, of its episode and tool, whose `key` is nearest `at` in one direction."""
    return (
        rows.with_columns(_at=at)
        .sort("_at", maintain_order=True)
        .join_asof(
            others.sort(key, maintain_order=True),
            left_on="_at",
            right_on=key,
            by=["episode", "tool"],
            strategy=direction,
            check_sortedness=False,
        )
        .drop("_at")
    )
