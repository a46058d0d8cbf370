import errno
import os
import shutil
import sys
from functools import partial

import pytest

import sim
from sim.files import bundled
from sim.policy.pickling import fingerprint
from sim.recording.format import TABLES
from sim.sweeps import sweep
from tests.sweeps.sweep_tables import assert_same, files, manifest, rows

ROAD = """
parameters: {log: {each: [a.csv, b.csv]}}
setup: {car: {trace: {file: $log, time: t, speed: v, unit: m/s}}}
"""


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return sweep("sudden_braking", 60, tmp_path_factory.mktemp("whole"), workers=1).path


def interrupt(done, total):
    if done:
        raise KeyboardInterrupt


def test_an_interrupted_sweep_says_how_to_resume_and_goes_on_from_there(tmp_path, whole):
    with pytest.raises(KeyboardInterrupt, match=r"20 of 60 episodes are recorded in .* --resume"):
        sweep("sudden_braking", 60, tmp_path, workers=1, progress=interrupt)
    assert not manifest(tmp_path)["complete"]
    assert [it["episode"] for it in rows(tmp_path, "episodes")] == list(range(20))
    (tmp_path / "truth" / "part-000099.parquet").write_bytes(b"never committed")
    told = []
    sweep("sudden_braking", 60, tmp_path, workers=1, resume=True, progress=lambda done, total: told.append(done))
    assert told == [20, 40, 60]
    assert_same(tmp_path, whole)


SYNCS_TO_FIRST_COMMIT = 2 * len(TABLES) + 4
"""Each table's file and folder, and the manifest and its folder twice."""


@pytest.mark.slow
@pytest.mark.parametrize("failing_sync", range(SYNCS_TO_FIRST_COMMIT + 2, SYNCS_TO_FIRST_COMMIT + 34, 4))
def test_a_full_disk_fails_the_sweep_and_no_episode(tmp_path, whole, monkeypatch, failing_sync):
    syncs = []

    def sync(descriptor):
        syncs.append(descriptor)
        if len(syncs) >= failing_sync:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        with pytest.raises(OSError, match=r"No space left on device\n.*--resume"):
            sweep("sudden_braking", 60, tmp_path, workers=1)
    sweep("sudden_braking", 60, tmp_path, workers=1, resume=True)
    assert_same(tmp_path, whole)


def test_resuming_a_finished_sweep_touches_nothing(whole):
    before = {name: (whole / name).stat().st_mtime_ns for name in files(whole)}
    assert sweep("sudden_braking", 60, whole, resume=True).complete
    assert {name: (whole / name).stat().st_mtime_ns for name in files(whole)} == before


def test_only_a_sweep_with_all_its_parts_is_resumed(tmp_path, whole, simulate):
    with pytest.raises(sim.InputError, match="not a sweep"):
        sweep("sudden_braking", 1, simulate("sudden_braking").path, resume=True)
    shutil.copytree(whole, tmp_path / "copy")
    (tmp_path / "copy" / "events" / "part-000001.parquet").unlink()
    with pytest.raises(sim.InputError, match=r"part-000001.parquet: the manifest names this part, and it is missing"):
        sweep("sudden_braking", 60, tmp_path / "copy", resume=True)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, r"the seed \(was 0, is 1\)"),
        ({"episodes": 61}, r"the number of episodes \(was 60, is 61\)"),
        ({"scenarios": "daily_commute"}, r"the list of scenarios \(was sudden_braking, is daily_commute\)"),
        ({"duration": "50s"}, "the file or settings of the scenario sudden_braking"),
        ({"policy": "none"}, r"the policy \(was default, is none\)"),
        ({"language": "ko"}, "the rules, settings or language of the policy default"),
        ({"decide_every": "2s"}, r"--decide-every \(was 1000ms, is 2000ms\)"),
    ],
)
def test_changed_options_are_refused_by_name(whole, change, named):
    with pytest.raises(sim.InputError, match=rf"these have changed: {named}\. "):
        sweep(**{"scenarios": "sudden_braking", "episodes": 60, **change}, out=whole, resume=True)


