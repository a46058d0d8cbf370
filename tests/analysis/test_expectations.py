"""Expectations, on scenarios whose steps fix every time that the verdicts must give."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sim
from sim.analysis.expectations import judge_expectations, tally
from sim.conditions import Column, parse_condition
from sim.conditions.series import Series
from sim.errors import EpisodeError, InputError
from sim.files.documents import Document

# The hands are off from 2 s to 8 s. The HUD shows information from 1 s to 3 s, and danger from 5 s to 7 s.
STORY = """
duration: 20s
sensors: perfect
setup: {car: {speed_kph: 50}, lane: {assist: true}, driver: {heeds: 0}}
timeline:
  - {id: off, at: 2s, do: driver.hands_off, for: 6s}
  - {at: 1s, call: trigger_hud_warning, with: {message: a, level: info}}
  - {at: 5s, call: trigger_hud_warning, with: {message: b, level: danger}}
  - {id: look, at: 6s, do: driver.look, for: 500ms}
  - {id: again, every: 9s, do: driver.look, with: {direction: left}, for: 200ms}
  - {id: unused, when: truth.speed_kph > 200, do: lead.leave}
"""
HUD, OFF, DOWN = "trigger_hud_warning", "truth.hands_on == false", "truth.gaze == down"
DANGER = {"call": HUD, "with": {"level": "danger"}}
LAPSED = "the situation ended before the deadline"

CASES = [
    ({"start": HUD}, "passed", "at 1s"),
    ({"stop": HUD, "after": "off", "within": "1s"}, "passed", "at 3s, 1s after off"),
    (DANGER | {"after": "off", "within": "3s"}, "passed", "at 5s, 3s after off"),
    (DANGER | {"after": "off", "within": "2999ms"}, "failed", "due by 4.999s; came at 5s, 3s after off"),
    ({"event": "crash"}, "failed", "due by 20s; never came"),
    ({"call": HUD, "after": "unused"}, "not applicable", "unused never started"),
    ({"call": HUD, "after": "look", "within": "15s"}, "not applicable", "the episode ended first"),
    ({"eventually": "truth.gaze == left", "after": "again", "within": "0s"}, "passed", "at 9s, 0s after again"),
    ({"eventually": f"{OFF} for 3s and get_vehicle_speed.value > 10"}, "passed", "at 5s"),
    ({"never": f"{OFF} for 6s"}, "passed", ""),
    ({"always": "truth.hands_on == true"}, "failed", "at 2s"),
    ({"never": DANGER, "after": "off", "within": "3s"}, "failed", "at 5s, 3s after off"),
    ({"never": DANGER, "after": "off", "sooner_than": "3s"}, "passed", ""),
    ({"never": DANGER, "after": {"start": HUD}, "when": "truth.speed_kph > 0", "sooner_than": "4s"}, "passed", ""),
    ({"never": DANGER, "after": {"stop": HUD}, "sooner_than": "3s"}, "failed", f"at 5s, 2s after {HUD}"),
    ({"showing": HUD, "when": OFF, "within": "1s"}, "passed", "at 2s, 0s into the situation"),
    ({"showing": HUD, "when": OFF, "within": "7s"}, "not applicable", LAPSED),
    ({"showing": HUD, "severity": 1, "when": OFF, "within": "7s"}, "passed", "at 5s, 3s into the situation"),
    (
        {"showing": HUD, "severity": 1, "when": OFF, "within": "2s"},
        "failed",
        "due by 4s; came at 5s, 3s into the situation",
    ),
    ({"call": HUD, "when": DOWN, "within": "500ms"}, "not applicable", LAPSED),
    (
        {"call": HUD, "when": DOWN, "within": "400ms"},
        "failed",
        "due by 6.4s; had not come when the situation ended at 6.5s",
    ),
    ({"call": HUD, "when": "truth.kss > 9", "within": "1s"}, "not applicable", "the situation never arose"),
    ({"call": HUD, "when": "truth.speed_kph > 0", "by": OFF}, "passed", "at 1s, 1s into the situation"),
    (DANGER | {"by": OFF}, "failed", "due by 2s; came at 5s"),
    ({"event": "crash", "when": OFF, "by": "truth.gaze == left"}, "not applicable", LAPSED),
    ({"event": "crash", "when": "truth.speed_kph > 0"}, "not applicable", "the episode ended first"),
    ({"never": "truth.gaze == left", "when": OFF}, "passed", ""),
    ({"never": DOWN, "when": OFF}, "failed", "at 6s, 4s into the situation"),
]


def story(*expect):
    return Document.parse(STORY).data | {"expect": list(expect)}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    scenario = story(*(case[0] for case in CASES))
    return judge_expectations(sim.run(scenario, policy="none", out=tmp_path_factory.mktemp("story") / "r", plot=False))


@pytest.mark.parametrize("position", range(len(CASES)))
def test_each_form_gives_the_verdict_that_the_story_implies(verdicts, position):
    assert (verdicts[position].status, verdicts[position].detail) == CASES[position][1:], CASES[position][0]


def test_a_sweep_is_judged_by_each_episodes_own_parameters_and_clocks(tmp_path):
    """The hands are off at the end of each episode and the start of the next, and 70 episodes cross a block."""
    scenario = {
        "name": "hands",
        "duration": "60s",
        "parameters": {"limit": {"each": ["1s", "4s", "6s"]}},
        "timeline": [
            {"at": 0, "do": "driver.hands_off", "for": "3s"},
            {"id": "late", "at": "55s", "do": "driver.hands_off"},
        ],
        "expect": [
            {"never": f"{OFF} for $limit"},
            {"never": f"{OFF} for 6s"},
            {"eventually": f"{OFF} for 2s", "after": "late", "within": "$limit"},
        ],
    }
    recording = sim.sweep(scenario, 70, tmp_path / "sweep", policy="none", workers=1)
    verdicts = judge_expectations(recording)
    assert [verdict.t_ms for verdict in verdicts[::3]] == ([1000, 59_000, None] * 24)[:70]
    assert [(it.expectation, it.passed, it.failed, it.failing_episodes) for it in tally(verdicts)] == [
        (f"never {OFF} for $limit", 23, 47, [0, 1, 3, 4, 6]),
        (f"never {OFF} for 6s", 70, 0, []),
        (f"eventually {OFF} for 2s within $limit after late", 46, 24, [0, 3, 6, 9, 12]),
    ]
    assert judge_expectations(recording, 55) == verdicts[165:168]


def test_a_clock_runs_on_across_the_blocks_of_a_long_episode(simulate):
    scenario = {
        "duration": "1h",
        "timeline": [{"at": "50min", "do": "driver.hands_off"}],
        "expect": [{"eventually": f"{OFF} for 9min and get_vehicle_speed.value >= 0"}],
    }
    recording = simulate(scenario, policy="none")
    assert len(list(recording.batches("truth", ["t_ms"]))) > 1
    assert judge_expectations(recording)[0].detail == "at 59min"


def test_an_episode_that_failed_passes_only_what_was_settled(tmp_path):
    def breaks(observation):
        if observation.context["get_driver_gaze_direction"]["direction"] == "down":
            raise RuntimeError("broken")
        return []

    scenario = story(
        {"never": {"event": "crash"}},
        {"event": "crash"},
        {"never": {"event": "crash"}, "after": "off", "within": "1s"},
        {"never": {"event": "crash"}, "within": "1s"},
        {"call": HUD},
        {"never": OFF},
    )
    with pytest.raises(EpisodeError):
        sim.run(scenario, policy=breaks, out=tmp_path / "r", plot=False)
    verdicts = judge_expectations(sim.load(tmp_path / "r"))
    assert [it.status for it in verdicts] == ["not applicable"] * 3 + ["passed", "passed", "failed"]
    assert {it.detail for it in verdicts[:3]} == {"the episode did not run to its end"}


@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=12), min_size=1, max_size=4), st.integers(1, 9))
def test_for_counts_samples_of_one_episode_however_they_are_cut(episodes, block_rows):
    condition = parse_condition("x == true for 200ms", {"x": Column("x", "boolean")})
    values = np.array([value for episode in episodes for value in episode], float)
    t_ms = np.array([100 * at for episode in episodes for at in range(len(episode))])
    series, judged = Series(), []
    for start in range(0, len(values), block_rows):
        rows = slice(start, start + block_rows)
        judged += list(series.judge(condition, t_ms[rows], {"x": values[rows]}.get, np.flatnonzero(t_ms[rows] == 0)))
    assert judged == [at >= 2 and all(it[at - 2 : at + 1]) for it in episodes for at in range(len(it))]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"showing": "trigger_hud_warnin"}, "expect[0].showing: unknown tool 'trigger_hud_warnin'. Did you mean"),
        ({"call": HUD, "when": "truth.gaz == down"}, "expect[0].when: unknown name 'truth.gaz'. Did you mean"),
        ({"call": HUD, "after": "of"}, "expect[0].after: unknown step id 'of'"),
        ({"call": HUD, "after": {"cal": HUD}}, "expect[0].after.cal: unknown field 'cal'"),
        (
            {"call": HUD, "within": "1s", "by": OFF},
            "expected one deadline, of: within, sooner_than, by; got within and",
        ),
        ({"call": HUD, "severity": 1}, "expect[0].severity: only `showing` takes a severity"),
        ({"showing": HUD, "with": {"level": "info"}}, "expect[0].with: only a `call` has arguments"),
        ({"showing": "get_lka_status", "severity": 1}, "the animation of get_lka_status has no severity"),
    ],
)
def test_a_slip_is_refused_before_the_run(simulate, entry, message):
    with pytest.raises(InputError) as error:
        simulate(story(entry))
    assert message in str(error.value)
