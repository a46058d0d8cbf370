"""Our drivers behind the real leaders of NGSIM, beside the real followers. Half the events fit, and half judge."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sim.analysis.figures import BLUE, INK
from sim.world.state import KPH
from validation.comparison import Basis, Comparison
from validation.runs import collision_warnings, simulated

FILE = "ngsim/following.csv"
EVENTS, REPLICATES = 201, 10
SETTLING_S, MOVING_MPS = 5, 1
MEASURES = {
    "time gap": ("s", 0.10, (0, 5)),
    "speed change over 1 s": ("m/s", 0.06, (-3, 3)),
    "closing speed": ("m/s", 0.06, (-4, 4)),
}
"""The unit of each, the largest distance that is accepted, and the range to draw."""
MOST_WARNINGS_PER_H = 15


def _log(data: Path, **signals: str) -> dict[str, Any]:
    return {"file": str(data / FILE), "time": "t_s", "drives": "event", "signals": signals}


def driven(data: Path, real: pd.DataFrame) -> pd.DataFrame:
    """The same columns as the real file has, with drivers from our population as the followers."""
    scenarios = [
        {
            "parameters": {"drive": int(first.event)},
            "log": _log(data, lead_speed_kph="leader_mps"),
            "setup": {"car": {"speed_kph": first.follower_mps * KPH}, "lead": {"gap_m": first.gap_m}},
        }
        for first in real.drop_duplicates("event").to_records()
    ]
    with simulated(scenarios, REPLICATES) as recording:
        truth = recording.frame("truth", ["episode", "t_ms", "gap_m", "speed_kph", "lead_speed_kph"])
    speeds = {"follower_mps": truth.speed_kph / KPH, "leader_mps": truth.lead_speed_kph / KPH}
    return truth.assign(event=truth.episode, t_s=truth.t_ms / 1000, **speeds)


def measures(rows: pd.DataFrame) -> list[np.ndarray]:
    """In the order of MEASURES, each sorted. The rows are 0.1 s apart."""
    found = (
        (rows.gap_m / rows.follower_mps).where(rows.follower_mps > MOVING_MPS),
        rows.groupby("event").follower_mps.diff(10),
        rows.follower_mps - rows.leader_mps,
    )
    return [np.sort(it[rows.t_s >= SETTLING_S].dropna()) for it in found]


def distance(one: np.ndarray, other: np.ndarray) -> float:
    """Kolmogorov and Smirnov's, between two sorted samples."""
    both = np.concatenate((one, other))
    shares = [np.searchsorted(it, both, side="right") / len(it) for it in (one, other)]
    return float(abs(shares[0] - shares[1]).max())


def distributions(panels: list[Axes], data: Path) -> list[Comparison]:
    real, rows = pd.read_csv(data / FILE), []
    held_out = real[real.groupby("event").ngroup() % 2 == 1]
    for axes, (name, (unit, limit, span)), theirs, ours in zip(
        panels, MEASURES.items(), measures(held_out), measures(driven(data, held_out)), strict=True
    ):
        for sample, line, colour, label in ((theirs, "--", INK, "real"), (ours, "-", BLUE, "ours")):
            axes.plot(sample, np.linspace(0, 1, len(sample)), line, color=colour, label=label)
        axes.set(title=name.capitalize(), xlabel=unit, ylabel="share below", xlim=span)
        what = f"Kolmogorov-Smirnov distance, {name}"
        rows.append(Comparison(what, distance(theirs, ours), 0, "NGSIM", Basis.HELD_OUT, (0, limit), 3))
    return rows


def warnings_per_hour(data: Path) -> Comparison:
    """With both cars as logged. No event has a crash."""
    log = _log(data, speed_kph="follower_mps", lead_speed_kph="leader_mps", gap_m="gap_m")
    with simulated([{"log": log}], EVENTS * REPLICATES, "default") as recording:
        per_h = collision_warnings(recording) / (recording.frame("episodes").duration_ms.sum() / 3_600_000)
    what = "Collision warnings an hour, both cars as logged"
    return Comparison(what, per_h, 0, "NGSIM", Basis.FITTED, (0, MOST_WARNINGS_PER_H), 1)
