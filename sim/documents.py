"""YAML and JSON files that people write, read so that an error can name its line."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, SequenceNode

from sim.errors import InputError, Place

LARGEST_FILE_BYTES = 1_000_000
MOST_VALUES = 200_000
DEEPEST_NESTING = 30


class _Constructor(SafeConstructor):
    """Leaves timestamps as text, as YAML 1.2 does."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    return yaml


@dataclass(frozen=True)
class Document:
    """Plain data, and the file that it came from, if any."""

    data: Any
    path: Path | None = None
    text: str = ""

    @classmethod
    def read(cls, path: Path) -> "Document":
        try:
            if path.stat().st_size > LARGEST_FILE_BYTES:
                raise InputError(f"the file is larger than the limit of {LARGEST_FILE_BYTES:,} bytes", path)
            content = path.read_bytes()
            # The JSON module tells UTF-8, -16 and -32 apart, with or without a byte-order mark, as YAML asks.
            text = content.decode(json.detect_encoding(content))
        except OSError as error:
            raise InputError(f"cannot read the file: {error.strerror}", path) from None
        except UnicodeError:
            raise InputError("the file is not Unicode text; save it as UTF-8", path) from None
        return cls.parse(text, path)

    @classmethod
    def parse(cls, text: str, path: Path | None = None) -> "Document":
        try:
            is_json = path is not None and path.suffix.lower() == ".json"
            data = json.loads(text, object_pairs_hook=_without_repeats) if is_json else _yaml().load(text)
            _refuse_oversized(data)
        except json.JSONDecodeError as error:
            raise InputError(f"not valid JSON: {error.msg}", path, error.lineno) from None
        except YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            problem = getattr(error, "problem", None) or str(error).splitlines()[0]
            raise InputError(f"not valid YAML: {problem}", path, mark.line + 1 if mark else None) from None
        except RecursionError:
            raise InputError(f"nested deeper than the limit of {DEEPEST_NESTING} levels", path) from None
        except (ValueError, TypeError, KeyError, AssertionError) as error:
            raise InputError(str(error), path) from None
        return cls(data, path, text)

    @classmethod
    def scalar(cls, text: str) -> Any:
        """A value typed on the command line, as YAML reads it. What is no YAML stays text."""
        try:
            return cls.parse(text).data
        except InputError:
            return text

    @property
    def folder(self) -> Path:
        """What paths in the document are relative to."""
        return self.path.parent if self.path else Path()

    @contextmanager
    def blame(self, *place: str | int) -> Iterator[None]:
        """Give this file, and the line and field of `place`, to an InputError that names no file yet."""
        try:
            yield
        except InputError as error:
            if error.file or (error.field and not error.place):
                raise
            whole = (*place, *error.place)
            raise InputError(error.problem, self.path, self._line(whole), place=whole) from None

    def _line(self, place: Place) -> int | None:
        """The line of `place`, or of as much of it as the file has."""
        try:
            node = _yaml().compose(self.text.expandtabs(1))
        except YAMLError:
            return None
        if node is None:
            return None
        line: int = node.start_mark.line
        for key in place:
            if isinstance(node, MappingNode) and (found := [pair for pair in node.value if pair[0].value == str(key)]):
                line, node = found[0][0].start_mark.line, found[0][1]
            elif isinstance(node, SequenceNode) and isinstance(key, int) and key < len(node.value):
                node = node.value[key]
                line = node.start_mark.line
            else:
                break
        return line + 1


def _without_repeats(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r} is given twice")
        mapping[key] = value
    return mapping


def _refuse_oversized(data: Any) -> None:
    """Walk the data as its readers will, with every alias expanded."""
    level, count = [data], 1
    for _ in range(DEEPEST_NESTING):
        containers = [value for value in level if isinstance(value, dict | list)]
        count += sum(map(len, containers))
        if count > MOST_VALUES:
            raise ValueError(f"holds more than the limit of {MOST_VALUES:,} values once aliases are expanded")
        level = [child for value in containers for child in (value.values() if isinstance(value, dict) else value)]
    if level:
        raise RecursionError
