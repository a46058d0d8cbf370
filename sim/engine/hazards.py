"""True hazards, found in blocks of truth. They depend on nothing that a scenario can set about a sensor."""

import numpy as np

from sim.recording.tables import Hazard
from sim.tools.samples import Samples
from sim.world import TRUTH
from sim.world.sensing.catalogue import SENSORS

_KINDS = [(tool, sensor.hazard) for tool, sensor in SENSORS.items() if sensor.hazard]
_FROM_END = {column.name: position - len(TRUTH) for position, column in enumerate(TRUTH)}
_TESTS = [
    (np.greater_equal if hazard.operator == ">=" else np.less_equal, _FROM_END[hazard.quantity], hazard.threshold)
    for _, hazard in _KINDS
]


class HazardFinder:
    """For one episode. The samples' last columns must be the truth's."""

    def __init__(self, episode: int) -> None:
        self._episode = episode
        self._open: dict[int, Hazard] = {}
        self._latest = np.zeros(len(_KINDS), np.bool_)

    def scan(self, samples: Samples, first_row: int) -> list[Hazard]:
        """Those that begin in the filled rows from `first_row`, in order. Their ends are filled in when found."""
        values = samples.values[:, first_row : samples.filled]
        present = np.empty((len(_KINDS), values.shape[1] + 1), np.bool_)
        for (passes, column, threshold), found in zip(_TESTS, present[:, 1:], strict=True):
            passes(values[column], threshold, found)
        present[:, 0] = self._latest
        self._latest = present[:, -1]
        kinds, rows = np.divmod(np.flatnonzero(present[:, 1:] != present[:, :-1]), max(values.shape[1], 1))
        begun = []
        for t_ms, kind in sorted(zip(samples.t_ms[first_row + rows].tolist(), kinds.tolist(), strict=True)):
            if kind in self._open:
                self._open.pop(kind).end_ms = t_ms
            else:
                tool, hazard = _KINDS[kind]
                self._open[kind] = Hazard(self._episode, t_ms, hazard.kind, tool)
                begun.append(self._open[kind])
        return begun
