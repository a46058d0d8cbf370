"""Whether the tick's length changes how often a scenario ends in a crash. Run `python -m validation.ticks`."""

from argparse import ArgumentParser

import sim
from sim.engine import make_plan
from sim.engine.plan import listed_scenarios
from sim.sweeps.runner import Runner, Trial

TICKS = ("100ms", "10ms")
LONG_MS = 60_000
"""A scenario that is longer runs fewer episodes, in proportion."""


def _crashes(drive: sim.Drive) -> bool:
    drive.advance(drive.duration_ms)
    return drive.finish().outcome == "crash"


def crash_shares(scenario: str, episodes: int, workers: int | None) -> tuple[int, list[float]]:
    """How many episodes were run with each of TICKS, which are the same ones, and the shares that crashed."""
    plans = [make_plan([scenario], settings={"tick": tick}) for tick in TICKS]
    duration_ms = plans[0].scenarios[0].script(plans[0].scenarios[0].parameters()).duration_ms
    count = max(min(episodes, episodes * LONG_MS // duration_ms), 2)
    with Runner(plans, _crashes, workers=workers) as runner:
        trials = [[Trial(replicate=it, plan=plan) for it in range(count)] for plan in range(len(TICKS))]
        return count, [sum(runner.run(each)) / count for each in trials]


def main() -> None:
    parser = ArgumentParser("python -m validation.ticks", description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=["library"])
    parser.add_argument("--episodes", type=int, default=1000, help="of a scenario that lasts up to a minute")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    for scenario in listed_scenarios(options.scenarios):
        count, (coarse, fine) = crash_shares(str(scenario), options.episodes, options.workers)
        print(f"{scenario!s:<26} {count:>6} episodes  {coarse:6.1%}  {fine:6.1%}  {100 * (coarse - fine):+.1f} points")


if __name__ == "__main__":
    main()
