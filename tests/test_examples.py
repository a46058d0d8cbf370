"""The examples run, at their smallest. PyTorch is no dependency of das-sim, and CI installs it."""

import runpy
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.conftest import require

EXAMPLES = Path(__file__).parents[1] / "examples"

pytestmark = pytest.mark.slow


def test_simulated_jams_teach_hard_braking_nearly_as_well_as_real_ones(reference_data):
    compare = runpy.run_path(str(EXAMPLES / "hard_braking.py"))["compare"]
    by_real, by_simulated, untrained = compare(reference_data / "ngsim/following.csv").values()
    assert by_simulated >= by_real - 0.05
    assert by_simulated > untrained


def test_the_transformer_is_trained_and_evaluated_four_ways(tmp_path):
    require(find_spec("torch"), "PyTorch is not installed")
    smallest = ["--rows", "300", "--epochs", "1", "--episodes", "1", "--longest", "15s"]
    ran = subprocess.run(
        [sys.executable, EXAMPLES / "train_and_drive.py", tmp_path, *smallest], capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.count("of the rules'") == len(list(tmp_path.glob("*.html"))) == 4
