"""The files of one scenario: itself, the variation that gives its cases, its catalogues and its roads."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from itertools import product
from math import floor, prod
from pathlib import Path
from random import Random
from statistics import NormalDist
from typing import Any

from sim.errors import InputError, unknown
from sim.openscenario.elements import ConstraintError, Element, Node, as_type, declared_name, read_xml
from sim.openscenario.grammar import check_grammar
from sim.openscenario.opendrive import Network

MOST_CASES, MOST_CATALOG_FILES = 100_000, 500
NEWEST_MINOR = 3

Axis = list[dict[str, Any]]
"""The choices of one distribution, each with values for some parameters."""


class Source:
    def __init__(self, path: Path) -> None:
        self.path, self._digests = path, dict[Path, str]()
        self.root = self._scenario(path)
        self.axes: list[Axis] = []
        if variation := self.root.find("ParameterValueDistribution"):
            file = variation["ScenarioFile"]
            self.root = self._scenario(_beside(file, "filepath"), file)
        if not self.root.find("Storyboard"):
            raise self.root.error("expected a scenario, which has a Storyboard")
        declarations = self.root.all("ParameterDeclarations", "ParameterDeclaration")
        self.types = {declared_name(it): it.text("parameterType") for it in declarations}
        """Of its parameters."""
        if variation:
            self.axes = _Variation(self.types).axes(variation)
        self.is_variation, self.minor = bool(variation), self.root["FileHeader"].whole("revMinor")
        self._catalogs: dict[tuple[str, ...], dict[str, list[Node]]] = {}
        self._networks: dict[str, Network] = {}

    def _read(self, path: Path, named_by: Element | None = None) -> Node:
        root, self._digests[path] = read_xml(path, named_by)
        return root

    def _scenario(self, path: Path, named_by: Element | None = None) -> Element:
        root = Element(self._read(path, named_by))
        if root.tag != "OpenSCENARIO":
            raise root.error("expected an OpenSCENARIO file")
        if catalog := root.find("Catalog"):
            raise catalog.error("this is a catalogue; give a scenario that uses it")
        version = root["FileHeader"].whole("revMajor"), root["FileHeader"].whole("revMinor")
        if not (1, 0) <= version <= (1, NEWEST_MINOR):
            raise root["FileHeader"].error(
                f"versions 1.0 to 1.{NEWEST_MINOR} are read, and this is {version[0]}.{version[1]}"
            )
        _check_once(root.node)
        return root

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker reads the files itself, and refuses to go on with other contents."""
        return _reopened, (self.path.absolute(), {path.resolve(): it for path, it in self._digests.items()})

    def digest(self, network: Network) -> str:
        """Of the scenario, its variation and catalogues, and these roads."""
        roads = {road.element.node.file for road in list(network.roads.values())[:1]}
        digests = sorted(it for path, it in self._digests.items() if path in roads or path.suffix.lower() == ".xosc")
        return hashlib.sha256("".join(digests).encode()).hexdigest()

    def case(self, number: Any) -> dict[str, Any]:
        """What the variation gives in this case. They count from 0, with the last distribution turning fastest."""
        cases, values = prod(map(len, self.axes)), dict[str, Any]()
        if type(number) is not int or not 0 <= number < cases:
            raise InputError(f"expected a case from 0 to {cases - 1}, got {number!r}", place=("parameters", "case"))
        for axis in reversed(self.axes):
            number, at = divmod(number, len(axis))
            values = axis[at] | values
        return values

    def cases(self, fixed: Mapping[str, Any], displaced: Collection[str]) -> tuple[list[int], int]:
        """The cases that differ in more than the `displaced` parameters, and how many more break a constraint."""
        distinct, stride = [], 1
        for axis in reversed(self.axes):
            firsts: dict[str, int] = {}
            for at, values in enumerate(axis):
                firsts.setdefault(repr([it for it in values.items() if it[0] not in displaced]), at)
            is_touched = any(name in displaced for values in axis for name in values)
            distinct.append([at * stride for at in (firsts.values() if is_touched else range(len(axis)))])
            stride *= len(axis)
        numbers, faults = [], list[ConstraintError]()
        for number in map(sum, product(*reversed(distinct))):
            try:
                self.root.declaring(self.case(number) | dict(fixed))
                numbers.append(number)
            except ConstraintError as error:
                faults = faults or [error]
        if not numbers:
            raise faults[0]
        return numbers, prod(map(len, distinct)) - len(numbers)

    def network(self, root: Element) -> Network:
        file = next(iter(root.all("RoadNetwork", "LogicFile")), None)
        if (name := file.text("filepath") if file else "") not in self._networks:
            self._networks[name] = _network(self._read(_beside(file, "filepath"), file) if file and name else None)
        return self._networks[name]

    def catalogs(self, root: Element) -> dict[str, list[Node]]:
        """The entries of each, by its name."""
        directories = [it["Directory"] for locations in root.all("CatalogLocations") for it in locations]
        if (key := tuple(it.text("path") for it in directories)) not in self._catalogs:
            found = self._catalogs[key] = {}
            for folder, directory in {_beside(it, "path"): it for it in directories}.items():
                files = sorted(it for it in folder.glob("*.[xX][oO][sS][cC]") if not it.name.startswith("."))
                if len(files) > MOST_CATALOG_FILES:
                    raise directory.error(f"it holds more than the limit of {MOST_CATALOG_FILES} files")
                for catalog in (it for file in files for it in Element(self._read(file, directory)).all("Catalog")):
                    found.setdefault(catalog.text("name", ""), []).extend(catalog.node.children)
        return self._catalogs[key]


