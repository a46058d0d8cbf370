"""The top level of a scenario file, and how `--set` changes it."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from sim.errors import InputError, inside, unknown
from sim.files.parameters import as_typed, blame_settings, check_names
from sim.files.validation import Period, Strict
from sim.scenario.distributions import is_draw
from sim.scenario.expectations import Entries

TICKS_MS = (10, 20, 25, 40, 50, 100)
MOST_STEPS = 10_000
DRIVE = "drive"
"""The parameter that names one of a log's drives."""
CASE = "case"
"""The parameter that numbers the cases of an OpenSCENARIO variation."""
DEFAULT_START = datetime.fromisoformat("2026-02-04T09:00:00+09:00")


def _moment(value: Any) -> datetime:
    try:
        moment = datetime.fromisoformat(str(value).upper())
    except ValueError:
        raise InputError(f"expected an ISO-8601 time such as 2026-02-04T23:27:00+09:00, got {value!r}") from None
    if not 1900 <= moment.year <= 9000:
        raise InputError(f"expected a year from 1900 to 9000, got {moment.year}")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _divides_a_second(tick_ms: int) -> int:
    if tick_ms not in TICKS_MS:
        raise InputError(f"expected one of {', '.join(f'{it}ms' for it in TICKS_MS)}; got {tick_ms}ms")
    return tick_ms


def as_sensors_section(value: Any) -> Any:
    return {"preset": value} if isinstance(value, str) else value


class Timing(Strict):
    duration: Period | None = None
    """Required, unless a trace, a log or an OpenSCENARIO file supplies it."""
    start: Annotated[datetime, BeforeValidator(_moment), WithJsonSchema({"type": "string"})] = DEFAULT_START
    """The local time at which the episode begins. It sets the body clock and all timestamps."""
    tick: Annotated[Period, AfterValidator(_divides_a_second)] = 100
    """The time between two samples."""


class ScenarioFile(Strict):
    """What can be checked before the parameters are filled in."""

    name: str | None = Field(None, min_length=1, max_length=100)
    """The file's name unless given. It is part of the key to every random stream."""
    description: str = ""
    ordinary: bool = False
    """Whether this is everyday driving that needs no help, so that the warnings in it are a nuisance."""
    waive: list[str] = []
    """Timing rules that do not apply here, as where a sensor is blinded on purpose."""
    duration: Any = None
    start: Any = None
    tick: Any = None
    parameters: dict[str, Any] = {}
    """Values for $name: fixed, or ranges that a sweep draws from."""
    setup: dict[str, dict[str, Any] | None] = {}
    openscenario: Any = None
    """An OpenSCENARIO file, which gives the road, the actors and what they do."""
    log: Any = None
    """A real drive's signals, which stand in for the models' own."""
    sensors: Annotated[dict[str, Any], BeforeValidator(as_sensors_section)] = {}
    draws: dict[str, Any] = {}
    """Named draws to fix, each at a quantile between 0 and 1."""
    timeline: list[Any] = Field([], max_length=MOST_STEPS)
    expect: Entries = Field([], max_length=MOST_STEPS)

    @model_validator(mode="after")
    def _names_its_parameters_plainly(self) -> Self:
        with inside("parameters"):
            check_names(self.parameters)
            if "duration" in self.parameters and self.duration != "$duration":
                raise InputError("--duration would set this and not the episode's; rename it", place=("duration",))
        return self


def refuse_misplaced(data: Any, sections: Collection[str]) -> None:
    for key in data if isinstance(data, dict) else ():
        if key in sections and key not in ScenarioFile.model_fields:
            raise InputError("this is a section of `setup`; indent it under that", place=(key,))


SETTABLE = ("duration", "start", "tick", "setup", "openscenario", "log", "sensors", "draws")


def can_set(data: Any, name: str) -> bool:
    return name.partition(".")[0] in SETTABLE or name in parameter_names(data)


def is_varied(name: str, value: Any, data: Any) -> bool:
    """Whether a setting gives a range to something that is not one of the file's parameters."""
    return is_draw(value) and name not in parameter_names(data)


def parameter_names(data: Any) -> list[str]:
    parameters = data.get("parameters") if isinstance(data, dict) else None
    names = list(parameters) if isinstance(parameters, dict) else []
    return [*names, DRIVE] if has_drives(data) and DRIVE not in names else names


def has_drives(data: Any) -> bool:
    """Whether a scenario's log is of several drives."""
    return isinstance(data, dict) and isinstance(data.get("log"), dict) and "drives" in data["log"]


def with_settings(data: dict[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A name is a parameter's, or a path such as setup.car.speed_kph or sensors.all.delay."""
    data = dict(data)
    for name, value in settings.items():
        if not can_set(data, name):
            raise InputError(unknown("parameter", name, [*parameter_names(data), *SETTABLE]), field="--set")
        *parents, last = _path(data, name, value)
        section = data
        for parent in parents:
            inner = section.get(parent) or {}
            inner = as_sensors_section(inner) if parent == "sensors" else inner
            if not isinstance(inner, dict):
                raise InputError(f"{parent} has no fields to set", field=f"--set {name}")
            # A copy, since an alias may have put the same mapping in another section too.
            section[parent] = section = dict(inner)
        section[last] = value
    return data


def blame(error: InputError, data: dict[str, Any], settings: Mapping[str, Any]) -> InputError:
    """`error`, which is about `data` with its settings applied, reworded if one of them is the cause."""
    for name, value in settings.items():
        path = _path(data, name, value)
        shared = min(len(path), len(error.place))
        if shared and path[:shared] == error.place[:shared]:
            return InputError(error.problem, field=as_typed(name, value))
    return blame_settings(error, data, settings)


def _path(data: Any, name: str, value: Any) -> tuple[str, ...]:
    if name in parameter_names(data):
        return "parameters", name
    if name.startswith("draws."):
        return "draws", name.removeprefix("draws.")
    return ("sensors", "preset") if name == "sensors" and isinstance(value, str) else tuple(name.split("."))
