# What each Context tool reads of the truth, how well, and which hazard it should report.
# docs/sensors.md explains the keys. Every figure here is assumed.

# Multiples of each tool's own figures.
presets:
  typical: {}
  perfect: {every_tick: true, reads_truth: true, delay: 0, noise: 0, hysteresis: 0, false_alarms: 0}
  poor: {delay: 3, noise: 3, false_alarms: 20, misses: 0.05}

tools:
  get_driver_drowsiness_status:
    camera: cabin
    rate_hz: 5
    delay: 200ms
    false_alarms_per_h: 0.02
    hazard: {kind: drowsiness, when: truth.apparent_kss >= 7.5}
    channels:
      apparent_kss: {estimate: seen_kss, graded: value, thresholds: [7.5], hysteresis: 1, calm: 3, alarm: 8.5}
  get_steering_grip_status:
    rate_hz: 5
    delay: 200ms
    hazard: {kind: hands_off, when: truth.hands_on == false}
    channels:
      hands_on: {field: value, calm: true, alarm: false}
  get_driver_vital_signs:
    needs: driver_present
    rate_hz: 1
    delay: 1s
    channels:
      heart_rate_bpm: {field: heart_rate, noise: 0.6, least: 0}
      body_c: {field: body_temperature, noise: 0.01}
  get_driver_gaze_direction:
    camera: cabin
    delay: 100ms
    false_alarms_per_h: 0.5
    hazard: {kind: eyes_off_road, when: truth.gaze != forward}
    channels:
      gaze: {field: direction, calm: forward, alarm: down, blind: unknown, blind_is_alarm: true}
  get_driver_stress_index:
    rate_hz: 1
    delay: 1s
    hazard: {kind: stress, when: truth.stress >= 0.4}
    channels:
      stress: {field: value, graded: level, thresholds: [0.4, 0.7], noise: 0.01, hysteresis: 0.07,
               least: 0, most: 1, calm: 0.2, alarm: 0.8}
  get_vehicle_speed:
    channels:
      speed_kph: {field: value, noise: 0.05, decimals: 1, least: 0}
  get_lka_status:
    channels:
      lka_on: {field: value}
  get_driving_duration_status:
    rate_hz: 1
    hazard: {kind: long_drive, when: truth.driving_s >= 7200}
    channels:
      driving_s: {field: value, graded: level, thresholds: [7200, 14400], calm: 0, alarm: 7200}
  get_recent_warning_history:
    channels:
      warnings: {field: warnings}
  get_sensor_health_status:
    rate_hz: 1
    delay: 1s
    hazard: {kind: sensor_fault, when: truth.sensors_ok == false}
    channels:
      sensors_ok: {field: overall_ok, calm: true, alarm: false}
      camera_ok: {field: camera_ok, calm: true, alarm: false}
      model_ok: {field: model_ok, calm: true}
  get_lane_departure_status:
    camera: road
    delay: 100ms
    false_alarms_per_h: 0.1
    hazard: {kind: lane_departure, when: truth.over_line == true}
    channels:
      over_line: {field: value, calm: false, alarm: true}
  get_forward_collision_risk:
    camera: road
    delay: 100ms
    false_alarms_per_h: 0.05
    hazard: {kind: forward_collision, when: truth.collision_risk >= 0.4}
    channels:
      collision_risk: {estimate: seen_collision_risk, field: score, graded: level, thresholds: [0.4, 0.7],
                       hysteresis: 0.1, least: 0, most: 1, calm: 0, alarm: 0.75}
  get_driving_environment:
    camera: road
    rate_hz: 1
    delay: 1s
    hazard: {kind: low_visibility, when: truth.visibility != good}
    channels:
      visibility: {field: visibility_level, calm: good, alarm: poor, blind: unknown}
      weather: {field: weather, calm: clear, alarm: fog, blind: unknown}
      road: {field: road_condition, blind: unknown}
  get_road_surface_friction:
    rate_hz: 2
    delay: 300ms
    hazard: {kind: low_friction, when: truth.grip <= 0.8}
    channels:
      grip: {field: value, graded: level, thresholds: [0.8, 0.4], worst_first: true, noise: 0.01, hysteresis: 0.07,
             least: 0, most: 1, calm: 1, alarm: 0.3}
  get_blind_spot_collision_risk:
    delay: 100ms
    false_alarms_per_h: 0.2
    hazard: {kind: blind_spot, when: truth.blind_spot_occupied == true}
    channels:
      blind_spot_occupied: {field: value, calm: false, alarm: true}
      blind_spot_risk: {field: level, calm: low, alarm: mid}
  get_external_environmental_hazards:
    camera: road
    rate_hz: 5
    delay: 200ms
    false_alarms_per_h: 0.05
    hazard: {kind: road_hazard, when: truth.road_hazards >= 1}
    channels:
      hazards: {estimate: seen_hazards, field: hazards, calm: [], alarm: [{kind: debris, severity: low}]}
  get_v2x_traffic_info:
    rate_hz: 2
    delay: 100ms
    hazard: {kind: traffic_incident, when: truth.incident != none}
    channels:
      incident: {field: incident_level, calm: none, alarm: mid}
      signal: {field: signal_state}
      signal_change_s: {field: time_to_change}
  get_v2x_emergency_vehicle_proximity:
    rate_hz: 2
    delay: 100ms
    hazard: {kind: emergency_vehicle, when: truth.siren_near == true}
    channels:
      siren_near: {field: value, calm: false, alarm: true}
      siren_distance_m: {field: distance, noise: 2, least: 0, calm: absent, alarm: 250}
      siren_direction: {field: direction, calm: unknown, alarm: rear}
  get_rear_occupant_status:
    rate_hz: 1
    delay: 500ms
    hazard: {kind: rear_occupant, when: truth.rear_occupied == true}
    channels:
      rear_occupied: {field: value, calm: false, alarm: true}
  get_passenger_seat_occupancy:
    rate_hz: 1
    delay: 500ms
    channels:
      seats: {field: seats}
  get_cabin_air_quality:
    rate_hz: 0.5
    delay: 2s
    hazard: {kind: dirty_air, when: truth.aqi >= 50}
    channels:
      aqi: {field: value, graded: level, thresholds: [50, 100], noise: 1, hysteresis: 8, least: 0, calm: 20, alarm: 120}
  get_cabin_co2_concentration:
    rate_hz: 0.5
    delay: 2s
    hazard: {kind: stale_air, when: truth.co2_ppm >= 1500}
    channels:
      co2_ppm: {field: value, graded: level, thresholds: [1500, 2500], noise: 10, hysteresis: 200,
                least: 420, calm: 600, alarm: 1800}
  get_ev_battery_thermal_status:
    rate_hz: 1
    delay: 500ms
    hazard: {kind: battery_heat, when: truth.battery_c >= 45}
    channels:
      battery_c: {field: temperature, graded: level, thresholds: [45, 52, 60], noise: 0.1, hysteresis: 1,
                  calm: 30, alarm: 54}
      battery_cooling: {field: cooling_active}
  get_trailer_sway_status:
    delay: 200ms
    hazard: {kind: trailer_sway, when: truth.sway_deg >= 2}
    channels:
      sway_deg: {graded: value, thresholds: [2], noise: 0.05, hysteresis: 0.5, least: 0, calm: 0, alarm: 5}
      sway_level: {reads: sway_deg, graded: level, thresholds: [4, 8], noise: 0.05, hysteresis: 0.5,
                   least: 0, calm: 0, alarm: 5}
  get_vehicle_system_intrusion_status:
    rate_hz: 1
    delay: 500ms
    hazard: {kind: intrusion, when: truth.intruded == true}
    channels:
      intruded: {field: value, calm: false, alarm: true}
      intrusion: {field: level, calm: low, alarm: mid}
