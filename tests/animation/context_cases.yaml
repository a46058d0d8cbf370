# Trigger cases of the Context tools, written from the tool registry and never from the trigger table.
# cases.py explains the notation. Rule numbers are those of docs/animations.md.

get_driver_drowsiness_status(value, confidence):
  runs while drowsy, whatever the confidence:
    given: 0 (false); 100 (true, 0.6); 200 (true, 0.9); 300 (false); 400 (false); 500 (true); 600 (false)
    gives: 100 start; 300 stop condition; 500 start; 600 stop condition
  a drive that begins and ends drowsy (rules 5 and 9):
    given: 0 (true)
    gives: 0 start; 60000 stop end
  a sample at the last instant comes before the end (rule 9):
    given: 0 (false); 60000 (true)
    gives: 60000 start; 60000 stop end

get_steering_grip_status(value):
  runs while the hands are off:
    given: 0 (true); 1000 (false); 4000 (true)
    gives: 1000 start; 4000 stop condition
  a late first sample with hands off (rule 5):
    given: 737 (false); 900 (false); 1001 (true)
    gives: 737 start; 1001 stop condition

get_driver_vital_signs(heart_rate, body_temperature, confidence):
  the heart rate steps by 3, up or down (rules 4 and 6):
    given: 0 (70, 36.5); 1000 (72, 36.5); 2000 (73, 36.5); 3000 (71, 36.5); 4000 (70, 36.5)
    gives: 2000 start; 2500 stop settled; 4000 start; 4500 stop settled
  the temperature steps by 0.1 (rule 6):
    given: 0 (70, 36.7); 1000 (70, 36.79); 2000 (70, 36.8); 2100 (70, 36.7)
    gives: 2000 start; 2100 update; 2600 stop settled
  both at once are one firing, and confidence is none:
    given: 0 (70, 36.5, 0.2); 1000 (70, 36.5, 0.9); 2000 (90, 37.5, 0.9); 2100 (90, 37.5, 0.9)
    gives: 2000 start; 2500 stop settled
  each number has its own reference (rule 6):
    given: 0 (70, 36.5); 1000 (72, 36.7); 2000 (73, 36.7)
    gives: 1000 start; 1500 stop settled; 2000 start; 2500 stop settled

get_driver_gaze_direction(direction):
  every direction but forward has emphasis:
    given: 0 (forward); 100 (left); 200 (left); 300 (down); 400 (right); 500 (forward)
    gives: 100 start !; 300 update !; 400 update !; 500 stop condition
  unknown is not forward:
    given: 0 (unknown); 100 (forward); 200 (unknown)
    gives: 0 start !; 100 stop condition; 200 start !; 60000 stop end

get_driver_stress_index(value, level):
  follows the level:
    given: 0 (0.1, low); 100 (0.3, low); 200 (0.35, mid); 300 (0.8, high); 400 (0.78, mid); 500 (0.2, low)
    gives: 200 start 1; 300 update 2 !; 400 update 1; 500 stop condition
  the value steps by 0.1, up or down (rule 6):
    given: 0 (0.5, mid); 100 (0.59, mid); 200 (0.6, mid); 300 (0.51, mid); 400 (0.5, mid)
    gives: 0 start 1; 200 update 1; 400 update 1; 60000 stop end

get_vehicle_speed(value):
  noise below a step fires nothing (rule 6):
    given: 0 (90.4); 100 (90.6); 200 (90.3); 300 (91.4); 400 (91.0)
    gives: 300 start; 800 stop settled
  a slow drift adds up, and the reference moves to the sample (rule 6):
    given: 0 (50); 1000 (50.6); 2000 (51.2); 3000 (52.1); 4000 (52.2)
    gives: 2000 start; 2500 stop settled; 4000 start; 4500 stop settled
  a firing just before the end of a transition prolongs it (rule 4):
    given: 0 (50); 100 (48); 599 (46)
    gives: 100 start; 599 update; 1099 stop settled
  a firing exactly at the end of a transition starts another (rule 4):
    given: 0 (50); 100 (52); 600 (54)
    gives: 100 start; 600 stop settled; 600 start; 1100 stop settled
  the first sample is no change (rule 5):
    given: 500 (130); 600 (130)
    gives:
  the end cuts a transition short (rule 9):
    given: 0 (50); 59900 (60)
    gives: 59900 start; 60000 stop end

