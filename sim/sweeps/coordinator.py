"""The call behind `sim sweep`: it checks the inputs, hands out chunks, and commits what comes back."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sim.engine import make_plan
from sim.engine.plan import ScenarioSource
from sim.recording import Recording
from sim.recording.folder import claim
from sim.sweeps.chunks import cut
from sim.sweeps.staging import stage


def sweep(
    scenarios: ScenarioSource | Sequence[ScenarioSource],
    episodes: int,
    out: str | Path,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Recording:
    """Simulate `episodes` replicates of each scenario, and record them all to `out`."""
    plan = make_plan([scenarios] if isinstance(scenarios, str | Path | Mapping) else scenarios, **options)
    with claim(Path(out), plan.manifest(sweep={"episodes": episodes}), overwrite=overwrite) as folder:
        for chunk in cut(plan, episodes):
            staged = stage(plan, chunk, folder.staging)
            folder.commit(staged.parts, staged.folder)
        folder.complete()
    return Recording(out)
