"""The pictures of a map and of a tuning, each drawn from its figures as `to_dict()` gives them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from sim.analysis.figures import BLUE, GREY, INK, PANEL, SEVERITY_COLOURS
from sim.files.durations import SECOND_MS, parse_duration

_, AMBER, RED, _ = SEVERITY_COLOURS
CONTOURS: dict[float, Any] = {0.1: "dotted", 0.5: "solid", 0.9: "dashed"}
LABEL_PT = np.array([15, 11])
"""The room that a point's number takes, across and up."""


def draw_map(found: Mapping[str, Any]) -> Figure:
    figure = Figure((7.2, 5.4), layout="constrained")
    axes, chances = figure.subplots(), np.array(found["probability"])
    x, y = _places(axes.xaxis, found["x"]), _places(axes.yaxis, found["y"])
    runs, failed = np.array(found["runs"]), np.array(found["failed"])
    colours = LinearSegmentedColormap.from_list("failure", [PANEL, AMBER, RED])
    mesh = axes.pcolormesh(x, y, chances, cmap=colours, vmin=0, vmax=1, shading="nearest")
    figure.colorbar(mesh, label="Probability of failure", format=PercentFormatter(1)).outline.set_visible(False)
    handles = []
    for level, dashes in CONTOURS.items():
        if chances.min() < level < chances.max() and min(chances.shape) > 1:
            axes.contour(x, y, chances, [level], colors=INK, linestyles=dashes, linewidths=1.2)
            handles.append(Line2D([], [], color=INK, linestyle=dashes, linewidth=1.2, label=f"{level:.0%}"))
    for cells, marker, label in (
        (failed > 0, "x", "An episode failed"),
        ((runs > 0) & (failed == 0), ".", "None failed"),
    ):
        rows, columns = np.nonzero(cells)
        handles += axes.plot(x[columns], y[rows], marker, color=INK, alpha=0.45, ms=3, mew=0.6, label=label)
    axes.set_title(f"{found['scenario']}: {found['failures']:,} of {found['episodes']:,} episodes failed", loc="left")
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    return figure


def _places(axis: Any, side: Mapping[str, Any]) -> NDArray[np.float64]:
    """Label an axis, and say where its cells lie."""
    values = side["values"]
    in_seconds = side["ordered"] and isinstance(values[0], str)
    axis.set_label_text(f"{side['name']} (s)" if in_seconds else side["name"])
    if not side["ordered"]:
        axis.set_ticks(range(len(values)), map(str, values))
        return np.arange(len(values), dtype=np.float64)
    return np.array([parse_duration(it) / SECOND_MS for it in values] if in_seconds else values, np.float64)


def draw_front(tuning: Mapping[str, Any]) -> Figure:
    """Two panels, since figures from different episodes must not be read against each other."""
    front, original = tuning["front"], tuning["original"]
    panels = {"first": f"All {len(tuning['candidates']):,} candidates, on the same episodes"}
    panels |= {"fresh": "The front, on fresh episodes"} if tuning["complete"] else {}
    figure = Figure((9, 4.2), layout="constrained")
    row = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    if len(front) < len(tuning["candidates"]):
        row[0].plot(*_points(tuning["candidates"]), ".", color=GREY, label="Off the front")
    for axes, (which, title) in zip(row, panels.items(), strict=True):
        points = _points(it[which] for it in front)
        axes.plot(*points, "o-", color=BLUE, ms=4, linewidth=0.8, label="The front")
        axes.plot(*_points([original[which]]), "D", color=RED, mfc="none", ms=9, label=f"As given: {tuning['policy']}")
        axes.set_title(title, loc="left", fontsize=9)
        axes.set_xlabel("Nuisance: interruptions an hour")
        axes.margins(0.12)
        axes.grid()
    row[0].set_ylabel("Harm: km/h of impact an episode")
    figure.legend(*row[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.draw_without_rendering()  # which settles where each point lies
    for axes, which in zip(row, panels, strict=True):
        _number(axes, _points(it[which] for it in front).T)
    return figure


def _number(axes: Axes, points: NDArray[np.float64]) -> None:
    """Each number stands above its point, or as far to the right as it takes to be clear, with a line to the point."""
    places = axes.transData.transform(points) * 72 / axes.figure.dpi
    taken = list(places)
    for number, (point, place) in enumerate(zip(points, places, strict=True), 1):
        offset = np.array([4, LABEL_PT[1] + 2])
        while (abs(place + offset - taken) < LABEL_PT).all(axis=1).any():
            offset[0] += 2
        taken.append(place + offset)
        line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.6, "shrinkA": 0, "patchA": None, "relpos": (0.5, 0)}
        label: dict[str, Any] = {"ha": "center", "va": "center", "color": BLUE, "arrowprops": line, "in_layout": False}
        axes.annotate(str(number), point, tuple(offset), textcoords="offset points", **label)


def _points(figures: Iterable[Mapping[str, float]]) -> NDArray[np.float64]:
    return np.array([(it["nuisance_per_h"], it["harm_kph"]) for it in figures], np.float64).reshape(-1, 2).T
