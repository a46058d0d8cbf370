"""A dataset's folder: the three layouts of its files, reading it, and replacing it safely."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache, cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from sim.dataset.manifest import FILE, SPLITS, pairs_file, read_manifest
from sim.dataset.prompt import STATUS_TOOL, WORDING, Prompt, Prompter, call_message, declarations, tool_turn
from sim.dataset.rows import NotJson, Row, StoredRow, read_row
from sim.dataset.speech import Speech
from sim.errors import InputError, unknown
from sim.files.documents import Document
from sim.files.outputs import file_version
from sim.tools import Call, Payload, Registry, to_json

CARD = "README.md"
ROW_GROUP_ROWS = 1000
BUFFER_BYTES = 2**17
LONGEST_LINE = 10_000_000

Write = Callable[[Row], None]
Result = TypeVar("Result")

_TEXT = pa.string()
_CALL = pa.struct({"id": _TEXT, "type": _TEXT, "function": pa.struct({"name": _TEXT, "arguments": _TEXT})})
_MESSAGE = pa.struct(
    {"role": _TEXT, "content": _TEXT, "tool_calls": pa.list_(_CALL), "tool_call_id": _TEXT, "name": _TEXT}
)
_ORIGIN = {"id": _TEXT, "scenario": _TEXT, "episode": _TEXT, "t_ms": pa.int64(), "language": _TEXT}


class Layout:
    """How a split's file is written and read. This one is OpenAI's chat layout in JSON Lines, which others vary."""

    ending = "jsonl"

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.declarations = {name: self._declare(it) for name, it in declarations(registry).items()}
        self._encoded = {name: to_json(it).encode() for name, it in self.declarations.items()}
        self._last_tools: tuple[Sequence[Payload], bytes] = (), b"[]"

    def file(self, split: str) -> str:
        return f"{split}.{self.ending}"

    @contextmanager
    def writer(self, folder: Path, split: str, columns: Sequence[str] = ()) -> Iterator[Write]:
        """`columns` are the names of the rows' own."""
        with self._lines(folder / self.file(split), lambda row: self._record(row, split)) as write:
            yield write

    def pair_writer(self, folder: Path, split: str) -> AbstractContextManager[Write]:
        """For rows with a rejected answer, in TRL's conversational layout of preferences."""
        return self._lines(folder / pairs_file(split), self._pair)

    @contextmanager
    def _lines(self, path: Path, record: Callable[[Row], Payload]) -> Iterator[Write]:
        with path.open("wb", buffering=BUFFER_BYTES) as file:

            def write(row: Row) -> None:
                # The tools are most of a row, and are encoded once for all rows.
                file.writelines((to_json(record(row))[:-1].encode(), b',"tools":', self._tools(row), b"}\n"))

            yield write

    def records(self, folder: Path, split: str) -> Iterator[tuple[int, Any]]:
        """Each row as it is stored, unchecked, with its line number."""
        return json_lines(folder / self.file(split))

    def _record(self, row: Row, split: str) -> Payload:
        messages = [*row.prompt.messages]
        fetches = [Call(name, {}) for name in (*row.prompt.shown.context, STATUS_TOOL)] if row.multi_turn else []
        if fetches:
            messages += self._tool_turn(fetches, row.prompt)
        messages.append(self._answer(row.calls, row.reply, len(fetches)))
        return {**row.origin._asdict(), "messages": messages, **row.columns}

    def _answer(self, calls: Sequence[Call], reply: str, first: int) -> Payload:
        return (self._call_message(calls, first) if calls else {"role": "assistant"}) | {"content": reply}

    def _pair(self, row: Row) -> Payload:
        *prompt, chosen = self._record(row, "")["messages"]
        silence = "" if row.rejected else WORDING[row.origin.language].replies["quiet"]
        rejected = self._answer(row.rejected or (), silence, sum(it["role"] == "tool" for it in prompt))
        return {**row.origin._asdict(), "prompt": prompt, "chosen": [chosen], "rejected": [rejected]}

    def _tools(self, row: Row) -> bytes:
        if (tools := row.prompt.tools) is not self._last_tools[0]:
            self._last_tools = tools, b"[%b]" % b",".join([self._encoded[it["function"]["name"]] for it in tools])
        return self._last_tools[1]

    def chat(self, row: Row) -> tuple[list[Payload], list[Payload]]:
        """A row's messages and tools, as they are stored."""
        return self._record(row, "")["messages"], json.loads(self._tools(row))

    def _declare(self, standard: Payload) -> Payload:
        return standard

    def _call_message(self, calls: Sequence[Call], first: int) -> Payload:
        return call_message(calls, first)

    def _tool_turn(self, calls: Sequence[Call], prompt: Prompt) -> list[Payload]:
        return tool_turn(calls, prompt, prompt.messages)


class GemmaLayout(Layout):
    """The layout of Google's mobile-actions set."""

    def _record(self, row: Row, split: str) -> Payload:
        record = super()._record(row, split)
        record["messages"][0] = {**record["messages"][0], "role": "developer"}
        return {"metadata": "train" if split == "train" else "eval", **record}

    def _declare(self, standard: Payload) -> Payload:
        action = self.registry.actions.get(standard["function"]["name"])
        parameters = action.parameters if action else {"type": "OBJECT", "properties": {}}
        return {"function": {**standard["function"], "parameters": parameters}}

    def _call_message(self, calls: Sequence[Call], first: int) -> Payload:
        listed = [{"function": {"name": call.tool, "arguments": call.arguments}} for call in calls]
        return {"role": "assistant", "content": "", "tool_calls": listed}

    def _tool_turn(self, calls: Sequence[Call], prompt: Prompt) -> list[Payload]:
        results = [{"role": "tool", "name": call.tool, "content": prompt.result(call.tool)} for call in calls]
        return [self._call_message(calls, 0), *results]


