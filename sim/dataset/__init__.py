"""Training data from simulated drives: function-calling rows, and windows of signals.

Each name is imported when it is first used, so that `sim.dataset.prompt` loads without the simulator.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sim.dataset.auditor import audit as audit
    from sim.dataset.builder import build as build
    from sim.dataset.mistakes import relabel as relabel
    from sim.dataset.scorer import score as score
    from sim.dataset.time_series import windows as windows

_HOMES = {"audit": "auditor", "build": "builder", "relabel": "mistakes", "score": "scorer", "windows": "time_series"}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
