"""Many episodes that are not recorded, on a sweep's workers. Each gives a small result."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import pairwise
from types import TracebackType
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

from sim.analysis.drive_result import DriveResult
from sim.drive import Drive, Progress
from sim.engine import Plan
from sim.engine.plan import check_scenarios
from sim.errors import EpisodeError, OutageError
from sim.files.durations import HOUR_MS
from sim.policy import RulePolicy
from sim.runtime.garbage import collecting_only_new_garbage
from sim.sweeps.chunks import Job
from sim.sweeps.pools import check_workers, open_pool, usable_cores

Result = TypeVar("Result")

BATCHES_A_WORKER, WORKERS_OF_A_CLUSTER = 8, 32
"""Even a few trials are shared out, in parts so small that no worker waits long for the last."""
BATCH_MS = 4 * HOUR_MS
"""The most driving in one batch, which takes some tenths of a second."""
START_MS, DECISION_MS = 60_000, 10_000
"""As much driving as it costs to start an episode, and to consult a Python policy."""


class Trial(NamedTuple):
    """One episode to run. With nothing but a `replicate`, it is that episode of a sweep."""

    scenario: int = 0
    """Its position in the plan."""
    replicate: int | None = None
    plan: int = 0
    """Its position among the runner's."""
    seed: int | None = None
    """In place of the plan's."""
    parameters: Mapping[str, Any] = {}
    """In place of those that the replicate draws."""
    draws: Mapping[str, float] = {}
    settings: Mapping[str, Any] = {}
    """As of `--set`. To apply them takes longer than an episode, so put trials that share them next to each other."""


def to_the_end(drive: Drive) -> DriveResult:
    """Run a drive whole. If its policy or a model raises, the result's outcome is `error`."""
    try:
        drive.advance(drive.duration_ms)
    except OutageError:
        raise
    except EpisodeError:
        pass
    return drive.finish()


class Measured(Protocol):
    """A DriveResult, or as much of one as harm and nuisance need."""

    @property
    def harm_kph(self) -> float: ...
    @property
    def interruptions(self) -> int: ...
    @property
    def duration_ms(self) -> int: ...


def harm_kph(results: Sequence[Measured]) -> float:
    """Harm: the mean over episodes of their crashes' speed of impact, less what protection spared. No crash is 0."""
    return sum(result.harm_kph for result in results) / len(results)


def nuisance_per_h(results: Sequence[Measured]) -> float:
    """Nuisance: interruptions an hour, where the results are of ordinary drives."""
    return sum(result.interruptions for result in results) * HOUR_MS / sum(result.duration_ms for result in results)


class Runner(Generic[Result]):
    """Runs trials, in as many rounds as you like, inside a `with` block. No result depends on the workers.

    `take` is given each drive before it has started. It runs the drive, and returns something small that pickles.
    """

    def __init__(
        self,
        plans: Sequence[Plan],
        take: Callable[[Drive], Result],
        *,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: Progress | None = None,
    ) -> None:
        check_workers(workers, scheduler)
        for plan in plans:
            check_scenarios(plan)
        self._costs_ms = [_costs_ms(plan) for plan in plans]
        self._fewest_batches = BATCHES_A_WORKER * (WORKERS_OF_A_CLUSTER if scheduler else workers or usable_cores())
        jobs = [Job.of(plan) for plan in plans]
        self._opening = open_pool(_Worker(jobs, take), workers, scheduler, any(job.imports_policy for job in jobs))
        self._progress, self._open = progress, ExitStack()
        self.done = 0
        """How many results it has given."""
        self.expected = 0
        """How many trials `progress` is told there will be in all, if that is more than have been asked for."""

    def __enter__(self) -> Self:
        self._pool = self._open.enter_context(self._opening)
        self._open.enter_context(collecting_only_new_garbage())
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._open.close()

    def run(self, trials: Iterable[Trial]) -> Iterator[Result]:
        """The results in the trials' order, as they come, so that Ctrl-C leaves you those before. Read them all."""
        batches = self._batches(list(trials))
        total = max(self.expected, self.done + sum(len(batch.trials) for batch in batches))
        for results in self._pool(batches):
            self.done += len(results)
            yield from results
            if self._progress:
                self._progress(self.done, total)

    def _batches(self, trials: list[Trial]) -> list["_Batch"]:
        costs_ms = [self._costs_ms[trial.plan][trial.scenario] for trial in trials]
        most_ms, filled_ms = min(sum(costs_ms) / self._fewest_batches, BATCH_MS), 0
        firsts: list[int] = []
        for at, cost_ms in enumerate(costs_ms):
            if not firsts or filled_ms >= most_ms:
                firsts.append(at)
                filled_ms = 0
            filled_ms += cost_ms
        return [_Batch(trials[first:end]) for first, end in pairwise([*firsts, len(trials)])]


def _costs_ms(plan: Plan) -> list[int]:
    factor = 1 if isinstance(plan.policy, RulePolicy | None) else 1 + DECISION_MS // plan.decide_every_ms
    return [START_MS + factor * it.usual.duration_ms for it in plan.scenarios]


@dataclass(frozen=True)
class _Batch:
    trials: list[Trial]

    def __str__(self) -> str:
        return f"a batch of {len(self.trials):,} episodes"


class _Worker:
    def __init__(self, jobs: Sequence[Job], take: Callable[[Drive], Any]) -> None:
        self._jobs, self._take = jobs, take
        self._latest: tuple[tuple[int, str], Plan] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None}

    def __call__(self, batch: _Batch) -> list[Any]:
        results = list(map(self._run, batch.trials))
        soundness = [job.snapshot.is_sound() for job in self._jobs if job.snapshot]
        return results if all(soundness) else list(map(self._run, batch.trials))

    def _run(self, trial: Trial) -> Any:
        plan = self._plan(trial) if trial.seed is None else replace(self._plan(trial), seed=trial.seed)
        scenario = plan.scenarios[trial.scenario]
        if trial.parameters:
            script = scenario.script(scenario.parameters(plan.seed, trial.replicate) | dict(trial.parameters))
        else:
            script = scenario.script_of(plan.seed, trial.replicate)
        if trial.draws:
            script = replace(script, draws=script.draws | dict(trial.draws))
        with self._jobs[trial.plan].own_policy(plan, scenario, trial.replicate or 0) as own:
            result = self._take(drive := Drive.of(own, scenario, script, trial.replicate))
        drive.free()
        return result

    def _plan(self, trial: Trial) -> Plan:
        plan, key = self._jobs[trial.plan].plan, (trial.plan, repr(trial.settings))
        if not trial.settings:
            return plan
        if not self._latest or self._latest[0] != key:
            self._latest = key, plan.with_settings(trial.settings)
        return self._latest[1]
