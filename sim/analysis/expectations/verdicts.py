"""What became of an expectation: in one episode, and over many."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Status = Literal["passed", "failed", "not applicable"]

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

    @property
    def status(self) -> Status:
        return "failed" if self.failed else "passed" if self.passed else "not applicable"

    @property
    def failing_episodes(self) -> list[int]:
        return [verdict.episode for verdict in self.failures]

    def add(self, verdict: Verdict) -> None:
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
