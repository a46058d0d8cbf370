import json
import shlex
import sqlite3
from itertools import pairwise

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sim
from sim.engine import Episode, make_plan
from sim.sweeps import chunks, sweep
from tests.sweeps.sweep_tables import assert_same, assert_same_episode, files, manifest, rows

TRAFFIC = {
    "name": "traffic",
    "duration": "40s",
    "parameters": {"speed": {"uniform": [60, 100]}, "glance": {"each": ["1s", "3s"]}},
    "setup": {"car": {"speed_kph": "$speed"}},
    "timeline": [
        {"id": "pass", "every": {"exponential": "8s"}, "do": "traffic.overtake"},
        {"at": "5s", "do": "driver.look", "with": {"direction": "down"}, "for": "$glance"},
    ],
}


def test_each_scenario_gets_its_replicates_with_drawn_parameters(tmp_path):
    sweep([TRAFFIC, "sudden_braking"], 30, tmp_path, workers=1, seed=7)
    episodes = rows(tmp_path, "episodes")
    assert [(it["episode"], it["scenario"], it["replicate"], it["seed"]) for it in episodes] == [
        (number, "traffic" if number < 30 else "sudden_braking", number % 30, 7) for number in range(60)
    ]
    drawn = [json.loads(it["parameters"]) for it in episodes[:30]]
    assert [it["glance"] for it in drawn] == ["1s", "3s"] * 15
    assert len({it["speed"] for it in drawn if 60 <= it["speed"] <= 100}) == 30
    samples = duckdb.sql(f"select episode, t_ms from '{tmp_path}/truth/*.parquet'").fetchall()
    assert samples == [(n, t) for n in range(60) for t in range(0, 40_001 if n < 30 else 60_001, 100)]


def test_a_parameter_that_a_setting_has_displaced_is_not_recorded(tmp_path):
    swept = sweep(
        "sudden_braking", 1, tmp_path / "rec", settings={"setup.driver.headway_s": 1, "setup.car.speed_kph": 50}
    )
    assert json.loads(swept.episode().parameters).keys() == {"gap", "decel", "glance"}


def test_nor_is_it_for_an_episode_that_fails_as_it_is_set_up(tmp_path):
    parameters = {"speed": {"exponential": 150}, "gap": 30}
    scenario = {
        "duration": "1s",
        "parameters": parameters,
        "setup": {"car": {"speed_kph": "$speed"}, "lead": {"gap_m": "$gap"}},
    }
    sweep(scenario, 30, tmp_path, settings={"setup.lead.gap_m": 50}, workers=1)
    recorded = {(it["outcome"] == "error", *json.loads(it["parameters"])) for it in rows(tmp_path, "episodes")}
    assert recorded == {(True, "speed"), (False, "speed")}


def test_an_episode_run_alone_gives_the_same_rows(tmp_path, simulate, monkeypatch):
    monkeypatch.setattr(chunks, "MOST_CHUNKS", 1)
    sweep("sudden_braking", 56, tmp_path / "all", workers=1, seed=3)
    for replicate in (0, 54, 55):  # The block of samples fills up in the middle of episode 54.
        alone = simulate("sudden_braking", seed=3, replicate=replicate)
        assert_same_episode(tmp_path / "all", replicate, alone.path)


def test_adding_a_scenario_or_replicates_changes_no_episode(tmp_path):
    sweep(TRAFFIC, 3, tmp_path / "few", workers=1)
    sweep(["sudden_braking", TRAFFIC], 5, tmp_path / "more", workers=1)
    for replicate in range(3):
        assert_same_episode(tmp_path / "more", 5 + replicate, tmp_path / "few", replicate)


def test_two_policies_meet_the_same_parameters_and_arrivals(tmp_path):
    met = []
    for policy in ("default", "none"):
        sweep(TRAFFIC, 8, tmp_path / policy, workers=1, policy=policy)
        steps = [(it["episode"], it["t_ms"]) for it in rows(tmp_path / policy, "events") if it["name"] == "step"]
        met.append((steps, [it["parameters"] for it in rows(tmp_path / policy, "episodes")]))
    assert met[0] == met[1]
    assert len(met[0][0]) > 16
    assert rows(tmp_path / "default", "actions") != rows(tmp_path / "none", "actions")


