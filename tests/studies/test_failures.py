"""`sim search`, its map and `sim estimate`, on a failure whose probability is known exactly."""

import json
import shlex
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread
from scipy import stats

import sim
from sim.studies import estimate
from sim.studies.failures import CRASH_MARGINS, Sample
from sim.studies.influence import Influence
from sim.studies.mixture import Mixture
from validation.known_failure import Load, probability_given, scenario

KNOWN = {"models": Load, "policy": "none", "workers": 1}
NEVER = {"duration": "100ms", "parameters": {"speed": {"uniform": [50, 60]}}, "setup": {"car": {"speed_kph": "$speed"}}}


def stop_after(count):
    def progress(done, total):
        if done >= count:
            raise KeyboardInterrupt

    return progress


def test_a_search_finds_one_in_a_million_and_keeps_only_the_draws_that_matter():
    found = sim.search(scenario(1e-6), failures=1, episodes=600, **KNOWN)
    (failure,) = found.failures
    assert failure.found_after <= found.episodes <= 600
    assert set(failure.case.draws) <= {f"load.part_{it}" for it in range(4)}
    assert failure.share_with_other_draws == pytest.approx(
        probability_given(**failure.case.parameters, probability=1e-6), abs=0.1
    )
    again = sim.Drive(
        scenario(1e-6), models=Load, record=False, replicate=failure.case.replicate, settings=failure.case.settings
    )
    again.advance("100ms")
    assert again.finish().failed


@pytest.mark.slow
def test_the_command_of_a_failure_repeats_it(command):
    varied = ["--vary", "sensors.all.delay=0ms..500ms", "--set", "decel=8", "--policy", "relaxed", "--seed", 7]
    result = command(
        "search", "sudden_braking", "--failure", "crash", "--failures", 1, "--workers", 1, "--json", *varied
    )
    (failure,) = json.loads(result.out)["failures"]
    assert command(*shlex.split(failure["command"])[1:], "--no-plot", "--out", "again").status == 0
    events = sim.load("again").frame("events")
    harm_kph = sum(json.loads(it)["harm_kph"] for it in events[events.name == "crash"].detail)
    assert failure["reason"] == f"a crash, with a harm of {harm_kph:.1f} km/h"


def test_a_search_that_finds_nothing_spends_its_episodes_and_no_more():
    found = sim.search(NEVER | {"expect": [{"never": "truth.speed_kph > 70"}]}, episodes=70, workers=1)
    assert (found.episodes, found.failures) == (70, [])
    assert found.least_margins == dict.fromkeys(CRASH_MARGINS) | {
        "never truth.speed_kph > 70": pytest.approx(10, abs=0.5)
    }


def test_an_expectation_of_a_share_is_searched_only_if_it_is_named():
    mostly = NEVER | {"expect": [{"never": "truth.speed_kph > 55", "share": 0.3}]}
    found = [sim.search(mostly, failure=it, failures=1, episodes=24, workers=1).failures for it in (None, 1)]
    assert list(map(len, found)) == [0, 1]


@pytest.mark.slow
def test_a_map_is_on_the_right_side_of_the_exact_contour(tmp_path):
    found = sim.failure_map(scenario(0.3), "a", "b", settings={"a": {"uniform": [-1, 3]}}, **KNOWN)
    exact = np.array([[probability_given(a, b, 0.3) for a in found.x.values] for b in found.y.values])
    assert found.runs.sum() == 1024
    assert 0.3 < np.mean(exact > 0.5) < 0.7
    assert np.mean((found.probability > 0.5) != (exact > 0.5)) < 0.08
    assert imread(found.plot(tmp_path / "map.png")).std() > 0.1


@pytest.mark.slow
def test_a_map_takes_lists_and_durations(command):
    sides = ["--vary", "setup.weather.sky=clear,rain", "--map", "setup.weather.sky,glance"]
    found = json.loads(command("search", "sudden_braking", *sides, "--episodes", 20, "--workers", 1, "--json").out)
    assert np.shape(found["probability"]) == (32, 2)
    assert imread(found["path"]).size


@pytest.mark.slow
def test_an_estimate_of_one_in_ten_thousand_finds_both_causes():
    found = sim.estimate(scenario(1e-4), episodes=2500, **KNOWN)
    assert found.episodes == 2500
    assert found.probability == pytest.approx(1e-4, rel=0.3)
    assert found.low < found.probability < found.high < 2 * found.low
    assert set(found.drivers) == {"a", "b", *(f"draws.load.part_{it}" for it in range(4))}


def test_a_score_that_matters_at_both_ends_has_an_influence():
    scores, bells = Mixture.around(np.full((1, 3), 0.0), spread=2).sample(500, np.random.default_rng(0))
    margins, influence = 4 - scores[:, 0] - abs(scores[:, 1]), Influence()
    influence.learn(scores, bells, [Sample([it], [it < 0], "", {}, None) for it in margins])
    assert influence.columns.tolist() == [True, True, False]


