"""Finds the few samples of a block at which a trigger rule can fire. Compiled, since it reads every sample."""

import sys
from math import isnan
from typing import Any

import numpy as np

PROBE = np.dtype([("column", "i8"), ("step", "f8"), ("reference", "f8"), ("changes_so_far", "i8")])
"""A column to follow. With a step of 0, every change counts."""
CHANGE = np.dtype([("t_ms", "i8"), ("probe", "i8"), ("direction", "i8"), ("value", "f8")])

# 0.3 - 0.2 falls short of 0.1 in floats.
TOLERANCE = 1e-9
SMALLEST = sys.float_info.min


def find_changes(t_ms: Any, values: Any, steady: Any, first_row: int, end_row: int, probes: Any, changes: Any) -> int:
    """List in `changes`, probe by probe, where a column is a step from its reference, and move the reference there.

    A value that appears or goes missing is listed with direction 0. Returns how many were listed.
    """
    count = 0
    for index in range(len(probes)):
        probe = probes[index]
        column = values[probe.column, first_row : min(first_row + 1, end_row) if steady[probe.column] else end_row]
        reference, least = probe.reference, max(probe.step * (1 - TOLERANCE), SMALLEST)
        for row in range(len(column)):
            value = column[row]
            if abs(value - reference) < least or (isnan(value) and isnan(reference)):
                continue
            change = changes[count]
            change.t_ms, change.probe, change.value = t_ms[first_row + row], index, value
            change.direction = 1 if value > reference else -1 if value < reference else 0
            reference = value
            count += 1
        probe.reference, probe.changes_so_far = reference, count
    return count
