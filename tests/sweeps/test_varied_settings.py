"""Ranges and lists for a policy's parameters and for sensors, and the distributions that say how likely a value is."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import sim
from sim.scenario.distributions import Distribution, as_range

LOOKS_DOWN = {
    "name": "looks_down",
    "duration": "10s",
    "sensors": "perfect",
    "timeline": [{"at": "1s", "do": "driver.look", "with": {"direction": "down"}}],
}
RULES = """
parameters: {patience: 1s}
rules:
  note:
    when: get_driver_gaze_direction.direction == down for $patience
    call: {log_safety_event: {event_type: gaze, level: info}}
"""


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "patient.yaml").write_text(RULES)
    return tmp_path / "patient.yaml"


def test_each_episode_runs_with_the_values_that_it_records(tmp_path, policy):
    settings = {"policy.patience": {"uniform": ["1s", "4s"]}, "sensors.all.delay": {"each": ["0ms", "500ms"]}}
    recording = sim.sweep(LOOKS_DOWN, 8, tmp_path / "out", policy=policy, settings=settings, workers=1)
    drawn = [json.loads(it) for it in recording.frame("episodes").parameters]
    assert [it["sensors.all.delay"] for it in drawn] == ["0ms", "500ms"] * 4
    delays_ms = [0, 500] * 4
    due_ms = [
        1000 + delay_ms + round(1000 * float(it["policy.patience"][:-1]))
        for it, delay_ms in zip(drawn, delays_ms, strict=True)
    ]
    assert list(recording.frame("actions").groupby("episode").t_ms.min()) == due_ms
    assert len(set(due_ms)) == 8

    alone = sim.run(LOOKS_DOWN, out=tmp_path / "alone", plot=False, policy=policy, settings=settings, replicate=5)
    assert alone.frame("actions").t_ms.min() == due_ms[5]
    with pytest.raises(sim.InputError, match=r"policy\.patience differs from episode to episode"):
        sim.dataset.build([recording], tmp_path / "data")
    other = settings | {"sensors.all.delay": {"each": ["0ms", "1s"]}}
    with pytest.raises(sim.InputError, match="settings of the scenario"):
        sim.sweep(LOOKS_DOWN, 8, tmp_path / "out", policy=policy, settings=other, resume=True)


@pytest.mark.parametrize(
    ("vary", "problem"),
    [
        ("policy.confidnt=0.4..0.8", "Did you mean 'confident'"),
        ("policy.confident=0.8..0.4", "policy.confident: expected the lower bound first"),
        ("policy.confident=0.5", "expected a range such as"),
        ("policy.confident=0.5,loud", "loud"),
        ("sensors.all.delay=1s..1h", "sensors.all.delay"),
        ("sensors.get_vehicle_speed.channels.speed_kph.noise=0..1", "cannot vary"),
        ("gap={normal: [40, 20]}", "give it `within: [low, high]`"),
    ],
)
def test_a_bad_range_is_refused_before_anything_is_written(command, tmp_path, vary, problem):
    result = command("sweep", "sudden_braking", "--episodes", 2, "--vary", vary, "--out", tmp_path / "out")
    assert result.status == 2
    assert problem in result.err
    assert not (tmp_path / "out").exists()


def test_the_short_forms_of_a_range():
    assert as_range("-0.5..2") == {"uniform": [-0.5, 2]}
    assert as_range("1s..3s") == {"uniform": ["1s", "3s"]}
    assert as_range("mid, high") == as_range("[mid, high]") == {"each": ["mid", "high"]}


@given(st.floats(1e-6, 1 - 1e-6))
def test_a_normal_parameter_has_scipys_quantiles(quantile):
    whole, cut = (Distribution.read({"normal": [90, 10], **more}) for more in ({}, {"within": [85, 120]}))
    assert whole.at(quantile) == pytest.approx(stats.norm.ppf(quantile, 90, 10), rel=1e-4)
    assert cut.at(quantile) == pytest.approx(stats.truncnorm.ppf(quantile, -0.5, 3, 90, 10), rel=1e-4)


def test_a_lognormal_parameter_has_the_mean_and_deviation_that_it_was_given():
    reaction = Distribution.read({"lognormal": ["1.2s", "400ms"]})
    values_ms = [reaction.number_at(it) for it in (np.arange(10_000) + 0.5) / 10_000]
    assert (np.mean(values_ms), np.std(values_ms)) == pytest.approx((1200, 400), rel=0.005)
    assert stats.skew(np.log(values_ms)) == pytest.approx(0, abs=1e-6)
