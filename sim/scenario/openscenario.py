"""A scenario's `openscenario` section: the file's parameters and cases, and what one case adds to a script."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from sim.errors import InputError
from sim.files.documents import Document
from sim.files.durations import LONGEST_MS
from sim.files.validation import validate
from sim.openscenario.source import Source
from sim.openscenario.storyboard import perform
from sim.openscenario.translation import OpenScenarioEntry, Translation
from sim.scenario.file import CASE, SETTABLE
from sim.scenario.steps import Do, Step, StepEntry
from sim.tools import Payload
from sim.world.hooks import Hook
from sim.world.road.manoeuvres import ActorEntry
from sim.world.state import KPH

SUFFIX = ".xosc"
GRACE_MS = 600_000
"""Unless `duration` is given, an episode lasts at most this long after the last time that a trigger names."""

_PERFORM = Hook(perform)
_ON_STAGE = ActorEntry(ahead_m=0, waits=True)
_DECIDED = {"road": ("lanes", "oncoming_lanes", "curves"), "car": ("speed_kph", "lane", "trace")}


def read_scenario(path: Path) -> Document:
    """An OpenSCENARIO file stands for the scenario that names it and nothing else."""
    if path.suffix.lower() == SUFFIX:
        return Document({"openscenario": {"file": path.name}}, path)
    if path.suffix.lower() == ".xodr":
        raise InputError("this is a road; give the OpenSCENARIO file that names it", path)
    return Document.read(path)


def with_its_parameters(document: Document) -> Document:
    """The file's parameters become the scenario's, so that they can be set and varied. None leaves one to the file."""
    data = document.data
    if (
        not isinstance(data, dict)
        or data.get("openscenario") is None
        or not isinstance(data.get("parameters", {}), dict)
    ):
        return document
    source = OpenScenario(document).source
    names = [it for it in source.types if it.isidentifier() and it not in (*SETTABLE, CASE)]
    own = dict.fromkeys(names + [CASE] * source.is_variation)
    return replace(document, data=data | {"parameters": own | data.get("parameters", {})})


class OpenScenario:
    def __init__(self, document: Document) -> None:
        with document.blame("openscenario"):
            self._entry = validate(OpenScenarioEntry, document.data["openscenario"])
        self.source = Source(document.folder / self._entry.file)
        self.notes: set[str] = set()
        """What a reader has to know of the cases that were translated so far."""

    def _given(self, parameters: Payload) -> Payload:
        return {
            name: it for name, it in parameters.items() if it is not None and name in self.source.types and name != CASE
        }

    def cases(self, parameters: Payload, varied: Collection[str]) -> list[int]:
        """Those that a sweep goes round. A parameter that the scenario sets or varies is no longer the variation's."""
        given = self._given(parameters)
        numbers, broken = self.source.cases({name: it for name, it in given.items() if name not in varied}, given)
        if broken:
            self.notes.add(
                f"{broken:,} cases of {self.source.path.name} break the scenario's constraints, and are left out."
            )
        return numbers

    def translate(self, parameters: Payload) -> tuple[Translation, Payload]:
        """Also gives the parameters that tell this episode from another: the scenario's own, and its case's."""
        of_case = self.source.case(parameters[CASE]) if self.source.is_variation else {}
        translation = Translation(self.source, self._entry, of_case | self._given(parameters))
        self.notes.update(translation.environment.notes, translation.stage.notes)
        self.notes.update(f"Each {it} of the OpenDRIVE file is left out." for it in self._entry.ignore)
        own = {name: it for name, it in parameters.items() if it is not None or name not in self.source.types}
        return translation, of_case | own


def limit_ms(translation: Translation) -> int:
    return min(-(-translation.triggers.latest_ms // 1000) * 1000 + GRACE_MS, LONGEST_MS)


def refuse_what_it_decides(setup: Mapping[str, Payload | None]) -> None:
    for section, keys in _DECIDED.items():
        for key in keys:
            if key in (setup.get(section) or {}):
                raise InputError("the OpenSCENARIO file decides this; set one of its parameters", place=(section, key))


def staged(setup: Mapping[str, Payload], given: Mapping[str, Payload | None], translation: Translation) -> Payload:
    """The sections of `setup` that the file decides, with what the scenario has `given` for them."""
    entries = {it.name: _ON_STAGE for it in translation.stage.entities[1:]}
    for name in entries.keys() & (given.get("actors") or {}).keys():
        raise InputError("the OpenSCENARIO file has an entity of this name", place=("actors", name))
    car: dict[str, Any] = {"speed_kph": translation.speed_mps * KPH, "lane": translation.lane}
    if setup["car"]["cruise_kph"] is None:
        car["cruise_kph"] = translation.cruise_mps * KPH
    return {
        "weather": setup["weather"]
        | translation.environment.weather
        | {it: setup["weather"][it] for it in given.get("weather") or ()},
        "car": setup["car"] | car,
        "road": setup["road"] | translation.road,
        "actors": {"entries": entries | setup.get("actors", {}).get("entries", {})},
    }


def steps_of(translation: Translation) -> list[Step]:
    """One for each action, under its name. The storyboard starts them, so they have no trigger of their own."""
    steps: dict[str, Step] = {}
    for position, part in enumerate(translation.parts):
        if part.kind == "action":
            name = part.path[-1] if part.path[-1] not in steps else f"{part.path[-1]}-{position}"
            names = [translation.stage.entities[row].name if row else "ego" for row in part.rows]
            shown = {"actors": names} if part.is_private else {}
            entry = _entry(part.element.tag)
            steps[name] = Step(name, entry, None, None, Do(_PERFORM, shown, {}, {"part": position}))
    return list(steps.values())


@cache
def _entry(tag: str) -> StepEntry:
    return StepEntry.model_construct(do=tag)
