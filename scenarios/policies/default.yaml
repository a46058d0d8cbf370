description: Warns early and gently, escalates while the risk lasts, and stands down when it has passed.

# Each rule tests the confidence of its own reading, so a doubtful risk wants nothing and cannot hide a certain one.
#
# Priorities: 90 and up for a collision or a driver who does not respond, 50 to 89 for other things that need the driver
# now, and below that for states that last. So news gets through on a display that a lasting state already uses.
#
# `X and not (X for 10s)` holds for the first ten seconds of X: it says a thing once.

parameters:
  confident: 0.6            # the least confidence that a warning needs
  confident_in_fog: 0.4     # the same for a collision in poor visibility, where the camera is never sure
  certain: 0.85             # the least for stopping the car, calling for help or raising the bonnet
  beyond_doubt: 0.9         # the least for limiting the speed on one reading, which no false alarm reaches
  collision_unseen: 0.2     # the score that is warned of while the eyes have been off the road
  unseen_for: 1s            # for this long
  collision_caution: mid    # the level of risk that is shown and spoken
  collision_warning: high   # the level that shakes the wheel and tightens the belts
  blind_spot: high
  moving: 10                # km/h, below which attention is not watched
  looking_down: 2.8s
  distracted: 2.8s          # Euro NCAP's 3 s, less the camera's delay
  looking_aside: 2.8s
  glances: 10s              # in all, within 30 s
  eyes_closed: 1s
  drowsy_long: 10min
  hands_off: 12s
  hands_off_long: 25s
  hands_off_stop: 55s
  unresponsive: 5.8s
  intervention: 10s         # until the car slows
  takeover: 16s             # at least ten seconds after the demand at `unresponsive`
  left_behind: 10s
  left_behind_long: 85s
  left_behind_help: 5min
  air_settles: 10min
  slowed: 10min             # how long safe mode stays on, since slowing down removes its cause

conditions:
  moving: get_vehicle_speed.value >= $moving
  rolling: get_vehicle_speed.value >= 5
  collision_sure: get_forward_collision_risk.confidence >= $confident
  collision_near: get_forward_collision_risk.level >= $collision_caution and collision_sure and rolling
  collision_close: >
    get_forward_collision_risk.level >= $collision_warning and rolling
    and (collision_sure
         or get_forward_collision_risk.confidence >= $confident_in_fog
            and get_driving_environment.visibility_level == poor)
  gaze_sure: get_driver_gaze_direction.confidence >= $confident
  eyes_away: get_driver_gaze_direction.direction != forward and get_driver_gaze_direction.direction != unknown
  # A blocked camera also reports no gaze, and a stuck sensor reports anything.
  not_watching: get_driver_gaze_direction.direction != forward and get_sensor_health_status.overall_ok == true and moving
  not_steering: get_steering_grip_status.value == false and get_sensor_health_status.overall_ok == true and moving
  driver_lost: >
    (not_watching for $takeover and get_driver_gaze_direction.confidence >= $certain)
    until get_driver_gaze_direction.direction == forward
    or get_driver_gaze_direction.direction == unknown for $takeover
       and get_driver_drowsiness_status.value == true for $takeover
       and get_driver_drowsiness_status.confidence >= $certain
  taken_over: >
    driver_lost
    or (not_steering for $hands_off_stop and get_steering_grip_status.confidence >= $certain)
       until get_steering_grip_status.value == true

