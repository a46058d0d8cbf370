"""Running one chunk. This is all that a worker does, on this machine or on a cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from uuid import uuid4

from sim.animation.journal import Happening, Journal
from sim.engine import Episode, Plan, Recorder, make_plan
from sim.engine.episode import describe
from sim.errors import OutageError
from sim.garbage import collecting_only_new_garbage
from sim.recording.tables import EpisodeRow
from sim.recording.writer import Parts
from sim.scenario.scenario import Scenario
from sim.sweeps.chunks import PART_ROWS, Chunk
from sim.tools import to_json
from sim.world import TRUTH

SET_UP_AT_ONCE = 32
"""To set up episodes in a row takes half the time, since that code then stays in the processor's cache."""


@dataclass(frozen=True)
class Staged:
    """Whole parts that wait to be committed."""

    folder: Path
    parts: range


@collecting_only_new_garbage()
def stage(plan: Plan, chunk: Chunk, staging: Path) -> Staged:
    """Each try writes to a folder of its own, so one that was given up can harm no other."""
    folder = staging / uuid4().hex
    folder.mkdir()
    parts = Parts(folder, list(plan.registry.columns.values()), TRUTH, PART_ROWS, chunk.parts)
    recorder = Recorder(plan.registry, parts)
    set_up = partial(_set_up, plan, plan.scenarios[chunk.scenario], recorder)
    recordings = map(set_up, chunk.episodes, chunk.replicates)
    while batch := list(islice(recordings, SET_UP_AT_ONCE)):
        for record in batch:
            record()
    recorder.flush()
    parts.close()
    return Staged(folder, range(chunk.parts.start, parts.part.number + 1))


def load_kernel() -> None:
    """Compile the kernel, or take it from the cache, by running the shortest of episodes."""
    plan = make_plan([{"duration": "100ms"}], policy=lambda observation: ())
    Episode(plan, plan.scenarios[0], Recorder(plan.registry, None)).run()


def _set_up(plan: Plan, scenario: Scenario, recorder: Recorder, number: int, replicate: int) -> Callable[[], None]:
    """What records the episode. Its failure is recorded as its outcome, and only what would fail them all is raised."""
    try:
        return partial(_run, Episode(plan, scenario, recorder, number, replicate))
    except (OSError, OutageError):
        raise
    except Exception as error:
        start = scenario.script(scenario.parameters()).start.isoformat()
        parameters = to_json(scenario.parameters(plan.seed, replicate))
        row = EpisodeRow(number, scenario.name, plan.seed, replicate, start, parameters)
        return partial(_record_failure, recorder, row, describe(error))


def _run(episode: Episode) -> None:
    try:
        episode.run()
    except (OSError, OutageError):
        raise
    except (Exception, SystemExit):
        if episode.row.outcome != "error":  # It could not even record that it failed.
            raise
    episode.close()


def _record_failure(recorder: Recorder, row: EpisodeRow, message: str) -> None:
    journal = Journal(recorder.registry)
    journal.add(Happening(0, "error", to_json({"message": message})))
    recorder.begin(row, journal, tick_ms=1).end(0, "error")
