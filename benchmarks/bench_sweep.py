"""Short episodes against libsumo on one core, two workers against one, and a sweep's files and memory as it grows."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time

import libsumo

import sim
from benchmarks.harness import SIM, best_s, one_core, peak_mb, quietly, report, side_by_side
from benchmarks.sumo_road import SPEED_MPS, write_road
from sim.engine import make_plan
from sim.sweeps.runner import Runner, Trial, to_the_end

STEPS = 600
BRAKE_STEP = 300
BRAKING_LEAD = {
    "duration": "60s",
    "setup": {"car": {"speed_kph": 3.6 * SPEED_MPS}, "lead": {"gap_m": 45}},
    "timeline": [{"at": "30s", "do": "lead.brake", "with": {"decel_mps2": 4.5}}],
}


def libsumo_episode(road: list[str]) -> list[tuple[object, ...]]:
    """60 s in which the lead brakes, with five signals read at each step. They are not written anywhere."""
    libsumo.start(["sumo", *road])
    car, signals = libsumo.vehicle, []
    for step in range(STEPS):
        libsumo.simulationStep()
        if step == BRAKE_STEP:
            car.setSpeed("lead", 0)
        signals.append(
            (
                car.getSpeed("ego"),
                car.getAcceleration("ego"),
                car.getLanePosition("ego"),
                car.getSpeed("lead"),
                car.getLanePosition("lead"),
            )
        )
    libsumo.close()
    return signals


def against_libsumo(folder: Path, episodes: int = 5000, sumo_episodes: int = 1000) -> None:
    def ours(count: int) -> None:
        sim.sweep("sudden_braking", count, folder / "sweep", workers=1, overwrite=True)

    def theirs() -> None:
        for _ in range(sumo_episodes):
            libsumo_episode(road)

    road = write_road(folder, 1.5 * SPEED_MPS * STEPS / 10)
    with one_core():
        ours(1)
        assert min(signals[0] for signals in libsumo_episode(road)[BRAKE_STEP:]) < 15, "SUMO's car must have to brake"
        ours_s, theirs_s = side_by_side(lambda: ours(episodes), theirs)
    rate, sumo_rate = episodes / ours_s, sumo_episodes / theirs_s
    report("libsumo, 60 s, two cars, five signals read", sumo_rate, "episodes/s")
    report("sudden_braking, recorded, one core", rate, "episodes/s")
    report("  against libsumo", rate / sumo_rate, "times")


def unrecorded(folder: Path, episodes: int = 1000, sumo_episodes: int = 200) -> None:
    """In CPU time, since neither side writes or has a second thread."""

    def cpu_s(work: Callable[[], object]) -> float:
        began = process_time()
        work()
        return process_time() - began

    road = write_road(folder, 1.5 * SPEED_MPS * STEPS / 10)
    tasks = {
        "libsumo's task": make_plan([BRAKING_LEAD], policy=None),
        "sudden_braking, with its policy and expectations": make_plan(["sudden_braking"]),
    }
    for name, plan in tasks.items():
        with Runner([plan], to_the_end, workers=1) as runner:
            list(runner.run([Trial()]))
            ratios, trials = [], [Trial(0, it) for it in range(episodes)]
            for _ in range(3):
                theirs_s = cpu_s(lambda: [libsumo_episode(road) for _ in range(sumo_episodes)]) / sumo_episodes
                ratios.append(theirs_s * episodes / cpu_s(partial(list, runner.run(trials))))
        report(f"Unrecorded, against libsumo: {name}", median(ratios), "times")


def tuning(folder: Path, candidates: int = 100) -> None:
    vary = ["--vary", "policy.collision_unseen=0.1..0.4", "--vary", "policy.distracted=1s..3s"]
    sizes = ["--candidates", candidates, "--episodes", 1200, "--hours", 1, "--workers", 2]
    words = [*SIM, "tune", "sudden_braking", *vary, *sizes, "--out", folder / "tuned"]
    report(f"sim tune, {candidates} candidates of 1,200 episodes, two workers", best_s(partial(quietly, words), 1), "s")


def command(folder: Path, episodes: int, workers: int) -> list[object]:
    options = ["--episodes", episodes, "--workers", workers, "--out", folder / "sweep", "--overwrite"]
    return [*SIM, "sweep", "sudden_braking", *options]


def two_workers(folder: Path, episodes: int = 10_000) -> None:
    """A lone worker writes in a second thread, so it too gains from a second core."""

    def sweep(workers: int) -> None:
        quietly(command(folder, episodes, workers))

    alone_s, two_s = side_by_side(one_core()(partial(sweep, 1)), partial(sweep, 2), rounds=3)
    report(f"sim sweep, {episodes:,} episodes, from start to summary, two workers", two_s, "s")
    report("  against one worker on one core", alone_s / two_s, "times")
    report("  against one worker with both cores", best_s(partial(sweep, 1), tries=2) / two_s, "times")


def growth(folder: Path) -> None:
    for episodes in (10_000, 100_000):
        report(f"Peak memory of the first process, {episodes:,} episodes", peak_mb(command(folder, episodes, 2)), "MB")
        report("  files", sum(path.is_file() for path in (folder / "sweep").rglob("*")))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        # `growth` and `tuning` take some minutes, so they are run only by name: python -m benchmarks.bench_sweep growth
        named = {it.__name__: it for it in (against_libsumo, unrecorded, two_workers, growth, tuning)}
        for benchmark in [named[it] for it in sys.argv[1:]] or [against_libsumo, unrecorded, two_workers]:
            benchmark(Path(scratch))
