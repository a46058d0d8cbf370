"""Reports: the stretches of samples in which a Context tool says that its hazard is there.

They are read from the tool's state and not from its animation, so a trigger rule cannot change them.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from sim.analysis.trigger_timing.blocks import NEVER_MS
from sim.conditions import Column
from sim.conditions.arrow import integers, to_codes
from sim.tools import Registry
from sim.world import QUANTITIES
from sim.world.sensing.catalogue import SENSORS, Channel


class Indicator(NamedTuple):
    """The field by which a tool reports its hazard."""

    column: Column
    silent: list[float]
    """The codes that report nothing."""


def calm_codes(registry: Registry, tool: str, channel: Channel) -> dict[str, float]:
    """What a channel's columns hold, as a condition reads them, with no hazard. The graded column comes first."""
    codes: dict[str, float] = {}
    if graded := registry.columns.get(f"{tool}.{channel.graded}"):
        codes[graded.name] = len(channel.thresholds) if channel.thresholds[0] > channel.thresholds[-1] else 0
    field = registry.columns.get(f"{tool}.{channel.field}")
    if field and channel.calm is not None and (not field.choices or channel.calm in field.choices):
        codes[field.name] = len(channel.calm) if isinstance(channel.calm, list) else field.code(channel.calm)
    return codes


def indicators(registry: Registry) -> dict[str, Indicator]:
    """Of the tools that have a hazard, and whose schema still has the field that reports it."""
    found = {}
    for tool, sensor in SENSORS.items():
        channel = sensor.channels[0]
        name = f"{tool}.{channel.graded or channel.field}"
        if sensor.hazard and name in (calm := calm_codes(registry, tool, channel)):
            column, silent = registry.columns[name], [calm[name]]
            if channel.blind in column.choices and channel.blind not in QUANTITIES[channel.quantity].choices:
                silent.append(column.code(channel.blind))
            found[tool] = Indicator(column, silent)
    return found


def find_reports(context: Iterable[pa.Table], of_tools: dict[str, Indicator]) -> pl.DataFrame:
    """`episode`, `tool`, `start_ms` and `stop_ms`, which is NEVER_MS for a report that lasts to the episode's end."""
    edges = [np.empty((4, 0), np.int64)]
    latest, latest_episode = np.zeros((len(of_tools), 1), np.bool_), -1
    for piece in context:
        episodes, t_ms = integers(piece["episode"]), integers(piece["t_ms"])
        reporting = np.array([_reporting(it, piece) for it in of_tools.values()], np.bool_).reshape(-1, len(t_ms))
        before = np.hstack((latest, reporting[:, :-1])) & (np.diff(episodes, prepend=latest_episode) == 0)
        tools, rows = np.divmod(np.flatnonzero(reporting != before), len(t_ms))
        edges.append(np.array([episodes[rows], tools, t_ms[rows], reporting[tools, rows]]))
        latest, latest_episode = reporting[:, -1:], episodes[-1]
    return (
        pl.DataFrame(dict(zip(("episode", "tool", "start_ms", "begins"), np.hstack(edges), strict=True)))
        .with_columns(stop_ms=pl.col("start_ms").shift(-1, fill_value=NEVER_MS).over("episode", "tool"))
        .filter(pl.col("begins") == 1)
        .select("episode", pl.lit(pl.Series("tool", list(of_tools), pl.String)).gather("tool"), "start_ms", "stop_ms")
    )


def _reporting(indicator: Indicator, piece: pa.Table) -> NDArray[np.bool_]:
    codes = to_codes(indicator.column, piece[indicator.column.name])
    return ~np.isnan(codes) & ~np.isin(codes, indicator.silent)
