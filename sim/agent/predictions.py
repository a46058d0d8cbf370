"""`predict`: fetching a model's answer to each row of a dataset, for scoring."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from hashlib import sha256
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

from sim.agent.endpoint import DEFAULT_TIMEOUT, Endpoint
from sim.dataset.answers import parse_answer
from sim.dataset.prompt import Prompt, declarations, tool_turn
from sim.dataset.rows import StoredRow
from sim.dataset.storage import Dataset, json_lines
from sim.drive import Progress
from sim.errors import EpisodeError, InputError, OutageError
from sim.files.outputs import check_replaceable, new_file, refusing_unwritable, tidy_folders
from sim.tools import Call, Payload

_SIGNATURE = rb'\A\{"id": "[^"]*", "latency_ms"'


class Predicted(NamedTuple):
    """How many answers `predict` wrote."""

    rows: int
    unreadable: int
    """The answers that will be scored as unparsable, as after a time-out."""
    resumed: int
    """The answers that an earlier run had left."""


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
    """Ask the model about each row of a split, and write a line each, with `id`, `latency_ms` and `message`.

    Until the last has come, the answers are in `out` with `.partial` added, and the same call goes on from there.
    The endpoint's options are those of ModelPolicy.
    """
    endpoint, dataset, out = Endpoint(url, model, key_env, timeout, options), Dataset(folder), Path(out)
    prompts = partial(dataset.by_id, split, partial(_prompt, declarations(dataset.registry)))
    # Every row is read now, so that a bad one shows before the model is asked anything.
    digests = {row_id: _digest(endpoint, prompt) for row_id, prompt in prompts()}
    check_replaceable(out, _SIGNATURE, overwrite)
    journal = out.with_name(f"{out.name}.partial")
    lines = _earlier_answers(journal, digests, overwrite)
    resumed = len(lines)
    with _appending(journal) as keep:
        for row_id, prompt in prompts():
            if row_id not in lines:
                lines[row_id] = {"id": row_id, **_answer(endpoint, prompt), "request": digests[row_id]}
                keep(lines[row_id])
            if progress:
                progress(len(lines), len(digests))
        with new_file(out, _SIGNATURE, overwrite) as staged, staged.open("w", encoding="utf-8") as file:
            file.writelines(f"{json.dumps(lines[row_id])}\n" for row_id in digests)
    journal.unlink(missing_ok=True)
    unreadable = sum(bool(parse_answer(line, dataset.registry.actions).problem) for line in lines.values())
    return Predicted(len(lines), unreadable, resumed)


def _answer(endpoint: Endpoint, prompt: Prompt) -> Payload:
    try:
        reply = endpoint.ask(prompt.messages, prompt.tools)
    except OutageError:
        raise
    except EpisodeError as error:
        return {"latency_ms": None, "message": None, "error": str(error)}
    return {"latency_ms": ceil(reply.took_s * 1000), **(reply.choice or {"message": None, "error": "it timed out"})}


def _digest(endpoint: Endpoint, prompt: Prompt) -> str:
    asked = [endpoint.address.url, endpoint.request(prompt.messages, prompt.tools)]
    return sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:16]


def _earlier_answers(journal: Path, digests: Mapping[str, str], overwrite: bool) -> dict[str, Payload]:
    """The answers that a stopped run left, by row id, without any that was cut short or never came."""
    if not journal.exists():
        return {}
    check_replaceable(journal, _SIGNATURE + rb"|\A\Z", overwrite=True)
    lines = [line for _, line in json_lines(journal) if isinstance(line, dict) and line.get("message") is not None]
    if all(line.get("request") == digests.get(str(line.get("id")), "") for line in lines):
        return {line["id"]: line for line in lines}
    if not overwrite:
        problem = "these answers are from another address, model, option or dataset; repeat that command to finish them"
        raise InputError(f"{problem}, choose another --out, or discard them with --overwrite", journal)
    journal.unlink()
    return {}


@contextmanager
def _appending(journal: Path) -> Iterator[Callable[[Payload], None]]:
    """Gives a function that adds a line at once. The file stays only if it has any."""
    with tidy_folders(journal.parent):
        with refusing_unwritable(journal):
            journal.parent.mkdir(parents=True, exist_ok=True)
            file = journal.open("a", encoding="utf-8")
        try:
            with file:
                if file.tell():
                    print(file=file)  # The last line may have no end.
                yield lambda line: print(json.dumps(line), file=file, flush=True)
        except BaseException as error:
            if journal.exists() and journal.stat().st_size:
                error.add_note(f"The answers so far are in {journal}. The same command goes on from there.")
            else:
                journal.unlink(missing_ok=True)
            raise


def _prompt(declared: Mapping[str, Payload], row: StoredRow) -> Prompt:
    """A row without its answer, in OpenAI's layout whatever the dataset's is."""
    try:
        tools = [declared[tool["function"]["name"]] for tool in row.tools]
    except (LookupError, TypeError):
        raise InputError("one of these is not a tool of the dataset", field="tools") from None
    opening = zip(("system", "user"), row.messages, strict=False)
    prompt = Prompt([{"role": role, "content": message.get("content")} for role, message in opening], tools, row.shown)
    if row.fetched:
        prompt.messages.extend(tool_turn([Call(name, {}) for name in row.fetched], prompt, prompt.messages))
    return prompt
