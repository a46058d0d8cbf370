"""Mixtures of standard normal bells whose centres are shifted. Tables of scores have a row for each episode."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MOST_BELLS = 4
FITTING_ROUNDS = 20
SIGNIFICANT = 2.5
"""A shift of fewer standard errors is taken for chance and dropped. Each needless one would spread the weights."""
EVENNESS = 0.25
"""Weights are flattened until they are worth this share of as many equal ones, or one episode would set the aim."""


@dataclass(frozen=True)
class Mixture:
    """The bells are never narrowed, since weights would then grow without bound in their tails."""

    means: Floats
    shares: Floats

    @classmethod
    def unshifted(cls, columns: int) -> "Mixture":
        return cls(np.zeros((1, columns)), np.ones(1))

    @classmethod
    def blend(cls, parts: Sequence[tuple["Mixture", float]], unshifted: float) -> "Mixture":
        """Mixtures in proportion, beside a share of the bell that is not shifted."""
        means = np.vstack([part.means for part, _ in parts])
        shares = np.concatenate([part.shares * share for part, share in parts])
        return cls(np.vstack([0 * means[:1], means]), np.append(unshifted, (1 - unshifted) * shares / shares.sum()))

    @property
    def shift(self) -> list[float]:
        """The mean of each column."""
        mean: list[float] = (self.shares @ self.means).tolist()
        return mean

    def sample(self, count: int, random: np.random.Generator) -> Floats:
        centres: Floats = self.means[random.choice(len(self.shares), count, p=self.shares)]
        return centres + random.standard_normal(centres.shape)

    def ratios(self, scores: Floats) -> Floats:
        """For each row and bell, its part of the density over the standard normal's. A NaN score is left out."""
        scores = scores[:, : self.means.shape[1]]
        exponents = np.nan_to_num(scores) @ self.means.T - ~np.isnan(scores) @ (self.means**2).T / 2
        ratios: Floats = self.shares * np.exp(exponents)
        return ratios

    def ratio(self, scores: Floats) -> Floats:
        ratio: Floats = self.ratios(scores).sum(axis=1)
        return ratio


def effective_count(weights: Floats) -> float:
    """How many equal weights these are worth."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def fit(scores: Floats, weights: Floats, random: np.random.Generator) -> Mixture:
    """The mixture that explains weighted rows best for its size. It has several bells if there are several causes."""
    while effective_count(weights) < EVENNESS * len(weights):
        weights = weights**0.9
    weights = weights * effective_count(weights) / weights.sum()

    def merit(mixture: Mixture) -> float:
        """Akaike's, since a bell too many costs little, and one too few may cost the answer."""
        return (
            float(weights @ np.log(mixture.ratio(scores))) - np.count_nonzero(mixture.means) - 2 * len(mixture.shares)
        )

    return max(
        (_fit(scores, weights, bells, random) for bells in range(1, min(MOST_BELLS, len(scores)) + 1)), key=merit
    )


def _fit(scores: Floats, weights: Floats, bells: int, random: np.random.Generator) -> Mixture:
    """Expectation-maximisation."""
    known, values = ~np.isnan(scores), np.nan_to_num(scores)
    belongs = random.dirichlet(np.ones(bells), len(scores))
    for _ in range(FITTING_ROUNDS):
        own = (belongs * weights[:, None]).T
        counts = own @ known + 1e-9
        means = own @ values / counts
        means[np.abs(means) * np.sqrt(counts) < SIGNIFICANT] = 0
        mixture = Mixture(means, own.sum(axis=1) / own.sum())
        ratios = mixture.ratios(scores)
        belongs = ratios / ratios.sum(axis=1, keepdims=True)
    return mixture
