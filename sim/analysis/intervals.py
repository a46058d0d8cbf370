"""95% confidence intervals."""

from functools import lru_cache
from math import pi, sqrt, tan
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


def mean_interval(differences: NDArray[np.float64], step: float) -> tuple[float, float]:
    """Student's interval for the mean of two or more paired differences, whose least size is `step`.

    The variance is taken as if four more pairs had each differed by a step. Without that, rare events give too
    narrow an interval, and pairs that all agree give none: 0 changes in n pairs still allow about 4 / n.
    """
    count, mean = len(differences), float(differences.mean())
    squares = float(np.square(differences - mean).sum()) + 4 * step**2
    half = student_t(count - 1) * sqrt(squares / (count - 1) / count)
    return mean - half, mean + half


def share_interval(hits: int, count: int) -> tuple[float, float]:
    """Wilson's interval for a share."""
    middle, half = hits + _Z**2 / 2, _Z * sqrt(hits * (count - hits) / count + _Z**2 / 4)
    return max(middle - half, 0) / (count + _Z**2), min((middle + half) / (count + _Z**2), 1)


@lru_cache(maxsize=64)
def student_t(freedom: int) -> float:
    """The two-sided critical value. With t = sqrt(freedom) tan(angle), the density is cos(angle) ** (freedom - 1)."""
    angles = np.linspace(0, min(pi / 2, 10 / sqrt(freedom)), 10_001)
    mass = np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1))
    return sqrt(freedom) * tan(np.interp(CONFIDENCE * mass[-1], mass, angles[1:]))