def test_another_version_or_other_tools_are_refused(whole, tmp_path, monkeypatch):
    schema = (bundled.TOOL_SCHEMA / "Action_tool_schema.json").read_text(encoding="utf-8")
    changed = schema.replace('"description": "', '"description": "New: ', 1)
    (tmp_path / "Action_tool_schema.json").write_text(changed, encoding="utf-8")
    monkeypatch.setattr("sim.recording.format.__version__", "9.9")
    with pytest.raises(sim.InputError, match=r"the version of das-sim \(was .*, is 9.9\); the tools\. "):
        sweep("sudden_braking", 60, whole, tools=tmp_path, resume=True)


def test_changed_models_are_refused_under_the_same_version(whole, monkeypatch):
    monkeypatch.setattr("sim.sweeps.coordinator._product_digest", lambda: "another")
    with pytest.raises(sim.InputError, match="changed: the source of das-sim"):
        sweep("sudden_braking", 60, whole, resume=True)


def test_a_changed_trace_is_refused_also_if_only_a_draw_names_it(tmp_path):
    (tmp_path / "road.yaml").write_text(ROAD)
    for log in ("a.csv", "b.csv"):
        (tmp_path / log).write_text("t,v\n0,10\n1,11\n2,12\n")
    sweep(tmp_path / "road.yaml", 2, tmp_path / "rec")
    (tmp_path / "b.csv").write_text("t,v\n0,10\n1,10\n2,12\n")
    with pytest.raises(sim.InputError, match=r"changed: a trace of the scenario road\. "):
        sweep(tmp_path / "road.yaml", 2, tmp_path / "rec", resume=True)


def test_a_changed_python_policy_is_refused(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    again = partial(sweep, {"duration": "1s"}, 1, tmp_path / "rec", policy="edited_policy:policy", resume=True)
    (tmp_path / "edited_policy.py").write_text("def policy(observation):\n    return []\n")
    again()
    again()
    del sys.modules["edited_policy"]
    (tmp_path / "edited_policy.py").write_text("def policy(observation):\n    return None\n")
    with pytest.raises(sim.InputError, match=r"changed: the source of the policy edited_policy:policy, or a value"):
        again()


def test_a_value_that_was_set_in_another_module_is_part_of_the_policy(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "resumed_limits.py").write_text("SPEED = 80")
    (tmp_path / "limited.py").write_text("import resumed_limits\ndef policy(seen): resumed_limits.SPEED")
    again = partial(sweep, {"duration": "1s"}, 1, tmp_path / "rec", policy="limited:policy", resume=True)
    again()
    sys.modules["resumed_limits"].SPEED = 90
    with pytest.raises(sim.InputError, match="changed: the source of the policy"):
        again()


NOTEBOOK = """
LIMITS = {"speed": 80}
def over(speed): return speed > LIMITS["speed"]
class Warn:
    def __init__(self, level): self.level = level
    def __call__(self, speed): return [self.level for _ in "x" if over(speed)]
def make(margin, warn): return lambda observation: warn(observation + margin)
policy = make(5, Warn("danger"))
"""


HIDDEN_VALUES = """
import dataclasses, datetime, functools, re, sim
A, B, C = 1, 2, 3
@functools.cache
def cached(): return A
@dataclasses.dataclass(slots=True)
class Policy:
    parts: tuple
    @property
    def b(self): return B
    @staticmethod
    def c(): return C
    def __call__(self, observation): return cached()
policy = Policy((datetime.timedelta(seconds=4), re.compile("five"), sim.load_policy("default")))
"""


def digest(source):
    exec(source, names := {"__name__": "__main__"})
    return fingerprint(names["policy"])


@pytest.mark.parametrize("change", ["1 9", "2 9", "3 9", "4 9", "five nine", "default cautious"])
def test_a_value_counts_wherever_it_is_kept(change):
    assert digest(HIDDEN_VALUES) == digest(HIDDEN_VALUES) != digest(HIDDEN_VALUES.replace(*change.split()))


@pytest.mark.parametrize(("old", "new"), [("80", "90"), (">", "<"), ("(5", "(6"), ("danger", "info"), ("+", "-")])
def test_a_policy_in_a_notebook_is_known_by_all_that_it_reaches(old, new):
    assert digest(NOTEBOOK) == digest(f"resume = True\n{NOTEBOOK}") != digest(NOTEBOOK.replace(old, new))
