"""das-sim: a scenario simulator and replay recorder for a driver-assistance system.

Each name is imported when it is first used, so that a command loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sim.analysis.summary import info as info
    from sim.api import run as run
    from sim.errors import EpisodeError as EpisodeError
    from sim.errors import InputError as InputError
    from sim.library import scenarios as scenarios
    from sim.library import validate as validate
    from sim.policy import Observation as Observation
    from sim.policy import load_policy as load_policy
    from sim.recording import Recording as Recording
    from sim.recording import load as load
    from sim.tools import Call as Call
    from sim.tools import load_registry as load_registry

__version__ = "0.1.0"

_HOMES = {
    "Call": "sim.tools",
    "EpisodeError": "sim.errors",
    "InputError": "sim.errors",
    "Observation": "sim.policy",
    "Recording": "sim.recording",
    "info": "sim.analysis.summary",
    "load": "sim.recording",
    "load_policy": "sim.policy",
    "load_registry": "sim.tools",
    "plot": "sim.analysis.timeline",
    "sweep": "sim.sweeps",
    "timing": "sim.analysis.trigger_timing",
    "compare": "sim.analysis.comparison",
    "check": "sim.analysis.checks",
    "replay": "sim.playback",
    "export": "sim.exchange",
    "import_log": "sim.exchange",
    "view": "sim.viewer",
    "run": "sim.api",
    "scenarios": "sim.library",
    "validate": "sim.library",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sim' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
