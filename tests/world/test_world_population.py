"""Drivers differ as the published figures say, and show their sleepiness in their eyes."""

import numpy as np
import pytest

import sim


def last_truths(scenario, count):
    truths = []
    for replicate in range(count):
        with sim.Drive(scenario, policy="none", record=False, replicate=replicate) as drive:
            drive.advance(drive.duration_ms)
            truths.append(drive.truth())
    return {name: np.array([it[name] for it in truths]) for name in truths[0]}


def test_each_replicate_has_a_driver_of_its_own():
    truth = last_truths({"duration": "100ms"}, 200)
    assert truth["kss"].std() == pytest.approx(0.84, rel=0.2)
    assert truth["heart_rate_bpm"].std() == pytest.approx(7.7, rel=0.15)


def test_a_scenario_can_fix_a_trait_and_a_steady_driver_is_typical():
    fixed = last_truths({"duration": "100ms", "draws": {"driver.sleepiness": 0.5}}, 5)
    steady = last_truths({"duration": "100ms", "setup": {"driver": {"steady": True}}}, 5)
    assert len({*fixed["kss"], *steady["kss"]}) == len(set(steady["body_c"])) == 1
    assert len(set(fixed["body_c"])) > 1


def test_blinks_lengthen_with_sleepiness_and_add_up_to_perclos(drive):
    holding = "duration: 10min\ntick: 20ms\ntimeline: [{every: 1s, do: driver.sleepiness, with: {kss: %s}}]"
    alert, drowsy = (drive(holding % kss).truth for kss in (3, 8))
    assert (alert.blink_ms.mean(), drowsy.blink_ms.mean()) == pytest.approx((200, 260), rel=0.07)
    assert 14 <= (alert.blinking & ~alert.blinking.shift(fill_value=False)).sum() / 10 <= 21
    assert drowsy.perclos.loc[120:].mean() == pytest.approx((drowsy.blinking | drowsy.eyes_closed).mean(), rel=0.12)


def test_the_pedals_show_what_the_car_does(drive):
    truth = drive("duration: 20s\ntimeline: [{at: 5s, do: car.park}]").truth
    assert truth.accelerator[4] > 0 == truth.brake[4]
    assert truth.brake[8] > 0 == truth.accelerator[8]
