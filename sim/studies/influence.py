"""Which parameters and draws bear on how an episode ends."""

from collections.abc import Sequence
from math import pi, sqrt

import numpy as np

from sim.studies.failures import Sample
from sim.studies.mixture import Floats, Mixture

SIGNIFICANT = np.array([2.5, 3.0]).reshape(2, 1, 1)
"""In standard errors: for a score that matters by its side, and for one that matters at both ends, which is rarer."""
MEAN_DISTANCE = sqrt(2 / pi)
"""Of a standard normal score from 0."""


class Influence:
    """Most draws have none, and each that is shifted by mistake spreads the weights.

    How far a score fell from its bell's centre is pure chance, so whatever goes with that is caused by it. Every
    episode tells of this, and not only the few that fail.
    """

    def __init__(self) -> None:
        self._sums = np.zeros((2, 2, 1, 0))
        """Covariances and their variances: of a score and of its size, with each outcome, in each column."""
        self.columns = np.zeros(0, np.bool_)
        """Whether each has been seen to move a margin, or the chance of failure."""

    def learn(self, scores: Floats, bells: Mixture, samples: Sequence[Sample]) -> None:
        """From one stage, with the bell of each row. `scores` may have more columns than those, and than before."""
        signed = (scores - _widened(bells.means, scores)) / (1 + _widened(bells.spreads - 1, scores))
        chance = np.nan_to_num([signed, abs(signed) - MEAN_DISTANCE])
        ranks = [np.searchsorted(np.sort(it), it) / len(it) for it in np.transpose([it.margins for it in samples])]
        outcomes = np.vstack([ranks, np.transpose([it.failed for it in samples])])
        outcomes -= outcomes.mean(axis=1, keepdims=True)
        self._sums = _widened(self._sums, scores) + np.array([outcomes @ chance, outcomes**2 @ chance**2])
        self.columns = (self._sums[0] ** 2 > SIGNIFICANT**2 * self._sums[1]).any(axis=(0, 1))


def _widened(table: Floats, like: Floats) -> Floats:
    return np.concatenate([table, np.zeros((*table.shape[:-1], like.shape[-1] - table.shape[-1]))], axis=-1)
