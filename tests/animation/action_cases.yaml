# Trigger cases of the Action tools, written from the tool registry and never from the trigger table.
# cases.py explains the notation. Rule numbers and default ends are those of docs/animations.md.

trigger_steering_vibration(level, duration_ms):
  a new call replaces the timer (rule 11):
    given: 1000 (mid, 850); 1500 (mid, 850)
    gives: 1000 start 1; 1500 update 1; 2350 stop expired
  a new call can shorten it (rule 11):
    given: 0 (low, 5000); 100 (high, 33)
    gives: 0 start 0; 100 update 2; 133 stop expired
  no duration takes the default (rule 11):
    given: 7 (high)
    gives: 7 start 2; 1007 stop expired
  a duration of 0 stops at the same instant (rule 11):
    given: 100 (low, 0); 100 (mid, 500); 200 (mid, 0)
    gives: 100 start 0; 100 stop expired; 100 start 1; 200 update 1; 200 stop expired
  a timer expires before a call at its instant (rule 11):
    given: 0 (low, 500); 500 (high, 500)
    gives: 0 start 0; 500 stop expired; 500 start 2; 1000 stop expired
  a call that fails its schema changes nothing (rule 10):
    given: 0 (loud); 100 (low, 500); 200 (high, -1); 300 (high, 3600001); 400 (high, true); 500 ()
    gives: 100 start 0; 600 stop expired
  a timer due at the end expires first (rule 9):
    given: 59000 (low, 1000)
    gives: 59000 start 0; 60000 stop expired
  a timer due after the end does not (rule 9):
    given: 59000 (low, 1001)
    gives: 59000 start 0; 60000 stop end

trigger_drowsiness_alert_sound(enabled, level):
  plays to its end, anew with each call (rules 10 and 12):
    given: 0 (true, mid); 1000 (true, mid)
    gives: 0 start 1; 1000 update 1; 4000 stop completed
  is silenced, but not while idle (rule 10):
    given: 0 (false, low); 100 (true, high); 200 (false, low); 300 (false, low)
    gives: 100 start 2; 200 stop condition
  calls at one instant apply singly and in order (rule 10):
    given: 100 (true, low); 100 (false, low); 100 (true, high)
    gives: 100 start 0; 100 stop condition; 100 start 2; 3100 stop completed

trigger_cluster_visual_warning(message, level):
  times out (rule 12):
    given: 0 (Fault, info); 1000 (Fault, warning); 2000 (Fault, danger)
    gives: 0 start 0; 1000 update 1; 2000 update 2; 7000 stop expired
  is dismissed, which drops its timer (rule 12):
    given: 0 (Fault, info); 1000 dismissed; 2000 (Fault, info)
    gives: 0 start 0; 1000 stop dismissed; 2000 start 0; 7000 stop expired
  cannot be dismissed while idle, or as it expires (rules 11 and 12):
    given: 0 dismissed; 100 (Fault, info); 5100 dismissed
    gives: 100 start 0; 5100 stop expired

trigger_hud_warning(message, level):
  times out after the last call:
    given: 0 (Brake, info); 100 (Brake, warning); 200 (Brake, danger); 300 (Brake, danger)
    gives: 0 start 0; 100 update 1; 200 update 2; 300 update 2; 2300 stop expired

trigger_voice_prompt(message, level):
  is spoken to its end:
    given: 0 (Rest, normal); 100 (Rest, warning); 200 (Rest, danger)
    gives: 0 start 0; 100 update 1; 200 update 2; 3200 stop completed
  is cancelled by the driver:
    given: 0 (Rest, normal); 800 dismissed
    gives: 0 start 0; 800 stop dismissed

update_ambient_mood_lighting(level, pulse):
  rests at safe, and a repeated level is no change (rule 14):
    given: 0 (safe); 100 (warning); 200 (warning); 300 (danger, false); 400 (safe, false); 500 (safe, false)
    gives: 100 start 1; 300 update 2; 400 stop condition
  a repeated pulse is an update, and an omitted one is false (rules 10 and 14):
    given: 0 (safe, true); 100 (safe, true); 200 (safe)
    gives: 0 start 0; 100 update 0; 200 stop condition
  runs on while either the level or the pulse is on:
    given: 0 (danger, true); 100 (danger, false); 200 (safe, true)
    gives: 0 start 2; 200 update 0; 60000 stop end
  a rejected level is not remembered (rule 10):
    given: 0 (warning, 1); 100 (warning)
    gives: 100 start 1; 60000 stop end

release_refreshing_scent(enabled, duration_ms):
  runs for its duration, or until disabled (rule 11):
    given: 0 (true, 1234); 2000 (true); 50000 (false)
    gives: 0 start; 1234 stop expired; 2000 start; 50000 stop condition
  a call with no duration removes the timer (rule 11):
    given: 0 (true, 1000); 500 (true)
    gives: 0 start; 500 update; 60000 stop end

escalate_warning_level(level):
  the same or a higher level is an update (rule 10):
    given: 0 (mid); 100 (mid); 200 (high); 300 (critical)
    gives: 0 start 1; 100 update 1; 200 update 2; 300 update 3; 60000 stop end
  a lower level starts anew (rule 13):
    given: 0 (critical); 100 (mid); 200 (high); 300 (low)
    gives: 0 start 3; 100 stop condition; 100 start 1; 200 update 2; 300 stop condition
  low starts nothing (rule 13):
    given: 0 (low); 100 (low)
    gives:

