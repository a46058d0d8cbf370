"""Running episodes: SimPy for what is discrete, and the compiled kernel in between."""

from sim.engine.episode import Episode
from sim.engine.plan import Plan, make_plan
from sim.engine.recorder import Recorder, Sink

__all__ = ["Episode", "Plan", "Recorder", "Sink", "make_plan"]