class ParquetLayout(Layout):
    """OpenAI's layout with `tools` as JSON text, since Arrow would merge their schemas and fill them with nulls."""

    ending = "parquet"

    @contextmanager
    def writer(self, folder: Path, split: str, columns: Sequence[str] = ()) -> Iterator[Write]:
        pending: list[Payload] = []
        tools: list[bytes] = []
        schema = pa.schema({**_ORIGIN, "messages": pa.list_(_MESSAGE), **dict.fromkeys(columns, _TEXT)})
        # Rows share their tools, which are most of their bytes. As a dictionary they are neither copied nor hashed
        # for each row, and without Arrow's own schema in the file they are read back as plain text.
        stored = schema.append(pa.field("tools", pa.dictionary(pa.int32(), _TEXT)))
        options = {"compression": "zstd", "write_statistics": False, "store_schema": False}
        with pq.ParquetWriter(folder / self.file(split), stored, **options) as file:

            def flush() -> None:
                distinct = {text: at for at, text in enumerate(dict.fromkeys(tools))}
                coded = pa.array([distinct[it] for it in tools], pa.int32()), pa.array([*distinct], _TEXT)
                table = pa.Table.from_pylist(pending, schema)
                file.write_table(table.append_column("tools", pa.DictionaryArray.from_arrays(*coded)))
                pending.clear()
                tools.clear()

            def write(row: Row) -> None:
                pending.append(self._record(row, split))
                tools.append(self._tools(row))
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


LAYOUTS = {"openai": Layout, "functiongemma": GemmaLayout, "parquet": ParquetLayout}


def layout_named(name: str, registry: Registry) -> Layout:
    if name not in LAYOUTS:
        raise InputError(unknown("format", name, LAYOUTS), field="format")
    return LAYOUTS[name](registry)


def json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """The value on each line that is not blank, with the line's number. One that is not JSON comes as a NotJson."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE + 1), ""), 1):
                if len(line) > LONGEST_LINE:
                    raise InputError(f"the line is longer than the limit of {LONGEST_LINE:,} characters", path, number)
                if line.strip():
                    try:
                        value = json.loads(line)
                    except (ValueError, RecursionError):
                        value = NotJson(line)
                    yield number, value
    except OSError as error:
        raise InputError(f"cannot read this: {error.strerror}", path) from None
    except UnicodeDecodeError:
        raise InputError("expected JSON Lines in UTF-8", path) from None


class Dataset:
    """A dataset's folder, opened for reading."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._version = file_version(self.folder / FILE)
        self.manifest = read_manifest(self.folder)
        self.registry = Registry.from_data(self.manifest["tools"])
        self.layout = layout_named(self.manifest["format"], self.registry)

    def records(self, split: str) -> Iterator[tuple[int, Any]]:
        """Each row as it is stored, with its line. Refuses if the dataset has been replaced since it was opened."""
        records = self.layout.records(self.folder, split)
        try:
            first = list(islice(records, 1))  # The file is now open, and stays the same whatever takes its name.
        finally:
            if file_version(self.folder / FILE) != self._version:
                raise InputError("this dataset was replaced after it was opened; open it again", self.folder)
        yield from first
        yield from records

    @cached_property
    def prompter(self) -> Callable[[str], Prompter]:
        """Gives the Prompter of a language."""

        def of(language: str) -> Prompter:
            with Document(self.manifest, self.folder / FILE).blame():
                return Prompter.of_manifest(self.manifest, self.registry, language=language)

        return cache(of)

    @cached_property
    def speech(self) -> Speech | None:
        """What the driver says in these rows, if anything."""
        if not (table := self.manifest.get("speech")):
            return None
        return Speech(table, self.registry, self.registry.context, self.registry.actions)

    def split_of_episodes(self) -> dict[str, str]:
        """The split of each episode that has a row."""
        records = ((split, it) for split in SPLITS for _, it in self.records(split) if isinstance(it, dict))
        return {str(record.get("episode")): split for split, record in records}

    def by_id(self, split: str, read: Callable[[StoredRow], Result]) -> Iterator[tuple[str, Result]]:
        """Each row's id, with what `read` makes of the row. An InputError, also one of `read`, names the line."""
        if split not in SPLITS:
            raise InputError(unknown("split", split, SPLITS), field="split")
        file, ids = self.folder / self.layout.file(split), set()
        for line, record in self.records(split):
            try:
                if (row := read_row(record)).id in ids:
                    raise InputError(f"an earlier row has the id {row.id}")
                ids.add(row.id)
                result = read(row)
            except InputError as error:
                raise InputError(error.problem, file, line, error.field) from None
            yield row.id, result
        if not ids:
            raise InputError("this split has no rows", file)


def files_of(layout: Layout, with_pairs: bool) -> list[str]:
    return [FILE, *map(layout.file, SPLITS), *map(pairs_file, SPLITS if with_pairs else ()), CARD]


def files_in(folder: Path) -> list[str]:
    """Those that belong to the dataset there. Raises InputError if there is none."""
    dataset = Dataset(folder)
    return files_of(dataset.layout, bool(dataset.manifest.get("pairs")))
