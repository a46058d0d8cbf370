"""A frontend's own animation events, held against those that the rules call for."""

import pickle
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from heapq import merge
from operator import attrgetter
from typing import IO, TYPE_CHECKING, Any, Literal, NamedTuple

import polars as pl

from sim.exchange.importing.pairing import pair
from sim.recording import Recording
from sim.tools import Registry

if TYPE_CHECKING:
    from sim.exchange.importing.lines import AnimationLine

TOLERANCE_MS = 100
REACH_MS = 2000
"""An event that is this much further off than the tolerance is no longer early or late, but missing and extra."""
_BATCH = 4096


class Shown(NamedTuple):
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


class Finding(NamedTuple):
    kind: Literal["missing", "extra", "early", "late", "severity", "emphasis"]
    t_ms: int
    """When the event was due or, for an extra one, when it came."""
    tool: str
    event: str
    line: int | None
    expected: int | bool | None
    """A time, a severity or an emphasis, as `kind` says. So is `logged`."""
    logged: int | bool | None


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

    def to_data(self) -> dict[str, Any]:
        counts = Counter(finding.kind for finding in self.findings)
        return vars(self) | {"counts": dict(counts), "findings": [finding._asdict() for finding in self.findings]}


class Testimony:
    """The log's animation events, kept in a scratch file until the recording is there to compare them with."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch, self._batches = scratch, 0
        self._latest: list[tuple[Any, ...]] = []
        self.gaps: list[Gap] = []
        self.animates = False
        """Whether there is more than the stops that the world made."""

    def add(self, t_ms: int, event: "AnimationLine", line: int, by_world: bool) -> None:
        self.animates |= not by_world
        self._latest.append((t_ms, event.tool, event.event, event.severity, event.emphasis, event.reason, line))
        if len(self._latest) == _BATCH:
            pickle.dump(self._latest, self._scratch)
            self._latest, self._batches = [], self._batches + 1

    def __iter__(self) -> Iterator[Shown]:
        self._scratch.seek(0)
        for _ in range(self._batches):
            yield from map(Shown._make, pickle.load(self._scratch))
        yield from map(Shown._make, self._latest)


def judge(recording: Recording, testimony: Testimony, tolerance_ms: int) -> Conformance:
    verdict = Conformance(tolerance_ms, judged=testimony.animates)
    if not verdict.judged:
        return verdict
    batches = recording.batches("animations", Shown._fields[:-1])
    expected = (Shown(*row) for rows in batches for row in pl.DataFrame(rows).iter_rows())
    open_tools: set[str] = set()
    events: Iterable[Shown] = merge(expected, testimony, key=attrgetter("t_ms"))
    if testimony.gaps:
        events = _certain(events, testimony.gaps, recording.registry, open_tools)
    end_ms = recording.episode().duration_ms
    for burst in _bursts(events, tolerance_ms + REACH_MS):
        verdict.expected += sum(event.line is None and event.reason != "end" for event in burst)
        verdict.findings += _findings(burst, tolerance_ms, end_ms)
    verdict.findings.sort(key=attrgetter("t_ms", "tool"))
    verdict.not_judged = sorted(open_tools)
    return verdict


def _certain(events: Iterable[Shown], gaps: list[Gap], registry: Registry, open_tools: set[str]) -> Iterator[Shown]:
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


def _bursts(events: Iterable[Shown], reach_ms: int) -> Iterator[list[Shown]]:
    """Events of one tool and kind, split wherever no pair could reach across."""
    pending: dict[tuple[str, str], list[Shown]] = defaultdict(list)
    for event in events:
        key = event.tool, event.event
        if pending[key] and event.t_ms - pending[key][-1].t_ms > reach_ms:
            yield pending.pop(key)
        pending[key].append(event)
    yield from pending.values()


def _findings(burst: list[Shown], tolerance_ms: int, end_ms: int) -> Iterator[Finding]:
    expected, logged = [it for it in burst if not it.line], [it for it in burst if it.line]
    pairs = pair([it.t_ms for it in expected], [it.t_ms for it in logged], tolerance_ms, tolerance_ms + REACH_MS)
    for index, due in enumerate(expected):
        where = due.t_ms, due.tool, due.event
        if index not in pairs:
            if due.reason != "end" and due.t_ms + tolerance_ms <= end_ms:  # Otherwise it could still have come in time.
                yield Finding("missing", *where, None, due.t_ms, None)
            continue
        shown = logged[pairs[index]]
        if abs(shown.t_ms - due.t_ms) > tolerance_ms:
            yield Finding("late" if shown.t_ms > due.t_ms else "early", *where, shown.line, due.t_ms, shown.t_ms)
        if due.event != "stop" and None not in (shown.severity, due.severity) and shown.severity != due.severity:
            yield Finding("severity", *where, shown.line, due.severity, shown.severity)
        if due.event != "stop" and shown.emphasis not in (None, due.emphasis):
            yield Finding("emphasis", *where, shown.line, due.emphasis, shown.emphasis)
    for index in sorted(set(range(len(logged))) - set(pairs.values())):
        extra = logged[index]
        yield Finding("extra", extra.t_ms, extra.tool, extra.event, extra.line, None, extra.t_ms)
