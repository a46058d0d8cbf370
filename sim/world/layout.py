"""Where each model's fields lie in memory, and which of them are true quantities."""

import ctypes
from dataclasses import replace
from typing import Any

import numpy as np

from sim.world.core.hooks import SETUPS
from sim.world.core.state import Quantity
from sim.world.models import World

MODELS: dict[str, Any] = World.__annotations__
Memory: Any = type("Memory", (ctypes.Structure,), {"_fields_": list(MODELS.items())})
RECORD = np.dtype(Memory)

_FIELDS = [(model, name, initial) for model in MODELS.values() for name, initial in model.initial.items()]
POSITION = {(model, name): position for position, (model, name, _) in enumerate(_FIELDS)}
INITIAL = np.array([it.initial if isinstance(it, Quantity) else it for _, _, it in _FIELDS], np.float64)

_QUANTITIES = sorted((row for row in _FIELDS if isinstance(row[2], Quantity)), key=lambda row: row[2].kind == "list")
QUANTITIES: dict[str, Quantity] = {name: quantity for _, name, quantity in _QUANTITIES}
"""What sensors can read: the truth table's columns, and then the lists."""
QUANTITY_POSITIONS = np.array([POSITION[model, name] for model, name, _ in _QUANTITIES], np.uint64)
QUANTITY_SCALES = np.array([10.0**quantity.decimals for quantity in QUANTITIES.values()])
TRUTH = [quantity.column(name) for name, quantity in QUANTITIES.items() if quantity.kind != "list"]
NAMED_TRUTH = {f"truth.{column.name}": replace(column, name=f"truth.{column.name}") for column in TRUTH}
"""The truth's columns as conditions name them."""

SECTIONS = {name: SETUPS[name] for name in MODELS if name in SETUPS}
"""The sections of `setup`, in the order that they are applied."""
