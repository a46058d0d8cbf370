"""Each Action changes what happens: the same drive is run with the call and without it."""

import json
from math import exp
from typing import NamedTuple

import pytest

from sim.tools import load_registry

NO_EFFECT = {"log_safety_event": "It only adds a row to the actions table."}


class Story(NamedTuple):
    """The call comes at 1 s. `outcome` reads one figure of the drive."""

    arguments: str
    setup: str
    steps: str
    duration_s: int
    outcome: object
    without: object
    with_it: object
    every: str = ""


def at_end(quantity):
    return lambda run: run.truth[quantity].iloc[-1]


def harm(run):
    return run.events("crash")[0]["harm_kph"]


def share_noticed(run):
    return len(run.events("driver.responds")) / 300


def brings_the_eyes_back(arguments):
    """Repeated, since any one alert may go unnoticed."""
    return Story(
        arguments, "lane: {assist: true}", "{at: 0s, do: driver.look}", 30, at_end("gaze"), "down", "forward", "2s"
    )


def stops_the_pedestrian(arguments):
    steps = "{at: 0s, do: driver.look}, {at: 0s, do: pedestrian.cross, with: {aside_m: 9}}"
    return Story(arguments, "car: {speed_kph: 30}", steps, 9, lambda run: len(run.events("crash")), 1, 0, "500ms")


def near(value, tolerance):
    return pytest.approx(value, abs=tolerance)


def arousal(after_s):
    """Of an alert of size 1: it builds with a lag of 20 s, and fades with one of 300 s."""
    return 300 / (300 - 20) * (exp(-after_s / 300) - exp(-after_s / 20))


def roused_by(kss):
    return lambda without: near(without - kss * arousal(60), 0.02)


def co2_after_5_min(air_changes):
    steady = 420 + 6000 / air_changes
    return pytest.approx(steady + (3000 - steady) * exp(-air_changes / 12), rel=0.01)


STALE = "cabin: {air: recirculate, co2_ppm: 3000}"
# fmt: off
STORIES = {
    "trigger_steering_vibration": brings_the_eyes_back("level: mid"),
    "trigger_cluster_visual_warning": brings_the_eyes_back("message: Look, level: warning"),
    "trigger_hud_warning": brings_the_eyes_back("message: Look, level: warning"),
    "trigger_voice_prompt": brings_the_eyes_back("message: Look, level: warning"),
    "update_ambient_mood_lighting": brings_the_eyes_back("level: warning"),
    "trigger_ground_projection_warning": stops_the_pedestrian("message: Stop, level: danger"),
    "emit_external_pedestrian_alert": stops_the_pedestrian("enabled: true, level: high"),
    "trigger_drowsiness_alert_sound": Story(
        "enabled: true, level: high", "driver: {kss: 6}", "", 61, at_end("kss"), near(6, 0.02), roused_by(0.5),
    ),
    "release_refreshing_scent": Story(
        "enabled: true", "driver: {kss: 6}", "", 61, at_end("kss"), near(6, 0.02), roused_by(0.2),
    ),
    "escalate_warning_level": Story(
        "level: critical", "car: {speed_kph: 0}",
        "{every: 2s, do: driver.look}, {every: 2s, call: trigger_hud_warning, with: {message: Look, level: warning}},"
        "{every: 2s, delay: 1900ms, do: driver.look}",
        601, share_noticed, near(0.3, 0.08), near(1 - 0.7**2.5, 0.08),
    ),
    "request_safe_mode": Story("enabled: true", "", "", 40, at_end("speed_kph"), 80, near(60, 0.1)),
    "set_valet_mode_limitations": Story(
        "enabled: true, level: high", "", "", 40, at_end("speed_kph"), 80, near(30, 0.1),
    ),
    "trigger_navigation_notification": Story(
        "message: Ice, level: warning", "", "", 40, at_end("speed_kph"), 80, near(72, 0.1),
    ),
    "trigger_rest_recommendation": Story(
        "reason: Tired, level: mid", "driver: {takes_rest: 1}", "", 300, at_end("driving_s"), 300, 0,
    ),
    "execute_emergency_stop_pull_over": Story(
        "enabled: true", "", "", 18, at_end("distance_m"), 400, near(80 / 3.6 + (80 / 3.6) ** 2 / (2 * 2.5) + 2.8, 1),
    ),
    "pre_tension_safety_belts": Story(
        "enabled: true, level: high", "lead: {speed_kph: 0, gap_m: 50}", "{at: 0s, do: driver.collapse}", 4,
        harm, 80, 68,
    ),
    "deploy_active_pedestrian_protection": Story(
        "enabled: true", "car: {speed_kph: 40}", "{at: 0s, do: driver.look}, {at: 0s, do: pedestrian.cross}", 4,
        harm, 40, 32,
    ),
    "trigger_emergency_call": Story(
        "enabled: true, level: high", "car: {speed_kph: 0}, cabin: {passengers: {rear_left: 15}}",
        "{at: 0s, do: driver.leave}", 481, at_end("rear_occupied"), True, False,
    ),
    "activate_hazard_warning_signals": Story(
        "enabled: true", "lane: {assist: true}",
        "{at: 0s, do: lane.drift}, {at: 9s, do: traffic.overtake, with: {side: right}, for: 1h}",
        60, lambda run: run.truth.blind_spot_risk.loc[9:].mode()[0], "mid", "low",
    ),
    "adjust_seat_bolster_firmness": Story(
        "level: high", "driver: {kss: 3}", "", 300, lambda run: run.truth.lane_offset_m.std(),
        near(0.21, 0.05), lambda without: pytest.approx(0.92 * without, rel=0.01),
    ),
    "control_window_and_sunroof": Story(
        "target: sunroof, action: vent", STALE, "", 300, at_end("co2_ppm"), co2_after_5_min(4), co2_after_5_min(16),
    ),
    "switch_cabin_air_circulation": Story(
        "mode: fresh_air", STALE, "", 300, at_end("co2_ppm"), co2_after_5_min(4), co2_after_5_min(44),
    ),
    "activate_cabin_purification": Story(
        "enabled: true, level: high", "cabin: {outside_aqi: 230}", "", 200, at_end("aqi"),
        100, near(230 * 44 / (2.3 * 44 + 60), 0.6),
    ),
    "activate_wellness_massage": Story(
        "enabled: true", "", "{at: 0s, do: driver.stress, with: {pressure: 0.6}}", 240, at_end("stress"),
        near(0.12 + 0.6 * (1 - exp(-2)), 0.01), near(0.12 + 0.3, 0.01),
    ),
}
# fmt: on


