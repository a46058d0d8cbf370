"""How many tokens a row takes: by a user's tokenizer, or by an estimate that needs none."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from json import dumps
from math import ceil
from pathlib import Path
from typing import Any

from sim.errors import InputError, describe, require_extra

TRAINERS_DEFAULT = 1024
"""TRL's `max_length`."""
FOR_A_MESSAGE, FOR_THE_TEMPLATE = 8, 100
"""What a chat template adds: the markers of a turn, and its own words about tools."""
MARGIN, ROUNDED_TO = 1.1, 512

Count = Callable[[str], int]

# As byte-pair tokenizers split such text: each digit alone, short words whole, and marks in runs of up to three.
_PIECE = re.compile(r" ?[A-Za-z]{1,9}|\d| ?[!-/:-@\[-`{-~]{1,3}|[^ ]| (?=\d)")


def estimate(text: str) -> int:
    """Within a tenth of what SmolLM2 and GPT-2 count for a whole row. A letter beyond ASCII counts twice."""
    return len(_PIECE.findall(text)) + len(text) - len(text.encode("ascii", "ignore"))


def counter(tokenizer: str | Path | None) -> Count:
    """Counts with a tokenizer.json, a model's folder or a model on Hugging Face. With None, it estimates."""
    if tokenizer is None:
        return estimate
    require_extra("tokenizer", "tokenizers", "A tokenizer")
    from tokenizers import Tokenizer

    file = Path(tokenizer, "tokenizer.json") if Path(tokenizer).is_dir() else Path(tokenizer)
    try:
        is_file = file.exists() or file.suffix == ".json"
        loaded = Tokenizer.from_file(str(file)) if is_file else Tokenizer.from_pretrained(str(tokenizer))
    except Exception as error:  # The library raises nothing narrower.
        raise InputError(f"cannot load {tokenizer}: {describe(error)}", field="tokenizer") from None
    loaded.no_truncation()
    loaded.no_padding()
    return lambda text: len(loaded.encode(text, add_special_tokens=False))


class RowTokens:
    """Counts rows. What is the same in many of them is counted once."""

    def __init__(self, count: Count = estimate) -> None:
        self._count, self._count_repeated = count, lru_cache(maxsize=1024)(count)
        self._of_tool: dict[str, int] = {}

    def fixed(self, instructions: str, tools: Sequence[Any]) -> int:
        for tool in tools:
            if (name := tool["function"]["name"]) not in self._of_tool:
                self._of_tool[name] = self._count(dumps(tool, ensure_ascii=False))
        listed = sum(self._of_tool[tool["function"]["name"]] for tool in tools)
        return FOR_THE_TEMPLATE + self._count_repeated(instructions) + listed

    def varying(self, messages: Sequence[Any]) -> int:
        """Of the texts between the instructions and the answer."""
        return sum(self._count(it.get("content") or "") + self._calls(it) for it in messages[1:-1])

    def around(self, messages: Sequence[Any]) -> int:
        """Of the answer, and of the markers of every turn."""
        answer = messages[-1]
        return self._count_repeated(answer.get("content") or "") + self._calls(answer) + FOR_A_MESSAGE * len(messages)

    def whole(self, messages: Sequence[Any], tools: Sequence[Any]) -> int:
        return self.fixed(messages[0]["content"], tools) + self.varying(messages) + self.around(messages)

    def _calls(self, message: Any) -> int:
        calls = (dumps(call["function"], ensure_ascii=False) for call in message.get("tool_calls") or ())
        return sum(FOR_A_MESSAGE + self._count_repeated(call) for call in calls)


def length_to_set(longest: int) -> int:
    """A trainer's greatest length that cuts off no answer, with room for a tokenizer that needs more."""
    return ceil(longest * MARGIN / ROUNDED_TO) * ROUNDED_TO
