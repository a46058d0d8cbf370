"""A file of a model's answers, and which row each one answers."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from sim.dataset.formats import NotJson, json_lines
from sim.dataset.manifest import SPLITS
from sim.dataset.prompt import Answer, parse_answer
from sim.dataset.prompt.answers import WRAPPERS
from sim.dataset.records import ROW_KEYS
from sim.errors import InputError

_ROW_ID = re.compile(rf"({'|'.join(SPLITS)})-\d+")
_ID_KEY = re.compile(r"(?:custom|row|doc|sample|example|question|task|item)?_?(?:id|idx|index)|row|key", re.IGNORECASE)
_SERVERS_ID = re.compile(r"(?:chatcmpl|cmpl|gen|resp|msg|call|batch_req)[-_].*")


def answers_by_row(
    predictions: str | Path | Iterable[Any], labels: Mapping[str, Answer], split: str, actions: Collection[str]
) -> dict[str, Answer]:
    """Matched by row id if the answers have one, and else by order. Each row must have exactly one."""
    file = Path(predictions) if isinstance(predictions, str | Path) else None
    answers: list[tuple[int, str | None, Answer]] = []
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
        if isinstance(value, dict) and "messages" in value and value.keys().isdisjoint(WRAPPERS):
            unread |= value.keys() - ROW_KEYS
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
