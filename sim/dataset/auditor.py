"""`sim.dataset.audit`: checks of the rows as they are in their files, taking no count from the build on trust."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, Literal

from sim.dataset.explanation import Explanation
from sim.dataset.manifest import SPLITS
from sim.dataset.prompt import Prompter
from sim.dataset.rows import (
    KINDS,
    NO_CALL_REASONS,
    RowCounts,
    StoredRow,
    digest,
    read_row,
    readings_key,
    reason_for_no_call,
)
from sim.dataset.shortcuts import BlindRows
from sim.dataset.storage import Dataset
from sim.dataset.tokens import TRAINERS_DEFAULT, RowTokens, counter, length_to_set
from sim.errors import InputError, inside
from sim.policy import Observation
from sim.policy.timers import tools_of
from sim.tools import Call, to_json

MOST_SHARED = 0.2
"""The share of a validation or test split that may have a training row's decisive readings."""
MOST_UNEVEN = 50
"""How many times the rarest Action's rows the commonest may have."""
NO_CALL_SHARES = (0.1, 0.6)
MOST_AUC = 0.75
"""For telling call from no call with the readings' values hidden."""
MOST_EXAMPLES = 5

Status = Literal["passed", "warning", "failed", "not checked"]


@dataclass
class Check:
    """The result of one of the audit's checks."""

    name: str
    status: Status = "passed"
    summary: str = ""
    figures: dict[str, Any] = field(default_factory=dict)
    faults: int = 0
    examples: list[str] = field(default_factory=list)
    """The first faults, each with its file and line."""

    def fail(self, fault: str) -> None:
        self.status, self.faults = "failed", self.faults + 1
        if len(self.examples) < MOST_EXAMPLES:
            self.examples.append(fault)


@dataclass(frozen=True)
class Audit:
    rows: dict[str, int]
    checks: dict[str, Check]

    @property
    def ok(self) -> bool:
        return all(check.status != "failed" for check in self.checks.values())

    def to_data(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}


