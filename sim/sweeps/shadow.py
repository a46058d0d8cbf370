"""The call behind `sim shadow`: another policy's calls on a recording's Context, as a new recording."""

import shutil
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, sqrt
from pathlib import Path
from typing import Any
from uuid import uuid4

from sim.drive import Progress
from sim.engine import Plan, make_plan
from sim.engine.recorder import folder_for
from sim.engine.shadow import ShadowEpisode
from sim.errors import EpisodeError, InputError
from sim.policy import RulePolicy
from sim.recording import Recording, load
from sim.recording.folder import claim
from sim.recording.format import FORMAT_VERSION, TABLES, Manifest, part_path, truth_columns
from sim.recording.reader import episode_of, first_ms_of
from sim.recording.writer import Part
from sim.runtime.garbage import collecting_only_new_garbage
from sim.runtime.randomness import stream_key
from sim.sweeps.chunks import MOST_CHUNKS, Job
from sim.sweeps.pools import check_workers, open_pool

REWRITTEN = ("actions", "animations", "events", "episodes")
"""The other tables are copied as they are."""
OPTIONS = ("settings", "language", "decide_every", "timers")
FEWEST_FOR_WORKERS = 500
"""Under a rule file, fewer episodes are done before other processes would have started."""


def shadow(
    recording: Recording | Path | str,
    policy: Any = "default",
    out: str | Path | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Recording:
    """Record to `out` what `policy` would have called on a recording's Context. Its calls change nothing.

    The options are settings (the policy's), language, decide_every and timers, as for `sim.run`.
    Raises InputError, or EpisodeError if the policy fails, and then leaves `out` as it was.
    """
    source = load(recording)
    check_workers(workers, scheduler)
    _check(source, out, options)
    plan = make_plan([], policy=policy, tools=source.registry, **options)
    job, count = Job.of(plan), source.row_count("episodes")
    if isinstance(plan.policy, RulePolicy) and count < FEWEST_FOR_WORKERS and not (workers or scheduler):
        workers = 1
    chunk_count = min(ceil(sqrt(count) / 2), MOST_CHUNKS)
    chunks = list(enumerate(pairwise(count * at // chunk_count for at in range(chunk_count + 1))))
    name = f"{source.path.resolve().name}-shadow"
    with folder_for(name, out) as path, claim(path, _manifest(source, plan), overwrite=overwrite) as folder:
        work = _Shadowing(job, source.path.absolute(), folder.staging.absolute())
        with open_pool(work, workers, scheduler, job.imports_policy) as pool:
            for (number, (_, done)), staged in zip(chunks, pool(chunks), strict=True):
                for table in TABLES:
                    (folder.staging / table).mkdir(exist_ok=True)
                    (staged / part_path(table, number)).replace(folder.staging / part_path(table, number))
                if progress:
                    progress(done, count)
        folder.commit(range(_copy_tables(source, folder.staging, len(chunks))))
        folder.complete()
    return Recording(path)


def _check(source: Recording, out: str | Path | None, options: dict[str, Any]) -> None:
    if not source.complete:
        raise InputError("the recording is incomplete: its run was stopped, or is still going", source.path)
    if out is not None and Path(out).resolve() == source.path.resolve():
        raise InputError("this is the recording to be shadowed; choose another folder", out)
    if wrong := [
        *(options.keys() - OPTIONS),
        *(it for it in options.get("settings") or () if not it.startswith("policy.")),
    ]:
        raise InputError("a shadow takes the drive as it was recorded, so only the policy can be set", field=wrong[0])


def _manifest(source: Recording, plan: Plan) -> Manifest:
    kept = {key: value for key, value in source.manifest.items() if key != "sweep"}
    own = {
        key: value
        for key, value in plan.manifest().items()
        if key in ("policy", "timers", "sensors", "parts", "complete")
    }
    driven_by = source.manifest.get("policy", {}).get("name")
    shadow_of = source.manifest.get("shadow_of") or {"recording": source.path.resolve().name, "policy": driven_by}
    first = {"first_ms": first_ms_of(source)} if "imported_from" in kept else {}
    return kept | own | first | {"format_version": FORMAT_VERSION, "shadow_of": shadow_of}


def _part(recording: Recording, folder: Path, number: int) -> Part:
    return Part(folder, number, list(recording.registry.columns.values()), truth_columns(recording.manifest))


def _copy_tables(source: Recording, staging: Path, staged: int) -> int:
    """Put the source's parts in place of the `staged` empty ones, and return how many parts that makes."""
    for table in (it for it in TABLES if it not in REWRITTEN):
        for number, part in enumerate(source.parts(table)):
            if number == staged:
                _part(source, staging, number).close()
                staged += 1
            with part.source():
                pass  # which refuses a part that has been replaced
            shutil.copyfile(part.path, staging / part_path(table, number))
    return staged


@dataclass
class _Shadowing:
    """What every worker is sent. It writes a run of episodes as one part, in a folder of its own."""

    job: Job
    source: Path
    staging: Path

    @collecting_only_new_garbage()
    def __call__(self, chunk: tuple[int, tuple[int, int]]) -> Path:
        folder = self._stage(*chunk)
        return self._stage(*chunk) if self.job.snapshot and not self.job.snapshot.is_sound() else folder

    def _stage(self, number: int, episodes: tuple[int, int]) -> Path:
        (folder := self.staging / uuid4().hex).mkdir()
        recording, plan, snapshot = Recording(self.source), self.job.plan, self.job.snapshot
        part = _part(recording, folder, number)
        for episode in range(*episodes):
            part.episodes.append(row := episode_of(recording, episode))
            key = stream_key(row.seed or 0, row.scenario, row.replicate or 0, "policy")
            with snapshot.copy(key) if snapshot else nullcontext(plan.policy) as policy:
                try:
                    part.add_rows(episode, ShadowEpisode(replace(plan, policy=policy), recording, row).play())
                except EpisodeError as error:
                    raise EpisodeError(f"in episode {episode}, {error}") from error
        part.close()
        return folder
