"""The call behind `sim signals`: what a log holds, and a scenario to start from."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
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
from sim.logs.units import KINDS, LENGTH, SPEED, convert, labelled_unit, spelled, strip_units
from sim.scenario.log import MOST_NAMES_LISTED
from sim.tools import load_registry
from sim.world.models import BUILT_IN

MOST_WORDS, MOST_DRIVES_TIMED = 6, 10
FIRST_LINE = "# Written by sim signals. Which column means what is guessed from the names, so check it."

_TIME = re.compile(r"time|zeit|시간|시각|sec|^t$|^t[_ (\[]|^utc|^date|^elapsed", re.IGNORECASE)
_NOT_THE_CLOCK = re.compile(r"^date$|\blap|headway|gap|speed|/s", re.IGNORECASE)
_DRIVE = re.compile(r"(event|trip|drive|run|session|veh|vehicle|car|track)[ _]?(id|no|number)?|id", re.IGNORECASE)
_SPEED = r"speed|veloc|geschw|속도|mps|kph|km/?h|mph|^(v|vel|spd|vego|vlead)(?![a-z])"
_NOT_OURS = r"lead|front|target|rel|acc|valid|set|limit|max|min|engine|fan|wind|vert|error"
_GUESSES = {
    "speed_kph": (SPEED, rf"^(?!.*({_NOT_OURS})).*({_SPEED})"),
    "lead_speed_kph": (SPEED, rf"^(?!.*(rel|acc|valid))(?=.*(lead|preced|front)).*({_SPEED})"),
    "gap_m": (LENGTH, r"^(?!.*(time|_s$|rate|set|valid))(gap|spacing|drel|range$|range_m|.*lead.*dist|space_?headway)"),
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
    found = [it for it in map(with_readings, read_signals(request)) if len(it.values.cells)]
    if not found:
        raise InputError("expected at least one signal with a value, found none", request.path)
    summaries = list(map(_summary, found))
    guessed = _guesses(summaries)
    speed_at = summaries.index(guessed["speed_kph"]) if "speed_kph" in guessed else None
    if speed_at is None:
        notes.append("No signal is named like our speed. If a table has a row for each signal, pick them with `where`.")
    fullest = max(found, key=lambda it: len(it.values.cells))
    names = list(drives_of(fullest))
    try:
        rates_hz = _rates_hz(found, speed_at, names[:MOST_DRIVES_TIMED], request.source)
        summaries = [replace(it, rate_hz=rate_hz) for it, rate_hz in zip(summaries, rates_hz, strict=True)]
    except InputError as error:
        notes.append(f"The times cannot be read yet: {error}")
    scenario = _scenario(request, guessed, Path(out).parent if out else Path())
    if out:
        with new_file(Path(out), b"^" + re.escape(FIRST_LINE.encode()), overwrite) as staged:
            staged.write_text(scenario, encoding="utf-8")
    return Survey(format_.name, request.source.time, len(names), summaries, scenario, notes)


def _with_guesses(request: Request) -> Request:
    """With the columns of times and of drives that a table seems to have."""
    source = request.source
    columns = list(read_signals(request._replace(source=source.model_copy(update={"time": None}), drives=None)))
    time = source.time or _time_among(columns, request.path)
    several = (
        it
        for it in columns
        if _DRIVE.fullmatch(it.values.name) and 1 < it.values.cells.n_unique() <= len(it.values.cells) / 2
    )
    drives = request.drives or next((it.key for it in several if it.key != time), None)
    return request._replace(source=source.model_copy(update={"time": time}), drives=drives)


def _time_among(columns: list[Signal], path: Path) -> str | int:
    """By its name or, with no header, the first that does more than count the rows."""
    columns = [it for it in columns if it.values.cells.n_unique() > 1] or columns
    if named := [it for it in columns if _TIME.search(it.values.name)]:
        return min(named, key=lambda it: bool(_NOT_THE_CLOCK.search(it.values.name))).key
    for it in columns:
        first = it.values.cells.head(50).to_list()
        if it.values.name.isdigit() and first != [str(row) for row in range(1, len(first) + 1)]:
            return it.key
    names = ", ".join(it.values.name for it in columns[:MOST_NAMES_LISTED])
    raise InputError(f"no column is named like a time. Give it with --time, as one of: {names}", path)


def _numbers(signal: Signal) -> tuple[Floats, str | None]:
    """Its values, with NaN for words, and its unit."""
    column = signal.values
    for units in KINDS if column.is_text and np.isnan(column.floats()).any() else ():
        column = strip_units(column, units)
    return column.floats(), signal.unit or next(filter(None, (labelled_unit(column, it) for it in KINDS)), None)


def _rates_hz(found: list[Signal], speed_at: int | None, drives: list[str], source: Source) -> list[float | None]:
    """Over these drives. Their times are read as a scenario reads them: on one clock, and checked against our speed."""
    steps, spans_s = np.zeros((2, len(found)))
    for drive in drives:
        parts = {
            at: it if it.drives is None else it.take(np.flatnonzero(it.drives.cells == drive))
            for at, it in sorted(enumerate(found), key=lambda it: it[0] != speed_at)
        }
        parts, speed_mps = {at: it for at, it in parts.items() if len(it.values.cells)}, None
        if speed_at in parts:
            values, unit = _numbers(parts[speed_at])
            speed_mps = convert(np.nan_to_num(values), spelled(unit or "", SPEED) or "m/s", "m/s")
        for at, t_s in zip(parts, seconds_of(list(parts.values()), source, speed_mps), strict=True):
            steps[at] += len(t_s) - 1
            spans_s[at] += np.ptp(t_s)
    return [float(f"{count / span_s:.3g}") if span_s else None for count, span_s in zip(steps, spans_s, strict=True)]


def _summary(signal: Signal) -> SignalSummary:
    values, unit = _numbers(signal)
    cells, finite = signal.values.cells, values[np.isfinite(values)]
    least, most = (float(f"{it(finite):.7g}") if len(finite) else None for it in (np.min, np.max))
    words = [str(it)[:30] for it in cells.filter(~np.isfinite(values)).unique(maintain_order=True).head(MOST_WORDS)]
    return SignalSummary(signal.key, signal.values.name, signal.bus, unit, len(cells), None, least, most, words)


def _scenario(request: Request, guessed: Mapping[str, SignalSummary], folder: Path) -> str:
    def relative(file: str) -> str:
        return file if Path(file).is_absolute() else Path(os.path.relpath(file, folder)).as_posix()

    given = request.source.model_dump(exclude_defaults=True) | {"file": relative(request.source.file)}
    if dbc := request.source.dbc:
        files = [relative(it) for it in ([dbc] if isinstance(dbc, str) else dbc)]
        given["dbc"] = files if len(files) > 1 else files[0]
    given |= {"drives": request.drives} if request.drives else {}
    lines = [FIRST_LINE, "log:", *(f"  {key}: {_yaml(value)}" for key, value in given.items()), "  signals:"]
    for quantity, summary in guessed.items():
        entry = {"column": summary.name, "unit": summary.unit, "bus": summary.bus}
        if quantity.endswith("speed_kph") and not summary.unit:
            entry["unit"] = "m/s or km/h or mph"
        lines.append(f"    {quantity}: {_yaml({key: it for key, it in entry.items() if it is not None})}")
    if "speed_kph" not in guessed:
        lines.append(f"    {'# ' * bool(guessed)}speed_kph: {{column: NAME, unit: km/h}}")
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
