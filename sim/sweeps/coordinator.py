"""The call behind `sim sweep`: it checks the inputs, hands out chunks, commits what comes back, and sums it up."""

import hashlib
import json
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow.parquet as pq

import sim
from sim.analysis.expectations import judge_expectations, tally
from sim.analysis.summary import ending_notes, origin_notes, skipped_steps
from sim.drive import Progress
from sim.engine import Plan, make_plan
from sim.engine.plan import ScenarioSource, check_scenarios, listed_scenarios, trace_digests
from sim.errors import InputError
from sim.recording import Recording
from sim.recording.arrow import rows_with
from sim.recording.folder import Folder, claim
from sim.recording.format import Manifest, part_path
from sim.scenario.scenario import Scenario
from sim.sweeps.chunks import Chunk, Job, Staged, cut, stage
from sim.sweeps.pools import check_workers, checked_count, open_pool

MOST_EPISODES = 1_000_000
FEWEST_RERUNS, MOST_RERUNS, EPISODES_FOR_A_RERUN = 8, 64, 50


def sweep(
    scenarios: ScenarioSource | Iterable[ScenarioSource],
    episodes: int | None,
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

    With None for `episodes`, a scenario whose log holds several drives has an episode for each, and one with
    an OpenSCENARIO file has one for each case.

    The work is shared among `workers` processes, one for each core by default, or given to the Dask cluster at
    `scheduler`. `resume` finishes a sweep that was stopped. The other options are those of `sim.run`: seed, duration,
    settings, policy, language, tools and decide_every.

    Raises InputError before anything is written. An episode that fails raises nothing: its outcome is "error".
    """
    if resume and overwrite:
        raise InputError("--resume keeps what is there and --overwrite replaces it; give one or the other")
    check_workers(workers, scheduler)
    plan = make_plan(listed_scenarios(scenarios), **options)
    check_scenarios(plan)
    counts = [
        checked_count(_all_of(it) if episodes is None else episodes, "episodes", MOST_EPISODES) for it in plan.scenarios
    ]
    if (total := sum(counts)) > MOST_EPISODES:
        raise InputError(f"that makes {total:,} in all, and the limit is {MOST_EPISODES:,}", field="episodes")
    manifest, chunks, job = _sweep_manifest(plan, counts), cut(plan, counts), Job.of(plan)

    with claim(Path(out), manifest, overwrite=overwrite, resume=resume) as folder:
        if folder.manifest is not manifest:
            _refuse_changes(folder.manifest, manifest, folder.path)
            _refuse_other_results(Recording(folder.path), job, folder.staging)
            folder.remove_unnamed_parts()
        named = set(folder.manifest["parts"])
        if chunks := [chunk for chunk in chunks if part_path("episodes", chunk.parts[0]) not in named]:
            # A name that is never used again shows that the folder is shared, and shuts out an earlier sweep's tasks.
            (staging := folder.staging.absolute() / uuid4().hex).mkdir()
            with open_pool(partial(stage, job, staging=staging), workers, scheduler, job.imports_policy) as pool:
                _commit(folder, chunks, pool(chunks), progress)
        if not folder.manifest["complete"]:
            folder.complete()
    return Recording(out)


def _all_of(scenario: Scenario) -> int:
    if not (count := scenario.drives or scenario.cases):
        problem = "say how many, unless each scenario has a log of several `drives` or an OpenSCENARIO file"
        raise InputError(problem, field="--episodes")
    return count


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


def _sweep_manifest(plan: Plan, counts: list[int]) -> Manifest:
    """A manifest that keeps all the inputs, so that the sweep is never resumed with others."""
    # A parameter may choose among logs, so these are the traces of the whole ranges.
    traces = {
        scenario.name: sorted({it for script in scenario.check_ranges() for it in trace_digests(script).values()})
        for scenario in plan.scenarios
    }
    sweep = {
        "episodes": counts if len(set(counts)) > 1 else counts[0],
        "trace_sha256": traces,
        "product_sha256": _product_digest(),
    }
    return plan.manifest(sweep=sweep)


@cache
def _product_digest() -> str:
    """A clone's models can change while its version stays the same."""
    sources = sorted(Path(sim.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


def _refuse_changes(recorded: Manifest, given: Manifest, path: Path) -> None:
    if "sweep" not in recorded:
        raise InputError("this recording is not a sweep, so it cannot be resumed", path)
    if changes := list(_changes(recorded, json.loads(json.dumps(given)))):
        raise InputError(
            f"cannot resume, because these have changed: {'; '.join(changes)}. "
            "Give the inputs that it began with, or begin again with --overwrite",
            path,
        )


def _refuse_other_results(recording: Recording, job: Job, staging: Path) -> None:
    """A Python policy may read what no pickle holds, such as a file. So some committed episodes are run again."""
    if not job.snapshot:
        return
    committed, replicates = recording.row_count("episodes"), recording.manifest["sweep"]["episodes"]
    firsts = [0, *accumulate(np.broadcast_to(replicates, len(job.plan.scenarios)).tolist())]
    count = min(max(committed // EPISODES_FOR_A_RERUN, FEWEST_RERUNS), MOST_RERUNS, committed)
    for episode in np.linspace(0, committed - 1, count, dtype=int).tolist():
        scenario = bisect_right(firsts, episode) - 1
        replicate = episode - firsts[scenario]
        again = stage(
            job, Chunk(scenario, range(replicate, replicate + 1), range(episode, episode + 1), range(1)), staging
        )
        for table in ("actions", "episodes"):
            rows = pq.read_table(again.folder / part_path(table, 0))
            if rows.to_pylist() != recording.table(table, episode=episode).to_pylist():
                raise InputError(
                    f"cannot resume, because episode {episode} now comes out otherwise. Something that the policy "
                    "reads has changed, such as a file or an environment variable. "
                    "Restore it, or begin again with --overwrite",
                    recording.path,
                )


def _changes(old: Manifest, new: Manifest) -> Iterator[str]:
    before, now = _inputs(old), _inputs(new)
    for name, was in before.items():
        if now.get(name, was) != was:
            yield f"{name} (was {was}, is {now[name]})" if isinstance(was, int | str) else name


def _inputs(manifest: Manifest) -> dict[str, Any]:
    """Each input by the name that a user knows it by. One in a list is too long to be shown."""
    sweep, policy = manifest["sweep"], dict(manifest["policy"])
    inputs = {
        "the version of das-sim": manifest["product_version"],
        f"the source of das-sim {manifest['product_version']}": [sweep["product_sha256"]],
        "the seed": manifest["seed"],
        "the number of episodes": sweep["episodes"],
        "the tools": manifest["tools"],
        "the sensors": manifest.get("sensors", {}),
        "the models": manifest.get("models", []),
        "the list of scenarios": ", ".join(scenario["name"] for scenario in manifest["scenarios"]),
        "--decide-every": f"{policy.pop('decide_every_ms')}ms",
        "the policy": policy["name"],
        f"the source of the policy {policy['name']}, or a value that it holds": [policy.pop("fingerprint", None)],
        f"the rules, settings or language of the policy {policy['name']}": policy,
    }
    for scenario in manifest["scenarios"]:
        # As text, because the order of parameters decides how `each` lists cross.
        inputs[f"the file or settings of the scenario {scenario['name']}"] = [
            json.dumps([scenario["file"], scenario.get("varied")])
        ]
        traces = [scenario["trace_sha256"], sweep["trace_sha256"][scenario["name"]]]
        inputs[f"a trace of the scenario {scenario['name']}"] = traces
    return inputs


def summarise(recording: Recording) -> dict[str, Any]:
    """Outcomes, in all and by scenario; each failed episode with its error; and counts for each expectation."""
    outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    failed, duration_ms = {}, 0
    for rows in recording.batches("episodes", ["episode", "scenario", "replicate", "duration_ms", "outcome"]):
        for row in rows.to_pylist():
            outcomes[row["scenario"]][row["outcome"]] += 1
            duration_ms += row["duration_ms"]
            if row["outcome"] == "error":
                failed[row["episode"]] = {name: row[name] for name in ("episode", "scenario", "replicate")}
    for rows in recording.batches("events", ["episode", "name", "detail"]) if failed else ():
        for event in rows_with(rows, "name", {"error"}).to_pylist():
            if event["episode"] in failed:
                failed[event["episode"]]["error"] = json.loads(event["detail"])["message"]
    return {
        "path": str(recording.path),
        "complete": recording.complete,
        "seed": recording.manifest["seed"],
        "policy": recording.manifest["policy"]["name"],
        "episodes": recording.row_count("episodes"),
        "duration_ms": duration_ms,
        "outcomes": dict(sum(outcomes.values(), Counter[str]())),
        "outcomes_by_scenario": {name: dict(counts) for name, counts in outcomes.items()},
        "skipped_steps": skipped_steps(recording),
        "notes": origin_notes(recording.manifest) + ending_notes(recording),
        "failed": list(failed.values()),
        "expectations": [asdict(it) | {"status": it.status} for it in tally(judge_expectations(recording))],
    }
