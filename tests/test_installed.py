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
        command = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin") / "sim"
        return lambda *arguments: subprocess.run(
            [command, *map(str, arguments)], cwd=tmp_path, input="", capture_output=True, text=True, timeout=300
        )

    return install


def closed_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def use_of(extra):
    """A command that needs the extra, with the exit status and the words that show that it got past importing it."""
    nowhere = f"127.0.0.1:{closed_port()}"
    sweep = ["sweep", "sudden_braking", "--episodes", 1, "--out", "swept"]
    return {
        "mcap": (["export", EXAMPLE, "example.mcap"], 0, "example.mcap"),
        "rerun": (["export", EXAMPLE, "example.rrd"], 0, "example.rrd"),
        "mcp": (["mcp", "sudden_braking"], 0, ""),
        "mqtt": (["replay", EXAMPLE, "--to", f"mqtt://{nowhere}/car"], None, nowhere),
        "model": (["run", "sudden_braking", "--policy", f"http://{nowhere}/v1", "--model", "any"], None, nowhere),
        "cluster": ([*sweep, "--scheduler", f"tcp://{nowhere}"], None, nowhere),
    }[extra]


EXTRAS = ["mcap", "rerun", "mcp", "mqtt", "model", "cluster"]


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
    for extra in EXTRAS:
        refused = sim(*use_of(extra)[0])
        assert (refused.returncode, f'pip install ".[{extra}]"' in refused.stderr) == (2, True), refused.stderr


@pytest.mark.parametrize("extra", EXTRAS)
def test_each_extra_is_enough_alone(install, wheel, extra):
    arguments, status, words = use_of(extra)
    result = install(f"das-sim[{extra}] @ {wheel}")(*arguments)
    assert result.returncode == status if status is not None else result.returncode in (1, 2), result.stderr
    assert words in result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    assert "pip install" not in result.stderr
