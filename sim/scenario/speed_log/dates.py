"""Read the words around a clock time: the date, the half of the day and the time zone."""

import re
from dataclasses import dataclass
from datetime import date

DATE_ORDERS = ("dmy", "mdy", "ymd")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

HALF_DAY = re.compile(r"(?<![a-z])(?:(?P<am>a\.?m\.?|오전)|p\.?m\.?|오후)(?![a-z])")
OFFSET = re.compile(r"(?:utc|gmt)?(?P<sign>[+-])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?\b|\b(?:z|utc|gmt)\b")
WEEKDAYS = "mon|tue|wed|thu|fri|sat|sun"
ZONE_NAME = re.compile(rf"\b(?!{'|'.join(MONTHS)}|{WEEKDAYS})[a-z]{{2,5}}\b|\([^\d()]+\)")
FILLER = re.compile(rf"\b(?:{WEEKDAYS})[a-z]*|\bat\b|(?<=\d)(?:st|nd|rd|th|t)\b|[년월일]")


@dataclass(frozen=True)
class Day:
    """`dates` has each order in which the date can be read, and is empty if there is none."""

    dates: dict[str, date]
    half_day_h: int | None  # 0 for AM, 12 for PM
    offset_s: int | None
    zone: str  # a name such as CET or MESZ, which does not fix an offset


def read_day(before: str, after: str) -> Day | None:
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
