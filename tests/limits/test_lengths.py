import json

import pytest

import sim
from sim.scenario import scenario

RULE = {"when": "get_vehicle_speed.value > 1", "call": {"request_safe_mode": {"enabled": True}}}


def named(count):
    return [{"name": f"n{number}"} for number in range(count)]


@pytest.fixture
def validate(tmp_path):
    def validate(data):
        (tmp_path / "file.json").write_text(json.dumps(data))
        return sim.validate(tmp_path / "file.json")

    return validate


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"rules": {f"r{it}": RULE for it in range(1001)}}, "rules: has 1,001 entries, more than the limit of 1,000"),
        ({"checks": named(1001)}, "checks: has 1,001 entries, more than the limit of 1,000"),
        ({"timeline": [{}] * 10_001}, "timeline: has 10,001 entries, more than the limit of 10,000"),
        ({"expect": named(10_001)}, "expect: has 10,001 entries, more than the limit of 10,000"),
        ({"parameters": {"a": {"each": [1] * 10_001}}}, "each: has 10,001 entries, more than the limit of 10,000"),
        ({"parameters": {"a": {"integers": [1, 2, 3]}}}, "integers: has 3 entries, more than the limit of 2"),
        ({"name": "n" * 101}, "name: has 101 characters, more than the limit of 100"),
    ],
    ids=lambda it: it.partition(":")[0] if isinstance(it, str) else "",
)
def test_what_is_too_long_is_told_its_limit(validate, data, message):
    with pytest.raises(sim.InputError, match=message):
        validate(data)


def braking(count):
    """A scenario with `count` steps, each with a parameter of its own."""
    names = [f"p{number}" for number in range(count)]
    return {
        "duration": "1s",
        "parameters": {name: {"uniform": [3, 8]} for name in names},
        "setup": {"lead": {}},
        "timeline": [{"at": "1s", "do": "lead.brake", "with": {"decel_mps2": f"${name}"}} for name in names],
    }


def test_twice_the_parameters_take_twice_the_work_to_validate(validate, monkeypatch):
    reads, read_step = [], scenario.read_step
    monkeypatch.setattr(scenario, "read_step", lambda data, **rest: reads.append(data) or read_step(data, **rest))
    validate(braking(40))
    for_40 = len(reads)
    validate(braking(80))
    assert 0 < len(reads) - for_40 <= 2 * for_40


@pytest.mark.parametrize("faulty", [0, 15, 16, 39])
def test_each_of_many_parameters_is_tried_at_its_ends(validate, faulty):
    data = braking(40)
    data["parameters"][f"p{faulty}"] = {"uniform": [3, 16]}
    with pytest.raises(sim.InputError, match=rf"timeline\[{faulty}\].with.decel_mps2: .*got 16"):
        validate(data)
