"""How likely failure is over two parameters, while all else is drawn at random."""

from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.drive import Progress
from sim.engine.plan import ScenarioSource
from sim.errors import InputError, unknown
from sim.scenario.distributions import Distribution
from sim.studies.failures import Subject
from sim.studies.interruption import keeping
from sim.sweeps.pools import checked_count

Floats = NDArray[np.float64]

CELLS = 32
"""Along each side, unless the parameter has fewer values."""
DEVIATIONS = 3
"""How far a side reaches into the tails of a parameter that has no bounds."""
MOST_EPISODES = 1_000_000
ROUNDS = (0.4, 0.3, 0.3)
"""Shares of the episodes. The first are spread evenly, and the others go where the outcome is in doubt."""
REACHES, STEEPNESSES = (0.15, 0.3, 0.6, 1.2), (1, 3, 10, 30)
"""The surfaces that are tried: over what share of a side they bend, and by how much in the log of the odds."""


@dataclass(frozen=True)
class Side:
    name: str
    values: list[Any]
    """At each cell, as a file would hold it."""
    ordered: bool
    """False for a list, whose neighbours need not be alike."""


@dataclass(frozen=True)
class FailureMap:
    """Each table has a row for each value of `y`, and a column for each of `x`."""

    scenario: str
    seed: int
    x: Side
    y: Side
    probability: Floats
    """Of failure, smoothed over the cells nearby."""
    runs: Floats
    failed: Floats
    complete: bool

    def to_dict(self) -> dict[str, Any]:
        """What `sim search --map --json` prints."""
        return {
            "scenario": self.scenario,
            "seed": self.seed,
            "episodes": int(self.runs.sum()),
            "failures": int(self.failed.sum()),
            "x": asdict(self.x),
            "y": asdict(self.y),
            "probability": self.probability.round(4).tolist(),
            "runs": self.runs.astype(int).tolist(),
            "failed": self.failed.astype(int).tolist(),
            "complete": self.complete,
        }

    def plot(self, out: str | Path, overwrite: bool = False) -> Path:
        """Draw it with its contours, as PNG, SVG or PDF."""
        from sim.analysis.figures import save, style
        from sim.studies.pictures import draw_map

        with style():
            return save(draw_map(self.to_dict()), Path(out), overwrite)


def failure_map(
    scenario: ScenarioSource,
    x: str,
    y: str,
    *,
    episodes: int = 1024,
    failure: str | int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> FailureMap:
    """How likely failure is over the ranges of the parameters `x` and `y`. The options are those of `sim.search`."""
    episodes = checked_count(episodes, "episodes", MOST_EPISODES, least=10)
    subject = Subject(scenario, failure, workers, scheduler, progress, options)
    across, up = _sides(subject, x, y)
    cells = [{x: column, y: row} for row, column in product(up.values, across.values)]
    runs, failed = np.zeros((2, len(cells)))
    random, subject.runner.expected = np.random.default_rng(subject.seed), episodes

    def result(complete: bool) -> FailureMap:
        chances, *counts = np.reshape([_surface(across, up, runs, failed), runs, failed], (3, len(up.values), -1))
        return FailureMap(subject.scenario.name, subject.seed, across, up, chances, counts[0], counts[1], complete)

    with keeping(lambda: result(complete=False)), subject:
        for done in np.cumsum(ROUNDS):
            chances = _surface(across, up, runs, failed) if runs.any() else np.full(len(cells), 0.5)
            chosen = _spread(round(done * episodes - runs.sum()), np.minimum(chances, 1 - chances) + 0.01, random)
            others = random.standard_normal((len(chosen), len(subject.ranges)))
            cases = [
                subject.new_case(subject.parameters_at(it) | cells[at]) for it, at in zip(others, chosen, strict=True)
            ]
            for sample, at in zip(subject.run(cases), chosen, strict=True):
                runs[at] += 1
                failed[at] += bool(sample.reason)
    return result(complete=True)


def _sides(subject: Subject, x: str, y: str) -> tuple[Side, Side]:
    for name in (x, y):
        if name not in subject.ranges:
            problem = unknown("parameter with a range", name, subject.ranges)
            raise InputError(f"{problem} (--vary {name}=LOW..HIGH gives one a range)", field="map")
    if x == y:
        raise InputError("expected two different parameters", field="map")
    return _side(x, subject.ranges[x]), _side(y, subject.ranges[y])


def _side(name: str, values: Distribution) -> Side:
    if values.kind == "each":
        if len(values.values) > CELLS:
            raise InputError(f"{name} lists {len(values.values):,} values, and a map has room for {CELLS}", field="map")
        return Side(name, list(values.values), ordered=False)
    low, high = values.span(DEVIATIONS)
    if values.kind == "integers":
        numbers = np.unique(np.linspace(low, high, CELLS).round())
    else:
        numbers = low + (np.arange(CELLS) + 0.5) / CELLS * (high - low)
    return Side(name, [values.written(it) for it in numbers.tolist()], ordered=True)


def _spread(count: int, weights: Floats, random: np.random.Generator) -> list[int]:
    """So many cells, each as nearly in proportion to its weight as can be. They are shuffled, in case of Ctrl-C."""
    marks = (np.arange(count) + random.random(count)) / count * weights.sum()
    cells: list[int] = random.permutation(np.searchsorted(weights.cumsum()[:-1], marks)).tolist()
    return cells


def _surface(x: Side, y: Side, runs: Floats, failed: Floats) -> Floats:
    """Gaussian process classification (Rasmussen and Williams 2006, 3.4), with the prior that the outcomes favour."""
    fits = []
    for reach in REACHES:
        shapes = np.kron(_shapes(y, reach), _shapes(x, reach))
        fits += [_fit(shapes * steepness, runs, failed) for steepness in STEEPNESSES]
    return max(fits, key=lambda it: it[0])[1]


def _shapes(side: Side, reach: float) -> Floats:
    """Columns whose sum, with standard normal factors, is a random curve along the side."""
    places = np.linspace(0, 1, len(side.values))
    if not side.ordered:
        likeness = 0.5 + 0.5 * np.eye(len(places))
    else:
        likeness = np.exp(-0.5 * (np.subtract.outer(places, places) / reach) ** 2)
    variances, curves = np.linalg.eigh(likeness)
    kept = variances > 1e-4 * variances.max()
    shapes: Floats = curves[:, kept] * np.sqrt(variances[kept])
    return shapes


def _fit(shapes: Floats, runs: Floats, failed: Floats) -> tuple[float, Floats]:
    """The log of the evidence, by Laplace's approximation, and the likeliest probability in each cell."""

    def merit(factors: Floats) -> float:
        odds = shapes @ factors
        return float(failed @ odds - runs @ np.logaddexp(0, odds) - factors @ factors / 2)

    factors = np.zeros(shapes.shape[1])
    while True:
        chances = np.exp(-np.logaddexp(0, -shapes @ factors))
        curvature = (shapes.T * (runs * chances * (1 - chances))) @ shapes + np.eye(len(factors))
        step = np.linalg.solve(curvature, shapes.T @ (failed - runs * chances) - factors)
        while merit(factors + step) < merit(factors):  # Newton's step may overshoot.
            step /= 2
        if merit(factors + step) - merit(factors) < 1e-4:
            return merit(factors) - np.linalg.slogdet(curvature)[1] / 2, chances
        factors = factors + step