rules:
  # Collisions

  collision_unseen:
    when: >
      get_driver_gaze_direction.direction != forward for $unseen_for and gaze_sure
      and get_forward_collision_risk.score >= $collision_unseen and collision_sure and rolling
    call:
      trigger_hud_warning: {message: {en: Slow down, ko: 속도를 줄이세요}, level: warning}
      trigger_voice_prompt: {message: {en: Look ahead, ko: 전방을 보세요}, level: danger}
    repeat: 2s
    priority: 92
  collision_caution:
    when: collision_near
    call:
      trigger_hud_warning: {message: {en: Slow down, ko: 속도를 줄이세요}, level: warning}
    priority: 90
  collision_sound:
    when: collision_near or collision_close
    call:
      trigger_voice_prompt: {message: {en: Brake, ko: 제동하세요}, level: warning}
    repeat: 5s
    priority: 91
  collision_display:
    when: collision_close
    call:
      trigger_hud_warning: {message: {en: Brake now, ko: 즉시 제동하세요}, level: danger}
    repeat: 2s                # as long as the HUD shows it, so that it does not go dark
    priority: 94
  collision_warning:
    when: collision_close
    call:
      trigger_steering_vibration: {level: high, duration_ms: 800}
      pre_tension_safety_belts: {enabled: true, level: mid}
      adjust_seat_bolster_firmness: {level: high}
      update_ambient_mood_lighting: {level: danger, pulse: true}
      log_safety_event: {event_type: collision_risk, level: danger}
    priority: 94
  collision_imminent:
    when: get_forward_collision_risk.score >= 0.95 and collision_sure
    call:
      pre_tension_safety_belts: {enabled: true, level: high}
    priority: 96
  # No tool reports a crash, so the lights stay on until the car has driven on for longer than a wreck slides.
  collision_signals:
    when: >
      (get_forward_collision_risk.score >= 0.95 and get_forward_collision_risk.confidence >= $confident_in_fog)
      until (get_forward_collision_risk.level == low and moving) for 8s
    call:
      activate_hazard_warning_signals: {enabled: true}
    priority: 96
  # No tool names a pedestrian. A collision risk with a listed hazard, at town speed, is taken for one.
  pedestrian_ahead:
    when: >
      get_forward_collision_risk.level >= $collision_caution and collision_sure
      and get_external_environmental_hazards.hazards.length > 0
      and get_external_environmental_hazards.confidence >= $confident
      and moving and get_vehicle_speed.value <= 65
    call:
      emit_external_pedestrian_alert: {enabled: true, level: high}
      trigger_ground_projection_warning: {message: {en: Vehicle approaching, ko: 차량 접근 중}, level: danger}
    priority: 95
  pedestrian_impact:
    when: >
      get_forward_collision_risk.score >= 0.98 and get_forward_collision_risk.confidence >= $certain
      and get_external_environmental_hazards.hazards.length > 0
      and get_external_environmental_hazards.confidence >= $certain
      and get_vehicle_speed.value >= 20 and get_vehicle_speed.value <= 65
    call:
      deploy_active_pedestrian_protection: {enabled: true}
    priority: 96

  # Lanes

  lane_departure:
    when: >
      get_lane_departure_status.value == true and get_lane_departure_status.confidence >= $confident
      and moving
    call:
      trigger_steering_vibration: {level: mid, duration_ms: 600}
    priority: 70
  lane_departure_unseen:
    when: >
      get_lane_departure_status.value == true for 700ms and get_lane_departure_status.confidence >= $confident
      and get_driver_gaze_direction.direction != forward and moving
    call:
      trigger_voice_prompt: {message: {en: Keep your eyes on the road, ko: 전방을 주시하세요}, level: warning}
    repeat: 4s
    priority: 73
  blind_spot:
    when: get_blind_spot_collision_risk.level >= $blind_spot and get_blind_spot_collision_risk.confidence >= $confident
    call:
      trigger_hud_warning: {message: {en: Vehicle in your blind spot, ko: 사각지대에 차량이 있습니다}, level: warning}
      trigger_steering_vibration: {level: mid, duration_ms: 600}
    priority: 72

  # Attention

  looking_down:
    when: get_driver_gaze_direction.direction == down for $looking_down and gaze_sure and moving
    call:
      update_ambient_mood_lighting: {level: warning, pulse: true}
    priority: 55
  distracted:
    when: >
      eyes_away for $distracted and (get_driver_gaze_direction.direction == down or eyes_away for $looking_aside)
      and gaze_sure and moving
    call: &look_ahead
      trigger_voice_prompt: {message: {en: Keep your eyes on the road, ko: 전방을 주시하세요}, level: warning}
      update_ambient_mood_lighting: {level: warning, pulse: true}
    repeat: 3s
    priority: 78
  many_glances:
    when: eyes_away for $glances in 30s reset after 2s and gaze_sure and moving
    call: *look_ahead
    repeat: 5s
    priority: 78
  hands_off:
    when: >
      get_steering_grip_status.value == false for $hands_off and get_steering_grip_status.confidence >= $confident
      and moving
    call:
      trigger_cluster_visual_warning: {message: {en: Hold the wheel, ko: 핸들을 잡으세요}, level: warning}
    repeat: 10s
    priority: 66
  hands_off_long:
    when: >
      get_steering_grip_status.value == false for $hands_off_long and get_steering_grip_status.confidence >= $confident
      and moving
    call:
      trigger_cluster_visual_warning: {message: {en: Hold the wheel now, ko: 즉시 핸들을 잡으세요}, level: danger}
      trigger_voice_prompt: {message: {en: Hold the wheel now, ko: 즉시 핸들을 잡으세요}, level: danger}
      escalate_warning_level: {level: high}
    repeat: 10s
    priority: 76

  # Fatigue and stress

  drowsy:
    when: >
      get_driver_drowsiness_status.value == true and get_driver_drowsiness_status.confidence >= $confident
      and moving
    call:
      trigger_rest_recommendation: {reason: {en: You seem drowsy, ko: 졸음이 감지되었습니다}, level: mid}
    priority: 44
  drowsy_at_first:
    when: >
      get_driver_drowsiness_status.value == true and not (get_driver_drowsiness_status.value == true for 10s)
      and get_driver_drowsiness_status.confidence >= $confident
      and get_driver_gaze_direction.direction == forward for 1s and moving
    call:
      trigger_drowsiness_alert_sound: {enabled: true, level: mid}
    repeat: 15min
    priority: 56
  drowsy_long:
    when: >
      get_driver_drowsiness_status.value == true for $drowsy_long
      and get_driver_drowsiness_status.confidence >= $confident and moving
    call:
      trigger_rest_recommendation: {reason: {en: Stop and rest now, ko: 지금 정차하고 휴식하세요}, level: high}
      release_refreshing_scent: {enabled: true, duration_ms: 30000}
      update_ambient_mood_lighting: {level: warning, pulse: false}
      escalate_warning_level: {level: mid}
    priority: 46
  eyes_closed:
    when: >
      get_driver_drowsiness_status.value == true and get_driver_drowsiness_status.confidence >= $confident
      and get_driver_gaze_direction.direction == unknown for $eyes_closed and moving
    call:
      trigger_drowsiness_alert_sound: {enabled: true, level: high}
      trigger_steering_vibration: {level: high, duration_ms: 800}
      update_ambient_mood_lighting: {level: danger, pulse: true}
    repeat: 3s
    priority: 85
  long_drive:
    when: get_driving_duration_status.level == mid and not (get_driving_duration_status.level == mid for 10s)
    call:
      trigger_rest_recommendation: {reason: {en: You have driven for over two hours, ko: 2시간 넘게 운전했습니다}, level: low}
    priority: 15
  very_long_drive:
    when: get_driving_duration_status.level == high and not (get_driving_duration_status.level == high for 10s)
    call:
      trigger_rest_recommendation: {reason: {en: You have driven for over four hours, ko: 4시간 넘게 운전했습니다}, level: mid}
    priority: 25
  # Not after a fright, which passes by itself.
  stressed:
    when: >
      get_driver_stress_index.level >= mid and get_forward_collision_risk.level == low for 3min
      or get_driver_stress_index.level == high for 1min and moving
    call:
      activate_wellness_massage: {enabled: true, duration_ms: 300000}
    hold: 5min
    priority: 10

  # A driver who does not respond

  unresponsive:
    when: >
      not_watching for $unresponsive and gaze_sure
      or get_driver_gaze_direction.direction == unknown for $unresponsive and get_driver_drowsiness_status.value == true
         and get_driver_drowsiness_status.confidence >= $confident
    call:
      trigger_voice_prompt: {message: &demand {en: Take control or the car will stop, ko: 직접 운전하지 않으면 차량이 정지합니다}, level: danger}
      trigger_cluster_visual_warning: {message: *demand, level: danger}
      escalate_warning_level: {level: critical}
    repeat: 3s
    priority: 97
  slow_down:
    when: not_watching for $intervention and gaze_sure
    call:
      request_safe_mode: {enabled: true, reason: &no_response {en: The driver does not respond, ko: 운전자가 반응하지 않습니다}}
      activate_hazard_warning_signals: {enabled: true}
    priority: 97
  emergency_stop:
    when: taken_over
    call:
      execute_emergency_stop_pull_over: {enabled: true, reason: *no_response}
      activate_hazard_warning_signals: {enabled: true}
      trigger_voice_prompt: {message: &stopping {en: The car has taken over, ko: 차량이 제어를 넘겨받았습니다}, level: danger}
      escalate_warning_level: {level: critical}
      log_safety_event: {event_type: emergency_stop, level: danger}
    repeat: 1h
    priority: 98
  emergency_stop_display:
    when: taken_over
    call:
      trigger_cluster_visual_warning: {message: *stopping, level: danger}
    repeat: 5s
    priority: 98
  emergency_call:
    when: driver_lost and get_vehicle_speed.value < 1
    call:
      trigger_emergency_call: {enabled: true, level: critical}
      trigger_voice_prompt: {message: {en: Help has been called, ko: 긴급 구조를 요청했습니다}, level: warning}
    repeat: 30min
    priority: 99

  # Someone left in the car: a rear seat is taken, and the cabin camera clearly sees no driver

  left_behind:
    when: >
      get_rear_occupant_status.value == true and get_rear_occupant_status.confidence >= $confident
      and get_driver_gaze_direction.direction == unknown for $left_behind
      and gaze_sure
      and get_driver_drowsiness_status.value == false and get_vehicle_speed.value < 1
    call:
      trigger_voice_prompt: {message: {en: Check the rear seat, ko: 뒷좌석을 확인하세요}, level: danger}
      emit_external_pedestrian_alert: {enabled: true, level: mid}
      activate_hazard_warning_signals: {enabled: true}
    repeat: 1min
    priority: 80
  left_behind_long:
    when: >
      get_rear_occupant_status.value == true and get_rear_occupant_status.confidence >= $confident
      and get_driver_gaze_direction.direction == unknown for $left_behind_long
      and gaze_sure
      and get_driver_drowsiness_status.value == false and get_vehicle_speed.value < 1
    call:
      emit_external_pedestrian_alert: {enabled: true, level: high}
      control_window_and_sunroof: {target: all, action: vent}
      escalate_warning_level: {level: critical}
    repeat: 1min
    priority: 86
  left_behind_help:
    when: >
      get_rear_occupant_status.value == true and get_rear_occupant_status.confidence >= $certain
      and get_driver_gaze_direction.direction == unknown for $left_behind_help
      and gaze_sure
      and get_driver_drowsiness_status.value == false and get_vehicle_speed.value < 1
    call:
      trigger_emergency_call: {enabled: true, level: high}
    priority: 87

  # The road and other traffic

  poor_visibility:
    when: get_driving_environment.visibility_level == poor and moving
    call:
      trigger_navigation_notification: {message: {en: Poor visibility. Slow down, ko: 가시거리가 짧습니다. 감속하세요}, level: warning}
    repeat: 20min
    priority: 32
  slippery:
    when: get_road_surface_friction.level == low
    call:
      trigger_navigation_notification: {message: {en: Slippery road. Slow down, ko: 노면이 미끄럽습니다. 감속하세요}, level: danger}
      adjust_seat_bolster_firmness: {level: mid}
    repeat: 20min
    priority: 34
  slippery_and_poor_visibility:
    when: get_road_surface_friction.level == low and get_driving_environment.visibility_level == poor
    call:
      trigger_navigation_notification:
        message: {en: Slippery road and poor visibility. Slow down, ko: 노면이 미끄럽고 가시거리가 짧습니다. 감속하세요}
        level: danger
    repeat: 20min
    priority: 35
  incident:
    when: >
      get_v2x_traffic_info.incident_level == mid and not (get_v2x_traffic_info.incident_level == mid for 10s)
      or get_v2x_traffic_info.incident_level == high and not (get_v2x_traffic_info.incident_level == high for 10s)
    call:
      trigger_navigation_notification: {message: {en: Incident ahead, ko: 전방에 돌발 상황이 있습니다}, level: warning}
    priority: 52
  road_hazard:
    when: >
      get_external_environmental_hazards.hazards.length > 0
      and get_external_environmental_hazards.confidence >= $confident
    call:
      trigger_hud_warning: {message: {en: Hazard ahead, ko: 전방 위험 요소 주의}, level: info}
    repeat: 1min
    priority: 18
  red_light_unseen:
    when: >
      get_v2x_traffic_info.signal_state == red and get_vehicle_speed.value >= 30
      and get_driver_gaze_direction.direction == down for 1.5s and gaze_sure
    call:
      trigger_voice_prompt: {message: {en: Red light ahead, ko: 전방 적색 신호입니다}, level: warning}
    repeat: 4s
    priority: 79
  emergency_vehicle:
    when: >
      get_v2x_emergency_vehicle_proximity.value == true
      and get_v2x_emergency_vehicle_proximity.confidence >= $confident
    call:
      trigger_voice_prompt: {message: {en: Give way to the emergency vehicle, ko: 긴급 차량에 길을 양보하세요}, level: warning}
    priority: 58
  trailer_sway:
    when: get_trailer_sway_status.value == true and get_trailer_sway_status.confidence >= $confident
    call:
      trigger_cluster_visual_warning: {message: {en: Trailer sway. Slow down, ko: 트레일러가 흔들립니다. 감속하세요}, level: warning}
    priority: 60
  trailer_sway_severe:
    when: get_trailer_sway_status.level >= mid and get_trailer_sway_status.confidence >= $beyond_doubt
    call:
      request_safe_mode: {enabled: true, reason: {en: Trailer sway, ko: 트레일러 흔들림}}
    hold: $slowed
    priority: 74
  trailer_sway_signals:
    when: get_trailer_sway_status.level >= mid and get_trailer_sway_status.confidence >= $confident
    call:
      activate_hazard_warning_signals: {enabled: true}
    priority: 74

  # The cabin

  stale_air:
    when: get_cabin_co2_concentration.level >= elevated
    call:
      switch_cabin_air_circulation: {mode: fresh_air}
    priority: 30
  very_stale_air:
    when: get_cabin_co2_concentration.level == high and get_driving_environment.weather == clear
    call:
      control_window_and_sunroof: {target: window, action: vent}
    priority: 31
  dirty_air:
    when: get_cabin_air_quality.level >= moderate
    call:
      activate_cabin_purification: {enabled: true, level: mid}
    priority: 11
  # Closing the vents cleans the air and makes it stale, so after each opening the CO2 has time to clear.
  keep_dirty_air_out:
    when: get_cabin_air_quality.level >= moderate and get_cabin_co2_concentration.level == normal for $air_settles
    call:
      activate_cabin_purification: {enabled: true, level: high}
      switch_cabin_air_circulation: {mode: recirculate}
    hold: 10min
    priority: 12

  # The vehicle

  battery_warm:
    when: get_ev_battery_thermal_status.level == warm
    call:
      trigger_cluster_visual_warning: {message: {en: Battery is warm, ko: 배터리 온도가 높습니다}, level: info}
    repeat: 30min
    priority: 14
  battery_hot:
    when: get_ev_battery_thermal_status.level >= hot
    call:
      trigger_cluster_visual_warning: {message: {en: Battery is hot. Speed is limited, ko: 배터리 과열로 속도를 제한합니다}, level: warning}
      request_safe_mode: {enabled: true, reason: {en: Battery overheating, ko: 배터리 과열}}
    repeat: 10min
    hold: $slowed
    priority: 42
  battery_critical:
    when: get_ev_battery_thermal_status.level == critical
    call:
      trigger_cluster_visual_warning: {message: {en: Fire risk. Stop and get out, ko: 화재 위험. 정차 후 대피하세요}, level: danger}
      trigger_voice_prompt: {message: {en: Fire risk. Stop and get out, ko: 화재 위험. 정차 후 대피하세요}, level: danger}
      activate_hazard_warning_signals: {enabled: true}
      escalate_warning_level: {level: critical}
    priority: 88
  battery_stop:
    when: get_ev_battery_thermal_status.level == critical for 10s
    call:
      execute_emergency_stop_pull_over: {enabled: true, reason: {en: Battery fire risk, ko: 배터리 화재 위험}}
      log_safety_event: {event_type: battery_critical, level: danger}
    repeat: 1h
    priority: 89
  intrusion:
    when: >
      get_vehicle_system_intrusion_status.value == true
      and get_vehicle_system_intrusion_status.confidence >= $confident
    call:
      trigger_cluster_visual_warning: {message: {en: Security alert. Speed is limited, ko: 보안 경고. 속도를 제한합니다}, level: warning}
      set_valet_mode_limitations: {enabled: true, level: low}
      log_safety_event: {event_type: intrusion, level: warning}
    repeat: 10min
    priority: 40
  intrusion_serious:
    when: >
      get_vehicle_system_intrusion_status.level >= high
      and get_vehicle_system_intrusion_status.confidence >= $beyond_doubt
    call:
      trigger_cluster_visual_warning: {message: {en: Security alert. Safe mode is on, ko: 보안 경고. 안전 모드로 전환합니다}, level: danger}
      request_safe_mode: {enabled: true, reason: {en: Network intrusion, ko: 차량 네트워크 침입}}
      set_valet_mode_limitations: {enabled: true, level: mid}
      escalate_warning_level: {level: high}
      log_safety_event: {event_type: intrusion, level: danger}
    repeat: 10min
    priority: 48
  sensor_fault:
    when: get_sensor_health_status.overall_ok == false
    call:
      trigger_cluster_visual_warning: {message: {en: Driver assistance is limited, ko: 운전자 보조 기능이 제한됩니다}, level: warning}
    repeat: 15min
    priority: 36
  sensor_fault_at_first:
    when: get_sensor_health_status.overall_ok == false and not (get_sensor_health_status.overall_ok == false for 5s)
    call:
      trigger_cluster_visual_warning: {message: {en: Driver assistance is limited, ko: 운전자 보조 기능이 제한됩니다}, level: warning}
      log_safety_event: {event_type: sensor_fault, level: warning}
    repeat: 5s
    priority: 62
