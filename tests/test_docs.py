"""The README and the pages under docs/ are run as a reader would type them, each page in an empty folder."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import require

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\nSaved as `(.+?)`)?", re.DOTALL | re.MULTILINE)
# What needs a server, or serves until it is stopped, has tests of its own.
NEEDS_A_SERVER, SERVES = "://", "sim view"
SHOWN_FAILING = {
    ("evaluate.md", "sim evaluate lane_drift hands_off --policy quiet.yaml --baseline default --report quiet.html"),
    ("checks.md", "sim check late"),
    ("guide-replay.md", "sim import app.jsonl --against braking --only trigger_hud_warning"),
}


def scripts_of(page, folder):
    """The shell and Python that the page has, in order. A block that is `Saved as` a file is saved."""
    python = ""
    for language, code, saved_as in BLOCK.findall(page.read_text(encoding="utf-8")):
        if saved_as:
            (folder / saved_as).parent.mkdir(exist_ok=True)
            (folder / saved_as).write_text(code, encoding="utf-8")
        elif NEEDS_A_SERVER in code:
            continue
        elif language == "python":
            python += code
        elif language in ("sh", "console"):
            for command in re.findall(r"^(?:\$ )?(sim (?:.*\\\n)*.*|for .*\n(?: .*\n)+done)", code, re.MULTILINE):
                if not command.startswith(SERVES):
                    yield [
                        require(shutil.which("bash"), "bash is not installed"),
                        "-ec",
                        command.removesuffix(" --view"),
                    ]
    if python:
        yield [sys.executable, "-c", python]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [it for it in PAGES if re.search("```(sh|console|python)", it.read_text("utf-8"))], ids=lambda it: it.name
)
def test_the_commands_and_examples_run(page, tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for script in scripts_of(page, tmp_path):
        result = subprocess.run(script, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True)
        shows_a_failure = (page.name, script[-1]) in SHOWN_FAILING
        assert result.returncode == int(shows_a_failure), f"{script[-1]}\n{result.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], file


def test_the_readme_names_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_reference_is_that_of_today_s_models():
    maker = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["page"](), "run: python docs/make_reference.py"
