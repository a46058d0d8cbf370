"""The scenario's steps and the crashes in a window."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from sim.analysis.timeline.window import Window
from sim.conditions.arrow import integers, listed, rows_with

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
        rows = rows_with(batch, "name", ("step", CRASH))
        bins = window.bins(integers(rows["t_ms"])).tolist()
        for at, name, text in zip(bins, listed(rows["name"]), listed(rows["detail"]), strict=True):
            label = _crash_label(text) if name == CRASH else _step_label(text)
            found = crashes if name == CRASH else steps[label]
            found.count += 1
            found.labels.setdefault(at, label)
    return steps, crashes


@lru_cache(maxsize=1024)
def _step_label(text: str) -> str:
    """Its id or, if the scenario gave it none, what it does."""
    detail = json.loads(text)
    name = str(detail.get("id", "step"))
    effect = detail.get("do") or detail.get("pin") or detail.get("call")
    return str(effect) if effect and re.fullmatch(r"step_\d+", name) else name


def _crash_label(text: str) -> str:
    impact_kph = json.loads(text).get("impact_kph")
    return f"{CRASH} at {impact_kph:.0f} km/h" if isinstance(impact_kph, int | float) else CRASH
