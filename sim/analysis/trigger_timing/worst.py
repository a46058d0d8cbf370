"""The episodes that most deserve a look."""

from pathlib import Path
from typing import Any

import polars as pl
from polars import col

from sim.analysis.commands import plot_command

MOST_OF_A_KIND = 3


def worst_episodes(path: Path, episodes: pl.DataFrame, chain: pl.DataFrame) -> list[dict[str, Any]]:
    """A few for each way of going wrong, the gravest first. An episode is named once."""
    hazards = chain.select(
        "episode", "kind", "status", "onset_ms", "end_ms", "latency_ms", "warned_ms", "ttc_at_warning_s"
    )
    hazards = hazards.join(episodes.select("episode", "scenario", "duration_ms"), on="episode")
    lasted_ms = col("end_ms").fill_null(col("duration_ms")) - col("onset_ms")
    missed = hazards.filter(status="missed").with_columns(lasted_ms=lasted_ms)
    late = hazards.filter(col("latency_ms") > col("latency_ms").quantile(0.5, "lower").over("kind"))
    # Rows, the column that ranks them and whether more of it is worse, the instant to show, and what to say.
    kinds = [
        (episodes.filter("crashed"), "impact_kph", True, "crashed_ms", "crash at {impact_kph} km/h"),
        (missed, "lasted_ms", True, "onset_ms", "{kind} missed for {lasted_ms:,} ms"),
        (
            hazards.drop_nulls("ttc_at_warning_s"),
            "ttc_at_warning_s",
            False,
            "warned_ms",
            "warned at TTC {ttc_at_warning_s} s",
        ),
        (late, "latency_ms", True, "onset_ms", "{kind} detected after {latency_ms:,} ms"),
        (
            episodes.filter(col("false_warnings") > 0),
            "false_warnings",
            True,
            "first_false_warning_ms",
            "false warnings: {false_warnings:,}",
        ),
        (episodes.filter(outcome="error"), "duration_ms", False, "duration_ms", "the episode failed"),
    ]
    named: dict[int, dict[str, Any]] = {}
    for rows, rank, more_is_worse, instant, why in kinds:
        ranked = rows.filter(~col("episode").is_in(list(named))).sort(
            rank, "episode", instant, descending=[more_is_worse, False, False]
        )
        for row in ranked.unique("episode", keep="first", maintain_order=True).head(MOST_OF_A_KIND).to_dicts():
            named[row["episode"]] = {
                "episode": row["episode"],
                "scenario": row["scenario"],
                "t_ms": row[instant],
                "why": why.format_map(row),
                "command": plot_command(path, row["episode"], row[instant], row[instant], row["duration_ms"]),
            }
    return list(named.values())
