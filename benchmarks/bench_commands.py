"""How soon the light commands answer, and how each command's time grows on inputs that nothing was tuned to."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import SIM, best_s, quietly, report
from benchmarks.inputs import write_inputs


def seconds(*arguments: object, tries: int = 1) -> float:
    return best_s(lambda: quietly([*SIM, *arguments]), tries)


def light(folder: Path) -> None:
    seconds("run", "sudden_braking", "--out", folder / "small")
    seconds("shadow", folder / "small", "--out", folder / "shadow")  # compiles its kernel, so that no row times that
    report("sim coverage", seconds("coverage", "--out", folder / "coverage"), "s")
    for name in ("--help", "list", "tools", "info"):
        taken_s = seconds(name, *([folder / "small"] if name == "info" else []), tries=5)
        report(f"sim {name}", taken_s, "s")


def commands(folder: Path, times: int) -> Iterator[tuple[str, list[object]]]:
    """Each command, on `times` its usual input."""
    write_inputs(folder, times)

    def run(scenario: object, out: str, *options: object) -> list[object]:
        return ["run", scenario, "--no-plot", "--out", folder / out, *options]

    commute, drive = ("daily_commute", "--duration", f"{times}h"), folder / "drive"
    yield "run, 1 h", run(commute[0], "drive", *commute[1:])
    yield "run, 1 h at a 10 ms tick", run(commute[0], "fine", *commute[1:], "--set", "tick=10ms")
    yield "run, 1 h with a Python policy", run(commute[0], "own", *commute[1:], "--policy", "benchmarks.inputs:policy")
    yield "run, 20 min at 6 steps a second", run(folder / "dense.json", "dense")
    yield "run, a trace of 2.4 h at 10 Hz", run(folder / "trace.json", "traced")
    yield "signals, a table of 200 drives", ["signals", folder / "drives.csv"]
    yield "sweep, those drives", ["sweep", folder / "drives.json", "--out", folder / "logged"]
    yield "sweep, 100 OpenSCENARIO cases", ["sweep", folder / "cases.xosc", "--out", folder / "cases"]
    yield "grid of those", ["grid", folder / "cases"]
    for name in ("info", "plot", "timing", "check"):
        yield f"{name}, 1 h", [name, drive, *(["--rules", "none"] if name == "check" else [])]
    yield "plot, the dense run", ["plot", folder / "dense"]
    yield "timing with its report, the dense run", ["timing", folder / "dense", "--report", folder / "report.html"]
    yield "replay, 1 h", ["replay", drive, "--rate", "max"]
    for ending in ("jsonl", "csv", "mcap", "rrd"):
        yield f"export to .{ending}, 1 h", ["export", drive, folder / f"drive.{ending}"]
    yield "import of that .jsonl", ["import", folder / "drive.jsonl", "--out", folder / "imported"]
    yield "import of it, against the recording", ["import", folder / "drive.jsonl", "--against", drive]
    traffic = ["dense_motorway", "--duration", f"{3 * times}min"]
    unpaced = ["--policy", "default", "--to", "-", "--rate", "max", "--out", folder / "served"]
    yield "serve, 3 min in traffic", ["serve", *traffic, *unpaced]
    for ending in ("mcap", "rrd", "html"):
        yield (
            f"export of that scene to .{ending}",
            ["export", folder / "served", folder / f"scene.{ending}", "--actors"],
        )
    for policy in ("default", "cautious"):
        options = ["--episodes", 200 * times, "--policy", policy, "--out", folder / policy]
        yield f"sweep, 200 of crossing_pedestrian, {policy}", ["sweep", "crossing_pedestrian", *options]
    yield "compare those", ["compare", folder / "default", folder / "cautious"]
    yield "check one of them", ["check", folder / "default"]
    yield "grid of one of them", ["grid", folder / "default"]
    yield "shadow of one of them", ["shadow", folder / "default", "--policy", "relaxed", "--out", folder / "shadow"]
    few, many = ["--episodes", 50 * times], ["--episodes", 300 * times]
    yield "evaluate, 50 pairs", ["evaluate", "crossing_pedestrian", "--baseline", "default", *few]
    tuned = ["--vary", "policy.confident=0.5,0.9", "--hours", times, "--out", folder / "tuned"]
    yield "tune, 2 candidates of 50 episodes and 1 h", ["tune", "crossing_pedestrian", *few, *tuned]
    yield "search, 300 episodes in vain", ["search", "hands_off", "--failure", "crash", "--duration", "20s", *many]
    mapped = ["--map", "gap,decel", "--out", folder / "map.png"]
    yield "search --map, 300 episodes", ["search", "sudden_braking", *mapped, *many]
    yield "estimate, 300 episodes", ["estimate", "sudden_braking", "--set", "decel=3", *many]
    rows = ["--rows", 300 * times, "--out", folder / "rows"]
    yield "dataset build, 300 rows from it", ["dataset", "build", folder / "default", *rows]
    yield "dataset audit", ["dataset", "audit", folder / "rows"]
    yield "dataset score", ["dataset", "score", folder / "rows", folder / "rows" / "test.jsonl"]
    rows = ["--rows", 300 * times, "--out", folder / "simulated"]
    yield "dataset build, 300 rows from the library", ["dataset", "build", "library", *rows]
    quietly(
        [*SIM, "sweep", "crossing_pedestrian", "--episodes", 30 * times, "--policy", "none", "--out", folder / "none"]
    )
    like = ["--like", folder / "rows", "--out", folder / "more"]
    yield "dataset relabel, 30 episodes", ["dataset", "relabel", folder / "none", *like]
    cut = ["--signals", "truth.gap_m", "--label", "truth.accel_mps2 <= -3", "--ahead", "2s", "--out", folder / "cut"]
    yield "dataset windows, the sweep", ["dataset", "windows", folder / "default", *cut]


def growth(folder: Path) -> None:
    for (what, usual), (_, large) in zip(commands(folder / "1", 1), commands(folder / "10", 10), strict=True):
        print(f"{what:<48} {seconds(*usual):6.1f} s, and at ten times the size {seconds(*large):6.1f} s", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        light(Path(scratch))
        growth(Path(scratch))
