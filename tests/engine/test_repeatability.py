import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sim
from sim.engine import Episode, Recorder, make_plan
from sim.recording.folder import claim
from sim.recording.format import TABLES
from sim.recording.writer import Writer

BUSY = {
    "duration": "90s",
    "sensors": {"preset": "poor", "all": {"false_alarms_per_h": 60}},
    "parameters": {"weight": {"uniform": [20, 90]}},
    "setup": {
        "lead": {},
        "cabin": {"passengers": {"rear_right": "$weight"}},
        "signals": {"every_m": 500},
        "driver": {"kss": 8.5, "glance_every": "5s"},
    },
    "timeline": [
        {"every": {"exponential": "9s"}, "do": "lead.brake", "with": {"decel_mps2": {"uniform": [1, 7]}}, "for": "2s"},
        {"every": {"exponential": "7s"}, "do": "road.hazard"},
        {"every": "20s", "do": "seat.enter", "with": {"seat": "rear_left"}, "for": "8s"},
        {"every": {"exponential": "4s"}, "do": "traffic.overtake"},
        {"at": "5s", "do": "sensor.stick", "with": {"tool": "get_recent_warning_history"}, "for": "30s"},
        {"when": "truth.gaze == down for 450ms", "call": "trigger_steering_vibration", "with": {"level": "low"}},
    ],
}


def tables_of(path):
    return {table: pq.read_table(path / table) for table in TABLES}


def record(path, seed, block_rows, part_rows, stride_ms):
    plan = make_plan([BUSY], seed=seed)
    with claim(path, plan.manifest()) as folder:
        writer = Writer(folder, list(plan.registry.columns.values()), plan.models.truth, part_rows)
        recorder = Recorder(plan, writer, block_rows)
        for episode in (Episode(plan, plan.scenarios[0], recorder, number, number) for number in range(2)):
            for t_ms in range(0, 90_000, stride_ms):
                episode.run_until(t_ms)
            episode.run()
        recorder.flush()
        writer.close()
    return tables_of(path)


@settings(max_examples=8)
@given(st.integers(0, 2**40), st.integers(40, 901), st.integers(400, 2000), st.integers(33, 5000))
def test_cutting_a_run_into_other_blocks_parts_and_strides_changes_nothing(
    tmp_path_factory, seed, block_rows, part_rows, stride_ms
):
    folder = tmp_path_factory.mktemp("blocks")
    whole = record(folder / "whole", seed, 32_768, 10**9, 90_000)
    with patch("sim.engine.recorder.CROWDED_POOL", 0):  # so that each block forgets the lists that it no longer needs
        assert record(folder / "cut", seed, block_rows, part_rows, stride_ms) == whole

    for episode in range(2):
        rows = [row for table in ("actions", "animations", "events") for row in whole[table].to_pylist()]
        rows = sorted((row for row in rows if row["episode"] == episode), key=lambda row: row["seq"])
        assert [row["seq"] for row in rows] == list(range(len(rows)))
        assert [row["t_ms"] for row in rows] == sorted(row["t_ms"] for row in rows)
        running = set()
        for row in (row for row in rows if "event" in row):
            assert (row["tool"] in running) == (row["event"] != "start")
            (running.discard if row["event"] == "stop" else running.add)(row["tool"])
        assert not running


def test_the_same_seed_gives_the_same_tables_from_the_command_and_from_python(simulate, tmp_path):
    arguments = ["run", "daily_commute", "--duration", "10min", "--seed", "7", "--no-plot", "--out", tmp_path / "shell"]
    subprocess.run([sys.executable, "-m", "sim", *arguments], check=True, capture_output=True)
    assert tables_of(simulate("daily_commute", duration="10min", seed=7).path) == tables_of(tmp_path / "shell")
    other = tables_of(simulate("daily_commute", duration="10min", seed=8).path)
    assert other["events"] != tables_of(tmp_path / "shell")["events"]


def test_a_longer_run_begins_as_the_shorter_one(simulate):
    short, long = (simulate("daily_commute", duration=duration) for duration in ("5min", "1h"))
    assert long.table("context", until_ms=300_000) == short.table("context")


@pytest.mark.parametrize("policy", ["default", lambda _: [sim.Call("trigger_steering_vibration", {"level": "high"})]])
def test_arrivals_and_noise_do_not_depend_on_the_policy(simulate, policy):
    def unsteered(recording):
        events = recording.table("events").to_pylist()
        steps = [(row["t_ms"], row["detail"]) for row in events if row["name"] == "step"]
        return steps, recording.table("context", ["get_trailer_sway_status.confidence"])

    one, other = (simulate("daily_commute", duration="20min", policy=it) for it in ("none", policy))
    assert unsteered(one) == unsteered(other)


def test_a_replicate_from_a_pandas_frame_is_that_replicate(simulate):
    own, numpys = (simulate("sudden_braking", replicate=it) for it in (3, np.int64(3)))
    assert (numpys.episode(), numpys.draws()) == (own.episode(), own.draws())


@pytest.mark.parametrize("replicate", [1.5, -1, "1", 2**63])
def test_any_other_replicate_is_refused(replicate):
    with pytest.raises(sim.InputError, match="replicate: expected a whole number from 0"):
        sim.Drive("sudden_braking", replicate=replicate)
