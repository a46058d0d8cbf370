"""Rows in which the driver speaks: what is said, and the answer that follows from the readings."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from sim.conditions import Condition, parse_condition
from sim.errors import InputError
from sim.files.documents import load_yaml
from sim.policy import Observation
from sim.policy.rules import ObservedFacts
from sim.tools import Call, Registry

CAUSE = "driver"
_FIELD = re.compile(r"\{(\w+)\.(\w+)\}")


class Exchange(NamedTuple):
    """What the driver says, and what that adds to the label."""

    inquiry: str
    reply: str
    calls: list[Call]


class _Answer(NamedTuple):
    when: Condition | None
    replies: dict[str, str]
    calls: list[Call]


class _Intent(NamedTuple):
    wordings: dict[str, list[str]]
    answers: list[_Answer]
    readings: set[str]


@cache
def bundled_speech() -> dict[str, Any]:
    data: dict[str, Any] = load_yaml(Path(__file__).with_name("speech.yaml").read_text(encoding="utf-8"))
    return data


class Speech:
    """The intents of a table such as speech.yaml that some tools can serve."""

    def __init__(
        self, table: dict[str, Any], registry: Registry, readings: Collection[str], actions: Collection[str]
    ) -> None:
        self._registry, self._openings = registry, table["openings"]
        self._intents = []
        for entry in table["intents"].values():
            try:
                intent = self._read(entry)
            except InputError:
                continue  # The user's own tools have other fields.
            if intent.readings <= {*readings} and all(it.tool in actions for a in intent.answers for it in a.calls):
                self._intents.append(intent)
        if not self._intents:
            raise InputError("nothing that a driver says can be answered with these tools", field="speech")
        self._intent_of = {
            _opened(opening, wording): intent
            for intent in self._intents
            for language, wordings in intent.wordings.items()
            for wording in wordings
            for opening in self._openings[language]
        }

    def _read(self, entry: dict[str, Any]) -> _Intent:
        registry, answers, readings = self._registry, [], set()
        for it in entry["answers"]:
            when = parse_condition(it["when"], registry.columns) if "when" in it else None
            calls = [
                Call(name, registry.action(name).check(given), CAUSE) for name, given in it.get("call", {}).items()
            ]
            answers.append(_Answer(when, {language: it[language] for language in self._openings}, calls))
            readings |= {tool for tool, _ in _FIELD.findall(it["en"])}
            readings |= {each.name.partition(".")[0] for each in (when.comparisons() if when else ())}
        return _Intent({language: entry[language] for language in self._openings}, answers, readings)

    def inquiry(self, language: str, for_training: bool, random: Random) -> str:
        """Something that a driver might say. Training never sees the wordings of the other splits."""
        wordings = random.choice(self._intents).wordings[language]
        wording = random.choice(wordings[:-1]) if for_training else wordings[-1]
        return _opened(random.choice(self._openings[language]), wording)

    def exchange(self, inquiry: str, shown: Observation, language: str, due: Sequence[Call]) -> Exchange | None:
        """The right answer. None if a reading is lacking, or if it bears on an Action for which a call is `due`."""
        if not (intent := self._intent_of.get(inquiry)) or not all(map(shown.context.get, intent.readings)):
            return None
        if {call.tool for call in due} & {call.tool for answer in intent.answers for call in answer.calls}:
            return None
        facts = ObservedFacts(shown, self._registry)
        if not (answer := next((it for it in intent.answers if not it.when or it.when.holds(facts)), None)):
            return None
        try:
            reply = _FIELD.sub(lambda it: f"{shown.context[it[1]][it[2]]:.0f}", answer.replies[language])
        except KeyError:
            return None
        return Exchange(inquiry, reply, answer.calls)

    def replies(self, inquiry: str, shown: Observation, language: str) -> list[str]:
        """Each reply that this inquiry can have, with the readings filled in where there are any."""
        answers = self._intent_of[inquiry].answers if inquiry in self._intent_of else []
        texts = (answer.replies[language] for answer in answers)
        return [_FIELD.sub(lambda it: f"{shown.context.get(it[1], {}).get(it[2], 0):.0f}", text) for text in texts]


def _opened(opening: str, wording: str) -> str:
    keeps_case = not opening or wording.startswith(("I ", "I'", "CO2"))
    return opening + (wording if keeps_case else wording[0].lower() + wording[1:])
