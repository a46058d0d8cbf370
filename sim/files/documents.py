"""YAML and JSON files that people write, read so that an error can name its line.

YAML is version 1.2, kept to the data that JSON could hold. What it would misread in silence is refused.
"""

import json
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from sim.errors import InputError, Place

MOST_VALUES = 200_000
TOO_MANY_VALUES = f"holds more than the limit of {MOST_VALUES:,} values once aliases are expanded"

_UNSEEN = {"\t": "a tab", "\xa0": "a no-break space", "\u3000": "a full-width space"}


class _Constructor(SafeConstructor):
    _pairs_seen = 0

    def flatten_mapping(self, node: MappingNode) -> None:
        """Merge keys copy pairs before there is any data to measure, so they are counted here."""
        if node.merge is None:
            _refuse_repeated_keys(node)
            for (_, value), (key, _) in pairwise(node.value):
                if _splits_a_number(value, key):
                    raise _split_number(value, key)
        super().flatten_mapping(node)
        self._pairs_seen += len(node.value)
        if self._pairs_seen > MOST_VALUES:
            raise InputError(TOO_MANY_VALUES)

    def construct_scalar(self, node: Node) -> Any:
        """JSON escapes an emoji as two halves, which the library leaves apart."""
        text = super().construct_scalar(node)
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")

    def construct_sequence(self, node: SequenceNode, deep: bool = False) -> Any:
        """[20,40] is two numbers, but [20,5, 40] and [1,000] are not what they would be read as."""
        items = super().construct_sequence(node, deep)
        splits = [pair for pair in pairwise(node.value) if _splits_a_number(*pair)]
        for before, after in splits:
            if len(splits) < len(items) - 1 or re.match(r"0\d", after.value):
                raise _split_number(before, after)
        return items


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def _refuse_repeated_keys(node: MappingNode) -> None:
    """The library does not look for them beside a merge key."""
    seen = set()
    for key, _ in node.value:
        if isinstance(key, ScalarNode):
            if key.value in seen:
                raise ConstructorError(problem=f"duplicate key {key.value!r}", problem_mark=key.start_mark)
            seen.add(key.value)


def _splits_a_number(before: Node, after: Node) -> bool:
    """Whether only a comma stands between a digit of one and a digit of the other."""
    return (
        after.start_mark.index == before.end_mark.index + 1
        and after.start_mark.line == before.end_mark.line
        and all(isinstance(node, ScalarNode) and not node.style for node in (before, after))
        and before.value[-1:].isdigit()
        and after.value[:1].isdigit()
    )


def _split_number(before: Node, after: Node) -> InputError:
    return InputError(
        f"YAML reads '{before.value},{after.value}' as two values; write a number with a decimal point and no comma, "
        "put a space after a comma between values, or put a text in quotes",
        line=after.start_mark.line + 1,
    )


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    return yaml


def load_yaml(text: str) -> Any:
    """The data, with timestamps left as text. An InputError has the line, if that is known."""
    return deepcopy(_parsed(text))


@lru_cache(maxsize=16)
def _parsed(text: str) -> Any:
    """To parse the default policy takes longer than all the rest of a short run, and a script may make thousands."""
    try:
        return _yaml().load(text)
    except YAMLError as error:
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        if (mark := getattr(error, "problem_mark", None)) is None:
            raise InputError(f"not valid YAML: {problem}") from None
        nearby = "".join(text.splitlines()[max(mark.line - 1, 0) : mark.line + 1])
        if unseen := [name for character, name in _UNSEEN.items() if character in nearby]:
            problem += f"; this line or the one before has {unseen[0]}, where YAML needs plain spaces"
        elif problem.startswith("mapping values are not allowed"):
            problem += "; check the indentation, and put a text that holds ': ' in quotes"
        raise InputError(f"not valid YAML: {problem}", line=mark.line + 1) from None
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AssertionError, AttributeError, OverflowError) as error:
        # The library lets these out for a bad tag, escape or directive.
        raise InputError(f"not valid YAML: {error}") from None


def line_of(text: str, place: tuple[str | int, ...]) -> int | None:
    """The line of `place`, or of as much of it as the text has. It serves JSON too."""
    try:
        node = _yaml().compose(text.expandtabs(1))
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


LARGEST_FILE_BYTES = 1_000_000
MOST_CHARACTERS = 10_000_000
DEEPEST_NESTING = 30

