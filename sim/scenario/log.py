"""A scenario's `trace` and `log`: a real drive's signals, as the quantities and Context fields that they stand for."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from sim.conditions import Column
from sim.errors import InputError, inside, unknown
from sim.files.csv_header import MISSING
from sim.files.validation import Strict, validate
from sim.logs.column import Floats, Signal
from sim.logs.lead import follow_gap
from sim.logs.reader import (
    GPX,
    cell_key,
    drives_of,
    format_of,
    matches,
    numbers_of,
    read_signals,
    seconds_of,
    with_absences,
    with_readings,
)
from sim.logs.source import ColumnName, Pick, Request, Source, Where
from sim.logs.speeds import check_count, check_order, check_speeds, driven
from sim.tools import Registry
from sim.tools.sensors import Channel
from sim.world.logged import Logged
from sim.world.state import KPH, Trace

SPEED, LEAD_SPEED, GAP = "truth.speed_kph", "truth.lead_speed_kph", "truth.gap_m"
MOST_SIGNALS, MOST_NAMES_LISTED = 200, 100
PROMPT_S = 1.0
"""A signal whose first sample comes within this time counts from the start."""
_BOOLEANS = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)

Absent = list[Annotated[str, BeforeValidator(str)]]


class TraceEntry(Source):
    speed: ColumnName | None = None
    """The column or signal of speeds: its name, or its position from 1. A GPX track needs none."""
    unit: str | None = None
    """m/s, km/h, mph, knots or ft/s. Required unless the log says."""
    absent: Absent = []
    """What the log holds in place of a reading, such as -1."""


class SignalEntry(Strict):
    column: ColumnName
    """The column or signal: its name, or its position from 1."""
    unit: str | None = None
    """The one that the log says or, but for a speed, the quantity's own."""
    scale: float = 1
    """A factor, such as -1 for an offset that is logged to the left."""
    values: dict[Annotated[str, BeforeValidator(str)], Any] | None = None
    """What each value of the log stands for."""
    absent: Absent = []
    """What the log holds in place of a reading, such as 255 when no car is ahead."""
    where: Where = {}
    """This signal's rows, in a log that has a row for each signal."""
    bus: int | str | None = None


def _as_signal_entry(value: Any) -> Any:
    return {"column": value} if type(value) in (str, int) else value


class LogEntry(Source):
    drives: ColumnName | None = None
    """The column that tells several drives apart. The parameter `drive` then picks one, and a sweep takes them all."""
    signals: dict[str, Annotated[SignalEntry, BeforeValidator(_as_signal_entry)]] = Field(
        min_length=1, max_length=MOST_SIGNALS
    )
    """By true quantity, such as gap_m, or by Context field, such as get_vehicle_speed.value."""


@dataclass(frozen=True)
class LoggedDrive:
    duration_s: float
    traces: dict[str, Trace]
    """The speeds of `car` and `lead`."""
    signals: dict[str, Logged]
    """By the names of the condition language. A logged gap becomes the fields of a Placement, under `lead.`."""


def read_trace(data: Any, folder: Path) -> Trace:
    """The seconds and speeds of a `trace`."""
    entry = validate(TraceEntry, {"file": data} if isinstance(data, str) else data)
    format_, speed = format_of(entry, folder), entry.speed
    if format_ is GPX:
        speed = speed or "speed"
    elif speed is None or (format_.is_table and entry.time is None):
        needed = ("time", "speed", "unit") if format_.is_table else ("speed",)
        raise _lacking("a trace", [key for key in needed if getattr(entry, key) is None], entry, folder)
    [signal] = map(with_readings, read_signals(Request(entry, folder, [Pick(speed)])))
    check_count(signal)
    speed_mps, unit = numbers_of(signal, entry.unit, "m/s", entry.absent)
    signal, speed_mps = _present(signal, speed_mps)
    check_count(signal)
    [t_s] = seconds_of([signal], entry, speed_mps)
    return np.array(driven(signal, t_s, speed_mps, unit, entry.max_gap))


def _lacking(what: str, missing: list[str], source: Source, folder: Path) -> InputError:
    """Name at once all that an entry lacks, with the columns of its log to choose from."""
    problem = f"{what} lacks required fields: {', '.join(missing)}"
    try:
        names = [str(signal.key) for signal in read_signals(Request(source.model_copy(update={"time": None}), folder))]
        problem += f". The columns of {source.file} are: {', '.join(names[:MOST_NAMES_LISTED])}"
    except InputError as error:
        problem += f". Also, {error.problem}"
    return InputError(problem, place=(missing[0],))


def _present(signal: Signal, codes: Floats) -> tuple[Signal, Floats]:
    rows = np.flatnonzero(~np.isnan(codes))
    return (signal, codes) if len(rows) == len(codes) else (signal.take(rows), codes[rows])


