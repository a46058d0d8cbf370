"""A real file system that fills up or is read-only: a small one in memory, which only these tests' processes see."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sim
from tests.conftest import require
from tests.recording.test_faults import assert_whole_up_to_its_last_part, listing
from tests.sweeps.sweep_tables import assert_same

pytestmark = pytest.mark.slow

WRITERS = {
    "run": "run daily_commute --duration 1h --no-plot --out OUT",
    "sweep": "sweep sudden_braking --episodes 20 --workers 1 --out OUT",
    "import": "import LOG --out OUT",
    "dataset": "dataset build sudden_braking --rows 100 --out OUT",
    "plot": "plot REC --out OUT.png",
    "report": "timing REC --report OUT.html",
    **{ending: f"export REC OUT.{ending}" for ending in ("jsonl", "csv", "mcap", "rrd", "html")},
}


class Disk:
    def __init__(self, holder, path):
        self._inside = ["nsenter", "--target", str(holder.pid), "--user", "--mount", "--preserve-credentials"]
        self.path, self.seen = path, Path(f"/proc/{holder.pid}/root{path}")

    def remount(self, options):
        subprocess.run(
            [*self._inside, "mount", "-o", f"remount,{options}", "-t", "tmpfs", "none", self.path], check=True
        )

    def leave_free(self, kilobytes):
        self.remount(f"size={shutil.disk_usage(self.seen).used // 1024 + kilobytes}k")

    def sim(self, *words):
        command = [*self._inside, sys.executable, "-m", "sim", *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.fixture
def disk(tmp_path):
    require(shutil.which("unshare") and shutil.which("nsenter"), "needs Linux's unshare and nsenter")
    (path := tmp_path / "disk").mkdir()
    hold = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && echo && cat', path]
    with subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        require(holder.stdout.readline(), "may not mount a file system of its own")
        yield Disk(holder, path)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    sim.export(sim.run("daily_commute", duration="20min", out=folder / "rec", plot=False), folder / "log.jsonl")
    return {"REC": folder / "rec", "LOG": folder / "log.jsonl"}


def assert_says(result, status, cause):
    assert (result.returncode, cause in result.stderr, "Traceback" in result.stderr) == (status, True, False), result


@pytest.mark.parametrize("writer", WRITERS)
def test_what_was_to_be_replaced_outlives_a_disk_that_is_full_or_read_only(disk, inputs, writer):
    words = [inputs.get(it) or it.replace("OUT", str(disk.path / "out")) for it in WRITERS[writer].split()]
    assert disk.sim(*words).returncode == 0
    before = listing(disk.seen)
    disk.leave_free(8)
    assert_says(disk.sim(*words, "--overwrite"), 1, "No space left on device")
    assert listing(disk.seen) == before
    disk.remount("ro")
    assert_says(disk.sim(*words, "--overwrite"), 2, "Read-only file system")


def test_a_run_keeps_what_it_had_committed(disk, tmp_path):
    run = ("run", "daily_commute", "--duration", "30h", "--no-plot", "--out", disk.path / "rec")
    disk.leave_free(55_000)
    assert_says(disk.sim(*run), 1, "No space left on device")
    kept = shutil.copytree(disk.seen / "rec", tmp_path / "kept")
    assert_whole_up_to_its_last_part(kept, sim.run("daily_commute", duration="30h", out=tmp_path / "all", plot=False))


def test_a_sweep_goes_on_when_there_is_room_again(disk, tmp_path):
    sweep = ("sweep", "sudden_braking", "--episodes", 400, "--workers", 2, "--resume", "--out", disk.path / "rec")
    for _ in range(2):
        disk.leave_free(4500)
        assert_says(disk.sim(*sweep), 1, "No space left on device")
        assert not sim.load(disk.seen / "rec").complete
    disk.leave_free(100_000)
    assert disk.sim(*sweep).returncode == 0
    assert_same(disk.seen / "rec", sim.sweep("sudden_braking", 400, tmp_path / "all", workers=1).path)