_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Document:
    """Plain data, and the file that it came from, if any."""

    data: Any
    path: Path | None = None
    text: str = ""

    @classmethod
    def read(cls, path: Path) -> "Document":
        try:
            with path.open("rb") as file:
                content = file.read(LARGEST_FILE_BYTES + 1)
            if len(content) > LARGEST_FILE_BYTES:
                raise InputError(f"the file is larger than the limit of {LARGEST_FILE_BYTES:,} bytes", path)
            # The JSON module tells UTF-8, -16 and -32 apart, with or without a byte-order mark, as YAML asks.
            text = content.decode(json.detect_encoding(content))
        except OSError as error:
            raise InputError(f"cannot read the file: {error.strerror}", path) from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError("the file is not Unicode text; save it as UTF-8", path, line) from None
        return cls.parse(text, path)

    @classmethod
    def parse(cls, text: str, path: Path | None = None, *, is_json: bool = False) -> "Document":
        try:
            is_json = is_json or (path is not None and path.suffix.lower() == ".json")
            document = cls(_load_json(text) if is_json else load_yaml(text), path, text)
            _refuse_oversized(document.data)
        except InputError as error:
            raise InputError(error.problem, path, error.line) from None
        except RecursionError:
            raise InputError(f"nested deeper than the limit of {DEEPEST_NESTING} levels", path) from None
        with document.blame():
            _refuse_unwritable(document.data, ())
        return document

    @classmethod
    def of(cls, data: Any) -> "Document":
        """From Python's values, which may be NumPy's, times and paths, as a file would hold them."""
        try:
            return cls(cls.parse(json.dumps(data, default=_as_written), is_json=True).data)
        except InputError as error:
            raise InputError(error.problem, place=error.place) from None
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"expected what a YAML file could hold: {error}") from None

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
        """An InputError from inside is `located` at `place`."""
        try:
            yield
        except InputError as error:
            raise self.located(error, *place) from None

    def located(self, error: InputError, *place: str | int) -> InputError:
        """`error` with this file, and the line and field of `place`, unless it names its source already."""
        if error.file or (error.field and not error.place):
            return error
        whole = (*place, *error.place)
        return InputError(error.problem, self.path, line_of(self.text, whole), place=whole)


def _as_written(value: Any) -> Any:
    match value:
        case timedelta():
            return f"{value // timedelta(milliseconds=1)}ms"
        case date() | Path():
            return str(value)
        case Mapping():
            return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"got a {type(value).__name__}")


def _load_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        before, after = text[: error.pos].rstrip(), text[error.pos :]
        problem = error.msg
        if not (before or after):
            problem = "it is empty"
        elif after.startswith(("//", "/*", "#")):
            problem = "it cannot hold comments"
        elif before.endswith(",") and after.startswith(("]", "}")):
            problem = "there is a comma after the last item"
        raise InputError(f"not valid JSON: {problem}", line=error.lineno) from None
    except ValueError as error:
        raise InputError(str(error)) from None


def _without_repeats(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r} is given twice")
        mapping[key] = value
    return mapping


def _refuse_oversized(data: Any) -> None:
    """Walk the data as its readers will, with every alias expanded."""
    level, count, characters = [data], 1, 0
    for _ in range(DEEPEST_NESTING):
        containers = [value for value in level if isinstance(value, dict | list)]
        count += sum(map(len, containers))
        if count > MOST_VALUES:
            raise InputError(TOO_MANY_VALUES)
        keys = [key for value in containers if isinstance(value, dict) for key in value]
        characters += sum(len(value) for value in (*level, *keys) if isinstance(value, str))
        if characters > MOST_CHARACTERS:
            raise InputError(f"holds more than the limit of {MOST_CHARACTERS:,} characters once aliases are expanded")
        level = [child for value in containers for child in (value.values() if isinstance(value, dict) else value)]
    if level:
        raise RecursionError


def _refuse_unwritable(data: Any, place: Place) -> None:
    """A recording keeps its inputs as JSON, in UTF-8."""
    match data:
        case dict():
            for key, value in data.items():
                _refuse_unwritable(key, place)
                _refuse_unwritable(value, (*place, str(key)))
        case list():
            for index, value in enumerate(data):
                _refuse_unwritable(value, (*place, index))
        case str():
            if _HALF_A_CHARACTER.search(data):
                raise InputError("an escape in this text is half a character; write the character itself", place=place)
        case int() | float():
            if not abs(data) <= sys.float_info.max:
                raise InputError("expected a finite number", place=place)
        case None:
            pass
        case _:
            raise InputError("expected a text, a number, true, false, a list or a mapping with plain keys", place=place)
