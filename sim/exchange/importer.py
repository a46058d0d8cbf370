"""Another program's log as a recording, with a verdict on its animations."""

import reprlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from sim.animation import Called, Ended, Reported, animate
from sim.animation.animator import in_effect
from sim.animation.journal import EventRecord
from sim.animation.log import Entry, LogAnimator
from sim.errors import InputError
from sim.exchange.conformance import TOLERANCE_MS, Conformance, Finding, Gap, LoggedAnimations, check_conformance
from sim.exchange.formats import format_of
from sim.exchange.lines import Lines
from sim.exchange.validation import (
    PLAYER_TYPES,
    CheckedLine,
    LineChecker,
    SnapshotLine,
    ValidAnimation,
    ValidCall,
    ValidEvent,
    ValidState,
)
from sim.files.durations import LONGEST_MS, format_duration
from sim.recording import Recording
from sim.recording.folder import claim
from sim.recording.format import EpisodeRow, new_manifest
from sim.recording.reader import first_ms_of
from sim.recording.writer import Writer
from sim.runtime.garbage import collecting_only_new_garbage
from sim.tools import CheckedCall, Payload, Registry, load_registry

MOST_REJECTIONS_NAMED = 10

_UNIX_S = (1e9, 4.2e9)
"""2001 to 2103. No drive's first line comes so long after its start."""


@dataclass(frozen=True)
class Imported:
    """The result of `import_log`."""

    recording: Recording
    conformance: Conformance
    rejections: list[str]
    """The first few calls that fail their schemas although the log gives them no error, by line and field."""

    @property
    def findings(self) -> list[Finding]:
        return self.conformance.findings

    def to_data(self) -> dict[str, Any]:
        recording = self.recording
        return {
            "recording": str(recording.path),
            "duration_ms": recording.episode().duration_ms - first_ms_of(recording),
            "samples": recording.row_count("context"),
            "calls": recording.row_count("actions"),
            "animation_events": recording.row_count("animations"),
            "rejections": self.rejections,
            "conformance": self.conformance.to_data(),
        }


def import_log(
    file: Path | str,
    out: Path | str,
    *,
    tools: Path | str | Registry | None = None,
    tolerance_ms: int = TOLERANCE_MS,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Imported:
    """Record a .jsonl, .csv or .mcap log to `out`, with the animations that the rules call for.

    The log's own animation events, if it has any, are judged against those. `progress` is told how many bytes are
    read, of how many. A bad line raises InputError, and leaves `out` as it was.
    """

    path = Path(file)
    format_ = format_of(path, reading=True)
    if tolerance_ms < 0:
        raise InputError(f"expected 0 or more, got {tolerance_ms}", field="tolerance_ms")
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}", path) from None
    registry, size = tools if isinstance(tools, Registry) else load_registry(tools), path.stat().st_size
    with TemporaryFile() as scratch, collecting_only_new_garbage():
        logged = LoggedAnimations(scratch)
        log, animator = _LogReader(path, registry, logged), LogAnimator(registry)
        lines = format_.load().read(
            path, registry, LineChecker(registry), lambda done: progress and progress(done, size)
        )
        entries = log.entries(lines)
        first = list(islice(entries, 1))  # The manifest needs the time of the first line.
        manifest = new_manifest(
            registry, truth=[], seed=None, scenarios=[], imported_from=path.name, first_ms=log.clock.first_ms
        )
        with claim(Path(out), manifest, overwrite=overwrite) as folder:
            # There is no checkpoint, so that a fault on the last line still leaves nothing behind.
            writer = Writer(folder, list(registry.columns.values()), [])
            for block in animator.feed(chain(first, entries)):
                writer.part.add_samples(block.samples)
                writer.part.add_rows(0, block.rows)
            block = animator.end(log.clock.now_ms)
            writer.part.add_samples(block.samples)
            writer.part.add_rows(0, block.rows)
            start = log.clock.start or log.start
            writer.part.episodes.append(EpisodeRow(0, path.stem, None, None, start, "{}", log.clock.now_ms, "imported"))
            writer.close()
        recording = Recording(out)
        return Imported(recording, check_conformance(recording, logged, tolerance_ms), log.rejections)


