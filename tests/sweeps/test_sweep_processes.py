"""Real workers, a real scheduler, and real kills."""

import os
import random
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import psutil
import pytest

import sim
from sim.sweeps import chunks, sweep
from tests.sweeps.sweep_tables import assert_same, manifest, rows

pytestmark = pytest.mark.slow

SCENARIOS, EPISODES = ["sudden_braking", "daily_commute"], 300
COMMAND = [sys.executable, "-m", "sim", "sweep", *SCENARIOS, "--episodes", str(EPISODES), "--duration", "60s"]

# No main guard, and a lambda that prints. The parent's own episodes wait until another process has run one.
SCRIPT = """
import os, pathlib, sys, time
import sim
PARENT, MARK = os.getpid(), pathlib.Path("a worker ran")
def meet():
    if os.getpid() != PARENT:
        MARK.touch()
        {in_worker}
    while not MARK.exists():
        time.sleep(0.05)
warn = sim.Call("trigger_hud_warning", dict(message="Look", level="danger"))
policy = lambda seen: meet() or [warn] * (seen.context["get_vehicle_speed"]["value"] < 60)
sim.sweep("sudden_braking", 20, sys.argv[1], workers=int(sys.argv[1]), policy=policy)
"""


@pytest.fixture(scope="module")
def one_worker(tmp_path_factory):
    return sweep(SCENARIOS, EPISODES, tmp_path_factory.mktemp("one"), duration="60s", workers=1).path


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def parts_in(folder):
    return len(manifest(folder)["parts"]) if (folder / "manifest.json").exists() else 0


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def workers_of(process):
    """A library may start a short-lived program too."""
    workers = []
    for child in process.children():
        with suppress(psutil.NoSuchProcess):
            workers += [child] if "sim.sweeps.child" in child.cmdline() else []
    return workers


