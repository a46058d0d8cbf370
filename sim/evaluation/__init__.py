"""`sim.evaluate`: a policy's scorecard, and whether it is worse than a baseline."""

from sim.evaluation.rounds import evaluate
from sim.evaluation.scorecard import Scorecard

__all__ = ["Scorecard", "evaluate"]
