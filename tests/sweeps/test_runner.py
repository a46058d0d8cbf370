"""The runner of unrecorded episodes, against recorded sweeps and single drives."""

import json
import os

import pytest

import sim
from sim.engine import make_plan
from sim.engine.plan import listed_scenarios
from sim.sweeps.runner import Runner, Trial, harm_kph, nuisance_per_h, to_the_end

HUD = sim.Call("trigger_hud_warning", {"message": "Look", "level": "danger"})


def results_of(plans, trials, take=to_the_end, workers=1, **options):
    with Runner(plans, take, workers=workers, **options) as runner:
        return list(runner.run(trials))


def test_a_trial_is_that_episode_of_a_sweep(tmp_path):
    recording = sim.sweep("sudden_braking", 20, tmp_path, policy="none", seed=4, workers=1)
    told = []
    plan = make_plan(["sudden_braking"], policy="none", seed=4)
    results = results_of([plan], [Trial(0, it) for it in range(20)], progress=lambda *it: told.append(it))
    rows = recording.table("episodes").to_pylist()
    assert [(it.outcome, it.parameters) for it in results] == [
        (it["outcome"], json.loads(it["parameters"])) for it in rows
    ]
    crashes = [json.loads(it["detail"]) for it in recording.table("events").to_pylist() if it["name"] == "crash"]
    assert harm_kph(results) == pytest.approx(sum(it["harm_kph"] for it in crashes) / 20)
    assert crashes
    assert told[-1] == (20, 20)


def test_a_trial_is_the_drive_with_the_same_seed_settings_and_draws():
    plans = [make_plan(["phone_distraction", "sudden_braking"], policy=it) for it in ("none", "default")]
    (usual,) = results_of(plans, [Trial(1, 3, plan=1, seed=9)])
    draws, settings = dict.fromkeys(usual.draws, 0.9), {"policy.confident": 0.3, "sensors.all.delay": "1s"}
    (result,) = results_of(plans, [Trial(1, 3, 1, 9, {"gap": 30}, draws, settings)])
    alone = sim.Drive("sudden_braking", record=False, seed=9, replicate=3, draws=draws, settings=settings | {"gap": 30})
    assert result == to_the_end(alone) != usual


@pytest.mark.parametrize(("every", "per_h"), [("1s", 2 * 360), ("20s", 2 * 180)])
def test_each_alert_interrupts_once_in_ten_seconds_at_most(every, per_h):
    def nag(seen):
        return (
            [HUD, HUD._replace(tool="trigger_voice_prompt")]
            if seen.actions.get(HUD.tool, {}).get("ago_ms", 1e9) >= int(every[:-1]) * 1000
            else []
        )

    results = results_of([make_plan([{"duration": "59900ms"}], policy=nag)], [Trial()])
    assert nuisance_per_h(results) == pytest.approx(per_h, rel=0.01)


def test_a_policy_that_raises_gives_a_result_with_its_error():
    (result,) = results_of([make_plan(["sudden_braking"], policy=lambda seen: 1 / 0)], [Trial()])
    assert result.outcome == "error"
    assert "ZeroDivisionError" in result.error


def test_library_stands_for_all_its_scenarios():
    assert listed_scenarios(["library", "mine.yaml"]) == [*(it.name for it in sim.scenarios()), "mine.yaml"]


@pytest.mark.slow
def test_two_workers_give_the_same_results_as_one_in_every_round():
    plans, trials = [make_plan(["sudden_braking"])], [Trial(0, it) for it in range(50)]
    expected, processes = results_of(plans, trials), set()
    with Runner(plans, lambda drive: (os.getpid(), to_the_end(drive)), workers=2) as runner:
        while len(processes) < 2:
            ran_in, results = zip(*runner.run(trials), strict=True)
            processes.update(ran_in)
            assert list(results) == expected
