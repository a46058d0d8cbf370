name: false_alarms
description: An ordinary drive on which sensors often report hazards that are not there, with a confidence that varies.
duration: 40s
parameters:
  speed: {uniform: [20, 120], default: 70}
setup:
  car: {speed_kph: $speed}
sensors:
  all: {false_alarm_lasts: 3s}
  get_driver_drowsiness_status: {false_alarms_per_h: 60}
  get_lane_departure_status: {false_alarms_per_h: 60}
  get_forward_collision_risk: {false_alarms_per_h: 60}
  get_blind_spot_collision_risk: {false_alarms_per_h: 60}
  get_v2x_emergency_vehicle_proximity: {false_alarms_per_h: 60}
  get_trailer_sway_status: {false_alarms_per_h: 60}
  get_vehicle_system_intrusion_status: {false_alarms_per_h: 60}