@pytest.mark.parametrize("action", [name for name in load_registry().actions if name not in NO_EFFECT])
def test_an_action_has_its_effect(drive, action):
    story = STORIES[action]
    call = f"{{{f'every: {story.every}' if story.every else 'at: 1s'}, call: {action}, with: {{{story.arguments}}}}}"
    without, with_it = (
        story.outcome(drive(f"duration: {story.duration_s}s\nsetup: {{{story.setup}}}\ntimeline: [{steps}]"))
        for steps in (story.steps, f"{call}, {story.steps}")
    )
    assert without == story.without
    assert with_it == (story.with_it(without) if callable(story.with_it) else story.with_it)


def test_logging_changes_nothing(drive):
    call = "{at: 1s, call: log_safety_event, with: {event_type: test, level: danger}}"
    assert drive(f"duration: 5s\ntimeline: [{call}]").truth.equals(drive("duration: 5s").truth)


def test_alerts_rouse_for_a_while_and_less_each_time(drive):
    scenario = "duration: 16min\nsetup: {driver: {kss: 6}}\n"
    alerts = "timeline: [{every: 5min, call: trigger_drowsiness_alert_sound, with: {enabled: true, level: mid}}]"
    roused = drive(scenario).truth.kss - drive(scenario + alerts).truth.kss
    assert roused[302] < 0.07
    assert list(roused[[360, 599]]) == pytest.approx([0.5 * arousal(60), 0.5 * arousal(299)], abs=0.02)
    assert roused[360] > roused[660] > roused[959] > 0


@pytest.mark.parametrize(
    ("state", "call", "responds"),
    [
        ("sleep", "trigger_drowsiness_alert_sound, with: {enabled: true, level: high}", True),
        ("sleep", "trigger_drowsiness_alert_sound, with: {enabled: false, level: low}", False),
        ("sleep", "trigger_hud_warning, with: {message: Wake up, level: danger}", False),
        ("collapse", "trigger_drowsiness_alert_sound, with: {enabled: true, level: high}", False),
        ("hands_off", "trigger_steering_vibration, with: {level: high}", False),
        ("hands_off", "trigger_voice_prompt, with: {message: Hands, level: warning}", True),
    ],
)
def test_which_alerts_get_through(drive, state, call, responds):
    run = drive(f"duration: 5s\ntimeline: [{{at: 0s, do: driver.{state}}}, {{every: 1s, call: {call}}}]")
    assert bool(run.events("driver.responds")) == responds
    assert (run.truth.hands_on[5] and not run.truth.eyes_closed[5]) == responds


