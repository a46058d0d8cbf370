import json
import os
import random
import signal
import subprocess
import sys
import time

import duckdb
import pytest

import sim
from sim.recording.format import TABLES
from tests.conftest import require

LONG_RUN = [sys.executable, "-m", "sim", "run", "daily_commute", "--duration", "5000h", "--no-plot", "--out"]


def listing(path):
    return {str(file.relative_to(path)): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def test_an_existing_recording_is_replaced_only_when_asked_and_the_user_s_files_stay(command, tmp_path):
    run = ("run", "sudden_braking", "--no-plot", "--out", "rec")
    assert command(*run, "--duration", "5h").status == 0
    (tmp_path / "rec" / "notes.txt").write_text("mine")
    before = listing(tmp_path / "rec")
    assert "--overwrite" in command(*run).err
    assert command(*run, "--overwrite", "--set", "decel=fast").status == 2
    assert listing(tmp_path / "rec") == before

    assert command(*run, "--overwrite").status == 0
    assert duckdb.sql("select max(t_ms) from 'rec/context/*.parquet'").fetchall() == [(60_000,)]
    assert (tmp_path / "rec" / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["thesis.txt", "manifest.json"])
def test_anything_else_is_never_replaced(command, tmp_path, name):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / name).write_text('{"name": "my app"}')
    for out in ("mine", f"mine/{name}"):
        result = command("run", "sudden_braking", "--out", out, "--overwrite")
        assert (result.status, "left alone" in result.err) == (2, True)
    assert listing(tmp_path / "mine") == {name: b'{"name": "my app"}'}


def test_an_interrupted_run_leaves_the_recording_that_it_was_to_replace(simulate, tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    path = simulate("sudden_braking").path
    before = listing(path)
    for out in (path, tmp_path / "new" / "rec"):
        with pytest.raises(KeyboardInterrupt):
            simulate("sudden_braking", out=out, overwrite=True, policy=interrupt)
    assert listing(path) == before
    assert not (tmp_path / "new").exists()


def wait_for_parts(path, count, process):
    while not (path / "manifest.json").exists() or len(sim.load(path).manifest["parts"]) < count * len(TABLES):
        assert process.poll() is None
        time.sleep(0.01)


def assert_whole_up_to_its_last_part(path, reference):
    recording = sim.load(path)
    episode = recording.episode()
    assert (recording.complete, episode.outcome) == (False, "incomplete")
    last_ms = (recording.row_count("context") - 1) * 100
    assert 0 < episode.duration_ms <= last_ms
    for table in ("truth", "actions", "animations", "events"):
        assert recording.table(table) == reference.table(table, until_ms=last_ms + 99)
    for table in TABLES:
        duckdb.sql(f"select count(*) from '{path / table}/*.parquet'").fetchall()
    assert len(recording.state(episode.duration_ms).context) == 25


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return sim.run("daily_commute", duration="100h", out=tmp_path_factory.mktemp("reference") / "rec", plot=False)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("SIM_KILLS", "8"))))
def test_a_killed_run_opens_up_to_its_last_part(tmp_path, reference, seed):
    with subprocess.Popen([*LONG_RUN, tmp_path / "rec"]) as process:
        wait_for_parts(tmp_path / "rec", 1, process)
        time.sleep(random.Random(seed).uniform(0, 0.6))
        process.kill()
    assert_whole_up_to_its_last_part(tmp_path / "rec", reference)
    assert sim.run("sudden_braking", out=tmp_path / "rec", overwrite=True, plot=False).row_count("context") == 601


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("SIM_KILLS", "8")) // 2))
def test_a_run_killed_as_it_replaces_another_leaves_one_or_the_other(tmp_path, reference, seed):
    path = sim.run("sudden_braking", out=tmp_path / "rec", plot=False).path
    (path / "notes.txt").write_text("mine")
    old = sim.load(path).table("context")
    with subprocess.Popen([*LONG_RUN, path, "--overwrite"]) as process:
        while not (path / ".staging" / "episodes").exists():  # The first part is being closed.
            assert process.poll() is None
        time.sleep(random.Random(seed).uniform(0, 0.05))
        process.kill()
    recording = sim.load(path)
    if recording.complete:
        assert recording.table("context") == old
    elif recording.manifest["parts"]:
        assert_whole_up_to_its_last_part(path, reference)
    assert sim.run("sudden_braking", out=path, overwrite=True, plot=False).table("context") == old
    assert (path / "notes.txt").read_text() == "mine"


@pytest.mark.slow
def test_a_second_writer_is_refused_and_ctrl_c_keeps_what_was_committed(tmp_path, reference, command):
    require(os.name == "posix", "sends SIGINT")
    with subprocess.Popen([*LONG_RUN, tmp_path / "rec"], stderr=subprocess.PIPE, text=True) as process:
        wait_for_parts(tmp_path / "rec", 1, process)
        second = command("run", "sudden_braking", "--out", "rec", "--overwrite")
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert (second.status, "another process is writing" in second.err) == (2, True)
    assert process.returncode == 130
    assert_whole_up_to_its_last_part(tmp_path / "rec", reference)


@pytest.mark.slow
def test_a_write_that_fails_as_on_a_full_disk_is_reported_and_nothing_passes_for_complete(tmp_path, reference):
    resource = pytest.importorskip("resource")
    with subprocess.Popen([*LONG_RUN, tmp_path / "rec"], stderr=subprocess.PIPE, text=True) as process:
        wait_for_parts(tmp_path / "rec", 1, process)
        require(hasattr(resource, "prlimit"), "limits the size of another process's files")
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
        message = process.communicate()[1]
    assert (process.returncode, "File too large" in message, "Traceback" in message) == (1, True, False), message
    assert json.loads((tmp_path / "rec" / "manifest.json").read_bytes())["complete"] is False
    assert_whole_up_to_its_last_part(tmp_path / "rec", reference)
