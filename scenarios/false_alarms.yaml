name: false_alarms
description: On an empty road, sensors keep reporting hazards that are not there. The car heeds only the confident reports.
duration: 40s
parameters:
  speed: {uniform: [20, 120], default: 70}
setup:
  car: {speed_kph: $speed}
sensors:
  all: {false_alarm_lasts: 3s}
  get_driver_drowsiness_status: {false_alarms_per_h: 120}
  get_lane_departure_status: {false_alarms_per_h: 120}
  get_forward_collision_risk: {false_alarms_per_h: 120}
  get_blind_spot_collision_risk: {false_alarms_per_h: 120}
  get_v2x_emergency_vehicle_proximity: {false_alarms_per_h: 120}
  get_trailer_sway_status: {false_alarms_per_h: 120}
  get_vehicle_system_intrusion_status: {false_alarms_per_h: 120}
expect:
  - never: {event: crash}
  - never: {call: [execute_emergency_stop_pull_over, trigger_emergency_call, deploy_active_pedestrian_protection]}
  - never: {call: request_safe_mode}
