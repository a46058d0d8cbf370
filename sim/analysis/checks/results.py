"""What `sim.check` found, as objects, as JSON data and as JUnit XML."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from sim.analysis.commands import plot_command
from sim.analysis.expectations import Status, Tally, Verdict
from sim.files.durations import format_duration
from sim.files.outputs import new_file

LONGEST_LEAD_UP_MS = 120_000
"""The most that a failure's plot shows of the window in which it failed."""

Kind = Literal["expectation", "rule", "recording"]

_JUNIT_SIGNATURE = rb"<testsuites?[\s>]"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Failure:
    """One episode's failure: when it was, what `came`, and the `plot` command that shows it."""

    episode: int
    scenario: str
    t_ms: int
    came: str
    plot: str

    @classmethod
    def of(cls, verdict: Verdict, recording: Path, end_ms: int) -> "Failure":
        t_ms = verdict.t_ms or 0
        from_ms = max(verdict.from_ms or 0, t_ms - LONGEST_LEAD_UP_MS)
        if verdict.from_ms == 0 and t_ms == end_ms:  # It was due at any time, so all of the episode is of interest.
            from_ms = 0
        plot = plot_command(recording, verdict.episode, from_ms, t_ms, end_ms)
        return cls(verdict.episode, verdict.scenario, t_ms, verdict.detail, plot)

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
        lines += [f"{key}: {text}" for key, text in (("source", self.source), ("confirmed", self.confirmed)) if text]
        for failure in self.failures:
            lines += [str(failure), f"  {failure.plot}"]
        if self.failures and (more := self.tally.failed - len(self.failures)):
            lines.append(f"and {more:,} more")
        return lines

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
        from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

        root = Element("testsuites", _junit_counts("sim check", self.results))
        for group in dict.fromkeys(result.group for result in self.results):
            results = [result for result in self.results if result.group == group]
            suite = SubElement(root, "testsuite", _junit_counts(group, results))
            for result in results:
                case = SubElement(suite, "testcase", classname=_xml(group), name=_xml(result.name))
                if result.status == "failed":
                    message = str(result.failures[0]) if result.failures else result.expected
                    SubElement(case, "failure", message=_xml(message)).text = _xml("\n".join(result.explanation()))
                elif result.status == "not applicable":
                    SubElement(case, "skipped", message=_xml(f"not applicable: {result.tally.reason}"))
        indent(root)
        with new_file(Path(path), _JUNIT_SIGNATURE, overwrite) as staged:
            ElementTree(root).write(staged, encoding="utf-8", xml_declaration=True)


def _junit_counts(name: str, results: Sequence[Result]) -> dict[str, str]:
    statuses = Counter(result.status for result in results)
    counts = {"tests": len(results), "failures": statuses["failed"], "errors": 0, "skipped": statuses["not applicable"]}
    return {"name": _xml(name)} | {key: str(count) for key, count in counts.items()}


def _xml(text: str) -> str:
    """Escape the characters that XML has no way to write, and ElementTree lets through."""
    return _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], text)
