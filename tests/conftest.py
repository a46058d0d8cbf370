import getpass
import os
import shutil
import socket
import subprocess
import time
from itertools import count
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import sim
from sim.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

PATIENCE_S = 180
"""For a wait that only a hang should end. A busy machine, or a first compile, may hold a test up for long."""


def require(found, reason):
    """Skip on a user's machine when something outside the project is missing. In CI that is a failure."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return found


@pytest.fixture(scope="session")
def reference_data():
    return Path(require(os.environ.get("SIM_REFERENCE_DATA"), "SIM_REFERENCE_DATA does not name the reference data"))


@pytest.fixture(scope="session")
def coverage(tmp_path_factory):
    return sim.coverage(tmp_path_factory.mktemp("coverage") / "recording")


@pytest.fixture
def simulate(tmp_path):
    """Runs a library scenario, or one given as YAML text, with no picture. Options are those of `sim.run`."""
    numbers = count()

    def run(scenario, **options):
        number = next(numbers)
        if isinstance(scenario, str) and ":" in scenario:
            path = tmp_path / f"scenario-{number}" / "scenario.yaml"
            path.parent.mkdir()
            path.write_text(dedent(scenario), encoding="utf-8")
            scenario = path
        return sim.run(scenario, **{"out": tmp_path / f"recording-{number}", "plot": False, **options})

    return run


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `sim ARGUMENTS` in this process, in an empty folder. Gives its `status`, `out` and `err`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["sim", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=exit_.value.code or 0, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def node_modules():
    """The npm packages of tests/package.json."""
    folder = Path(__file__).with_name("node_modules")
    require(folder.is_dir(), "the tests' npm packages are missing: npm install --prefix tests")
    return folder


def program(name):
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    return require(shutil.which(name, path=path), f"{name} is not installed")


@pytest.fixture
def mosquitto(tmp_path):
    """Starts a broker on a free port of 127.0.0.1, with some more lines of configuration."""
    processes = []

    def start(*lines):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        common = [f"listener {port} 127.0.0.1", f"user {getpass.getuser()}", "max_queued_messages 0"]
        (config := tmp_path / "mosquitto.conf").write_text("\n".join([*common, *lines, ""]))
        processes.append(process := subprocess.Popen([program("mosquitto"), "-c", config], stderr=subprocess.DEVNULL))
        while process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return SimpleNamespace(port=port, url=f"mqtt://127.0.0.1:{port}/lab/car", process=process)
            time.sleep(0.01)
        pytest.fail("the broker did not start")

    yield start
    for process in processes:
        process.kill()
        process.wait()
