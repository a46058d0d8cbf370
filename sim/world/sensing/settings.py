"""The `sensors` section of a scenario: how far each sensor is from perfect."""

from collections.abc import Mapping
from math import ceil
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from sim.errors import InputError, inside, unknown
from sim.files.validation import Duration, Period, Share, Strict, validate
from sim.world.sensing.catalogue import SENSORS, Sensor

Preset = Literal["typical", "perfect", "poor"]
Factor = Annotated[float, Field(ge=0, le=100)]

LONGEST_DELAY_MS = 60_000


class SensorEntry(Strict):
    rate_hz: Annotated[float, Field(ge=0.001, le=1000)] | None = None
    """Readings a second, at most one a tick."""
    delay: Annotated[Duration, Field(le=LONGEST_DELAY_MS)] | None = None
    """How old the truth is that a reading shows."""
    noise: Factor | None = None
    """As a multiple of the tool's typical noise."""
    hysteresis: Factor | None = None
    """As a multiple of the tool's typical hysteresis."""
    false_alarms_per_h: Annotated[float, Field(ge=0, le=3600)] | None = None
    false_alarm_lasts: Period | None = None
    misses: Share | None = None
    """The chance that a hazard goes unreported, from its onset to its end."""


class _PresetEntry(Strict):
    preset: Preset = "typical"


class Settings(NamedTuple):
    """One sensor's, all filled in."""

    rate_hz: float = 1000
    delay: int = 0
    noise: float = 0
    hysteresis: float = 0
    false_alarms_per_h: float = 0
    false_alarm_lasts: int = 1000
    misses: float = 0

    def period_ticks(self, tick_ms: int) -> float:
        return max(1000 / self.rate_hz / tick_ms, 1)

    def delay_ticks(self, tick_ms: int) -> int:
        return ceil(self.delay / tick_ms)


def read_sensor_settings(section: Mapping[str, Any]) -> tuple[Settings, ...]:
    """Settings in the catalogue's order: the preset's, under those for `all`, under the tool's own."""
    preset = validate(_PresetEntry, {"preset": section.get("preset", "typical")}).preset
    given: dict[str, dict[str, Any]] = {}
    for name, data in section.items():
        with inside(name):
            if name not in (*SENSORS, "preset", "all"):
                raise InputError(unknown("sensor", name, (*SENSORS, "preset", "all")))
            if name != "preset":
                given[name] = {key: it for key, it in validate(SensorEntry, data) if it is not None}
            if name in SENSORS and not SENSORS[name].hazard and given[name].keys() & {"misses", "false_alarms_per_h"}:
                raise InputError("this tool reports no hazard, so it can have no misses or false alarms")
    return tuple(
        _of_preset(preset, sensor)._replace(**given.get("all", {}) | given.get(tool, {}))
        for tool, sensor in SENSORS.items()
    )


def _of_preset(preset: Preset, sensor: Sensor) -> Settings:
    typical = Settings(sensor.rate_hz, sensor.delay_ms, 1, 1, sensor.false_alarms_per_h)
    if preset == "poor":
        return typical._replace(
            delay=3 * typical.delay, noise=3, false_alarms_per_h=20 * typical.false_alarms_per_h, misses=0.05
        )
    return typical if preset == "typical" else Settings()
