"""One row of the validation table."""

from enum import StrEnum
from typing import NamedTuple

TOLERANCE = 0.1
"""Where neither the source nor the requirement gives a margin."""


class Basis(StrEnum):
    INPUT = "input"
    FITTED = "fitted"
    HELD_OUT = "held out"
    INDEPENDENT = "independent"


class Comparison(NamedTuple):
    what: str
    ours: float
    published: float
    source: str
    basis: Basis
    accepted: tuple[float, float] | None = None
    decimals: int = 2

    @property
    def bounds(self) -> tuple[float, float]:
        return self.accepted or (self.published * (1 - TOLERANCE), self.published * (1 + TOLERANCE))

    @property
    def met(self) -> bool:
        return self.bounds[0] <= self.ours <= self.bounds[1]
