"""The call behind `sim signals`: what a log holds, and a scenario to start from."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sim.errors import InputError
from sim.files.documents import Document
from sim.files.outputs import new_file
from sim.files.validation import validate
from sim.logs.column import Floats, Signal
from sim.logs.reader import drives_of, format_of, read_signals, seconds_of, with_readings
from sim.logs.source import Progress, Request, Source
from sim.logs.units import KINDS, LENGTH, SPEED, labelled_unit, spelled, strip_units
from sim.tools import load_registry
from sim.world.models import BUILT_IN

MOST_WORDS, MOST_DRIVES_TIMED = 6, 10
FIRST_LINE = "# Written by sim signals. Which column means what is guessed from the names, so check it."

_TIME = re.compile(r"time|zeit|시간|시각|sec|^t$|^t[_ (\[]|^utc|^date|^elapsed", re.IGNORECASE)
_DRIVE = re.compile(r"(event|trip|drive|run|session|veh|vehicle|car|track)[ _]?(id|no|number)?|id", re.IGNORECASE)
_SPEED = r"speed|veloc|geschw|속도|mps|kph|km/?h|mph|^(v|vel|spd)(?![a-z])"
_NOT_OURS = r"lead|front|target|rel|acc|valid|set|limit|max|min|engine|fan|wind|vert|error"
_GUESSES = {
    "speed_kph": (SPEED, rf"^(?!.*({_NOT_OURS})).*({_SPEED})"),
    "lead_speed_kph": (SPEED, rf"^(?!.*(rel|acc|valid))(?=.*(lead|preced|front)).*({_SPEED})"),
    "gap_m": (LENGTH, r"^(?!.*(time|_s$|rate|set|valid))(gap|spacing|range$|range_m|.*lead.*dist|space_?headway)"),
    "heart_rate_bpm": ({}, r"^hr$|heart"),
    "co2_ppm": ({}, r"^co2"),
}
"""For a true quantity: the units that a column of it may have, and a pattern for its name."""


@dataclass(frozen=True)
class SignalSummary:
    """One column or signal. `name` is what picks it in a scenario."""

    name: str | int
    heading: str
    bus: int | str | None
    unit: str | None
    samples: int
    rate_hz: float | None
    least: float | None
    most: float | None
    words: list[str]
    """The first few values of a signal that is not all numbers."""


@dataclass(frozen=True)
class Survey:
    """The result of `signals`."""

    format: str
    time: str | int | None
    drives: int
    signals: list[SignalSummary]
    scenario: str
    """As YAML."""
    notes: list[str]

    def to_data(self) -> dict[str, Any]:
        return asdict(self)


def signals(
    file: str | Path,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    drives: str | int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Survey:
    """List a log's signals with their units, rates and ranges. `out` gets the scenario that replays it.

    The options are those of a scenario's `log`, such as dbc, time or sheet. A table's `time` and `drives` are guessed.
    """
    source = validate(Source, Document.of({"file": file, **options}).data)
    request, notes = Request(source, Path(), None, drives, progress), list[str]()
    if (format_ := format_of(source, Path())).is_table:
        request = _with_guesses(request)
    summaries, drive_count = [], 1
    for signal in read_signals(request):
        if len((signal := with_readings(signal)).values.cells):
            rows = list(drives_of(signal).values())
            drive_count = max(drive_count, len(rows))
            try:
                rate_hz = _rate_hz([signal.take(it) for it in rows[:MOST_DRIVES_TIMED]], request.source)
            except InputError as error:
                rate_hz, notes = None, notes or [f"The times cannot be read yet: {error}"]
            summaries.append(_summary(signal, rate_hz))
    if not summaries:
        raise InputError("expected at least one signal with a value, found none", request.path)
    scenario = _scenario(request, summaries, Path(out).parent if out else Path())
    if out:
        with new_file(Path(out), b"^" + re.escape(FIRST_LINE.encode()), overwrite) as staged:
            staged.write_text(scenario, encoding="utf-8")
    return Survey(format_.name, request.source.time, drive_count, summaries, scenario, notes)


def _with_guesses(request: Request) -> Request:
    """With the columns of times and of drives that a table seems to have."""
    source = request.source
    columns = list(read_signals(request._replace(source=source.model_copy(update={"time": None}), drives=None)))
    timed = [it for it in columns if _TIME.search(it.values.name) and it.values.cells.n_unique() > 1]
    counters = [
        it
        for it in columns
        if it.values.cells.head(50).to_list() == list(map(str, range(1, 51)))[: len(it.values.cells)]
    ]
    time = source.time or [*timed, *(it for it in columns if it not in counters), *columns][0].key
    several = (
        it
        for it in columns
        if _DRIVE.fullmatch(it.values.name) and 1 < it.values.cells.n_unique() <= len(it.values.cells) / 2
    )
    drives = request.drives or next((it.key for it in several if it.key != time), None)
    return request._replace(source=source.model_copy(update={"time": time}), drives=drives)


def _numbers(signal: Signal) -> tuple[Floats, str | None]:
    """Its values, with NaN for words, and its unit."""
    column = signal.values
    for units in KINDS if column.is_text and np.isnan(column.floats()).any() else ():
        column = strip_units(column, units)
    return column.floats(), signal.unit or next(filter(None, (labelled_unit(column, it) for it in KINDS)), None)


def _rate_hz(drives: list[Signal], source: Source) -> float | None:
    times = []
    for signal in drives:
        values = (
            np.nan_to_num(_numbers(signal)[0])
            if re.search(_GUESSES["speed_kph"][1], signal.values.name, re.I)
            else None
        )
        times += seconds_of([signal], source, values)
    span_s = sum(np.ptp(t_s) for t_s in times)
    return float(f"{sum(len(t_s) - 1 for t_s in times) / span_s:.3g}") if span_s else None


def _summary(signal: Signal, rate_hz: float | None) -> SignalSummary:
    values, unit = _numbers(signal)
    cells, finite = signal.values.cells, values[np.isfinite(values)]
    least, most = (float(f"{it(finite):.7g}") if len(finite) else None for it in (np.min, np.max))
    words = [str(it)[:30] for it in cells.filter(~np.isfinite(values)).unique(maintain_order=True).head(MOST_WORDS)]
    return SignalSummary(signal.key, signal.values.name, signal.bus, unit, len(cells), rate_hz, least, most, words)


def _scenario(request: Request, summaries: list[SignalSummary], folder: Path) -> str:
    def relative(file: str) -> str:
        return file if Path(file).is_absolute() else Path(os.path.relpath(file, folder)).as_posix()

    given = request.source.model_dump(exclude_defaults=True) | {"file": relative(request.source.file)}
    if dbc := request.source.dbc:
        files = [relative(it) for it in ([dbc] if isinstance(dbc, str) else dbc)]
        given["dbc"] = files if len(files) > 1 else files[0]
    given |= {"drives": request.drives} if request.drives else {}
    lines = [FIRST_LINE, "log:", *(f"  {key}: {_yaml(value)}" for key, value in given.items()), "  signals:"]
    guessed = _guesses(summaries)
    for quantity, summary in guessed.items():
        entry = {"column": summary.name, "unit": summary.unit, "bus": summary.bus}
        if quantity.endswith("speed_kph") and not summary.unit:
            entry["unit"] = "m/s or km/h or mph"
        lines.append(f"    {quantity}: {_yaml({key: it for key, it in entry.items() if it is not None})}")
    if "speed_kph" not in guessed:
        lines.append("    # speed_kph: {column: NAME, unit: km/h}")
    return "\n".join(lines) + "\n"


def _guesses(summaries: list[SignalSummary]) -> dict[str, SignalSummary]:
    """A column that has a quantity's very name is that one. Otherwise the shortest name that fits wins."""
    names = {*(column.name for column in BUILT_IN.truth), *load_registry().columns}
    guessed = {}
    for quantity, (units, pattern) in _GUESSES.items():
        fitting = [it for it in summaries if re.search(pattern, it.heading, re.I) and it.most is not None]
        fitting = [it for it in fitting if not (units and it.unit) or spelled(it.unit, units)]
        if fitting:
            guessed[quantity] = min(fitting, key=lambda it: (not it.most, not it.unit, len(it.heading)))
    return guessed | {name: it for it in summaries if (name := it.heading.removeprefix("truth.")) in names}


def _yaml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_yaml(key)}: {_yaml(it)}" for key, it in value.items()) + "}"
    is_plain = isinstance(value, str) and re.fullmatch(r"[\w./][\w./ -]*", value) and Document.scalar(value) == value
    return value if is_plain else json.dumps(value, ensure_ascii=False)
