"""A frontend's log, held against the states, calls and animations that it was sent."""

from collections import defaultdict, deque
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from heapq import merge
from itertools import repeat
from operator import attrgetter
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from sim.errors import InputError
from sim.exchange.conformance import REACH_MS, Conformance, Finding, differences, pair_events
from sim.exchange.lines import CACHE_SIZE, Lines
from sim.exchange.log import LogClock
from sim.exchange.validation import (
    PLAYER_TYPES,
    CheckedLine,
    LineChecker,
    SnapshotLine,
    ValidAnimation,
    ValidCall,
    ValidState,
)
from sim.playback.messages import Messages, untimed_lines
from sim.tools import CheckedCall, Payload


@dataclass(slots=True)
class _Change:
    """Something that a frontend is to show, or has shown."""

    t_ms: int
    line: int | None
    """None for one that was sent."""
    tool: str
    event: str
    """`state`, `call`, or an animation's `start`, `update` or `stop`."""
    payload: Any = None
    severity: int | None = None
    emphasis: bool | None = None
    optional: bool = False
    """A stop at the episode's end, which a frontend may show at any time or not at all."""

    def matches(self, other: "_Change") -> bool:
        return self.event == other.event and self.payload == other.payload


def check_delivery(messages: Messages, path: Path, log: Lines[CheckedLine], tolerance_ms: int) -> Conformance:
    """Every change that `messages` make must be in the log, unaltered and within `tolerance_ms`.

    Nothing excuses a change that is not there: neither a gap in the log, nor its early end.
    """
    result = Conformance(tolerance_ms, judged=True)
    unpaired: dict[tuple[str, bool], tuple[deque[_Change], deque[_Change]]] = defaultdict(lambda: (deque(), deque()))
    animated: set[str] = set()
    logged = _changes(_timed(log, path, messages.from_ms))
    if messages.only is not None:
        logged = (it for it in logged if messages.wants(it.tool))
    for change in merge(_changes(_sent(messages)), logged, key=attrgetter("t_ms")):
        due, shown = unpaired[change.tool, change.payload is None]
        if change.line:
            shown.append(change)
            result.logged_ms = (result.logged_ms or [change.t_ms])[0], change.t_ms
        else:
            due.append(change)
            result.expected += not change.optional
            if change.event == "start":
                animated.add(change.tool)
        # What plainly agrees is let go at once, so that a right log is judged in flat memory.
        if due and shown and due[0].matches(shown[0]) and abs(due[0].t_ms - shown[0].t_ms) <= tolerance_ms / 2:
            result.findings += differences(due.popleft(), shown.popleft(), tolerance_ms)
    if not result.expected:
        raise InputError("nothing was sent of these tools in this time, so any log would pass", field="against")
    for due, shown in unpaired.values():
        result.findings += _findings(list(due), list(shown), tolerance_ms)
    result.findings.sort(key=attrgetter("t_ms", "tool"))
    result.certified = sorted(animated - {finding.tool for finding in result.findings})
    result.not_exercised = sorted(messages.recording.registry.tools.keys() - animated)
    return result


def _sent(messages: Messages) -> Iterator[tuple[None, int, CheckedLine]]:
    check = LineChecker(messages.recording.registry)
    check_untimed = lru_cache(CACHE_SIZE)(lambda line: check(from_json(line)))
    for frame in messages.frames():
        yield from zip(repeat(None), frame["t_ms"].to_list(), map(check_untimed, untimed_lines(frame).to_list()))


def _timed(log: Lines[CheckedLine], path: Path, from_ms: int) -> Iterator[tuple[int, int, CheckedLine]]:
    """With the episode's times. A log in Unix time begins where the messages do."""
    clock = LogClock()
    for number, logged_ms, line in log:
        try:
            if isinstance(line, InputError):
                raise line
            if not (isinstance(line, str) and line in PLAYER_TYPES):
                yield number, clock.advance(logged_ms) + (from_ms if clock.origin_ms else 0), line
        except InputError as error:
            raise InputError(error.problem, path, number, error.field) from None


def _changes(lines: Iterator[tuple[int | None, int, CheckedLine]]) -> Iterator[_Change]:
    """A state that is logged again is no change, and a snapshot stands for the changes that lead to it."""
    held: dict[str, Payload] = {}
    running: set[str] = set()
    for number, t_ms, line in lines:
        match line:
            case ValidState():  # Most lines are states, and a pattern unpacks slowly.
                tool, state = line
                if held.get(tool) != state:
                    held[tool] = state
                    yield _Change(t_ms, number, tool, "state", state)
            case ValidCall(call, verdict) if call.error is None:
                held[call.tool] = verdict.arguments if isinstance(verdict, CheckedCall) else call.arguments or {}
                yield _Change(t_ms, number, call.tool, "call", held[call.tool])
            case ValidAnimation(it, _):
                (running.discard if it.event == "stop" else running.add)(it.tool)
                yield _Change(t_ms, number, it.tool, it.event, None, it.severity, it.emphasis, it.reason == "end")
            case SnapshotLine():
                for event, payloads in (("state", line.context), ("call", line.actions)):
                    changed = {tool: payload for tool, payload in payloads.items() if held.get(tool) != payload}
                    held |= changed
                    yield from (_Change(t_ms, number, tool, event, payload) for tool, payload in changed.items())
                before, running = running, {it.tool for it in line.animations}
                for tool in sorted(before ^ running):
                    yield _Change(t_ms, number, tool, "start" if tool in running else "stop")


def _findings(due: list[_Change], shown: list[_Change], tolerance_ms: int) -> Iterator[Finding]:
    reach_ms = tolerance_ms + REACH_MS
    if len(shown) <= len(due) and all(
        ours.matches(theirs) and abs(ours.t_ms - theirs.t_ms) <= reach_ms
        for ours, theirs in zip(due, shown, strict=False)
    ):  # A steady lag. Values that flicker could otherwise be paired with their later repeats.
        pairs = {index: index for index in range(len(shown))}
    else:
        pairs = pair_events(_times(due), _times(shown), tolerance_ms, reach_ms, lambda i, j: due[i].matches(shown[j]))
    for ours, theirs in ((due[i], shown[j]) for i, j in pairs.items()):
        if ours.matches(theirs):
            yield from () if ours.optional else differences(ours, theirs, tolerance_ms)
        else:
            expected, logged = (it.event if it.payload is None else it.payload for it in (ours, theirs))
            yield Finding("wrong", ours.t_ms, ours.tool, ours.event, theirs.line, expected, logged)
    for it in _without(due, pairs.keys()):
        if not it.optional:
            yield Finding("missing", it.t_ms, it.tool, it.event, None, it.t_ms, None)
    for it in _without(shown, set(pairs.values())):
        yield Finding("extra", it.t_ms, it.tool, it.event, it.line, None, it.t_ms)


def _times(changes: Sequence[_Change]) -> list[int]:
    return [change.t_ms for change in changes]


def _without(changes: Sequence[_Change], paired: Container[int]) -> list[_Change]:
    return [change for index, change in enumerate(changes) if index not in paired]
