"""`sim timing` on a sweep, on one ten times as large, and on one long drive. Most of the time goes on making them."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.harness import SIM, one_core, peak_mb, quietly, report

EPISODES = 10_000


def measured(recording: Path) -> tuple[float, float]:
    """Seconds and megabytes of the whole command, on one core."""
    with one_core():
        began = perf_counter()
        megabytes = peak_mb([*SIM, "timing", recording, "--json"])
        return perf_counter() - began, megabytes


def main() -> None:
    with TemporaryDirectory() as folder:
        small, large, drive = (Path(folder, name) for name in ("small", "large", "drive"))
        quietly([*SIM, "sweep", "sudden_braking", "--episodes", EPISODES, "--out", small])
        small_s, small_mb = measured(small)
        report(f"timing of {EPISODES:,} sudden_braking episodes", small_s, "s")
        report("  memory", small_mb, "MB")

        quietly([*SIM, "run", "daily_commute", "--duration", "100h", "--no-plot", "--out", drive])
        drive_s, drive_mb = measured(drive)
        report("timing of one drive of 100 h", drive_s, "s")
        report("  memory", drive_mb, "MB")

        quietly([*SIM, "sweep", "sudden_braking", "--episodes", 10 * EPISODES, "--out", large])
        large_s, large_mb = measured(large)
        report(f"timing of {10 * EPISODES:,} episodes, against {EPISODES:,}", large_s / small_s, "times")
        report("  memory", large_mb, "MB")


if __name__ == "__main__":
    main()