def audit(
    folder: str | Path,
    *,
    min_rows: int | None = None,
    max_bytes: int | None = None,
    max_tokens: int | None = None,
    tokenizer: str | Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Audit:
    """Check a dataset. Gaps in coverage only warn, unless `min_rows` says how many rows each tool must be in.

    A row may have `max_tokens`, or else as many as the card says. They are estimated, unless a `tokenizer` is named.
    """
    auditor = _Auditor(Dataset(folder), max_bytes, max_tokens, tokenizer)
    for split in SPLITS:
        auditor.read(split, progress)
    auditor.sum_up(min_rows)
    return Audit(auditor.rows, auditor.checks)


class _Auditor:
    def __init__(
        self, dataset: Dataset, max_bytes: int | None, max_tokens: int | None, tokenizer: str | Path | None
    ) -> None:
        self._dataset, self._max_bytes = dataset, max_bytes
        self._manifest, self._registry, self._layout = dataset.manifest, dataset.registry, dataset.layout
        self._blind, self._tokens = BlindRows(self._manifest["rows"]), RowTokens(counter(tokenizer))
        self._is_estimate, self._max_tokens = tokenizer is None, max_tokens or self._manifest.get("max_length")
        self._most_tokens, self._varying, self._prefixes = 0, Counter[int](), Counter[tuple[int, ...]]()
        names = ("schema", "labels", "duplicates", "leakage", "coverage", "balance", "shortcuts", "tokens", "length")
        self.checks, self.rows = {name: Check(name) for name in names}, dict.fromkeys(SPLITS, 0)
        self._counts, self._lengths, self._ids = RowCounts(), Counter[int](), set[str]()
        self._splits: dict[str | bytes, str] = {}
        """The split in which each prompt and each episode was first seen."""
        self._trained: set[object] = set()
        self._shared = {"same_readings": Counter[str](), "same_rules_and_calls": Counter[str]()}

    def read(self, split: str, progress: Callable[[int, int], None] | None) -> None:
        file, total = self._layout.file(split), sum(self._manifest["rows"].values())
        for line, record in self._dataset.records(split):
            self.rows[split] += 1
            if progress:
                progress(sum(self.rows.values()), total)
            where = f"{file}:{line}"
            try:
                row = read_row(record)
                self._check_schemas(row)
                prompter = self._dataset.prompter(row.language)
                _check_timers(row.shown, prompter)
                told = prompter.told(row.shown, row.messages[1].get("content") or "")
            except InputError as error:
                self.checks["schema"].fail(f"{where}: {error}")
                continue
            explanation = as_told = prompter.explainer.explain(row.shown) if prompter.explainer else None
            if prompter.explainer:
                as_told = explanation if told is row.shown else prompter.explainer.explain(told)
                self._check_label(row, prompter, told, as_told, where)
            if not prompter.is_json and prompter(row.shown, inquiry=row.inquiry).text != row.messages[1]["content"]:
                self.checks["labels"].fail(f"{where}: the user's message is not the one that its observation gives")
            self._counts.add(row.shown, row.label.calls, as_told)
            self._check_repeats(row, prompter, explanation, split, where)
            self._blind.add(row, split)
            self._count_tokens(row, where)
            self._lengths[size := len(to_json([row.messages, row.tools]).encode(errors="replace"))] += 1
            if self._max_bytes and size > self._max_bytes:
                self.checks["length"].fail(f"{where}: {size:,} bytes, over the limit of {self._max_bytes:,}")
        if self.rows[split] != (written := self._manifest["rows"].get(split)):
            self.checks["schema"].fail(f"{file}: it has {self.rows[split]} rows, and was built with {written}")

    def _check_schemas(self, row: StoredRow) -> None:
        declared, offered = self._layout.declarations, set()
        for at, tool in enumerate(row.tools):
            match tool:
                case {"function": {"name": str() as name}} if tool == declared.get(name):
                    offered.add(name)
                case _:
                    raise InputError("this is not one of the dataset's tools", place=("tools", at))
        for call in row.label.calls:
            with inside(call.tool):
                self._registry.action(call.tool).check(call.arguments)
        if stray := sorted({*row.fetched, *(call.tool for call in row.label.calls)} - offered):
            raise InputError(f"{stray[0]} is called, and is not among the row's tools")
        if not (row.label.calls or row.label.text):
            raise InputError("the answer has neither a call nor a reply")
        for name, state in row.shown.context.items():
            with inside(name):
                self._registry.context_tool(name).check(state, partial=True)

    def _check_label(
        self, row: StoredRow, prompter: Prompter, told: Observation, explanation: Explanation | None, where: str
    ) -> None:
        assert prompter.rules
        calls = prompter.rules(told)
        reply = None if calls else prompter.wording.replies[reason_for_no_call(explanation)]
        if row.inquiry:
            speech = self._dataset.speech
            if not (exchange := speech and speech.exchange(row.inquiry, told, row.language, calls)):
                self.checks["labels"].fail(f"{where}: no answer is known to {row.inquiry!r} with these readings")
                return
            calls, reply = calls + exchange.calls, exchange.reply
        made, label = _as_text(calls), _as_text(row.label.calls)
        if made == label and reply:
            made, label = repr(reply), repr(row.label.text)
        if made != label:
            self.checks["labels"].fail(f"{where}: the label is {label}, and the policy gives {made}")

    def _count_tokens(self, row: StoredRow, where: str) -> None:
        instructions = row.messages[0].get("content") or ""
        fixed, varying = self._tokens.fixed(instructions, row.tools), self._tokens.varying(row.messages)
        self._prefixes[fixed, hash((instructions, *(it["function"]["name"] for it in row.tools)))] += 1
        self._varying[varying] += 1
        self._most_tokens = max(self._most_tokens, tokens := fixed + varying + self._tokens.around(row.messages))
        if self._max_tokens and tokens > self._max_tokens:
            self.checks["tokens"].fail(f"{where}: {tokens:,} tokens, so a length of {self._max_tokens:,} cuts it off")

    def _check_repeats(
        self, row: StoredRow, prompter: Prompter, explanation: Explanation | None, split: str, where: str
    ) -> None:
        leakage, duplicates = self.checks["leakage"], self.checks["duplicates"]
        # Sorted, so that a copy with its keys in another order is still found.
        text = json.dumps(row.shown.to_dict(), sort_keys=True)
        shown = Observation(**json.loads(text))
        key = digest(f"{text}{row.inquiry}" if prompter.is_json else row.messages[1].get("content") or "")
        if (first := self._splits.get(key)) not in (None, split):
            leakage.fail(f"{where}: its prompt is also in {first}")
        elif first:
            duplicates.fail(f"{where}: an earlier row has the same prompt")
        elif row.id in self._ids:
            duplicates.fail(f"{where}: an earlier row has the id {row.id}")
        self._splits.setdefault(key, split)
        self._ids.add(row.id)
        if (first := self._splits.setdefault(row.episode, split)) != split:
            leakage.fail(f"{where}: its episode {row.episode} is also in {first}")
        if split != "test" and row.scenario in self._manifest["hold_out"]:
            leakage.fail(f"{where}: {row.scenario} is held out for the test")
        rules = tuple(rule.name for rule in explanation.holding) if explanation else ()
        keys = readings_key(shown, explanation), (rules, frozenset(call.tool for call in row.label.calls))
        if split == "train":
            self._trained.update(keys)
        else:
            for counts, shared_key in zip(self._shared.values(), keys, strict=True):
                counts[split] += shared_key in self._trained

    def sum_up(self, min_rows: int | None) -> None:
        checks, total = self.checks, sum(self.rows.values())
        checks["schema"].summary = f"{total:,} rows: their tools, readings and calls against the schemas"
        checks["duplicates"].summary = "prompts and ids within each split"
        checks["labels"].summary = "the rule file's answer to each prompt against the label"
        if "file" not in self._manifest["policy"]:
            checks["labels"].status = "not checked"
            checks["labels"].summary = "the policy is no rule file, so its labels cannot be derived again"
        self._sum_up_leakage(checks["leakage"])
        self._sum_up_coverage(checks["coverage"], min_rows)
        self._sum_up_shortcuts(checks["shortcuts"])
        if self._lengths:
            self._sum_up_tokens(checks["tokens"])
            self._sum_up_balance(checks["balance"])
            mean = round(sum(size * rows for size, rows in self._lengths.items()) / self._lengths.total())
            checks["length"].figures = {"mean_bytes": mean, "longest_bytes": max(self._lengths)}
            checks["length"].summary = f"{mean:,} bytes a row on average, {max(self._lengths):,} at most"

    def _sum_up_shortcuts(self, check: Check) -> None:
        if not (shortcut := self._blind.measure()):
            check.status, check.summary = "not checked", "too few rows with calls, or without, to learn from"
            return
        check.figures = shortcut._asdict()
        check.summary = f"with the readings' values hidden, call is told from no call with an AUC of {shortcut.auc:.2f}"
        if shortcut.auc - 2 * shortcut.standard_error > MOST_AUC:
            check.fail(f"the limit is {MOST_AUC}: a model can learn when to call from timers and earlier calls alone")
        elif shortcut.auc > MOST_AUC:
            check.status = "warning"

    def _sum_up_tokens(self, check: Check) -> None:
        fixed, varying = max(tokens for tokens, _ in self._prefixes), round(median(self._varying.elements()))
        check.figures = {
            "longest": self._most_tokens,
            "max_length": self._max_tokens or length_to_set(self._most_tokens),
            "prefixes": len(self._prefixes),
            "longest_prefix": fixed,
            "median_varying": varying,
            "estimated": self._is_estimate,
        }
        check.summary = (
            f"{'about ' * self._is_estimate}{self._most_tokens:,} at most, for a length of "
            f"{check.figures['max_length']:,}; a median of {varying:,} after the instructions and tools, "
            f"which come in {len(self._prefixes):,} form{'s' * (len(self._prefixes) > 1)}"
        )
        if not self._max_tokens and self._most_tokens > TRAINERS_DEFAULT:
            check.status = "warning"  # The card of format 1 names no length.

    def _sum_up_leakage(self, check: Check) -> None:
        for name, counts in self._shared.items():
            check.figures[name] = {split: counts[split] / max(self.rows[split], 1) for split in SPLITS[1:]}
        readings, rules = check.figures.values()
        check.summary = (
            f"of the test rows, {readings['test']:.1%} have a training row's decisive readings, "
            f"and {rules['test']:.1%} its rules and Actions"
        )
        for split, share in readings.items():
            if share > MOST_SHARED:
                check.fail(
                    f"{share:.1%} of {split} has a training row's decisive readings; the limit is {MOST_SHARED:.0%}"
                )

    def _sum_up_coverage(self, check: Check, min_rows: int | None) -> None:
        actions = {name: self._counts.actions[name] for name in self._registry.actions}
        readings = {name: self._counts.readings[name] for name in self._registry.context}
        check.figures = {"actions": actions, "readings": readings}
        check.summary = (
            f"{len(self._counts.readings)} of {len(readings)} Context tools, "
            f"{len(self._counts.actions)} of {len(actions)} Actions"
        )
        for name, rows in (actions | readings).items():
            if min_rows and rows < min_rows:
                check.fail(f"{name} is in {rows:,} rows, fewer than {min_rows:,}")
            elif not rows and check.status == "passed":
                check.status = "warning"

    def _sum_up_balance(self, check: Check) -> None:
        kinds, counts = self._counts.kinds, self._counts.actions.values() or [0]
        silent = sum(kinds[reason] for reason in NO_CALL_REASONS) / self._lengths.total()
        check.figures = {"kinds": {kind: kinds[kind] for kind in KINDS}, "no_call_share": silent}
        check.summary = f"{min(counts):,} to {max(counts):,} rows an Action; {silent:.0%} with no call"
        if max(counts) > MOST_UNEVEN * min(counts) or not NO_CALL_SHARES[0] <= silent <= NO_CALL_SHARES[1]:
            check.status = "warning"


def _check_timers(shown: Observation, prompter: Prompter) -> None:
    for name, timed in prompter.rules.timed.items() if prompter.rules and shown.timers else ():
        if name not in shown.timers and tools_of(timed) <= shown.context.keys():
            raise InputError(f"the rules need the timer `{name}`", field="timers")


def _as_text(calls: Iterable[Call]) -> str:
    texts = sorted(f"{call.tool}{to_json(dict(sorted(call.arguments.items())))}" for call in calls)
    return ", ".join(texts) or "no call"
