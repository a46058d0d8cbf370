"""Judges a recording, and gathers the verdicts into a report."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from sim.analysis.checks.report import Failure, Report, Result
from sim.analysis.checks.rule_file import Rule, load_rules
from sim.analysis.expectations import Tally, Verdict
from sim.analysis.expectations import tally as tally_by_scenario
from sim.analysis.expectations.judging import episodes_of, judge_episodes
from sim.errors import InputError
from sim.recording import Recording, load
from sim.recording.tables import UNFINISHED, EpisodeRow
from sim.scenario.expectations import describe, label_of

RuleSource = str | Path


def check(
    recording: Recording | Path | str,
    *,
    rules: RuleSource | Sequence[RuleSource] | None = None,
    episode: int | None = None,
) -> Report:
    """Judge every episode, or one, by its scenario's expectations and by timing rules.

    `rules` are files, `published` (the default) or `none`. An episode that did not run to its end fails the check, and
    so does an incomplete recording.
    """
    recording = load(recording)
    loaded = _load(["published"] if rules is None else [rules] if isinstance(rules, str | Path) else rules, recording)
    rows = episodes_of(recording, episode) or [recording.episode()]  # which explains why there is none
    of_rules = [Tally("", rule.name) for rule in loaded]

    def own_verdicts() -> Iterator[Verdict]:
        for own, by_rules in judge_episodes(recording, rows, [(rule.name, rule.expectation) for rule in loaded]):
            for of_rule, verdict in zip(of_rules, by_rules, strict=True):
                of_rule.add(verdict)
            yield from own

    of_scenarios = tally_by_scenario(own_verdicts())
    ends_ms = {row.episode: row.duration_ms for row in rows}

    def failures(tally: Tally) -> list[Failure]:
        return [Failure.of(verdict, recording.path, ends_ms[verdict.episode]) for verdict in tally.failures]

    entries = {
        (scenario["name"], label_of(entry)): entry
        for scenario in recording.manifest.get("scenarios", ())
        for entry in scenario["file"].get("expect", ())
    }
    results = []
    for tally in of_scenarios:
        entry = entries[tally.scenario, tally.expectation]
        notes = entry.get("source", ""), entry.get("confirmed", "")
        results.append(Result("expectation", describe(entry), tally, failures(tally), *notes))
    for rule, tally in zip(loaded, of_rules, strict=True):
        results.append(Result("rule", rule.text, tally, failures(tally), rule.source, rule.confirmed))
    for expected, tally in _flaws(rows, complete=recording.complete or episode is not None):
        results.append(Result("recording", expected, tally, failures(tally)))
    return Report(recording.path, len(rows), results)


def _load(sources: Sequence[RuleSource], recording: Recording) -> list[Rule]:
    rules: dict[str, Rule] = {}
    for source in sources:
        for rule in load_rules(source, recording):
            if rules.setdefault(rule.name, rule) is not rule:
                raise InputError(f"a rule of an earlier file is also called {rule.name!r}", source)
    return list(rules.values())


def _flaws(rows: Sequence[EpisodeRow], complete: bool) -> Iterator[tuple[str, Tally]]:
    """What is missing from a recording cannot have passed."""
    ends = Tally("", "episodes_finish", passed=sum(row.outcome not in UNFINISHED for row in rows))
    for row in rows:
        if row.outcome in UNFINISHED:
            detail = f"its outcome is {row.outcome}"
            ends.add(Verdict(row.episode, row.scenario, ends.expectation, "failed", detail, row.duration_ms))
    if ends.failed:
        yield "each episode runs to its end", ends
    if not complete:
        yield "a complete recording, but its run was stopped or is still going", Tally("", "complete", failed=1)
