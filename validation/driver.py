"""The driver against studies of people. Each check draws its panel and gives its rows."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sim.analysis.figures import BLUE, INK, PALE_BLUE
from validation.comparison import Basis, Comparison
from validation.runs import curves, first_events, hazards, simulated

# Assumed.
WAKES_AT_H, SESSION_H = 7, 1.5


def _at(hour: float, **driver: Any) -> dict[str, Any]:
    """The start and the driver of a scenario that begins at that hour, counted from the midnight before waking."""
    start = pd.Timestamp("2026-02-04") + pd.Timedelta(hours=hour)
    return {
        "start": start.isoformat(),
        "setup": {"driver": {"awake": f"{round((hour - WAKES_AT_H) * 60)}min", **driver}},
    }


def _beside(axes: Axes, labels: list[str], rows: list[Comparison]) -> None:
    """Ours, and the published figure with the range that counts as met."""
    places, published = np.arange(len(rows)), np.array([row.published for row in rows])
    margins = abs(np.array([row.bounds for row in rows]).T - published)
    axes.errorbar(places - 0.08, published, margins, fmt="s", color=INK, mfc="white", capsize=3, label="published")
    axes.plot(places + 0.08, [row.ours for row in rows], "o", color=BLUE, label="ours")
    axes.set(xticks=places, xticklabels=labels, xlim=(-0.5, len(rows) - 0.5))


def evening_sleepiness(axes: Axes, data: Path) -> list[Comparison]:
    """The data times only a session's start. Its first rating is held against that, and all six against its middle."""
    sessions = pd.read_csv(data / "kss_sleepybrain" / "kss_sessions.csv")
    starts_h = pd.to_timedelta(sessions.session_start_clock) / pd.Timedelta(hours=1)
    rows: list[Comparison] = []
    labels = []
    for which, columns, later_h in (("first rating", "kss_q0", 0), ("all ratings", "kss_q", SESSION_H / 2)):
        for restricted, slept_h in enumerate((8, 3)):
            ratings = sessions[sessions.sleep_restricted == restricted].filter(like=columns).dropna(how="all")
            scenarios = [{"duration": "1s", **_at(it + later_h, slept=f"{slept_h}h")} for it in starts_h[ratings.index]]
            ours, rated = float(np.mean([kss[0] for kss in curves(scenarios, "kss")])), float(np.nanmean(ratings))
            places = len(rows) + np.linspace(-0.42, -0.22, len(ratings))
            axes.plot(places, ratings.mean(axis=1), ".", color=PALE_BLUE, markersize=3)
            what = f"Evening KSS after {slept_h} h of sleep, {which}"
            rows.append(Comparison(what, ours, rated, "Sleepy Brain data", Basis.INDEPENDENT, (rated - 1, rated + 1)))
            labels.append(f"slept {slept_h} h,\n{which}")
    _beside(axes, labels, rows)
    axes.set(title="Evening sleepiness (a dot a real session)", ylabel="KSS", ylim=(0.8, 9.2))
    return rows


def line_crossings(axes: Axes) -> list[Comparison]:
    """The study's design: drives of 2, 4 and 8 hours that end at 05:00, of which the last hour counts."""

    def per_hour(hour: int, driven_h: int, replicates: int) -> float:
        scenario = {"name": f"crossings {hour} {driven_h}", "duration": "1h", **_at(hour, driven=f"{driven_h}h")}
        with simulated([scenario], replicates) as recording:
            return len(hazards(recording, "lane_departure")) / replicates

    evening, two, four, eight = (per_hour(*it, 60) for it in ((21, 0), (28, 1), (28, 3), (28, 7)))
    rows = [
        Comparison(f"Line crossings, {what}", ratio, published, "Sagaspe et al. 2008", Basis.INDEPENDENT, interval, 1)
        for what, ratio, published, interval in (
            ("4 h of night driving over 2 h", four / two, 2.6, (1.1, 6.0)),
            ("8 h of night driving over 2 h", eight / two, 4.0, (1.7, 9.4)),
            ("2 h of night driving over 1 h at 21:00", two / evening, 6.0, (2.3, 15.5)),
        )
    ]
    _beside(axes, ["4 h / 2 h", "8 h / 2 h", "2 h / evening"], rows)
    axes.set(title="Line crossings at night", ylabel="ratio of rates", yscale="log")
    axes.set_yticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])
    return rows


