"""One long drive against SUMO, its memory at two lengths, and how soon a new user has a picture."""

import os
import subprocess
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import pyarrow.parquet as pq

import sim
from benchmarks.harness import SIM, best_s, one_core, peak_mb, quietly, report, side_by_side
from benchmarks.sumo_road import PROGRAMS, SPEED_MPS, write_road

HOURS = 100
EVERY_TICK = {"sensors.all.rate_hz": 10}
TWO_CARS = Path(__file__).with_name("two_cars.yaml")
TRAFFIC = {"setup": {"road": {"lanes": 3}, "car": {"lane": 2, "speed_kph": 90}, "traffic": {"vehicles": 12}}}


def against_sumo(folder: Path) -> None:
    _race(folder, "two cars", TWO_CARS, HOURS, 20, ["--device.fcd.explicit", "ego"])
    _race(folder, "two cars, sensors at their usual rates", TWO_CARS, HOURS, 20, ["--device.fcd.explicit", "ego"], {})
    _race(folder, "13 vehicles on three lanes", TRAFFIC, 30, 3, [])


def _race(
    folder: Path, task: str, scenario: Any, hours: int, sumo_hours: int, traced: list[str], settings: Any = EVERY_TICK
) -> None:
    trace, in_traffic = folder / "trace.parquet", not traced
    road = write_road(folder, 1.5 * SPEED_MPS * sumo_hours * 3600, in_traffic)

    def ours(duration: str) -> None:
        sim.run(scenario, duration=duration, settings=settings, out=folder / "drive", overwrite=True, plot=False)

    def sumo(seconds: int) -> None:
        quietly([PROGRAMS / "sumo", *road, "--end", seconds, "--fcd-output", trace, *traced])

    ours("1min")
    start_up_s = best_s(lambda: sumo(1))
    for cores, confined in (("one core", one_core), ("all cores", nullcontext)):
        with confined():
            ours_s, sumo_s = side_by_side(partial(ours, f"{hours}h"), partial(sumo, sumo_hours * 3600))
        rows = (sumo_hours * 36_000 - 1) * (13 if in_traffic else 1)
        assert pq.read_metadata(trace).num_rows >= rows, "SUMO's cars must drive all the way"
        rate, sumo_rate = hours * 3600 / ours_s, sumo_hours * 3600 / (sumo_s - start_up_s)
        report(f"SUMO, {task}, to Parquet", sumo_rate, "sim s/s")
        report(f"Ours for {hours} h, {cores}", rate, "sim s/s")
        report("  against SUMO", rate / sumo_rate, "times")
    report("  on disk", sim.info(folder / "drive")["bytes"] / hours / 1e6, "MB/h")


def memory(folder: Path) -> None:
    run = [*SIM, "run", "daily_commute", "--out", folder / "drive", "--overwrite", "--duration"]
    short_mb, long_mb = (peak_mb([*run, f"{hours}h", "--no-plot"]) for hours in (HOURS // 4, 10 * HOURS // 4))
    report(f"Peak memory of sim run in traffic, {HOURS // 4} h", short_mb, "MB")
    report("  more at ten times the length", 100 * (long_mb / short_mb - 1), "%")
    report("  plotting the longer one", peak_mb([*SIM, "plot", folder / "drive"]), "MB")
    report(f"  {HOURS // 4} h with its plot", peak_mb([*run, f"{HOURS // 4}h"]), "MB")


def first_picture(folder: Path) -> None:
    run = [*SIM, "run", "sudden_braking", "--out", str(folder / "braking"), "--overwrite"]
    report("sim run sudden_braking, with its plot", best_s(lambda: quietly(run)), "s")
    began = perf_counter()
    subprocess.run(run, check=True, capture_output=True, env=os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")})
    report("  the first time, with compiling", perf_counter() - began, "s")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for benchmark in (against_sumo, memory, first_picture):
            benchmark(Path(scratch))
