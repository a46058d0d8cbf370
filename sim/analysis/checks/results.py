"""What `sim.check` found, as objects, as JSON data and as JUnit XML."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from sim.analysis.checks.junit import JunitCase, write_junit
from sim.analysis.commands import plot_command, view_command
from sim.analysis.expectations import Status, Tally, Verdict
from sim.files.durations import format_duration

LONGEST_LEAD_UP_MS = 120_000
"""The most that a failure's plot shows of the window in which it failed."""

Kind = Literal["expectation", "rule", "recording"]


@dataclass(frozen=True)
class Failure:
    """One episode's failure: when it was, what `came`, and the `plot` and `view` commands that show it."""

    episode: int
    scenario: str
    t_ms: int
    came: str
    plot: str
    view: str

    @classmethod
    def of(cls, verdict: Verdict, recording: Path, end_ms: int) -> "Failure":
        t_ms = verdict.t_ms or 0
        from_ms = max(verdict.from_ms or 0, t_ms - LONGEST_LEAD_UP_MS)
        if verdict.from_ms == 0 and t_ms == end_ms:  # It was due at any time, so all of the episode is of interest.
            from_ms = 0
        plot = plot_command(recording, verdict.episode, from_ms, t_ms, end_ms)
        view = view_command(recording, verdict.episode, t_ms)
        return cls(verdict.episode, verdict.scenario, t_ms, verdict.detail, plot, view)

    def __str__(self) -> str:
        return f"episode {self.episode} ({self.scenario}) at {format_duration(self.t_ms)}: {self.came}"


@dataclass(frozen=True)
class Result:
    """One expectation over its scenario's episodes, or one rule over all episodes."""

    kind: Kind
    expected: str
    tally: Tally
    failures: list[Failure]
    """The first few failures."""
    source: str = ""
    confirmed: str = ""

    @property
    def name(self) -> str:
        return self.tally.expectation

    @property
    def status(self) -> Status:
        return self.tally.status

    @property
    def group(self) -> str:
        return {"expectation": self.tally.scenario, "rule": "timing rules", "recording": "recording"}[self.kind]

    def explanation(self) -> list[str]:
        """The lines that tell a person why it failed."""
        lines = [f"expected: {self.expected}"]
        if self.tally.share < 1:
            lines.append(f"met in {self.tally.passed:,} of {self.tally.passed + self.tally.failed:,} episodes")
        lines += [f"{key}: {text}" for key, text in (("source", self.source), ("confirmed", self.confirmed)) if text]
        for failure in self.failures:
            lines += [str(failure), f"  {failure.plot}", f"  {failure.view}"]
        if self.failures and (more := self.tally.failed - len(self.failures)):
            lines.append(f"and {more:,} more")
        return lines

    def as_case(self) -> JunitCase:
        if self.status == "failed":
            message = str(self.failures[0]) if self.failures else self.expected
            return JunitCase(self.group, self.name, "failed", message, "\n".join(self.explanation()))
        return JunitCase(self.group, self.name, self.status, f"not applicable: {self.tally.reason}")

    def to_data(self) -> dict[str, Any]:
        tally = self.tally
        return {
            "kind": self.kind,
            "scenario": tally.scenario or None,
            "name": self.name,
            "status": self.status,
            "passed": tally.passed,
            "failed": tally.failed,
            "not_applicable": tally.not_applicable,
            "share": tally.share,
            "reason": tally.reason or None,
            "expected": self.expected,
            "source": self.source or None,
            "confirmed": self.confirmed or None,
            "failures": [vars(failure) for failure in self.failures],
        }


@dataclass(frozen=True)
class Report:
    """A result for each expectation and rule that a recording was judged by."""

    recording: Path
    episodes: int
    results: list[Result]

    @property
    def ok(self) -> bool:
        """Whether nothing failed."""
        return not self.count("failed")

    def count(self, status: Status) -> int:
        return sum(result.status == status for result in self.results)

    def __getitem__(self, name: str) -> Result:
        """The first result with this name."""
        for result in self.results:
            if result.name == name:
                return result
        raise KeyError(name)

    def to_data(self) -> dict[str, Any]:
        results = [result.to_data() for result in self.results]
        return {"recording": str(self.recording), "episodes": self.episodes, "ok": self.ok, "results": results}

    def write_junit(self, path: str | Path, overwrite: bool = False) -> None:
        """Write JUnit XML, with a suite for each scenario and one for the rules, and a case for each result."""
        write_junit(Path(path), "sim check", map(Result.as_case, self.results), overwrite)
