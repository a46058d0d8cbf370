"""A failure whose probability is known exactly, to hold `sim search` and `sim estimate` against.

It has two causes that share nothing, each of a parameter and two draws. Other draws have no bearing on it.
"""

from math import sqrt
from typing import Any

import sim
from sim.runtime.randomness import normal_at, quantile_of

IDLE_DRAWS = 8


class Load(sim.Model):
    load = sim.truth("the greater of two standard normal values", decimals=6)

    def setup(self, a: float = 0.0, b: float = 0.0) -> None:
        scores = [normal_at(self.draw(f"part_{it}")) for it in range(4 + IDLE_DRAWS)]
        self.load = max(a + scores[0] + scores[1], b + scores[2] + scores[3]) / sqrt(3)


def limit_for(probability: float) -> float:
    return normal_at(sqrt(1 - probability))


def scenario(probability: float) -> dict[str, Any]:
    """Run it with `models=Load`."""
    return {
        "name": "known_failure",
        "duration": "100ms",
        "parameters": {"a": {"normal": [0, 1]}, "b": {"normal": [0, 1]}},
        "setup": {"load": {"a": "$a", "b": "$b"}},
        "expect": [{"name": "holds", "never": f"truth.load >= {limit_for(probability):.6f}"}],
    }


def probability_given(a: float, b: float, probability: float) -> float:
    """Of failure at these parameters, in the scenario of that overall probability."""
    spares = [quantile_of((sqrt(3) * limit_for(probability) - it) / sqrt(2)) for it in (a, b)]
    return 1 - spares[0] * spares[1]
