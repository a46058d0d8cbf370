"""A file of a model's answers, and which row each one answers."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from sim.dataset.formats import NotJson, json_lines
from sim.dataset.manifest import SPLITS
from sim.dataset.prompt import Answer, parse_answer
from sim.dataset.prompt.answers import WRAPPERS
from sim.dataset.records import ROW_KEYS
from sim.errors import InputError

_ROW_ID = re.compile(rf"({'|'.join(SPLITS)})-\d+")


def answers_by_row(
    predictions: str | Path | Iterable[Any], labels: Mapping[str, Answer], split: str
) -> dict[str, Answer]:
    """Matched by row id if the answers have one, and else by order. Each row must have exactly one."""
    file = Path(predictions) if isinstance(predictions, str | Path) else None
    answers: list[tuple[int, str | None, Answer]] = []
    unread: set[str] = set()
    for line, value in json_lines(file) if file else enumerate(predictions, 1):  # type: ignore[arg-type]
        answer = parse_answer(value)
        if isinstance(value, NotJson) and not answer.calls:
            raise InputError("not valid JSON; expected one answer a line, with raw text as a JSON string", file, line)
        answers.append((line, _row_id(value), answer))
        if isinstance(value, dict) and "messages" in value and value.keys().isdisjoint(WRAPPERS):
            unread |= value.keys() - ROW_KEYS
    by_row = _matched(answers, labels.keys(), split, file)
    if unread and by_row == labels:
        problem = f"these are the rows with their own labels, and {min(map(str, unread))!r} is not read"
        raise InputError(f"{problem}; put the model's answer under `prediction`", file)
    return by_row


def _matched(
    answers: list[tuple[int, str | None, Answer]], ids: Collection[str], split: str, file: Path | None
) -> dict[str, Answer]:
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


def _row_id(value: Any) -> str | None:
    """A response's own id, such as chatcmpl-1, is none."""
    names = [value.get(key) for key in ("id", "custom_id")] if isinstance(value, dict) else []
    return next((name for name in names if isinstance(name, str) and _ROW_ID.fullmatch(name)), None)
