"""recordings/ has a recording of each released format. None is ever written again: every later version must open it."""

import json
from pathlib import Path

import pytest

import sim

RECORDINGS = Path(__file__).parents[2] / "recordings"
EXAMPLES = {"format_1": RECORDINGS / "example", "format_2": RECORDINGS / "example_format_2"}
TWINS = [twin for name in EXAMPLES for twin in sorted(Path(__file__).with_name(name).glob("*.jsonl"))]


@pytest.mark.parametrize("twin", TWINS, ids=lambda twin: f"{twin.parent.name}-{twin.stem}")
def test_each_table_reads_as_its_twin(twin):
    names, *rows = map(json.loads, twin.read_text(encoding="utf-8").splitlines())
    table = sim.load(EXAMPLES[twin.parent.name]).table(twin.stem)
    assert rows
    assert table.to_pylist() == [dict(zip(names, row, strict=True)) for row in rows]


@pytest.mark.parametrize("example", EXAMPLES.values(), ids=EXAMPLES)
def test_every_command_that_reads_a_recording_takes_it(command, example):
    for name, *options in [
        ("info",),
        ("plot", "--out", "example.png"),
        ("timing",),
        ("check", "--rules", "none"),
        ("replay", "--rate", "max"),
        ("export", "example.csv"),
        ("export", "example.html"),
    ]:
        result = command(name, example, *options)
        assert result.status == 0, result.err
    assert sim.load(example).observation(2000).actions["trigger_hud_warning"]["in_effect"]
