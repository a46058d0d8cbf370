"""Seeded slips in files that are valid. SIM_FUZZ=50 makes each test try 50 times as many."""

import os
from copy import deepcopy
from random import Random

ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 0.5, 1e-320, 1e300, 10**30, 360, 100_000),
    *("", " ", "x", "x" * 300, "야간", "\0", "$", "$gap", "$none", "0s", "1ms", "10000h", "a.b", "unknown", "call"),
    *([], [[]], [None], [1, 2], ["x"], {}, {"x": None}, {1: 2}, {"each": [0, "x"]}, {"uniform": [0, 1]}),
]
ODD_TEXT = [
    *"\t\n\r :,-[]{}&*!|>'\"%@`#?\\$\0\x85\xa0\ufeff",
    "<<: ",
    "!!set ",
    "!!binary ",
    "!!int ",
    "&a ",
    "*a",
    ".nan",
]


def randoms(count):
    return map(Random, range(count * int(os.environ.get("SIM_FUZZ", 1))))


def _slots(data):
    for key in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        yield data, key
        yield from _slots(data[key])


def mutated(data, random):
    """A copy in which a value is gone, is an odd one, is another of the file's, or stands under another key."""
    data = deepcopy(data)
    slots = list(_slots(data))
    (parent, key), (other_parent, other_key) = random.sample(slots, 2)
    kind = random.randrange(6)
    if kind == 0:
        del parent[key]
    elif kind == 1 and isinstance(parent, dict):
        parent[other_key] = parent.pop(key)
    else:
        parent[key] = deepcopy(other_parent[other_key] if kind == 2 else random.choice(ODD_VALUES))
    return data


def mistyped(text, random):
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(text))
        text = text[:at] + random.choice(["", *ODD_TEXT]) + text[at + random.randrange(3) :]
    return text
