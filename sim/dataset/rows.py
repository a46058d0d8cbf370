"""A row of a dataset: as it is written, as it is read back, and how rows are compared and counted."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import Field
from xxhash import xxh3_64_digest

from sim.dataset.answers import ModelAnswer, parse_answer
from sim.dataset.explanation import Explanation
from sim.dataset.prompt import SPOKEN, STATUS_TOOL, Prompt
from sim.errors import InputError, inside
from sim.files.validation import Strict, validate
from sim.policy import Observation
from sim.tools import Call, Payload, to_json

NO_CALL_REASONS = ("quiet", "near_miss", "low_confidence", "already_handled")
KINDS = ("one_call", "several_calls", "stand_down", "just_past_threshold", *NO_CALL_REASONS)


class Origin(NamedTuple):
    """The columns that say where a row comes from."""

    id: str
    scenario: str
    episode: str
    t_ms: int
    language: str


class Row(NamedTuple):
    """A prompt with its label, ready to be written in any layout."""

    origin: Origin
    prompt: Prompt
    multi_turn: bool
    calls: Sequence[Call]
    reply: str
    """Empty where there are calls, unless the driver has spoken."""
    columns: Payload
    """What the messages do not give back: the `observation` and the `inquiry`, unless they are JSON."""
    rejected: Sequence[Call] | None = None
    """What a student wrongly answered."""


def reason_for_no_call(explanation: Explanation | None) -> str:
    """One of NO_CALL_REASONS. Without a rule file there is no explanation, and the reason is `quiet`."""
    if explanation and explanation.low_confidence:
        return "low_confidence"
    if explanation and explanation.near_miss:
        return "near_miss"
    return "already_handled" if explanation and explanation.holding else "quiet"


def readings_key(shown: Observation, explanation: Explanation | None) -> bytes:
    """Equal for rows whose decisive readings are equal, whatever their timers, history and distractors."""
    context = shown.context
    decisive = [name for name in explanation.decisive if name in context] if explanation else []
    return digest(to_json([(name, context[name]) for name in decisive or sorted(context)]))


def digest(text: str) -> bytes:
    return xxh3_64_digest(text.encode(errors="replace"))


@dataclass
class RowCounts:
    """How many rows there are of each kind, with each Action and with each Context tool."""

    kinds: Counter[str] = field(default_factory=Counter)
    actions: Counter[str] = field(default_factory=Counter)
    readings: Counter[str] = field(default_factory=Counter)

    def add(self, shown: Observation, calls: Sequence[Call], explanation: Explanation | None) -> None:
        self.readings.update(shown.context.keys())
        self.actions.update({call.tool for call in calls})
        if not calls:
            self.kinds[reason_for_no_call(explanation)] += 1
            return
        self.kinds["one_call" if len(calls) == 1 else "several_calls"] += 1
        if explanation:
            self.kinds["stand_down"] += explanation.stands_down
            self.kinds["just_past_threshold"] += explanation.just_past_threshold


class NotJson(str):
    """A line of a JSON Lines file that could not be decoded, as it stands."""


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
    observation: str | None = None
    inquiry: str = ""
    messages: list[_Message] = Field(min_length=3)
    tools: list[dict[str, Any]] | str


ROW_KEYS = frozenset(_Record.model_fields)


class _ShownAction(Strict):
    arguments: dict[str, Any]
    ago_ms: int
    in_effect: bool
    scripted: bool = False


class _ShownObservation(Strict):
    context: dict[str, dict[str, Any]]
    held_ms: dict[str, int]
    timers: dict[str, int] = {}
    actions: dict[str, _ShownAction]


class StoredRow(NamedTuple):
    """A row as it was read back from its file."""

    id: str
    scenario: str
    episode: str
    language: str
    messages: list[Payload]
    tools: list[Any]
    fetched: list[str]
    """The tools that a multi-turn row calls before it acts."""
    shown: Observation
    label: ModelAnswer
    inquiry: str | None


def read_row(record: Any) -> StoredRow:
    """Check and decode a stored record of any layout. Raises InputError if it is not a row."""
    if isinstance(record, NotJson):
        raise InputError("not valid JSON")
    row = validate(_Record, record)
    with inside("messages"):
        fetched, shown = _prompt_of(record["messages"], row.observation)
        if not isinstance(inquiry := shown.pop(SPOKEN, row.inquiry), str):
            raise InputError("expected text", field=SPOKEN)
        validate(_ShownObservation, shown)
        if (label := parse_answer(record["messages"][-1])).problem:
            raise InputError(label.problem)
    with inside("tools"):
        tools = _loads(row.tools, list) if isinstance(row.tools, str) else row.tools
    origin = row.id, row.scenario, row.episode, row.language
    return StoredRow(*origin, record["messages"], tools, fetched, Observation(**shown), label, inquiry or None)


def _prompt_of(messages: list[Payload], observation: str | None) -> tuple[list[str], Payload]:
    """The tools that the messages fetch, and the Observation that they show."""
    fetches = parse_answer(messages[2]).calls if len(messages) > 3 else []
    between = ["assistant", *["tool"] * len(fetches)] if fetches else []
    roles = [message["role"] for message in messages]
    if roles[0] not in ("system", "developer") or roles[1:] != ["user", *between, "assistant"]:
        raise InputError(f"expected the instructions, the user, any calls with their results, and the answer: {roles}")
    if not fetches:
        return [], _loads(observation or messages[1].get("content"), dict)
    results = {}
    for call, made, result in zip(fetches, messages[2].get("tool_calls") or (), messages[3:], strict=False):
        if result.get("tool_call_id") != made.get("id") or (result.get("name") or call.tool) != call.tool:
            raise InputError(f"the result after {call.tool} belongs to another call")
        results[call.tool] = _loads(result.get("content"), dict)
    status = results.pop(STATUS_TOOL, {})
    last_line = (messages[1].get("content") or "").rpartition("\n")[2]
    spoken = _loads(last_line, dict) if last_line.startswith(f'{{"{SPOKEN}"') else {}
    return [call.tool for call in fetches], {"context": results, **status, **spoken}


def _loads(text: str | None, expected: type) -> Any:
    try:
        value = json.loads(text or "")
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from None
    if not isinstance(value, expected):
        raise InputError(f"expected a JSON {'object' if expected is dict else 'list'}")
    return value
