"""A frontend's own animation events, compared with those that the rules call for."""

import pickle
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import merge
from math import inf
from operator import attrgetter, itemgetter
from typing import IO, Any, Literal, NamedTuple

import polars as pl

from sim.exchange.validation import AnimationLine
from sim.recording import Recording
from sim.tools import Registry

TOLERANCE_MS = 100
REACH_MS = 2000
"""An event that is this much further off than the tolerance is no longer early or late, but missing and extra."""
_BATCH = 4096


class Finding(NamedTuple):
    """One way in which the log departs from the rules, or from what was sent."""

    kind: Literal["missing", "extra", "early", "late", "wrong", "severity", "emphasis"]
    t_ms: int
    """When the event was due or, for an extra one, when it came."""
    tool: str
    event: str
    """An animation's `start`, `update` or `stop`, a `state` or a `call`."""
    line: int | None
    expected: Any
    """A time, a payload, a severity or an emphasis, as `kind` says. So is `logged`."""
    logged: Any


@dataclass
class Conformance:
    tolerance_ms: int
    judged: bool
    """False if the log holds no animation events of its own."""
    expected: int = 0
    """How many events were looked for."""
    findings: list[Finding] = field(default_factory=list)
    not_judged: list[str] = field(default_factory=list)
    """Tools with events that a gap in the log leaves open."""
    certified: list[str] | None = None
    """Held against a recording: the tools that were animated in it, and have no finding."""
    not_exercised: list[str] | None = None
    logged_ms: tuple[int, int] | None = None
    """Held against a recording: the times of the first and the last change in the log, if it has any."""

    @property
    def misses_an_end(self) -> bool:
        """Whether states were sent well before the log's first change, or after its last."""
        first_ms, last_ms = self.logged_ms or (-inf, inf)
        states_ms = (it.t_ms for it in self.findings if it.event == "state")
        return not all(first_ms - REACH_MS <= t_ms <= last_ms + REACH_MS for t_ms in states_ms)

    def to_data(self) -> dict[str, Any]:
        counts = Counter(finding.kind for finding in self.findings)
        return vars(self) | {"counts": dict(counts), "findings": [finding._asdict() for finding in self.findings]}


class _AnimationEvent(NamedTuple):
    """An animation event. One from the log has a line, and None for whatever it does not state."""

    t_ms: int
    tool: str
    event: str
    severity: int | None
    emphasis: bool | None
    reason: str | None
    line: int | None = None


class Gap(NamedTuple):
    """The log lacks what happened after `after_ms`, up to a snapshot in which `running` showed."""

    after_ms: int
    t_ms: int
    running: frozenset[str]


