"""The scenario's steps and the crashes in a window."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field

import pyarrow.compute as pc

from sim.analysis.timeline.window import Window

CRASH = "crash"


@dataclass
class Occurrences:
    """Of one step, or of crashes."""

    count: int = 0
    labels: dict[int, str] = field(default_factory=dict)
    """By bin."""


def read_steps(window: Window) -> tuple[dict[str, Occurrences], Occurrences]:
    """The steps by name, and the crashes."""
    steps: dict[str, Occurrences] = defaultdict(Occurrences)
    crashes = Occurrences()
    for batch in window.batches("events", ["name", "detail"]):
        rows = batch.filter(pc.or_(pc.equal(batch["name"], "step"), pc.equal(batch["name"], CRASH)))
        bins = window.bins(rows["t_ms"].to_numpy()).tolist()
        for at, name, text in zip(bins, rows["name"].to_pylist(), rows["detail"].to_pylist(), strict=True):
            detail = json.loads(text)
            label = _crash_label(detail) if name == CRASH else _step_label(detail)
            found = crashes if name == CRASH else steps[label]
            found.count += 1
            found.labels.setdefault(at, label)
    return steps, crashes


def _step_label(detail: dict[str, object]) -> str:
    """Its id or, if the scenario gave it none, what it does."""
    name = str(detail.get("id", "step"))
    effect = detail.get("do") or detail.get("pin") or detail.get("call")
    return str(effect) if effect and re.fullmatch(r"step_\d+", name) else name


def _crash_label(detail: dict[str, object]) -> str:
    impact_kph = detail.get("impact_kph")
    return f"{CRASH} at {impact_kph:.0f} km/h" if isinstance(impact_kph, int | float) else CRASH