def lane_keeping() -> list[Comparison]:
    published = {5: 0.25, 8: 0.36, 9: 0.47}
    holding = [{"every": "10s", "do": "driver.sleepiness", "with": {"kss": kss}} for kss in published]
    offsets = curves([{"duration": "3h", "timeline": [step]} for step in holding], "lane_offset_m")
    return [
        Comparison(f"SD of lane position at KSS {kss}, m", offset.std(), sd_m, "unconfirmed", Basis.FITTED)
        for (kss, sd_m), offset in zip(published.items(), offsets, strict=True)
    ]


def signs_of_sleepiness() -> list[Comparison]:
    """Drivers from the population, each read after 8 minutes. Half are at KSS 3 or 6, and half at 8 or 8.5."""
    drives = [
        {"duration": "8min", "setup": {"driver": {"kss": kss}, "lane": {"assist": True}}} for kss in (3, 6, 8, 8.5)
    ]
    with simulated(drives, 100) as recording:
        said = recording.frame("context", ["get_driver_drowsiness_status.value"], from_ms=480_000).to_numpy().ravel()
    is_sleepy = np.arange(len(said)) >= len(said) / 2
    right = float((said == is_sleepy).mean())
    return [
        Comparison(
            "Share of drivers whom the drowsiness sensor gets right", right, 0.82, "eyelid detectors", Basis.FITTED
        ),
    ]


def reaction_times(axes: Axes) -> list[Comparison]:
    """From the step that makes the danger to the foot on the brake."""
    braking = {"at": "2s", "do": "lead.brake"}
    warning = {"every": "500ms", "call": "trigger_voice_prompt", "with": {"message": "Careful", "level": "warning"}}
    stepping_out = {"at": "2s", "do": "pedestrian.cross", "with": {"aside_m": 1.4, "speed_kph": 1, "ahead_m": 90}}
    cases: dict[str, tuple[float, dict[str, Any]]] = {
        "expected": (0.7, {"setup": {"lead": {}}, "timeline": [warning, braking]}),
        "to brake lights": (1.25, {"setup": {"lead": {}}, "timeline": [braking]}),
        "surprised": (1.5, {"timeline": [stepping_out]}),
    }
    rows = []
    for place, (case, (published_s, scenario)) in enumerate(cases.items()):
        with simulated([{"name": case, "duration": "6s", "tick": "10ms", **scenario}], 300, steady=True) as recording:
            taken_s = first_events(recording, "driver.brakes").t_ms / 1000 - 2
        axes.plot(place + np.linspace(0.18, 0.35, len(taken_s)), taken_s, ".", color=PALE_BLUE, markersize=2)
        rows.append(
            Comparison(f"Mean brake reaction, {case}, s", taken_s.mean(), published_s, "Green 2000", Basis.FITTED)
        )
    _beside(axes, list(cases), rows)
    axes.set(title="Brake reaction (a dot a run of ours)", ylabel="s", ylim=(0, None))
    return rows


def glance_lengths(axes: Axes) -> list[Comparison]:
    mu, sigma, source = -0.19, 0.50, "Morando et al. 2019"
    with simulated(
        [{"duration": "2h", "tick": "20ms", "setup": {"driver": {"glance_every": "4s"}}}], steady=True
    ) as recording:
        glances = hazards(recording, "eyes_off_road").dropna()
    lengths_s: pd.Series = (glances.end_ms - glances.t_ms) / 1000
    grid_s = np.linspace(0.05, 3, 200)
    density = np.exp(-((np.log(grid_s) - mu) ** 2) / (2 * sigma**2)) / (grid_s * sigma * np.sqrt(2 * np.pi))
    axes.hist(lengths_s, np.arange(0.01, 3.1, 0.1).tolist(), density=True, color=PALE_BLUE, label="ours")
    axes.plot(grid_s, density, "--", color=INK, label="published")
    axes.set(title="Glances off the road", xlabel="s", ylabel="density")
    return [
        Comparison("Median glance at a side task, s", float(lengths_s.median()), np.exp(mu), source, Basis.INPUT),
        Comparison(
            "95th percentile of glances, s",
            float(lengths_s.quantile(0.95)),
            np.exp(mu + 1.645 * sigma),
            source,
            Basis.INPUT,
        ),
    ]