class _Coded(NamedTuple):
    """A signal through all its drives, with a code for each row."""

    signal: Signal
    codes: Floats
    unit: str
    values: Sequence[Any]
    column: Column
    may_be_absent: bool


class Log:
    """A `log`. The file is read once, and each of its drives is checked when it is first asked for."""

    def __init__(self, data: Any, folder: Path, registry: Registry, columns: Mapping[str, Column]) -> None:
        data = {"file": data} if isinstance(data, str) else data
        if isinstance(data, dict) and "file" in data and not {"time", "signals"} <= data.keys():
            source = validate(Source, {key: it for key, it in data.items() if key not in ("signals", "drives")})
            needed = ("time", "signals") if format_of(source, folder).is_table else ("signals",)
            if missing := [key for key in needed if key not in data]:
                raise _lacking("a log", missing, source, folder)
        self._entry = entry = validate(LogEntry, data)
        names = {key: _full_name(key, columns) for key in entry.signals}
        picks = [Pick(it.column, it.where, it.bus) for it in entry.signals.values()]
        self._coded: dict[str, _Coded] = {}
        for (key, name), signal in zip(
            names.items(), read_signals(Request(entry, folder, picks, entry.drives)), strict=True
        ):
            with inside("signals", key):
                self._coded[name] = _code(name, signal, entry.signals[key], registry, columns)
        self.names = list(self._coded)
        """Of what is logged, as conditions name it."""
        self._coded = dict(sorted(self._coded.items(), key=lambda it: it[0] != SPEED))
        self._rows = {name: drives_of(it.signal) for name, it in self._coded.items()}
        self.drives = (
            list(dict.fromkeys(drive for rows in self._rows.values() for drive in rows)) if entry.drives else []
        )
        self._by_key = {cell_key(drive): drive for drive in self.drives}
        self._made: dict[str, LoggedDrive] = {}

    def drive(self, name: object = None) -> LoggedDrive:
        """The drive of that name, or the only one."""
        drive = str(name) if self.drives else ""
        if drive not in self._made:
            if self.drives and drive not in self.drives and (drive := self._by_key.get(cell_key(name), "")) == "":
                raise InputError(unknown("drive", name, self.drives), place=("drives",))
            self._made[drive] = self._make(drive)
        return self._made[drive]

    def _make(self, drive: str) -> LoggedDrive:
        found = {
            name: it._replace(signal=it.signal.take(rows), codes=it.codes[rows])
            for name, it in self._coded.items()
            if len(rows := self._rows[name].get(drive, np.array([], np.intp))) or name == SPEED
        }
        speed_mps = None
        if speed := found.get(SPEED):
            check_count(speed.signal, drive)
            speed_mps = speed.codes / KPH
        times = dict(zip(found, seconds_of([it.signal for it in found.values()], self._entry, speed_mps), strict=True))
        traces, signals = {}, {}
        if speed and speed_mps is not None:
            traces["car"] = np.array(driven(speed.signal, times[SPEED], speed_mps, speed.unit, self._entry.max_gap))
            first_s, duration_s = times[SPEED][0], traces["car"][0, -1]
            del found[SPEED]
        else:
            first_s = min(t_s[0] for t_s in times.values())
            duration_s = max(t_s[-1] for t_s in times.values()) - first_s
        for name, it in found.items():
            check_order(it.signal, t_s := np.round(times[name] - first_s, 6))
            trace = with_absences(it.signal, t_s, it.codes) if it.may_be_absent else np.array([t_s, it.codes])
            if 0 < trace[0, 0] <= PROMPT_S:
                trace[0, 0] = 0
            signals[name] = Logged(trace, it.column.kind != "number" or not name.startswith("truth."), it.values)
        if GAP in self._coded:
            gap, lead_speed = (signals.pop(name).trace if name in signals else None for name in (GAP, LEAD_SPEED))
            lead_speed = None if lead_speed is None else np.array([lead_speed[0], lead_speed[1] / KPH])
            lead = follow_gap(gap, lead_speed, traces.get("car"))
            signals |= {f"lead.{name}": Logged(trace, name in ("vehicle", "relative")) for name, trace in lead.items()}
        elif LEAD_SPEED in signals:
            t_s, speed_kph = (trace := signals.pop(LEAD_SPEED).trace)[:, ~np.isnan(trace[1])]
            traces["lead"] = np.array([np.r_[min(t_s[0], 0), t_s], np.r_[speed_kph[0], speed_kph].clip(0) / KPH])
        return LoggedDrive(float(duration_s), traces, signals)


def _full_name(key: str, columns: Mapping[str, Column]) -> str:
    if name := next((it for it in (key, f"truth.{key}") if it in columns), None):
        return name
    valid = [name.removeprefix("truth.") for name in columns]
    raise InputError(unknown("true quantity or Context field", key, valid), place=("signals", key))