get_lka_status(value):
  runs while switched on, also from the first sample (rule 5):
    given: 0 (true); 100 (true); 200 (false); 300 (true)
    gives: 0 start; 200 stop condition; 300 start; 60000 stop end

get_driving_duration_status(value, level):
  a new level fires without a step:
    given: 0 (7199, low); 1000 (7200, mid)
    gives: 1000 start 1; 60000 stop end
  follows the level:
    given: 0 (0, low); 100 (3600, low); 200 (7200, mid); 300 (14400, high); 400 (0, low)
    gives: 200 start 1; 300 update 2 !; 400 stop condition
  the value steps by 60 (rule 6):
    given: 0 (7200, mid); 100 (7259, mid); 200 (7260, mid); 300 (7319, mid); 400 (7200, mid)
    gives: 0 start 1; 200 update 1; 400 update 1; 60000 stop end

get_recent_warning_history(warnings):  # [type, severity, the timestamp's second], newest first
  takes the severity of the newest entry (rule 8):
    given: 0 ([]); 1000 ([[hud, danger, 1]]); 1200 ([[lane, info, 2], [hud, danger, 1]])
    gives: 1000 start 2; 1200 update 0; 1700 stop settled
  two new entries in a sample are one firing (rule 8):
    given: 0 ([]); 1000 ([[lane, warning, 1], [hud, danger, 1]]); 1100 ([[lane, warning, 1], [hud, danger, 1]])
    gives: 1000 start 1; 1500 stop settled
  a capped list keeps its length (rules 5 and 8):
    given: 0 ([[hud, info, 2], [hud, info, 1]]); 3000 ([[hud, info, 3], [hud, info, 2]])
    gives: 3000 start 0; 3500 stop settled
  the same warning again within its second is a new entry (rule 8):
    given: 0 ([[hud, info, 1]]); 1000 ([[hud, info, 1], [hud, info, 1]])
    gives: 1000 start 0; 1500 stop settled
  an entry that drops out is no new entry (rule 8):
    given: 0 ([[lane, info, 2], [hud, danger, 1]]); 1000 ([[lane, info, 2]]); 2000 ([])
    gives:

get_sensor_health_status(overall_ok, camera_ok, model_ok):
  a fault of the whole:
    given: 0 (true, true, true); 100 (false, true, true); 200 (true, true, true)
    gives: 100 start; 200 stop condition
  a fault of the model, from the first sample:
    given: 0 (true, true, false); 100 (true, true, true)
    gives: 0 start; 100 stop condition
  a second fault is no update, and all must recover (rule 7):
    given: >-
      0 (true, true, true); 100 (true, false, true); 200 (false, false, false); 300 (true, true, false);
      400 (true, true, true)
    gives: 100 start; 400 stop condition

get_lane_departure_status(value, confidence):
  runs while leaving the lane:
    given: 0 (false); 100 (true, 0.9); 200 (true, 0.4); 300 (false)
    gives: 100 start; 300 stop condition

get_forward_collision_risk(score, level):
  a spike (rules 1, 2 and 3):
    given: 0 (0.1, low); 100 (0.3, low); 200 (0.5, mid); 300 (0.9, high); 400 (0.8, high); 500 (0.2, low)
    gives: 200 start 1; 300 update 2 !; 500 stop condition
  stop wins over a score that creeps up (rule 3):
    given: 0 (0.0, low); 100 (0.1, low); 200 (0.2, low); 300 (0.39, low)
    gives:
  only a rise fires, but a fall moves the reference too (rule 6):
    given: 0 (0.5, mid); 100 (0.59, mid); 200 (0.6, mid); 300 (0.4, mid); 400 (0.5, mid)
    gives: 0 start 1; 200 update 1; 400 update 1; 60000 stop end
  the reference moves while stop holds, and not with the level (rule 6):
    given: 0 (0.0, low); 100 (0.35, low); 200 (0.4, mid); 300 (0.44, mid); 400 (0.45, mid)
    gives: 200 start 1; 400 update 1; 60000 stop end
  a lower level loses the emphasis (rule 2):
    given: 0 (0.9, high); 100 (0.6, mid); 200 (0.1, low)
    gives: 0 start 2 !; 100 update 1; 200 stop condition

