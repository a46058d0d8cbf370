"""The default policy's promises, each on Observations that are written out."""

import re

import pytest

import sim
from tests.tools.payloads import ACTIONS

POLICY = sim.load_policy("default")
CALM = {
    "get_vehicle_speed": {"value": 90},
    "get_driver_gaze_direction": {"direction": "forward", "confidence": 0.95},
    "get_driver_drowsiness_status": {"value": False, "confidence": 0.95},
    "get_forward_collision_risk": {"score": 0, "level": "low", "confidence": 0.95},
    "get_sensor_health_status": {"overall_ok": True, "camera_ok": True, "model_ok": True},
    "get_cabin_co2_concentration": {"value": 600, "level": "normal"},
}
STANDING = {"get_vehicle_speed": {"value": 0}}
NO_GAZE = {"get_driver_gaze_direction": {"direction": "unknown", "confidence": 0.95}}
DROWSY = {"get_driver_drowsiness_status": {"value": True, "confidence": 0.95}}
HANDS_OFF = {"get_steering_grip_status": {"value": False, "confidence": 0.95}}
IN_THE_BACK = {"get_rear_occupant_status": {"value": True, "confidence": 0.95}}
HOT_BATTERY = {"get_ev_battery_thermal_status": {"temperature": 55, "level": "hot", "cooling_active": True}}
BLOCKED = {"get_sensor_health_status": {"overall_ok": False, "camera_ok": False, "model_ok": True}}


def collision(level, confidence=0.95):
    score = {"mid": 0.5, "high": 0.8}[level]
    return {"get_forward_collision_risk": {"score": score, "level": level, "confidence": confidence}}


def calls(news, for_s=0.0, after=None, ago_s=1, in_effect=True, policy=POLICY):
    """The calls when `news` has held for `for_s`, all else has long been calm, and the calls `after` were made."""
    context = CALM | news
    held_ms = {
        f"{tool}.{field}": round(1000 * (for_s if tool in news else 3600))
        for tool, state in context.items()
        for field, value in state.items()
        if isinstance(value, str | bool)
    }
    status = {"ago_ms": 1000 * ago_s, "in_effect": in_effect}
    actions = {tool: {"arguments": arguments, **status} for tool, arguments in (after or {}).items()}
    return {call.tool: call.arguments for call in policy(sim.Observation(context, held_ms, actions))}


def test_a_calm_drive_needs_nothing_and_nor_does_a_missing_reading():
    assert calls({}) == {}


def test_a_collision_risk_escalates_and_stands_down():
    assert calls(collision("mid")) == {
        "trigger_hud_warning": {"message": "Slow down", "level": "warning"},
        "trigger_voice_prompt": {"message": "Brake", "level": "warning"},
    }
    warned = calls(collision("high"))
    assert warned["trigger_hud_warning"]["level"] == "danger"
    assert warned["pre_tension_safety_belts"]["enabled"]
    assert calls(collision("high"), after=warned) == {}
    assert calls({}, after=warned) == {
        "pre_tension_safety_belts": {"enabled": False, "level": "low"},
        "adjust_seat_bolster_firmness": {"level": "low"},
        "update_ambient_mood_lighting": {"level": "safe", "pulse": False},
    }


def test_a_doubtful_risk_is_held_back_unless_fog_explains_the_doubt():
    fog = {"get_driving_environment": {"weather": "fog", "road_condition": "dry", "visibility_level": "poor"}}
    assert calls(collision("high", confidence=0.5)) == {}
    assert calls(collision("high", confidence=0.5) | fog)["trigger_hud_warning"]["level"] == "danger"
    assert "trigger_hud_warning" not in calls(collision("high", confidence=0.2) | fog)


def test_a_doubtful_risk_does_not_hide_a_certain_one():
    beside = {"get_blind_spot_collision_risk": {"value": True, "level": "high", "confidence": 0.95}}
    assert calls(beside | collision("high", confidence=0.3)) == calls(beside) != {}


def test_a_lasting_notice_does_not_hide_news_on_the_same_display():
    shown = calls(HOT_BATTERY)
    assert calls(HOT_BATTERY | HANDS_OFF, 15, shown)["trigger_cluster_visual_warning"]["message"] == "Hold the wheel"
    assert "assistance" in calls(HOT_BATTERY | BLOCKED, 0, shown)["trigger_cluster_visual_warning"]["message"]


def test_hands_off_is_shown_by_15_s_and_spoken_by_30_s():
    assert calls(HANDS_OFF, for_s=5) == {}
    assert list(calls(HANDS_OFF, for_s=14.5)) == ["trigger_cluster_visual_warning"]
    assert calls(HANDS_OFF, for_s=29.5)["trigger_voice_prompt"]["level"] == "danger"
    assert calls(HANDS_OFF | STANDING, for_s=60) == {}


