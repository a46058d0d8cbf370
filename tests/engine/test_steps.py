import json

import pytest


@pytest.fixture
def play(simulate):
    def run(*steps, duration="10s", more="", **options):
        timeline = "".join(f"\n  - {step}" for step in steps)
        text = f"duration: {duration}\nsensors: perfect\n{more}\ntimeline:{timeline}"
        return simulate(text, **{"policy": "none", **options})

    return run


def rows(recording, table, *columns, **where):
    listed = recording.table(table).to_pylist()
    return [tuple(row[it] for it in columns) for row in listed if where.items() <= row.items()]


def starts(recording, step):
    return [
        t for t, detail in rows(recording, "events", "t_ms", "detail", name="step") if json.loads(detail)["id"] == step
    ]


def events_of(recording, tool):
    return rows(recording, "animations", "t_ms", "event", "reason", tool=tool)


VIBRATE = "call: trigger_steering_vibration, with: {level: low, duration_ms: %d}"


def test_there_is_a_sample_at_each_tick_from_0_to_the_end(play):
    recording = play("{at: 0s, do: lead.leave}", duration="1s", more="tick: 20ms")
    assert rows(recording, "context", "t_ms") == rows(recording, "truth", "t_ms") == [(t,) for t in range(0, 1001, 20)]


def test_a_step_shows_in_the_sample_of_its_own_instant_and_not_after_its_for(play):
    recording = play("{at: 2s, do: driver.look, for: 3s}")
    assert events_of(recording, "get_driver_gaze_direction") == [(2000, "start", None), (5000, "stop", "condition")]
    assert rows(recording, "hazards", "t_ms", "end_ms", "tool") == [(2000, 5000, "get_driver_gaze_direction")]


def test_after_counts_from_each_start_of_its_step(play):
    recording = play("{id: b, after: a, delay: 250ms, do: lead.leave}", "{id: a, every: 4s, do: lead.leave}")
    assert (starts(recording, "a"), starts(recording, "b")) == ([4000, 8000], [4250, 8250])


def test_when_fires_each_time_its_condition_becomes_true_also_at_0(play):
    recording = play(
        "{at: 0s, do: driver.look, for: 1s}",
        "{at: 5s, do: driver.look, for: 3s}",
        "{id: away, when: truth.gaze == down, do: lead.leave}",
        "{id: long, when: get_driver_gaze_direction.direction == down for 1250ms, do: lead.leave}",
        "{id: nested, when: (truth.gaze == down for 1s) for 1s, do: lead.leave}",
    )
    assert [starts(recording, step) for step in ("away", "long", "nested")] == [[0, 5000], [6250], [7000]]


def test_a_step_that_undoes_its_own_trigger_fires_once_a_tick_at_most(play):
    recording = play(
        "{id: flip, when: get_lka_status.value == false, pin: get_lka_status, with: {value: true}, for: 150ms}"
    )
    assert starts(recording, "flip") == list(range(0, 10_001, 200))


def test_exponential_periods_have_their_mean(play):
    assert len(starts(play("{id: a, every: {exponential: 1s}, do: lead.leave}", duration="1h"), "a")) == pytest.approx(
        3600, abs=4 * 60
    )


def test_a_short_pin_inside_a_long_one_gives_way_to_it_again(play):
    recording = play(
        "{at: 1s, pin: get_vehicle_speed, with: {value: 11}, for: 6s}",
        "{at: 3s, pin: get_vehicle_speed, with: {value: 22}, for: 1s}",
    )
    speeds = [recording.state(t_ms).context["get_vehicle_speed"]["value"] for t_ms in (900, 1000, 3000, 4000, 7000)]
    assert speeds == [pytest.approx(80, abs=3), 11, 22, 11, pytest.approx(80, abs=3)]
    assert min(rows(recording, "truth", "speed_kph")) > (75,)


def test_a_pinned_list_is_recorded_and_seen_by_conditions(play):
    hazards = [{"kind": "debris", "severity": "low"}, {"kind": "accident", "severity": "high"}]
    recording = play(
        f"{{at: 1s, pin: get_external_environmental_hazards, with: {json.dumps({'hazards': hazards})}, for: 1s}}",
        "{id: two, when: get_external_environmental_hazards.hazards.length == 2, do: lead.leave}",
    )
    assert recording.state(1500).context["get_external_environmental_hazards"]["hazards"] == hazards
    assert starts(recording, "two") == [1000]
    assert rows(recording, "animations", "severity", tool="get_external_environmental_hazards") == [(2,), (2,)]


def test_timers_run_to_the_millisecond_and_expire_before_a_call_of_the_same_instant(play):
    recording = play(f"{{at: 1010ms, {VIBRATE % 845}}}", f"{{at: 1855ms, {VIBRATE % 0}}}")
    assert events_of(recording, "trigger_steering_vibration") == [
        (1010, "start", None),
        (1855, "stop", "expired"),
        (1855, "start", None),
        (1855, "stop", "expired"),
    ]


def test_the_order_of_an_instant_is_timers_steps_sensors_policy_and_the_end(play, tmp_path):
    rule = "{when: get_lka_status.value == true, call: {activate_wellness_massage: {enabled: true}}}"
    (tmp_path / "rules.yaml").write_text(f"rules: {{a: {rule}}}")
    recording = play(
        "{id: second, after: first, delay: 1s, pin: get_lka_status, with: {value: true}}",
        f"{{id: first, at: 1s, {VIBRATE % 1000}}}",
        "{id: third, at: 2s, do: lead.leave}",
        duration="2s",
        policy=tmp_path / "rules.yaml",
    )
    steps = [(seq, json.loads(it)["id"]) for seq, it in rows(recording, "events", "seq", "detail", t_ms=2000)]
    calls = [(seq, f"call {tool}") for seq, tool in rows(recording, "actions", "seq", "tool", t_ms=2000)]
    animated = [(seq, " ".join(it)) for seq, *it in rows(recording, "animations", "seq", "event", "tool", t_ms=2000)]
    assert [what for _, what in sorted(steps + calls + animated)] == [
        "stop trigger_steering_vibration",
        "second",
        "third",
        "start get_lka_status",
        "call activate_wellness_massage",
        "start activate_wellness_massage",
        "stop activate_wellness_massage",
        "stop get_lka_status",
    ]


def test_a_scenario_s_call_is_not_undone_by_the_policy(play):
    recording = play("{id: mine, at: 1s, call: request_safe_mode, with: {enabled: true}}", policy="default")
    assert rows(recording, "actions", "t_ms", "cause", "observed_ms") == [(1000, "mine", None)]
    assert recording.observation(9000).actions["request_safe_mode"] == {
        "arguments": {"enabled": True},
        "ago_ms": 8000,
        "in_effect": True,
        "scripted": True,
    }
