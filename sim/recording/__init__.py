"""The recording format: writing it safely, and reading it back."""

from sim.recording.reader import Recording, load

__all__ = ["Recording", "load"]
