"""Each call of docs/python.md, warm and in one process, on a usual input and on one ten times as large.

`sim.view` is in bench_viewer, and the time of a `sim.ModelPolicy` is its model's.
"""

import json
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import sim
from benchmarks.harness import best_s
from benchmarks.inputs import DENSE, policy, write_inputs

HOURS, EPISODES = 1, 500
CRASH = Path(__file__).parents[1] / "validation" / "rare_crash.yaml"
QUICK_S = 0.2
"""A call that is quicker than this is timed again."""

Timed = Iterator[tuple[str, Callable[[], object]]]


def making(folder: Path, times: float) -> Timed:
    write_inputs(folder, times)
    (folder / "steps.json").write_text(json.dumps({"duration": "1s", "timeline": DENSE * round(30 * times)}))
    yield "validate, 90 steps", partial(sim.validate, folder / "steps.json")
    yield "validate, a trace of 2.4 h", partial(sim.validate, folder / "trace.json")

    def run(scenario: object, out: str, **options: object) -> Callable[[], object]:
        return partial(sim.run, scenario, out=folder / out, plot=False, overwrite=True, **options)

    commute = partial(run, "daily_commute", duration=f"{HOURS * times}h")
    yield f"run, a drive of {HOURS} h", commute("drive")
    yield "run, the same with the cautious policy", commute("drive-b", policy="cautious")
    yield "run, the same with a Python policy", commute("own", policy=policy)
    yield "run, the same at a 10 ms tick", commute("fine", settings={"tick": "10ms"})
    yield "run, 20 min at 6 steps a second", run(folder / "dense.json", "dense")
    yield "run, a trace of 2.4 h", run(folder / "trace.json", "traced")
    yield "signals, a table of 200 drives", partial(sim.signals, folder / "drives.csv")
    for what, file in (("those drives", "drives.json"), ("100 OpenSCENARIO cases", "cases.xosc")):
        yield f"sweep, {what}", partial(sim.sweep, folder / file, None, folder / "given", workers=1, overwrite=True)
    yield "grid of those", partial(sim.grid, folder / "given")
    sweep = partial(sim.sweep, "crossing_pedestrian", round(EPISODES * times), workers=1, overwrite=True)
    yield f"sweep, {EPISODES} episodes", partial(sweep, folder / "sweep")
    yield "sweep, the same with the cautious policy", partial(sweep, folder / "sweep-b", policy="cautious")


def reading(path: Path) -> Timed:
    """Each call opens the recording anew. One that takes an episode or an instant gets the last."""
    opened, out = sim.load(path), path.with_name(f"{path.name}-out")
    episode = opened.row_count("episodes") - 1
    end_ms = opened.episode(episode).duration_ms
    yield "load", partial(sim.load, path)
    members: dict[str, Callable[[sim.Recording], object]] = {
        "registry": lambda it: it.registry.columns,
        "episode": lambda it: it.episode(episode),
        "table, all of context": lambda it: it.table("context"),
        "table, the last 10 s": lambda it: it.table("context", episode=episode, from_ms=end_ms - 10_000),
        "frame, all of truth": lambda it: it.frame("truth"),
        "batches, one column": lambda it: deque(it.batches("truth", ["speed_kph"]), 0),
        "spans": lambda it: it.spans(),
        "state": lambda it: it.state(end_ms, episode),
        "observation": lambda it: it.observation(end_ms, episode),
        "observations, each second": lambda it: deque(it.observations(range(0, end_ms, 1000), episode), 0),
    }
    for what, member in members.items():
        yield f"Recording.{what}", lambda member=member: member(sim.load(path))
    yield "info", partial(sim.info, path)
    yield "plot", partial(sim.plot, path, episode=episode)
    yield "timing", lambda: sim.timing(path).to_dict()
    yield "compare", lambda: sim.compare(path, f"{path}-b").to_dict()
    yield "write_report", partial(sim.write_report, sim.timing(path), out / "report.html", overwrite=True)
    yield "check", partial(sim.check, path)
    yield "replay", lambda: deque(sim.replay(path, episode=episode, rate="max"), 0)
    yield "export", partial(sim.export, path, out / "log.jsonl", episode=episode, overwrite=True)
    yield "import_log", partial(sim.import_log, out / "log.jsonl", out / "imported", overwrite=True)
    yield "import_log, against it", partial(sim.import_log, out / "log.jsonl", against=path, episode=episode)