def test_long_episodes_are_split_into_parts_and_keep_their_ends(tmp_path, monkeypatch, simulate):
    monkeypatch.setattr(chunks, "PART_ROWS", 30_000)
    sweep("drowsy_night_drive", 1, tmp_path / "split", duration="2h", policy="none")
    assert len(list((tmp_path / "split" / "truth").iterdir())) == 3
    alone = simulate("drowsy_night_drive", duration="2h", policy="none", replicate=0)
    assert_same_episode(tmp_path / "split", 0, alone.path)


@pytest.fixture(scope="module")
def three_scenarios():
    return make_plan([TRAFFIC, "sudden_braking", {"duration": "1s"}])


@given(replicates=st.integers(1, 333_333))
def test_chunks_hold_each_episode_once_in_few_files(three_scenarios, replicates):
    cut = chunks.cut(three_scenarios, replicates)
    assert (cut[0].episodes.start, cut[-1].episodes.stop) == (0, 3 * replicates)
    assert all(a.episodes.stop == b.episodes.start and a.parts.stop == b.parts.start for a, b in pairwise(cut))
    assert all(it.parts and len(it.episodes) == len(it.replicates) > 0 for it in cut)
    assert 8 * cut[-1].parts.stop < 1000 or 3 * replicates > 300_000


def test_a_failing_policy_fails_only_its_episodes_and_the_command_says_how_to_repeat_them(command, tmp_path):
    (tmp_path / "picky_policy.py").write_text(
        "def policy(seen):\n    if seen.context['get_vehicle_speed']['value'] > 70:\n        raise KeyError('fast')\n"
    )
    for name, parameters in {"my road": "{v: {each: [50, 90]}}", "other": "{v: 50, w: 1}"}.items():
        text = f"{{duration: 2s, parameters: {parameters}, setup: {{car: {{speed_kph: $v}}}}}}"
        (tmp_path / f"{name}.yaml").write_text(text)
    arguments = ["sweep", "my road.yaml", "other.yaml", "--episodes", 4, "--workers", 1, "--out", "rec", "--no-plot"]
    arguments += ["--policy", "picky_policy:policy", "--seed", 5, "--set", "w=2"]
    result = command(*arguments)
    assert result.status == 1
    assert [it["outcome"] for it in rows(tmp_path / "rec", "episodes")] == 2 * ["completed", "error"] + 4 * [
        "completed"
    ]
    assert "2 episodes failed:\n  episode 1: the policy picky_policy:policy failed: KeyError: 'fast'" in result.out

    again = command(*arguments, "--resume", "--json")
    failure = json.loads(again.out)["failed"][1]
    assert (again.status, failure["episode"]) == (1, 3)
    assert failure["command"] in result.out
    assert command(*shlex.split(failure["command"])[1:], "--out", "alone", "--no-plot").status == 1
    assert_same_episode(tmp_path / "rec", 3, tmp_path / "alone")


def test_draws_that_cannot_be_resolved_fail_only_their_episodes(command, tmp_path):
    # The mean is a valid speed, and the tail is not.
    (tmp_path / "tail.yaml").write_text(
        "duration: 2s\nparameters: {v: {exponential: 150}}\nsetup: {car: {speed_kph: $v}}\n"
        "expect: [{never: truth.speed_kph > $v}]"
    )
    result = command("sweep", "tail.yaml", "--episodes", 30, "--out", "rec", "--json")
    episodes = rows(tmp_path / "rec", "episodes")
    speeds = {outcome: [] for outcome in ("completed", "error")}
    for episode in episodes:
        speeds[episode["outcome"]].append(json.loads(episode["parameters"])["v"])
    assert (result.status, len(episodes)) == (1, 30)
    assert max(speeds["completed"]) < min(speeds["error"])
    failed = json.loads(result.out)["failed"]
    assert len(failed) == len(speeds["error"])
    assert all("tail.yaml:3: setup.car.speed_kph" in it["error"] for it in failed)


