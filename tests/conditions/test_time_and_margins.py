from math import inf, nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sim
from sim.analysis.expectations import LiveJudge
from sim.animation.log import Reported, animate
from sim.conditions import Timer, parse_condition
from sim.conditions.series import Series
from sim.engine import Episode, Recorder, make_plan
from sim.errors import InputError
from sim.files.parameters import fill
from sim.tools import load_registry
from sim.world.models import BUILT_IN

COLUMNS = load_registry().columns | BUILT_IN.named_truth
GAZE, RISK, SPEED = "get_driver_gaze_direction", "get_forward_collision_risk", "get_vehicle_speed.value"
AWAY = f"{GAZE}.direction != forward"
PARAMETERS = {"a": 0.6, "wait": "2s"}


def judged(text, **columns):
    """Whether it holds, and its margin, at each second."""
    values = {name.replace("__", "."): np.array(codes, float) for name, codes in columns.items()}
    condition, series = parse_condition(text, COLUMNS, PARAMETERS), Series()
    holds = series.judge(condition, np.arange(len(next(iter(values.values())))) * 1000, values.__getitem__)
    return holds.tolist(), series.margins(condition).tolist()


@given(st.lists(st.integers(1, 6), max_size=30), st.integers(1, 9), st.integers(0, 9), st.none() | st.integers(1, 6))
def test_a_window_counts_as_one_would_by_hand(lengths, for_ms, slack_ms, reset_ms):
    inner = [at % 2 == 1 for at, length in enumerate(lengths) for _ in range(length)]
    text = f"truth.kss > 1 for {for_ms}ms in {for_ms + slack_ms}ms" + (f" reset after {reset_ms}ms" if reset_ms else "")
    timer, cleared = Timer(parse_condition(text, COLUMNS)), 0
    for t_ms, now in enumerate(inner):
        if reset_ms and t_ms >= reset_ms and not any(inner[t_ms - reset_ms : t_ms]):
            cleared = t_ms
        if now != timer.counting or t_ms == timer.due_ms:  # It is told no more often than the engine tells it.
            timer.update(t_ms, now)
        by_hand = sum(inner[max(t_ms - for_ms - slack_ms, cleared) : t_ms])
        assert (timer.count_ms(t_ms), timer.holds) == (by_hand, by_hand >= for_ms)


def test_a_window_forgets_old_stretches_without_changing_its_count():
    holds, margins = judged("truth.kss > 5 for 2s in 4s", truth__kss=[9, 1] * 200)
    assert holds == [False] * 3 + [True] * 397
    assert margins[3:] == [0] * 397


def test_names_on_both_sides_and_arithmetic():
    assert judged("truth.gap_m < 0.5*truth.speed_kph + 1", truth__gap_m=[50, 52, nan], truth__speed_kph=[100] * 3) == (
        [True, False, False],
        [1, -1, -inf],
    )
    assert judged("truth.kss >= $a + 0.1", truth__kss=[0.7, 0.69])[0] == [True, False]
    assert judged("(truth.kss > (1-$a)*10) for $wait - 1s", truth__kss=[5, 5, 4])[0] == [False, True, False]
    levels = {f"{RISK}.level": [0, 2], "get_blind_spot_collision_risk.level": [1, 1]}
    assert judged(f"{RISK}.level > get_blind_spot_collision_risk.level", **levels) == ([False, True], [-1.5, 0.5])
    assert fill({"at": "$wait * 2 + 500ms", "x": "-$a", "text": "Pay $a + tax"}, PARAMETERS) == {
        "at": "4.5s",
        "x": -0.6,
        "text": "Pay $a + tax",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("truth.kss > $wait + 1", "adds a number to a duration"),
        ("truth.kss > $wait * 2", "has no unit"),
        ("truth.kss > 1 / ($a - 0.6)", "divides by zero"),
        ("truth.kss > 1 / (truth.gap_m + 1)", "divides by a name"),
        ("truth.kss > truth.gap_m * truth.gap_m", "at most one name"),
        ("truth.kss > truth.gap", "Did you mean 'truth.gap_m'"),
        (f"{RISK}.level == {GAZE}.direction", "do not have the same values"),
        ("truth.kss > 1 for 1s - $wait", "nor a duration from 0"),
        ("truth.kss > 1 for 1s in 2s reset 1s", "expected 'after'"),
    ],
)
def test_bad_arithmetic_or_time_is_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_condition(text, COLUMNS, PARAMETERS)


leaves = st.builds("truth.kss {} {}".format, st.sampled_from(["<", "<=", ">", ">="]), st.sampled_from([1.5, 2.5, 3.5]))
texts = st.recursive(
    leaves,
    lambda inner: (
        st.builds("({}) {} ({})".format, inner, st.sampled_from(["and", "or"]), inner)
        | inner.map("not ({})".format)
        | st.builds("({}) for 1500ms{}".format, inner, st.sampled_from(["", " in 4s", " in 4s reset after 2s"]))
    ),
    max_leaves=5,
)


@given(texts, st.lists(st.integers(1, 4), min_size=1, max_size=12))
def test_a_margin_is_above_zero_just_where_its_condition_holds_and_its_text_reads_back(text, values):
    holds, margins = judged(text, truth__kss=values)
    assert [margin > 0 for margin in margins] == holds
    assert judged(str(parse_condition(text, COLUMNS)), truth__kss=values) == (holds, margins)


