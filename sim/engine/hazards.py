"""True hazards, found in blocks of truth. They depend on nothing that a scenario can set about a sensor."""

from typing import Any

import numpy as np

from sim.compiled import fresh, kernel
from sim.recording.tables import Hazard
from sim.tools.samples import Samples
from sim.world import TRUTH
from sim.world.sensing.catalogue import SENSORS

_KINDS = [(tool, sensor.hazard) for tool, sensor in SENSORS.items() if sensor.hazard]
_FROM_END = {column.name: position - len(TRUTH) for position, column in enumerate(TRUTH)}
_TESTS = np.array(
    [(_FROM_END[it.quantity], it.sign, it.threshold, False) for _, it in _KINDS],
    [("column", "i8"), ("sign", "f8"), ("threshold", "f8"), ("passed", "?")],
)


def _find_edges(values: Any, steady: Any, first_row: int, end_row: int, tests: Any, edges: Any) -> int:
    """List each row and test at which the test's result changes, as one number that sorts by row."""
    count = 0
    for index in range(len(tests)):
        test = tests[index]
        column, sign, threshold, passed = values[test.column], test.sign, test.threshold, test.passed
        for row in range(first_row, min(first_row + 1, end_row) if steady[test.column] else end_row):
            if (sign * column[row] >= sign * threshold) != passed:
                edges[count], count, passed = row * len(tests) + index, count + 1, not passed
        test.passed = passed
    return count


class HazardFinder:
    """For one episode. The samples' last columns must be the truth's."""

    def __init__(self, episode: int) -> None:
        self._episode, self._tests = episode, fresh(_TESTS)
        self._open: dict[int, Hazard] = {}

    def scan(self, samples: Samples, rows: range) -> list[Hazard]:
        """Those that begin in these rows, in order. Their ends are filled in when found."""
        edges = np.empty(len(rows) * len(_KINDS), np.int64)
        arguments = samples.values, samples.steady, rows.start, rows.stop, self._tests, edges
        count = kernel(_find_edges, "the search for hazards", *arguments)(*arguments)
        begun = []
        for edge in sorted(edges[:count].tolist()):
            row, kind = divmod(edge, len(_KINDS))
            if kind in self._open:
                self._open.pop(kind).end_ms = int(samples.t_ms[row])
            else:
                tool, hazard = _KINDS[kind]
                self._open[kind] = Hazard(self._episode, int(samples.t_ms[row]), hazard.kind, tool)
                begun.append(self._open[kind])
        return begun
