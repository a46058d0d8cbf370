import json
import os
import shutil

import pytest

import sim.dataset

os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")

SCENARIOS = ["multiple_risks", "pedestrian_runs_out", "unresponsive_driver", "hands_off"]


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A small dataset in a format, with both languages and both kinds of turns. Do not change it."""
    root = tmp_path_factory.mktemp("datasets")

    def of(layout="openai"):
        if not (root / layout).exists():
            sim.dataset.build(SCENARIOS, root / layout, rows=150, format=layout, language="both", turns="both")
        return root / layout

    return of


@pytest.fixture
def copy(built, tmp_path):
    return shutil.copytree(built(), tmp_path / "copy")


@pytest.fixture(scope="session")
def rows_in():
    def read(folder, *splits):
        texts = [(folder / f"{it}.jsonl").read_text("utf-8") for it in splits or ("train", "validation", "test")]
        return [json.loads(line) for text in texts for line in text.splitlines()]

    return read


@pytest.fixture(scope="session")
def label_of():
    def label(row):
        calls = [call["function"] for call in row["messages"][-1].get("tool_calls", [])]
        return [(call["name"], json.loads(call["arguments"])) for call in calls]

    return label
