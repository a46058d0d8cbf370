"""Another program's log as a recording, and a verdict on its animations."""

from sim.exchange.importing.conformance import Conformance, Finding
from sim.exchange.importing.recorder import Imported, import_log

__all__ = ["Conformance", "Finding", "Imported", "import_log"]
