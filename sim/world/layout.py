"""Where the Context, the truth, the models' fields and a log's signals lie among the kernel's cells."""

import ctypes
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from sim.conditions import MISSING
from sim.tools import Registry
from sim.tools.samples import Pool
from sim.world.logged import (
    NOWHERE,
    ONLY_RECORDED,
    Feed,
    Logged,
    Placement,
    following,
)
from sim.world.models import Memory, ModelSet
from sim.world.sensor_layout import SensorLayout
from sim.world.state import Quantity


@lru_cache(maxsize=8)
class CellLayout:
    """Where everything lies among the cells of a kernel, for one registry and one set of models."""

    def __init__(self, registry: Registry, models: ModelSet) -> None:
        self.models, self.sensors = models, SensorLayout(registry, models)
        self._estimates = {
            channel.reads: channel.estimate
            for sensor in registry.sensors.tools.values()
            for channel in sensor.channels.values()
            if channel.estimate
        }
        self.cell_of = {name: cell for cell, name in enumerate(self.sensors.columns)}
        """By the names of the condition language."""
        self.first_field = len(registry.columns) + len(models.quantities)
        self.initial = np.concatenate((np.full(self.first_field, MISSING), models.initial))
        self.first_built_in = len(self.initial) - ctypes.sizeof(Memory) // 8
        self.first_stuck = len(self.initial) + self.sensors.first_cell("sensors", "stuck")
        self.measured = models.measured + np.uint64(self.first_field)
        self.sources = (self.sensors.sources + len(self.initial)).astype(np.uint64)
        self.state = np.dtype([("world", np.dtype(Memory)), ("arrays", self.sensors.dtype)])
        field_cells = {name: self.first_field + at for (model, name), at in models.position_of.items()}
        self.noise_cells = [
            (field_cells[f"{channel.estimate}_noise"], at)
            for at, sensor in enumerate(registry.sensors.tools.values())
            for channel in sensor.channels.values()
            if f"{channel.estimate}_noise" in field_cells
        ]
        """Where an estimate's model finds its sensor's noise, and that sensor's position."""
        self.variant = str(self.sensors.dtype)
        self.by_sensor, self.by_column = (
            np.dtype((np.record, [(name, "f8") for name in names]))
            for names in (registry.sensors.tools, registry.columns)
        )

    def feeds(self, signals: Mapping[str, Logged], pool: Pool) -> list[Feed]:
        """Where each logged signal goes. Of two feeds to one place the later counts, so the implied come first."""
        positions = {name: at for at, name in enumerate(self.models.quantities)}
        implied, given = [], []

        def of_field(model: type, field: str, logged: Logged) -> Feed:
            is_quantity = isinstance(model.initial[field], Quantity)  # type: ignore[attr-defined]
            cell = self.first_field + self.models.position_of[model, field]
            return Feed(logged, cell, positions[field] if is_quantity else NOWHERE)

        for name, logged in signals.items():
            owner, _, field = name.partition(".")
            if owner == "lead":
                given.append(of_field(Placement, field, logged))
            elif owner == "truth":
                cell = NOWHERE if field in ONLY_RECORDED else int(self.measured[positions[field]])
                given.append(Feed(logged, cell, positions[field]))
                implied += [of_field(*it) for it in following(field, logged)]
                if estimate := self._estimates.get(field):  # What it is estimated from is not in the log.
                    implied.append(Feed(logged, quantity=positions[estimate]))
            else:
                if logged.values:
                    codes = [*(pool.permanent(self.sensors.columns[name], it) for it in logged.values), MISSING]
                    t_s, chosen = logged.trace
                    logged = Logged(np.array([t_s, np.take(codes, np.nan_to_num(chosen, nan=-1).astype(int))]), True)
                given.append(Feed(logged, report=int(self.sources[self.cell_of[name]])))
        return implied + given
