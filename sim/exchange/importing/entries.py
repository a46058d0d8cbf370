"""A log's checked lines, in their order, as the entries that the animation rules read."""

from collections.abc import Iterator
from pathlib import Path

from sim.animation import Called, Ended, Reported, animate
from sim.animation.animator import in_effect
from sim.animation.journal import EventRecord
from sim.animation.log import Entry
from sim.errors import InputError
from sim.exchange.formats import Lines
from sim.exchange.importing.checking import OF_THE_PLAYER, Call, Checked, Event, Shows, State
from sim.exchange.importing.clock import LogClock
from sim.exchange.importing.conformance import Gap, Testimony
from sim.exchange.importing.lines import SnapshotLine
from sim.tools import CheckedCall, Payload, Registry

MOST_REJECTIONS_NAMED = 10


class Log:
    """Read `entries` to their end. The log's own animation events go to `testimony`."""

    def __init__(self, path: Path, registry: Registry, testimony: Testimony) -> None:
        self._path, self._registry, self._testimony = path, registry, testimony
        self.clock = LogClock()
        self.start: str | None = None
        self.rejections: list[str] = []
        """The first few calls that fail their schemas although the log gives them no error."""
        self._states: dict[str, Payload] = {}
        self._arguments: dict[str, Payload] = {}

    def entries(self, lines: Lines[Checked]) -> Iterator[Entry]:
        clock, states = self.clock, self._states
        found, end_line, latest_ms = False, None, object()
        for number, logged_ms, line in lines:
            try:
                if type(line) is State and not end_line:
                    if logged_ms != latest_ms:
                        latest_ms, t_ms = logged_ms, clock.advance(logged_ms)
                    tool, state = line
                    states[tool] = state
                    yield Reported(t_ms, tool, state)
                    continue
                if type(line) is str and line in OF_THE_PLAYER:
                    continue
                if end_line:
                    raise InputError(f"the log ended on line {end_line}. Import each drive or loop on its own")
                if isinstance(line, InputError):
                    raise line
                before_ms, latest_ms, t_ms = clock.now_ms, logged_ms, clock.advance(logged_ms)
                match line:
                    case Shows(shown, by_world):
                        self._testimony.add(t_ms, shown, number, by_world)
                        if by_world and shown.reason:
                            yield Ended(t_ms, shown.tool, shown.reason)
                    case Event(name, detail):
                        yield EventRecord(t_ms, name, detail)
                    case Call():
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

    def _call(self, t_ms: int, call: Call, number: int) -> Called:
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
        """One that tells of more than the lines before it marks a gap: the log began mid-way, or lost messages."""
        self.start = self.start or snapshot.start
        states, running = snapshot.context, {it.tool: it.started_ms for it in snapshot.animations}
        calls = {tool: given for tool, given in snapshot.actions.items() if given != self._arguments.get(tool)}
        if before_ms < 0:
            is_gap = bool(snapshot.reason != "begin" or calls or running)
        else:
            is_gap = bool(calls) or any(state != self._states.get(tool) for tool, state in states.items())
        if is_gap:
            self._testimony.gaps.append(Gap(before_ms, t_ms, frozenset(running)))
            yield from self._restored(max(before_ms, 0), t_ms, calls, running)
        self._states.update(states)
        self._arguments.update(calls)
        yield from (Reported(t_ms, tool, state) for tool, state in states.items())

    def _restored(
        self, earliest_ms: int, t_ms: int, calls: dict[str, Payload], running: dict[str, int | None]
    ) -> list[Entry]:
        """Calls that the log does not hold, for the Actions that still show or act, or that it knew otherwise."""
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
