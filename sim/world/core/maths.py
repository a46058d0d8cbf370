"""Small sums that the models share, and their noise."""

from math import nan

import numpy as np

from sim.compiled import compiled

KPH = 3.6
"""km/h in one m/s."""
NONE = nan
"""The value of something that is not there. Every comparison with it is false."""


@compiled
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@compiled
def approach(value: float, target: float, time_constant_s: float, elapsed_s: float) -> float:
    """A first-order lag, stable however long the step."""
    return value + (target - value) * elapsed_s / (time_constant_s + elapsed_s)


# Noise in the kernel is a hash of the episode's key, the stream's key and a count, such as the time.
# With no generator to advance, nothing else that happens can shift a draw.


@compiled
def _bits(key: float, stream: int, count: float) -> np.uint64:
    """SplitMix64."""
    bits = (np.uint64(key) ^ np.uint64(stream)) + np.uint64(np.int64(count)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@compiled
def uniform(key: float, stream: int, count: float) -> float:
    """Between 0 and 1, and never either."""
    return (float(np.int64(_bits(key, stream, count) >> np.uint64(12))) + 0.5) / 2.0**52


@compiled
def normal(key: float, stream: int, count: float) -> float:
    """Mean 0 and deviation 1, from the sum of four uniform draws, so never beyond 3.46."""
    bits = int(np.int64(_bits(key, stream, count)))
    total = (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48 & 0xFFFF)
    return (total - 2 * 0xFFFF) * (3**0.5 / 0xFFFF)
