"""Trigger timing: did each tool fire, in time, and only when it should? docs/timing.md defines the measures."""

from sim.analysis.trigger_timing.measuring import timing
from sim.analysis.trigger_timing.result import Timing

__all__ = ["Timing", "timing"]