def test_any_exception_in_an_episode_is_recorded(tmp_path, monkeypatch):
    run_until = Episode.run_until

    def faulty(self, t_ms):
        if self.script.parameters.get("glance") == "3s":
            run_until(self, 700)
            raise ZeroDivisionError("in a model")
        run_until(self, t_ms)

    sweep(TRAFFIC, 3, tmp_path / "sound", workers=1)
    monkeypatch.setattr(Episode, "run_until", faulty)
    sweep(TRAFFIC, 3, tmp_path / "faulty", workers=1)
    (episode,) = rows(tmp_path / "faulty", "episodes", 1)
    assert (episode["outcome"], episode["duration_ms"]) == ("error", 700)
    (error,) = [it for it in rows(tmp_path / "faulty", "events") if it["name"] == "error"]
    assert json.loads(error["detail"]) == {"message": "ZeroDivisionError: in a model"}
    assert_same_episode(tmp_path / "faulty", 2, tmp_path / "sound", 2)


def test_the_summary_counts_outcomes_and_expectations_and_fails_on_neither(command, tmp_path):
    (tmp_path / "road.yaml").write_text(
        "duration: 2s\nparameters: {v: {each: [50, 60, 90]}}\nsetup: {car: {speed_kph: $v}}\n"
        "expect: [{never: truth.speed_kph > 70}]"
    )
    result = command("sweep", "road.yaml", "--episodes", 6, "--out", "rec")
    lines = [line.split() for line in result.out.splitlines()]
    assert result.status == 0
    assert ["road", "6"] in lines
    assert ["70", "4", "2", "0"] in [line[-4:] for line in lines]
    assert ["Recording:", "rec"] in lines


def holding_a_connection():
    connection = sqlite3.connect(":memory:")
    return lambda observation: [] if connection else None


@pytest.mark.parametrize(
    ("scenarios", "episodes", "options", "message"),
    [
        ([], 1, {}, "at least one scenario"),
        (TRAFFIC, 0, {}, "episodes: expected a whole number from 1 to 1,000,000, got 0"),
        (TRAFFIC, 2.5, {}, "episodes: expected a whole number"),
        ([TRAFFIC, "sudden_braking"], 600_000, {}, "1,200,000 in all, and the limit is 1,000,000"),
        ([TRAFFIC, TRAFFIC], 1, {}, "two scenarios are named 'traffic'"),
        (TRAFFIC, 1, {"settings": {"speed": {"uniform": [-10, 90]}}}, "setup.car.speed_kph"),
        (TRAFFIC, 1, {"workers": 0}, "workers: expected a whole number"),
        (TRAFFIC, 1, {"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "not both"),
        (TRAFFIC, 1, {"scheduler": ""}, "scheduler: expected the address"),
        (TRAFFIC, 1, {"resume": True, "overwrite": True}, "one or the other"),
        (
            TRAFFIC,
            99,
            {"workers": 2, "policy": holding_a_connection()},
            "cannot be sent to other processes.*--workers 1",
        ),
    ],
)
def test_bad_input_leaves_nothing_behind(tmp_path, scenarios, episodes, options, message):
    with pytest.raises(sim.InputError, match=message):
        sweep(scenarios, episodes, tmp_path / "new" / "rec", **options)
    assert not list(tmp_path.iterdir())


def test_a_recording_is_replaced_only_with_overwrite(tmp_path):
    sweep(TRAFFIC, 40, tmp_path / "rec", workers=1)
    with pytest.raises(sim.InputError, match="already here"):
        sweep(TRAFFIC, 2, tmp_path / "rec")
    assert len(files(tmp_path / "rec")) > 8
    assert manifest(tmp_path / "rec")["sweep"]["episodes"] == 40
    sweep(TRAFFIC, 2, tmp_path / "rec", overwrite=True)
    assert_same(tmp_path / "rec", sweep(TRAFFIC, 2, tmp_path / "fresh").path)
