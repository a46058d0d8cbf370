"""Which report is of which hazard. A hazard's window holds the readings that show the truth while it lasts."""

from collections.abc import Iterable

import polars as pl
import pyarrow as pa
from polars import col

from sim.analysis.trigger_timing.blocks import NEVER_MS, sampled, with_nearest
from sim.world.sensing.catalogue import SENSORS

GRACE_MS = 2000
"""An unreported hazard is cut off, not missed, if the episode ends this soon after its first reading was due."""

GRADED = pl.DataFrame(
    [
        (tool, hazard.quantity, hazard.sign, float(hazard.threshold), float(margin))
        for tool, sensor in SENSORS.items()
        if (hazard := sensor.hazard) and (margin := sensor.channels[0].hysteresis)
    ],
    ["tool", "quantity", "sign", "threshold", "margin"],
    orient="row",
)
"""The hazards that are a number past a threshold, each with the margin within which noise may cross it."""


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
    reports = reports.join(GRADED, on="tool", how="left")
    shown_ms = (col("start_ms") - col("delay_ms")).clip(0)
    shown = sampled(truth, reports.select("episode", "quantity", t_ms=shown_ms))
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
