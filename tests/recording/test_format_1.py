"""recordings/example is a recording of format 1, and is never written again: every later version must open it."""

import json
from pathlib import Path

import pytest

import sim

EXAMPLE = Path(__file__).parents[2] / "recordings" / "example"
TWIN = Path(__file__).with_name("format_1")


@pytest.mark.parametrize("table", ["context", "truth", "hazards", "actions", "animations", "events", "episodes"])
def test_each_table_reads_as_its_twin(table):
    names, *rows = map(json.loads, (TWIN / f"{table}.jsonl").read_text(encoding="utf-8").splitlines())
    assert sim.load(EXAMPLE).table(table).to_pylist() == [dict(zip(names, row, strict=True)) for row in rows]


def test_every_command_that_reads_a_recording_takes_it(command):
    for name, *options in [
        ("info",),
        ("plot", "--out", "example.png"),
        ("timing",),
        ("check", "--rules", "none"),
        ("replay", "--rate", "max"),
        ("export", "example.csv"),
        ("export", "example.html"),
    ]:
        result = command(name, EXAMPLE, *options)
        assert result.status == 0, result.err
    assert sim.load(EXAMPLE).observation(2000).actions["trigger_hud_warning"]["in_effect"]
