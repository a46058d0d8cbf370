"""Verdicts on an expectation: from the windows that it opens in one episode, and tallied over many."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from operator import itemgetter
from typing import Literal, NamedTuple

from sim.analysis.expectations.stretches import FOREVER_MS, Stretch
from sim.conditions import Condition
from sim.files.durations import SECOND_MS, format_duration
from sim.scenario.expectations import Expectation, Occurrence

Status = Literal["passed", "failed", "not applicable"]
Find = Callable[[Occurrence | Condition], Sequence[Stretch]]

MOST_FAILURES_KEPT = 5


@dataclass(slots=True)
class Verdict:
    episode: int
    scenario: str
    expectation: str
    """Its name, or else its text."""
    status: Status
    detail: str
    """What came, or why it did not apply."""
    t_ms: int | None = None
    """When it failed: the deadline that was missed, or the time of what should not have come."""
    from_ms: int | None = None
    """The start of the window in which it failed."""
    share: float = 1
    """The least share of episodes that must meet the expectation."""


@dataclass
class Tally:
    """One expectation, over the episodes of one scenario."""

    scenario: str
    expectation: str
    passed: int = 0
    failed: int = 0
    not_applicable: int = 0
    failures: list[Verdict] = field(default_factory=list)
    """The first few."""
    reason: str = ""
    """Why it did not apply, in the first episode where it did not."""
    share: float = 1

    @property
    def status(self) -> Status:
        if not (applied := self.passed + self.failed):
            return "not applicable"
        return "passed" if self.passed / applied >= self.share else "failed"

    @property
    def failing_episodes(self) -> list[int]:
        return [verdict.episode for verdict in self.failures]

    def add(self, verdict: Verdict) -> None:
        self.share = min(self.share, verdict.share)
        if verdict.status == "passed":
            self.passed += 1
        elif verdict.status == "failed":
            self.failed += 1
            if len(self.failures) < MOST_FAILURES_KEPT:
                self.failures.append(verdict)
        else:
            self.not_applicable += 1
            self.reason = self.reason or verdict.detail


def tally(verdicts: Iterable[Verdict]) -> list[Tally]:
    """Counts for each scenario and expectation, in the order in which they first come."""
    tallies: dict[tuple[str, str], Tally] = {}
    for verdict in verdicts:
        if (key := (verdict.scenario, verdict.expectation)) not in tallies:
            tallies[key] = Tally(*key)
        tallies[key].add(verdict)
    return list(tallies.values())


class Outcome(NamedTuple):
    status: Status
    detail: str
    t_ms: int | None = None
    from_ms: int | None = None


_LAPSED = Outcome("not applicable", "the situation ended before the deadline")
_CUT_OFF = Outcome("not applicable", "the episode ended first")
_UNFINISHED = Outcome("not applicable", "the episode did not run to its end")
_NO_SITUATION = Outcome("not applicable", "the situation never arose")


def judge(expected: Expectation, find: Find, first_ms: int, end_ms: int, finished: bool) -> Outcome:
    """An expectation fails if any of its windows failed, and otherwise passes if any passed."""
    windows = list(_windows(expected, find, first_ms))
    if not windows:
        if expected.when or not (anchor := expected.after or expected.before):
            return _NO_SITUATION
        verb = "started" if anchor.kind == "step" else "came"
        return Outcome("not applicable", f"{' or '.join(anchor.names)} never {verb}")
    found, deadlines = find(expected.subject), find(expected.by) if expected.by else ()
    best = _LAPSED
    for window in windows:
        outcome = _judge_window(expected, window, found, deadlines, end_ms if finished else end_ms - 1, finished)
        if outcome.status == "failed":
            return outcome
        best = best if best.status == "passed" else outcome
    if not (finished or expected.wanted) and (expected.after or expected.when):
        return _UNFINISHED  # A later window might have failed.
    return best


def _windows(expected: Expectation, find: Find, first_ms: int) -> Iterator[Stretch]:
    """From when each is judged, and when its situation ends."""
    if expected.before:
        for at_ms, _ in find(expected.before):
            from_ms = first_ms if expected.within_ms is None else max(at_ms - expected.within_ms, first_ms)
            yield from_ms, at_ms + 1
    elif not expected.when:
        anchors = find(expected.after) if expected.after else [(first_ms, first_ms + 1)]
        yield from ((from_ms, FOREVER_MS) for from_ms, _ in anchors)
    elif situations := find(expected.when):
        anchors = find(expected.after) if expected.after else situations
        for since_ms, over_ms in situations:
            if (from_ms := _first(anchors, since_ms)) < over_ms:
                yield from_ms, over_ms


def _first(stretches: Sequence[Stretch], from_ms: int) -> int:
    """The first instant from `from_ms` on that is in a stretch, or FOREVER_MS."""
    at = bisect_right(stretches, from_ms, key=itemgetter(1))
    return max(stretches[at][0], from_ms) if at < len(stretches) else FOREVER_MS


def margin_of(expected: Expectation, find: Find, end_ms: int, greatest: Callable[[int, int], float]) -> float:
    """How near an expectation came to failing, in the nearest of its windows. Infinite where no number tells.

    For a condition that is its own margin, of which `greatest` gives the most between two times. For an occurrence
    that is wanted by a deadline, it is the seconds to spare.
    """
    least, deadlines = inf, find(expected.by) if expected.by else ()
    for window in _windows(expected, find, 0):
        (from_ms, over_ms), due_ms = window, _due_ms(expected, window, deadlines, end_ms, True)
        if expected.wanted and (due_ms >= over_ms or due_ms > end_ms):
            continue
        if isinstance(expected.subject, Condition):
            nearest = greatest(from_ms, min(due_ms, over_ms - 1))
            least = min(least, nearest if expected.wanted else -nearest)
        elif expected.wanted:
            least = min(least, (due_ms - min(_first(find(expected.subject), from_ms), end_ms + 1)) / SECOND_MS)
    return least


def _due_ms(expected: Expectation, window: Stretch, deadlines: Sequence[Stretch], last_ms: int, finished: bool) -> int:
    from_ms, over_ms = window
    if expected.before:
        return over_ms - 1 - expected.lead_ms
    if expected.by:
        return _first(deadlines, from_ms)
    if expected.within_ms is not None:
        return from_ms + expected.within_ms
    if over_ms < FOREVER_MS:
        return over_ms - 1
    # A situation that the episode's end cuts off owes nothing yet.
    return last_ms if finished and not (expected.when and expected.wanted) else FOREVER_MS


def _judge_window(
    expected: Expectation,
    window: Stretch,
    found: Sequence[Stretch],
    deadlines: Sequence[Stretch],
    last_ms: int,
    finished: bool,
) -> Outcome:
    from_ms, over_ms = window
    due_ms = _due_ms(expected, window, deadlines, last_ms, finished)
    fell_due = due_ms < over_ms and due_ms <= last_ms
    came_ms = _first(found, from_ms)

    if came_ms <= due_ms and came_ms < over_ms:
        if not expected.wanted:
            return Outcome("failed", _moment(expected, came_ms, from_ms), came_ms, from_ms)
        # What was there before the situation is no answer to it, unless one fell due.
        left_over = expected.when and came_ms == from_ms and _first(found, from_ms - 1) < from_ms
        if fell_due or not left_over:
            return Outcome("passed", _moment(expected, came_ms, from_ms))
    elif fell_due and expected.wanted:
        came = "never came" if came_ms >= over_ms else f"came {_moment(expected, came_ms, from_ms)}"
        if came_ms >= over_ms and over_ms < FOREVER_MS:
            came = f"had not come when the situation ended at {format_duration(over_ms)}"
        if expected.before:
            lead = format_duration(over_ms - 1 - came_ms) if came_ms < over_ms else ""
            came = f"what must come first came only {lead} before" if lead else "what must come first had not"
            detail = f"{' or '.join(expected.before.names)} came at {format_duration(over_ms - 1)}, and {came}"
            return Outcome("failed", detail, over_ms - 1, from_ms)
        return Outcome("failed", f"due by {format_duration(due_ms)}; {came}", due_ms, from_ms)
    elif fell_due:
        return Outcome("passed", "")
    return _LAPSED if over_ms < FOREVER_MS else _CUT_OFF if finished else _UNFINISHED


def _moment(expected: Expectation, t_ms: int, from_ms: int) -> str:
    text = f"at {format_duration(t_ms)}"
    if expected.after:
        return f"{text}, {format_duration(t_ms - from_ms)} after {' or '.join(expected.after.names)}"
    return f"{text}, {format_duration(t_ms - from_ms)} into the situation" if expected.when else text
