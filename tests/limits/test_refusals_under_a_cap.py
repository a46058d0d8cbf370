"""Input past a limit is refused by a process that has little memory and little time."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.slow

MEMORY_BYTES, CPU_S = 1_500_000_000, 45


def capped(folder, *arguments, stdin=None):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_S, CPU_S))

    threads = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    command = [sys.executable, "-m", "sim", *arguments]
    return subprocess.run(
        command, cwd=folder, env=os.environ | threads, stdin=stdin, preexec_fn=cap, capture_output=True, text=True
    )


def timeline(duration, *steps):
    return f"duration: {duration}\ntick: 10ms\ntimeline:\n" + "".join(f"  - {{{step}}}\n" for step in steps)


def doubling(form):
    return "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {form.replace('@', f'*a{n - 1}')}\n" for n in range(1, 28))


BEAT, GUST = "id: beat, every: 10ms, do: trailer.gust", "do: trailer.gust"
FLIP = "id: flip, when: get_lka_status.value == false, pin: get_lka_status, with: {value: true}, for: 15ms"
REFUSED = {
    "size": ("#" * 5_000_000, "limit of 1,000,000 bytes"),
    "nesting": ("[" * 900_000, "limit of 30 levels"),
    "aliases": (doubling("[@, @, @]"), "limit of 200,000 values"),
    "merge keys": (doubling("{<<: [@, @, @]}"), "limit of 200,000 values"),
    "aliased text": (f"a: &a {'x' * 500_000}\nb: [{'*a, ' * 10_000}]", "limit of 10,000,000 characters"),
    "duration": ("duration: 10001h", "limit of 10000h"),
    "digits": (f"duration: {'1' * 900_000}s", "expected a duration, got 900,001 characters"),
    "steps": (f"duration: 1s\ntimeline: [{'0, ' * 10_001}]", "10,001 entries, more than the limit of 10,000"),
    "condition": (timeline("1s", f"when: '{'(' * 5000}', {GUST}"), "limit of 4000 characters"),
    "many beats": (timeline("10h", *[f"every: 10ms, {GUST}"] * 500), "limit of 500,000 times in an hour"),
    "fan-out": (timeline("1min", BEAT, *[f"after: beat, {GUST}"] * 500), "limit of 500,000 times in an hour"),
    "long delay": (
        timeline("999h", BEAT, "id: b, after: beat, delay: 99h, " + GUST).replace("10ms,", "1s,"),
        "wait at once",
    ),
    "long for": (timeline("999h", "every: 10ms, do: driver.look, for: 999h"), "limit of 100,000 starts"),
    "circle": (timeline("1s", f"id: a, after: a, {GUST}"), "wait for each other"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_scenario_past_a_limit(tmp_path, case):
    text, message = REFUSED[case]
    (tmp_path / "drive.yaml").write_text(text)
    result = capped(tmp_path, "run", "drive.yaml")
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr[-500:]
    assert [path.name for path in tmp_path.iterdir()] == ["drive.yaml"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sweep", "hands_off", "--episodes", "1000000000", "--out", "rec"], "from 1 to 1,000,000"),
        (["evaluate", "--episodes", "100000"], "in all, and the limit is 100,000"),
        (["tune", "hands_off", "--vary", "policy.moving=1..9", "--episodes", "1000000"], "limit is 1,000,000"),
        (["run", "hands_off", "--policy", "rules.yaml"], "repeat at most every 100ms"),
    ],
)
def test_an_option_past_a_limit(tmp_path, arguments, message):
    rule = "{when: get_vehicle_speed.value > 0, call: {request_safe_mode: {enabled: false}}, repeat: 1ms}"
    (tmp_path / "rules.yaml").write_text(f"rules: {{often: {rule}}}")
    result = capped(tmp_path, *arguments)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr[-500:]


@pytest.mark.parametrize(
    ("follower", "message"),
    [(GUST, "limit of 500,000 times in an hour"), (f"delay: 99h, {GUST}", "limit of 100,000 starts")],
)
def test_a_flood_that_a_condition_sets_off_ends_the_episode(tmp_path, follower, message):
    (tmp_path / "drive.yaml").write_text(timeline("999h", FLIP, *[f"after: flip, {follower}"] * 300))
    result = capped(tmp_path, "run", "drive.yaml", "--no-plot", "--out", "rec")
    assert (result.returncode, message in result.stderr) == (1, True), result.stderr[-500:]
    assert "error 1" in capped(tmp_path, "info", "rec").stdout


DATASET, EXAMPLE = (Path(__file__).parents[2] / it for it in ("tests/dataset/format_2", "recordings/example"))
WINDOWS = ["windows", EXAMPLE, "--signals", "truth.gap_m", "--label", "truth.kss", "--out", "data"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["build", "hands_off", "--rows", "10000001", "--out", "data"], "from 1 to 10,000,000"),
        (["build", "hands_off", "--prompt", "dataset.json", "--out", "data"], "limit of 100,000 bytes"),
        (["audit", "."], "limit of 50,000,000 bytes"),
        (["score", DATASET, "dataset.json"], "limit of 10,000,000 characters"),
        ([*WINDOWS, "--length", "9999h", "--step", "1ms"], "limit of 100,000 steps"),
    ],
    ids=["rows", "template", "manifest", "line", "steps"],
)
def test_a_datasets_input_past_a_limit(tmp_path, arguments, message):
    with (tmp_path / "dataset.json").open("wb") as file:
        file.truncate(2 * MEMORY_BYTES)  # Sparse, so it takes no room.
    result = capped(tmp_path, "dataset", *arguments)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr[-500:]
    assert [path.name for path in tmp_path.iterdir()] == ["dataset.json"]
