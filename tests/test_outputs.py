"""What every kind of output promises: it deletes only its own files, has one writer, and clears up after a kill."""

import errno
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

import sim
from sim.files.outputs import new_file
from sim.recording.folder import claim
from tests.recording.test_faults import listing

EXAMPLE = Path(__file__).parents[1] / "recordings" / "example"


def build(out, **options):
    return sim.dataset.build("hands_off", out, **{"rows": 10, "overwrite": True, **options})


def hidden(folder):
    return list(folder.rglob(".*"))


@pytest.mark.parametrize("name", ["part-000000 copy.parquet", "part-0.parquet", "part-000000.bak.parquet"])
def test_the_users_files_among_a_recordings_parts_stay(simulate, name):
    path = simulate("sudden_braking").path
    (path / "truth" / name).write_text("mine")
    simulate("hands_off", out=path, overwrite=True)
    assert (path / "truth" / name).read_text() == "mine"


def test_a_run_that_commits_nothing_removes_only_its_own_files(tmp_path):
    with claim(tmp_path / "rec", sim.load(EXAMPLE).manifest | {"parts": []}):
        (tmp_path / "rec" / "truth").mkdir()
        (tmp_path / "rec" / "truth" / "notes.txt").write_text("mine")
    assert listing(tmp_path) == {str(Path("rec/truth/notes.txt")): b"mine"}


@pytest.mark.parametrize(
    ("format_", "other", "name"), [("openai", "parquet", "train.parquet"), ("parquet", "openai", "test.jsonl")]
)
def test_the_users_split_in_another_format_is_neither_removed_nor_replaced(tmp_path, format_, other, name):
    build(tmp_path, format=format_)
    (tmp_path / name).write_text("mine")
    build(tmp_path, format=format_, seed=1)
    before = listing(tmp_path)
    assert before[name] == b"mine"
    with pytest.raises(sim.InputError, match=f"{name}: the new dataset needs this name"):
        build(tmp_path, format=other)
    assert listing(tmp_path) == before


@pytest.mark.parametrize(
    "write",
    [
        lambda out, **options: build(out / "data", **options),
        lambda out, **options: sim.export(EXAMPLE, out / "drive.csv", overwrite=True, **options),
    ],
    ids=["dataset", "file"],
)
def test_a_second_writer_is_refused(tmp_path, write, monkeypatch):
    monkeypatch.setattr("sim.files.outputs._LOCK_TRIES", 1)
    refusals = []

    def write_again(*_):
        if not refusals:
            with pytest.raises(sim.InputError) as refusal:
                write(tmp_path)
            refusals.append(refusal)

    write(tmp_path, progress=write_again)
    assert refusals[0].match("another process is writing")
    assert not hidden(tmp_path)


def test_a_lock_that_changes_hands_never_has_two_holders(tmp_path, monkeypatch):
    """A second writer comes just as the first removes its lock file, and a third just after."""
    unlink, writers = Path.unlink, []

    def enter():
        with suppress(sim.InputError):
            writers.append(stack.enter_context(claim(tmp_path, manifest, overwrite=True)))

    def unlink_late(path, **options):
        if path.name == ".lock":
            monkeypatch.undo()
            enter()
        unlink(path, **options)

    manifest = sim.run("sudden_braking", out=tmp_path, plot=False).manifest
    with ExitStack() as stack:
        with claim(tmp_path, manifest, overwrite=True):
            monkeypatch.setattr(Path, "unlink", unlink_late)
        enter()
        assert len(writers) == 1


def test_a_writer_that_opened_the_last_holders_lock_file_still_locks_others_out(tmp_path, monkeypatch):
    fcntl = pytest.importorskip("fcntl")
    flock, manifest = fcntl.flock, sim.run("sudden_braking", out=tmp_path, plot=False).manifest

    def lock_late(*arguments):
        monkeypatch.undo()
        first.close()
        flock(*arguments)

    with ExitStack() as first:
        first.enter_context(claim(tmp_path, manifest, overwrite=True))
        monkeypatch.setattr(fcntl, "flock", lock_late)
        with claim(tmp_path, manifest, overwrite=True), pytest.raises(sim.InputError, match="another process"):
            sim.run("sudden_braking", out=tmp_path, overwrite=True, plot=False)


