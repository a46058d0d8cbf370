"""A model's answers to a dataset's rows, for scoring."""

import json
from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

from sim.agent.endpoint import DEFAULT_TIMEOUT, Endpoint
from sim.api import Progress
from sim.dataset.formats import Format
from sim.dataset.prompt import Prompt, turn
from sim.dataset.records import ReadRow
from sim.dataset.stored import Stored
from sim.errors import InputError
from sim.outputs import new_file
from sim.tools import Call, Payload

_SIGNATURE = rb'\A\{"id": "[^"]*", "latency_ms"'


class Predicted(NamedTuple):
    rows: int
    unfinished: int
    """The answers that timed out or were cut off at the token limit."""


def predict(
    folder: str | Path,
    url: str,
    model: str,
    out: str | Path,
    *,
    split: str = "test",
    timeout: str | timedelta = DEFAULT_TIMEOUT,
    key_env: str | None = None,
    options: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Predicted:
    """Ask the model about each row of a split, and write a line each: `id`, `latency_ms` and `message`.

    An answer that timed out or was cut off must not pass for an abstention: its message is null, and `unfinished`
    holds what there is of it. The endpoint's options are those of ModelPolicy.
    """
    endpoint, stored = Endpoint(url, model, key_env, timeout, options), Stored(folder)
    prompts = partial(stored.by_id, split, partial(_prompt, Format(stored.registry).declarations))
    rows, unfinished = sum(1 for _ in prompts()), 0  # A bad row shows before any is asked.
    with new_file(Path(out), _SIGNATURE, overwrite) as staged, staged.open("w", encoding="utf-8") as file:
        for done, (row_id, prompt) in enumerate(prompts(), 1):
            reply = endpoint.ask(prompt.messages, prompt.tools)
            line = {"id": row_id, "latency_ms": ceil(reply.took_s * 1000), "message": reply.message}
            if reply.message is None or reply.cut_off:
                line |= {"message": None, "unfinished": reply.message}
                unfinished += 1
            print(json.dumps(line), file=file)
            if progress:
                progress(done, rows)
    return Predicted(rows, unfinished)


def _prompt(declarations: Mapping[str, Payload], row: ReadRow) -> Prompt:
    """A row without its answer, in OpenAI's layout whatever the dataset's is."""
    try:
        tools = [declarations[tool["function"]["name"]] for tool in row.tools]
    except (LookupError, TypeError):
        raise InputError("one of these is not a tool of the dataset", field="tools") from None
    opening = zip(("system", "user"), row.messages, strict=False)
    prompt = Prompt([{"role": role, "content": message.get("content")} for role, message in opening], tools, row.shown)
    if row.fetched:
        prompt.messages.extend(turn([Call(name, {}) for name in row.fetched], prompt, prompt.messages))
    return prompt
