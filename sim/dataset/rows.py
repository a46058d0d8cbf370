"""A row, whatever its format, and what is counted and compared of rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NamedTuple

from sim.dataset.prompt import Prompt
from sim.dataset.prompt.focus import Focus
from sim.policy import Observation
from sim.tools import Call, to_json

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
    origin: Origin
    prompt: Prompt
    multi_turn: bool
    calls: Sequence[Call]
    reply: str
    """Empty where there are calls."""


def reason_for_no_call(focus: Focus | None) -> str:
    if focus and focus.doubtful:
        return "low_confidence"
    if focus and focus.nearly:
        return "near_miss"
    return "already_handled" if focus and focus.holding else "quiet"


def prompt_key(shown: Observation) -> bytes:
    """Equal for rows that show the same, in whatever words and turns and with whatever tools."""
    return _digest(shown.to_dict())


def readings_key(shown: Observation, focus: Focus | None) -> bytes:
    """Equal for rows whose decisive readings are equal, whatever their timers, history and distractors."""
    context = shown.context
    decisive = [name for name in focus.decisive if name in context] if focus else []
    return _digest([(name, context[name]) for name in decisive or sorted(context)])


def _digest(data: object) -> bytes:
    return blake2b(to_json(data).encode(), digest_size=8).digest()


@dataclass
class Tally:
    """How many rows there are of each kind, with each Action and with each Context tool."""

    kinds: Counter[str] = field(default_factory=Counter)
    actions: Counter[str] = field(default_factory=Counter)
    readings: Counter[str] = field(default_factory=Counter)

    def add(self, shown: Observation, calls: Sequence[Call], focus: Focus | None) -> None:
        self.readings.update(shown.context.keys())
        self.actions.update({call.tool for call in calls})
        if not calls:
            self.kinds[reason_for_no_call(focus)] += 1
            return
        self.kinds["one_call" if len(calls) == 1 else "several_calls"] += 1
        if focus:
            self.kinds["stand_down"] += focus.stands_down
            self.kinds["just_past_threshold"] += focus.barely
