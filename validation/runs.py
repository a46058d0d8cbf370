"""Running scenarios for a measurement."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from sim.engine import Episode, make_plan
from sim.engine.recorder import recording_to
from sim.recording import Recording

WARNINGS = ("trigger_hud_warning", "trigger_voice_prompt", "trigger_steering_vibration")
ONE_WARNING_MS = 3000


@contextmanager
def simulated(
    scenarios: Sequence[Mapping[str, Any]], replicates: int = 1, policy: str = "none", steady: bool = False
) -> Iterator[Recording]:
    """A temporary recording, in which episode `n` is a replicate of scenario `n // replicates`."""
    settings = {"setup.driver.steady": True} if steady else {}
    plan = make_plan(
        [{"name": f"case {number}", **it} for number, it in enumerate(scenarios)], policy=policy, settings=settings
    )
    with TemporaryDirectory() as folder:
        path = Path(folder, "recording")
        with recording_to(path, plan, overwrite=False) as (recorder, _):
            for number, (scenario, replicate) in enumerate(product(plan.scenarios, range(replicates))):
                Episode(plan, scenario, recorder, number, replicate).run()
        yield Recording(path)


def curves(scenarios: Sequence[Mapping[str, Any]], quantity: str) -> list[pd.Series]:
    """A true quantity by seconds, for each scenario, with the typical driver."""
    with simulated(scenarios, steady=True) as recording:
        truth = recording.frame("truth", ["episode", "t_ms", quantity])
    return [rows[quantity].set_axis(rows.t_ms / 1000) for _, rows in truth.groupby("episode")]


def first_events(recording: Recording, name: str, *details: str) -> pd.DataFrame:
    """By episode, the time and some details of the first event of that name."""
    events = recording.frame("events")
    events = events[events.name == name].drop_duplicates("episode").set_index("episode")
    return events[["t_ms"]].assign(**{key: [json.loads(it)[key] for it in events.detail] for key in details})


def hazards(recording: Recording, kind: str) -> pd.DataFrame:
    found = recording.frame("hazards")
    return found[found.kind == kind]


def is_collision_warning(tool: str, cause: str | None) -> bool:
    """By the names of the default policy's rules."""
    return tool in WARNINGS and str(cause).startswith("collision")


def collision_warnings(recording: Recording) -> int:
    """Calls count as one warning until 3 s pass without any."""
    calls = recording.frame("actions")
    calls = calls[list(map(is_collision_warning, calls.tool, calls.cause))]
    return int((calls.groupby("episode").t_ms.diff().fillna(inf) > ONE_WARNING_MS).sum())
