"""Files of timing rules, read for the tools and true quantities at hand."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sim.conditions import Column
from sim.errors import InputError
from sim.files import bundled
from sim.files.documents import Document
from sim.scenario.expectations import Expectation, check_entries, label_of, read_expectation
from sim.tools import Registry, load_registry

LIBRARY = Path(__file__).parent / "rules"
PUBLISHED, INTERVENTIONS = "published", "interventions"

RuleSources = str | Path | Sequence[str | Path] | None


class TimingRule(NamedTuple):
    """An expectation that belongs to no scenario."""

    entry: Mapping[str, Any]
    """The rule as its file has it."""
    expectation: Expectation | str
    """The parsed rule, or the reason why it cannot be judged here."""


def read_rules(sources: RuleSources, registry: Registry, columns: Mapping[str, Column]) -> dict[str, TimingRule]:
    """By name, the rules of some files or bundled sets. None is the published ones."""
    loaded: dict[str, TimingRule] = {}
    for source in [PUBLISHED] if sources is None else [sources] if isinstance(sources, str | Path) else sources:
        for rule in _read(Document.read(bundled.find("rules", source, LIBRARY)), registry, columns):
            if loaded.setdefault(name := label_of(rule.entry), rule) is not rule:
                raise InputError(f"a rule of an earlier file is also called {name!r}", source)
    return loaded


def _read(document: Document, registry: Registry, columns: Mapping[str, Column]) -> Iterator[TimingRule]:
    has_truth = any(name.startswith("truth.") for name in columns)

    def parsed(entry: Any) -> Expectation:
        try:
            return read_expectation(entry, registry, columns, None, {})
        except InputError:
            # Slow to import, and needed only to tell a true quantity from a slip.
            from sim.world.models import BUILT_IN

            return read_expectation(entry, registry, {**BUILT_IN.named_truth, **columns}, None, {})

    for position, entry in enumerate(check_entries(document)):
        try:
            with document.blame("checks", position):
                expectation = parsed(entry)
        except InputError as error:
            if document.folder != LIBRARY or registry.to_data() == load_registry().to_data():
                raise
            yield TimingRule(entry, f"it does not fit the recording's own tools: {error.problem}")
            continue
        tests = [test for condition in expectation.conditions() for test in condition.comparisons()]
        missing = [name for test in tests for name in sorted(test.names()) if name not in columns]
        lacks = "is older than that" if has_truth else "has no truth"
        yield TimingRule(entry, f"needs {missing[0]}, and the recording {lacks}" if missing else expectation)
