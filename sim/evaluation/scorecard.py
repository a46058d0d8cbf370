"""What an evaluation found, by scenario and in total."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean, median_low
from typing import Any

from sim.analysis.commands import command_line
from sim.analysis.comparison import share_interval
from sim.analysis.expectations import Tally
from sim.evaluation.evidence import (
    CRASHES,
    FALSE_ALARM_CHANCE,
    HARM,
    Measure,
    Score,
    Test,
    enough_evidence,
    tests_of,
    with_totals,
)
from sim.sweeps.runner import harm_kph, nuisance_per_h

SUSPICIOUS = 3.0
"""The evidence from which a loss that is not established is still worth a look."""

Data = dict[str, Any]


@dataclass
class Entry:
    """One scenario's episodes, by replicate."""

    name: str
    ordinary: bool
    run: list[str]
    """The command that runs it with the policy."""
    baseline_run: list[str] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    baseline: list[Score] = field(default_factory=list)

    def command(self, replicate: int, side: str = "policy") -> str:
        return command_line([*(self.run if side == "policy" else self.baseline_run), "--replicate", str(replicate)])

    def tallies(self, scores: Iterable[Score]) -> dict[Measure, Tally]:
        """Of the checks that applied. A failure's `episode` is its replicate."""
        tallies: dict[Measure, Tally] = {}
        for replicate, score in enumerate(scores):
            for measure, verdict in score.verdicts.items():
                verdict.episode = replicate
                tallies.setdefault(measure, Tally(self.name, measure.name)).add(verdict)
        return tallies


def tests_in(entries: Iterable[Entry]) -> list[Test]:
    return with_totals(
        [test for it in entries if it.baseline for test in tests_of(it.name, it.ordinary, it.scores, it.baseline)]
    )


@dataclass(frozen=True, repr=False)
class Scorecard:
    """`to_dict()` is what `sim evaluate --json` prints."""

    policy: str
    baseline: str | None
    seed: int
    entries: Sequence[Entry]
    notes: list[str]

    def __repr__(self) -> str:
        return f"<Scorecard of {self.policy}: {len(self.entries)} scenarios, {len(self.worse)} things worse>"

    @property
    def ok(self) -> bool:
        """Whether nothing is worse than under the baseline, and no episode ended in an error."""
        return not (self.worse or self.errors)

    @cached_property
    def _tests(self) -> list[Test]:
        return tests_in(self.entries)

    @cached_property
    def worse(self) -> list[Data]:
        """What is worse than under the baseline beyond chance, crashes first, each with its worst case."""
        return self._changes(1, enough_evidence(self._tests))

    @cached_property
    def errors(self) -> list[Data]:
        """For each scenario in which a policy raised an error, the first such episode."""
        found = []
        for entry in self.entries:
            for side, scores in (("policy", entry.scores), ("baseline", entry.baseline)):
                if failed := [at for at, score in enumerate(scores) if score.error]:
                    case = {
                        "replicate": failed[0],
                        "error": scores[failed[0]].error,
                        "command": entry.command(failed[0], side),
                    }
                    found.append({"scenario": entry.name, "of": side, "episodes": len(failed), **case})
        return found

    def _changes(self, sign: int, least: float, below: float = float("inf")) -> list[Data]:
        found = [(test, evidence) for test in self._tests if least <= (evidence := test.evidence(sign)) < below]
        named = {test.measure for test, _ in found if test.scenario}
        crashed = {test.scenario for test, _ in found if test.measure == CRASHES}
        # A total, or the harm of more crashes, would only say the same again.
        found = [it for it in found if it[0].scenario or it[0].measure not in named]
        found = [it for it in found if it[0].measure != HARM or it[0].scenario not in crashed]
        found.sort(key=lambda it: (it[0].measure not in (CRASHES, HARM), it[0].measure.kind != "intervention", -it[1]))
        return [self._change(test, evidence, sign) for test, evidence in found]

    def _change(self, test: Test, evidence: float, sign: int) -> Data:
        losses: Counter[str] = Counter()
        for pair in test.pairs:
            losses[pair.scenario] += sign * ((test.loss(pair) > 0) - (test.loss(pair) < 0))
        (scenario, _), (worse, better) = losses.most_common(1)[0], test.counts
        entry = next(entry for entry in self.entries if entry.name == scenario)
        pair = max(
            (pair for pair in test.pairs if pair.scenario == scenario),
            key=lambda pair: (sign * test.loss(pair), entry.scores[pair.replicate].harm_kph),
        )
        score = entry.scores[pair.replicate]
        verdict = score.verdicts.get(test.measure)
        return {
            "scenario": scenario,
            "in_total": test.scenario is None,
            "kind": test.measure.kind,
            "measure": test.measure.name,
            "policy": _rounded(fmean(it.policy for it in test.pairs)),
            "baseline": _rounded(fmean(it.baseline for it in test.pairs)),
            "pairs": len(test.pairs),
            "worse": worse,
            "better": better,
            "evidence": float(f"{evidence:.3g}"),
            "replicate": pair.replicate,
            "came": verdict.detail if verdict else _figure_of(test.measure, score, pair.policy, pair.baseline),
            "command": entry.command(pair.replicate),
        }

    def to_dict(self) -> Data:
        enough, entries = enough_evidence(self._tests), self.entries
        return {
            "policy": self.policy,
            "baseline": self.baseline,
            "seed": self.seed,
            "ok": self.ok,
            "notes": self.notes,
            "tests": len(self._tests),
            "false_alarm_chance": FALSE_ALARM_CHANCE,
            "worse": self.worse,
            "unclear": self._changes(1, SUSPICIOUS, enough),
            "better": self._changes(-1, enough),
            "errors": self.errors,
            "total": self._figures(entries),
            "scenarios": {
                it.name: {
                    "ordinary": it.ordinary,
                    **self._figures([it]),
                    "hardest": _hardest(it),
                    "checks": _checks(it),
                }
                for it in entries
            },
        }

    def _figures(self, entries: Sequence[Entry]) -> Data:
        own = _figures([(entry, entry.scores) for entry in entries])
        return own | {"baseline": _figures([(entry, entry.baseline) for entry in entries]) if self.baseline else None}

    def write_report(self, path: str | Path, overwrite: bool = False) -> Path:
        """Write one HTML file."""
        from sim.evaluation.report import write_page

        return write_page(self.to_dict(), Path(path), overwrite)

    def write_junit(self, path: str | Path, overwrite: bool = False) -> None:
        """With a baseline, a case fails if it is worse than under that. Without, if it is a check that is not met."""
        from sim.analysis.checks.junit import write_junit
        from sim.evaluation.report import junit_cases

        write_junit(Path(path), "sim evaluate", junit_cases(self.to_dict()), overwrite)