def run_script(folder, workers, in_worker="print('noise')", script=SCRIPT):
    (folder / "study.py").write_text(script.format(in_worker=in_worker))
    command = [sys.executable, "study.py", str(workers)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


def test_two_workers_give_the_same_tables_as_one(tmp_path, one_worker, monkeypatch):
    # This process is held back in its first chunk, so that the other is sure to do its share.
    def stage_late(job, chunk, folder, stage=chunks._try_to_stage):
        wait_until(lambda: chunk.episodes.start or len(list(folder.parent.iterdir())) > 3)
        return stage(job, chunk, folder)

    monkeypatch.setattr(chunks, "_try_to_stage", stage_late)
    sweep(SCENARIOS, EPISODES, tmp_path / "two", duration="60s", workers=2)
    assert_same(tmp_path / "two", one_worker)
    assert not workers_of(psutil.Process())


def test_a_lambda_in_a_script_with_no_main_guard(tmp_path):
    for workers in (2, 1):
        result = run_script(tmp_path, workers)
        assert result.returncode == 0, result.stderr
    assert_same(tmp_path / "2", tmp_path / "1")
    assert rows(tmp_path / "2", "actions")


def with_limit_in_a_module(folder, reading, limits, setting):
    (folder / "mine").mkdir()
    (folder / "mine" / "limits.py").write_text(limits)
    (folder / "mine" / "reading.py").write_text(reading)
    script = SCRIPT.replace("import sim\n", f"import functools, sim\nfrom mine import limits, reading\n{setting}\n")
    return script.replace("< 60", "< limit()").replace("PARENT, MARK", IN_THE_SCRIPT + "PARENT, MARK")


IN_THE_SCRIPT = "@functools.cache\ndef limit(): return reading.limit()\n"
AT_THE_TOP = "from os import environ\nfrom mine import limits\ndef limit(): return environ.get('LIMIT', limits.SPEED)"
WHEN_CALLED = "def limit():\n    from . import limits\n    return limits.SPEED"
BY_AN_ENUM = """
import enum, functools
from mine import limits
class Road(enum.Enum): OPEN = 1
@functools.cache
def road(): return Road(1)
def limit(): return limits.SPEED * (road() is Road.OPEN)
"""


def assert_same_with_two_workers(folder, script):
    results = [run_script(folder, workers, script=script) for workers in (2, 1)]
    assert [result.returncode for result in results] == [0, 0], results[0].stderr
    assert_same(folder / "2", folder / "1")
    assert rows(folder / "2", "actions")


@pytest.mark.parametrize("held", ["threading.Lock()", "sqlite3.connect(':memory:')"])
def test_a_module_may_hold_what_cannot_be_pickled(tmp_path, held):
    limits = f"import sqlite3, threading\nHELD, SPEED = {held}, 60"
    assert_same_with_two_workers(tmp_path, with_limit_in_a_module(tmp_path, AT_THE_TOP, limits, ""))


@pytest.mark.parametrize("reading", [AT_THE_TOP, WHEN_CALLED, BY_AN_ENUM])
def test_workers_get_a_value_that_the_script_has_set_in_a_module(tmp_path, reading):
    assert_same_with_two_workers(tmp_path, with_limit_in_a_module(tmp_path, reading, "SPEED = 0", "limits.SPEED = 60"))


def test_workers_get_a_frame_that_the_script_has_replaced(tmp_path):
    reading = "from mine import limits\ndef limit(): return int(limits.TABLE.speed[0])"
    limits = "import pandas\nTABLE = pandas.DataFrame(dict(speed=[0]))"
    assert_same_with_two_workers(tmp_path, with_limit_in_a_module(tmp_path, reading, limits, "limits.TABLE += 60"))


def test_a_dead_worker_is_an_error_and_no_hang(tmp_path):
    result = run_script(tmp_path, 2, in_worker="os._exit(9)")
    assert result.returncode == 1
    assert re.search(r"a worker process died while running episodes \d+ to \d+, with status 9", result.stderr)
    if "running episodes 0 to" not in result.stderr:  # If the worker had the first chunk, none could be committed.
        assert f"{len(rows(tmp_path / '2', 'episodes'))} of 20 episodes are recorded" in result.stderr


def test_no_worker_outlives_a_killed_parent(tmp_path):
    (tmp_path / "study.py").write_text(SCRIPT.format(in_worker="time.sleep(600)"))
    parent = psutil.Popen([sys.executable, "study.py", "2"], cwd=tmp_path)
    try:
        wait_until((tmp_path / "a worker ran").exists)
        (worker,) = workers_of(parent)
    finally:
        parent.kill()
        parent.wait()
    wait_until(lambda: has_ended(worker))


def test_a_sweep_killed_again_and_again_resumes_to_the_same_tables(tmp_path, one_worker):
    """SIM_KILLS sets how many kills there are at the least."""
    moments, kills, rounds = random.Random(0), 0, 0
    while kills < int(os.environ.get("SIM_KILLS", 3)):
        out, rounds = tmp_path / str(rounds), rounds + 1
        while not (parts_in(out) and manifest(out)["complete"]):
            before = parts_in(out)
            with subprocess.Popen([*COMMAND, "--workers", "2", "--resume", "--out", out]) as process:
                wait_until(lambda out=out, before=before: parts_in(out) > before or process.poll() is not None)
                time.sleep(moments.uniform(0, 0.3))
                process.kill()
            assert process.returncode in (0, -signal.SIGKILL)
            recording, kills = sim.load(out), kills + bool(process.returncode)
            count = recording.row_count("episodes")
            assert recording.table("episodes")["episode"].to_pylist() == list(range(count))
            assert recording.table("truth", ["t_ms"]).num_rows == 601 * count
            assert count == 2 * EPISODES or not recording.complete
        sweep(SCENARIOS, EPISODES, out, duration="60s", resume=True)
        assert_same(out, one_worker)


def test_ctrl_c_stops_all_and_says_how_to_resume(tmp_path):
    command = [*COMMAND, "--episodes", "50000", "--workers", "2", "--out", tmp_path]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell has its background jobs ignore it.
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        wait_until(lambda: parts_in(tmp_path))
        (worker,) = workers_of(process)
        with pytest.raises(sim.InputError, match="another process is writing"):
            sweep(SCENARIOS, 50_000, tmp_path, duration="60s", resume=True)
        process.send_signal(signal.SIGINT)
        _, said = process.communicate(timeout=120)
        assert process.wait() == 130
    assert "of 100,000 episodes are recorded" in said
    assert "--resume" in said
    assert "Traceback" not in said
    assert has_ended(worker)


@pytest.fixture
def cluster(monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr("sim.sweeps.pools.CONNECT_WITHIN_S", 120)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", scheduler_kwargs={"dashboard": False}, **options) as cluster:
        yield cluster


def test_a_cluster_gives_the_same_tables_also_if_it_loses_a_worker(tmp_path, one_worker, cluster):
    on_cluster = {"duration": "60s", "scheduler": cluster.scheduler_address}
    assert_same(sweep(SCENARIOS, EPISODES, tmp_path / "whole", **on_cluster).path, one_worker)
    doomed = [psutil.Process(cluster.workers[0].pid)]

    def lose_a_worker(done, total):
        if done and doomed:
            doomed.pop().kill()

    assert_same(sweep(SCENARIOS, EPISODES, tmp_path / "lossy", progress=lose_a_worker, **on_cluster).path, one_worker)
    assert not doomed


def test_a_cluster_needs_none_of_the_users_files(tmp_path, cluster, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    inputs = {
        "unshared_policy.py": BY_AN_ENUM.replace("from mine import limits", "import unshared_limits as limits")
        + "def policy(seen): return [('request_safe_mode', {'enabled': True})] * limit()",
        "unshared_limits.py": "SPEED = 1",
        "road.yaml": "setup: {car: {trace: {file: log.csv, time: t, speed: v, unit: m/s}}}",
        "log.csv": "t,v\n0,10\n1,11\n2,12\n",
    }
    for name, text in inputs.items():
        (tmp_path / name).write_text(text)

    def remove_inputs(done, total):
        for name in inputs:
            (tmp_path / name).unlink(missing_ok=True)

    options = {"policy": "unshared_policy:policy"}
    sweep("road.yaml", 3, "here", **options)
    sweep("road.yaml", 3, "there", scheduler=cluster.scheduler_address, progress=remove_inputs, **options)
    assert_same(tmp_path / "there", tmp_path / "here")
    assert rows(tmp_path / "there", "actions")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a path that each process sees differently")
def test_a_folder_that_the_workers_do_not_share_is_refused(tmp_path, cluster, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(sim.InputError, match="cannot see this folder; choose one that all workers share"):
        sweep("sudden_braking", 3, "/proc/self/cwd/rec", scheduler=cluster.scheduler_address)
    assert not list(tmp_path.iterdir())


def test_an_unreachable_scheduler_is_refused(command, tmp_path, monkeypatch):
    monkeypatch.setattr("sim.sweeps.pools.CONNECT_WITHIN_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        result = command("sweep", "sudden_braking", "--episodes", 3, "--scheduler", address, "--out", "rec")
    assert result.status == 2
    assert f"cannot reach a Dask scheduler at {address}" in result.err
    assert not list(tmp_path.iterdir())