def glances(**more):
    """The gaze is down from 1 to 3 s, from 4 to 6 s, and so on."""
    steps = [{"at": f"{1 + 3 * it}s", "pin": GAZE, "with": {"direction": "down"}, "for": "2s"} for it in range(4)]
    ahead = {"at": 0, "pin": GAZE, "with": {"direction": "forward"}}
    return {"duration": "20s", **more, "timeline": [ahead, *steps, *more.get("timeline", ())]}


def test_a_rule_a_step_an_expectation_and_a_function_agree_on_when_a_window_fills(tmp_path):
    when, call = f"{AWAY} for 5s in 10s", {"message": "Look", "level": "warning"}
    (tmp_path / "rules.yaml").write_text(f"rules: {{look: {{when: {when}, call: {{trigger_voice_prompt: {call}}}}}}}")
    scenario = glances(timeline=[{"when": when, "call": "trigger_hud_warning", "with": call}], expect=[{"never": when}])
    with sim.Drive(scenario, policy=tmp_path / "rules.yaml", out=tmp_path / "out") as drive:
        live = [drive.advance(t_ms) or drive.observe().timers for t_ms in range(0, 20_000, 750)]
        result = drive.finish()
    assert result.recording.table("actions")["t_ms"].to_pylist() == [8000, 8000]
    assert result.verdicts[0].t_ms == 8000
    assert live[10] == {f"{AWAY} in 10s": 4500}
    assert [it.timers for it in result.recording.observations(range(0, 20_000, 750))] == live

    def function(observation):
        return [sim.Call("trigger_voice_prompt", call)] if observation.timers["away"] == 5000 else []

    function.timers = {"away": when}
    recording = sim.run(glances(), policy=function, decide_every="1h", out=tmp_path / "function", plot=False)
    assert recording.table("actions")["t_ms"][0].as_py() == 8000
    with pytest.raises(InputError, match=r"function\.timers = rules\.timers"):
        sim.load_policy(tmp_path / "rules.yaml")(recording.observation(8000))


def test_until_remembers_alike_in_a_rule_a_recording_and_an_expectation(tmp_path):
    when = f"{AWAY} until {GAZE}.direction == forward for 3s"
    rules = (
        "conditions: {lately: %s, down: lately}\nrules: {a: {when: down, call: {request_safe_mode: {enabled: true}}}}"
    )
    (tmp_path / "rules.yaml").write_text(rules % when.replace(AWAY, f"{GAZE}.direction == down"))
    scenario = glances(expect=[{"eventually": f"not ({when})", "after": "step_2"}])
    with sim.Drive(scenario, policy=tmp_path / "rules.yaml", out=tmp_path / "out") as drive:
        live = [drive.advance(t_ms) or drive.observe().timers for t_ms in range(0, 20_001, 1000)]
        result = drive.finish()
    assert result.recording.table("actions")["t_ms"].to_pylist() == [1000, 15_000]
    assert result.verdicts[0].detail.startswith("at 15s")
    assert [it.timers for it in result.recording.observations(range(0, 20_001, 1000))] == live


def test_a_step_follows_a_comparison_of_two_names():
    pins = [
        {"at": 0, "pin": RISK, "with": {"score": 0.2, "confidence": 0.5}},
        {"at": "2s", "pin": RISK, "with": {"score": 0.6}},
        {"when": f"{RISK}.score > {RISK}.confidence for 250ms", "call": "request_safe_mode", "with": {"enabled": True}},
    ]
    with sim.Drive({"duration": "3s", "timeline": pins}, policy="none", record=False) as drive:
        drive.advance(3000)
        assert drive.observe().actions["request_safe_mode"]["ago_ms"] == 750


def test_a_trigger_rule_debounces_with_for(tmp_path):
    rule = "{start: {becomes: value == true for 250ms}, stop: value == false for 1s}"
    (tmp_path / "animation_triggers.yaml").write_text(f"tools: {{get_lane_departure_status: {rule}}}")
    values = {0: False, 1000: True, 1200: False, 2000: True, 3000: False, 3500: True, 3600: False}
    log = [Reported(t_ms, "get_lane_departure_status", {"value": it, "confidence": 1}) for t_ms, it in values.items()]
    events = animate(log, 9000, load_registry(tmp_path))
    assert [(it.t_ms, it.event) for it in events] == [(2250, "start"), (4600, "stop")]


def test_an_expectation_tells_how_near_it_came_to_failing():
    expect = [
        {"never": f"{AWAY} for 3s"},
        {"never": f"{AWAY} for 5s in 10s"},
        {"start": GAZE, "within": "1.5s"},
        {"never": {"event": "crash"}},
    ]
    plan = make_plan([glances(expect=expect)], policy="none")
    scenario = plan.scenarios[0]
    judge = LiveJudge(scenario, scenario.script({}), with_margins=True)
    recorder = Recorder(plan, None, needed=judge.needed)
    row = Episode(plan, scenario, recorder, observer=judge).run()
    recorder.flush()
    assert judge.margins(row) == pytest.approx([1.1, -2, 0.5, inf])
