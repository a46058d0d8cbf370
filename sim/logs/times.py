"""Turn a column of numbers, clock times or timestamps into elapsed seconds."""

import re
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from sim.logs.column import Floats, LogColumn
from sim.logs.units import TIME, check_labels, labelled_unit, strip_units

DAY_S = 86_400
INSTANT_S = 1e-6
"""Times are rounded to this."""
HHMMSS = "hhmmss"
EARLIEST_UNIX_S, LATEST_S = 1e9, 5e9  # 2001 and 2128
LIKELY_STEPS_S = (0.0009, 90.0)  # Outside these, numbers without a unit are more likely days or milliseconds.
HARDEST_BRAKING_MPS2 = 12.0
CLOCK = r"[0-9]+:[0-5][0-9](?::[0-5][0-9])?(?:[.,][0-9]+)?"
COMPACT_STAMP = r"^([0-9]{8})[T_ ]([0-9]{2})([0-9]{2})([0-9]{2})"
EXPECTED = "expected seconds, a clock time such as 08:30:05 or a timestamp such as 2024-03-05 08:30:05"

DATE_ORDERS = ("dmy", "mdy", "ymd")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

HALF_DAY = re.compile(r"(?<![a-z])(?:(?P<am>a\.?m\.?|오전)|p\.?m\.?|오후)(?![a-z])")
OFFSET = re.compile(r"(?:utc|gmt)?(?P<sign>[+-])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?\b|\b(?:z|utc|gmt)\b")
WEEKDAYS = "mon|tue|wed|thu|fri|sat|sun"
ZONE_NAME = re.compile(rf"\b(?!{'|'.join(MONTHS)}|{WEEKDAYS})[a-z]{{2,5}}\b|\([^\d()]+\)")
FILLER = re.compile(rf"\b(?:{WEEKDAYS})[a-z]*|\bat\b|(?<=\d)(?:st|nd|rd|th|t)\b|[년월일]")


@dataclass(frozen=True)
class Day:
    """The words around a clock time. `dates` has the date in each order in which it can be read, if it has one."""

    dates: dict[str, date]
    half_day_h: int | None  # 0 for AM, 12 for PM
    offset_s: int | None
    zone: str  # a name such as CET or MESZ, which does not fix an offset


def read_times(column: LogColumn, time_unit: str | None, date_order: str | None, speed_mps: Floats) -> Floats:
    """Return seconds since the first row. The speeds help to tell whether bare numbers can be seconds."""
    column = strip_units(column, TIME)
    if re.fullmatch(r"[+-]?[\d.,\s]+([eE][+-]?\d+)?", column.cells[0]) and not re.match(COMPACT_STAMP, column.cells[0]):
        seconds = _read_hhmmss(column) if time_unit == HHMMSS else _read_numbers(column, time_unit, speed_mps)
    else:
        seconds = _read_clock_times(column, time_unit, date_order)
    t_s: Floats = np.round(seconds - seconds[0], 6)
    return t_s


