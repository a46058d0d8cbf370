"""True hazards, found in blocks of truth. They depend on nothing that a scenario can set about a sensor."""

import numpy as np

from sim.recording.tables import Hazard
from sim.tools.samples import Samples
from sim.world import TRUTH
from sim.world.sensing.catalogue import SENSORS

_KINDS = [(tool, sensor.hazard) for tool, sensor in SENSORS.items() if sensor.hazard]
_FROM_END = {column.name: position - len(TRUTH) for position, column in enumerate(TRUTH)}
_SIGNS = np.array([[1 if hazard.operator == ">=" else -1] for _, hazard in _KINDS])
_COLUMNS = np.array([_FROM_END[hazard.quantity] for _, hazard in _KINDS])
_THRESHOLDS = np.array([[hazard.threshold] for _, hazard in _KINDS]) * _SIGNS


class HazardFinder:
    """For one episode. The samples' last columns must be the truth's."""

    def __init__(self, episode: int) -> None:
        self._episode = episode
        self._open: dict[int, Hazard] = {}
        self._latest = np.zeros((len(_KINDS), 1), np.bool_)

    def scan(self, samples: Samples, first_row: int) -> list[Hazard]:
        """Those that begin in the filled rows from `first_row`, in order. Their ends are filled in when found."""
        present = np.hstack(
            (self._latest, samples.values[_COLUMNS, first_row : samples.filled] * _SIGNS >= _THRESHOLDS)
        )
        self._latest = present[:, -1:]
        kinds, rows = np.divmod(np.flatnonzero(present[:, 1:] != present[:, :-1]), max(present.shape[1] - 1, 1))
        begun = []
        for t_ms, kind in sorted(zip(samples.t_ms[first_row + rows].tolist(), kinds.tolist(), strict=True)):
            if kind in self._open:
                self._open.pop(kind).end_ms = t_ms
            else:
                tool, hazard = _KINDS[kind]
                self._open[kind] = Hazard(self._episode, t_ms, hazard.kind, tool)
                begun.append(self._open[kind])
        return begun
