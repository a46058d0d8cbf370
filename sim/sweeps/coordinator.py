"""The call behind `sim sweep`: it checks the inputs, hands out chunks, and commits what comes back."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from numbers import Integral
from pathlib import Path
from typing import Any

from sim.drive import Progress
from sim.engine import Plan, make_plan
from sim.engine.plan import ScenarioSource
from sim.errors import InputError
from sim.recording import Recording
from sim.recording.folder import Folder, claim
from sim.recording.format import part_path
from sim.sweeps.chunks import Chunk, cut
from sim.sweeps.cluster import connect, on_cluster
from sim.sweeps.inputs import refuse_changes, refuse_other_results, sweep_manifest
from sim.sweeps.local import on_this_machine, usable_cores
from sim.sweeps.staging import Job, Staged

MOST_EPISODES = 1_000_000
MOST_WORKERS = 1024

_log = logging.getLogger("sim")


def sweep(
    scenarios: ScenarioSource | Iterable[ScenarioSource],
    episodes: int,
    out: str | Path,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Recording:
    """Simulate `episodes` replicates of each scenario, and record them all to `out`.

    The work is shared among `workers` processes, one for each core by default, or given to the Dask cluster at
    `scheduler`. `resume` finishes a sweep that was stopped. The other options are those of `sim.run`: seed, duration,
    settings, policy, language, tools and decide_every.

    Raises InputError before anything is written. An episode that fails raises nothing: its outcome is "error".
    """
    if resume and overwrite:
        raise InputError("--resume keeps what is there and --overwrite replaces it; give one or the other")
    if workers is not None:
        workers = _count(workers, "workers", MOST_WORKERS)
        if scheduler is not None:
            raise InputError("a cluster has its own workers; give --workers or --scheduler, not both")
    plan = make_plan([scenarios] if isinstance(scenarios, str | Path | Mapping) else list(scenarios), **options)
    _check_scenarios(plan)
    episodes = _count(episodes, "episodes", MOST_EPISODES)
    if (total := episodes * len(plan.scenarios)) > MOST_EPISODES:
        raise InputError(f"that makes {total:,} in all, and the limit is {MOST_EPISODES:,}", field="episodes")
    manifest, chunks, job = sweep_manifest(plan, episodes), cut(plan, episodes), Job.of(plan)

    with claim(Path(out), manifest, overwrite=overwrite, resume=resume) as folder, ExitStack() as stack:
        if folder.manifest is not manifest:
            refuse_changes(folder.manifest, manifest, folder.path)
            refuse_other_results(Recording(folder.path), job, folder.staging)
            folder.remove_unnamed_parts()
        named = set(folder.manifest["parts"])
        if chunks := [chunk for chunk in chunks if part_path("episodes", chunk.parts[0]) not in named]:
            staging = folder.staging.absolute()
            if scheduler is None:
                results = on_this_machine(job, chunks, staging, workers or _default_workers(job))
            else:
                results = on_cluster(job, chunks, staging, stack.enter_context(connect(scheduler)))
            _commit(folder, chunks, stack.enter_context(closing(results)), progress)
        if not folder.manifest["complete"]:
            folder.complete()
    return Recording(out)


def _default_workers(job: Job) -> int:
    if job.imports_policy:
        _log.warning("The policy holds something that cannot be pickled, so the sweep runs in this process alone.")
        return 1
    return usable_cores()


def _commit(folder: Folder, chunks: Sequence[Chunk], results: Iterable[Staged], progress: Progress | None) -> None:
    """In order, so that a recording which is cut off has no gap in its episodes."""
    done, total = chunks[0].episodes.start, chunks[-1].episodes.stop
    try:
        if progress:
            progress(done, total)
        for chunk, staged in zip(chunks, results, strict=True):
            folder.commit(staged.parts, staged.folder)
            done = chunk.episodes.stop
            if progress:
                progress(done, total)
    except BaseException as error:
        if done:
            error.add_note(
                f"{done:,} of {total:,} episodes are recorded in {folder.path}. "
                "To finish the sweep, give the same inputs with --resume (and without --overwrite)."
            )
        raise


def _count(value: Any, field: str, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"expected a whole number from 1 to {most:,}, got {value!r}", field=field)
    return int(value)


def _check_scenarios(plan: Plan) -> None:
    if not plan.scenarios:
        raise InputError("expected at least one scenario")
    names: set[str] = set()
    for scenario in plan.scenarios:
        if scenario.name in names:
            problem = f"two scenarios are named {scenario.name!r}; give each a name of its own"
            raise InputError(problem, scenario.document.path, field="name")
        names.add(scenario.name)
        scenario.check_ranges()
