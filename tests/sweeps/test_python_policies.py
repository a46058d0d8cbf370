"""Every episode of a sweep starts from the policy as it was when the sweep began."""

import os
import random
import sqlite3
import subprocess
import sys
from functools import partial
from importlib import import_module
from textwrap import dedent

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sim
from tests.sweeps.sweep_tables import manifest, rows

SHORT = {"duration": "2s", "sensors": "perfect"}


def says(text):
    return [sim.Call("request_safe_mode", {"enabled": False}, cause=str(text))]


def said(folder):
    """What each episode's calls say."""
    messages = {it["episode"]: [] for it in rows(folder, "episodes")}
    for call in rows(folder, "actions"):
        messages[call["episode"]].append(call["cause"])
    return list(messages.values())


@pytest.fixture
def modules(tmp_path, monkeypatch):
    """Writes the user's modules, and imports the last."""
    monkeypatch.syspath_prepend(tmp_path)
    names = []

    def write(**sources):
        for name, source in sources.items():
            head = "from tests.sweeps.test_python_policies import says\n"
            (tmp_path / f"{name}.py").write_text(head + dedent(source))
            names.append(name)
        return import_module(name)

    yield write
    for name in names:
        sys.modules.pop(name, None)


COUNTERS = {
    "an attribute": """
        class Policy:
            count = 0
            def __call__(self, seen):
                self.count += 1
                return says(self.count)
        policy = Policy()""",
    "a class attribute": """
        class Policy:
            def __call__(self, seen):
                Policy.count = getattr(Policy, "count", 0) + 1
                return says(Policy.count)
        policy = Policy()""",
    "a global": """
        count = 0
        def policy(seen):
            global count
            count += 1
            return says(count)""",
    "another module": """
        import tally
        def policy(seen):
            tally.add()
            return says(tally.count)""",
    "a module that is imported late": """
        def policy(seen):
            import tally
            from tally import add
            add()
            return says(tally.count)""",
    "a cache": """
        import functools
        @functools.cache
        def memory(): return []
        def policy(seen):
            memory().append(seen)
            return says(len(memory()))""",
    "a large array": """
        import numpy
        table = numpy.zeros(100_000, int)
        def policy(seen):
            table[-1] += 1
            return says(table[-1])""",
    "a large cached array": """
        import functools, numpy
        @functools.cache
        def table(): return numpy.zeros(100_000, int)
        def policy(seen):
            table()[-1] += 1
            return says(table()[-1])""",
    "an object that also holds a connection": """
        import sqlite3
        class Policy:
            count, connection = 0, sqlite3.connect(":memory:")
            def __call__(self, seen):
                (self.count,) = self.connection.execute("select ? + 1", [self.count]).fetchone()
                return says(self.count)
        policy = Policy()""",
}
TALLY = "count = 0\ndef add():\n    global count\n    count += 1\n"


@pytest.mark.parametrize("where", COUNTERS)
def test_state_lasts_for_one_episode(tmp_path, modules, where):
    policy = modules(tally=TALLY, counting=COUNTERS[where]).policy
    sim.sweep(SHORT, 6, tmp_path / "rec", policy=policy, workers=1)
    assert said(tmp_path / "rec") == 6 * [["1", "2", "3"]]
    assert policy(None) == says(1)  # The script's own is as it was.


def test_the_global_generators_give_an_episode_the_same_numbers_whatever_ran_before(tmp_path):
    random.seed(1)
    for name, scenarios in {"alone": [SHORT], "second": [SHORT | {"name": "first"}, SHORT]}.items():
        sim.sweep(scenarios, 2, tmp_path / name, policy=lambda _: says((random.random(), np.random.rand())), workers=1)
    first, second = said(tmp_path / "alone")
    assert said(tmp_path / "second")[2:] == [first, second] != [first, first]
    assert random.random() == random.Random(1).random()


@pytest.mark.parametrize(
    "model", ["weights = numpy.ones(100_000)", "weights = dict.fromkeys(range(100_000))", "weights = None"]
)
def test_a_large_model_is_loaded_once_for_all_episodes(tmp_path, modules, model):
    source = f"""
        import functools, numpy, sys
        {model}
        @functools.cache
        def load(): return numpy.ones(100_000)
        def policy(seen):
            sys.models_seen.append(load() if weights is None else weights)"""
    sys.models_seen = seen = []
    try:
        sim.sweep(SHORT, 20, tmp_path / "rec", policy=modules(heavy=source).policy, workers=1)
    finally:
        del sys.models_seen
    assert len(seen) >= 60
    assert len(set(map(id, seen))) == 1


