"""Episodes that did not run to their end."""

from sim.recording.tables import INCOMPLETE

UNFINISHED = (INCOMPLETE, "error")
"""Their outcomes."""
