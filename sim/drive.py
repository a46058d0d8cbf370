"""Driving one episode: step by step with `Drive`, or whole with `run`."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from math import inf
from numbers import Integral
from pathlib import Path
from types import TracebackType
from typing import Any, NoReturn, Self

import numpy as np

from sim.analysis.drive_result import DriveResult, DriveTally
from sim.analysis.expectations import LiveJudge
from sim.analysis.expectations.judges import Case
from sim.analysis.lead_time import LeadTime
from sim.analysis.subjects import subjects_of
from sim.conditions import Column
from sim.conditions.series import Floats
from sim.conditions.tree import LIST_CODES_APART
from sim.engine import Episode, Plan, Recorder, make_plan
from sim.engine.episode import stepwise_columns
from sim.engine.plan import CALLER, ScenarioSource, whole_number
from sim.engine.recorder import Listener, recording_to
from sim.errors import InputError, inside, storable, unknown
from sim.files.documents import Document
from sim.files.durations import parse_duration
from sim.policy import Observation, Policy, RulePolicy
from sim.recording import Recording
from sim.recording.folder import PICTURE, Folder
from sim.recording.format import Manifest
from sim.runtime.garbage import collecting_only_new_garbage
from sim.scenario.scenario import Scenario, Script
from sim.scenario.steps import read_step
from sim.tools import Call, Payload
from sim.world.hooks import Hook
from sim.world.road.collisions import Collisions

Progress = Callable[[int, int], None]
"""Is told how much is done, of how much."""


def run(
    scenario: ScenarioSource,
    *,
    out: str | Path | None = None,
    plot: bool = True,
    overwrite: bool = False,
    replicate: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Recording:
    """Simulate one episode of a library scenario, a file or a mapping, and record it to `out`.

    The options are seed, duration, settings (those of `--set`), draws, policy, language, tools, models and
    decide_every. With a `replicate`, the parameters are drawn as in that episode of a sweep.
    Raises InputError before anything is written, or EpisodeError once the episode so far is recorded.
    """
    plan, replicate = make_plan([scenario], **options), _checked(replicate)
    with collecting_only_new_garbage(), recording_to(out, plan, overwrite) as (recorder, folder):
        episode = Episode(plan, plan.scenarios[0], recorder, replicate=replicate)
        try:
            episode.run(progress and (lambda t_ms: progress(t_ms, episode.script.duration_ms)))
        finally:
            episode.close()
    recording = Recording(folder.path)
    if plot:
        from sim.analysis.timeline.picture import plot as draw

        draw(recording, folder.path / PICTURE, overwrite=True)
    return recording


def _checked(replicate: int | None) -> int | None:
    return None if replicate is None else whole_number(replicate, "replicate")


class Drive:
    """An episode that stands still until it is told to go on. `finish` it, or use it in a `with` block.

    The options are those of `sim.run`. Nothing is simulated or written until it is first used. With no `policy`, or
    with one that has no rules, your calls are recorded as the policy's. Beside any other, they count as the scenario's.
    """

    caller = CALLER
    """What a recording calls whoever drives it."""
    block_rows = 0
    """How many samples are written at once, if not the usual number."""
    started = False

    def __init__(
        self,
        scenario: ScenarioSource,
        *,
        policy: str | Path | Policy | None = "default",
        record: bool = True,
        out: str | Path | None = None,
        overwrite: bool = False,
        replicate: int | None = None,
        **options: Any,
    ) -> None:
        if out is not None and not record:
            raise InputError("a drive with record=False writes nothing; leave out one or the other", field="out")
        plan = make_plan([scenario], policy=policy, **options)
        only, replicate = plan.scenarios[0], _checked(replicate)
        self._prepare(plan, only, only.script_of(plan.seed, replicate), replicate)
        self._record, self._out, self._overwrite = record, out, overwrite

    @classmethod
    def of(cls, plan: Plan, scenario: Scenario, script: Script, replicate: int | None) -> Self:
        """An unrecorded drive of inputs that are checked already."""
        drive = cls.__new__(cls)
        drive._prepare(plan, scenario, script, replicate)
        drive._record = False
        return drive

    def _prepare(self, plan: Plan, scenario: Scenario, script: Script, replicate: int | None) -> None:
        self._plan, self._scenario, self._script, self._replicate = plan, scenario, script, replicate
        self.registry, self.duration_ms = plan.registry, script.duration_ms
        self._is_policy = plan.policy is None or (isinstance(plan.policy, RulePolicy) and not plan.policy.rules)
        self.measures_margins = False
        """Set it before the drive starts, to have `expectation_margins` in its result."""
        self.rules: Sequence[Case] = ()
        """Timing rules. Set them before the drive starts, to have `rule_verdicts` and `lead_s` in its result."""
        self._open, self._stop_for = ExitStack(), frozenset[str]()
        self._folder: Folder | None = None
        self._is_over = False
        self.result: DriveResult | None = None
        """Set once the drive is finished."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Drive cannot be copied or pickled; make another with the same seed, and repeat its steps")

    def __del__(self) -> None:
        self.free()

    @cached_property
    def _episode(self) -> Episode:
        subjects = subjects_of(self.registry, self._plan.policy)
        judge = LiveJudge(self._scenario, self._script, self.measures_margins, subjects, self.rules)
        self._tally = tally = DriveTally(judge, LeadTime(self._scenario, subjects) if self.rules else None)
        with ExitStack() as stack:
            if self._record:
                self._recorder, self._folder = stack.enter_context(
                    recording_to(self._out, self._plan, self._overwrite, self.block_rows)
                )
            else:
                self._recorder = Recorder(self._plan, None, needed=tally.needed)
            if self._plan.policy is None:
                self._name_caller()
            episode = Episode(self._plan, self._scenario, self._recorder, 0, self._replicate, tally, self._script)
            self._open, self.started = stack.pop_all(), True
        with self._running(episode):
            episode.run_until(0)
        self.duration_ms = episode.duration_ms
        return episode

    @contextmanager
    def _running(self, episode: Episode) -> Iterator[None]:
        """Whatever is raised in here ends the drive, and leaves what can be left of its recording."""
        try:
            with episode.recording_failure():
                yield
        except BaseException:
            self._is_over, vars(self)["_episode"] = True, episode
            with self._open:
                raise

    @property
    def _unfinished(self) -> Episode:
        if self._is_over:
            raise InputError("this drive is over; make a new one")
        return self._episode

    @property
    def now_ms(self) -> int:
        return self._episode.clock.now_ms if self.started else 0

    @property
    def next_ms(self) -> int:
        """The next instant at which anything can happen: a tick, a step, or the end of a timer."""
        return self._episode.next_ms

    @property
    def tick_ms(self) -> int:
        return self._script.tick_ms

    @property
    def start(self) -> str:
        """The date and time of its beginning."""
        return self._script.start.isoformat()

    @property
    def truth_columns(self) -> Sequence[Column]:
        return self._plan.models.truth

    @property
    def effects(self) -> Mapping[str, Hook]:
        """What `do` can set off, by name."""
        return self._plan.models.effects

    @property
    def manifest(self) -> Manifest:
        """That of its recording, once it has started."""
        assert self._folder
        return self._folder.manifest

    @property
    def is_policy(self) -> bool:
        """Whether calls from outside count as the policy's."""
        return self._is_policy

    @property
    def is_over(self) -> bool:
        """Whether it was finished, or has failed."""
        return self._is_over

    def listen(self, listener: Listener) -> None:
        """Have the rows of a recorded drive shown to `listener`, at each `publish` and at the end."""
        self._unfinished.track().listener = listener

    def publish(self) -> None:
        self._unfinished.track().publish(self._recorder.samples, self.now_ms)

    def commit(self) -> None:
        """Have a recorded drive so far outlast a kill. It is written in the background."""
        with self._running(episode := self._unfinished):
            self._recorder.commit(episode.kernel, self.now_ms)

    @property
    def path(self) -> Path | None:
        """The folder of its recording, once it has started."""
        return self._folder.path.absolute() if self._folder else None

    def advance(self, to_ms: int | str | timedelta, stop_for: Collection[str] = ()) -> None:
        """Run to that time or the end, or only until an enum, boolean or list of a tool in `stop_for` changes."""
        episode = self._unfinished
        if type(to_ms) is not int:
            with inside("to_ms"):
                to_ms = int(to_ms) if isinstance(to_ms, Integral) else parse_duration(to_ms)
        if to_ms < episode.clock.now_ms:
            raise InputError(f"time only goes forward: expected {self.now_ms} or more, got {to_ms}", field="to_ms")
        if (tools := frozenset([stop_for] if isinstance(stop_for, str) else stop_for)) != self._stop_for:
            with inside("stop_for"):
                episode.stop_for([self.registry.context_tool(tool).name for tool in tools])
            self._stop_for = tools
        with self._running(episode):
            episode.run_until(min(to_ms, self.duration_ms))
        self.duration_ms = episode.duration_ms

    def observe(self) -> Observation:
        """What a policy sees now."""
        return self._episode.observe()

    def truth(self) -> dict[str, Any]:
        """Every true quantity as of the last sample, as a row of the truth table holds it."""
        return {column.name: self._episode.kernel.truth(column.name) for column in self._plan.models.truth}

    def reader(self, names: Sequence[str]) -> Callable[[], tuple[Floats, Floats]]:
        """A function that gives some columns as numbers, many times quicker than `observe` and `truth` do.

        They are named and coded as in conditions, with NaN for a missing value and its length for a list. Its second
        array has the `held_ms` of those that are enums or booleans of the Context.
        """
        episode, columns = self._episode, self._scenario.columns
        if stray := [name for name in names if name not in columns]:
            raise InputError(unknown("name", stray[0], columns))
        kernel, cell_of = episode.kernel, episode.kernel.layout.cell_of
        cells, wanted = np.asarray(kernel.cells), np.array([cell_of[name] for name in names])
        held = np.array([cell_of[it] for it in names if it in self.registry.columns and columns[it].discrete], int)
        lists = np.array([at for at, name in enumerate(names) if columns[name].kind == "list"], int)

        def read() -> tuple[Floats, Floats]:
            codes = cells[wanted]
            codes[lists] %= LIST_CODES_APART
            return codes, episode.clock.now_ms - kernel.changed_ms[held]

        return read

    def changes_since(self, before: Observation) -> dict[str, Payload]:
        """The state of each Context tool in which an enum, boolean or list is not what it was."""
        now, names = self.observe().context, (column.name.split(".") for column in stepwise_columns(self.registry))
        return {tool: now[tool] for tool, field in names if now[tool].get(field) != before.context[tool].get(field)}

    def call(self, tool: str, arguments: Any, cause: str | None = None, observed_ms: int | None = None) -> None:
        """Call an Action now, for what was seen at `observed_ms` if that was earlier.

        A call that fails its schema is recorded too, and raises InputError.
        """
        episode = self._unfinished
        if observed_ms is not None and not 0 <= observed_ms <= self.now_ms:
            raise InputError(f"expected a time from 0 to {self.now_ms}, got {observed_ms}", field="observed_ms")
        with self._running(episode):
            call = Call(tool, arguments, storable(str(cause or self.caller)))
            error = episode.calls.request(call, self._as_caller(observed_ms))
        if error:
            raise error

    def refuse(self, tool: str, arguments: Any, reason: str) -> None:
        """Record a call that is not made."""
        self._unfinished.calls.reject(Call(tool, arguments, self.caller), reason, self._as_caller())

    def _as_caller(self, observed_ms: int | None = None) -> int | None:
        """The `observed_ms` of a call from outside."""
        if not self._is_policy:
            return None
        self._name_caller()
        return self.now_ms if observed_ms is None else observed_ms

    def _name_caller(self) -> None:
        if self._folder:
            self._folder.manifest["policy"] = {"name": self.caller}

    def do(
        self, effect: str, arguments: Mapping[str, Any] = {}, lasts: int | str | timedelta | None = None
    ) -> str | None:
        """Set off an effect now or, given a Context tool, pin its fields. The next sample shows it.

        If the effect cannot happen, as a cut-in with no room cannot, this gives the reason and changes nothing.
        """
        entry = {"id": self.caller, "at": 0, "pin" if effect in self.registry.context else "do": effect}
        entry |= {"with": arguments, "for": f"{lasts}ms" if isinstance(lasts, Integral) else lasts}
        step = read_step(Document.of(entry).data, 0, self.registry, self._plan.models, {}, self._scenario.actors)
        episode = self._unfinished
        with self._running(episode):
            return episode.timeline.apply(step)

    def finish(self) -> DriveResult:
        """End the episode here, and complete its recording."""
        if self.result:
            return self.result
        episode = self._episode
        if not self._is_over:
            with self._running(episode):
                episode.run_until(self.now_ms)  # what the last calls set off at once
            self._is_over = True
            with self._open:
                episode.finish()
        if not self._record:
            self._recorder.flush()
        row, collisions = episode.row, episode.world[Collisions]
        margins = {"time_to_contact_s": collisions.least_contact_s, "gap_m": collisions.least_gap_m}
        verdicts, own = self._tally.judge.verdicts(row), len(self._script.expectations)
        self.result = DriveResult(
            outcome=row.outcome,
            duration_ms=row.duration_ms,
            warnings=self._tally.warnings,
            margins={name: None if least == inf else max(least, 0.0) for name, least in margins.items()},
            verdicts=verdicts[:own],
            parameters=json.loads(row.parameters),
            draws=self._tally.draws,
            recording=Recording(self.path) if self.path else None,
            harm_kph=self._tally.harm_kph,
            interruptions=self._tally.interruptions,
            braking_needed=min(collisions.most_braking_needed, 1.0),
            error=self._tally.error,
            expectation_margins=self._tally.judge.margins(row) if self.measures_margins else None,
            latencies_ms=self._tally.latencies_ms,
            timeouts=self._tally.timeouts,
            rule_verdicts=verdicts[own:],
            lead_s=self._tally.lead.seconds if self._tally.lead else None,
        )
        return self.result

    def discard(self) -> None:
        """End a drive with no result. Of its recording, only parts that are already committed stay."""
        self._is_over = True
        with suppress(InterruptedError), self._open:
            raise InterruptedError

    def close(self) -> None:
        """Finish a drive that has begun."""
        if self.started and not self._is_over:
            self.finish()

    def free(self) -> None:
        """Give up the episode's memory at once. Only `result` can be used afterwards."""
        if (episode := vars(self).get("_episode")) and vars(episode):
            episode.close()
