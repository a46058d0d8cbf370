"""Durations as people write them, to and from whole milliseconds."""

import re
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache

from sim.errors import InputError, unknown

SECOND_MS = 1000
MINUTE_MS = 60 * SECOND_MS
HOUR_MS = 60 * MINUTE_MS
LONGEST_MS = 10_000 * HOUR_MS

UNITS_MS = {
    name: length_ms
    for length_ms, names in {
        1: "ms msec millisecond milliseconds",
        SECOND_MS: "s sec secs second seconds 초",
        MINUTE_MS: "min m mins minute minutes 분",
        HOUR_MS: "h hr hrs hour hours 시간",
        24 * HOUR_MS: "d day days",
    }.items()
    for name in names.split()
}

_LONGEST_TEXT = 200
_TERM = r"(\d{1,20}(?:[.,]\d+)?|\.\d+)\s*([^\W\d_]+)\s*"
_CLOCK = re.compile(r"(\d{1,9}):([0-5]\d):([0-5]\d(?:\.\d+)?)")


def parse_duration(value: object) -> int:
    """Milliseconds in `90s`, `1.5h`, `1h 30min`, `01:30:00` or a timedelta. Only 0 may come without a unit."""
    if isinstance(value, timedelta):
        value = f"{value // timedelta(milliseconds=1)}ms"
    return _parse(str(value).strip().lower())


@lru_cache(maxsize=1024)
def _parse(text: str) -> int:
    if text in ("0", "0.0"):
        return 0
    if len(text) > _LONGEST_TEXT:
        raise InputError(f"expected a duration, got {len(text):,} characters")
    if re.search(r"[1-9]\d*,\d{3}(?!\d)", text):
        raise InputError(f"the comma in {text!r} may mark thousands or decimals; leave it out or write a point")
    if clock := _CLOCK.fullmatch(text):
        terms = list(zip(clock.groups(), ("h", "min", "s"), strict=True))
    elif re.fullmatch(f"(?:{_TERM})+", text):
        terms = re.findall(_TERM, text)
    else:
        raise InputError(f"expected a duration with its unit, such as 300ms, 90s, 2min or 1h30min; got {text!r}")
    for _, unit in terms:
        if unit not in UNITS_MS:
            raise InputError(unknown("unit of time", unit, ("ms", "s", "min", "h", "d")))
    total_ms = round(sum(Decimal(number.replace(",", ".")) * UNITS_MS[unit] for number, unit in terms))
    if total_ms > LONGEST_MS:
        raise InputError(f"{text} is longer than the limit of {format_duration(LONGEST_MS)}")
    return total_ms


@lru_cache(maxsize=4096, typed=True)
def format_duration(length_ms: int) -> str:
    """The exact text that `parse_duration` reads back: `300ms`, `31.2s`, `2h30min`."""
    if 0 < length_ms < SECOND_MS:
        return f"{length_ms}ms"
    hours, rest_ms = divmod(length_ms, HOUR_MS)
    minutes, rest_ms = divmod(rest_ms, MINUTE_MS) if length_ms >= 2 * MINUTE_MS else (0, rest_ms)
    terms = ((hours, "h"), (minutes, "min"), (Decimal(rest_ms) / SECOND_MS, "s"))
    return "".join(f"{number}{unit}" for number, unit in terms if number) or "0s"
