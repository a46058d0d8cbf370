"""das-sim: a scenario simulator and replay recorder for a driver-assistance system.

Each name is imported when it is first used, so that a command loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sim import dataset as dataset
    from sim.agent import ModelPolicy as ModelPolicy
    from sim.analysis.checks import check as check
    from sim.analysis.comparison import compare as compare
    from sim.analysis.grid import grid as grid
    from sim.analysis.report.files import write_report as write_report
    from sim.analysis.summary import info as info
    from sim.analysis.timeline.picture import plot as plot
    from sim.analysis.timing.measures import timing as timing
    from sim.drive import Drive as Drive
    from sim.drive import run as run
    from sim.errors import EpisodeError as EpisodeError
    from sim.errors import InputError as InputError
    from sim.evaluation import evaluate as evaluate
    from sim.exchange.capture import record as record
    from sim.exchange.coverage import coverage as coverage
    from sim.exchange.formats import export as export
    from sim.exchange.importer import import_log as import_log
    from sim.playback import replay as replay
    from sim.playback.serving import serve as serve
    from sim.policy import Decision as Decision
    from sim.policy import Observation as Observation
    from sim.policy import load_policy as load_policy
    from sim.recording import Recording as Recording
    from sim.recording import load as load
    from sim.scenario.json_schema import json_schema as json_schema
    from sim.scenario.library import scenarios as scenarios
    from sim.scenario.library import validate as validate
    from sim.scenario.survey import signals as signals
    from sim.studies.estimate import estimate as estimate
    from sim.studies.failure_map import failure_map as failure_map
    from sim.studies.interruption import Interrupted as Interrupted
    from sim.studies.search import search as search
    from sim.studies.tune import tune as tune
    from sim.sweeps import sweep as sweep
    from sim.sweeps.shadow import shadow as shadow
    from sim.tools import Call as Call
    from sim.tools import load_registry as load_registry
    from sim.viewer import view as view
    from sim.viewer.live import view_live as view_live
    from sim.world.hooks import effect as effect
    from sim.world.hooks import response as response
    from sim.world.state import truth as truth
    from sim.world.user_models import Model as Model

__version__ = "0.2.0"

_HOMES = {
    "ModelPolicy": "sim.agent",
    "check": "sim.analysis.checks",
    "compare": "sim.analysis.comparison",
    "grid": "sim.analysis.grid",
    "write_report": "sim.analysis.report.files",
    "info": "sim.analysis.summary",
    "plot": "sim.analysis.timeline.picture",
    "timing": "sim.analysis.timing.measures",
    "Drive": "sim.drive",
    "run": "sim.drive",
    "effect": "sim.world.hooks",
    "response": "sim.world.hooks",
    "truth": "sim.world.state",
    "Model": "sim.world.user_models",
    "EpisodeError": "sim.errors",
    "InputError": "sim.errors",
    "evaluate": "sim.evaluation",
    "record": "sim.exchange.capture",
    "coverage": "sim.exchange.coverage",
    "export": "sim.exchange.formats",
    "import_log": "sim.exchange.importer",
    "scenarios": "sim.scenario.library",
    "validate": "sim.scenario.library",
    "replay": "sim.playback",
    "serve": "sim.playback.serving",
    "Decision": "sim.policy",
    "Observation": "sim.policy",
    "load_policy": "sim.policy",
    "Recording": "sim.recording",
    "load": "sim.recording",
    "json_schema": "sim.scenario.json_schema",
    "estimate": "sim.studies.estimate",
    "failure_map": "sim.studies.failure_map",
    "Interrupted": "sim.studies.interruption",
    "search": "sim.studies.search",
    "tune": "sim.studies.tune",
    "sweep": "sim.sweeps",
    "shadow": "sim.sweeps.shadow",
    "signals": "sim.scenario.survey",
    "Call": "sim.tools",
    "load_registry": "sim.tools",
    "view": "sim.viewer",
    "view_live": "sim.viewer.live",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "dataset":
        return import_module("sim.dataset")
    if name not in _HOMES:
        raise AttributeError(f"module 'sim' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*_HOMES, "dataset"]
