"""Many hours of ordinary traffic under the default policy, beside what field studies counted."""

from collections import Counter
from itertools import cycle
from math import inf
from typing import Any

import numpy as np

from sim.animation.journal import CallRecord, EventRecord, Rows
from sim.engine import Episode, Recorder, make_plan
from sim.tools.samples import Samples
from sim.world.road.weather import GRAVITY_MPS2
from validation.comparison import Basis, Comparison
from validation.runs import ONE_WARNING_MS, is_collision_warning

MILE_KM = 1.609344
NEAR_CRASH_MPS2, ONE_NEAR_CRASH_MS = 0.5 * GRAVITY_MPS2, 10_000
"""Field studies take braking this hard for an evasive manoeuvre."""
LONG_GLANCE_MS, FACTOR = 3000, 3

# Assumed: half an hour for each driver, of whom half are on a motorway.
_MOTORWAY = {"road": {"lanes": 3}, "car": {"lane": 2}, "traffic": {"speed_kph": 100}}
_MAIN_ROAD = {"road": {"lanes": 2}, "signals": {"every_m": 2000}, "traffic": {"vehicles": 8, "speed_kph": 70}}
_CROWDED = {"road": {"lanes": 3}, "car": {"lane": 2}, "traffic": {"vehicles": 20, "speed_kph": 70, "within_m": 160}}
ROADS = {"motorway": _MOTORWAY, "main road": _MAIN_ROAD, "motorway again": _MOTORWAY, "crowded": _CROWDED}
_NEEDED = ("gaze", "speed_kph", "accel_mps2", "lane", "over_line", "crashed")


class _Counts:
    """Is shown one episode block by block, and adds to `totals`."""

    animated = ()

    def __init__(self, totals: Counter[str], cell_of: dict[str, int]) -> None:
        self._totals, self._cells = totals, [cell_of[f"truth.{name}"] for name in _NEEDED]
        self._blocks: list[Any] = []
        self._warnings_ms: list[int] = []

    def take(self, samples: Samples, rows: range, journal: Rows) -> None:
        self._blocks.append(samples.values[self._cells, rows.start : rows.stop])
        for _, row in journal.others:
            self._totals["crashes"] += isinstance(row, EventRecord) and row.name == "crash"
            if isinstance(row, CallRecord) and is_collision_warning(row.tool, row.cause):
                self._warnings_ms.append(row.t_ms)

    def add_up(self, tick_ms: int) -> None:
        gaze, speed_kph, accel_mps2, lane, over_line, crashed = np.concatenate(self._blocks, axis=1)
        edges = np.flatnonzero(np.diff((gaze != 0) & (speed_kph > 0), prepend=False, append=False))
        hard_ms = np.flatnonzero((accel_mps2 < -NEAR_CRASH_MPS2) & (crashed == 0)) * tick_ms
        self._totals.update(
            ticks=int((speed_kph > 0).sum()),
            on_road=int(((gaze == 0) & (speed_kph > 0)).sum()),
            m=round(speed_kph.sum() * tick_ms / 3600),
            long_glances=int((np.diff(edges)[::2] * tick_ms >= LONG_GLANCE_MS).sum()),
            lane_changes=int(np.count_nonzero(np.diff(lane))),
            departures=int((np.diff(over_line) > 0).sum()),
            warnings=_bursts(self._warnings_ms, ONE_WARNING_MS),
            near_crashes=_bursts(hard_ms, ONE_NEAR_CRASH_MS),
        )


def _bursts(times_ms: Any, apart_ms: int) -> int:
    return int((np.diff(times_ms, prepend=-inf) > apart_ms).sum())


def count(hours: int) -> Counter[str]:
    plan = make_plan([{"name": name, "duration": "30min", "setup": setup} for name, setup in ROADS.items()])
    totals = Counter[str]()
    for replicate, scenario in zip(range(2 * hours), cycle(plan.scenarios)):
        recorder = Recorder(plan, None, needed=[f"truth.{name}" for name in _NEEDED])
        counts = _Counts(totals, recorder.layout.cell_of)
        episode = Episode(plan, scenario, recorder, replicate=replicate, observer=counts)
        episode.run()
        recorder.flush()
        counts.add_up(episode.script.tick_ms)
    return totals


def ordinary_traffic(hours: int) -> list[Comparison]:
    totals = count(hours)
    km, miles = totals["m"] / 1000, totals["m"] / 1000 / MILE_KM

    def row(what: str, counted: str, per: float, published: float, source: str, basis: Basis) -> Comparison:
        accepted = published / FACTOR, published * FACTOR
        return Comparison(
            f"{what} ({totals[counted]:,} in all)", totals[counted] / per, published, source, basis, accepted
        )

    on_road = 100 * totals["on_road"] / totals["ticks"]
    return [
        Comparison("Eyes on the road, % of the time", on_road, 80, "Morando et al. 2019", Basis.FITTED, decimals=0),
        row("Glances of 3 s or more, an hour", "long_glances", hours, 0.89, "Mulhall et al. 2023", Basis.FITTED),
        row(
            "Lane changes in 100 km",
            "lane_changes",
            km / 100,
            100 / 4.44,
            "Olsen, Lee and Wierwille",
            Basis.INDEPENDENT,
        ),
        row("Lane departures in 100 miles", "departures", miles / 100, 7.6, "IVBSS, with warnings", Basis.FITTED),
        row(
            "Collision warnings in 100 miles",
            "warnings",
            miles / 100,
            4,
            "DOT HS 812 611, young men",
            Basis.INDEPENDENT,
        ),
        row("Near-crashes in a million miles", "near_crashes", miles / 1e6, 77, "SHRP2", Basis.FITTED),
        row("Crashes in a million miles", "crashes", miles / 1e6, 44, "SHRP2", Basis.FITTED),
    ]
