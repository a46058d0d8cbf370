"""Holds `sim search`, its map and `sim estimate` against brute force, and against a failure that is known exactly."""

from argparse import ArgumentParser
from collections.abc import Sequence
from itertools import product
from math import log
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import sim
from sim.analysis.comparison import share_interval
from sim.drive import Drive
from sim.engine import make_plan
from sim.sweeps.runner import Runner, Trial, to_the_end
from validation import known_failure

CRASH, POLICY = (Path(__file__).with_name(name) for name in ("rare_crash.yaml", "one_warning.yaml"))
OTHER_SEED = 10**6
"""What the answers are held against shares no episode with them."""
KNOWN = 1e-4
MAPPED = {"gap": {"uniform": [10, 50]}, "decel": {"uniform": [3, 8]}}


def _crashes(drive: Drive) -> bool:
    return to_the_end(drive).outcome == "crash"


def brute_force(episodes: int, workers: int | None) -> None:
    crashes, step = 0, 100_000
    with Runner([make_plan([CRASH], policy=POLICY, seed=OTHER_SEED)], _crashes, workers=workers) as runner:
        for first in range(0, episodes, step):
            crashes += sum(runner.run(Trial(0, it) for it in range(first, min(first + step, episodes))))
            low, high = share_interval(crashes, runner.done)
            print(f"Brute force: {crashes} crashes in {runner.done:,} episodes, {low:.2e} to {high:.2e}", flush=True)


def rare_crash(seeds: int, workers: int | None) -> None:
    """Brute force would take some 25 million episodes to be as exact as the reference, and so only checks that."""
    options: dict[str, Any] = {"policy": POLICY, "workers": workers}
    reference = sim.estimate(CRASH, episodes=100_000, seed=OTHER_SEED, **options)
    print(f"Reference: {reference.probability:.2e}, {reference.low:.2e} to {reference.high:.2e}", flush=True)
    _hold_against(reference.probability or 0, CRASH, seeds, options)


def known(seeds: int, workers: int | None) -> None:
    options = {"models": known_failure.Load, "policy": "none", "workers": workers}
    _hold_against(KNOWN, known_failure.scenario(KNOWN), seeds, options)


def _hold_against(truth: float, scenario: Any, seeds: int, options: dict[str, Any]) -> None:
    searches = [sim.search(scenario, failures=1, episodes=20_000, seed=it, **options) for it in range(min(seeds, 20))]
    needed = [it.episodes for it in searches]
    print(f"Search, {len(needed)} seeds: a median of {median(needed):,.0f} episodes, and at most {max(needed):,}")
    print(f"  Random draws need a median of {log(2) / truth:,.0f}", flush=True)
    found = []
    for seed in range(seeds):
        found.append(sim.estimate(scenario, seed=seed, **options))
        if len(found) % 20 == 0 or len(found) == seeds:
            errors = np.array([(it.probability or 0) / truth - 1 for it in found])
            covered = sum(not it.refusal and it.low <= truth <= it.high for it in found)  # type: ignore[operator]
            print(
                f"Estimate, {len(found)} seeds: {np.sum(abs(errors) <= 0.25)} within 25%, {covered} intervals cover, "
                f"{sum(bool(it.refusal) for it in found)} refused; mean error {errors.mean():+.1%}, "
                f"spread {errors.std():.1%}",
                flush=True,
            )


def maps(seeds: int, workers: int | None, in_a_cell: int = 50) -> None:
    options: dict[str, Any] = {"policy": POLICY, "settings": MAPPED}
    found = [sim.failure_map(CRASH, "gap", "decel", seed=it, workers=workers, **options) for it in range(seeds)]
    cells = [{"gap": gap, "decel": decel} for decel, gap in product(found[0].y.values, found[0].x.values)]
    with Runner([make_plan([CRASH], seed=OTHER_SEED, **options)], _crashes, workers=workers) as runner:
        trials = (Trial(0, at, parameters=cells[at // in_a_cell]) for at in range(len(cells) * in_a_cell))
        likely = np.reshape(list(runner.run(trials)), (*found[0].probability.shape, -1)).mean(axis=2) > 0.5
    wrong: Sequence[float] = [float(np.mean((it.probability > 0.5) != likely)) for it in found]
    print(
        f"Map, {seeds} seeds: a median of {median(wrong):.1%} of cells on the wrong side, and at most {max(wrong):.1%}"
    )
    print(f"  By {in_a_cell} episodes in each, {likely.mean():.0%} of cells are likelier to crash than not")


PARTS = {"brute": (brute_force, 1_000_000), "crash": (rare_crash, 100), "known": (known, 100), "map": (maps, 10)}

if __name__ == "__main__":
    parser = ArgumentParser("python -m validation.studies", description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("count", type=int, nargs="?", help="of seeds, or of episodes for brute force")
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    measure, usual = PARTS[given.part]
    measure(given.count or usual, given.workers)
