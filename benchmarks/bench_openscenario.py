"""Euro NCAP's standard-range grids in one sweep, against esmini's rate as scaled by SUMO's on this machine."""

import os
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import sim
from benchmarks.harness import SIM, one_core, quietly, report
from benchmarks.sumo_road import PROGRAMS, SPEED_MPS, write_road

GRIDS = "openscenario/ncap/OpenSCENARIO/NCAP/CA-FC_2026/Variations/StandardRange"
ESMINI_CASES_PER_S, SUMO_RATE_THERE = 50, 17_000
"""On one core of one machine: esmini on these cases, and the simulated seconds a second of SUMO with two cars."""
SUMO_S, ROUNDS = 4 * 3600, 3


def cpu_s(work: Callable[[], object]) -> float:
    """Of this process and those that it starts."""
    before = sum(os.times()[:4])
    work()
    return sum(os.times()[:4]) - before


def measure(data: Path, folder: Path) -> None:
    grids = [it for it in sorted((data / GRIDS).glob("*.xosc")) if "Ftap" not in it.name]  # In those our car turns.
    road = write_road(folder, 1.5 * SPEED_MPS * SUMO_S)

    def ours() -> sim.Recording:
        return sim.sweep(grids, None, folder / "sweep", workers=1, overwrite=True)

    def sumo(seconds: int = SUMO_S) -> None:
        trace = ["--fcd-output", folder / "trace.parquet", "--device.fcd.explicit", "ego"]
        quietly([PROGRAMS / "sumo", *road, "--end", seconds, *trace])

    cases = ours().row_count("episodes")
    taken_s = [(cpu_s(ours), cpu_s(sumo) - cpu_s(lambda: sumo(1))) for _ in range(ROUNDS)]
    ours_s, sumo_rate = median(it[0] for it in taken_s), SUMO_S / median(it[1] for it in taken_s)
    esmini_rate = ESMINI_CASES_PER_S * sumo_rate / SUMO_RATE_THERE
    report("SUMO, two cars, one trace to Parquet", sumo_rate, "sim s/s")
    report("esmini, scaled by that", esmini_rate, "cases/s")
    report(f"{cases} cases of {len(grids)} grids, read, run and recorded, one core", cases / ours_s, "cases/s")
    report("  against esmini", cases / ours_s / esmini_rate, "times")
    command = [*SIM, "sweep", *grids, "--out", folder / "sweep", "--overwrite", "--workers", 1]
    report("  the whole command", cpu_s(lambda: quietly(command)), "s")
    report("  sim.grid of it", 1000 * cpu_s(lambda: sim.grid(folder / "sweep")), "ms")


if __name__ == "__main__":
    if "SIM_REFERENCE_DATA" not in os.environ:
        print("Left out: SIM_REFERENCE_DATA does not name the reference data.")
    else:
        with one_core(), TemporaryDirectory() as scratch:
            measure(Path(os.environ["SIM_REFERENCE_DATA"]), Path(scratch))