def _code(name: str, signal: Signal, entry: SignalEntry, registry: Registry, columns: Mapping[str, Column]) -> _Coded:
    column, (owner, _, field), values = columns[name], name.partition("."), list[Any]()
    tool = registry.context.get(owner)
    if entry.values is None and column.kind in ("number", "integer"):
        signal = with_readings(signal)
        channel = _channel_of(name, registry)
        wanted = (columns.get(f"truth.{channel.reads}", column) if channel else column).unit
        codes, unit = numbers_of(signal, entry.unit, wanted, entry.absent)
        codes = np.rint(codes * entry.scale) if column.kind == "integer" else codes * entry.scale
        if channel and channel.most is not None:
            signal.values.refuse(codes > channel.most, f"expected at most {channel.most:g}", "Check `unit` and `scale`")
    elif entry.unit or entry.scale != 1:
        raise InputError("`unit` and `scale` are for numbers that have no table of `values`")
    else:
        (codes, values), unit = _looked_up(signal, entry, column), "km/h"
    if np.isnan(codes).all() and name not in (GAP, SPEED):
        raise InputError("expected at least one reading, found none", signal.values.path, field=signal.values.name)
    if tool:
        for row in {np.nanargmin(codes), np.nanargmax(codes)} if column.scalar else np.unique(codes, True)[1]:
            try:
                if codes[row] == codes[row]:
                    tool.check(
                        {field: values[int(codes[row])] if values else column.value(codes[row].item())}, partial=True
                    )
            except InputError as error:
                raise signal.values.error(int(row), f"expected a value of {name}", f"The schema: {error}") from None
    elif name == LEAD_SPEED:
        check_speeds(signal.values, codes / KPH, unit)
    elif name == GAP:
        unreached = (codes <= 0) & ~(np.r_[np.nan, codes[:-1]] < 3)
        signal.values.refuse(unreached, "expected a gap above 0", "If that means no car ahead, list it under `absent`")
    may_be_absent = field not in tool.json_schema.get("required", ()) if tool else column.nullable
    if not may_be_absent:
        signal, codes = _present(signal, codes)
    return _Coded(signal, codes, unit, values, column, may_be_absent)


def _channel_of(name: str, registry: Registry) -> Channel | None:
    """The one that reports a Context field, whose true quantity has the field's unit."""
    tool, _, field = name.partition(".")
    channels = registry.sensors.tools[tool].channels.values() if tool in registry.sensors.tools else ()
    return next((it for it in channels if it.field == field), None)


def _looked_up(signal: Signal, entry: SignalEntry, column: Column) -> tuple[Floats, list[Any]]:
    """Each row's code by the table of `values`, or by its own words, and the values that do not fit in a code."""
    cells, names = signal.values.cells, signal.values.names
    own: Mapping[str, Any] = _BOOLEANS if column.kind == "boolean" else {it: it for it in column.choices}
    for key, value in (entry.values or {}).items():
        if column.scalar and not _is_value_of(column, value):
            problem = unknown("value", value, column.choices) if column.choices else f"expected a {column.kind}"
            raise InputError(problem, place=("values", key))
    table = {cell_key(key): value for key, value in (own if entry.values is None else entry.values).items()}
    if entry.values is not None and column.choices:
        table = {cell_key(it): it for it in column.choices} | table
    distinct, codes, values = cells.unique(maintain_order=True), [], list[Any]()
    absent = set(cells.filter(matches(signal.values, entry.absent)))
    for cell in distinct:
        keys = [key for key in (cell_key(cell), cell_key(names.get(cell, cell))) if key in table]
        value = table[keys[0]] if keys else None
        if cell in absent or (not keys and cell_key(cell) in MISSING):
            codes.append(np.nan)
            continue
        if not (keys or column.scalar or entry.values):
            with suppress(ValueError, RecursionError):
                value = str(cell) if column.kind == "text" else json.loads(str(cell))
        if value is None:
            known = ", ".join(own if entry.values is None else entry.values) or "JSON"
            advice = f"Say under `values` what it stands for in {column.name}, or list it under `absent`"
            raise signal.values.error(int((cells == cell).arg_max() or 0), f"expected one of: {known}", advice)
        codes.append(column.code(value) if column.scalar else float(len(values)))
        values += [] if column.scalar else [value]
    return cells.replace_strict(distinct, codes, return_dtype=float).cast(float).to_numpy(), values  # type: ignore[arg-type]


def _is_value_of(column: Column, value: Any) -> bool:
    if column.choices:
        return value in column.choices
    return type(value) is bool if column.kind == "boolean" else type(value) in (int, float)
