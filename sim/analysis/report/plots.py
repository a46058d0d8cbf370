"""The plots of a timing and of a comparison, which docs/timing.md describes."""

import json
from collections.abc import Iterator
from math import ceil
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from polars import col

from sim.analysis.comparison import MEASURES, share_interval
from sim.analysis.figures import BLUE, GREY, INK, MUTED, PALE_BLUE, RULE, SEVERITY_COLOURS
from sim.analysis.report.tables import LINK_LABELS, verdict
from sim.analysis.timing.grid import main_kind, with_first_hazard
from sim.analysis.timing.measures import TriggerTiming
from sim.errors import InputError
from sim.files.durations import format_duration, parse_duration
from sim.recording.format import UNFINISHED

WIDTH = 9.0
MOST_CHAINS, MOST_RASTER_ROWS, MOST_CURVE_POINTS = 30, 200, 2000
MOST_PARAMETERS, MOST_BINS, LEAST_IN_A_BIN = 8, 10, 10

_, AMBER, RED, _ = SEVERITY_COLOURS
_MARKS = dict(zip(LINK_LABELS, ((BLUE, "o"), (PALE_BLUE, "."), (AMBER, "D"), (RED, "x"), (INK, "^")), strict=True))
# Neighbouring steps often coincide, so every second line is dashed and lets the one before it show.
_LINES: dict[str, dict[str, Any]] = {
    link: {"color": colour, "linewidth": width, "linestyle": (0, (2, 2)) if at % 2 else "solid"}
    for at, ((link, (colour, _)), width) in enumerate(zip(_MARKS.items(), (3.4, 1.6, 2, 2, 1.1), strict=True))
}
_FROM_ONSET = "Seconds from onset"


def timing_plots(timing: TriggerTiming) -> Iterator[tuple[str, Figure]]:
    """Each plot that the recording has data for, with its name."""
    if len(hazards := timing.hazards):
        yield "latency", _latency(hazards)
        yield (
            "chain",
            _chains(hazards, len(timing.episodes)) if len(hazards) <= MOST_CHAINS else _median_chains(hazards),
        )
        yield "raster", _raster(hazards)
    if timing.has_truth and (swept := list(_swept_parameters(timing.episodes, hazards))):
        yield "outcome", _outcome(swept)


def _latency(all_hazards: pl.DataFrame) -> Figure:
    """For each kind, the share of all its hazards that had reached each step. A curve that stops short shows misses."""
    figure, panels = _panels(all_hazards, 2.3)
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


def _chains(hazards: pl.DataFrame, episodes: int) -> Figure:
    """A labelled row for each hazard."""
    figure = Figure((WIDTH, 1.0 + 0.45 * len(hazards)), layout="constrained")
    axes = figure.subplots()
    _draw_rows(axes, hazards, size=26)
    labels = [
        (f"episode {it['episode']}, " if episodes > 1 else "")
        + f"{it['kind']} at {format_duration(it['onset_ms'])}"
        + ("" if it["status"] == "detected" else f" ({it['status'].replace('_', ' ')})")
        for it in hazards.to_dicts()
    ]
    axes.set_yticks(range(len(labels)), labels)
    _legend(figure)
    return figure


def _raster(all_hazards: pl.DataFrame) -> Figure:
    """A line for each hazard, as long as it lasted, ordered by when the warning came."""
    figure, panels = _panels(all_hazards, 3.2)
    for axes, kind, hazards in panels:
        ordered = hazards.sort("to_warning_ms", "latency_ms", col("end_ms") - col("onset_ms"), nulls_last=True)
        shown = _thinned(ordered, MOST_RASTER_ROWS)
        _draw_rows(axes, shown, size=float(np.clip(600 / len(shown), 5, 36)))
        part = "" if len(shown) == len(hazards) else f"{len(shown)} of "
        axes.set_title(f"{kind}: {part}{len(hazards):,}", loc="left", fontsize=9)
        axes.set(yticks=[], ylabel="Hazards, by time to warning")
    _legend(figure)
    return figure


def _median_chains(hazards: pl.DataFrame) -> Figure:
    """A row for each step of each kind of hazard, with its median and spread."""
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


def _draw_rows(axes: Axes, hazards: pl.DataFrame, size: float) -> None:
    rows, few = np.arange(len(hazards)), len(hazards) <= MOST_CHAINS
    axes.barh(rows, hazards["lasted_ms"] / 1000, 0.84 if few else 1, color=RULE, linewidth=0)
    # Steps often coincide, so with few rows each step has a height of its own.
    offsets = np.linspace(-0.28, 0.28, len(_MARKS)) * few
    for offset, (link, (colour, marker)) in zip(offsets, _MARKS.items(), strict=True):
        axes.scatter(hazards[link] / 1000, rows + offset, size, colour, marker=marker, linewidths=size**0.5 / 5)
    crashed_s = (hazards["crashed_ms"] - hazards["onset_ms"]) / 1000
    axes.scatter(crashed_s, rows, 3 * size, SEVERITY_COLOURS[3], marker="*", linewidths=0)
    axes.axvline(0, color=MUTED, linewidth=0.8, zorder=0)
    times = hazards.select(*LINK_LABELS, crashed_s * 1000)
    axes.set(xlim=_extent_s(times, whole=few), ylim=(len(rows) - 0.3, -0.7), xlabel=_FROM_ONSET)


def _extent_s(times: pl.DataFrame, whole: bool = False) -> tuple[float, float]:
    """The limits of a time axis with room for each step's p99, so that one stray hazard squeezes no others."""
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
    """At most that many rows, evenly spaced, with the first and the last."""
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).round().astype(int)]


