"""`sim tune`, on a plain trade: the longer a policy lets a glance pass, the less it nags and the less it helps."""

import json
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text

import sim
from sim.engine import make_plan
from sim.studies.pictures import draw_front
from sim.studies.tuning import Figures, Point, front_of
from sim.sweeps.runner import Runner, Trial, harm_kph, to_the_end

RULES = """
parameters: {patience: 2s, words: Look ahead}
rules:
  look:
    when: get_driver_gaze_direction.direction == down for $patience
    call: {trigger_voice_prompt: {message: $words, level: danger}}
    repeat: 10s
"""
HAZARD = """
duration: 12s
sensors: perfect
setup: {car: {speed_kph: 90}, lead: {gap_m: 45}}
timeline:
  - {at: 0s, do: driver.look, with: {direction: down}, for: 8s}
  - {at: 0s, do: lead.brake, with: {decel_mps2: 6}}
"""
# The eyes are pinned, so that no warning can cut a glance short: in 10 minutes, one of 1 s and one of 3 s.
CALM = """
ordinary: true
duration: 10min
timeline:
  - {at: 0s, pin: get_driver_gaze_direction, with: {direction: forward}}
  - {at: 1min, pin: get_driver_gaze_direction, with: {direction: down}, for: 1s}
  - {at: 2min, pin: get_driver_gaze_direction, with: {direction: down}, for: 3s}
"""
SMALL = {"policy": "mine.yaml", "episodes": 8, "hours": 1, "workers": 1}
TUNE = ["tune", "hazard.yaml", "calm.yaml", *(word for name, it in SMALL.items() for word in (f"--{name}", it))]


@pytest.fixture(autouse=True)
def files(command):
    for name, text in {"mine": RULES, "hazard": HAZARD, "calm": CALM}.items():
        Path(f"{name}.yaml").write_text(text)


def test_the_front_and_its_rule_files(command):
    result = command(
        *TUNE, "--vary", "policy.patience=500ms,2s,9s", "--set", "policy.words=눈#1", "--out", "a/b", "--json"
    )
    tuning = json.loads(result.out)
    assert [it["nuisance_per_h"] for it in tuning["candidates"]] == [12, 6, 0]
    assert tuning["candidates"][1]["harm_kph"] == tuning["original"]["first"]["harm_kph"]
    lax, *_, strict = tuning["front"]
    assert (lax["settings"], strict["settings"]) == ({"policy.patience": "9s"}, {"policy.patience": "500ms"})
    assert lax["change"]["nuisance_per_h"][1] < 0 < strict["change"]["nuisance_per_h"][0]

    plan = make_plan(["hazard.yaml"], policy=f"a/b/{lax['file']}")
    assert plan.policy.source["file"]["parameters"] == {"patience": "9s", "words": "눈#1"}
    with Runner([plan], to_the_end, workers=1) as runner:
        results = list(runner.run(Trial(0, it) for it in range(16)))
    assert (harm_kph(results[:8]), harm_kph(results[8:])) == (lax["first"]["harm_kph"], lax["fresh"]["harm_kph"])
    assert Path("a/b/front.png").stat().st_size > 10_000


@pytest.mark.slow
def test_overwriting_replaces_only_a_tunings_own_files(command):
    tuning = sim.tune(["hazard.yaml", "calm.yaml"], {"policy.patience": ["500ms", "9s"]}, **SMALL)
    out = tuning.save("out")
    (out / "notes.txt").write_text("mine")
    again = [*TUNE, "--vary", "sensors.all.delay=[1s]", "--out", "out"]
    assert "--overwrite" in command(*again).err
    assert "would be lost" in command(*again, "--overwrite", "--policy", "out/point-1.yaml").err
    assert command(*again, "--overwrite").status == 0
    assert {it.name for it in out.iterdir()} == {"front.png", "tuning.json", "point-1.yaml", "notes.txt"}
    assert "--set sensors.all.delay=1s" in (out / "point-1.yaml").read_text()


@pytest.mark.slow
def test_optuna_takes_over_where_a_grid_would_be_coarse_and_repeats_itself():
    vary = {"policy.patience": "500ms..4s", "sensors.all.delay": "0ms..1s"}
    options = SMALL | {"episodes": 2, "candidates": 12}
    first, second = (sim.tune(["hazard.yaml", "calm.yaml"], vary, **options).to_dict() for _ in range(2))
    assert first["method"] == "optuna"
    assert len(first["candidates"]) > 9
    assert first == second


def test_ctrl_c_saves_the_candidates_so_far_but_not_over_an_earlier_tuning(command, monkeypatch):
    def until_three(settings, first):
        if settings == {"policy.patience": "3s"}:
            raise KeyboardInterrupt
        return Point(settings, first)

    monkeypatch.setattr("sim.studies.tune.Point", until_three)
    result = command(*TUNE, "--vary", "policy.patience=500ms,9s,3s,4s", "--out", "out")
    assert (result.status, "has not been measured again" in result.out) == (130, True)
    assert len(json.loads(Path("out/tuning.json").read_text())["candidates"]) == 2
    assert sim.validate("out/point-1.yaml") == "policy"
    earlier = Path("out/tuning.json").read_text()
    assert command(*TUNE, "--vary", "policy.patience=1s,3s", "--out", "out", "--overwrite").status == 130
    assert Path("out/tuning.json").read_text() == earlier


def test_the_numbers_of_near_points_stand_apart():
    points = [{"nuisance_per_h": 20 + at / 10 + 30 * (at == 11), "harm_kph": 6 - (at == 11)} for at in range(12)]
    front = [{"first": it} for it in points]
    figure = draw_front({"front": front, "original": front[0], "candidates": points, "policy": "p", "complete": False})
    figure.draw_without_rendering()
    boxes = [Text.get_window_extent(it).padded(1) for it in figure.axes[0].texts]
    assert len(boxes) == 12
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))))
def test_the_front_is_what_no_other_point_beats(pairs):
    unbeaten = {
        it for it in pairs if not any(other != it and other[0] <= it[0] and other[1] <= it[1] for other in pairs)
    }
    front = front_of(Point({}, Figures(*pair, 0, 0)) for pair in pairs)
    assert [(it.first.harm_kph, it.first.nuisance_per_h) for it in front] == sorted(unbeaten, reverse=True)


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["--vary", "patience=1s..2s"], "expected policy.patience"),
        (["--vary", "policy.patiense=1s..2s"], "Did you mean 'patience'?"),
        (["--vary", "policy.patience={exponential: 1s}"], "expected the bounds to try"),
        (["--vary", "sensors.all.noise=-1..1"], "sensors.all.noise"),
        (["--vary", "policy.patience=1s..2s", "--ordinary", "hazard.yaml"], "name a scenario with a hazard"),
        (["--vary", "policy.patience=1s..2s", "--out", "."], "left alone"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(command, words, problem):
    result = command(*TUNE, *words)
    assert (result.status, len(list(Path().iterdir()))) == (2, 3)
    assert problem in result.err