request_safe_mode(enabled, reason):
  completes the switch, or is called off:
    given: 0 (true, Fault); 5000 (false); 6000 (true); 7000 (false)
    gives: 0 start; 2000 stop completed; 6000 start; 7000 stop condition

log_safety_event(event_type, level, message):
  completes after the last entry:
    given: 0 (crash, danger, Rear); 100 (fault, warning); 1000 (note, info)
    gives: 0 start 2; 100 update 1; 600 stop completed; 1000 start 0; 1500 stop completed

trigger_navigation_notification(message, level):
  times out, or is closed:
    given: 0 (Fog, info); 10000 (Ice, warning); 10500 (Ice, danger); 11000 dismissed
    gives: 0 start 0; 8000 stop expired; 10000 start 1; 10500 update 2; 11000 stop dismissed

trigger_rest_recommendation(reason, level):
  has no timeout (rule 12):
    given: 0 (Tired, low); 100 (Tired, high)
    gives: 0 start 0; 100 update 2; 60000 stop end
  is dismissed:
    given: 0 (Tired, mid); 45000 dismissed
    gives: 0 start 1; 45000 stop dismissed

pre_tension_safety_belts(enabled, level):
  pulls once, or is released:
    given: 0 (true, high); 2000 (true, low); 2500 (false, high)
    gives: 0 start 2; 1000 stop completed; 2000 start 0; 2500 stop condition

activate_hazard_warning_signals(enabled, duration_ms):
  runs for its duration, or until disabled (rule 11):
    given: 0 (true, 4321); 5000 (true); 59000 (false)
    gives: 0 start; 4321 stop expired; 5000 start; 59000 stop condition
  disabling drops the timer, and sets none (rule 11):
    given: 0 (true, 3000); 1000 (false, 500); 1200 (true)
    gives: 0 start; 1000 stop condition; 1200 start; 60000 stop end

execute_emergency_stop_pull_over(enabled, reason):
  completes when the car has stopped (rule 12):
    given: 0 (true, Asleep); 41300 completed
    gives: 0 start; 41300 stop completed
  is called off, and has no timer:
    given: 0 (true); 100 (false); 200 (true); 300 (true)
    gives: 0 start; 100 stop condition; 200 start; 300 update; 60000 stop end

adjust_seat_bolster_firmness(level):
  rests at low, and a repeated level is no change (rules 10 and 14):
    given: 0 (low); 100 (mid); 200 (mid); 300 (high); 400 (mid); 500 (low)
    gives: 100 start 1; 300 update 2; 400 update 1; 500 stop condition
  the first call is a change from rest (rule 14):
    given: 0 (high)
    gives: 0 start 2; 60000 stop end

control_window_and_sunroof(target, action):
  completes its motion after every call:
    given: 0 (window, open); 5000 (all, close); 6000 (all, close)
    gives: 0 start; 4000 stop completed; 5000 start; 6000 update; 10000 stop completed

trigger_emergency_call(enabled, level):
  high is 2 and critical is 3:
    given: 0 (true, high); 1000 (true, critical)
    gives: 0 start 2; 1000 update 3; 11000 stop completed
  is cancelled:
    given: 0 (true, critical); 1000 (false, high)
    gives: 0 start 3; 1000 stop condition

trigger_ground_projection_warning(message, level):
  warning is 1 and danger is 2:
    given: 0 (Stop, warning); 1000 (Stop, danger)
    gives: 0 start 1; 1000 update 2; 4000 stop expired

emit_external_pedestrian_alert(enabled, level):
  plays to its end, or is silenced:
    given: 0 (true, mid); 3000 (true, high); 3500 (false, high)
    gives: 0 start 1; 2000 stop completed; 3000 start 2; 3500 stop condition

deploy_active_pedestrian_protection(enabled):
  deploys once, or is called off:
    given: 0 (false); 100 (true); 2000 (true); 2400 (false)
    gives: 100 start; 1100 stop completed; 2000 start; 2400 stop condition

activate_cabin_purification(enabled, level):
  runs until disabled (rule 11):
    given: 0 (true, low); 100 (true, low); 200 (true, high); 59000 (false, low)
    gives: 0 start 0; 100 update 0; 200 update 2; 59000 stop condition

switch_cabin_air_circulation(mode):
  rests at fresh air, and a repeated mode is no change (rules 10 and 14):
    given: 0 (fresh_air); 1000 (recirculate); 1200 (recirculate); 3000 (recirculate); 4000 (fresh_air)
    gives: 1000 start; 1500 stop settled; 4000 start; 4500 stop settled
  each change prolongs the transition, or follows it (rules 4 and 14):
    given: 0 (recirculate); 300 (fresh_air); 800 (recirculate)
    gives: 0 start; 300 update; 800 stop settled; 800 start; 1300 stop settled

activate_wellness_massage(enabled, duration_ms):
  runs for its duration, or until disabled (rule 11):
    given: 0 (true, 10001); 11000 (true); 59000 (false)
    gives: 0 start; 10001 stop expired; 11000 start; 59000 stop condition
  a later duration limits an open-ended run (rule 11):
    given: 0 (true); 1000 (true, 500)
    gives: 0 start; 1000 update; 1500 stop expired

set_valet_mode_limitations(enabled, level):
  runs until disabled (rule 11):
    given: 0 (false, high); 100 (true, mid); 200 (true, high); 59000 (false, high)
    gives: 100 start 1; 200 update 2; 59000 stop condition