def _reopened(path: Path, digests: dict[Path, str]) -> Source:
    for file, digest in digests.items():
        if read_xml(file)[1] != digest:
            raise InputError("the file has changed since the work began", file)
    return Source(path)


_check_once = lru_cache(maxsize=512)(check_grammar)


@lru_cache(maxsize=16)
def _network(root: Node | None) -> Network:
    return Network(Element(root) if root else None)


def _beside(element: Element, attribute: str) -> Path:
    """Files that were written on Windows part their folders with a backslash."""
    return element.node.file.parent / element.text(attribute).replace("\\", "/")


def catalog_entry(reference: Element, catalogs: Mapping[str, list[Node]], tags: Collection[str]) -> Element:
    """What a CatalogReference names, with its parameters assigned."""
    catalog, name = reference.text("catalogName"), reference.text("entryName")
    if catalog not in catalogs:
        raise reference.error(f"{unknown('catalogue', catalog, catalogs)}; see the scenario's CatalogLocations")
    entries = {it.attributes.get("name"): it for it in reversed(catalogs[catalog])}
    if name not in entries:
        raise reference.error(unknown("entry", name, entries))
    if entries[name].tag not in tags:
        raise reference.error(f"expected a {' or '.join(tags)}, and {name} is a {entries[name].tag}")
    _check_once(entries[name])
    assignments = reference.all("ParameterAssignments", "ParameterAssignment")
    return Element(entries[name], reference.scope).declaring({referred(it): it.value("value") for it in assignments})


def referred(element: Element, attribute: str = "parameterRef") -> str:
    """The name of a parameter or a variable, which some files write with its `$`."""
    return element.node.attributes.get(attribute, "").removeprefix("$") or element.text(attribute)


class _Variation:
    def __init__(self, types: Mapping[str, str]) -> None:
        self._types = types

    def axes(self, variation: Element) -> list[Axis]:
        if stochastic := variation.find("Stochastic"):
            return [self._drawn(stochastic)]
        axes: list[Axis] = []
        for element in variation["Deterministic"]:
            axes.append(self._axis(element))
            if not 0 < prod(map(len, axes)) <= MOST_CASES:
                raise element.error(f"expected from 1 to {MOST_CASES:,} cases in all")
        return axes

    def _values(self, element: Element, attribute: str, value: Any) -> dict[str, Any]:
        if (name := referred(element, attribute)) not in self._types:
            raise element.error(unknown("parameter", name, self._types), attribute)
        try:
            return {name: as_type(value, self._types[name])}
        except InputError as error:
            raise element.error(f"for {name}, {error.problem}") from None

    def _axis(self, element: Element) -> Axis:
        inner = element.choice()
        if inner.tag == "ValueSetDistribution":
            sets = [[self._values(it, "parameterRef", it.value("value")) for it in values] for values in inner]
            return [{name: value for it in values for name, value in it.items()} for values in sets]
        if inner.tag == "DistributionSet":
            return [self._values(element, "parameterName", it.value("value")) for it in inner]
        (low, high), step = _range(inner), inner.number("stepWidth", least=1e-9)
        count = min(floor((high - low) / step + 1e-9) + 1, MOST_CASES + 1)
        return [self._values(element, "parameterName", round(low + at * step, 10)) for at in range(count)]

    def _drawn(self, stochastic: Element) -> Axis:
        """The file's own seed decides them, so that a case is the same whatever the seed of the episode."""
        if not 0 < (count := stochastic.whole("numberOfTestRuns")) <= MOST_CASES:
            raise stochastic.error(f"expected from 1 to {MOST_CASES:,}", "numberOfTestRuns")
        random, cases = Random(stochastic.number("randomSeed", 0.0)), [dict[str, Any]() for _ in range(count)]
        for element in stochastic:
            draw = _sampler(element.choice(), random)
            is_whole = "int" in self._types.get(referred(element, "parameterName"), "").lower()
            for values in cases:
                values |= self._values(element, "parameterName", round(float(draw())) if is_whole else draw())
        return cases


def _range(element: Element) -> tuple[float, float]:
    low = element["Range"].number("lowerLimit")
    return low, element["Range"].number("upperLimit", least=low)


def _sampler(element: Element, random: Random) -> Callable[[], Any]:
    if element.tag == "UniformDistribution":
        return lambda: random.uniform(*_range(element))
    if element.tag == "NormalDistribution":
        bell = NormalDist(element.number("expectedValue"), element.number("variance", least=1e-18) ** 0.5)
        low, high = map(bell.cdf, _range(element)) if element.find("Range") else (0.0, 1.0)
        if high - low < 1e-6:
            raise element.error("next to nothing of the distribution lies within its Range")
        return lambda: bell.inv_cdf(min(max(random.uniform(low, high), 1e-15), 1 - 1e-15))
    choices, weights = list(element), [it.number("weight", least=0) for it in element]
    if not any(weights):
        raise element.error("expected something with a weight above 0")

    def draw() -> Any:
        (choice,) = random.choices(choices, weights)
        return random.uniform(*_range(choice)) if choice.tag == "Bin" else choice.value("value")

    return draw