def _legend(figure: Figure) -> None:
    marks: dict[str, Any] = {LINK_LABELS[link]: mark for link, mark in _MARKS.items()}
    marks = {"hazard lasts": (RULE, "s"), **marks, "crash": (SEVERITY_COLOURS[3], "*")}
    handles = [
        Line2D([], [], color=colour, marker=marker, ls="", label=name) for name, (colour, marker) in marks.items()
    ]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles), handletextpad=0.1)


def _swept_parameters(all_episodes: pl.DataFrame, hazards: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each parameter that varied: its label, and its scenario's finished episodes, each with its `value`."""
    scenarios = all_episodes.filter(~col("outcome").is_in(UNFINISHED)).partition_by("scenario")
    for episodes in scenarios:
        kind = main_kind(hazards.filter(scenario=episodes["scenario"][0]))
        episodes = with_first_hazard(episodes, hazards, kind).with_columns(kind=pl.lit(kind or ""))
        drawn = [json.loads(text) for text in episodes["parameters"]]
        for name in drawn[0]:
            values, unit = _axis([parameters.get(name) for parameters in drawn])
            if values.n_unique() > 1:
                scenario = f"{episodes['scenario'][0]}: " if len(scenarios) > 1 else ""
                yield f"{scenario}{name}{unit}", episodes.with_columns(value=values)


def _axis(values: list[Any]) -> tuple[pl.Series, str]:
    if all(type(value) in (int, float) for value in values):
        return pl.Series(values, dtype=pl.Float64), ""
    try:
        return pl.Series([parse_duration(value) / 1000 for value in values]), " (s)"
    except InputError:
        return pl.Series([str(value) for value in values]), ""


def _outcome(swept: list[tuple[str, pl.DataFrame]]) -> Figure:
    """Crashes, and the time to the warning, against each parameter. With many, those that move crashes most."""
    binned = [(label, _bins(episodes)) for label, episodes in swept]
    if len(binned) > MOST_PARAMETERS:
        binned.sort(key=lambda it: -np.ptp((it[1]["crashes"] / it[1]["count"]).to_numpy()))
    shown = binned[:MOST_PARAMETERS]
    figure = Figure((WIDTH, 0.3 + 1.7 * len(shown)), layout="constrained")
    grid = figure.subplots(len(shown), 2, sharex="row", squeeze=False)
    for (crashes, warned), (label, bins) in zip(grid, shown, strict=True):
        low, high = 100 * np.array([share_interval(*row) for row in bins.select("crashes", "count").iter_rows()]).T
        _band(crashes, bins["value"], 100 * bins["crashes"] / bins["count"], low, high, SEVERITY_COLOURS[2])
        _band(warned, bins["value"], bins["p50"], bins["p10"], bins["p90"], BLUE)
        crashes.set(xlabel=label, ylabel="% of episodes")
        warned.set(xlabel=label, ylabel=f"{bins['kind'][0]}, s".removeprefix(", "))
        if not bins["p50"].count():
            warned.text(0.5, 0.5, "No warnings", color=MUTED, ha="center", transform=warned.transAxes)
    for crashes, _ in grid[1:]:
        crashes.sharey(grid[0, 0])
    grid[0, 0].set_title("Crashes, with 95% intervals", loc="left", fontsize=9)
    grid[0, 1].set_title("Onset to the first warning: median, p10 to p90", loc="left", fontsize=9)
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
        .agg(
            value.first() if few else value.mean(),
            pl.first("kind"),
            count=pl.len(),
            crashes=pl.sum("crashed"),
            **percentiles,
        )
        .sort("value")
    )


def _band(axes: Axes, values: pl.Series, middle: Any, low: Any, high: Any, colour: str) -> None:
    axes.vlines(values.to_list(), np.asarray(low), np.asarray(high), color=colour, alpha=0.35, linewidth=3)
    axes.plot(values.to_list(), np.asarray(middle), "o-" if values.dtype.is_numeric() else "o", color=colour, ms=4)
    axes.grid(axis="y")


def differences(data: dict[str, Any]) -> Figure:
    """Each measure's difference and its interval, on a scale of its own with 0 in the middle."""
    measured = {MEASURES[name].label: it for name, it in data["differences"].items() if not MEASURES[name].is_time}
    changed = [it for it in data["by_kind"] if (it["higher"] or it["lower"]) and it["measure"] != "ttc_at_warning_s"]
    changed.sort(key=lambda it: verdict(it) not in ("higher", "lower"))
    measured |= {f"{it['kind']}: {MEASURES[it['measure']].label}": it for it in changed[:MOST_PARAMETERS]}
    figure = Figure((WIDTH, 0.5 + 0.52 * len(measured)), layout="constrained")
    for axes, (name, it) in zip(figure.subplots(len(measured), squeeze=False).flat, measured.items(), strict=True):
        colour = BLUE if verdict(it) in ("higher", "lower") else GREY
        ends = [it["difference"] if it[end] is None else it[end] for end in ("low", "high")]
        reach = 1.15 * max(map(abs, ends)) or 1
        axes.axvline(0, color=MUTED, linewidth=0.8)
        axes.plot(ends, [0, 0], color=colour, linewidth=2)
        axes.plot(it["difference"], 0, "o", color=colour)
        axes.set_yticks([0], [name])
        axes.set_xlim(-reach, reach)
        axes.xaxis.set_major_locator(MaxNLocator(6, symmetric=True))
        axes.spines["left"].set_visible(False)
    figure.supxlabel("B minus A, with 95% intervals. Grey where the interval holds 0.", fontsize=9)
    return figure