def test_a_glance_down_is_let_pass_and_a_long_look_is_not():
    down = {"get_driver_gaze_direction": {"direction": "down", "confidence": 0.95}}
    assert calls(down, for_s=2) == {}
    assert "trigger_voice_prompt" in calls(down, for_s=2.9)


def test_a_drowsy_driver_hears_one_alarm_and_is_not_nagged():
    advised = calls(DROWSY)
    assert set(advised) == {"trigger_drowsiness_alert_sound", "trigger_rest_recommendation"}
    assert calls(DROWSY, for_s=400, after=advised, ago_s=400, in_effect=False) == {}
    assert calls(DROWSY, for_s=600, after=advised)["trigger_rest_recommendation"]["level"] == "high"


def test_the_car_stops_ten_seconds_after_its_demand_and_then_calls_for_help():
    slumped = NO_GAZE | DROWSY
    assert "trigger_voice_prompt" not in calls(slumped, for_s=5.5)
    assert "Take control" in calls(slumped, for_s=6)["trigger_voice_prompt"]["message"]
    assert "execute_emergency_stop_pull_over" not in calls(slumped, for_s=15.9)
    stopping = calls(slumped, for_s=16)
    assert stopping["execute_emergency_stop_pull_over"]["enabled"]
    assert "trigger_emergency_call" not in stopping
    assert calls(slumped | STANDING, for_s=30)["trigger_emergency_call"]["enabled"]
    assert calls({}, after=stopping)["execute_emergency_stop_pull_over"] == {"enabled": False}


def test_the_car_is_not_stopped_on_a_reading_that_is_only_likely():
    likely = {"get_driver_gaze_direction": {"direction": "unknown", "confidence": 0.7}} | {
        "get_driver_drowsiness_status": {"value": True, "confidence": 0.7}
    }
    made = calls(likely, for_s=60)
    assert "trigger_drowsiness_alert_sound" in made
    assert "execute_emergency_stop_pull_over" not in made


def test_a_child_left_behind_is_announced_by_15_s_and_escalated_by_90_s():
    alone = IN_THE_BACK | NO_GAZE | STANDING
    assert calls(IN_THE_BACK | STANDING, for_s=600) == {}
    assert calls(alone, for_s=14)["emit_external_pedestrian_alert"]["enabled"]
    assert "escalate_warning_level" not in calls(alone, for_s=60)
    assert calls(alone, for_s=89)["control_window_and_sunroof"]["action"] == "vent"
    assert calls(alone, for_s=300)["trigger_emergency_call"]["enabled"]


def test_a_blocked_cabin_camera_is_not_taken_for_an_empty_seat():
    blind = {"get_driver_gaze_direction": {"direction": "unknown", "confidence": 0.1}}
    assert list(calls(blind | BLOCKED | IN_THE_BACK | STANDING, for_s=600)) == ["trigger_cluster_visual_warning"]


def test_stale_air_outranks_dirty_air():
    dirty = {"get_cabin_air_quality": {"value": 130, "level": "poor"}}
    stale = {"get_cabin_co2_concentration": {"value": 1600, "level": "elevated"}}
    assert calls(dirty)["switch_cabin_air_circulation"] == {"mode": "recirculate"}
    assert calls(dirty | stale)["switch_cabin_air_circulation"] == {"mode": "fresh_air"}


def test_the_default_uses_all_25_actions():
    assert {wish.call.tool.name for rule in POLICY.rules for wish in rule.calls} == set(ACTIONS)


@pytest.mark.parametrize("name", ["default", "cautious", "relaxed"])
def test_every_text_is_in_english_and_korean_and_in_no_other_language(name):
    def texts(language):
        wishes = [wish for rule in sim.load_policy(name, language=language).rules for wish in rule.calls]
        return [text for wish in wishes for field in ("message", "reason") if (text := wish.call.arguments.get(field))]

    assert len(texts("en")) == len(texts("ko")) > 20
    assert all(text.isascii() for text in texts("en"))
    assert all(re.fullmatch(r"[가-힣\d .]+", text) for text in texts("ko"))
    with pytest.raises(sim.InputError, match="unknown language 'fr'"):
        texts("fr")


def test_the_variants_differ_from_the_default_as_their_names_say():
    cautious, relaxed = sim.load_policy("cautious"), sim.load_policy("relaxed")
    assert "trigger_steering_vibration" in calls(collision("mid", confidence=0.5), policy=cautious)
    assert calls(collision("mid"), policy=relaxed) == {}
    assert calls(collision("high"), policy=relaxed) == calls(collision("high"))
