"""The sensor table, sensors.yaml, and the settings by which a scenario makes each sensor better or worse."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from itertools import pairwise
from math import ceil, inf, nextafter
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from sim.conditions import Column, Compare, parse_condition
from sim.errors import InputError, inside, unknown
from sim.files.documents import Document
from sim.files.parameters import as_typed
from sim.files.validation import Duration, Period, Share, Strict, validate

ABSENT = "absent"
"""As what a number reads: the field is left out."""
LONGEST_DELAY_MS = 60_000
TABLE_KEYS = ("channels", "hazard", "camera", "needs")
"""What `--set sensors.TOOL.KEY` changes in the table, for a whole run. A scenario's section has the other keys."""

Factor = Annotated[float, Field(ge=0, le=100)]
Rate = Annotated[float, Field(ge=0.001, le=1000)]
Delay = Annotated[Duration, Field(le=LONGEST_DELAY_MS)]
AlarmRate = Annotated[float, Field(ge=0, le=3600)]
Thresholds = Annotated[list[float], Field(max_length=10)]


class Channel(Strict):
    """One true quantity, reported as it is in `field`, and graded in `graded` by how many thresholds it has reached."""

    reads: str
    """The true quantity. In a file it is the channel's name unless given."""
    estimate: str | None = None
    """What a model makes of that quantity from what the sensor could see. It is read in its place."""
    field: str | None = None
    graded: str | None = None
    thresholds: Thresholds = []
    """From the mildest to the worst."""
    less_is_worse: bool = False
    """Needed only with a single threshold, since several show it by their order."""
    worst_first: bool = False
    """The graded field lists its worst level first, as friction's low, mid and high do."""
    noise: Annotated[float, Field(ge=0)] = 0
    hysteresis: Annotated[float, Field(ge=0)] = 0
    decimals: Annotated[int, Field(ge=0, le=9)] | None = None
    """Those of the quantity, unless given."""
    least: float | None = None
    most: float | None = None
    calm: Any = None
    """What it reads while it misses a hazard. With None, the truth."""
    alarm: Any = None
    """What it reads in a false alarm."""
    blind: Any = None
    """What it reads with its camera out, if that is not `calm`."""
    blind_is_alarm: bool = False
    """Whether `blind` reports the hazard too, as a gaze that cannot be seen does."""

    @model_validator(mode="after")
    def _reports_something(self) -> Self:
        if not (self.field or self.graded):
            raise InputError("expected the `field` that reports the quantity, or the one that is `graded` from it")
        if bool(self.graded) != bool(self.thresholds):
            raise InputError("`graded` and `thresholds` go together; give both or neither")
        with inside("thresholds"):
            self.check_order(self.thresholds)
        return self

    @property
    def sign(self) -> int:
        """1 if more of the quantity is worse, and -1 if less is."""
        return -1 if self.less_is_worse or self.thresholds[:1] > self.thresholds[-1:] else 1

    def check_order(self, thresholds: Sequence[float]) -> None:
        if any(self.sign * (later - earlier) <= 0 for earlier, later in pairwise(thresholds)):
            raise InputError(f"expected {'rising' if self.sign > 0 else 'falling'} numbers, from mildest to worst")

    def misfit(self, tool: str, columns: Mapping[str, Column]) -> str | None:
        """Why the tool, which a user may have redefined, lacks the fields that this fills. `columns` include truth."""
        quantity = columns.get(f"truth.{self.reads}", Column(self.reads, "list"))
        fields = {name.partition(".")[2]: it for name, it in columns.items() if name.startswith(f"{tool}.")}
        for name in filter(None, (self.field, self.graded)):
            if name not in fields:
                return unknown(f"field of {tool}", name, fields)
        if self.field:
            field = fields[self.field]
            if ("number" if field.kind == "integer" else field.kind) != quantity.kind:
                return f"{self.reads} is of type {quantity.kind}, and {self.field} of type {field.kind}"
            if field.choices[: len(quantity.choices)] != quantity.choices:
                return f"the enum of {self.field} must begin with those of {self.reads}: {', '.join(quantity.choices)}"
        if self.graded:
            graded = fields[self.graded]
            if not graded.discrete or len(graded.choices or "01") != len(self.thresholds) + 1:
                return f"{self.graded} must be an enum or a boolean with one value more than there are thresholds"
        return None


