"""A log of messages on its way into a recording: its lines as entries, its clock, and their writer."""

import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from sim.animation import Called, Ended, Reported, animate
from sim.animation.animator import in_effect
from sim.animation.journal import EventRecord
from sim.animation.log import Block, Entry, LogAnimator
from sim.errors import InputError
from sim.exchange.conformance import Gap, LoggedAnimations
from sim.exchange.validation import (
    PLAYER_TYPES,
    CheckedLine,
    SnapshotLine,
    ValidAnimation,
    ValidCall,
    ValidEvent,
    ValidState,
)
from sim.files.durations import LONGEST_MS, format_duration
from sim.recording.folder import Folder, claim
from sim.recording.format import EpisodeRow, new_manifest
from sim.recording.writer import Writer
from sim.tools import CheckedCall, Payload, Registry, to_json

MOST_REJECTIONS_NAMED = 10

_UNIX_S = (1e9, 4.2e9)
"""2001 to 2103. No drive's first line comes so long after its start."""


class LogReader:
    """Turns checked lines into the entries that the animator reads. The log's own animations go to `logged`."""

    def __init__(self, name: Path | str, registry: Registry, logged: LoggedAnimations | None = None) -> None:
        self.name, self._registry, self._logged = name, registry, logged
        self.end_line: int | None = None
        self.gaps: list[tuple[int, int]] = []
        """The times of the lines before and after each."""
        self._has_calls = self._was_lost = False
        self.clock = LogClock()
        self.start: str | None = None
        self.rejections: list[str] = []
        self._states: dict[str, Payload] = {}
        self._arguments: dict[str, Payload] = {}

    @property
    def has_content(self) -> bool:
        return self._has_calls or bool(self._states)

    def note_loss(self) -> None:
        """The connection broke, so whatever comes next follows a gap."""
        self._was_lost = self.clock.now_ms >= 0

    def mark_gap(self, after_ms: int, until_ms: int | None) -> list[EventRecord]:
        self._was_lost = False
        self.gaps += [] if until_ms is None else [(after_ms, until_ms)]
        return [EventRecord(after_ms, "gap", to_json({"until_ms": until_ms}))]

    def entries(self, lines: Iterable[tuple[int, Any, CheckedLine]]) -> Iterator[Entry]:
        clock, states = self.clock, self._states
        end_line, was_lost, latest_ms = self.end_line, self._was_lost, object()
        for number, logged_ms, line in lines:
            try:
                if type(line) is ValidState and not (end_line or was_lost):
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
                if before_ms >= 0 and (was_lost or (isinstance(line, SnapshotLine) and line.reason != "begin")):
                    was_lost = False
                    yield from self.mark_gap(before_ms, t_ms)
                match line:
                    case ValidState(tool, state):
                        states[tool] = state
                        yield Reported(t_ms, tool, state)
                    case ValidAnimation(animation, by_world):
                        if self._logged:
                            self._logged.add(t_ms, animation, number, by_world)
                        if by_world and animation.reason:
                            yield Ended(t_ms, animation.tool, animation.reason)
                    case ValidEvent(name, detail):
                        yield EventRecord(t_ms, name, detail)
                    case ValidCall():
                        self._has_calls = True
                        yield self._call(t_ms, line, number)
                    case SnapshotLine():
                        self._has_calls = True
                        yield from self._snapshot(before_ms, t_ms, line)
                    case "end":
                        end_line = self.end_line = number
            except InputError as error:
                raise InputError(error.problem, self.name, number, error.field) from None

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
                self.rejections.append(f"{self.name}:{number}: {error}")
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
            if self._logged:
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


class LogClock:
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


class LogWriter:
    """Writes entries as one episode, with the animations that the rules call for."""

    def __init__(self, folder: Folder, registry: Registry, scenario: str) -> None:
        self._folder, self._animator = folder, LogAnimator(registry)
        self._writer = Writer(folder, list(registry.columns.values()), [])
        self._episode = EpisodeRow(0, scenario, None, None, None, "{}")
        self._writer.part.episodes.append(self._episode)

    def write(self, entries: Iterable[Entry]) -> None:
        for block in self._animator.feed(entries):
            self._add(block)

    def commit(self, log: LogReader) -> None:
        """Make all that is written survive a kill."""
        self._add(self._animator.cut())
        self._date(log)
        self._episode.duration_ms = self._animator.now_ms
        self._writer.commit()

    def close(self, log: LogReader, outcome: str | None = None) -> None:
        self._date(log)
        self.finish(log.clock.now_ms, outcome)

    def finish(self, end_ms: int, outcome: str | None = None) -> None:
        self._add(self._animator.end(end_ms))
        self._episode.duration_ms, self._episode.outcome = end_ms, outcome or "imported"
        self._writer.close()

    def _date(self, log: LogReader) -> None:
        self._folder.manifest["first_ms"], self._episode.start = log.clock.first_ms, log.clock.start or log.start

    def _add(self, block: Block) -> None:
        self._writer.part.add_samples(block.samples)
        self._writer.part.add_rows(0, block.rows)


@contextmanager
def recording_of_a_log(
    out: Path, registry: Registry, source: str, scenario: str, overwrite: bool
) -> Iterator[LogWriter]:
    """Unless the writer commits or is closed, `out` is left as it was."""
    manifest = new_manifest(registry, truth=[], seed=None, scenarios=[], imported_from=source, first_ms=0)
    with claim(out, manifest, overwrite=overwrite) as folder:
        yield LogWriter(folder, registry, scenario)
