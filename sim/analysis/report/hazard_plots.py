"""Plots of the hazards' chains: distributions, the chain itself, and a raster aligned on onset."""

from math import ceil
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from polars import col

from sim.analysis.figures import BLUE, INK, MUTED, PALE_BLUE, RULE, SEVERITY_COLOURS
from sim.analysis.report.tables import LINK_LABELS
from sim.analysis.trigger_timing import Timing
from sim.files.durations import format_duration

WIDTH = 9.0
MOST_CHAINS, MOST_RASTER_ROWS, MOST_CURVE_POINTS = 30, 200, 2000

_, AMBER, RED, _ = SEVERITY_COLOURS
_MARKS = dict(zip(LINK_LABELS, ((BLUE, "o"), (PALE_BLUE, "."), (AMBER, "D"), (RED, "x"), (INK, "^")), strict=True))
# Neighbouring steps often coincide, so every second line is dashed and lets the one before it show.
_LINES: dict[str, dict[str, Any]] = {
    link: {"color": colour, "linewidth": width, "linestyle": (0, (2, 2)) if at % 2 else "solid"}
    for at, ((link, (colour, _)), width) in enumerate(zip(_MARKS.items(), (3.4, 1.6, 2, 2, 1.1), strict=True))
}
_FROM_ONSET = "Seconds from onset"


def latency(timing: Timing) -> Figure:
    """For each kind, the share of all its hazards that had reached each step. A curve that stops short shows misses."""
    figure, panels = _panels(timing.chain, 2.3)
    for axes, kind, hazards in panels:
        from_s, until_s = _extent_s(hazards.select(*LINK_LABELS))
        for link, line in _LINES.items():
            reached = hazards.select(col(link).drop_nulls().sort()).with_row_index("rank", 1).unique(link, keep="last")
            if len(reached := _thinned(reached.sort(link), MOST_CURVE_POINTS)):
                times_s, shares = reached[link] / 1000, reached["rank"] * 100 / len(hazards)
                steps = [min(from_s, times_s[0]), *times_s, max(until_s, times_s[-1])], [0, *shares, shares[-1]]
                axes.step(*steps, where="post", **line)
        missed = (hazards["status"] == "missed").sum()
        axes.set(xlim=(from_s, until_s), ylim=(-3, 103), xlabel=_FROM_ONSET, ylabel="% of hazards")
        axes.set_title(f"{kind}: {len(hazards):,}, {missed:,} missed", loc="left", fontsize=9)
        axes.grid()
    handles = [Line2D([], [], label=LINK_LABELS[link], **line) for link, line in _LINES.items()]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles))
    return figure


def chain(timing: Timing) -> Figure:
    """A row for each hazard or, if they are many, for each step of each kind, with its median and spread."""
    hazards = timing.chain
    if len(hazards) > MOST_CHAINS:
        return _typical_chains(hazards)
    figure = Figure((WIDTH, 1.0 + 0.45 * len(hazards)), layout="constrained")
    axes = figure.subplots()
    _draw_rows(axes, hazards, timing, size=26)
    labels = [
        (f"episode {it['episode']}, " if len(timing.episodes) > 1 else "")
        + f"{it['kind']} at {format_duration(it['onset_ms'])}"
        + ("" if it["status"] == "detected" else f" ({it['status'].replace('_', ' ')})")
        for it in hazards.to_dicts()
    ]
    axes.set_yticks(range(len(labels)), labels)
    _legend(figure)
    return figure


def raster(timing: Timing) -> Figure:
    """A line for each hazard, as long as it lasted, ordered by when the warning came."""
    figure, panels = _panels(timing.chain, 3.2)
    for axes, kind, hazards in panels:
        ordered = hazards.sort("to_warning_ms", "latency_ms", col("end_ms") - col("onset_ms"), nulls_last=True)
        shown = _thinned(ordered, MOST_RASTER_ROWS)
        _draw_rows(axes, shown, timing, size=float(np.clip(600 / len(shown), 5, 36)))
        part = "" if len(shown) == len(hazards) else f"{len(shown)} of "
        axes.set_title(f"{kind}: {part}{len(hazards):,}", loc="left", fontsize=9)
        axes.set(yticks=[], ylabel="Hazards, by time to warning")
    _legend(figure)
    return figure


