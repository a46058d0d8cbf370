"""`sim.Drive`: what it costs to start one, with and without a recording, and to take one step."""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import sim
from benchmarks.harness import one_core, report

STARTS = 50
STEPS, STEP_MS, ROUNDS = 5000, 100, 5


def start_ms(**options: Any) -> float:
    """From making a drive to its first Observation. Finishing it is left out."""
    began = perf_counter()
    with sim.Drive("sudden_braking", policy="none", **options) as drive:
        drive.observe()
        return 1000 * (perf_counter() - began)


def step_us(**options: Any) -> float:
    """The mean time to advance one tick and take the Observation."""
    with sim.Drive("daily_commute", policy="none", duration=f"{STEPS * STEP_MS}ms", **options) as drive:
        drive.observe()
        began = perf_counter()
        for step in range(1, STEPS + 1):
            drive.advance(step * STEP_MS)
            drive.observe()
        return 1e6 * (perf_counter() - began) / STEPS


def measure(folder: Path) -> None:
    start_ms(out=folder / "warm")  # loads the kernel
    starts = [(start_ms(record=False), start_ms(out=folder / f"start-{it}")) for it in range(STARTS)]
    unrecorded_ms, recorded_ms = map(median, zip(*starts, strict=True))
    report("Start of a drive, to its first Observation: recorded", recorded_ms, "ms")
    report("  unrecorded", unrecorded_ms, "ms")
    report("  unrecorded against recorded", unrecorded_ms / recorded_ms, "times")

    steps = [(step_us(record=False), step_us(out=folder / f"steps-{it}")) for it in range(ROUNDS)]
    unrecorded_us, recorded_us = map(median, zip(*steps, strict=True))
    report(f"A step of {STEP_MS} ms with its Observation: recorded", recorded_us, "µs")
    report("  unrecorded", unrecorded_us, "µs")


if __name__ == "__main__":
    with one_core(), TemporaryDirectory() as scratch:
        measure(Path(scratch))
