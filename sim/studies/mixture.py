"""Mixtures of normal bells, which stand in for the standard one. Tables of scores have a row for each episode."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MOST_BELLS = 3
FITTING_ROUNDS = 10
NARROWEST, WIDEST = 0.85, 1.4
"""Of a bell that is fitted. Below 0.71, the weights in its tails would have no finite variance."""
DOUBT = 20
"""A bell's spread is fitted as if so many more rows had the standard one."""
CLIPPED = 10
"""So many of the largest weights are cut to the same size, or one episode would set the aim."""


@dataclass(frozen=True)
class Mixture:
    """`means` and `spreads` have a row for each bell."""

    means: Floats
    spreads: Floats
    shares: Floats

    @classmethod
    def around(cls, means: Floats, spread: float = 1.0) -> "Mixture":
        return cls(means, np.full(means.shape, spread), np.full(len(means), 1 / len(means)))

    @classmethod
    def blend(cls, parts: Sequence[tuple["Mixture", float]]) -> "Mixture":
        """Mixtures, each in proportion to its number."""
        means, spreads = np.vstack([it.means for it, _ in parts]), np.vstack([it.spreads for it, _ in parts])
        shares = np.concatenate([it.shares * share for it, share in parts])
        return cls(means, spreads, shares / shares.sum())

    def placed(self, columns: NDArray[np.bool_]) -> "Mixture":
        """This mixture in those columns, and the standard bell in the others."""
        means, spreads = np.zeros((len(self.shares), len(columns))), np.ones((len(self.shares), len(columns)))
        means[:, columns], spreads[:, columns] = self.means, self.spreads
        return Mixture(means, spreads, self.shares)

    @property
    def altered(self) -> NDArray[np.intp]:
        """The columns in which it is not the standard bell."""
        return np.flatnonzero(((self.means != 0) | (self.spreads != 1)).any(axis=0))

    def sample(self, count: int, random: np.random.Generator) -> tuple[Floats, "Mixture"]:
        """Rows of scores, and the bell that each is from."""
        bells = random.choice(len(self.shares), count, p=self.shares)
        own = Mixture(self.means[bells], self.spreads[bells], np.full(count, 1 / count))
        return own.means + own.spreads * random.standard_normal(own.means.shape), own

    def ratios(self, scores: Floats) -> Floats:
        """For each row and bell, its part of the density over the standard normal's. A NaN score is left out."""
        scores, precisions = scores[:, : self.means.shape[1]], self.spreads**-2
        known, values = ~np.isnan(scores), np.nan_to_num(scores)
        exponents = values**2 @ (1 - precisions).T / 2 + values @ (self.means * precisions).T
        exponents -= known @ (self.means**2 * precisions / 2 + np.log(self.spreads)).T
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
    weights = np.minimum(weights, np.sort(weights)[-min(CLIPPED, len(weights))])
    weights = weights * effective_count(weights) / weights.sum()

    def merit(mixture: Mixture) -> float:
        """Akaike's."""
        return float(weights @ np.log(mixture.ratio(scores))) - mixture.means.size - len(mixture.shares)

    return max((_fit(scores, weights, bells + 1, random) for bells in range(min(MOST_BELLS, len(scores)))), key=merit)


def _fit(scores: Floats, weights: Floats, bells: int, random: np.random.Generator) -> Mixture:
    """Expectation-maximisation, from bells at some of the rows."""
    known, values = ~np.isnan(scores), np.nan_to_num(scores)
    mixture = Mixture.around(values[random.choice(len(scores), bells, replace=False, p=weights / weights.sum())] / 2)
    for _ in range(FITTING_ROUNDS if bells > 1 else 1):
        ratios = mixture.ratios(scores)
        own = (ratios / ratios.sum(axis=1, keepdims=True)).T * weights
        counts, sums = own @ known, own @ values
        means = sums / (counts + 1)
        spreads = np.sqrt((own @ values**2 - 2 * means * sums + counts * means**2 + DOUBT) / (counts + DOUBT))
        mixture = Mixture(means, spreads.clip(NARROWEST, WIDEST), own.sum(axis=1) / own.sum())
    return mixture
