# When each tool's animation starts and stops. docs/animations.md explains the keys.
# Times under `assumed` are ours: the registry names those ends, and gives them no time.

# A level's severity follows from its field's whole enum. `unknown` has none.
severities:
  - {info: 0, warning: 1, danger: 2}
  - {safe: 0, warning: 1, danger: 2}
  - {normal: 0, warning: 1, danger: 2}
  - {low: 0, mid: 1, high: 2}
  - {low: 0, mid: 1, high: 2, critical: 3}
  - {none: 0, low: 1, mid: 2, high: 3}
  - {good: 0, moderate: 1, poor: 2}
  - {normal: 0, elevated: 1, high: 2}
  - {normal: 0, warm: 1, hot: 2, critical: 3}
  - {high: 2, critical: 3}
  - {warning: 1, danger: 2}

tools:
  # Context tools

  get_driver_drowsiness_status:
    label: Drowsiness
    group: driver
    start: {becomes: value == true}
    stop: value == false
  get_steering_grip_status:
    label: Hands off wheel
    group: driver
    start: {becomes: value == false}
    stop: value == true
  get_driver_vital_signs:
    label: Vital signs
    group: driver
    units: {heart_rate: bpm, body_temperature: °C}
    steps: {heart_rate: 3, body_temperature: 0.1}
    start: {changes: [heart_rate, body_temperature]}
  get_driver_gaze_direction:
    label: Gaze off road
    group: driver
    start: {changes: direction}
    stop: direction == forward
    emphasis: direction != forward
  get_driver_stress_index:
    label: Stress
    group: driver
    steps: {value: 0.1}
    start: {changes: [level, value]}
    stop: level == low
    emphasis: level == high
    severity: level

  get_vehicle_speed:
    label: Speed
    group: driving
    units: {value: km/h}
    steps: {value: 1}
    start: {changes: value}
  get_lka_status:
    label: Lane keeping assist
    group: driving
    start: {becomes: value == true}
    stop: value == false
  get_driving_duration_status:
    label: Time at the wheel
    group: driving
    units: {value: s}
    steps: {value: 60}
    start: {changes: [level, value]}
    stop: level == low
    emphasis: level == high
    severity: level
  get_recent_warning_history:
    label: Warning history
    group: driving
    start: {gains: warnings}
    severity: {of: warnings.severity, take: first}
  get_sensor_health_status:
    label: Sensor fault
    group: driving
    start: {becomes: overall_ok == false or camera_ok == false or model_ok == false}
    stop: overall_ok == true and camera_ok == true and model_ok == true

  get_lane_departure_status:
    label: Lane departure
    group: road
    start: {becomes: value == true}
    stop: value == false
  get_forward_collision_risk:
    label: Collision risk
    group: road
    steps: {score: 0.1}
    start: {changes: level, rises: score}
    stop: level == low
    emphasis: level == high
    severity: level
  get_driving_environment:
    label: Weather
    group: road
    start: {changes: [weather, road_condition, visibility_level]}
    severity: visibility_level
  get_road_surface_friction:
    label: Road friction
    group: road
    steps: {value: 0.1}
    start: {changes: level, falls: value}
    stop: level == high
    emphasis: level == low
    severity: {of: level, scale: {high: 0, mid: 1, low: 2}}
  get_blind_spot_collision_risk:
    label: Blind spot
    group: road
    start: {becomes: value == true, rises: level}
    stop: value == false and level == low
    severity: level
  get_external_environmental_hazards:
    label: Road hazards
    group: road
    start: {becomes: hazards.length > 0}
    stop: hazards.length == 0
    severity: {of: hazards.severity, take: worst}

  get_v2x_traffic_info:
    label: Signals and incidents
    group: surroundings
    units: {time_to_change: s}
    start: {changes: [signal_state, incident_level]}
    transition: {changes: signal_state}
    stop: incident_level == none
    emphasis: incident_level == high
    severity: incident_level
  get_v2x_emergency_vehicle_proximity:
    label: Emergency vehicle
    group: surroundings
    units: {distance: m}
    start: {becomes: value == true}
    stop: value == false
  get_rear_occupant_status:
    label: Rear occupant
    group: surroundings
    start: {becomes: value == true}
    stop: value == false
  get_passenger_seat_occupancy:
    label: Seats
    group: surroundings
    units: {seats.weight: kg}
    keys: {seats: seat}
    start: {changes: seats.occupied}

  get_cabin_air_quality:
    label: Air quality
    group: vehicle
    units: {value: AQI}
    start: {changes: level}
    stop: level == good
    emphasis: level == poor
    severity: level
  get_cabin_co2_concentration:
    label: Cabin CO2
    group: vehicle
    units: {value: ppm}
    start: {changes: level}
    stop: level == normal
    emphasis: level == high
    severity: level
  get_ev_battery_thermal_status:
    label: Battery heat
    group: vehicle
    units: {temperature: °C}
    steps: {temperature: 1}
    start: {changes: level, rises: temperature}
    stop: level == normal
    emphasis: level == critical
    severity: level
  get_trailer_sway_status:
    label: Trailer sway
    group: vehicle
    start: {becomes: value == true}
    stop: value == false
    severity: level
  get_vehicle_system_intrusion_status:
    label: Network intrusion
    group: vehicle
    start: {becomes: value == true, rises: level}
    stop: value == false and level == low
    severity: level

  # Actions

  trigger_steering_vibration:
    label: Wheel vibration
    group: alerts
    start: call
    timer: {field: duration_ms, assumed: 1s}
    severity: level
    repeat: 3s
  trigger_drowsiness_alert_sound:
    label: Drowsiness alarm
    group: alerts
    start: {when: enabled == true}
    stop: enabled == false
    timer: {assumed: 3s, reason: completed}
    severity: level
    repeat: 1min
    stand_down: {enabled: false, level: low}
  trigger_cluster_visual_warning:
    label: Cluster warning
    group: alerts
    start: call
    timer: {assumed: 5s}
    severity: level
    repeat: 1min
  trigger_hud_warning:
    label: HUD warning
    group: alerts
    start: call
    timer: {assumed: 2s}
    severity: level
    repeat: 5s
  trigger_voice_prompt:
    label: Voice prompt
    group: alerts
    start: call
    timer: {assumed: 3s, reason: completed}
    severity: level
    repeat: 2min
  update_ambient_mood_lighting:
    label: Ambient light
    group: alerts
    rest: {level: safe, pulse: false}
    start: {changes: level, when: pulse == true}
    stop: level == safe and pulse == false
    severity: level
    stand_down: {level: safe, pulse: false}
  release_refreshing_scent:
    label: Scent
    group: alerts
    start: {when: enabled == true}
    stop: enabled == false
    timer: {field: duration_ms}
    repeat: 15min
    stand_down: {enabled: false}

  escalate_warning_level:
    label: Warning level
    group: system
    start: call
    restart: {falls: level}
    stop: level == low
    severity: level
    stand_down: {level: low}
  request_safe_mode:
    label: Safe mode
    group: system
    start: {when: enabled == true}
    stop: enabled == false
    timer: {assumed: 2s, reason: completed}
    lasts: enabled == true
    stand_down: {enabled: false}
  log_safety_event:
    label: Safety log
    group: system
    start: call
    timer: {assumed: 500ms, reason: completed}
    severity: level
    repeat: 1min
  trigger_navigation_notification:
    label: Navigation notice
    group: system
    start: call
    timer: {assumed: 8s}
    severity: level
    repeat: 5min
  trigger_rest_recommendation:
    label: Rest advice
    group: system
    start: call
    severity: level
    repeat: 15min

  pre_tension_safety_belts:
    label: Belt tensioner
    group: control
    start: {when: enabled == true}
    stop: enabled == false
    timer: {assumed: 1s, reason: completed}
    severity: level
    lasts: enabled == true
    stand_down: {enabled: false, level: low}
  activate_hazard_warning_signals:
    label: Hazard lights
    group: control
    start: {when: enabled == true}
    stop: enabled == false
    timer: {field: duration_ms}
    stand_down: {enabled: false}
  execute_emergency_stop_pull_over:
    label: Emergency stop
    group: control
    start: {when: enabled == true}
    stop: enabled == false
    lasts: enabled == true
    stand_down: {enabled: false}
  adjust_seat_bolster_firmness:
    label: Seat bolsters
    group: control
    rest: {level: low}
    start: {changes: level}
    stop: level == low
    severity: level
    stand_down: {level: low}
  control_window_and_sunroof:
    label: Windows
    group: control
    start: call
    timer: {assumed: 4s, reason: completed}
    lasts: action != close
    repeat: 5min
    stand_down: {target: all, action: close}

  trigger_emergency_call:
    label: Emergency call
    group: protection
    start: {when: enabled == true}
    stop: enabled == false
    timer: {assumed: 10s, reason: completed}
    severity: level
    repeat: 30min
  trigger_ground_projection_warning:
    label: Ground projection
    group: protection
    start: call
    timer: {assumed: 3s}
    severity: level
    repeat: 3s
  emit_external_pedestrian_alert:
    label: Pedestrian alert
    group: protection
    start: {when: enabled == true}
    stop: enabled == false
    timer: {assumed: 2s, reason: completed}
    severity: level
    repeat: 3s
    stand_down: {enabled: false, level: low}
  deploy_active_pedestrian_protection:
    label: Pedestrian protection
    group: protection
    start: {when: enabled == true}
    stop: enabled == false
    timer: {assumed: 1s, reason: completed}
    repeat: 10min

  activate_cabin_purification:
    label: Air purifier
    group: comfort
    start: {when: enabled == true}
    stop: enabled == false
    severity: level
    stand_down: {enabled: false, level: low}
  switch_cabin_air_circulation:
    label: Air circulation
    group: comfort
    rest: {mode: fresh_air}
    start: {changes: mode}
    lasts: mode == recirculate
    repeat: 5min
    stand_down: {mode: fresh_air}
  activate_wellness_massage:
    label: Massage
    group: comfort
    start: {when: enabled == true}
    stop: enabled == false
    timer: {field: duration_ms}
    repeat: 30min
    stand_down: {enabled: false}
  set_valet_mode_limitations:
    label: Valet mode
    group: comfort
    start: {when: enabled == true}
    stop: enabled == false
    severity: level
    stand_down: {enabled: false, level: low}
