"""XML, read with no entities and within limits, into elements that know their file, their line and their parameters."""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from math import inf
from pathlib import Path
from typing import Any, NoReturn
from xml.parsers import expat

from sim.conditions import OPERATORS
from sim.errors import InputError, unknown
from sim.files.outputs import file_version
from sim.openscenario.expressions import Scope, resolve

LARGEST_BYTES, MOST_ELEMENTS, DEEPEST = 50_000_000, 500_000, 60
LARGEST_NUMBER = 1e9
RULES = {
    "equalTo": "==",
    "notEqualTo": "!=",
    "lessThan": "<",
    "lessOrEqual": "<=",
    "greaterThan": ">",
    "greaterOrEqual": ">=",
}
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_WHOLE_TYPES = ("int", "integer", "unsignedInt", "unsignedShort")
TYPES = ("double", "boolean", "string", "dateTime", *_WHOLE_TYPES)


@dataclass(slots=True, eq=False)
class Node:
    tag: str
    attributes: dict[str, str]
    children: list["Node"]
    file: Path
    line: int
    constants: dict[tuple[str, str], Any] | None = None
    """The attributes that name no parameter, by name and type, once they have been read."""

    def error(self, problem: str, attribute: str = "") -> InputError:
        return InputError(problem, self.file, self.line, f"{self.tag}.{attribute}" if attribute else self.tag)


def read_xml(path: Path, named_by: "Element | None" = None) -> tuple[Node, str]:
    """The root, and the file's SHA-256."""
    try:
        if not path.is_file():
            raise named_by.error(f"there is no file {path}") if named_by else InputError("there is no such file", path)
        return _parsed(path, path.absolute(), file_version(path))
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}", path) from None


@lru_cache(maxsize=128)
def _parsed(path: Path, absolute: Path, version: object) -> tuple[Node, str]:
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"the file is larger than the limit of {LARGEST_BYTES:,} bytes", path)
    parser, content, count = expat.ParserCreate(namespace_separator=" "), path.read_bytes(), 0
    opened = [Node("", {}, [], path, 0)]

    def refuse(problem: str) -> NoReturn:
        raise InputError(problem, path, parser.CurrentLineNumber)

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal count
        if (count := count + 1) > MOST_ELEMENTS or len(opened) > DEEPEST:
            refuse(f"the limits are {MOST_ELEMENTS:,} elements, nested {DEEPEST} deep")
        own = {name: value for name, value in attributes.items() if " " not in name}
        opened.append(node := Node(tag.rpartition(" ")[2], own, [], path, parser.CurrentLineNumber))
        opened[-2].children.append(node)

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: opened.pop()
    parser.StartDoctypeDeclHandler = lambda *_: refuse(
        "a DOCTYPE is not read, since it can declare entities; remove it"
    )
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        raise InputError(f"not valid XML: {expat.ErrorString(error.code)}", path, error.lineno) from None
    except InputError:
        raise
    except (ValueError, LookupError):
        raise InputError("this encoding cannot be read; save the file as UTF-8", path, 1) from None
    return opened[0].children[0], hashlib.sha256(content).hexdigest()


