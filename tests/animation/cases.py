"""Reads the two tables of trigger cases. A case is one tool in an episode of 60 s.

    get_forward_collision_risk(score, level):            the tool, and the fields that the brackets below fill
      a spike:
        given: 0 (0.5, mid); 300 (0.9, high); 500 (0.2, low)
        gives: 0 start 1; 300 update 2 !; 500 stop condition

`given` holds samples or calls by their millisecond; fields left off the end are omitted. `800 dismissed` is the world
ending an animation. In `gives`, a number is the severity (null if left out) and `!` is emphasis. A stop names its
reason, and must carry the severity and emphasis of the event before it.
"""

import re
from pathlib import Path
from typing import NamedTuple

from ruamel.yaml import YAML

from sim.animation import Animation, Called, Ended, Reported

END_MS = 60_000
ITEM_FIELDS = {
    "warnings": ("type", "severity", "timestamp"),
    "hazards": ("kind", "severity"),
    "seats": ("seat", "occupied", "weight"),
}
yaml = YAML(typ="safe")


class Case(NamedTuple):
    tool: str
    story: str
    entries: list
    events: list


def payload(fields, values):
    filled = dict(zip(fields[: len(values)], values, strict=True))
    for name in filled.keys() & ITEM_FIELDS.keys():
        filled[name] = [payload(ITEM_FIELDS[name], item) for item in filled[name]]
    if "timestamp" in filled:
        filled["timestamp"] = f"2026-02-04T23:27:{filled['timestamp']:02}+09:00"
    return filled


def entries(text, tool, fields, kind):
    for entry in text.split("; "):
        t_ms, values, reason = re.fullmatch(r"(\d+) (?:\((.*)\)|(\w+))", entry).groups()
        yield (
            Ended(int(t_ms), tool, reason)
            if reason
            else kind(int(t_ms), tool, payload(fields, yaml.load(f"[{values}]")))
        )


def events(text, tool, layer):
    for entry in text.split("; ") if text else ():
        t_ms, event, digit, mark, reason = re.fullmatch(r"(\d+) (\w+)( \d)?( !)?(?: (\w+))?", entry).groups()
        if event != "stop":
            severity, emphasis = int(digit) if digit else None, bool(mark)
        yield Animation(int(t_ms), tool, layer, event, severity, emphasis, reason)


def read(file, kind, layer):
    for heading, stories in yaml.load(Path(__file__).with_name(file)).items():
        tool, *fields = re.findall(r"\w+", heading)
        for story, case in stories.items():
            given, gives = entries(case["given"], tool, fields, kind), events(case["gives"], tool, layer)
            yield Case(tool, story, list(given), list(gives))


CASES = [*read("context_cases.yaml", Reported, "status"), *read("action_cases.yaml", Called, "action")]