class Bound(NamedTuple):
    """A hazard lasts while `sign * quantity >= sign * threshold`."""

    quantity: str
    sign: int
    threshold: float


class HazardRule(Strict):
    kind: Annotated[str, Field(pattern=r"^\w+$")]
    when: str
    """One comparison of a true quantity."""

    def bound(self, columns: Mapping[str, Column]) -> Bound:
        test = parse_condition(self.when, columns)
        if isinstance(test, Compare) and not test.other and test.name.startswith("truth."):
            column, name, number = columns[test.name], test.name.removeprefix("truth."), test.number
            last = len(column.choices or "01") - 1
            if test.operator[0] in "<>":
                sign = 1 if test.operator[0] == ">" else -1
                return Bound(name, sign, number if "=" in test.operator else nextafter(number, sign * inf))
            if column.discrete and number in (0, last):
                sign = 1 if (number == last) == (test.operator == "==") else -1
                return Bound(name, sign, number if test.operator == "==" else number + sign)
        raise InputError("expected one true quantity past a bound, such as truth.co2_ppm >= 1500")


class Sensor(Strict):
    channels: dict[str, Channel] = Field(min_length=1, max_length=32)
    """The first reports the hazard."""
    hazard: HazardRule | None = None
    camera: Literal["road", "cabin"] | None = None
    needs: str | None = None
    """A true boolean without which the readings mean nothing, and have no confidence."""
    rate_hz: Rate = 10
    delay: Delay = 0
    false_alarms_per_h: AlarmRate = 0

    @model_validator(mode="before")
    @classmethod
    def _read_what_they_are_named(cls, data: Any) -> Any:
        if not (isinstance(data, dict) and isinstance(given := data.get("channels"), dict)):
            return data
        return data | {"channels": {k: {"reads": k} | it if isinstance(it, dict) else it for k, it in given.items()}}

    @model_validator(mode="after")
    def _can_miss_and_err(self) -> Self:
        if self.hazard and None in (self.first.calm, self.first.alarm):
            problem = (
                "with a hazard, the first channel needs `calm` and `alarm`: its readings in a miss and a false alarm"
            )
            raise InputError(problem, place=("channels",))
        return self

    @property
    def first(self) -> Channel:
        return next(iter(self.channels.values()))


class Preset(Strict):
    every_tick: bool = False
    reads_truth: bool = False
    """In place of any estimate."""
    delay: Annotated[int, Field(ge=0, le=100)] = 1
    noise: Factor = 1
    hysteresis: Factor = 1
    false_alarms: Factor = 1
    misses: Share = 0


class SensorFile(Strict):
    presets: dict[str, Preset] = {}
    tools: dict[str, Sensor] = Field({}, max_length=1000)


class SettingsEntry(Strict):
    rate_hz: Rate | None = None
    """Readings a second, at most one a tick."""
    delay: Delay | None = None
    """How old the truth is that a reading shows."""
    noise: Factor | None = None
    """As a multiple of the tool's typical noise."""
    hysteresis: Factor | None = None
    """As a multiple of the tool's typical hysteresis."""
    false_alarms_per_h: AlarmRate | None = None
    false_alarm_lasts: Period | None = None
    misses: Share | None = None
    """The chance that a hazard goes unreported, from its onset to its end."""
    thresholds: Thresholds | None = None
    """Where the levels begin, from the mildest to the worst. The true hazard stays where it is."""


class Settings(NamedTuple):
    """One sensor's in one episode, all filled in."""

    rate_hz: float
    delay: int
    noise: float
    hysteresis: float
    false_alarms_per_h: float
    misses: float
    thresholds: tuple[float, ...]
    """Of its first channel."""
    reads_truth: bool
    false_alarm_lasts: int = 1000

    def period_ticks(self, tick_ms: int) -> float:
        return max(1000 / self.rate_hz / tick_ms, 1)

    def delay_ticks(self, tick_ms: int) -> int:
        return ceil(self.delay / tick_ms)


