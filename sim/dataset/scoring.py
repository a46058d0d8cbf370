"""sim.dataset.score: a typed comparison of a model's calls with the labels."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from sim.dataset.predictions import answers_by_row
from sim.dataset.prompt import Answer
from sim.dataset.records import ReadRow
from sim.dataset.stored import Stored
from sim.errors import InputError
from sim.tools import Call, Payload, Registry, Tool, to_json

OUTCOMES = (
    "right_call",
    "right_abstention",
    "missed_call",
    "needless_call",
    "wrong_tool",
    "wrong_argument",
    "unparsable",
)
OF_A_TOOL = ("expected", "right_call", "missed_call", "needless_call", "wrong_argument", "unparsable")


@dataclass(frozen=True)
class Mistake:
    id: str
    outcome: str
    detail: str


@dataclass(frozen=True)
class Score:
    rows: int
    accuracy: float
    """The share of rows that are wholly right."""
    outcomes: dict[str, int]
    """Rows. Each has one outcome."""
    tools: dict[str, dict[str, int]]
    """Calls, by tool."""
    mistakes: list[Mistake]

    def to_data(self) -> dict[str, Any]:
        return asdict(self)


class _Finding(NamedTuple):
    tool: str
    outcome: str
    detail: str = ""


def score(folder: str | Path, predictions: str | Path | Iterable[Any], *, split: str = "test") -> Score:
    """Score a JSON Lines file of answers, or the answers themselves, against the last message of each row."""
    stored = Stored(folder)
    registry, labels = stored.registry, dict(stored.by_id(split, partial(_label, stored.registry)))
    answers = answers_by_row(predictions, labels, split, registry.actions)
    outcomes, mistakes = dict.fromkeys(OUTCOMES, 0), []
    tools: dict[str, Counter[str]] = defaultdict(Counter)
    for row_id, label in labels.items():
        answer = answers[row_id]
        findings = list(_compare(label.calls, answer, registry))
        for finding in findings:
            tools[finding.tool].update([finding.outcome] + ["expected"] * (finding.outcome != "needless_call"))
        outcomes[outcome := "unparsable" if answer.problem else _outcome(findings)] += 1
        if not outcome.startswith("right"):
            detail = answer.problem or "; ".join(f"{it.tool}: {it.detail}" for it in findings if it.detail)
            mistakes.append(Mistake(row_id, outcome, detail))
    by_tool = {name: {key: counts[key] for key in OF_A_TOOL} for name, counts in sorted(tools.items())}
    return Score(len(labels), (len(labels) - len(mistakes)) / len(labels), outcomes, by_tool, mistakes)


def _label(registry: Registry, row: ReadRow) -> Answer:
    calls = [Call(call.tool, registry.action(call.tool).check(call.arguments)) for call in row.label.calls]
    return row.label._replace(calls=calls)


def _compare(label: Sequence[Call], answer: Answer, registry: Registry) -> Iterator[_Finding]:
    """In any order of calls. A second call of a tool is needless, even if it is the same."""
    if answer.problem:
        yield from (_Finding(call.tool, "unparsable") for call in label)
        return
    unmatched = list(answer.calls)
    for expected in label:
        tool = registry.action(expected.tool)
        faults = {
            at: _fault(tool, expected.arguments, it.arguments)
            for at, it in enumerate(unmatched)
            if it.tool == tool.name
        }
        if not faults:
            yield _Finding(tool.name, "missed_call", "not called")
            continue
        best = min(faults, key=lambda at: bool(faults[at]))
        del unmatched[best]
        yield _Finding(tool.name, "wrong_argument" if faults[best] else "right_call", faults[best])
    for call in unmatched:
        yield _Finding(call.tool, "needless_call", "not needed" if call.tool in registry.tools else "no such tool")


def _fault(tool: Tool, expected: Payload, given: Any) -> str:
    """What is wrong with the arguments, or nothing. Any free text will do, unless it is required and empty."""
    try:
        given = tool.trigger.rest | tool.check(given)
    except InputError as error:
        return str(error)
    expected = tool.trigger.rest | expected
    for name, column in tool.fields.items():
        if column.kind != "text" and given.get(name) != expected.get(name):
            return f"{name}: expected {to_json(expected.get(name))}, got {to_json(given.get(name))}"
        if column.kind == "text" and name in tool.parameters.get("required", ()) and not given[name].strip():
            return f"{name}: the text is empty"
    return ""


def _outcome(findings: list[_Finding]) -> str:
    found = {finding.outcome for finding in findings}
    if {"missed_call", "needless_call"} <= found:
        return "wrong_tool"
    gravest_first = ("missed_call", "needless_call", "wrong_argument", "right_call")
    return next((outcome for outcome in gravest_first if outcome in found), "right_abstention")
