"""`sim evaluate`, with a model behind a real HTTP endpoint as the policy."""

import json
import shlex
from pathlib import Path

import pytest

import sim
from tests.agent.test_model_policy import KEY, QUIET, as_the_rules

LOOK = {
    "duration": "4s",
    "setup": {"car": {"speed_kph": 80}},
    "timeline": [{"at": "0s", "do": "driver.look", "for": "4s"}],
    "expect": [{"name": "spoken", "call": "trigger_voice_prompt"}],
}


@pytest.fixture
def evaluate(command, endpoint, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    Path("look.json").write_text(json.dumps(LOOK))

    def run(script, *more):
        model = ["--policy", endpoint(script).url, "--model", "m", "--latency", "200ms", "--key-env", "MY_KEY"]
        return command("evaluate", "look.json", *model, "--workers", 1, *more)

    return run


@pytest.mark.slow
def test_a_model_passes_if_it_has_learnt_the_baseline_and_fails_if_it_is_silent(evaluate, command):
    gate = ["--baseline", "default", "--episodes", 14, "--json"]
    assert evaluate(as_the_rules, *gate).status == 0
    result = evaluate(lambda *_: QUIET, *gate)
    (loss,) = [it for it in json.loads(result.out)["worse"] if it["measure"] == "spoken"]
    assert (result.status, KEY in result.out) == (1, False)
    assert command(*shlex.split(loss["command"])[1:], "--out", "case", "--no-plot").status == 0
    assert sim.load("case").manifest["policy"]["latency_ms"] == 200
    assert sim.check("case")["spoken"].status == "failed"


def test_a_model_that_times_out_does_not_pass_for_a_silent_one(evaluate, monkeypatch):
    def no_answer(*_):
        raise TimeoutError

    monkeypatch.setattr("sim.agent.endpoint.Endpoint._post", no_answer)
    assert "TIMED OUT in 2 of its decisions" in evaluate(None, "--episodes", 2, "--timeout", "9s").out


def test_an_endpoint_that_is_down_stops_the_command_and_leaves_no_report(evaluate):
    result = evaluate(lambda *_: (503, "busy"), "--junit", "out.xml")
    assert (result.status, result.out, Path("out.xml").exists()) == (1, "", False)
    assert "answered 503" in result.err