class LoggedAnimations:
    """The log's animation events, kept in a scratch file until the recording is there to compare them with."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch, self._batches = scratch, 0
        self._latest: list[tuple[Any, ...]] = []
        self.gaps: list[Gap] = []
        self.has_own_events = False
        """Whether the log has more than the stops that the world made."""

    def add(self, t_ms: int, event: AnimationLine, line: int, by_world: bool) -> None:
        self.has_own_events |= not by_world
        self._latest.append((t_ms, event.tool, event.event, event.severity, event.emphasis, event.reason, line))
        if len(self._latest) == _BATCH:
            pickle.dump(self._latest, self._scratch)
            self._latest, self._batches = [], self._batches + 1

    def __iter__(self) -> Iterator[_AnimationEvent]:
        self._scratch.seek(0)
        for _ in range(self._batches):
            yield from map(_AnimationEvent._make, pickle.load(self._scratch))
        yield from map(_AnimationEvent._make, self._latest)


def check_conformance(recording: Recording, logged: LoggedAnimations, tolerance_ms: int) -> Conformance:
    """Compare the log's animation events with the recording's, allowing them to be `tolerance_ms` off."""
    result = Conformance(tolerance_ms, judged=logged.has_own_events)
    if not result.judged:
        return result
    batches = recording.batches("animations", _AnimationEvent._fields[:-1])
    expected = (_AnimationEvent(*row) for rows in batches for row in pl.DataFrame(rows).iter_rows())
    open_tools: set[str] = set()
    events: Iterable[_AnimationEvent] = merge(expected, logged, key=attrgetter("t_ms"))
    if logged.gaps:
        events = _outside_gaps(events, logged.gaps, recording.registry, open_tools)
    end_ms = recording.episode().duration_ms
    for burst in _bursts(events, tolerance_ms + REACH_MS):
        result.expected += sum(event.line is None and event.reason != "end" for event in burst)
        result.findings += _findings(burst, tolerance_ms, end_ms)
    result.findings.sort(key=attrgetter("t_ms", "tool"))
    result.not_judged = sorted(open_tools)
    return result


def _outside_gaps(
    events: Iterable[_AnimationEvent], gaps: list[Gap], registry: Registry, open_tools: set[str]
) -> Iterator[_AnimationEvent]:
    """Both sides' events, without those that depend on what a gap hides. Their tools go to `open_tools`.

    A snapshot does not say when a running timer ends, nor the value from which a number's next step counts.
    """
    by_rules: set[str] = set()
    by_log: set[str] = set()
    in_doubt: set[str] = set()
    gaps, steps_lost = gaps[::-1], False
    for event in events:
        while gaps and gaps[-1].t_ms < event.t_ms:
            gap = gaps.pop()
            # What the log starts in the instant of its opening snapshot comes after that snapshot.
            by_log = {*gap.running, *(by_log if gap.after_ms < 0 else ())}
            steps_lost |= gap.t_ms > 0
            rules = {tool: registry.tools[tool].trigger for tool in by_log}
            in_doubt |= by_rules ^ by_log | {
                name for name, it in rules.items() if it.timer or it.settles or it.transition
            }
        running, rule = by_log if event.line else by_rules, registry.tools[event.tool].trigger
        (running.discard if event.event == "stop" else running.add)(event.tool)
        if gaps and gaps[-1].after_ms < event.t_ms:
            continue
        if event.tool in in_doubt or (steps_lost and rule.steps and (rule.settles or event.event == "update")):
            open_tools.add(event.tool)
            if event.tool not in by_rules and event.tool not in by_log:
                in_doubt.discard(event.tool)
        else:
            yield event


def _bursts(events: Iterable[_AnimationEvent], reach_ms: int) -> Iterator[list[_AnimationEvent]]:
    """Events of one tool and kind, split wherever no pair could reach across."""
    pending: dict[tuple[str, str], list[_AnimationEvent]] = defaultdict(list)
    for event in events:
        key = event.tool, event.event
        if pending[key] and event.t_ms - pending[key][-1].t_ms > reach_ms:
            yield pending.pop(key)
        pending[key].append(event)
    yield from pending.values()


def _findings(burst: list[_AnimationEvent], tolerance_ms: int, end_ms: int) -> Iterator[Finding]:
    expected, logged = [it for it in burst if not it.line], [it for it in burst if it.line]
    pairs = pair_events([it.t_ms for it in expected], [it.t_ms for it in logged], tolerance_ms, tolerance_ms + REACH_MS)
    for index, due in enumerate(expected):
        where = due.t_ms, due.tool, due.event
        if index not in pairs:
            if due.reason != "end" and due.t_ms + tolerance_ms <= end_ms:  # Otherwise it could still have come in time.
                yield Finding("missing", *where, None, due.t_ms, None)
            continue
        yield from differences(due, logged[pairs[index]], tolerance_ms)
    for index in sorted(set(range(len(logged))) - set(pairs.values())):
        extra = logged[index]
        yield Finding("extra", extra.t_ms, extra.tool, extra.event, extra.line, None, extra.t_ms)


def differences(due: Any, actual: Any, tolerance_ms: int) -> Iterator[Finding]:
    """How a logged event departs from the one that it is paired with, in time and in the style that it states."""
    where = due.t_ms, due.tool, due.event
    if abs(actual.t_ms - due.t_ms) > tolerance_ms:
        yield Finding("late" if actual.t_ms > due.t_ms else "early", *where, actual.line, due.t_ms, actual.t_ms)
    if due.event != "stop" and None not in (actual.severity, due.severity) and actual.severity != due.severity:
        yield Finding("severity", *where, actual.line, due.severity, actual.severity)
    if due.event != "stop" and None not in (actual.emphasis, due.emphasis) and actual.emphasis != due.emphasis:
        yield Finding("emphasis", *where, actual.line, due.emphasis, actual.emphasis)


def pair_events(
    expected_ms: Sequence[int],
    logged_ms: Sequence[int],
    tolerance_ms: int,
    reach_ms: int,
    match: Callable[[int, int], bool] = lambda expected, logged: True,
) -> dict[int, int]:
    """For each expected event that has one, the index of its logged event.

    Pairs keep their order and lie within `reach_ms`. Of all such pairings this is the one that leaves the fewest
    findings, and then the least total delay: so a steady lag is not taken for a missing event, nor the reverse.
    """
    if len(expected_ms) == len(logged_ms) and all(
        abs(logged_ms[index] - t_ms) <= tolerance_ms and match(index, index) for index, t_ms in enumerate(expected_ms)
    ):
        return {index: index for index in range(len(expected_ms))}
    # best[j] has the score, and the pairs as a linked list, of the best pairing with the first j logged events.
    best: list[tuple[tuple[int, int], Any]] = [((0, 0), None)]
    for index, t_ms in enumerate(expected_ms):
        first, end = bisect_left(logged_ms, t_ms - reach_ms), bisect_right(logged_ms, t_ms + reach_ms)
        best += [best[-1]] * (end + 1 - len(best))
        before = best[first:end]
        for other, ((saved, closeness), pairs) in enumerate(before, first):
            off_ms = abs(logged_ms[other] - t_ms)
            # Unpaired, the two would be two findings. To be off in time and to differ are one each.
            saves = (off_ms <= tolerance_ms) + match(index, other)
            paired = ((saved + saves, closeness - off_ms), (index, other, pairs)) if saves else best[other]
            best[other + 1] = max(best[other + 1], best[other], paired, key=itemgetter(0))
    found, pairs = {}, best[-1][1]
    while pairs:
        index, found[index], pairs = pairs
    return found
