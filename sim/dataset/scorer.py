"""`sim.dataset.score`: matching a model's answers to rows, and comparing their calls with the labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from sim.dataset.answers import WRAPPERS, ModelAnswer, parse_answer
from sim.dataset.manifest import SPLITS, rules_of
from sim.dataset.meanings import meant
from sim.dataset.rows import ROW_KEYS, NotJson, StoredRow
from sim.dataset.storage import Dataset, json_lines
from sim.errors import InputError
from sim.policy import RulePolicy
from sim.tools import Call, Payload, Registry, Tool, to_json

OUTCOMES = (
    "right_call",
    "right_abstention",
    "missed_call",
    "needless_call",
    "wrong_tool",
    "wrong_argument",
    "unparsable",
    "wrong_reply",
)
TOOL_COUNTS = ("expected", "right_call", "missed_call", "needless_call", "wrong_argument", "unparsable")

_TRAINERS_KEYS = {"prompt", "completion"}
"""A row as TRL takes it, with the label under `completion`."""
_ROW_ID = re.compile(rf"({'|'.join(SPLITS)})-\d+")
_ID_KEY = re.compile(r"(?:custom|row|doc|sample|example|question|task|item)?_?(?:id|idx|index)|row|key", re.IGNORECASE)
_SERVERS_ID = re.compile(r"(?:chatcmpl|cmpl|gen|resp|msg|call|batch_req)[-_].*")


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
    """How many rows have each of OUTCOMES. A row has exactly one."""
    tools: dict[str, dict[str, int]]
    """For each tool, how many of its calls were expected, right, missed and so on."""
    mistakes: list[Mistake]

    def to_data(self) -> dict[str, Any]:
        return asdict(self)


class _Finding(NamedTuple):
    tool: str
    outcome: str
    detail: str = ""


class _Expected(NamedTuple):
    label: ModelAnswer
    replies: list[str]
    """All that could have answered the driver. Empty where the reply is not judged."""


def score(folder: str | Path, predictions: str | Path | Iterable[Any], *, split: str = "test") -> Score:
    """Score a JSON Lines file of answers, or the answers themselves, against the last message of each row."""
    dataset = Dataset(folder)
    registry, expected = dataset.registry, dict(dataset.by_id(split, partial(_expected, dataset)))
    labels = {row_id: it.label for row_id, it in expected.items()}
    judge = CallJudge(registry, _rules(dataset), (call for label in labels.values() for call in label.calls))
    answers = _answers_by_row(predictions, labels, split, registry.actions)
    outcomes, mistakes = dict.fromkeys(OUTCOMES, 0), []
    tools: dict[str, Counter[str]] = defaultdict(Counter)
    for row_id, label in labels.items():
        answer = answers[row_id]
        findings = list(judge.compare(label.calls, answer))
        for finding in findings:
            tools[finding.tool].update([finding.outcome] + ["expected"] * (finding.outcome != "needless_call"))
        outcome = "unparsable" if answer.problem else _outcome(findings)
        detail = answer.problem or "; ".join(f"{it.tool}: {it.detail}" for it in findings if it.detail)
        replies = expected[row_id].replies
        if outcome.startswith("right") and replies and label.text not in meant(answer.text.strip(), replies):
            outcome, detail = "wrong_reply", f"expected {to_json(label.text)}, got {to_json(answer.text)}"
        outcomes[outcome] += 1
        if not outcome.startswith("right"):
            mistakes.append(Mistake(row_id, outcome, detail))
    by_tool = {name: {key: counts[key] for key in TOOL_COUNTS} for name, counts in sorted(tools.items())}
    return Score(len(labels), (len(labels) - len(mistakes)) / len(labels), outcomes, by_tool, mistakes)


def _expected(dataset: Dataset, row: StoredRow) -> _Expected:
    calls = [Call(call.tool, dataset.registry.action(call.tool).check(call.arguments)) for call in row.label.calls]
    replies = dataset.speech.replies(row.inquiry, row.shown, row.language) if dataset.speech and row.inquiry else []
    return _Expected(row.label._replace(calls=calls), replies)


def _rules(dataset: Dataset) -> list[RulePolicy]:
    languages = dataset.manifest["languages"]
    return [rules for it in languages if (rules := rules_of(dataset.manifest["policy"], dataset.registry, it))]


class CallJudge:
    """Compares calls with a label. A text is right if it is nearer to the label's than to the policy's others."""

    def __init__(self, registry: Registry, rules: Iterable[RulePolicy], labels: Iterable[Call] = ()) -> None:
        """The policy's texts are those of its `rules`, in each language, and those in the `labels`."""
        self._registry = registry
        self._texts: dict[tuple[str, str], set[str]] = defaultdict(set)
        of_rules = (Call(it.call.tool.name, it.call.arguments) for each in rules for it in each.possible_calls())
        for tool, arguments, _ in chain(of_rules, labels):
            for name, value in arguments.items():
                if registry.actions[tool].fields[name].kind == "text":
                    self._texts[tool, name].add(value)

    def is_right(self, label: Sequence[Call], calls: Sequence[Call]) -> bool:
        return all(it.outcome == "right_call" for it in self.compare(label, ModelAnswer(list(calls))))

    def compare(self, label: Sequence[Call], answer: ModelAnswer) -> Iterator[_Finding]:
        """A finding for each call that is expected or made, in any order. A repeated call is needless."""
        if answer.problem:
            yield from (_Finding(call.tool, "unparsable") for call in label)
            return
        unmatched = list(answer.calls)
        for expected in label:
            tool = self._registry.action(expected.tool)
            faults = {
                at: self._fault(tool, expected.arguments, it.arguments)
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
            is_known = call.tool in self._registry.tools
            yield _Finding(call.tool, "needless_call", "not needed" if is_known else "no such tool")

    def _fault(self, tool: Tool, expected: Payload, given: Any) -> str:
        """What is wrong with the arguments, or nothing. A text that is optional may be added or left out."""
        try:
            given = tool.trigger.rest | tool.check(given)
        except InputError as error:
            return str(error)
        expected = tool.trigger.rest | expected
        for name, column in tool.fields.items():
            wanted, got = expected.get(name), given.get(name)
            if column.kind != "text":
                is_right = got == wanted
            elif not wanted or (not got and name not in tool.parameters.get("required", ())):
                is_right = True
            else:
                is_right = wanted in meant(got or "", self._texts[tool.name, name])
            if not is_right:
                return f"{name}: expected {to_json(wanted)}, got {to_json(got)}"
        return ""


def _outcome(findings: list[_Finding]) -> str:
    found = {finding.outcome for finding in findings}
    if {"missed_call", "needless_call"} <= found:
        return "wrong_tool"
    gravest_first = ("missed_call", "needless_call", "wrong_argument", "right_call")
    return next((outcome for outcome in gravest_first if outcome in found), "right_abstention")


def _answers_by_row(
    predictions: str | Path | Iterable[Any], labels: Mapping[str, ModelAnswer], split: str, actions: Collection[str]
) -> dict[str, ModelAnswer]:
    """Each row's one answer, matched by row id if the answers have one, and else by order."""
    file = Path(predictions) if isinstance(predictions, str | Path) else None
    answers: list[tuple[int, str | None, ModelAnswer]] = []
    unread: set[str] = set()
    other_ids: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for line, value in json_lines(file) if file else enumerate(predictions, 1):  # type: ignore[arg-type]
        answer = parse_answer(value, actions)
        if isinstance(value, NotJson) and not answer.calls:
            raise InputError("not valid JSON; expected one answer a line, with raw text as a JSON string", file, line)
        ids = _ids_in(value)
        row_id = next((it for it in ids.values() if it in labels or _ROW_ID.fullmatch(it)), None)
        answers.append((line, row_id, answer))
        for key, other in () if row_id else ids.items():
            other_ids[key].append((line, other))
        if isinstance(value, dict) and "prediction" not in value:
            keys = [key for key in WRAPPERS if value.get(key) is not None]
            if len(keys) > 1 and any(parse_answer(value[key], actions).calls != answer.calls for key in keys):
                problem = f"`{keys[0]}` and `{keys[1]}` differ, and one may be the label"
                raise InputError(f"{problem}; put the model's answer under `prediction`", file, line)
            if ("messages" in value and not keys) or value.keys() >= _TRAINERS_KEYS:
                unread |= value.keys() - ROW_KEYS - _TRAINERS_KEYS
    by_row = _matched(answers, labels.keys(), split, file)
    for key, others in other_ids.items():
        if len({other for _, other in others}) > 1 and (stray := _out_of_order(others)):
            problem = f"{stray[1]!r} is no row's id, so the order may be another; give each answer its row's `id`"
            raise InputError(f"{problem}, such as {next(iter(labels))}", file, stray[0], key)
    if unread and by_row == labels:
        problem = f"these are the rows with their own labels, and {min(map(str, unread))!r} is not read"
        raise InputError(f"{problem}; put the model's answer under `prediction`", file)
    return by_row


def _matched(
    answers: list[tuple[int, str | None, ModelAnswer]], ids: Collection[str], split: str, file: Path | None
) -> dict[str, ModelAnswer]:
    if len(answers) != len(ids):
        raise InputError(f"expected an answer for each row of {split}: {len(ids):,}, got {len(answers):,}", file)
    if not any(row_id for _, row_id, _ in answers):
        return dict(zip(ids, (answer for _, _, answer in answers), strict=True))
    by_row = {}
    for line, row_id, answer in answers:
        if row_id is None:
            raise InputError("other answers have a row's id, and this one has none", file, line, "id")
        if row_id not in ids:
            raise InputError(f"{split} has no row {row_id}", file, line, "id")
        if row_id in by_row:
            raise InputError(f"{row_id} has been answered already", file, line, "id")
        by_row[row_id] = answer
    return by_row


def _ids_in(value: Any) -> dict[str, str]:
    """Whatever may say which row an answer is for, by its key. The id that a server gave its response does not."""
    fields = value if isinstance(value, dict) else {}
    is_servers = _SERVERS_ID.fullmatch(str(fields.get("id"))) or fields.get("object") == "chat.completion"
    return {
        key: str(it)
        for key, it in fields.items()
        if it is not None and (_ID_KEY.fullmatch(str(key)) or (isinstance(it, str) and _ROW_ID.fullmatch(it)))
        if not (key == "id" and is_servers and not _ROW_ID.fullmatch(str(it)))
    }


def _out_of_order(ids: list[tuple[int, str]]) -> tuple[int, str] | None:
    """The first of the ids, with its line, that does not count on from the one before, as request-2 from request-1."""
    for (_, before), (line, name) in pairwise(ids):
        numbers = [re.search(r"\d{1,18}\Z", it) for it in (before, name)]
        if not (numbers[0] and numbers[1] and int(numbers[1][0]) == int(numbers[0][0]) + 1):
            return line, name
    return None
