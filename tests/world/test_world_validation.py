import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from matplotlib.image import imread

from validation.quadris import lead_motion

ROOT = Path(__file__).parents[2]


def validation(*arguments):
    command = [sys.executable, "-m", "validation", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


def test_an_incident_is_worked_back_from_its_last_speed():
    motion = lead_motion(SimpleNamespace(a_2=1, tau_2=2, a_1=-4, tau_1=2, v_c=3, tau_s=1))
    assert motion.to_numpy().tolist() == [[0, 9], [2, 11], [4, 3], [5, 3]]


@pytest.mark.slow
def test_missing_data_is_named(tmp_path):
    result = validation("--data", tmp_path)
    assert result.returncode == 2
    assert "kss_sessions.csv is missing" in result.stderr


@pytest.mark.slow
def test_the_command_rewrites_the_page_with_the_verdicts_that_it_has(reference_data, tmp_path):
    page = Path(shutil.copy(ROOT / "docs" / "validation.md", tmp_path))
    kept = page.read_text(encoding="utf-8")
    page.write_text(kept.replace("| met |", "| stale |"), encoding="utf-8")
    result = validation("--data", reference_data, "--docs", tmp_path, "--hours", 2)
    assert result.returncode == 0, result.stderr

    def rows(text):
        """But for the counts in traffic, which need their full hours."""
        lines = (line for line in text.splitlines() if " in all)" not in line)
        return {cells[1]: cells for line in lines if len(cells := line.split("|")) == 9}

    assert {what: cells[5] for what, cells in rows(result.stdout).items()} == {
        what: cells[5] for what, cells in rows(kept).items()
    }
    assert all(table in page.read_text(encoding="utf-8") for table in result.stdout.strip().split("\n\n"))
    none, default = (float(it.split("|")[3].strip(" %")) for it in result.stdout.splitlines() if "All (107)" in it)
    assert default < none
    assert [imread(path).ndim for path in (tmp_path / "images").iterdir()] == [3, 3, 3]
