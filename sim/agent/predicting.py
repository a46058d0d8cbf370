"""A model's answers to a dataset's rows, for scoring."""

import json
from collections.abc import Iterator, Mapping
from datetime import timedelta
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

from sim.agent.endpoint import DEFAULT_TIMEOUT, Endpoint
from sim.api import Progress
from sim.dataset.formats import Format, format_named
from sim.dataset.manifest import SPLITS, Manifest, read_manifest
from sim.dataset.prompt import Prompt, turn
from sim.dataset.records import read_row
from sim.errors import InputError, unknown
from sim.outputs import new_file
from sim.tools import Call, Registry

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
    if split not in SPLITS:
        raise InputError(unknown("split", split, SPLITS), field="split")
    folder, endpoint = Path(folder), Endpoint(url, model, key_env, timeout, options)
    manifest = read_manifest(folder)
    rows, unfinished = sum(1 for _ in _prompts(folder, manifest, split)), 0  # A bad row shows before any is asked.
    if not rows:
        raise InputError(f"{split} has no rows", folder)
    with new_file(Path(out), _SIGNATURE, overwrite) as staged, staged.open("w", encoding="utf-8") as file:
        for done, (row_id, prompt) in enumerate(_prompts(folder, manifest, split), 1):
            reply = endpoint.ask(prompt.messages, prompt.tools)
            line = {"id": row_id, "latency_ms": ceil(reply.took_s * 1000), "message": reply.message}
            if reply.message is None or reply.cut_off:
                line |= {"message": None, "unfinished": reply.message}
                unfinished += 1
            print(json.dumps(line), file=file)
            if progress:
                progress(done, rows)
    return Predicted(rows, unfinished)


def _prompts(folder: Path, manifest: Manifest, split: str) -> Iterator[tuple[str, Prompt]]:
    """Each row without its answer, in OpenAI's layout whatever the dataset's is."""
    registry = Registry.from_data(manifest["tools"])
    layout, declarations = format_named(manifest["format"], registry), Format(registry).declarations
    for line, record in layout.records(folder, split):
        try:
            row = read_row(record)
            tools = [declarations[tool["function"]["name"]] for tool in row.tools]
        except (InputError, LookupError, TypeError) as error:
            raise InputError(f"this row is damaged: {error}", folder / layout.file(split), line) from None
        opening = zip(("system", "user"), record["messages"], strict=False)
        prompt = Prompt([{"role": role, "content": message["content"]} for role, message in opening], tools, row.shown)
        if row.fetched:
            prompt.messages.extend(turn([Call(name, {}) for name in row.fetched], prompt, prompt.messages))
        yield row.id, prompt
