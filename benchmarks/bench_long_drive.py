"""One long drive against SUMO, its memory at two lengths, and how soon a new user has a picture."""

import os
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import pyarrow.parquet as pq

import sim
from benchmarks.harness import SIM, best_s, one_core, peak_mb, quietly, report, side_by_side
from benchmarks.sumo_road import PROGRAMS, SPEED_MPS, write_road

HOURS, SUMO_HOURS = 100, 20
EVERY_TICK = {"sensors.all.rate_hz": 10}


def against_sumo(folder: Path) -> None:
    def ours(duration: str, settings: dict[str, int]) -> sim.Recording:
        return sim.run(
            "daily_commute", duration=duration, settings=settings, out=folder / "drive", overwrite=True, plot=False
        )

    trace = folder / "trace.parquet"
    road = write_road(folder, 1.5 * SPEED_MPS * SUMO_HOURS * 3600)

    def sumo(seconds: int) -> None:
        quietly([PROGRAMS / "sumo", *road, "--end", seconds, "--fcd-output", trace, "--device.fcd.explicit", "ego"])

    def race(what: str, settings: dict[str, int]) -> None:
        ours_s, sumo_s = side_by_side(partial(ours, f"{HOURS}h", settings), partial(sumo, SUMO_HOURS * 3600))
        assert pq.read_metadata(trace).num_rows >= SUMO_HOURS * 36_000 - 1, "SUMO's car must drive all the way"
        rate, sumo_rate = HOURS * 3600 / ours_s, SUMO_HOURS * 3600 / (sumo_s - start_up_s)
        report("SUMO, two cars, one trace to Parquet", sumo_rate, "sim s/s")
        report(f"daily_commute for {HOURS} h, {what}", rate, "sim s/s")
        report("  against SUMO", rate / sumo_rate, "times")
        report("  on disk", sim.info(folder / "drive")["bytes"] / HOURS / 1e6, "MB/h")

    ours("1min", {})
    start_up_s = best_s(lambda: sumo(1))
    for what, settings in {"every sensor at 10 Hz": EVERY_TICK, "typical sensor rates": {}}.items():
        with one_core():
            race(f"{what}, one core", settings)
        race(f"{what}, all cores", settings)


def memory(folder: Path) -> None:
    run = [*SIM, "run", "daily_commute", "--out", folder / "drive", "--overwrite", "--duration"]
    short_mb, long_mb = (peak_mb([*run, f"{hours}h", "--no-plot"]) for hours in (HOURS, 10 * HOURS))
    report(f"Peak memory of sim run, {HOURS} h", short_mb, "MB")
    report("  more at ten times the length", 100 * (long_mb / short_mb - 1), "%")
    report("  plotting the longer one", peak_mb([*SIM, "plot", folder / "drive"]), "MB")
    report(f"  {HOURS} h with its plot", peak_mb([*run, f"{HOURS}h"]), "MB")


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
