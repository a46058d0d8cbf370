"""`sim.check`: a recording against its scenarios' expectations, and against files of timing rules."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sim.analysis.checks.results import Failure, Kind, Report, Result
from sim.analysis.checks.rule_files import LIBRARY, RuleSources, read_rules
from sim.analysis.expectations import Tally, Verdict
from sim.analysis.expectations import tally as tally_by_scenario
from sim.analysis.expectations.judges import episodes_of, judge_episodes
from sim.recording import Recording, load
from sim.recording.format import UNFINISHED, EpisodeRow
from sim.scenario.expectations import describe, label_of

__all__ = ["LIBRARY", "check"]


def check(
    recording: Recording | Path | str,
    *,
    rules: RuleSources = None,
    episode: int | None = None,
) -> Report:
    """Judge every episode, or one, by its scenario's expectations and by timing rules.

    `rules` are files, `published` (the default), `interventions` or `none`. An episode that did not run to its end
    fails the check, and so does an incomplete recording.
    """
    recording = load(recording)
    has_truth = recording.row_count("truth") > 0
    loaded = read_rules(rules, recording.registry, recording.columns if has_truth else recording.registry.columns)
    rows = episodes_of(recording, episode) or [recording.episode()]  # which explains why there is none
    of_rules, ends_ms = [Tally("", name) for name in loaded], {row.episode: row.duration_ms for row in rows}

    def own_verdicts() -> Iterator[Verdict]:
        for own, by_rules in judge_episodes(recording, rows, [(name, it.expectation) for name, it in loaded.items()]):
            for of_rule, verdict in zip(of_rules, by_rules, strict=True):
                of_rule.add(verdict)
            yield from own

    def result(kind: Kind, tally: Tally, expected: str, entry: Mapping[str, Any]) -> Result:
        failures = [Failure.of(verdict, recording.path, ends_ms[verdict.episode]) for verdict in tally.failures]
        return Result(kind, expected, tally, failures, entry.get("source", ""), entry.get("confirmed", ""))

    entries = {
        (scenario["name"], label_of(entry)): entry
        for scenario in recording.manifest.get("scenarios", ())
        for entry in scenario["file"].get("expect", ())
    }
    results = []
    for tally in tally_by_scenario(own_verdicts()):
        entry = entries[tally.scenario, tally.expectation]
        results.append(result("expectation", tally, describe(entry), entry))
    for rule, tally in zip(loaded.values(), of_rules, strict=True):
        results.append(result("rule", tally, describe(rule.entry), rule.entry))
    for expected, tally in _incompleteness(rows, complete=recording.complete or episode is not None):
        results.append(result("recording", tally, expected, {}))
    return Report(recording.path, len(rows), results)


def _incompleteness(rows: Sequence[EpisodeRow], complete: bool) -> Iterator[tuple[str, Tally]]:
    """A failure, with what was expected, for each way in which a recording stops short."""
    ends = Tally("", "episodes_finish", passed=sum(row.outcome not in UNFINISHED for row in rows))
    for row in rows:
        if row.outcome in UNFINISHED:
            detail = f"its outcome is {row.outcome}"
            ends.add(Verdict(row.episode, row.scenario, ends.expectation, "failed", detail, row.duration_ms))
    if ends.failed:
        yield "each episode runs to its end", ends
    if not complete:
        yield "a complete recording, but its run was stopped or is still going", Tally("", "complete", failed=1)
