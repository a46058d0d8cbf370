"""What every model builds on: state, time, chance, and the ways in which a scenario reaches a model."""

from sim.compiled import compiled
from sim.world.core.hooks import Acceleration, Command, Distance, Speed, effect, on_change, response, setup
from sim.world.core.live import Live, Process, Trace
from sim.world.core.maths import KPH, NONE, approach, clamp, normal, uniform
from sim.world.core.state import Time, listed, state, truth

__all__ = [
    "KPH",
    "NONE",
    "Acceleration",
    "Command",
    "Distance",
    "Live",
    "Process",
    "Speed",
    "Time",
    "Trace",
    "approach",
    "clamp",
    "compiled",
    "effect",
    "listed",
    "normal",
    "on_change",
    "response",
    "setup",
    "state",
    "truth",
    "uniform",
]
