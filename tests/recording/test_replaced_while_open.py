"""An open recording or dataset gives what it was opened on, or an error that says so. Never a mix."""

import json

import pytest

import sim
from sim.dataset.storage import Dataset
from sim.recording.format import TABLES

REPLACED = "replaced.* after it was opened"


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("counted", [False, True])
def test_no_table_of_the_new_recording_is_read_under_the_old_manifest(simulate, table, counted):
    old = simulate("sudden_braking")
    if counted:
        old.row_count(table)
    simulate("sudden_braking", seed=1, out=old.path, overwrite=True)
    with pytest.raises(sim.InputError, match=REPLACED):
        old.table(table)


def test_an_overwrite_in_mid_read(simulate):
    old = simulate("daily_commute", duration="2h")
    batches = old.batches("truth", ["t_ms"])
    next(batches)
    simulate("daily_commute", duration="2h", seed=1, out=old.path, overwrite=True)
    with pytest.raises(sim.InputError, match=REPLACED):
        next(batches)


def test_an_overwrite_just_after_the_manifest_was_read(simulate, monkeypatch):
    path, loads = simulate("sudden_braking").path, json.loads

    def overwrite_then_parse(text):
        monkeypatch.undo()
        simulate("hands_off", out=path, overwrite=True)
        return loads(text)

    monkeypatch.setattr(json, "loads", overwrite_then_parse)
    recording = sim.load(path)
    assert recording.manifest["scenarios"][0]["name"] == recording.episode().scenario == "hands_off"


def test_a_recording_that_is_still_being_written_stays_as_it_was_opened(simulate, tmp_path):
    opened = []

    def open_once_there_is_a_part(*_):
        if not opened and (recording := sim.load(tmp_path / "rec")).manifest["parts"]:
            opened.append(recording)

    whole = simulate("daily_commute", duration="12h", out=tmp_path / "rec", progress=open_once_there_is_a_part)
    (early,) = opened
    assert (early.episode().outcome, whole.complete) == ("incomplete", True)
    assert early.episode().duration_ms <= early.table("truth", ["t_ms"])["t_ms"][-1].as_py() < 12 * 3_600_000


@pytest.mark.parametrize("format_", ["openai", "parquet"])
def test_a_dataset_is_read_to_the_end_of_its_split_and_then_refuses(tmp_path, format_):
    sim.dataset.build("hands_off", tmp_path, rows=30, format=format_)
    stored = Dataset(tmp_path)
    before, reading = list(stored.by_id("train", repr)), stored.by_id("train", repr)
    first = next(reading)
    sim.dataset.build("hands_off", tmp_path, rows=30, seed=1, overwrite=True)
    assert [first, *reading] == before
    with pytest.raises(sim.InputError, match=REPLACED):
        next(stored.by_id("test", repr))
