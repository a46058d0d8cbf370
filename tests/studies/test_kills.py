"""Each long command, killed at a random moment of its work. What is asserted holds at any moment."""

import os
import random
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

import sim
from tests.sweeps.test_sweep_processes import has_ended, wait_until, workers_of

pytestmark = pytest.mark.slow

# Each with what makes it short, and what makes it far too long to end before the kill.
COMMANDS = {
    "evaluate": ("evaluate sudden_braking --junit out/results.xml", "--episodes 1", "--episodes 30000"),
    "tune": ("tune sudden_braking --vary policy.moving=[5] --hours 1 --out out", "--episodes 2", "--episodes 30000"),
    "map": ("search sudden_braking --map gap,decel --out out/map.png", "--episodes 10", "--episodes 30000"),
    "shadow": ("shadow source --out out", "--policy none", "--policy stuck:policy"),
}


def contents():
    files = (it for it in Path("out").rglob("*") if it.is_file())
    return {it: it.read_bytes() for it in files if not any(part.startswith(".") for part in it.parts)}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_kill_leaves_the_earlier_output_and_no_worker(command, name):
    """SIM_KILLS sets how many kills there are."""
    words, short, long = (it.split() for it in COMMANDS[name])
    sim.sweep("sudden_braking", 9, "source", duration="1s", workers=1)
    Path("stuck.py").write_text("import time\ndef policy(seen): time.sleep(600)")
    assert command(*words, *short, "--workers", 1).status == 0
    earlier, moments = contents(), random.Random(name)
    for _ in range(int(os.environ.get("SIM_KILLS", 1))):
        again = [sys.executable, "-m", "sim", *words, *long, "--workers", "2", "--overwrite"]
        with psutil.Popen(again, stdout=subprocess.DEVNULL) as process:
            try:
                wait_until(partial(workers_of, process))
                time.sleep(moments.uniform(0, 1.5))
                (worker,) = workers_of(process)
            finally:
                process.kill()
        wait_until(partial(has_ended, worker))
        assert contents() == earlier != {}
    assert command(*words, *short, "--workers", 1, "--overwrite").status == 0
    assert not list(Path("out").rglob(".*"))
