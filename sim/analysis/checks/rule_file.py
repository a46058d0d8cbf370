"""A file of timing rules: expectations that belong to no scenario."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim.conditions import Column
from sim.errors import InputError
from sim.files import bundled
from sim.files.documents import Document
from sim.recording import Recording
from sim.scenario.expectations import Expectation, check_entries, describe, label_of, read_expectation
from sim.tools import Registry, load_registry

LIBRARY = Path(__file__).parent / "rules"


@dataclass(frozen=True)
class Rule:
    name: str
    text: str
    source: str
    confirmed: str
    expectation: Expectation | str
    """Or else the reason why this recording cannot be judged by it."""


def load_rules(source: str | Path, recording: Recording) -> list[Rule]:
    """The rules of a file, or of `published` or `none`, as they apply to a recording."""
    document = Document.read(bundled.find("rules", source, LIBRARY))
    has_truth, columns = recording.row_count("truth") > 0, recording.columns
    if not has_truth:
        from sim.world import NAMED_TRUTH  # Slow to import, and needed only to tell a true quantity from a slip.

        columns = columns | NAMED_TRUTH
    rules = []
    for position, entry in enumerate(check_entries(document)):
        with document.blame("checks", position):
            expectation = _read(entry, recording.registry, columns, ours=document.folder == LIBRARY)
        if not has_truth and isinstance(expectation, Expectation) and (needed := _truth_in(expectation)):
            expectation = f"needs {needed[0]}, and the recording has no truth"
        text = describe(entry)
        rules.append(Rule(label_of(entry), text, entry.get("source", ""), entry.get("confirmed", ""), expectation))
    return rules


def _read(entry: Any, registry: Registry, columns: Mapping[str, Column], ours: bool) -> Expectation | str:
    try:
        return read_expectation(entry, registry, columns, None, {})
    except InputError as error:
        if not ours or registry.to_data() == load_registry().to_data():
            raise
        return f"it does not fit the recording's own tools: {error.problem}"


def _truth_in(expectation: Expectation) -> list[str]:
    names = (comparison.name for condition in expectation.conditions() for comparison in condition.comparisons())
    return [name for name in names if name.startswith("truth.")]