def test_a_tail_that_the_scenario_refuses_does_not_stop_an_estimate():
    slow = NEVER | {"parameters": {"speed": {"normal": [45, 10]}}, "expect": [{"never": "truth.speed_kph < 15"}]}
    found = sim.estimate(slow | {"setup": NEVER["setup"] | {"driver": {"steady": True}}}, episodes=600, workers=1)
    assert found.probability == pytest.approx(stats.norm.cdf(-3), rel=0.4)


def test_a_common_failure_is_counted_plainly():
    found = sim.estimate(scenario(0.5), episodes=200, **KNOWN)
    wilson = stats.binomtest(found.failures, 200).proportion_ci(method="wilson")
    assert (found.probability, found.low, found.high) == pytest.approx((found.failures / 200, *wilson))


def test_no_interval_is_given_where_too_few_fail_or_one_weight_dominates(monkeypatch):
    found = sim.estimate(NEVER, episodes=100, workers=1)
    assert (found.probability, found.low, found.high) == (0, None, None)
    assert "0 of the 60 measured episodes failed" in found.refusal

    # Aimed far past one cause, nearly all failures weigh next to nothing.
    def astray(estimator, latest):
        return Mixture.around(7.0 * np.eye(1, estimator._standard().means.shape[1]))

    monkeypatch.setattr(estimate._Estimator, "_aimed", astray)
    found = sim.estimate(scenario(1e-4), episodes=200, **KNOWN)
    assert found.low is None
    assert "one episode carries" in found.refusal


@given(st.lists(st.floats(-3, 3), min_size=6, max_size=6), st.floats(0.01, 0.99))
def test_a_weight_is_the_ratio_of_the_densities_of_what_was_drawn(numbers, share):
    *means, scores = np.reshape(numbers, (3, 2))
    mixture = Mixture(np.array(means), np.array(spreads := [[0.8, 1], [1.3, 2]]), np.array([share, 1 - share]))
    parts = stats.norm.pdf(scores, means, spreads) / stats.norm.pdf(scores)
    expected = [mixture.shares @ parts.prod(axis=1), mixture.shares @ parts[:, 0]]
    assert mixture.ratio(np.array([scores, [scores[0], np.nan]])) == pytest.approx(expected)


def test_ctrl_c_keeps_what_was_found():
    with pytest.raises(sim.Interrupted) as stopped:
        sim.search(scenario(0.5), progress=stop_after(40), **KNOWN)
    assert stopped.value.result.failures
    with pytest.raises(sim.Interrupted) as stopped:
        sim.estimate(scenario(0.5), episodes=500, progress=stop_after(200), **KNOWN)
    found = stopped.value.result
    assert not found.complete
    assert found.probability == found.failures / found.episodes


def test_ctrl_c_before_any_episode_draws_no_map(command, tmp_path, monkeypatch):
    monkeypatch.setattr("sim.studies.failures.Subject.run", Mock(side_effect=KeyboardInterrupt))
    assert (command("search", "sudden_braking", "--map", "gap,decel").status, list(tmp_path.iterdir())) == (130, [])


def test_a_policy_that_raises_is_no_pass():
    with pytest.raises(sim.EpisodeError, match=r"ZeroDivisionError.*replicate 0"):
        sim.estimate(NEVER, policy=lambda seen: 1 / 0, workers=1)


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["search", "library"], "expected one scenario"),
        (["search", "sudden_braking", "--failure", "crsh"], "Did you mean 'crash'?"),
        (["search", "sudden_braking", "--map", "gap"], "expected two parameters"),
        (["search", "sudden_braking", "--map", "gap,gap"], "two different"),
        (["search", "sudden_braking", "--map", "gap,decel", "--set", "gap=30"], "--vary gap=LOW..HIGH"),
        (["search", "sudden_braking", "--map", "gap,decel", "--out", "map.txt"], "ending of a picture"),
        (["estimate", "sudden_braking", "--episodes", 5], "from 100 to"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(command, tmp_path, words, problem):
    result = command(*words)
    assert (result.status, list(tmp_path.iterdir())) == (2, [])
    assert problem in result.err


@pytest.mark.slow
def test_the_answers_are_the_same_on_any_workers(monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr("sim.sweeps.pools.CONNECT_WITHIN_S", 120)

    calm = {"duration": "30min"}

    def answers(**where):
        options = KNOWN | {"workers": None, "seed": 5} | where
        found = (
            sim.search(scenario(1e-4), failures=1, **options),
            sim.estimate(scenario(1e-3), episodes=1000, **options),
            sim.evaluate("sudden_braking", baseline="relaxed", episodes=4, **where),
            sim.tune("sudden_braking", {"policy.distracted": ["1s"]}, ordinary=calm, episodes=4, hours=1, **where),
        )
        return [it.to_dict() for it in found]

    alone = answers(workers=1)
    assert answers(workers=2) == alone
    shape = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", scheduler_kwargs={"dashboard": False}, **shape) as cluster:
        assert answers(scheduler=cluster.scheduler_address) == alone