def test_writers_of_different_files_in_one_folder_leave_each_other_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("sim.files.outputs._LOCK_TRIES", 10**6)  # However long one is held up while it clears away.

    def write(number):
        with new_file(tmp_path / f"{number}.txt", b"", False) as staged:
            staged.write_text(str(number))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(200)))
    assert listing(tmp_path) == {f"{number}.txt": str(number).encode() for number in range(200)}


def test_a_file_system_with_no_locks_can_be_written_and_no_live_file_is_cleared_away(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", unsupported)
    with new_file(tmp_path / "a", b"", False) as first, new_file(tmp_path / "b", b"", False):
        first.write_text("whole")
    assert listing(tmp_path) == {"a": b"whole", "b": b""}


def killed(call, folder, renames=0):
    """Whether the call reached that many renames, at the next of which it is killed."""
    program = f"""
import os, signal, sys, sim
renames = {renames}
def kill(event, arguments):
    global renames
    if event == "os.rename" and os.path.abspath(arguments[1]).startswith(os.getcwd()):
        renames -= 1
        if renames < 0:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill)
{call}
"""
    status = subprocess.run([sys.executable, "-c", program], cwd=folder, timeout=120).returncode
    assert status in (0, -signal.SIGKILL)
    return bool(status)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "then"),
    [
        ("sim.export(EXAMPLE, 'a.csv')", "sim.export(EXAMPLE, 'a.csv')"),
        ("sim.plot(EXAMPLE, 'a.png')", "sim.export(EXAMPLE, 'other.jsonl')"),
        ("sim.dataset.build('hands_off', 'data', rows=10)",) * 2,
        ("sim.run('hands_off', out='rec', plot=False)",) * 2,
    ],
    ids=["same file", "another file", "dataset", "recording"],
)
def test_the_next_writer_removes_what_a_kill_left(tmp_path, call, then):
    setup = f"EXAMPLE = {str(EXAMPLE)!r}; "
    assert killed(setup + call, tmp_path)
    assert hidden(tmp_path)
    assert not killed(setup + then, tmp_path, renames=1000)
    assert not hidden(tmp_path)


@pytest.mark.slow
def test_a_kill_as_a_dataset_is_replaced_mixes_nothing_and_keeps_the_users_files(tmp_path):
    data = build(tmp_path / "data").path
    old, new = listing(data), listing(build(tmp_path / "new", seed=1).path)
    (data / "notes.txt").write_text("mine")
    assert killed("sim.dataset.build('hands_off', 'data', rows=10, seed=1, overwrite=True)", tmp_path, renames=6)
    assert (data / "notes.txt").read_text() == "mine"
    left = {(name, (data / name).read_bytes()) for name in old if (data / name).exists()}
    assert left <= old.items() or left <= new.items()
    build(data, seed=1)
    assert listing(data) == new | {"notes.txt": b"mine"}


def cut_windows(out, seed):
    options = {"signals": "truth.gap_m", "label": "truth.speed_kph", "length": f"{1 + seed}s", "overwrite": True}
    return sim.dataset.windows(EXAMPLE, out, **options)


@pytest.mark.parametrize("write", [build, cut_windows])
def test_no_earlier_data_is_deleted_or_mixed_with_new_until_all_the_new_is_in_place(tmp_path, monkeypatch, write):
    """The folder is listed before each rename, which shows all that a kill could leave."""
    old, states, replace = listing(write(tmp_path, seed=0).path), [], Path.replace
    monkeypatch.setattr(Path, "replace", lambda *paths: states.append(listing(tmp_path)) or replace(*paths))
    new = listing(write(tmp_path, seed=1).path)
    assert len(states) >= len(new)
    for state in states:
        shown = {(name, state[name]) for name in old if name in state}
        assert shown <= old.items() or shown <= new.items()
        assert {old[name] for name in old if not name.endswith(".json")} <= set(state.values())
