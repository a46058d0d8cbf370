"""Sweeps: many episodes, drawn from the scenarios' ranges, in one recording."""

from sim.sweeps.coordinator import sweep

__all__ = ["sweep"]
