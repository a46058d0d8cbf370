"""What a sweep's manifest keeps of its inputs, so that it is never resumed with others."""

import hashlib
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

import sim
from sim.engine import Plan
from sim.engine.plan import trace_digests
from sim.errors import InputError
from sim.recording import Recording
from sim.recording.format import Manifest, part_path
from sim.sweeps.chunks import Chunk
from sim.sweeps.staging import Job, stage

FEWEST_RERUNS, MOST_RERUNS, EPISODES_FOR_A_RERUN = 8, 64, 50


def sweep_manifest(plan: Plan, episodes: int) -> Manifest:
    """A parameter may choose among logs, so the traces here are those of the whole ranges."""
    traces = {
        scenario.name: sorted({it for script in scenario.check_ranges() for it in trace_digests(script).values()})
        for scenario in plan.scenarios
    }
    sweep = {
        "episodes": episodes,
        "trace_sha256": traces,
        "product_sha256": _product_digest(),
    }
    return plan.manifest(sweep=sweep)


@cache
def _product_digest() -> str:
    """A clone's models can change while its version stays the same."""
    sources = sorted(Path(sim.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


def refuse_changes(recorded: Manifest, given: Manifest, path: Path) -> None:
    if "sweep" not in recorded:
        raise InputError("this recording is not a sweep, so it cannot be resumed", path)
    if changes := list(_changes(recorded, json.loads(json.dumps(given)))):
        raise InputError(
            f"cannot resume, because these have changed: {'; '.join(changes)}. "
            "Give the inputs that it began with, or begin again with --overwrite",
            path,
        )


def refuse_other_results(recording: Recording, job: Job, staging: Path) -> None:
    """A Python policy may read what no pickle holds, such as a file. So some committed episodes are run again."""
    if not job.snapshot:
        return
    committed, replicates = recording.row_count("episodes"), recording.manifest["sweep"]["episodes"]
    count = min(max(committed // EPISODES_FOR_A_RERUN, FEWEST_RERUNS), MOST_RERUNS, committed)
    for episode in np.linspace(0, committed - 1, count, dtype=int).tolist():
        scenario, replicate = divmod(episode, replicates)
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
        inputs[f"the file or settings of the scenario {scenario['name']}"] = [json.dumps(scenario["file"])]
        traces = [scenario["trace_sha256"], sweep["trace_sha256"][scenario["name"]]]
        inputs[f"a trace of the scenario {scenario['name']}"] = traces
    return inputs
