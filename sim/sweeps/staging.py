"""Running one chunk. This is all that a worker does, on this machine or on a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from sim.animation.journal import Happening, Journal
from sim.conditions import Column
from sim.engine import Episode, Plan, Recorder, make_plan
from sim.errors import EpisodeError, InputError, OutageError
from sim.garbage import collecting_only_new_garbage
from sim.recording.part import Part
from sim.recording.tables import EpisodeRow
from sim.scenario.scenario import Scenario
from sim.sweeps.chunks import PART_ROWS, Chunk
from sim.tools import to_json
from sim.world import TRUTH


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
    sink = _Parts(folder, chunk.parts, list(plan.registry.columns.values()))
    recorder = Recorder(plan.registry, sink)
    for number, replicate in zip(chunk.episodes, chunk.replicates, strict=True):
        _record(plan, plan.scenarios[chunk.scenario], recorder, sink, number, replicate)
    recorder.flush()
    return Staged(folder, sink.close())


def load_kernel() -> None:
    """Compile the kernel, or take it from the cache, by running the shortest of episodes."""
    plan = make_plan([{"duration": "100ms"}], policy=lambda observation: ())
    Episode(plan, plan.scenarios[0], Recorder(plan.registry, None)).run()


class _Parts:
    def __init__(self, folder: Path, numbers: range, context: Sequence[Column]) -> None:
        self._numbers, self._context = numbers, context
        self._unsettled: list[Part] = []
        self.part = Part(folder, numbers.start, context, TRUTH)

    def checkpoint(self) -> None:
        if self.part.samples_written >= PART_ROWS and self.part.number + 1 in self._numbers:
            self.close()
            self.part = Part(self.part.staging, self.part.number + 1, self._context, TRUTH)

    def close(self) -> range:
        self.part.close()
        for part in self._unsettled:
            part.restage_objects()
        self._unsettled = [part for part in (*self._unsettled, self.part) if part.may_change()]
        return range(self._numbers.start, self.part.number + 1)


def _record(plan: Plan, scenario: Scenario, recorder: Recorder, sink: _Parts, number: int, replicate: int) -> None:
    """An episode's failure is recorded as its outcome. Only what would fail them all is raised."""
    episode = None
    try:
        episode = Episode(plan, scenario, recorder, number, replicate)
        episode.run()
    except (OSError, OutageError):
        raise
    except EpisodeError:
        pass  # The episode has recorded that itself.
    except (Exception, SystemExit) as error:
        message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        if episode:
            episode.live.note("error", message=message)
            episode.finish("error")
            return
        start = scenario.script(scenario.parameters()).start.isoformat()
        parameters = to_json(scenario.parameters(plan.seed, replicate))
        row = EpisodeRow(number, scenario.name, plan.seed, replicate, start, parameters, outcome="error")
        sink.part.episodes.append(row)
        journal = Journal(plan.registry)
        journal.add(Happening(0, "error", to_json({"message": message})))
        sink.part.add_rows(number, journal.drain(1))
