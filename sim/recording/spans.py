"""Animation events folded into spans."""

import polars as pl
import pyarrow as pa


def spans_of(animations: pa.Table) -> pl.DataFrame:
    """One row for each `start`, in order. `severity` is the highest, and `emphasis` whether it ever had any.

    A span that an incomplete recording cuts off has no `stop_ms`.
    """
    event = pl.col("event")
    stop_ms = pl.col("t_ms").filter(event == "stop").first()
    return (
        pl.DataFrame(animations)
        .lazy()
        .with_columns(span=(event == "start").cum_sum().over("tool"))
        .group_by("episode", "tool", "span", maintain_order=True)
        .agg(
            layer=pl.first("layer"),
            start_ms=pl.first("t_ms"),
            stop_ms=stop_ms,
            severity=pl.max("severity"),
            emphasis=pl.col("emphasis").any(),
            updates=(event == "update").sum().cast(pl.Int64),
            reason=pl.last("reason"),
        )
        .with_columns(duration_ms=pl.col("stop_ms") - pl.col("start_ms"))
        .drop("span")
        .collect()
    )
