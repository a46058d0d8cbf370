import json
import tracemalloc

import duckdb
import numpy as np
import pytest

import sim
import sim.dataset

SPLITS = ("train", "validation", "test")
SIGNALS = ["get_vehicle_speed.value", "truth.gap_m", "get_forward_collision_risk.level"]
BRAKES = "truth.accel_mps2 <= -3"


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    out = tmp_path_factory.mktemp("swept") / "rec"
    sim.sweep(["sudden_braking"], episodes=10, workers=1, out=out)
    return sim.load(out)


def arrays(folder, *splits):
    return [np.concatenate([np.load(folder / f"{it}.{name}.npy") for it in splits]) for name in ("x", "y", "origin")]


def query(recording, sql):
    for table in ("truth", "context", "hazards"):
        sql = sql.replace(f"<{table}>", f"'{recording.path}/{table}/*.parquet'")
    return duckdb.sql(sql).fetchall()


@pytest.mark.parametrize("block_values", [50, 2**20])
def test_windows_and_labels_are_what_sql_finds_in_the_recording(swept, tmp_path, monkeypatch, block_values):
    monkeypatch.setattr("sim.dataset.time_series.BLOCK_VALUES", block_values * 20)
    sim.dataset.windows(swept, tmp_path / "w", signals=SIGNALS, label=BRAKES, ahead="2s", stride="700ms")
    expected = query(
        swept,
        """select episode, t_ms, speeds, brakes from (
             select episode, t_ms, accel_mps2, max(t_ms) over (partition by episode) as end_ms,
               list("get_vehicle_speed.value") over (w rows 29 preceding) as speeds,
               bool_or(accel_mps2 <= -3) over (w rows between 1 following and 20 following) as brakes
             from <truth> join <context> using (episode, t_ms) window w as (partition by episode order by t_ms))
           where t_ms >= 2900 and (t_ms - 2900) % 700 = 0 and t_ms + 2000 <= end_ms and accel_mps2 > -3
           order by 1, 2""",
    )
    x, y, origin = arrays(tmp_path / "w", *SPLITS)
    order = np.lexsort((origin["t_ms"], origin["episode"]))
    assert origin[order][["episode", "t_ms"]].tolist() == [row[:2] for row in expected]
    assert np.array_equal(x[order, :, 0], np.float32([row[2] for row in expected]))
    assert y[order].tolist() == [row[3] for row in expected]
    assert 0 < y.mean() < 0.5


def test_a_condition_that_holds_only_between_two_steps_is_a_label(simulate, tmp_path):
    pin = {"at": "5300ms", "pin": "get_lka_status", "with": {"value": True}, "for": "300ms"}
    recording = simulate({"duration": "10s", "timeline": [pin]})
    label = "get_lka_status.value == true"
    sim.dataset.windows(recording, tmp_path / "w", signals=SIGNALS, label=label, ahead="2s", step="1s")
    _, y, origin = arrays(tmp_path / "w", "train")
    assert origin["t_ms"][y == 1].tolist() == [4000, 5000]


def test_a_label_that_never_comes_is_warned_of(swept, tmp_path):
    cut = sim.dataset.windows(swept, tmp_path / "w", signals=SIGNALS, label="truth.speed_kph > 300", ahead="1s")
    assert [it.partition(",")[0] for it in cut.warnings] == ["every label is 0"]


def test_a_hazard_to_come_marks_the_windows_before_its_onset(swept, tmp_path):
    sim.dataset.windows(swept, tmp_path / "w", signals=SIGNALS, hazard="forward_collision", ahead="3s")
    _, y, origin = arrays(tmp_path / "w", *SPLITS)
    onsets = query(swept, "select episode, t_ms from <hazards> where kind = 'forward_collision'")
    ends = origin[["episode", "t_ms"]].tolist()
    assert y.tolist() == [any(it == episode and 0 < at - t_ms <= 3000 for it, at in onsets) for episode, t_ms in ends]
    assert y.any()


def test_parquet_has_the_same_windows_and_a_name_gives_its_later_value(command, swept, tmp_path):
    options = ["--signals", ",".join(SIGNALS), "--label", "truth.speed_kph", "--ahead", "1s", "--step", "500ms"]
    assert command("dataset", "windows", swept.path, *options, "--out", "a").status == 0
    result = command("dataset", "windows", swept.path, *options, "--format", "parquet", "--out", "b", "--json")
    x, y, origin = arrays(tmp_path / "a", "test")
    assert json.loads(result.out)["windows"]["test"] == len(y)
    stored = duckdb.sql(f"select label, \"{SIGNALS[2]}\" from '{tmp_path}/b/test.parquet'").fetchall()
    assert stored == [(label, window.tolist()) for label, window in zip(y, x[:, :, 2], strict=True)]
    speeds = {row[:2]: row[2] for row in query(swept, "select episode, t_ms - 1000, speed_kph from <truth>")}
    assert y == pytest.approx([speeds[it] for it in origin[["episode", "t_ms"]].tolist()])


def test_a_driver_who_is_in_two_recordings_is_in_one_split(swept, tmp_path):
    sim.sweep(["sudden_braking"], episodes=7, workers=1, policy="none", out=tmp_path / "unwarned")
    cut = sim.dataset.windows([swept, tmp_path / "unwarned"], tmp_path / "w", signals=SIGNALS, label=BRAKES)
    replicates = [set(arrays(tmp_path / "w", split)[2]["episode"].tolist()) for split in SPLITS]
    assert [len(it) for it in replicates] == list(cut.drivers.values()) == [8, 1, 1]
    assert set().union(*replicates) == set(range(10))


@pytest.mark.slow
def test_memory_does_not_grow_with_the_recording(simulate, tmp_path):
    peaks = []
    for hours in (1, 6):
        recording = simulate(f"{{duration: {hours}h, setup: {{car: {{speed_kph: 80}}}}}}")
        tracemalloc.start()
        sim.dataset.windows(recording, tmp_path / str(hours), signals=SIGNALS, label="truth.kss", stride="100ms")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--signals", "truth.gap", "--label", BRAKES], "Did you mean 'truth.gap_m'?"),
        (["--signals", "truth.gap_m"], "give either a label or a hazard"),
        (["--signals", "truth.gap_m", "--hazard", "crash"], "unknown kind of hazard"),
        (["--signals", "truth.gap_m", "--label", "truth.ks"], "Did you mean 'truth.kss'?"),
        (["--signals", "truth.gap_m", "--label", BRAKES, "--length", "250ms"], "length: expected one or more whole"),
        (["--signals", "truth.gap_m", "--label", BRAKES, "--length", "1h"], "there is no window"),
        (["--signals", "truth.gap_m", "--label", BRAKES, "--driver", "who"], "unknown parameter of sudden_braking"),
    ],
)
def test_bad_input_leaves_nothing_behind(command, swept, tmp_path, options, message):
    result = command("dataset", "windows", swept.path, *options, "--out", "w")
    assert (result.status, list(tmp_path.iterdir())) == (2, [])
    assert message in result.err


def test_only_earlier_windows_are_replaced(command, swept, tmp_path):
    cut = ("dataset", "windows", swept.path, "--signals", "truth.gap_m", "--label", BRAKES, "--out")
    assert "is left alone" in command(*cut, swept.path, "--overwrite").err
    command(*cut, "w")
    (tmp_path / "w/model.pkl").write_text("mine")
    assert "--overwrite" in command(*cut, "w").err
    assert command(*cut, "w", "--format", "parquet", "--overwrite").status == 0
    assert {it.suffix for it in (tmp_path / "w").iterdir()} == {".json", ".parquet", ".pkl"}
