import json
import shlex
from pathlib import Path
from xml.dom import minidom

import numpy as np
import pytest

import sim
from sim.evaluation.evidence import FALSE_ALARM_CHANCE, e_value

HANDS = {
    "name": "<hands>",
    "duration": "25s",
    "parameters": {"at": {"uniform": ["1s", "3s"]}},
    "setup": {"car": {"speed_kph": 116}, "lane": {"assist": True}, "driver": {"steady": True, "heeds": 0}},
    "timeline": [{"at": "$at", "do": "driver.hands_off"}],
}
LATE = {"policy.hands_off": "20s"}


def worse(scorecard):
    return [(it["scenario"], it["measure"]) for it in scorecard.worse]


@pytest.mark.parametrize(("worse", "better"), [(0, 0), (1, 0), (18, 0), (30, 12), (3, 9)])
def test_the_evidence_is_the_likelihood_ratio_of_a_uniform_chance_above_a_half(worse, better):
    chances = np.linspace(0.5, 1, 200_001)
    ratios = (2 * chances) ** worse * (2 - 2 * chances) ** better
    assert e_value(worse, better) == pytest.approx(2 * np.trapezoid(ratios, chances), rel=1e-6)


def test_a_fair_coin_seldom_gives_enough_evidence_however_often_one_looks():
    reached, chances = 0.0, np.ones(1)
    for count in range(1, 101):
        chances = np.convolve(chances, [0.5, 0.5])
        enough = [e_value(heads, count - heads) >= 1 / FALSE_ALARM_CHANCE for heads in range(count + 1)]
        reached, chances[enough] = reached + chances[enough].sum(), 0
    assert 0.01 < reached <= FALSE_ALARM_CHANCE


def test_a_regression_fails_the_command_and_comes_with_a_command_that_shows_it(command):
    Path("hands.json").write_text(json.dumps(HANDS))
    arguments = "evaluate", "hands.json", "--set", "policy.hands_off=20s", "--episodes", 12, "--workers", 1
    result = command(*arguments, "--baseline", "default", "--junit", "out.xml", "--report", "out.html")
    assert result.status == 1
    assert "<hands>: failures of `hands_off` go from 0 to 12 in 12 episodes" in result.out
    (failure,) = minidom.parse("out.xml").getElementsByTagName("failure")
    assert command(*shlex.split(failure.firstChild.data)[1:], "--out", "case", "--no-plot").status == 0
    assert sim.check("case")["hands_off"].failures[0].came in " ".join(result.out.split())
    page = Path("out.html").read_text(encoding="utf-8")
    assert "<hands>" not in page
    assert page.index("WORSE than default, in &lt;hands&gt;") < page.index("<table>")
    assert "--overwrite" in command(*arguments, "--report", "out.html").err


def test_an_unclear_scenario_gets_more_episodes_and_a_clear_one_does_not():
    calm = HANDS | {"name": "calm", "timeline": []}
    scorecard = sim.evaluate([HANDS, calm], baseline="default", settings=LATE, episodes=2, workers=1)
    assert worse(scorecard) == [("<hands>", "hands_off")]
    assert [it["episodes"] for it in scorecard.to_dict()["scenarios"].values()] == [16, 2]


def test_the_scorecard_has_the_figures_of_a_recorded_sweep(tmp_path):
    options = {"policy": "relaxed", "seed": 3, "workers": 1}
    card = sim.evaluate("sudden_braking", episodes=12, **options).to_dict()["scenarios"]["sudden_braking"]
    recording = sim.sweep("sudden_braking", card["episodes"], tmp_path, **options)
    crashes = recording.frame("events").query("name == 'crash'")
    assert card["crashes"] == crashes.episode.nunique() > 0
    harm_kph = sum(json.loads(it)["harm_kph"] for it in crashes.detail) / card["episodes"]
    assert card["harm_kph"] == pytest.approx(harm_kph, abs=1e-3)
    recorded = [it.tally for it in sim.check(recording).results if it.status != "not applicable"]
    judged = {it["name"]: (it["passed"], it["failed"]) for it in card["checks"] if it["kind"] != "intervention"}
    assert judged == {it.expectation: (it.passed, it.failed) for it in recorded}


def test_a_needless_stop_is_worse_and_compare_sees_it_too(tmp_path):
    stop = {"execute_emergency_stop_pull_over": {"enabled": True, "reason": "Too fast"}}
    rules = {"extends": "default", "rules": {"stop": {"when": "get_vehicle_speed.value > 110", "call": stop}}}
    (policy := tmp_path / "stops.json").write_text(json.dumps(rules))
    calm = HANDS | {"duration": "2s", "timeline": []}
    assert ("<hands>", "needless_stop") in worse(sim.evaluate(calm, policy=policy, baseline="default", workers=1))
    a, b = (sim.sweep(calm, 2, tmp_path / name, policy=it, workers=1) for name, it in (("a", "default"), ("b", policy)))
    assert {it["check"]: it["newly_failed"] for it in sim.compare(a, b).checks}["needless_stop"] == 2


def test_a_slow_copy_of_the_baseline_is_late_but_not_worse():
    rules = sim.load_policy("default")
    look = HANDS | {"duration": "8s", "timeline": [{"at": "$at", "do": "driver.look"}]}
    options = {"baseline": "default", "episodes": 12, "workers": 1}
    data = sim.evaluate(look, policy=lambda seen: sim.Decision(rules(seen), 400), **options).to_dict()
    (check,) = [it for it in data["scenarios"]["<hands>"]["checks"] if it["name"] == "distraction"]
    assert check["failed"] == check["baseline_failed"] > 0
    assert data["ok"]
    assert "a latency of 400ms" in data["notes"][0]
    assert not sim.evaluate(look, policy=lambda seen: [], **options).ok


def test_a_policy_that_raises_does_not_pass():
    scorecard = sim.evaluate(HANDS, policy=lambda seen: 1 / 0, episodes=2, workers=1)
    assert not scorecard.ok
    assert "ZeroDivisionError" in scorecard.errors[0]["error"]


def test_a_baseline_that_raises_is_no_pass_and_its_own_command_is_given(command):
    options = ["--episodes", 1, "--workers", 1, "--set", "policy.moving=9"]
    result = command("evaluate", "hands_off", "--baseline", "json:loads", *options)
    assert (result.status, "Nothing is worse" in result.out) == (1, False)
    assert "sim run hands_off --seed 0 --policy json:loads --replicate 0\n" in result.out


def test_each_case_of_a_scenario_is_run_or_said_to_be_left_out():
    speeds = {"duration": "100ms", "parameters": {"kph": {"each": list(range(1, 31))}}}
    speeds |= {"setup": {"car": {"speed_kph": "$kph"}}, "expect": [{"never": "truth.speed_kph > 29.5"}]}
    whole, part = (sim.evaluate(speeds, episodes=it, rules="none", workers=1).to_dict() for it in (None, 2))
    assert [(it["passed"], it["failed"]) for it in whole["scenarios"]["scenario"]["checks"]] == [(29, 1)]
    assert (whole["notes"], "first 2 of the 30 cases" in part["notes"][0]) == ([], True)