def test_a_warned_driver_brakes_sooner_and_more_warnings_do_not_delay_it(drive):
    braking = "duration: 9s\ntick: 10ms\nsetup: {lead: {}}\ntimeline: [{at: 3.3s, do: lead.brake}, %s]"
    warning = "{every: 200ms, call: trigger_voice_prompt, with: {message: Careful, level: warning}}"
    unwarned, warned = (drive(braking % it).events("driver.brakes")[0]["reaction_ms"] for it in ("", warning))
    assert warned / unwarned == pytest.approx(0.7 / 1.25, rel=0.1)


@pytest.mark.parametrize(("takes_rest", "answer", "closed_s"), [(1, "driver.accepts", 9), (0, "driver.ignores", 129)])
def test_advice_to_rest_is_taken_or_ignored(drive, takes_rest, answer, closed_s):
    run = drive(f"""
        duration: 5min
        setup: {{driver: {{takes_rest: {takes_rest}}}}}
        timeline: [{{at: 1s, call: trigger_rest_recommendation, with: {{reason: Tired, level: mid}}}}]
    """)
    assert [it["t_s"] for it in run.events(answer)] == [9]
    assert run.stops("trigger_rest_recommendation") == [(closed_s, "dismissed")]
    assert len(run.events("driver.rests")) == takes_rest


def test_a_driver_may_dismiss_a_prompt_without_heeding_it(drive):
    run = drive("""
        duration: 9s
        setup: {driver: {heeds: 0, dismisses: 1}}
        timeline: [{at: 1s, call: trigger_navigation_notification, with: {message: Ice, level: warning}}]
    """)
    assert run.stops("trigger_navigation_notification") == [(3, "dismissed")]
    assert run.truth.speed_kph[9] == 80


def test_an_emergency_stop_completes_at_rest_on_the_shoulder_and_help_comes(drive):
    run = drive("""
        duration: 9min
        timeline:
          - {at: 0s, do: driver.collapse}
          - {at: 1s, call: execute_emergency_stop_pull_over, with: {enabled: true}}
          - {at: 20s, call: trigger_emergency_call, with: {enabled: true, level: critical}}
    """)
    assert run.stops("execute_emergency_stop_pull_over") == [(run.first("speed_kph == 0"), "completed")]
    assert run.truth.lane_offset_m[20] == pytest.approx(2.6, abs=0.4)
    assert run.events("help.arrives") == [{"t_s": 500, "rescued": 1}]


def test_help_that_is_called_off_does_not_come_early_for_a_later_call(drive):
    run = drive("""
        duration: 10min
        timeline:
          - {at: 0s, call: trigger_emergency_call, with: {enabled: true, level: high}}
          - {at: 10s, call: trigger_emergency_call, with: {enabled: false, level: high}}
          - {at: 60s, call: trigger_emergency_call, with: {enabled: true, level: high}}
    """)
    assert run.events("help.arrives") == [{"t_s": 540, "rescued": 0}]


def test_safe_mode_shuts_an_intruder_out_and_is_lifted(drive):
    run = drive("""
        duration: 100s
        timeline:
          - {at: 0s, do: network.intrude}
          - {at: 5s, call: request_safe_mode, with: {enabled: true}}
          - {at: 60s, call: request_safe_mode, with: {enabled: false}}
    """)
    assert run.first("not intruded") == pytest.approx(5 + 45, abs=0.15)
    assert list(run.truth.speed_kph[[60, 100]]) == pytest.approx([60, 80], abs=0.1)


def test_the_history_lists_the_warnings_issued_newest_first_on_the_scenarios_clock(drive):
    history = (
        drive("""
        duration: 11min
        start: 2026-02-04T23:59:58+09:00
        timeline:
          - {at: 1s, call: trigger_hud_warning, with: {message: Brake, level: danger}}
          - {at: 2s, call: trigger_drowsiness_alert_sound, with: {enabled: false, level: low}}
          - {at: 3.5s, call: trigger_steering_vibration, with: {level: mid}}
    """)
        .tool("get_recent_warning_history")
        .warnings
    )
    assert json.loads(history[4]) == [
        {"type": "trigger_steering_vibration", "severity": "warning", "timestamp": "2026-02-05T00:00:01.500+09:00"},
        {"type": "trigger_hud_warning", "severity": "danger", "timestamp": "2026-02-04T23:59:59.000+09:00"},
    ]
    assert history[0] == history[660] == "[]"
