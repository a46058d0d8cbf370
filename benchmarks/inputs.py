"""Inputs that nothing was tuned to, for timing each command and each call."""

import json
from pathlib import Path

import numpy as np

DENSE = [
    {"every": "250ms", "do": "traffic.overtake"},
    {"every": "1s", "do": "driver.look", "for": "400ms"},
    {"every": "700ms", "call": "trigger_steering_vibration", "with": {"level": "low", "duration_ms": 300}},
]


def write_inputs(folder: Path, times: float) -> None:
    """The scenarios dense.json and trace.json, at `times` their usual length."""
    folder.mkdir()
    (folder / "dense.json").write_text(json.dumps({"duration": f"{20 * times}min", "timeline": DENSE}))
    t_s = np.arange(0, 8640 * times, 0.1)
    log = np.column_stack((t_s, 20 + 8 * np.sin(t_s / 40)))
    np.savetxt(folder / "log.csv", log, "%.2f", ",", header="t,v", comments="")
    trace = {"file": "log.csv", "time": "t", "speed": "v", "unit": "m/s"}
    (folder / "trace.json").write_text(json.dumps({"setup": {"lead": {"trace": trace}}}))


def policy(observation: object) -> None:
    """The cheapest of Python policies, so that the time is the product's."""
