"""Finds the few samples of a block at which a trigger rule can fire. Compiled, since it reads every sample."""

from math import isnan
from typing import Any

import numpy as np

PROBE = np.dtype([("column", "i8"), ("step", "f8"), ("reference", "f8")])
"""A column to follow. With a step of 0, every change counts."""
CHANGE = np.dtype([("row", "i8"), ("probe", "i8"), ("direction", "i8"), ("value", "f8")])

# 0.3 - 0.2 falls short of 0.1 in floats.
TOLERANCE = 1e-9


def find_changes(values: Any, steady: Any, first_row: int, end_row: int, probes: Any, changes: Any) -> int:
    """List in `changes` where a probe's column is a step from its reference, and move the reference there.

    A value that appears or goes missing is listed with direction 0. Returns how many were listed.
    """
    count = 0
    for index in range(len(probes)):
        probe = probes[index]
        column, reference, least = values[probe.column], probe.reference, probe.step * (1 - TOLERANCE)
        for row in range(first_row, min(first_row + 1, end_row) if steady[probe.column] else end_row):
            value = column[row]
            if value == reference or abs(value - reference) < least or (isnan(value) and isnan(reference)):
                continue
            change = changes[count]
            change.row, change.probe, change.value = row, index, value
            change.direction = 1 if value > reference else -1 if value < reference else 0
            reference = value
            count += 1
        probe.reference = reference
    return count
