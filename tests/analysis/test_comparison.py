import json
from math import comb

import numpy as np
import pytest

import sim
from sim.analysis.comparison import mean_interval, share_interval, student_t

GRIP = "get_steering_grip_status"
SCENARIO = {
    "name": "hands",
    "duration": "20s",
    "parameters": {"at": {"each": ["2s", "4s"]}},
    "setup": {"car": {"speed_kph": 80}},
    "sensors": {"preset": "perfect", "all": {"delay": "300ms"}},
    "timeline": [{"at": "$at", "do": "driver.hands_off", "for": "2s"}],
}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    def run(episodes=10, scenario=SCENARIO, **options):
        out = tmp_path_factory.mktemp("sweep") / "rec"
        sim.sweep([scenario], episodes, out, workers=1, **options)
        return out

    return run


@pytest.fixture(scope="module")
def base(sweep):
    return sweep()


def test_a_longer_delay_is_the_difference_in_latency(sweep, base, command, tmp_path):
    slower = sweep(12, settings={"sensors.all.delay": "800ms"})
    data = json.loads(command("compare", base, slower, "--json", "--report", "pair.html").out)
    latency = data["differences"]["latency_ms"]
    assert [latency[it] for it in ("a", "b", "difference", "pairs", "higher", "lower")] == [300, 800, 500, 10, 10, 0]
    assert 400 < latency["low"] < 500 < latency["high"] < 600
    crashes = data["differences"]["crash_share"]
    assert crashes["low"] < crashes["difference"] == 0 < crashes["high"]
    assert data["differences"]["ttc_at_warning_s"]["difference"] is None
    assert data["notes"] == ["Left out, for want of a pair: 2 only in B."]
    assert "Onset to detection" in (tmp_path / "pair.html").read_text(encoding="utf-8")


def test_a_miss_is_counted_and_its_pair_is_said_to_be_left_out_of_the_latency(sweep, base):
    settings = {f"sensors.{GRIP}.misses": 1}
    differences = sim.compare(base, sweep(settings=settings), only=GRIP).to_dict()["differences"]
    assert differences["misses_per_episode"]["difference"] == 1
    assert [differences["latency_ms"][it] for it in ("pairs", "only_in_a", "only_in_b")] == [0, 10, 0]


def test_times_are_compared_within_a_kind_of_hazard(sweep):
    both = SCENARIO | {"timeline": [*SCENARIO["timeline"], {"at": "9s", "do": "driver.look", "for": "1s"}]}
    slow = {f"sensors.{GRIP}.delay": "2s"}
    a, b = sweep(2, both, settings=slow), sweep(2, both, settings=slow | {f"sensors.{GRIP}.misses": 1})
    assert sim.compare(a, b).to_dict()["differences"]["latency_ms"]["difference"] == 0


def test_crashes_are_those_of_the_episodes_table(sweep, command):
    a, b = (sweep(30, "sudden_braking", policy=policy, duration="40s") for policy in ("none", "default"))
    crashed = [sim.load(it).frame("episodes").outcome == "crash" for it in (a, b)]
    crashes = sim.compare(a, b).to_dict()["differences"]["crash_share"]
    assert crashes["difference"] == pytest.approx(crashed[1].mean() - crashed[0].mean(), abs=1e-6)
    assert crashes["lower"] == (crashed[0] & ~crashed[1]).sum() > 0
    lines = command("compare", a, b).out.splitlines()
    assert max(len(line) for line in lines[2:] if not line.startswith("  sim ")) <= 100
    assert next(line for line in lines if line.startswith("Crashes")).endswith("lower")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 7}, "(10 only in A, 1 only in B): A has hands with seed 0, and B has hands with seed 7"),
        ({"duration": "10s"}, "(9 only in A, 1 of unequal duration)"),
    ],
)
def test_recordings_that_do_not_pair_are_refused(sweep, base, command, options, message):
    result = command("compare", base, sweep(1, **options))
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_one_pair_has_no_interval_and_other_parameters_are_noted(sweep, base):
    data = sim.compare(base, sweep(1, settings={"at": "5s"})).to_dict()
    assert (data["pairs"], data["differences"]["latency_ms"]["low"]) == (1, None)
    assert "parameters differ" in data["notes"][-1]


@pytest.mark.parametrize(("freedom", "tabled"), [(1, 12.706), (2, 4.303), (9, 2.262), (30, 2.042), (10**6, 1.960)])
def test_student_s_t_is_as_in_the_tables(freedom, tabled):
    assert student_t(freedom) == pytest.approx(tabled, abs=1e-3)


def test_wilson_s_interval_for_no_hits_ends_at_z_squared_over_n_plus_z_squared():
    assert share_interval(0, 100) == pytest.approx((0, 3.8415 / 103.8415), abs=1e-5)


@pytest.mark.parametrize("pairs", [10, 100, 1000])
@pytest.mark.parametrize(("worse", "better"), [(0.001, 0), (0.004, 0), (0.007, 0), (0.01, 0.003), (0.02, 0.02)])
def test_the_interval_covers_rare_differences_in_95_cases_of_100(pairs, worse, better):
    covered = 0
    for ups in range(min(pairs, 45) + 1):
        for downs in range(min(pairs - ups, 45 if better else 0) + 1):
            rest = pairs - ups - downs
            chance = comb(pairs, ups) * comb(pairs - ups, downs) * worse**ups * better**downs
            low, high = mean_interval(np.repeat([1.0, -1.0, 0.0], [ups, downs, rest]), step=1)
            covered += chance * (1 - worse - better) ** rest * (low <= worse - better <= high)
    assert covered >= 0.95


def test_one_episode_is_compared_with_its_partner_whatever_its_number(tmp_path):
    names = ["sudden_braking", "hands_off"]
    a, b = (sim.sweep(order, 2, tmp_path / order[0], duration="1s", workers=1) for order in (names, names[::-1]))
    assert sim.compare(a, b, episode=1).pairs.select("episode", "episode_b").rows() == [(1, 3)]
