"""Results for each combination of the parameters that a scenario lists with `each`."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl
from polars import col

from sim.analysis.timing.chain import CONTACT
from sim.recording.format import UNFINISHED


def main_kind(hazards: pl.DataFrame) -> str | None:
    """The kind of hazard that was warned of in the most episodes, or failing that, occurred in the most."""
    counts = hazards.group_by("kind").agg(
        warned=col("episode").filter(col("to_warning_ms").is_not_null()).n_unique(), occurred=col("episode").n_unique()
    )
    ranked = counts.sort("warned", "occurred", "kind", descending=[True, True, False])
    return str(ranked["kind"][0]) if len(ranked) else None


def with_first_hazard(episodes: pl.DataFrame, hazards: pl.DataFrame, kind: str | None) -> pl.DataFrame:
    """Each episode with the times of the first hazard of that kind that was warned of."""
    times = [name for name in ("to_warning_ms", CONTACT) if name in hazards.columns]
    warned = hazards.filter(col("kind").eq_missing(kind)).drop_nulls("to_warning_ms")
    firsts = warned.unique("episode", keep="first").select("episode", *times)
    return episodes.drop(times).join(firsts, on="episode", how="left", maintain_order="left")


def grids(files: Mapping[str, Any], all_episodes: pl.DataFrame, hazards: pl.DataFrame) -> Iterator[dict[str, Any]]:
    """For each scenario whose finished episodes cover several cells: its `parameters`, `kind` and `cells`."""
    for episodes in all_episodes.filter(~col("outcome").is_in(UNFINISHED)).partition_by("scenario"):
        scenario = episodes["scenario"][0]
        given = files[scenario].get("parameters", {})
        names = [name for name, it in given.items() if isinstance(it, dict) and "each" in it]
        if not names:
            continue
        cells = [json.dumps([drawn.get(name) for name in names]) for drawn in map(json.loads, episodes["parameters"])]
        if len(set(cells)) < 2:
            continue
        kind = main_kind(hazards.filter(scenario=scenario))
        episodes = with_first_hazard(episodes, hazards, kind).with_columns(cell=pl.Series(cells))
        medians = col(it for it in ("to_warning_ms", CONTACT) if it in hazards.columns).quantile(0.5, "equiprobable")
        figures = episodes.group_by("cell").agg(
            medians,
            episodes=pl.len(),
            crashes=pl.sum("crashed"),
            hardest_kph=pl.max("impact_kph"),
            warned=col("to_warning_ms").count(),
        )
        rows = [{"values": json.loads(row.pop("cell")), **row} for row in figures.to_dicts()]
        rows.sort(
            key=lambda row: [(0, it, "") if type(it) in (int, float) else (1, 0, str(it)) for it in row["values"]]
        )
        yield {"scenario": scenario, "parameters": names, "kind": kind, "cells": rows}
