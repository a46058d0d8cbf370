"""A recording as messages, and their replay into other programs."""

from sim.playback.player import Player, replay
from sim.playback.targets import send

__all__ = ["Player", "replay", "send"]
