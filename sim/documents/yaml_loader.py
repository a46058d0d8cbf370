"""YAML 1.2, kept to the data that JSON could hold, and refusing what it would misread in silence."""

import re
from copy import deepcopy
from functools import lru_cache
from itertools import pairwise
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from sim.errors import InputError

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
