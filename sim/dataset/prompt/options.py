"""The options that choose what a prompt carries."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sim.errors import InputError, unknown
from sim.tools import Tool

Choice = int | str | Sequence[str] | None
"""How many for each prompt, `all`, or the names of tools and groups. Text is read as on the command line."""

DEFAULT_ACTIONS = 10
DEFAULT_READINGS = 10


@dataclass(frozen=True)
class PromptOptions:
    actions: Choice = None
    """The Action tools on offer. None is 10 where there is a rule file to choose them by, and else all."""
    readings: Choice = None
    """The Context tools. None is 10 where there is a rule file, and else all."""
    language: str = "en"
    multi_turn: bool = False
    """Whether the model fetches the readings by calling tools, and does not find them in the user's message."""
    seed: int = 0
    """Of the distractors."""
    function_gemma: bool = False
    """Whether the instructions end in the sentence that turns on FunctionGemma's function calling."""


class Pool(NamedTuple):
    """A Choice, checked."""

    names: tuple[str, ...]
    """The tools that may be carried, in the registry's order."""
    size: int | None
    """How many of them a prompt carries. None is all."""

    @classmethod
    def of(cls, choice: Choice, tools: Mapping[str, Tool], default: int | None, field: str) -> "Pool":
        if isinstance(choice, str):
            words = [word.strip() for word in choice.lower().split(",") if word.strip()]
            if words == ["all"]:
                return cls(tuple(tools), None)
            choice = int(choice) if choice.strip().removeprefix("-").isdecimal() else words
        if choice is None:
            return cls(tuple(tools), default)
        are_names = isinstance(choice, Collection) and choice and all(isinstance(word, str) for word in choice)
        if not (are_names or (type(choice) is int and choice > 0)):
            raise InputError("expected a number from 1, `all`, or names of tools and groups", field=field)
        if isinstance(choice, int):
            if default is None:
                problem = "only a rule file tells what a label depends on, so a number needs one; give `all`"
                raise InputError(problem, field=field)
            return cls(tuple(tools), choice)
        known_as = {name: {name.lower(), tool.trigger.group.lower()} for name, tool in tools.items()}
        valid = sorted(set().union(*known_as.values()))
        for word in choice:
            if word.lower() not in valid:
                raise InputError(unknown("tool or group", word, valid), field=field)
        return cls(tuple(name for name in tools if known_as[name] & {word.lower() for word in choice}), None)