def test_the_users_enums_keep_their_identity_in_large_data(tmp_path, modules):
    source = """
        import enum
        class Road(enum.Enum): OPEN = 1
        roads = dict.fromkeys(range(50_000), Road.OPEN)
        def policy(seen): return says(roads[7] is Road.OPEN)"""
    sim.sweep(SHORT, 2, tmp_path / "rec", policy=modules(roads=source).policy, workers=1)
    assert said(tmp_path / "rec") == 2 * [3 * ["True"]]


def test_a_sweep_leaves_the_users_class_reading_its_own_module(tmp_path, modules):
    module = modules(own="WORD = 'old'\nclass Policy:\n    def __call__(self, seen): return says(WORD)")
    for word in ("old", "new"):
        module.WORD = word
        sim.sweep(SHORT, 1, tmp_path / word, policy=module.Policy(), workers=1)
        assert said(tmp_path / word) == [3 * [word]]


def looks_up(table, seen):
    return says("always the same") if len(table) else []


@pytest.mark.parametrize("table", [pd.DataFrame, pa.table, lambda data: pd.DataFrame(data).astype(str)])
def test_a_changed_table_is_refused_on_a_resume(tmp_path, table):
    def again(limit):
        sim.sweep(SHORT, 2, tmp_path, policy=partial(looks_up, table({"limit": [1, limit]})), resume=True)

    again(2)
    again(2)
    with pytest.raises(sim.InputError, match="changed: the source of the policy functools:partial, or a value"):
        again(3)


def test_a_changed_environment_is_refused_on_a_resume(tmp_path, monkeypatch):
    again = partial(sim.sweep, SHORT, 3, tmp_path, policy=lambda seen: says(os.environ["WORD"]), resume=True)
    monkeypatch.setenv("WORD", "old")
    again()
    monkeypatch.setenv("UNREAD", "new")
    again()
    monkeypatch.setenv("WORD", "new")
    with pytest.raises(sim.InputError, match="episode 0 now comes out otherwise"):
        again()
    assert said(tmp_path) == 3 * [3 * ["old"]]


@pytest.mark.slow
def test_a_script_that_gained_a_line_resumes_in_another_process(tmp_path):
    script = """
import dataclasses, enum, pandas, sim, threading
class Road(enum.Enum): OPEN, SHUT = 1, 2
@dataclasses.dataclass
class Policy:
    words: set
    table: object
    def __call__(self, seen):
        with LOCK:
            return rules(seen) if "a" in self.words and "a" in {"a", "b", "c"} else []
LOCK, rules = threading.Lock(), sim.load_policy("default")
policy = Policy({*"abcdefg", Road.OPEN, Road.SHUT}, pandas.DataFrame({"a": [*"xyz"] * 99, "b": 1.5}))
sim.sweep("sudden_braking", 2, "rec", policy=policy, resume=True)
"""
    for seed in (1, 2):
        (tmp_path / f"study{seed}.py").write_text("\n" * seed + script)
        environment = os.environ | {"PYTHONHASHSEED": str(seed)}
        subprocess.run([sys.executable, f"study{seed}.py"], cwd=tmp_path, env=environment, check=True)
    assert manifest(tmp_path / "rec")["policy"]["fingerprint"]


def test_by_default_what_cannot_be_pickled_is_used_in_this_process_alone(tmp_path):
    connection = sqlite3.connect(":memory:")
    sim.sweep("sudden_braking", 20, tmp_path, policy=lambda _: says(*connection.execute("select 7")), duration="1s")
    assert {word for words in said(tmp_path) for word in words} == {"(7,)"}


@pytest.mark.parametrize("make", [lambda word: lambda seen: says(word), lambda word: partial(looks_up, word)])
def test_a_dataset_takes_recordings_of_one_python_policy_only(tmp_path, simulate, make):
    one, same, other = (simulate("hands_off", policy=make(it), seed=at) for at, it in enumerate(("a", "a", "b")))
    sim.dataset.build([one, same], tmp_path / "rows", rows=10)
    with pytest.raises(sim.InputError, match="has other code or values than that of"):
        sim.dataset.build([one, other], tmp_path / "mixed", rows=10)