get_driving_environment(weather, road_condition, visibility_level):
  the weather changes twice (rule 4):
    given: 0 (clear, dry, good); 1000 (rain, dry, good); 1300 (fog, dry, good)
    gives: 1000 start 0; 1300 update 0; 1800 stop settled
  the road changes, and the first sample does not (rule 5):
    given: 0 (snow, wet, poor); 1000 (snow, icy, poor)
    gives: 1000 start 2; 1500 stop settled
  takes the severity of the visibility, and has none if that is unknown:
    given: 0 (fog, wet, good); 100 (fog, wet, moderate); 200 (fog, wet, poor); 300 (fog, wet, unknown)
    gives: 100 start 1; 200 update 2; 300 update; 800 stop settled

get_road_surface_friction(value, level):
  a new level fires without a step:
    given: 0 (0.61, high); 1000 (0.59, mid)
    gives: 1000 start 1; 60000 stop end
  severity is inverted:
    given: 0 (0.9, high); 100 (0.7, high); 200 (0.5, mid); 300 (0.2, low); 400 (0.5, mid); 500 (0.9, high)
    gives: 200 start 1; 300 update 2 !; 400 update 1; 500 stop condition
  only a fall of 0.1 fires (rule 6):
    given: 0 (0.3, low); 100 (0.21, low); 200 (0.2, low); 300 (0.3, low); 400 (0.2, low)
    gives: 0 start 2 !; 200 update 2 !; 400 update 2 !; 60000 stop end

get_blind_spot_collision_risk(value, level):
  stops only when the vehicle has gone and the level is low:
    given: 0 (true, mid); 100 (false, mid); 200 (false, low)
    gives: 0 start 1; 200 stop condition
  a vehicle at level low:
    given: 0 (false, low); 100 (true, low); 200 (true, high); 300 (true, low); 400 (false, low)
    gives: 100 start 0; 200 update 2; 300 update 0; 400 stop condition
  a rising level starts it, and the vehicle fires again (rule 2):
    given: 0 (false, low); 100 (false, mid); 200 (true, mid)
    gives: 100 start 1; 200 update 1; 60000 stop end
  a first sample that meets neither rule starts it (rule 5):
    given: 0 (false, mid)
    gives: 0 start 1; 60000 stop end

get_external_environmental_hazards(hazards):  # [kind, severity]
  a second hazard is an update only if severity changes (rule 7):
    given: 0 ([]); 100 ([[debris, mid]]); 200 ([[other, low], [debris, mid]]); 300 ([[accident, mid]]); 400 ([])
    gives: 100 start 1; 400 stop condition
  takes the severity of the worst entry:
    given: 0 ([[debris, low]]); 100 ([[debris, low], [accident, high], [other, mid]]); 200 ([[other, mid]]); 300 ([])
    gives: 0 start 0; 100 update 2; 200 update 1; 300 stop condition

get_v2x_traffic_info(signal_state, incident_level, time_to_change):
  an incident's severity counts from none:
    given: 0 (green, none); 100 (green, low); 1000 (green, mid); 2000 (green, high); 3000 (green, none)
    gives: 100 start 1; 1000 update 2; 2000 update 3 !; 3000 stop condition
  a signal change with no incident is a transition (rules 3 and 5):
    given: 0 (green, none, 9); 500 (green, none, 8); 1000 (yellow, none, 3); 1100 (yellow, none, 2); 1300 (red, none)
    gives: 1000 start 0; 1300 update 0; 1800 stop settled
  a signal change exactly at the end of a transition starts another (rules 3 and 4):
    given: 0 (green, none); 1000 (yellow, none); 1500 (red, none)
    gives: 1000 start 0; 1500 stop settled; 1500 start 0; 2000 stop settled
  an incident during the transition cancels its timer (rule 3):
    given: 0 (green, none); 1000 (red, none); 1200 (red, mid); 5000 (red, none)
    gives: 1000 start 0; 1200 update 2; 5000 stop condition
  an incident that clears within the transition's time stops it (rule 3):
    given: 0 (green, none); 1000 (red, none); 1100 (red, low); 1200 (red, none)
    gives: 1000 start 0; 1100 update 1; 1200 stop condition
  a signal change during an incident sets no timer (rules 2 and 5):
    given: 0 (green, low); 1000 (red, low)
    gives: 0 start 1; 1000 update 1; 60000 stop end
  a signal change as an incident comes or goes is no transition (rule 3):
    given: 0 (green, none); 1000 (red, mid); 3000 (green, none)
    gives: 1000 start 2; 3000 stop condition

