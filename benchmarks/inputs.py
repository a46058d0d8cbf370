"""Inputs that nothing was tuned to, for timing each command and each call."""

import json
import re
from pathlib import Path

import numpy as np

DENSE = [
    {"every": "250ms", "do": "traffic.overtake"},
    {"every": "1s", "do": "driver.look", "for": "400ms"},
    {"every": "700ms", "call": "trigger_steering_vibration", "with": {"level": "low", "duration_ms": 300}},
]


def write_inputs(folder: Path, times: float) -> None:
    """The scenarios dense.json, trace.json, drives.json and cases.xosc, at `times` their usual size."""
    folder.mkdir()
    (folder / "dense.json").write_text(json.dumps({"duration": f"{20 * times}min", "timeline": DENSE}))
    t_s = np.arange(0, 8640 * times, 0.1)
    log = np.column_stack((t_s, 20 + 8 * np.sin(t_s / 40)))
    np.savetxt(folder / "log.csv", log, "%.2f", ",", header="t,v", comments="")
    trace = {"file": "log.csv", "time": "t", "speed": "v", "unit": "m/s"}
    (folder / "trace.json").write_text(json.dumps({"setup": {"lead": {"trace": trace}}}))
    trips = np.column_stack((np.arange(len(t_s)) // 432, log, 30 + 10 * np.sin(t_s / 13)))
    np.savetxt(folder / "drives.csv", trips, "%.2f", ",", header="trip,t,speed_mps,gap_m", comments="")
    drives = {"file": "drives.csv", "time": "t", "drives": "trip", "signals": {"speed_kph": 3, "gap_m": 4}}
    (folder / "drives.json").write_text(json.dumps({"log": drives}))
    page = (Path(__file__).parents[1] / "docs" / "openscenario.md").read_text(encoding="utf-8")
    scenario, variation = re.findall(r"```xml\n(.*?)```", page, re.DOTALL)
    (folder / "standing.xosc").write_text(scenario)
    (folder / "cases.xosc").write_text(variation.replace('stepWidth="30"', f'stepWidth="{1.2 / times}"'))


def policy(observation: object) -> None:
    """The cheapest of Python policies, so that the time is the product's."""
