"""Reading a row back from its file, trusting nothing in it."""

import json
from typing import Any, NamedTuple

from pydantic import Field

from sim.dataset.formats import NotJson
from sim.dataset.prompt import STATUS_TOOL, Answer, parse_answer
from sim.errors import InputError, inside
from sim.files.validation import Strict, validate
from sim.policy import Observation
from sim.tools import Payload


class _Message(Strict):
    role: str
    content: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    tool_call_id: str | None = None
    name: str | None = None


class _Record(Strict):
    id: str
    scenario: str
    episode: str
    t_ms: int
    language: str
    metadata: str = ""
    messages: list[_Message] = Field(min_length=3)
    tools: list[dict[str, Any]] | str


ROW_KEYS = frozenset(_Record.model_fields)


class _Status(Strict):
    arguments: dict[str, Any]
    ago_ms: int
    in_effect: bool
    scripted: bool = False


class _Shown(Strict):
    context: dict[str, dict[str, Any]]
    held_ms: dict[str, int]
    actions: dict[str, _Status]


class ReadRow(NamedTuple):
    id: str
    scenario: str
    episode: str
    language: str
    messages: list[Payload]
    tools: list[Any]
    fetched: list[str]
    """The tools that a multi-turn row calls before it acts."""
    shown: Observation
    label: Answer


def read_row(record: Any) -> ReadRow:
    """Raises InputError if it is not a row."""
    if isinstance(record, NotJson):
        raise InputError("not valid JSON")
    row = validate(_Record, record)
    with inside("messages"):
        fetched, shown = _prompt_of(record["messages"])
        validate(_Shown, shown)
        if (label := parse_answer(record["messages"][-1])).problem:
            raise InputError(label.problem)
    with inside("tools"):
        tools = _loads(row.tools, list) if isinstance(row.tools, str) else row.tools
    origin = row.id, row.scenario, row.episode, row.language
    return ReadRow(*origin, record["messages"], tools, fetched, Observation(**shown), label)


def _prompt_of(messages: list[Payload]) -> tuple[list[str], Payload]:
    fetches = parse_answer(messages[2]).calls if len(messages) > 3 else []
    between = ["assistant", *["tool"] * len(fetches)] if fetches else []
    roles = [message["role"] for message in messages]
    if roles[0] not in ("system", "developer") or roles[1:] != ["user", *between, "assistant"]:
        raise InputError(f"expected the instructions, the user, any calls with their results, and the answer: {roles}")
    if not fetches:
        return [], _loads(messages[1].get("content"), dict)
    results = {}
    for call, made, result in zip(fetches, messages[2].get("tool_calls") or (), messages[3:], strict=False):
        if result.get("tool_call_id") != made.get("id") or (result.get("name") or call.tool) != call.tool:
            raise InputError(f"the result after {call.tool} belongs to another call")
        results[call.tool] = _loads(result.get("content"), dict)
    status = results.pop(STATUS_TOOL, {})
    return [call.tool for call in fetches], {"context": results, **status}


def _loads(text: str | None, expected: type) -> Any:
    try:
        value = json.loads(text or "")
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from None
    if not isinstance(value, expected):
        raise InputError(f"expected a JSON {'object' if expected is dict else 'list'}")
    return value
