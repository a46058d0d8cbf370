"""The product as a user gets it: from a wheel or a git URL, in a clean environment, away from the checkout."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import require

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "recordings" / "example"


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", "--no-python-downloads", *arguments], check=True)


def command_in(env):
    """Runs the `sim` of an environment, in the folder above that."""
    command = env / ("Scripts" if os.name == "nt" else "bin") / "sim"
    options = {"cwd": env.parent, "env": os.environ | {"PYTHONPATH": ""}, "input": "", "timeout": 300}
    return lambda *arguments: subprocess.run([command, *map(str, arguments)], capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", ROOT, "--out-dir", folder)  # It builds the wheel from the source distribution, so both are tried.
    return next(folder.glob("*.whl")).as_uri()


@pytest.fixture(params=["3.11", "3.13"])
def install(request, tmp_path):
    python = shutil.which(f"python{request.param}")
    works = python and subprocess.run([python, "--version"], capture_output=True).returncode == 0
    require(works, f"Python {request.param} is not on the PATH")

    def install(requirement):
        uv("venv", "--python", python, tmp_path / "env")
        uv("pip", "install", "--python", tmp_path / "env", requirement)
        return command_in(tmp_path / "env")

    return install


def closed_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def use_of(extra, folder=None):
    """A command that needs the extra, with the exit status and the words that show that it got past importing it."""
    if extra in LOG_EXTRAS:
        (log := folder / LOG_EXTRAS[extra]).write_text("no log")
        return ["signals", log], 2, "DBC" if extra == "can" else "cut off"
    nowhere = f"127.0.0.1:{closed_port()}"
    sweep = ["sweep", "sudden_braking", "--episodes", 1, "--out", "swept"]
    tiny = ["--candidates", 1, "--episodes", 2, "--hours", 1, "--workers", 1]
    return {
        "mcap": (["export", EXAMPLE, "example.mcap"], 0, "example.mcap"),
        "rerun": (["export", EXAMPLE, "example.rrd"], 0, "example.rrd"),
        "mcp": (["mcp", "sudden_braking"], 0, ""),
        "mqtt": (["replay", EXAMPLE, "--to", f"mqtt://{nowhere}/car"], None, nowhere),
        "model": (["run", "sudden_braking", "--policy", f"http://{nowhere}/v1", "--model", "any"], None, nowhere),
        "tokenizer": (["dataset", "audit", ROOT / "tests/dataset/format_1", "--tokenizer", "a.json"], 2, "cannot load"),
        "cluster": ([*sweep, "--scheduler", f"tcp://{nowhere}"], None, nowhere),
        "tune": (["tune", "sudden_braking", "--vary", "policy.confident=0.4..0.9", *tiny], 0, "Optuna"),
    }[extra]


EXTRAS = ["mcap", "rerun", "mcp", "mqtt", "model", "cluster", "tokenizer", "tune"]
LOG_EXTRAS = {"can": "log.blf", "excel": "log.xlsx", "gpx": "log.gpx", "mdf": "log.mf4"}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_main_job_runs_with_no_extra(install, wheel, source, tmp_path):
    require(source == "wheel" or (ROOT / ".git").exists(), "this is not a git clone")
    sim = install(f"das-sim @ {wheel if source == 'wheel' else f'git+{ROOT.as_uri()}'}")

    run = sim("run", "drowsy_night_drive", "--out", "night")
    assert (run.returncode, "Compiling the simulation kernel" in run.stderr) == (0, True), run.stderr
    assert (tmp_path / "night" / "timeline.png").stat().st_size > 10_000
    assert len(json.loads(sim("list", "--json").stdout)) == len(list((ROOT / "scenarios").glob("*.yaml")))
    assert len(json.loads(sim("tools", "--json").stdout)) == 50
    assert sim("check", "night").returncode == 0
    assert sim("export", EXAMPLE, "example.html").returncode == 0
    assert "<svg" in (tmp_path / "example.html").read_text(encoding="utf-8")
    for extra in (*EXTRAS, *LOG_EXTRAS):
        refused = sim(*use_of(extra, tmp_path)[0])
        assert (refused.returncode, f'pip install ".[{extra}]"' in refused.stderr) == (2, True), refused.stderr


@pytest.mark.parametrize("extra", EXTRAS)
def test_each_extra_is_enough_alone(install, wheel, extra):
    assert_works(install(f"das-sim[{extra}] @ {wheel}"), extra)


def assert_works(sim, extra, folder=None):
    arguments, status, words = use_of(extra, folder)
    result = sim(*arguments)
    assert result.returncode == status if status is not None else result.returncode in (1, 2), result.stderr
    assert words in result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    assert "pip install" not in result.stderr


MAIN_COMMANDS = [
    "list",
    "tools --json",
    "run sudden_braking --out run",
    "info run",
    "plot run --out run.svg",
    "sweep sudden_braking --episodes 40 --workers 2 --out a",
    "sweep sudden_braking --episodes 40 --workers 1 --policy cautious --out b",
    "timing a --report timing.html --plots plots",
    "compare a b --report compared.html",
    "check run --junit check.xml",
    "replay run --rate max --until 1s",
    *(f"export run run.{ending}" for ending in ("jsonl", "csv", "mcap", "rrd", "html")),
    *(f"import run.{ending} --out from-{ending}" for ending in ("jsonl", "csv", "mcap")),
    *(f"dataset build a hands_off --rows 60 --format {it} --out {it}" for it in ("openai", "parquet")),
    "dataset audit parquet",
]


def test_the_main_commands_run_at_the_lowest_versions_that_are_declared(wheel, tmp_path):
    env = tmp_path / "env"
    uv("venv", "--python", require(shutil.which("python3.11"), "Python 3.11 is not on the PATH"), env)
    # From pyproject.toml, since the wheel's requirements would not count as direct.
    uv(
        "pip",
        "install",
        "--python",
        env,
        "--resolution",
        "lowest-direct",
        "-r",
        ROOT / "pyproject.toml",
        "--extra",
        "all",
    )
    uv("pip", "install", "--python", env, "--no-deps", f"das-sim @ {wheel}")
    sim = command_in(env)
    for command in MAIN_COMMANDS:
        result = sim(*command.split())
        assert (result.returncode, "Traceback" in result.stderr) == (0, False), (command, result.stderr)
    for extra in (*EXTRAS, *LOG_EXTRAS):
        assert_works(sim, extra, tmp_path)