def spread_repeats(t_s: Floats, values: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """Return times that rise strictly from 0, and their rows. Rows that share a time are spread over one tick."""
    stamps, first_rows, counts = np.unique(t_s, return_index=True, return_counts=True)
    if np.array_equal(np.repeat(values[first_rows], counts), values):  # The repeats, if any, say nothing new.
        return stamps, first_rows
    usual_count = np.median(counts[1:-1] if len(counts) > 2 else counts)
    tick_s = np.diff(stamps).min()
    if usual_count < 2:  # A jump in speed in a sparse log says nothing about its clock.
        tick_s = min(tick_s, 1.0)
    # Logging began and ended in mid-tick, so the rows there keep the usual rate, next to their neighbours.
    slots = counts.astype(float)
    slots[[0, -1]] = np.maximum(slots[[0, -1]], usual_count)
    slot = np.arange(len(t_s), dtype=float) - np.repeat(first_rows, counts)
    slot[: counts[0]] += slots[0] - counts[0]
    spread = t_s + tick_s * slot / np.repeat(slots, counts)
    return spread - spread[0], np.arange(len(t_s))


def _read_numbers(column: LogColumn, time_unit: str | None, speed_mps: Floats) -> Floats:
    given, time_unit = time_unit, time_unit or labelled_unit(column, TIME)
    labelled = check_labels(column, "time_unit", time_unit or "s", TIME)
    column.refuse_doubtful_thousands()
    seconds = column.numbers() * TIME[time_unit or "s"].size
    advice = f"Set `time_unit` to one of: {', '.join(TIME)}"
    column.refuse(abs(seconds) > LATEST_S, f"expected a time in {time_unit or 's'}, and a smaller one", advice)
    if given != "s" and (row := _first_skip_to_a_full_minute(seconds)):
        expected = f"the times look like HHMMSS: expected no jump from {column.cells[row - 1]!r}"
        raise column.error(row, expected, f"Set `time_unit` to {HHMMSS}, or to s if they are seconds")
    steps = np.diff(seconds)
    if not (time_unit or labelled) and steps.any() and steps.min() >= 0:
        step = np.median(steps[steps > 0])
        if step > LIKELY_STEPS_S[1] or steps.mean() < LIKELY_STEPS_S[0]:
            raise column.error(1, f"expected seconds, but the rows are about {step:g} apart", advice)
        if seconds[0] < EARLIEST_UNIX_S and _could_be_milliseconds(seconds, speed_mps):
            expected = f"cannot tell seconds from milliseconds in rows about {step:g} apart"
            raise column.error(1, expected, "Set `time_unit` to ms or s")
    return seconds


def _could_be_milliseconds(times: Floats, speed_mps: Floats) -> bool:
    """Whether rows lie far apart for seconds, and the speed changes slowly enough for a drive 1,000 times as short."""
    steps = np.diff(times)
    moving = (steps > 0) & (speed_mps[1:] + speed_mps[:-1] > 0)
    if moving.sum() < 4:
        return False
    moving_ms = np.r_[0, np.cumsum(np.minimum(steps, 100) * moving)]
    # Samples 100 ms apart, so that noise from row to row does not pass for driving.
    grid = np.linspace(0, moving_ms[-1], max(11, int(moving_ms[-1] / 100)))
    change_mps = abs(np.diff(np.interp(grid, moving_ms, without_spikes(speed_mps)))).sum()
    mean_accel_mps2, step = change_mps / (moving_ms[-1] / 1000), np.median(steps[moving])
    # Rows 1 apart are far likelier 1 Hz than 1 kHz, unless they would make a drive of a second or more.
    return bool(mean_accel_mps2 < HARDEST_BRAKING_MPS2 and (step > 1.5 or (step > 0.9 and moving_ms[-1] >= 999)))


def without_spikes(speed_mps: Floats) -> Floats:
    """The median of each speed and its two neighbours."""
    before, after = np.r_[speed_mps[0], speed_mps[:-1]], np.r_[speed_mps[1:], speed_mps[-1]]
    return np.clip(speed_mps, np.minimum(before, after), np.maximum(before, after))


def _read_hhmmss(column: LogColumn) -> Floats:
    clock_s = _from_hhmmss(column.numbers())
    column.refuse(np.isnan(clock_s), "expected a time as HHMMSS, such as 83005 or 083005.25")
    return _past_midnights(clock_s)


def _from_hhmmss(numbers: Floats) -> Floats:
    """Seconds since midnight, and NaN for a number that is no clock time."""
    hours, minutes, seconds = numbers // 10_000, numbers // 100 % 100, numbers % 100
    valid = (hours >= 0) & (hours <= 24) & (minutes < 60) & (seconds < 60)
    return np.where(valid, hours * 3600 + minutes * 60 + seconds, np.nan)


def _first_skip_to_a_full_minute(numbers: Floats) -> int | None:
    """The first row of a new minute, if all numbers are clock times and lie evenly apart only when read so."""
    steps, new_minute = np.diff(_from_hhmmss(numbers)), np.diff(numbers // 100) > 0
    within = steps[~new_minute & (steps > 0)]
    if np.isnan(steps).any() or not (new_minute.any() and within.size):
        return None
    usual = np.median(within)
    if numbers[0] < 100 and usual > 2:  # Such as a typed 0, 25, 50, 100.
        return None
    return int(new_minute.argmax()) + 1 if np.median(steps[new_minute]) <= max(2 * usual, 5) else None


def _past_midnights(clock_s: Floats) -> Floats:
    midnights = np.cumsum(np.diff(clock_s, prepend=clock_s[0]) < -DAY_S / 2)
    return clock_s + midnights * DAY_S


def _read_clock_times(column: LogColumn, time_unit: str | None, date_order: str | None) -> Floats:
    cells = column.cells
    if re.match(COMPACT_STAMP, cells[0]):
        cells = cells.str.replace(COMPACT_STAMP, "$1 $2:$3:$4")
    clocks = cells.str.extract(CLOCK, 0)
    column.refuse(clocks.is_null(), EXPECTED)

    # The text around the clock time seldom changes, so it is read once for each run of rows.
    around = cells.str.replace(CLOCK, "\0")
    run = around.rle_id().to_numpy()
    days: list[Day] = []
    for row in np.flatnonzero(around.ne_missing(around.shift())).tolist():
        day = _read_day(*around[row].split("\0", 1))
        if day is None:
            raise column.error(row, EXPECTED)
        if days and _notation(day) != _notation(days[0]):
            raise column.error(row, f"expected a time written like {cells[0]!r}")
        days.append(day)

    fields = clocks.str.replace(",", ".", literal=True).str.split_exact(":", 2).struct.unnest()
    hours, minutes, seconds = np.array([field.cast(float).to_numpy() for field in fields])
    column.refuse(hours > (24 if days[0].dates else 9999), EXPECTED)
    if days[0].half_day_h is not None:
        column.refuse(hours > 12, "expected an hour of at most 12 with AM or PM")
        hours = hours % 12 + np.array([day.half_day_h for day in days])[run]
    clock_s: Floats = hours * 3600 + minutes * 60 + np.nan_to_num(seconds)
    offset_s: Floats = np.array([day.offset_s or 0 for day in days], float)[run]
    if days[0].dates:
        return _days_since_first(column, days, run, date_order) * DAY_S + clock_s - offset_s

    if days[0].half_day_h is None and (short := np.isnan(seconds)).any():
        if time_unit == "s" or (time_unit is None and (minutes % 1).any()):
            clock_s[short] /= 60
        elif time_unit != "min":
            advice = "Set `time_unit` to the unit of its last field, s or min"
            column.refuse(short, "cannot tell minutes:seconds from hours:minutes", advice)
    return _past_midnights(clock_s - offset_s)


def _notation(day: Day) -> tuple[bool, bool, bool, str]:
    return bool(day.dates), day.half_day_h is None, day.offset_s is None, day.zone


def _days_since_first(column: LogColumn, days: list[Day], run: NDArray[np.uint32], date_order: str | None) -> Floats:
    orders = [date_order] if date_order else list(DATE_ORDERS)
    for index, day in enumerate(days):
        if not (fitting := [order for order in orders if order in day.dates]):
            column.refuse(run == index, f"expected a date whose `date_order` is {' or '.join(orders)}")
        orders = fitting
    readings = np.array([[(day.dates[order] - days[0].dates[order]).days for day in days] for order in orders])
    advice = f"Set `date_order` to {' or '.join(orders)}"
    column.refuse((readings != readings[0]).any(axis=0)[run], "cannot tell the day from the month", advice)
    return np.asarray(readings[0][run], float)


def _read_day(before: str, after: str) -> Day | None:
    """Read the text before and after a clock time. Return None unless every word is understood."""
    if re.match(r"[:\d]", after):  # The clock time has more to it than was matched.
        return None
    before, after = before.lower(), after.lower()
    half_day_h = offset_s = None
    if half := HALF_DAY.search(f"{before} {after}"):
        half_day_h = 0 if half["am"] else 12
    before, after = HALF_DAY.sub(" ", before), HALF_DAY.sub(" ", after)
    if offset := OFFSET.search(after):
        offset_s = int(offset["hours"] or 0) * 3600 + int(offset["minutes"] or 0) * 60
        offset_s *= -1 if offset["sign"] == "-" else 1
    after = OFFSET.sub(" ", after, count=1)
    zone = "".join(ZONE_NAME.findall(after))
    text = FILLER.sub(" ", f"{before} {ZONE_NAME.sub(' ', after)}")
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)\b", r"\1 \2 \3", text)
    words = re.findall(r"\d+|[^\W\d_]+", text)
    dates = {order: day for order in DATE_ORDERS if (day := _read_date(words, order))}
    if words and not dates:
        return None
    if words and len(words[0]) == 4 and words[0].isdigit():
        dates = dict.fromkeys(DATE_ORDERS, dates["ymd"])  # 2024-03-05 means the same in every country.
    return Day(dates, half_day_h, offset_s, zone if offset_s is None else "")


def _read_date(words: list[str], order: str) -> date | None:
    try:
        part = dict(zip(order, words, strict=True))
        if len(part["y"]) not in (2, 4) or len(part["d"]) > 2:
            return None
        month = int(part["m"]) if part["m"].isdigit() else MONTHS.index(part["m"][:3]) + 1
        return date(int(part["y"]) + (2000 if len(part["y"]) == 2 else 0), month, int(part["d"]))
    except (ValueError, OverflowError):
        return None