class Element:
    """A node with the parameters that are in force there. What is missing or malformed raises InputError."""

    __slots__ = ("node", "scope", "tag")

    def __init__(self, node: Node, scope: Scope | None = None) -> None:
        self.node, self.scope, self.tag = node, scope or {}, node.tag

    def error(self, problem: str, attribute: str = "") -> InputError:
        return self.node.error(problem, attribute)

    def __iter__(self) -> Iterator["Element"]:
        return (Element(node, self.scope) for node in self.node.children)

    def all(self, *path: str) -> list["Element"]:
        nodes = [self.node]
        for tag in path:
            nodes = [child for node in nodes for child in node.children if child.tag == tag]
        return [Element(node, self.scope) for node in nodes]

    def find(self, tag: str) -> "Element | None":
        for node in self.node.children:
            if node.tag == tag:
                return Element(node, self.scope)
        return None

    def __getitem__(self, tag: str) -> "Element":
        if not (found := self.find(tag)):
            raise self.error(f"expected the element {tag} in it")
        return found

    def choice(self) -> "Element":
        if len(self.node.children) != 1:
            raise self.error(f"expected one element in it, got {len(self.node.children)}")
        return Element(self.node.children[0], self.scope)

    def has(self, attribute: str) -> bool:
        return attribute in self.node.attributes

    def value(self, attribute: str, default: Any = None) -> Any:
        if (text := self.node.attributes.get(attribute)) is None:
            if default is None:
                raise self.error("this attribute is required", attribute)
            return default
        try:
            return resolve(text, self.scope)
        except InputError as error:
            raise self.error(error.problem, attribute) from None

    def typed(self, attribute: str, kind: str, default: Any = None) -> Any:
        node = self.node
        if node.constants and (attribute, kind) in node.constants:
            return node.constants[attribute, kind]
        if (text := node.attributes.get(attribute)) is None:
            return self.value(attribute, default)
        try:
            value = as_type(resolve(text, self.scope), kind)
        except InputError as error:
            raise self.error(error.problem, attribute) from None
        if not text.startswith("$"):
            node.constants = (node.constants or {}) | {(attribute, kind): value}
        return value

    def text(self, attribute: str, default: str | None = None) -> str:
        text: str = self.typed(attribute, "string", default)
        return text

    def whole(self, attribute: str, default: int | None = None) -> int:
        return int(self.typed(attribute, "int", default))

    def flag(self, attribute: str, default: bool | None = None) -> bool:
        return bool(self.typed(attribute, "boolean", default))

    def number(self, attribute: str, default: float | None = None, least: float = -inf) -> float:
        number: float = self.typed(attribute, "double", default)
        if number < least:
            raise self.error(f"expected {least:g} or more, got {number:g}", attribute)
        return number

    def word(self, attribute: str, among: Collection[str], default: str | None = None) -> str:
        if (word := self.text(attribute, default)) not in among:
            raise self.error(f"{word!r} is not supported; expected one of: {', '.join(among)}", attribute)
        return word

    def rule(self) -> str:
        return RULES[self.word("rule", RULES)]

    def declaring(self, given: Mapping[str, Any] = {}) -> "Element":
        """With its own parameters in force, at the `given` values or else at their declared ones."""
        if not (given or self.find("ParameterDeclarations")):
            return self
        scope, declarations = dict(self.scope), _declarations(self.node)
        for name, (kind, node) in declarations.items():
            try:
                scope[name] = as_type(given[name], kind) if name in given else Element(node, scope).typed("value", kind)
            except InputError as error:
                raise error if error.file else node.error(f"for {name}, {error.problem}") from None
        for name in given.keys() - declarations.keys():
            raise self.error(unknown("parameter", name, declarations))
        for name, (kind, node) in declarations.items():
            if node.children:
                _check_constraints(Element(node, scope), name, "double" if kind in _WHOLE_TYPES else kind)
        return Element(self.node, scope)


@lru_cache(maxsize=1024)
def _declarations(node: Node) -> dict[str, tuple[str, Node]]:
    """Each parameter's type and declaration."""
    declarations = Element(node).all("ParameterDeclarations", "ParameterDeclaration")
    return {declared_name(it): (it.word("parameterType", TYPES), it.node) for it in declarations}


class ConstraintError(InputError):
    """A parameter has a value that its own declaration rules out."""


def declared_name(declaration: Element) -> str:
    """Version 1.0 was often written with the `$` here too."""
    return declaration.node.attributes.get("name", "").removeprefix("$") or declaration.text("name")


def _check_constraints(declaration: Element, name: str, kind: str) -> None:
    value, wanted = declaration.scope[name], []
    for group in declaration:
        limits = [(it.rule(), it.typed("value", kind)) for it in group]
        if all(compare(value, rule, limit) for rule, limit in limits):
            return
        wanted.append(" and ".join(f"{rule} {limit}" for rule, limit in limits))
    node = declaration.node
    raise ConstraintError(f"{name} is {value}, and has to be {', or '.join(wanted)}", node.file, node.line, node.tag)


def compare(value: Any, rule: str, other: Any) -> bool:
    """Texts that are both numbers are ordered as numbers, since files declare a lane's id as a string."""
    if isinstance(value, str) and rule not in ("==", "!="):
        try:
            value, other = float(value), float(other)
        except ValueError:
            return False
    return bool(OPERATORS[rule](value, other))


def as_type(value: Any, kind: str) -> Any:
    if kind in ("string", "dateTime"):
        return str(value).lower() if isinstance(value, bool) else value if isinstance(value, str) else f"{value:.15g}"
    if kind == "boolean":
        if (truth := _TRUTHS.get(str(value).strip().lower())) is None:
            raise InputError(f"expected true or false, got {value!r}")
        return truth
    try:
        number = float(value)
    except (ValueError, TypeError, OverflowError):
        number = inf
    if not abs(number) <= LARGEST_NUMBER or isinstance(value, bool):
        raise InputError(f"expected a number up to {LARGEST_NUMBER:,.0f}, got {value!r}")
    if kind != "double" and not number.is_integer():
        raise InputError(f"expected a whole number, got {value!r}")
    return number if kind == "double" else int(number)
