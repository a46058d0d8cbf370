"""How late and how often each sensor read, from the scenarios that a recording keeps."""

import json
from functools import lru_cache
from typing import Any

import polars as pl

from sim.files.parameters import fill
from sim.files.validation import validate
from sim.recording import Recording
from sim.scenario.file import Timing as Clockwork
from sim.scenario.file import as_sensors_section
from sim.tools import Registry
from sim.world.sensing.catalogue import SENSORS
from sim.world.sensing.settings import read_sensor_settings
from sim.world.sensing.tables import sensed_tools


def with_cadence(rows: pl.DataFrame, episodes: pl.DataFrame, recording: Recording) -> pl.DataFrame:
    """Add `tick_ms`, `delay_ms` and `period_ticks` to rows that have an `episode` and a `tool`."""
    written = {scenario["name"]: _timing_part(scenario["file"]) for scenario in recording.manifest["scenarios"]}
    # An episode that failed as it was set up has no rows, and its settings may be invalid.
    episodes = episodes.join(rows, on="episode", how="semi")
    settings = [
        json.dumps(fill(json.loads(written[name]), json.loads(parameters))) if "$" in written[name] else written[name]
        for name, parameters in episodes.select("scenario", "parameters").iter_rows()
    ]
    cadences = pl.DataFrame(
        [(text, *row) for text in set(settings) for row in _cadences(text, recording.registry)],
        {
            "settings": pl.String,
            "tool": pl.String,
            "tick_ms": pl.Int64,
            "delay_ms": pl.Int64,
            "period_ticks": pl.Float64,
        },
        orient="row",
    )
    return (
        rows.join(episodes.select("episode", settings=pl.Series(settings, dtype=pl.String)), on="episode")
        .join(cadences, on=["settings", "tool"], how="left")
        .with_columns(pl.col("delay_ms").fill_null(0), pl.col("tick_ms", "period_ticks").fill_null(1))
        .drop("settings")
    )


def _timing_part(file: dict[str, Any]) -> str:
    """A scenario's tick and sensors, without the settings that cannot move a reading in time."""
    sensors = {
        name: {key: entry[key] for key in ("delay", "rate_hz") if key in entry} if isinstance(entry, dict) else entry
        for name, entry in as_sensors_section(file.get("sensors", {})).items()
    }
    return json.dumps({"tick": file.get("tick"), "sensors": sensors})


@lru_cache(maxsize=4096)  # More than a block has episodes, since its hazards and its reports both ask.
def _cadences(settings: str, registry: Registry) -> list[tuple[str, int, int, float]]:
    given = json.loads(settings)
    tick_ms = validate(Clockwork, {"tick": given["tick"]} if given["tick"] else {}).tick
    settings_of = dict(zip(SENSORS, read_sensor_settings(given["sensors"]), strict=True))
    return [
        (tool, tick_ms, settings_of[tool].delay_ticks(tick_ms) * tick_ms, settings_of[tool].period_ticks(tick_ms))
        for tool in sensed_tools(registry)
    ]
