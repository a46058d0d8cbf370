"""Animation events from Context samples and Action calls, as the trigger table rules."""

from sim.animation.journal import Animation
from sim.animation.log import Called, Ended, Reported, animate

__all__ = ["Animation", "Called", "Ended", "Reported", "animate"]