def streaming(folder: Path, times: float) -> Timed:
    """Through a file in place of a pipe, so that neither waits for the other."""
    stream, quiet = folder / "stream.jsonl", {"overwrite": True, "say": lambda _: None}

    def serve() -> None:
        with stream.open("w") as file, redirect_stdout(file):
            length = f"{round(180 * times)}s"
            sim.serve(
                "dense_motorway", "-", rate="max", duration=length, policy="default", out=folder / "live", **quiet
            )

    def record() -> None:
        with stream.open() as file, patch("sys.stdin", file):
            sim.record("-", folder / "recorded", **quiet)

    yield "serve, 3 min in traffic", serve
    yield "record, that stream", record


def studying(folder: Path, times: float) -> Timed:
    few, many = ({"episodes": round(count * times), "workers": 1} for count in (50, 1000))
    yield "grid: the sweep", partial(sim.grid, folder / "sweep")
    yield "shadow: the drive", partial(sim.shadow, folder / "drive", "relaxed", folder / "shadow", overwrite=True)
    yield "evaluate, 50 pairs", lambda: sim.evaluate("crossing_pedestrian", baseline="default", **few).to_dict()
    tune = partial(sim.tune, "crossing_pedestrian", {"policy.confident": [0.5, 0.9]}, hours=ceil(times))
    yield "tune, 2 candidates of 50 episodes and 1 h", partial(tune, **few)
    yield "search, 1,000 episodes in vain", partial(sim.search, "hands_off", failure="crash", duration="20s", **many)
    yield "failure_map, 1,000 episodes", partial(sim.failure_map, CRASH, "gap", "decel", **many)
    yield "estimate, 1,000 episodes", partial(sim.estimate, CRASH, **many)


def calls(folder: Path, times: float) -> Timed:
    yield from making(folder, times)
    yield from streaming(folder, times)
    for name in ("drive", "sweep"):
        yield from ((f"{what}: the {name}", call) for what, call in reading(folder / name))
    yield from studying(folder, times)
    rows = folder / "rows"
    build = partial(sim.dataset.build, folder / "sweep", rows, rows=round(300 * times), overwrite=True)
    yield "dataset.build, 300 rows from the sweep", build
    yield "dataset.audit", partial(sim.dataset.audit, rows)
    yield "dataset.score", partial(sim.dataset.score, rows, rows / "test.jsonl")
    practice = sim.sweep("crossing_pedestrian", round(30 * times), folder / "practice", workers=1, policy="none")
    relabel = partial(sim.dataset.relabel, like=rows, overwrite=True)
    yield "dataset.relabel, 30 episodes", partial(relabel, practice, folder / "more")
    cut = partial(
        sim.dataset.windows, signals="truth.gap_m", label="truth.accel_mps2 <= -3", ahead="2s", overwrite=True
    )
    for name in ("drive", "sweep"):
        yield f"dataset.windows, the {name}", partial(cut, folder / name, folder / "windows")


def of_one_size(folder: Path) -> Timed:
    yield "coverage", partial(sim.coverage, folder / "coverage", overwrite=True)
    yield "scenarios", sim.scenarios
    yield "json_schema", partial(sim.json_schema, "scenario")
    yield "load_registry, from a folder", partial(sim.load_registry, Path(__file__).parents[1] / "ToolSchema")
    yield "load_policy", sim.load_policy
    check = sim.load_registry().tool("trigger_hud_warning").check
    yield "Tool.check, 1,000 times", lambda: [check({"message": "Brake", "level": "danger"}) for _ in range(1000)]


def milliseconds(call: Callable[[], object]) -> float:
    taken_s = best_s(call, tries=1)
    return 1000 * (taken_s if taken_s > QUICK_S else min(taken_s, best_s(call, tries=2)))


def main(folder: Path) -> None:
    for _, call in calls(folder / "warm-up", 0.1):
        call()
    for what, call in of_one_size(folder):
        print(f"{what:<56} {milliseconds(call):9,.1f} ms", flush=True)
    for (what, usual), (_, large) in zip(calls(folder / "1", 1), calls(folder / "10", 10), strict=True):
        usual_ms, large_ms = milliseconds(usual), milliseconds(large)
        print(f"{what:<56} {usual_ms:9,.1f} ms, and at ten times the size {large_ms:9,.1f} ms", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
