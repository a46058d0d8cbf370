"""The three layouts of a split's file: writing rows, and reading them back as records."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from sim.dataset.prompt import STATUS_TOOL, Prompt, calling, declaration, status_declaration, turn
from sim.dataset.rows import Row
from sim.errors import InputError, unknown
from sim.tools import Call, Payload, Registry, to_json

FORMATS = ("openai", "functiongemma", "parquet")
ROW_GROUP_ROWS = 1000
BUFFER_BYTES = 2**17

Write = Callable[[Row], None]

_TEXT = pa.string()
_CALL = pa.struct({"id": _TEXT, "type": _TEXT, "function": pa.struct({"name": _TEXT, "arguments": _TEXT})})
_MESSAGE = pa.struct(
    {"role": _TEXT, "content": _TEXT, "tool_calls": pa.list_(_CALL), "tool_call_id": _TEXT, "name": _TEXT}
)
_ORIGIN = {"id": _TEXT, "scenario": _TEXT, "episode": _TEXT, "t_ms": pa.int64(), "language": _TEXT}
_SCHEMA = pa.schema({**_ORIGIN, "messages": pa.list_(_MESSAGE), "tools": _TEXT})


class Format:
    """OpenAI's chat layout, in JSON Lines."""

    ending = "jsonl"

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        standard = [*map(declaration, registry.tools.values()), status_declaration()]
        self.declarations = {it["function"]["name"]: self._declare(it) for it in standard}
        self._declared = {name: to_json(it).encode() for name, it in self.declarations.items()}

    def file(self, split: str) -> str:
        return f"{split}.{self.ending}"

    @contextmanager
    def writer(self, folder: Path, split: str) -> Iterator[Write]:
        with (folder / self.file(split)).open("wb", buffering=BUFFER_BYTES) as file:

            def write(row: Row) -> None:
                # The tools are most of a row, and are encoded once for all rows.
                head = to_json(self._record(row, split)).encode()
                file.write(b'%b,"tools":%b}\n' % (head[:-1], self._tools(row)))

            yield write

    def records(self, folder: Path, split: str) -> Iterator[tuple[int, Any]]:
        """Each row with its line."""
        return json_lines(folder / self.file(split))

    def _record(self, row: Row, split: str) -> Payload:
        messages = [*row.prompt.messages]
        fetches = [Call(name, {}) for name in (*row.prompt.shown.context, STATUS_TOOL)] if row.multi_turn else []
        if fetches:
            messages += self._turn(fetches, row.prompt)
        reply = {"role": "assistant", "content": row.reply}
        messages.append(self._calling(row.calls, len(fetches)) if row.calls else reply)
        return {**row.origin._asdict(), "messages": messages}

    def _tools(self, row: Row) -> bytes:
        return b"[%b]" % b",".join([self._declared[tool["function"]["name"]] for tool in row.prompt.tools])

    def _declare(self, standard: Payload) -> Payload:
        return standard

    def _calling(self, calls: Sequence[Call], first: int) -> Payload:
        return calling(calls, first)

    def _turn(self, calls: Sequence[Call], prompt: Prompt) -> list[Payload]:
        return turn(calls, prompt, prompt.messages)


class FunctionGemma(Format):
    """The layout of Google's mobile-actions set."""

    def _record(self, row: Row, split: str) -> Payload:
        record = super()._record(row, split)
        record["messages"][0] = {**record["messages"][0], "role": "developer"}
        return {"metadata": "train" if split == "train" else "eval", **record}

    def _declare(self, standard: Payload) -> Payload:
        action = self.registry.actions.get(standard["function"]["name"])
        parameters = action.parameters if action else {"type": "OBJECT", "properties": {}}
        return {"function": {**standard["function"], "parameters": parameters}}

    def _calling(self, calls: Sequence[Call], first: int) -> Payload:
        listed = [{"function": {"name": call.tool, "arguments": call.arguments}} for call in calls]
        return {"role": "assistant", "content": "", "tool_calls": listed}

    def _turn(self, calls: Sequence[Call], prompt: Prompt) -> list[Payload]:
        results = [{"role": "tool", "name": call.tool, "content": prompt.result(call.tool)} for call in calls]
        return [self._calling(calls, 0), *results]


class Parquet(Format):
    """OpenAI's layout with `tools` as JSON text, since Arrow would merge their schemas and fill them with nulls."""

    ending = "parquet"

    @contextmanager
    def writer(self, folder: Path, split: str) -> Iterator[Write]:
        pending: list[Payload] = []
        with pq.ParquetWriter(folder / self.file(split), _SCHEMA, compression="zstd", write_statistics=False) as file:

            def flush() -> None:
                file.write_table(pa.Table.from_pylist(pending, _SCHEMA))
                pending.clear()

            def write(row: Row) -> None:
                pending.append({**self._record(row, split), "tools": self._tools(row)})
                if len(pending) == ROW_GROUP_ROWS:
                    flush()

            yield write
            if pending:
                flush()

    def records(self, folder: Path, split: str) -> Iterator[tuple[int, Any]]:
        path = folder / self.file(split)
        try:
            with pq.ParquetFile(path) as file:
                batches = file.iter_batches(ROW_GROUP_ROWS)
                yield from enumerate((record for batch in batches for record in batch.to_pylist()), 1)
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(f"cannot read this as Parquet: {error}", path) from None


def format_named(name: str, registry: Registry) -> Format:
    if name not in FORMATS:
        raise InputError(unknown("format", name, FORMATS), field="format")
    return (Format, FunctionGemma, Parquet)[FORMATS.index(name)](registry)


def json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """The value on each line that is not blank, with the line's number. One that is not JSON comes as a NotJson."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    yield number, _decoded(line)
    except OSError as error:
        raise InputError(f"cannot read this: {error.strerror}", path) from None
    except UnicodeDecodeError:
        raise InputError("expected JSON Lines in UTF-8", path) from None


class NotJson(str):
    """A line as it stands."""


def _decoded(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return NotJson(line)