get_v2x_emergency_vehicle_proximity(value, direction, distance):
  runs while one is near, wherever it is:
    given: 0 (false, unknown); 100 (true, rear, 200); 200 (true, left, 5); 300 (false, front)
    gives: 100 start; 300 stop condition

get_rear_occupant_status(value):
  runs while someone is in the back:
    given: 0 (false); 100 (true); 200 (true); 300 (false)
    gives: 100 start; 300 stop condition

get_passenger_seat_occupancy(seats):  # [seat, occupied, weight]
  someone gets in, and out (rules 4 and 5):
    given: >-
      0 ([[driver, true], [rear_left, false]]); 1000 ([[driver, true], [rear_left, true]]);
      1200 ([[driver, true], [rear_left, false]])
    gives: 1000 start; 1200 update; 1700 stop settled
  order and weight are no change (rule 4):
    given: 0 ([[driver, true, 70], [rear_left, false]]); 1000 ([[rear_left, false], [driver, true, 75]])
    gives:
  an absent seat is empty (rule 4):
    given: 0 ([]); 1000 ([[rear_left, false]]); 2000 ([]); 3000 ([[rear_left, true]]); 4000 ([])
    gives: 3000 start; 3500 stop settled; 4000 start; 4500 stop settled
  moving to another seat is a change (rule 4):
    given: 0 ([[rear_left, true]]); 1000 ([[rear_right, true]])
    gives: 1000 start; 1500 stop settled

get_cabin_air_quality(value, level):
  follows the level, not the value:
    given: 0 (20, good); 100 (60, moderate); 200 (95, moderate); 300 (160, poor); 400 (90, moderate); 500 (30, good)
    gives: 100 start 1; 300 update 2 !; 400 update 1; 500 stop condition

get_cabin_co2_concentration(value, level):
  follows the level, not the value:
    given: 0 (600, normal); 100 (1100, elevated); 200 (1900, elevated); 300 (2600, high); 400 (700, normal)
    gives: 100 start 1; 300 update 2 !; 400 stop condition

get_ev_battery_thermal_status(temperature, level, cooling_active):
  a new level fires without a step:
    given: 0 (39.9, normal, false); 1000 (40, warm, false)
    gives: 1000 start 1; 60000 stop end
  only critical has emphasis:
    given: >-
      0 (25, normal, false); 100 (35, normal, false); 200 (42, warm, false); 300 (52, hot, true);
      400 (62, critical, true); 500 (55, hot, true); 600 (30, normal, false)
    gives: 200 start 1; 300 update 2; 400 update 3 !; 500 update 2; 600 stop condition
  only a rise of 1 fires (rule 6):
    given: 0 (42, warm, false); 1 (42.9, warm, true); 2 (43, warm, true); 3 (41, warm, true); 4 (42, warm, true)
    gives: 0 start 1; 2 update 1; 4 update 1; 60000 stop end

get_trailer_sway_status(value, level):
  the value starts and stops it, and the level only grades it (rule 2):
    given: 0 (false, low); 100 (false, high); 200 (true, low); 300 (true, mid); 400 (true, high); 500 (false, mid)
    gives: 200 start 0; 300 update 1; 400 update 2; 500 stop condition

get_vehicle_system_intrusion_status(value, level):
  stops only when the attack is over and the level is low:
    given: 0 (false, low); 100 (true, low); 200 (true, critical); 300 (false, high); 400 (false, low)
    gives: 100 start 0; 200 update 3; 300 update 2; 400 stop condition
  a rising level starts it, and the detection fires again (rule 2):
    given: 0 (false, low); 100 (false, mid); 200 (true, mid); 300 (false, mid)
    gives: 100 start 1; 200 update 1; 60000 stop end
