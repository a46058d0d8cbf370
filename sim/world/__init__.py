"""The simulated world. One file is one model: its state, its physics, and what scenarios and Actions can do to it."""

from sim.world.hooks import EFFECTS, REACTIONS, RESPONSES
from sim.world.models import NAMED_TRUTH, QUANTITIES, SECTIONS, TRUTH

__all__ = ["EFFECTS", "NAMED_TRUTH", "QUANTITIES", "REACTIONS", "RESPONSES", "SECTIONS", "TRUTH"]
