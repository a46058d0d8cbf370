"""Recordings to and from the files of other programs."""

from sim.exchange.exporting import export
from sim.exchange.importing import Imported, import_log

__all__ = ["Imported", "export", "import_log"]
