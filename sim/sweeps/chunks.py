"""A sweep's chunks: how it is cut up, and how a worker runs one.

The cut follows from the inputs alone, so any workers, and a resume, give the same files.
"""

import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, sqrt
from pathlib import Path
from uuid import uuid4

from sim.animation.journal import EventRecord, Journal
from sim.engine import Episode, Plan, Recorder, make_plan
from sim.errors import InputError, OutageError, describe
from sim.policy import OutsidePolicy, RulePolicy
from sim.policy.snapshot import Snapshot
from sim.recording.format import EpisodeRow
from sim.recording.writer import Parts
from sim.runtime.garbage import collecting_only_new_garbage
from sim.runtime.randomness import stream_key
from sim.scenario.scenario import Scenario
from sim.tools import to_json
from sim.tools.samples import BLOCK_ROWS

MOST_CHUNKS = 100
"""With up to one more for each scenario. This bounds the files, and how often the manifest is rewritten."""
PART_ROWS = 64 * BLOCK_ROWS
"""A chunk with more samples is written as several parts, since an open Parquet file's index grows in memory."""
SAMPLES_PER_DECISION = 100
"""About what it costs to consult a Python policy once."""
STORYBOARD_SHARE = 0.05
"""About how much of its longest duration an episode lasts that a stop trigger ends."""


@dataclass(frozen=True)
class Chunk:
    """Consecutive episodes of one scenario, which one worker runs and which are committed together."""

    scenario: int
    replicates: range
    episodes: range
    parts: range
    """The part numbers that it may use. It always uses the first."""

    def __str__(self) -> str:
        first, last = self.episodes[0], self.episodes[-1]
        return f"episode {first}" if first == last else f"episodes {first} to {last}"


def cut(plan: Plan, episodes: int | list[int]) -> list[Chunk]:
    """Chunks of about equal work, in the order of their episodes: so many of each scenario, or each its own number."""
    counts = episodes if isinstance(episodes, list) else [episodes] * len(plan.scenarios)
    samples, work = [], []
    for scenario, replicates in zip(plan.scenarios, counts, strict=True):
        longest = max(scenario.check_ranges(), key=lambda script: script.duration_ms / script.tick_ms)
        decisions = 0 if isinstance(plan.policy, RulePolicy) else longest.duration_ms // plan.decide_every_ms
        samples.append(longest.duration_ms // longest.tick_ms + 1)
        share = STORYBOARD_SHARE if longest.storyboard else 1
        work.append(replicates * share * (samples[-1] + SAMPLES_PER_DECISION * decisions))
    # A chunk has a fixed cost, and idles other workers when it is the last. The square root keeps both shares small.
    wanted = min(2 * sqrt(sum(work) / BLOCK_ROWS), MOST_CHUNKS)

    chunks: list[Chunk] = []
    for index, replicates in enumerate(counts):
        count, first = min(ceil(wanted * (work[index] / sum(work))), replicates), sum(counts[:index])
        for start, stop in pairwise(replicates * at // count for at in range(count + 1)):
            part = chunks[-1].parts.stop if chunks else 0
            parts = range(part, part + ceil((stop - start) * samples[index] / PART_ROWS))
            chunks.append(Chunk(index, range(start, stop), range(first + start, first + stop), parts))
    return chunks


@dataclass(frozen=True)
class Job:
    """What every worker is sent."""

    plan: Plan
    snapshot: Snapshot | None
    """Of a Python policy. It stands in for the plan's."""

    @classmethod
    def of(cls, plan: Plan) -> "Job":
        if plan.policy is None or isinstance(plan.policy, RulePolicy | OutsidePolicy):
            return cls(plan, None)
        return cls(replace(plan, policy=None), Snapshot(plan.policy))

    @property
    def imports_policy(self) -> bool:
        """Whether other processes would import some of the policy, and so might get another than this one holds."""
        return bool(self.snapshot and self.snapshot.unpicklable)

    @contextmanager
    def own_policy(self, plan: Plan, scenario: Scenario, replicate: int) -> Iterator[Plan]:
        """`plan` for one episode, which has its own copy of a Python policy."""
        if not self.snapshot:
            yield plan
            return
        with self.snapshot.copy(stream_key(plan.seed, scenario.name, replicate, "policy")) as policy:
            yield replace(plan, policy=policy)


@dataclass(frozen=True)
class Staged:
    """Whole parts that wait to be committed."""

    folder: Path
    parts: range


@collecting_only_new_garbage()
def stage(job: Job, chunk: Chunk, staging: Path) -> Staged:
    """Run a chunk. Each try writes to a new folder in `staging`, so one that was given up can harm no other."""
    if not staging.is_dir():
        problem = f"the worker on {socket.gethostname()} cannot see this folder"
        raise InputError(f"{problem}; choose one that all workers share, under the same path", staging.parent.parent)
    staged = _try_to_stage(job, chunk, staging / uuid4().hex)
    if job.snapshot and not job.snapshot.is_sound():
        shutil.rmtree(staged.folder)
        return _try_to_stage(job, chunk, staged.folder)
    return staged


def _try_to_stage(job: Job, chunk: Chunk, folder: Path) -> Staged:
    folder.mkdir()
    plan, scenario = job.plan, job.plan.scenarios[chunk.scenario]
    parts = Parts(folder, list(plan.registry.columns.values()), plan.models.truth, PART_ROWS, chunk.parts)
    recorder = Recorder(plan, parts)
    for number, replicate in zip(chunk.episodes, chunk.replicates, strict=True):
        with job.own_policy(plan, scenario, replicate) as own:
            _record(own, scenario, recorder, number, replicate)
    recorder.flush()
    parts.close()
    return Staged(folder, range(chunk.parts.start, parts.part.number + 1))


def load_kernel() -> None:
    """Compile the kernel, or take it from the cache, by running the shortest of episodes."""
    plan = make_plan([{"duration": "100ms"}], policy=None)
    Episode(plan, plan.scenarios[0], Recorder(plan, None)).run()


def _record(plan: Plan, scenario: Scenario, recorder: Recorder, number: int, replicate: int) -> None:
    """An episode's failure is recorded as its outcome, and only what would fail them all is raised."""
    episode = None
    try:
        episode = Episode(plan, scenario, recorder, number, replicate)
        episode.run()
    except (OSError, OutageError):
        raise
    except Exception as error:
        if episode is None:
            usual, drawn = scenario.usual, scenario.parameters(plan.seed, replicate)
            start, parameters = usual.start.isoformat(), to_json({name: drawn[name] for name in usual.parameters})
            journal = Journal(recorder.registry)
            journal.add(EventRecord(0, "error", to_json({"message": describe(error)})))
            row = EpisodeRow(number, scenario.name, plan.seed, replicate, start, parameters)
            recorder.begin(row, journal, None, None).end(0, "error")
        elif episode.row.outcome != "error":  # It could not even record that it failed.
            raise
    if episode:
        episode.close()