class _LogReader:
    """Turns checked lines into the entries that the animator reads. The log's own animations go to `logged`."""

    def __init__(self, path: Path, registry: Registry, logged: LoggedAnimations) -> None:
        self._path, self._registry, self._logged = path, registry, logged
        self.clock = _LogClock()
        self.start: str | None = None
        self.rejections: list[str] = []
        self._states: dict[str, Payload] = {}
        self._arguments: dict[str, Payload] = {}

    def entries(self, lines: Lines[CheckedLine]) -> Iterator[Entry]:
        clock, states = self.clock, self._states
        found, end_line, latest_ms = False, None, object()
        for number, logged_ms, line in lines:
            try:
                if type(line) is ValidState and not end_line:
                    if logged_ms != latest_ms:
                        latest_ms, t_ms = logged_ms, clock.advance(logged_ms)
                    tool, state = line
                    states[tool] = state
                    yield Reported(t_ms, tool, state)
                    continue
                if type(line) is str and line in PLAYER_TYPES:
                    continue
                if end_line:
                    raise InputError(f"the log ended on line {end_line}. Import each drive or loop on its own")
                if isinstance(line, InputError):
                    raise line
                before_ms, latest_ms, t_ms = clock.now_ms, logged_ms, clock.advance(logged_ms)
                match line:
                    case ValidAnimation(animation, by_world):
                        self._logged.add(t_ms, animation, number, by_world)
                        if by_world and animation.reason:
                            yield Ended(t_ms, animation.tool, animation.reason)
                    case ValidEvent(name, detail):
                        yield EventRecord(t_ms, name, detail)
                    case ValidCall():
                        found = True
                        yield self._call(t_ms, line, number)
                    case SnapshotLine():
                        found = True
                        yield from self._snapshot(before_ms, t_ms, line)
                    case "end":
                        end_line = number
            except InputError as error:
                raise InputError(error.problem, self._path, number, error.field) from None
        if not (found or states):
            raise InputError("expected at least one `context` or `action` message, and found none", self._path)

    def _call(self, t_ms: int, call: ValidCall, number: int) -> Called:
        line, verdict = call
        observed_ms = t_ms if line.observed_ms is None else line.observed_ms - self.clock.origin_ms
        if not 0 <= observed_ms <= t_ms:
            raise InputError("expected a time between the log's start and the call", field="observed_ms")
        arguments, error = line.arguments, line.error
        if error is None and isinstance(verdict, CheckedCall):
            arguments, self._arguments[line.tool] = verdict, verdict.arguments
        elif error is None:
            error = str(verdict)
            if len(self.rejections) < MOST_REJECTIONS_NAMED:
                self.rejections.append(f"{self._path}:{number}: {error}")
        return Called(t_ms, line.tool, arguments, line.cause, None if line.scripted else observed_ms, error)

    def _snapshot(self, before_ms: int, t_ms: int, snapshot: SnapshotLine) -> Iterator[Entry]:
        """A snapshot's entries. If it holds news, it marks a gap: the log began mid-way, or lost messages."""
        self.start = self.start or snapshot.start
        states, running = snapshot.context, {it.tool: it.started_ms for it in snapshot.animations}
        calls = {tool: given for tool, given in snapshot.actions.items() if given != self._arguments.get(tool)}
        if before_ms < 0:
            is_gap = bool(snapshot.reason != "begin" or calls or running)
        else:
            is_gap = bool(calls) or any(state != self._states.get(tool) for tool, state in states.items())
        if is_gap:
            self._logged.gaps.append(Gap(before_ms, t_ms, frozenset(running)))
            yield from self._missed_calls(max(before_ms, 0), t_ms, calls, running)
        self._states.update(states)
        self._arguments.update(calls)
        yield from (Reported(t_ms, tool, state) for tool, state in states.items())

    def _missed_calls(
        self, earliest_ms: int, t_ms: int, calls: dict[str, Payload], running: dict[str, int | None]
    ) -> list[Entry]:
        """Calls that a gap hides: of the Actions that still show or act, or whose arguments have changed."""
        made = []
        for name, arguments in calls.items():
            tool, started_ms = self._registry.actions[name], running.get(name)
            call = Called(t_ms, name, arguments, "snapshot")
            if started_ms is not None and earliest_ms <= started_ms - self.clock.origin_ms <= t_ms:
                at_start = call._replace(t_ms=started_ms - self.clock.origin_ms)
                if any(event.reason == "end" for event in animate([at_start], t_ms, self._registry, block_rows=1)):
                    call = at_start  # Otherwise a later call has renewed its timer, and nothing says when.
            acts = in_effect(tool, CheckedCall.of(tool, arguments).fields, name in running)
            if acts or name in running or name in self._arguments:
                made.append(call)
        over = [Ended(t_ms, name, "completed") for name in self._registry.actions if name not in running]
        return [*sorted(made, key=lambda call: call.t_ms), *over]


class _LogClock:
    """Turns a log's times into milliseconds from its start. A log in Unix time starts at its first line."""

    def __init__(self) -> None:
        self.origin_ms = self.first_ms = 0
        self.now_ms = -1

    @property
    def start(self) -> str | None:
        if not self.origin_ms:
            return None
        return (datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=self.origin_ms)).isoformat()

    def advance(self, logged: Any) -> int:
        """Move on to a line's `t_ms`, rounded to a whole millisecond."""
        if type(logged) is int and 0 <= self.now_ms <= logged - self.origin_ms <= LONGEST_MS:
            self.now_ms = logged - self.origin_ms
            return self.now_ms
        if logged is None:
            raise _time_error("this field is required")
        if type(logged) not in (int, float) or not 0 <= logged < 1e30:
            raise _time_error(f"expected milliseconds as a number from 0, got {reprlib.repr(logged)}")
        if self.now_ms < 0:
            self.origin_ms = _origin_ms(logged)
            self.first_ms = round(logged) - self.origin_ms
        t_ms: int = round(logged) - self.origin_ms
        if t_ms < self.now_ms:
            raise _time_error(
                f"time goes back from {self.now_ms + self.origin_ms} to {logged}. Sort the lines by t_ms or, if the "
                "log holds a loop, a seek or several drives, import each stretch on its own"
            )
        if t_ms > LONGEST_MS:
            raise _time_error(
                f"{logged} is over {format_duration(LONGEST_MS)} after the start. Use one clock for all lines"
            )
        self.now_ms = t_ms
        return t_ms


def _origin_ms(first: float) -> int:
    for unit, per_second in {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}.items():
        if _UNIX_S[0] <= first / per_second <= _UNIX_S[1]:
            if unit == "milliseconds":
                return round(first)
            raise _time_error(f"{first} looks like Unix time in {unit}; expected milliseconds, since 1970 or the start")
    return 0


def _time_error(problem: str) -> InputError:
    return InputError(problem, field="t_ms")