def _figures(sides: Sequence[tuple[Entry, Sequence[Score]]]) -> Data:
    scores = [score for _, own in sides for score in own]
    ordinary = [score for entry, own in sides if entry.ordinary for score in own]
    crashes = sum(it.crashed for it in scores)
    tallies = [(measure.kind, tally) for entry, own in sides for measure, tally in entry.tallies(own).items()]
    leads_s = [score.lead_s for score in scores if score.lead_s is not None]

    def met(kind: str) -> Data:
        statuses = [tally.status for of, tally in tallies if of == kind]
        return {"met": statuses.count("passed"), "of": len(statuses)}

    return {
        "episodes": len(scores),
        "duration_ms": sum(it.duration_ms for it in scores),
        "timeouts": sum(it.timeouts for it in scores),
        "crashes": crashes,
        "crash_share_interval": [_rounded(it) for it in share_interval(crashes, len(scores))],
        "harm_kph": _rounded(harm_kph(scores)),
        "expectations": met("expectation"),
        "rules": met("rule"),
        "lead_s": {"count": len(leads_s), "min": min(leads_s), "p50": median_low(leads_s)} if leads_s else None,
        "needless_interventions": sum(tally.failed for kind, tally in tallies if kind == "intervention"),
        "nuisance_per_h": _rounded(nuisance_per_h(ordinary)) if any(it.duration_ms for it in ordinary) else None,
    }


def _checks(entry: Entry) -> list[Data]:
    of_baseline = entry.tallies(entry.baseline)
    return [
        {
            "kind": measure.kind,
            "name": measure.name,
            "status": tally.status,
            "passed": tally.passed,
            "failed": tally.failed,
            "share": tally.share,
            "baseline_failed": of_baseline.get(measure, Tally("", "")).failed if entry.baseline else None,
            "came": tally.failures[0].detail if tally.failed else None,
            "command": entry.command(tally.failures[0].episode) if tally.failed else None,
        }
        for measure, tally in entry.tallies(entry.scores).items()
    ]


def _hardest(entry: Entry) -> Data | None:
    """The crash that did the most harm."""
    if not (crashes := [(score.harm_kph, -at) for at, score in enumerate(entry.scores) if score.crashed]):
        return None
    most_kph, at = max(crashes)
    return {"replicate": -at, "harm_kph": _rounded(most_kph), "command": entry.command(-at)}


def _figure_of(measure: Measure, score: Score, own: float, other: float) -> str:
    if measure == CRASHES:
        return f"a crash with a harm of {score.harm_kph:.1f} km/h" if score.crashed else "no crash"
    return f"{own:.3g} against {other:.3g}"


def _rounded(number: float) -> float:
    return round(number, 4)