class SensorTable:
    """One or more sensor files, read as one. A later file's entry replaces that tool's whole entry."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.presets: dict[str, Preset] = {}
        self.tools: dict[str, Sensor] = {}
        self.source_of: dict[str, Document] = {}
        self.data: dict[str, dict[str, Any]] = {"presets": {}, "tools": {}}
        """The table as one file would hold it."""
        for document in documents:
            with document.blame():
                file = validate(SensorFile, document.data)
            self.presets |= file.presets
            self.tools |= file.tools
            self.source_of |= dict.fromkeys(file.tools, document)
            for key, entries in self.data.items():
                entries |= document.data.get(key, {})

    def changed_by(self, name: str, value: Any) -> Document:
        """A file that holds one tool's entry, with the setting `sensors.TOOL.KEY...` applied."""
        _, tool, *parents, last = name.split(".")
        try:
            if tool not in self.tools:
                raise InputError(unknown("sensor", tool, self.tools))
            section = entry = deepcopy(self.data["tools"][tool])
            for parent in parents:
                if not isinstance(section.get(parent), dict):
                    raise InputError(unknown("part", parent, [key for key, it in section.items() if type(it) is dict]))
                section = section[parent]
            section[last] = value
            validate(Sensor, entry)
        except InputError as error:
            raise InputError(error.problem, field=as_typed(name, value)) from None
        return Document({"tools": {tool: entry}})

    def sensed(self, columns: Mapping[str, Column]) -> set[str]:
        """The tools that have a field which a channel fills. `columns` are the Context's and the truth's."""
        channels = ((tool, it) for tool, sensor in self.tools.items() for it in sensor.channels.values())
        return {tool for tool, channel in channels if not channel.misfit(tool, columns)}

    def settings(self, section: Mapping[str, Any]) -> tuple[Settings, ...]:
        """From a scenario's `sensors`, in the order of `tools`: the preset's, under those for `all`, under a tool's."""
        name = section.get("preset", "typical")
        if not isinstance(name, str) or name not in self.presets:
            raise InputError(unknown("value", name, self.presets), place=("preset",))
        given = {key: self._given(key, data) for key, data in section.items() if key != "preset"}
        return tuple(
            _typical(sensor, self.presets[name])._replace(**given.get("all", {}) | given.get(tool, {}))
            for tool, sensor in self.tools.items()
        )

    def _given(self, name: str, data: Any) -> dict[str, Any]:
        with inside(name):
            if name != "all" and name not in self.tools:
                raise InputError(unknown("sensor", name, (*self.tools, "preset", "all")))
            given = {key: it for key, it in validate(SettingsEntry, data) if it is not None}
            sensor = self.tools.get(name)
            if sensor and not sensor.hazard and given.keys() & {"misses", "false_alarms_per_h"}:
                raise InputError("this tool reports no hazard, so it can have no misses or false alarms")
            if "thresholds" in given:
                with inside("thresholds"):
                    if not (sensor and (usual := sensor.first.thresholds)):
                        raise InputError("only a tool that grades a number has thresholds, and each has its own")
                    if len(given["thresholds"]) != len(usual):
                        raise InputError(f"expected a list of {len(usual)}, such as {usual}")
                    sensor.first.check_order(given["thresholds"])
                given["thresholds"] = tuple(given["thresholds"])
        return given


def _typical(sensor: Sensor, preset: Preset) -> Settings:
    return Settings(
        rate_hz=1000 if preset.every_tick else sensor.rate_hz,
        delay=min(sensor.delay * preset.delay, 3 * LONGEST_DELAY_MS),
        noise=preset.noise,
        hysteresis=preset.hysteresis,
        false_alarms_per_h=sensor.false_alarms_per_h * preset.false_alarms,
        misses=preset.misses,
        thresholds=tuple(sensor.first.thresholds),
        reads_truth=preset.reads_truth,
    )