def _typical_chains(hazards: pl.DataFrame) -> Figure:
    figure, panels = _panels(hazards, 1.9, most_columns=2)
    for axes, kind, of_kind in panels:
        labels = []
        for row, (link, (colour, marker)) in enumerate(_MARKS.items()):
            times_s = of_kind[link].drop_nulls().to_numpy() / 1000
            labels.append(f"{LINK_LABELS[link]} ({len(times_s):,})")
            if len(times_s):
                low, median, high = np.percentile(times_s, [10, 50, 90], method="inverted_cdf")
                axes.plot([low, high], [row, row], color=colour, linewidth=2)
                axes.plot(median, row, color=colour, marker=marker, markersize=7)
        axes.axvline(0, color=MUTED, linewidth=0.8)
        axes.set_yticks(range(len(labels)), labels)
        axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel=f"{_FROM_ONSET}: median, and p10 to p90")
        axes.set_title(f"{kind}: {len(of_kind):,}", loc="left", fontsize=9)
        axes.grid(axis="x")
    return figure


def _draw_rows(axes: Axes, hazards: pl.DataFrame, timing: Timing, size: float) -> None:
    hazards = hazards.join(timing.episodes.select("episode", "duration_ms"), on="episode", maintain_order="left")
    rows, lasted_s = (
        np.arange(len(hazards)),
        (hazards["end_ms"].fill_null(hazards["duration_ms"]) - hazards["onset_ms"]) / 1000,
    )
    axes.barh(rows, lasted_s, 0.84 if len(rows) <= MOST_CHAINS else 1, color=RULE, linewidth=0)
    # Steps often coincide, so with few rows each step has a height of its own.
    offsets = np.linspace(-0.28, 0.28, len(_MARKS)) * (len(rows) <= MOST_CHAINS)
    for offset, (link, (colour, marker)) in zip(offsets, _MARKS.items(), strict=True):
        axes.scatter(hazards[link] / 1000, rows + offset, size, colour, marker=marker, linewidths=size**0.5 / 5)
    crashed_s = (hazards["crashed_ms"] - hazards["onset_ms"]) / 1000
    axes.scatter(crashed_s, rows, 3 * size, SEVERITY_COLOURS[3], marker="*", linewidths=0)
    axes.axvline(0, color=MUTED, linewidth=0.8, zorder=0)
    times = hazards.select(*LINK_LABELS, crashed_s * 1000)
    axes.set(xlim=_extent_s(times, whole=len(rows) <= MOST_CHAINS), ylim=(len(rows) - 0.3, -0.7), xlabel=_FROM_ONSET)


def _extent_s(times: pl.DataFrame, whole: bool = False) -> tuple[float, float]:
    """Room for each step's p99, so that one stray hazard does not squeeze the rest."""
    edges = [times.min().row(0), times.quantile(1 if whole else 0.99, "higher").row(0)]
    known_s = [0, 1, *(edge / 1000 for row in edges for edge in row if edge is not None)]
    margin_s = (max(known_s) - min(known_s)) * 0.06
    return min(known_s) - margin_s, max(known_s) + 2 * margin_s


def _panels(
    hazards: pl.DataFrame, height: float, most_columns: int = 3
) -> tuple[Figure, list[tuple[Axes, str, pl.DataFrame]]]:
    kinds = hazards.sort("kind", maintain_order=True).partition_by("kind")
    columns = min(len(kinds), 2 if len(kinds) == 4 else most_columns)
    rows = ceil(len(kinds) / columns)
    figure = Figure((WIDTH, 0.4 + height * rows), layout="constrained")
    panels = [(figure.add_subplot(rows, columns, at + 1), it["kind"][0], it) for at, it in enumerate(kinds)]
    for axes, _, _ in panels:
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    return figure, panels


def _thinned(rows: pl.DataFrame, most: int) -> pl.DataFrame:
    """Evenly by rank, with the first and the last."""
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).round().astype(int)]


def _legend(figure: Figure) -> None:
    marks: dict[str, Any] = {LINK_LABELS[link]: mark for link, mark in _MARKS.items()}
    marks = {"hazard lasts": (RULE, "s"), **marks, "crash": (SEVERITY_COLOURS[3], "*")}
    handles = [
        Line2D([], [], color=colour, marker=marker, ls="", label=name) for name, (colour, marker) in marks.items()
    ]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles), handletextpad=0.1)
