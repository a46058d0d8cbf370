"""Runs in several threads of a process that has not yet loaded the kernel."""

import subprocess
import sys

import pytest

SCRIPT = """
import gc
from concurrent.futures import ThreadPoolExecutor
import matplotlib, sim
from sim.drive import run
matplotlib.rcParams["font.size"] = 22
before = gc.get_threshold()
with ThreadPoolExecutor(4) as pool:
    recordings = list(pool.map(run, ["hands_off"] * 4))
assert (matplotlib.rcParams["font.size"], gc.get_threshold()) == (22, before)
assert all(it.table("context") == recordings[0].table("context") for it in recordings)
"""


@pytest.mark.slow
def test_each_gets_a_folder_and_the_callers_settings_stay(tmp_path, simulate):
    simulate("hands_off")  # so that the kernel is in the cache
    result = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, "Compiling" in result.stderr) == (0, False), result.stderr
    assert len(list(tmp_path.glob("recordings/hands_off*/timeline.png"))) == 4
