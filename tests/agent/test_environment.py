import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import sim
from sim.agent.environment import Costs

ID = "sim.agent.environment:das-sim/Drive-v0"
SAFE_MODE = ("request_safe_mode", {"enabled": True})


def play(env, choose, **reset):
    observation, info = env.reset(**reset)
    rewards, terminated, truncated = [], False, False
    while not (terminated or truncated):
        observation, reward, terminated, truncated, last = env.step(choose(len(rewards), observation))
        rewards.append(reward)
    return rewards, terminated, info | last


def test_gymnasiums_own_checker_has_nothing_to_say():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gymnasium.make(ID, scenarios=["sudden_braking", "hands_off"], render_mode=None).unwrapped)


def test_an_observation_is_the_drives_own_in_numbers():
    env = gymnasium.make(ID, scenarios="road_works", step="7s", calls=[SAFE_MODE]).unwrapped
    env.reset(seed=1)
    for number in range(8):
        vector = dict(zip(env.features, env.step(int(number == 0))[0].tolist(), strict=True))
        seen = env.drive.observe()
        expected = {f"held_s.{name}": ms / 1000 for name, ms in seen.held_ms.items()}
        expected["ago_s.request_safe_mode"] = seen.actions["request_safe_mode"]["ago_ms"] / 1000
        for name, column in env.drive.registry.columns.items():
            value = seen.context[name.split(".")[0]].get(name.split(".")[1])
            expected[name] = -1 if value is None else column.code(value) if column.scalar else len(value)
        assert {name: vector[name] for name in expected} == pytest.approx(expected)
    assert not [name for name in env.features if "truth" in name]


def test_the_reward_is_as_documented():
    scenario = {"duration": "10s", "setup": {"car": {"speed_kph": 80}}, "expect": [{"call": "trigger_hud_warning"}]}
    env = gymnasium.make(ID, scenarios=scenario, step="1s", calls=[SAFE_MODE])
    rewards, terminated, _ = play(env, lambda number, _: int(number == 6))
    assert (rewards, terminated) == (pytest.approx([0] * 6 + [-1.1, -0.1, -0.1, -20.1]), False)


def test_a_crash_terminates_and_the_info_repeats_the_episode():
    env = gymnasium.make(ID, scenarios="sudden_braking", step="1s", costs=Costs(failed_expectation=0))
    played = (play(env, lambda *_: 0, seed=seed) for seed in range(200))
    rewards, _, info = next(it for it in played if it[1])
    assert (sum(rewards), info["result"].outcome) == (-200, "crash")
    with sim.Drive(
        "sudden_braking", policy=None, record=False, seed=info["seed"], replicate=info["replicate"]
    ) as drive:
        drive.advance(len(rewards) * 1000 - 1000)
        assert not drive.truth()["crashed"]
        drive.advance(len(rewards) * 1000)
        assert drive.truth()["crashed"]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_it_runs_vectorised():
    envs = gymnasium.make_vec("das-sim/Drive-v0", 2, scenarios="pedestrian_runs_out", step="5s")
    envs.reset(seed=0)
    assert np.any([np.logical_or(*envs.step(np.zeros(2, int))[2:4]) for _ in range(5)], axis=0).all()


def test_bad_input_is_named():
    with pytest.raises(sim.InputError, match="calls: unknown Action 'honk'"):
        gymnasium.make(ID, scenarios="hands_off", calls=[("honk", {})])
    for options, message in [
        ({"calls": ["request_safe_mode"]}, "calls: expected an Action and its arguments"),
        ({"costs": {"call": 2}}, "costs: expected a sim.agent.environment.Costs"),
        ({"scenarios": []}, "scenario"),
        ({"scenarios": [{"duration": "1s"}, {"duration": "2s"}]}, "name"),
    ]:
        with pytest.raises(sim.InputError, match=message):
            gymnasium.make(ID, **{"scenarios": "hands_off", **options})
    with pytest.raises(TypeError, match="seed"):  # A seed goes to `reset`, and must not be ignored here.
        gymnasium.make(ID, scenarios="hands_off", seed=3)
    env = gymnasium.make(ID, scenarios="hands_off")
    with pytest.raises(sim.InputError, match="unknown scenario of this environment"):
        env.reset(options={"scenario": "smog"})
    env.reset()
    with pytest.raises(sim.InputError, match="expected an action from 0"):
        env.unwrapped.step(-1)
