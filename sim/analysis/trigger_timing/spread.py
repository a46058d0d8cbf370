"""A distribution in a few figures."""

from typing import Any

import numpy as np
import polars as pl

PERCENTILES = {"min": 0, "p10": 10, "p50": 50, "p90": 90, "p99": 99, "max": 100}


def spread(values: pl.Series, counts: pl.Series | None = None) -> dict[str, Any]:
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
    return (
        figures
        | dict(zip(PERCENTILES, found, strict=True))
        | {"mean": round(np.average(kept, weights=present), 3).item()}
    )
