"""Plots across episodes: outcome against a swept parameter, and the differences between two recordings."""

import json
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from polars import col

from sim.analysis.comparison import MEASURES, Comparison
from sim.analysis.figures import BLUE, GREY, MUTED, SEVERITY_COLOURS
from sim.analysis.intervals import share_interval
from sim.analysis.report.hazard_plots import WIDTH
from sim.analysis.report.tables import verdict
from sim.analysis.trigger_timing import Timing
from sim.errors import InputError
from sim.files.durations import parse_duration
from sim.recording.tables import UNFINISHED

MOST_PARAMETERS, MOST_BINS, LEAST_IN_A_BIN = 8, 10, 10


class Swept(NamedTuple):
    label: str
    episodes: pl.DataFrame
    """Those of its scenario, each with the parameter's `value`."""


def swept_parameters(timing: Timing) -> list[Swept]:
    """The parameters that took more than one value in the episodes that ran to their end."""
    swept = []
    scenarios = timing.episodes.filter(~col("outcome").is_in(UNFINISHED)).partition_by("scenario")
    for episodes in scenarios:
        drawn = [json.loads(text) for text in episodes["parameters"]]
        for name in drawn[0]:
            values, unit = _axis([parameters.get(name) for parameters in drawn])
            if values.n_unique() > 1:
                scenario = f"{episodes['scenario'][0]}: " if len(scenarios) > 1 else ""
                swept.append(Swept(f"{scenario}{name}{unit}", episodes.with_columns(value=values)))
    return swept


def _axis(values: list[Any]) -> tuple[pl.Series, str]:
    if all(type(value) in (int, float) for value in values):
        return pl.Series(values, dtype=pl.Float64), ""
    try:
        return pl.Series([parse_duration(value) / 1000 for value in values]), " (s)"
    except InputError:
        return pl.Series([str(value) for value in values]), ""


def outcome(swept: list[Swept]) -> Figure:
    """Crashes, and the time to the warning, against each parameter. With many, those that move crashes most."""
    binned = [(it.label, _bins(it.episodes)) for it in swept]
    if len(binned) > MOST_PARAMETERS:
        binned.sort(key=lambda it: -np.ptp((it[1]["crashes"] / it[1]["count"]).to_numpy()))
    shown = binned[:MOST_PARAMETERS]
    figure = Figure((WIDTH, 0.3 + 1.7 * len(shown)), layout="constrained")
    grid = figure.subplots(len(shown), 2, sharex="row", sharey="col", squeeze=False)
    for (crashes, warned), (label, bins) in zip(grid, shown, strict=True):
        low, high = 100 * np.array([share_interval(*row) for row in bins.select("crashes", "count").iter_rows()]).T
        _band(crashes, bins["value"], 100 * bins["crashes"] / bins["count"], low, high, SEVERITY_COLOURS[2])
        _band(warned, bins["value"], bins["p50"], bins["p10"], bins["p90"], BLUE)
        crashes.set(xlabel=label, ylabel="% of episodes")
        warned.set(xlabel=label, ylabel="Seconds")
        if not bins["p50"].count():
            warned.text(0.5, 0.5, "No warnings", color=MUTED, ha="center", transform=warned.transAxes)
    grid[0, 0].set_title("Crashes, with 95% intervals", loc="left", fontsize=9)
    grid[0, 1].set_title("An episode's mean time to warning: median, p10 to p90", loc="left", fontsize=9)
    if len(shown) < len(binned):
        figure.suptitle(f"The {len(shown)} of {len(binned)} parameters that move crashes most", fontsize=9)
    return figure


def _bins(episodes: pl.DataFrame) -> pl.DataFrame:
    """A bin for each value if they are few, and otherwise bins of equally many episodes."""
    numeric, value = episodes["value"].dtype.is_numeric(), col("value")
    few = not numeric or episodes["value"].n_unique() <= MOST_BINS
    count = int(np.clip(len(episodes) // LEAST_IN_A_BIN, 2, MOST_BINS))
    percentiles = {
        f"p{rank}": col("to_warning_ms").quantile(rank / 100, "equiprobable") / 1000 for rank in (10, 50, 90)
    }
    return (
        episodes.group_by(bin=value if few else (value.rank("min") - 1) * count // pl.len())
        .agg(value.first() if few else value.mean(), count=pl.len(), crashes=pl.sum("crashed"), **percentiles)
        .sort("value")
    )


def _band(axes: Axes, values: pl.Series, middle: Any, low: Any, high: Any, colour: str) -> None:
    axes.vlines(values.to_list(), np.asarray(low), np.asarray(high), color=colour, alpha=0.35, linewidth=3)
    axes.plot(values.to_list(), np.asarray(middle), "o-" if values.dtype.is_numeric() else "o", color=colour, ms=4)
    axes.grid(axis="y")


def differences(comparison: Comparison) -> Figure:
    """Each measure's difference and its interval, on a scale of its own with 0 in the middle."""
    measured = {name: it for name, it in comparison.to_dict()["differences"].items() if it["pairs"]}
    figure = Figure((WIDTH, 0.5 + 0.52 * len(measured)), layout="constrained")
    for axes, (name, it) in zip(figure.subplots(len(measured), squeeze=False).flat, measured.items(), strict=True):
        colour = BLUE if verdict(it) in ("higher", "lower") else GREY
        ends = [it["difference"] if it[end] is None else it[end] for end in ("low", "high")]
        reach = 1.15 * max(map(abs, ends)) or 1
        axes.axvline(0, color=MUTED, linewidth=0.8)
        axes.plot(ends, [0, 0], color=colour, linewidth=2)
        axes.plot(it["difference"], 0, "o", color=colour)
        axes.set_yticks([0], [MEASURES[name].label])
        axes.set_xlim(-reach, reach)
        axes.xaxis.set_major_locator(MaxNLocator(6, symmetric=True))
        axes.spines["left"].set_visible(False)
    figure.supxlabel("B minus A, with 95% intervals. Grey where the interval holds 0.", fontsize=9)
    return figure
