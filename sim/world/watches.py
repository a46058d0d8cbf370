"""The comparisons that stop the kernel when they flip."""

from math import isnan
from typing import Any

import numpy as np

from sim.world.core import compiled

WATCH = np.dtype([("cell", "u8"), ("outcomes", "i8"), ("number", "f8"), ("holds", "i8"), ("heeded", "i8")])
"""A cell compared with a number. The bits of `outcomes` say whether that holds below, at and above the number.

A flip is reported only if it is `heeded`, and clears that.
"""
ANY_CHANGE = -1
"""In place of `outcomes`: every new value is a flip, and stays heeded. `number` is then the last value."""

# Noise makes a comparison's result unpredictable, so these compute where they might branch.


@compiled
def differs(one: float, other: float) -> bool:
    return (one != other) & (not (isnan(one) & isnan(other)))


@compiled
def _holds(watch: Any, value: float) -> int:
    side = int(value < watch.number) | int(value == watch.number) << 1 | int(value > watch.number) << 2
    return int(watch.outcomes & side > 0)


@compiled
def _has_flipped(watch: Any, value: float) -> bool:
    return differs(value, watch.number) if watch.outcomes == ANY_CHANGE else bool(_holds(watch, value) != watch.holds)


@compiled
def shortlist(watchlists: Any, steady: Any, resting: Any, room: Any) -> int:
    """Copy into `room` those that can flip while the `steady` cells keep their `resting` values, and count them."""
    count = 0
    for watches in watchlists:
        for watch in watches:
            rests = watch.cell < len(steady) and steady[watch.cell] != 0
            if watch.heeded and (not rests or _has_flipped(watch, resting[watch.cell])):
                room[count] = watch
                count += 1
    return count


@compiled
def any_flips(watches: Any, cells: Any) -> bool:
    flips = 0
    for watch in watches:
        flips += _has_flipped(watch, cells[watch.cell])
    return flips > 0


@compiled
def list_flips(watchlists: Any, cells: Any, flipped: Any) -> int:
    """Number the watches on through all the lists, put those that have flipped in `flipped`, and count them.

    Also brings the watches that nobody heeds up to date, since Python may read them next.
    """
    flips = number = 0
    for watches in watchlists:
        for watch in watches:
            value = cells[watch.cell]
            if watch.heeded and _has_flipped(watch, value):
                watch.heeded, flipped[flips] = watch.outcomes == ANY_CHANGE, number
                flips += 1
            if watch.outcomes == ANY_CHANGE:
                watch.number = value
            else:
                watch.holds = _holds(watch, value)
            number += 1
    return flips
