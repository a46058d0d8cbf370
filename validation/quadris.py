"""Real rear-end incidents, replayed as the motion of the lead. The data has no follower: ours is an assumption."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sim.analysis.figures import BLUE, INK
from sim.world.state import KPH
from validation.runs import WARNINGS, first_events, simulated

SLOWEST_FOLLOWER_KPH, HEADWAY_S, LOOKING_AWAY = 50, 1.5, "2s"
DURATION = "12s"
"""The incidents last up to 5 s. The lead then keeps its last speed, so that the outcome can play out."""
REPLICATES = 10
POLICIES = ("none", "default")


def lead_motion(incident: Any) -> pd.DataFrame:
    """The lead accelerates at a_2 for tau_2, then at a_1 for tau_1, and then holds v_c for tau_s."""
    gains_mps = np.cumsum([0, incident.a_2 * incident.tau_2, incident.a_1 * incident.tau_1, 0])
    times_s = np.cumsum([0, incident.tau_2, incident.tau_1, incident.tau_s])
    speeds_mps = np.maximum(incident.v_c - gains_mps[-1] + gains_mps, 0)
    return pd.DataFrame({"t": times_s, "v": speeds_mps}).round(4).drop_duplicates("t")


def _scenario(motion: pd.DataFrame, file: Path) -> dict[str, Any]:
    motion.to_csv(file, index=False)
    speed_kph = max(float(motion.v[0]) * KPH, SLOWEST_FOLLOWER_KPH)
    trace = {"file": str(file), "time": "t", "speed": "v", "unit": "m/s"}
    return {
        "duration": DURATION,
        "tick": "20ms",
        "setup": {
            "car": {"speed_kph": speed_kph, "cruise_kph": speed_kph},
            "driver": {"headway_s": HEADWAY_S},
            "lead": {"trace": trace, "gap_m": HEADWAY_S * speed_kph / KPH},
        },
        "timeline": [{"at": "0s", "do": "driver.look", "for": LOOKING_AWAY}],
    }


def replay(data: Path) -> pd.DataFrame:
    """One row for each run: its policy, weight, and the times of the first warning, braking and crash."""
    incidents = pd.read_csv(data / "quadris" / "incidents.csv")
    motions = [lead_motion(incident) for incident in incidents.itertuples()]
    incidents["slow_lead"] = [motion.v[0] * KPH < SLOWEST_FOLLOWER_KPH for motion in motions]
    runs = incidents.loc[incidents.index.repeat(REPLICATES), ["Id", "weight", "slow_lead"]].reset_index(drop=True)
    results = []
    with TemporaryDirectory() as folder:
        scenarios = [_scenario(motion, Path(folder, f"{number}.csv")) for number, motion in enumerate(motions)]
        for policy in POLICIES:
            with simulated(scenarios, REPLICATES, policy, steady=True) as recording:
                crashes, calls = first_events(recording, "crash", "impact_kph"), recording.frame("actions")
                braked_s = first_events(recording, "driver.brakes").t_ms / 1000
            warned_s = calls[calls.tool.isin(WARNINGS)].groupby("episode").t_ms.min() / 1000
            outcome = {"crash_s": crashes.t_ms / 1000, "impact_kph": crashes.impact_kph}
            results.append(runs.assign(policy=policy, warned_s=warned_s, braked_s=braked_s, **outcome))
    alone = results[0].crash_s
    return pd.concat(
        result.assign(lead_time_s=alone - result.warned_s, crash_alone=alone.notna()) for result in results
    )


def _weighted_quantile(runs: pd.DataFrame, column: str, share: float) -> float:
    known = runs.dropna(subset=column)
    return np.quantile(known[column], share, weights=known.weight, method="inverted_cdf") if len(known) else np.nan


def summary(runs: pd.DataFrame) -> pd.DataFrame:
    """Weighted figures for each policy: of all incidents, and by whether the lead begins slower than we do."""
    groups = {"All": runs, "Lead below 50 km/h": runs[runs.slow_lead], "Lead at our speed": runs[~runs.slow_lead]}
    rows = []
    for name, group in groups.items():
        for policy in POLICIES:
            own = group[group.policy == policy]
            doomed = own[own.crash_alone]
            low, median, high = (_weighted_quantile(doomed, "lead_time_s", share) for share in (0.1, 0.5, 0.9))
            rows.append(
                {
                    "Incidents": f"{name} ({own.Id.nunique()})",
                    "Policy": f"`{policy}`",
                    "Crashes": f"{np.average(own.crash_s.notna(), weights=own.weight):.1%}",
                    "Median impact": f"{_weighted_quantile(own, 'impact_kph', 0.5):.0f} km/h",
                    "Warned in time": f"{np.average(doomed.lead_time_s > 0, weights=doomed.weight):.0%}",
                    "Warning lead time": "no warning"
                    if np.isnan(median)
                    else f"{median:.1f} s ({low:.1f} to {high:.1f})",
                }
            )
    return pd.DataFrame(rows)


def draw(runs: pd.DataFrame, impacts: Axes, lead_times: Axes) -> None:
    for policy, colour, line in zip(POLICIES, (INK, BLUE), ("--", "-"), strict=True):
        own, speeds_kph = runs[runs.policy == policy], np.linspace(0, 80, 161)
        shares = [100 * np.average(own.impact_kph >= it, weights=own.weight) for it in speeds_kph]
        impacts.plot(speeds_kph, shares, line, color=colour, label=f"policy {policy}")
    impacts.set(title="Crashes at this speed or more", xlabel="Impact speed, km/h", ylabel="% of runs, weighted")
    impacts.set_ylim(0, 100)
    impacts.legend()

    warned = runs.dropna(subset="lead_time_s")
    parts = [warned[warned.crash_s.notna()], warned[warned.crash_s.isna()]]
    lead_times.hist(
        [part.lead_time_s for part in parts],
        np.arange(0, 6.01, 0.25).tolist(),
        weights=[100 * part.weight / warned.weight.sum() for part in parts],
        stacked=True,
        color=[BLUE, "white"],
        edgecolor=BLUE,
        label=["still crashes", "crash avoided"],
    )
    lead_times.set_title("Runs that crash with no policy, under the default policy")
    lead_times.set(xlabel="Seconds from the first warning to that crash", ylabel="% of those runs, weighted")
    lead_times.legend()
