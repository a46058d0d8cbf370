"""A scenario, and the script that it gives for one episode."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from math import ceil, prod
from pathlib import Path
from typing import Any, TypeVar
from unicodedata import normalize

from sim.errors import InputError, inside, unknown
from sim.files import bundled
from sim.files.documents import Document
from sim.files.durations import LONGEST_MS, format_duration
from sim.files.parameters import fill, named_in
from sim.files.validation import validate
from sim.openscenario.translation import Translation
from sim.runtime.randomness import quantile
from sim.scenario import openscenario
from sim.scenario.distributions import Distribution, read_range
from sim.scenario.expectations import Expectation, label_of, read_expectation
from sim.scenario.file import (
    CASE,
    DRIVE,
    ScenarioFile,
    Timing,
    blame,
    has_drives,
    is_varied,
    refuse_misplaced,
    with_settings,
)
from sim.scenario.log import GAP, LEAD_SPEED, SPEED, Log, LoggedDrive, read_trace
from sim.scenario.steps import Step, check_links, check_pace, read_step
from sim.tools import Payload, Registry
from sim.tools.sensors import Settings
from sim.world.hooks import DRAWS
from sim.world.logged import Logged
from sim.world.models import BUILT_IN, ModelSet
from sim.world.road.manoeuvres import check_places
from sim.world.state import Trace

Part = TypeVar("Part")
TRACEABLE = ("car", "lead")
MOST_RANGE_GROUPS = 16
MOST_CASES_CHECKED = 1000
"""Of a larger variation, as many are checked beforehand, evenly spread. A fault in another fails its episode."""


@dataclass(frozen=True)
class Script:
    """A scenario with its parameters filled in, and all of it checked."""

    name: str
    parameters: Payload
    duration_ms: int
    tick_ms: int
    start: datetime
    setup: dict[str, Payload]
    traces: dict[str, Trace]
    logged: dict[str, Logged]
    sensors: tuple[Settings, ...]
    draws: dict[str, float]
    steps: list[Step]
    expectations: list[Expectation]
    storyboard: Translation | None = None
    ends_once_settled: bool = False
    """With our driver, unless the scenario gives a duration, or steps of its own that may come later."""


def find_scenario(source: str | Path | Mapping[str, Any] | Document) -> Document:
    """From a library name, a file, or the data that a file would hold."""
    if isinstance(source, Mapping):
        source = Document.of(source)
    elif not isinstance(source, Document):
        source = openscenario.read_scenario(bundled.find("scenario", source, bundled.SCENARIOS))
    return openscenario.with_its_parameters(source)


class Scenario:
    def __init__(
        self,
        document: Document,
        registry: Registry,
        settings: Mapping[str, Any] = {},
        models: ModelSet = BUILT_IN,
        like: "Scenario | None" = None,
    ) -> None:
        """It shares the logs that a scenario `like` it has read."""
        with document.blame():
            refuse_misplaced(document.data, models.sections)
            validate(ScenarioFile, document.data)
        self._original = document
        named_before = set(named_in(document.data))
        self.varied = {name: it for name, it in settings.items() if is_varied(name, it, document.data)}
        """Settings such as `policy.NAME` that are given as ranges. Each becomes a parameter of that name."""
        placed = {name: f"${name}" if name in self.varied else it for name, it in settings.items()}
        placed = {name: it for name, it in placed.items() if not name.startswith("policy.")}
        self.document = document = replace(document, data=with_settings(document.data, placed))
        self._displaced = named_before - set(named_in(document.data))
        """The parameters whose every use a setting has replaced."""
        self.registry, self._models, self._settings = registry, models, dict(settings)
        self.columns = registry.columns | models.named_truth
        self.position_of = {name: at for at, name in enumerate(self.columns)}
        with self._blame():
            self._file = validate(ScenarioFile, document.data)
        # The name keys the random streams, and macOS stores a file's Korean or accented name in other code points.
        self.name = normalize("NFC", self._file.name or (document.path.stem if document.path else "scenario"))
        self.description, self.ordinary = self._file.description, self._file.ordinary
        self.ranges: dict[str, Distribution] = {}
        for name, value in self._file.parameters.items():
            if isinstance(value, dict):
                with self._blame("parameters", name):
                    self.ranges[name] = Distribution.read(value)
        for name, value in self.varied.items():
            self.ranges[name] = read_range(name, value)
        self.labels = [label_of(entry) for entry in self._file.expect]
        """What its expectations are called."""
        self._fixed_parts: dict[tuple[str | int, ...], Any] = {}
        self._traces: dict[str, Trace] = like._traces if like else {}
        self._logs: dict[str, Log] = like._logs if like else {}
        if has_drives(document.data) and DRIVE not in self.parameters() and (log := self._log(self.parameters())):
            self.ranges[DRIVE] = Distribution.each(log.drives)
        self._cases: dict[str, Script] = {}
        self._openscenario: openscenario.OpenScenario | None = None
        if self._file.openscenario is not None:
            self._open(document)

    def _open(self, document: Document) -> None:
        with self._blame():
            self._openscenario = opened = openscenario.OpenScenario(document)
            if self._file.log is not None:
                raise InputError("the OpenSCENARIO file gives the drive; give one or the other", place=("log",))
            with inside("setup"):
                openscenario.refuse_what_it_decides(self._file.setup)
        if opened.source.is_variation and self._file.parameters.get(CASE) is None:
            self.ranges[CASE] = Distribution.each(opened.cases(self.parameters(), self.ranges))

    def __getstate__(self) -> dict[str, Any]:
        """A worker translates only the cases that it runs."""
        return vars(self) | {"_cases": {}}

    @property
    def actors(self) -> list[str]:
        """Those that steps can name."""
        return list(self.usual.setup.get("actors", {}).get("entries", ()))

    @property
    def cases(self) -> int:
        """How many episodes go once round its OpenSCENARIO cases and its own `each` lists. 0 with no such file."""
        return prod(len(it.values) for it in self.ranges.values() if it.kind == "each") if self._openscenario else 0

    @property
    def notes(self) -> list[str]:
        """Where its OpenSCENARIO file is not followed to the letter."""
        return sorted(self._openscenario.notes) if self._openscenario else []

    @property
    def drives(self) -> int:
        """How many of its log's drives a sweep goes round. 0 unless the log is of several."""
        if not has_drives(self.document.data):
            return 0
        return len(self.ranges[DRIVE].values) if DRIVE in self.ranges else 1

    @property
    def logged(self) -> list[str]:
        """The true quantities and Context fields that its traces and its log give, as conditions name them."""
        traced = [name for section, name in (("car", SPEED), ("lead", LEAD_SPEED)) if section in self.usual.traces]
        log = self._log(self.parameters())
        return list(dict.fromkeys([*traced, *(log.names if log else ())]))

    def _log(self, parameters: Payload) -> Log | None:
        if self._file.log is None:
            return None
        with self._blame("log"):
            if (key := repr(data := fill(self._file.log, parameters))) not in self._logs:
                self._logs[key] = Log(data, self.document.folder, self.registry, self.columns)
        return self._logs[key]

    def with_settings(self, settings: Mapping[str, Any], registry: Registry) -> "Scenario":
        return Scenario(self._original, registry, self._settings | dict(settings), self._models, like=self)

    def parameters(self, seed: int = 0, replicate: int | None = None) -> Payload:
        """The defaults or, for a replicate of a sweep, its draws. Several `each` lists cross, the last fastest."""
        if replicate is None:
            return self._file.parameters | {name: draw.default for name, draw in self.ranges.items()}
        values, turn = dict(self._file.parameters), replicate
        for name, draw in reversed(self.ranges.items()):
            if draw.kind == "each":
                turn, index = divmod(turn, len(draw.values))
                values[name] = draw.values[index]
            else:
                values[name] = draw.at(quantile(seed, self.name, replicate, "parameter", name))
        return values

    @cached_property
    def usual(self) -> Script:
        """The script with every parameter at its default."""
        return self.script(self.parameters())

    def script_of(self, seed: int, replicate: int | None) -> Script:
        return self.usual if replicate is None or not self.ranges else self.script(self.parameters(seed, replicate))

    def check_ranges(self) -> list[Script]:
        """Resolve the scenario with its defaults, and then with each parameter at each end of its range.

        Parameters go to their ends one at a time. If they are many they go in groups, so that the work stays linear.
        """
        defaults, names = self.parameters(), list(self.ranges)
        scripts = [self.usual]
        for first in range(MOST_RANGE_GROUPS):
            changes: dict[int, Payload] = {}
            for name in names[first::MOST_RANGE_GROUPS]:
                extremes = list(self.ranges[name].extremes())
                stride = ceil(len(extremes) / MOST_CASES_CHECKED) if self._openscenario else 1
                for turn, extreme in enumerate(extremes[::stride]):
                    changes.setdefault(turn, {})[name] = extreme
            for changed in changes.values():
                with self._explaining_tails(changed):
                    scripts.append(self.script(defaults | changed))
        return scripts

    @contextmanager
    def _explaining_tails(self, names: Iterable[str]) -> Iterator[None]:
        """A value that is refused may come from the tail of one of these parameters."""
        try:
            yield
        except InputError as error:
            if endless := [name for name in names if name in self.ranges and not self.ranges[name].bounded]:
                error.add_note(f"If a tail of {' or '.join(endless)} reaches too far, give it `within: [low, high]`.")
            raise

    def script(self, parameters: Payload) -> Script:
        if not self._openscenario:
            return self._script(parameters, parameters, None)
        if not (script := self._cases.get(key := repr(parameters))):
            with self._blame():
                translation, own = self._openscenario.translate(parameters)
            script = self._script({**translation.parameters, **own}, own, translation)
            if len(self._cases) < MOST_CASES_CHECKED:
                self._cases[key] = script
        return script

    def _script(self, parameters: Payload, recorded: Payload, storyboard: Translation | None) -> Script:
        file, registry, part = self._file, self.registry, partial(self._part, parameters)
        given = {key: value for key in Timing.model_fields if (value := getattr(file, key)) is not None}
        timing = part(given, partial(validate, Timing))
        setup, traces = self._setup(parameters, storyboard)
        drive = self._logged_drive(parameters, setup, traces)
        traces |= drive.traces
        actors = setup.get("actors", {}).get("entries", ())
        step = partial(read_step, registry=registry, models=self._models, parameters=parameters, actors=actors)
        steps = [part(data, partial(step, position=at), "timeline", at) for at, data in enumerate(file.timeline)]
        start, duration_ms = timing.start, timing.duration
        if storyboard:
            steps += openscenario.steps_of(storyboard)
            duration_ms = duration_ms or openscenario.limit_ms(storyboard)
            if file.start is None and (moment := storyboard.environment.start):
                start = validate(Timing, {"start": moment}).start
        duration_ms = duration_ms or self._logged_duration_ms(drive, traces, timing.tick)
        with self._blame("timeline"):
            check_links(steps)
            check_pace(steps, duration_ms)
        ids, columns = {step.id: step for step in steps}, self.columns
        expect = partial(read_expectation, registry=registry, columns=columns, steps=ids, parameters=parameters)
        return Script(
            name=self.name,
            parameters={name: value for name, value in recorded.items() if name not in self._displaced},
            duration_ms=duration_ms,
            tick_ms=timing.tick,
            start=start,
            setup=setup,
            traces=traces,
            logged=drive.signals,
            sensors=part(file.sensors, registry.sensors.settings, "sensors"),
            draws=part(file.draws, partial(self._draws, steps), "draws"),
            steps=steps,
            expectations=[part(data, expect, "expect", index) for index, data in enumerate(file.expect)],
            storyboard=storyboard,
            ends_once_settled=bool(
                storyboard and storyboard.stage.is_driven and not (timing.duration or file.timeline)
            ),
        )

    @contextmanager
    def _blame(self, *place: str | int) -> Iterator[None]:
        """Name the line of `place`, or the setting that is at fault."""
        try:
            yield
        except InputError as error:
            raise blame(self.document.located(error, *place), self.document.data, self._settings) from None

    def _part(self, parameters: Payload, data: Any, read: Callable[[Any], Part], *place: str | int) -> Part:
        """Read one part of the file. A part that names no parameter is read once for all episodes."""
        if place in self._fixed_parts:
            fixed: Part = self._fixed_parts[place]
            return fixed
        with self._blame(*place):
            result = read(fill(data, parameters))
        if "$" not in repr(data):
            self._fixed_parts[place] = result
        return result

    def _draws(self, steps: list[Step], given: Payload) -> dict[str, float]:
        known = {*DRAWS, *(name for step in steps for name in step.draw_names())} if given else set()
        of_own_models = tuple(f"{model.section}." for model in self._models.own)
        for name, drawn in given.items():
            if not (name in known or re.sub(r"\.(?!1$)[1-9]\d*$", "", name) in known or name.startswith(of_own_models)):
                raise InputError(unknown("draw", name, sorted(known)), place=(name,))
            if not (isinstance(drawn, float) and 0 < drawn < 1):
                raise InputError(f"expected a quantile above 0 and below 1, got {drawn!r}", place=(name,))
        return given

    def _setup(
        self, parameters: Payload, storyboard: Translation | None
    ) -> tuple[dict[str, Payload], dict[str, Trace]]:
        given = self._file.setup
        if (log := self._log(parameters)) and SPEED in log.names:
            # A real person drove, so made-up traits and glances would only add warnings that nobody had.
            given = given | {"driver": {"steady": True} | (given.get("driver") or {})}
        for name in given.keys() - self._models.sections.keys():
            with self._blame("setup", name):
                raise InputError(unknown("section of setup", name, self._models.sections))
        setup, traces = {}, {}
        for name, hook in self._models.sections.items():
            if name in given or not hook.optional:
                read = partial(self._section, name)
                setup[name], trace = self._part(parameters, given.get(name) or {}, read, "setup", name)
                if trace is not None:
                    traces[name] = trace
        with self._blame("setup"):
            if storyboard:
                setup |= openscenario.staged(setup, given, storyboard)
                setup = {name: setup[name] for name in self._models.sections if name in setup}
            check_places(setup)
        return setup, traces

    def _section(self, name: str, data: Payload) -> tuple[Payload, Trace | None]:
        if name not in TRACEABLE or "trace" not in data:
            return self._models.sections[name].check(data), None
        if "speed_kph" in data:
            raise InputError("a trace sets the speed; give one or the other", place=("speed_kph",))
        with inside("trace"):
            if (entry := repr(data["trace"])) not in self._traces:
                self._traces[entry] = read_trace(data["trace"], self.document.folder)
        trace = self._traces[entry]
        return self._models.sections[name].check({key: value for key, value in data.items() if key != "trace"}), trace

    def _logged_drive(self, parameters: Payload, setup: dict[str, Payload], traces: Mapping[str, Trace]) -> LoggedDrive:
        """Also adds to `setup` the lead whose speed is logged."""
        if not (log := self._log(parameters)):
            return LoggedDrive(0, {}, {})
        displaced = {
            SPEED: "car" in traces or setup["car"]["speed_kph"] is not None,
            LEAD_SPEED: "lead" in traces or setup.get("lead", {}).get("speed_kph") is not None,
            GAP: "lead" in setup,
        }
        for name in filter(displaced.get, log.names):
            with self._blame("setup", "car" if name == SPEED else "lead"):
                raise InputError(f"the log gives {name.removeprefix('truth.')}; give one or the other")
        with self._blame("log"):
            drive = log.drive(parameters.get(DRIVE))
        if "lead" in drive.traces:
            sections = self._models.sections
            given = {"lead": sections["lead"].check({})} | setup
            setup.clear()
            setup.update((name, given[name]) for name in sections if name in given)
        return drive

    def _logged_duration_ms(self, drive: LoggedDrive, traces: Mapping[str, Trace], tick_ms: int) -> int:
        lengths_s = [float(trace[0, -1]) for name, trace in traces.items() if name not in drive.traces]
        with self.document.blame("duration"):
            if not (logged_ms := round(max([drive.duration_s, *lengths_s]) * 1000, 3)):
                raise InputError("this field is required, unless a trace or a log supplies it")
            if logged_ms > LONGEST_MS:
                raise InputError(f"the trace is longer than the limit of {format_duration(LONGEST_MS)}")
        return max(ceil(round(logged_ms) / tick_ms), 1) * tick_ms
