name: blocked_camera
description: Mud or a hand covers a camera for a while. The car says so, and does not take it for a missing driver.
duration: 60s
parameters:
  camera: {each: [road, cabin]}
  lasts: {uniform: [20s, 40s], default: 30s}
setup:
  car: {speed_kph: 80}
  lead: {gap_m: 50}
timeline:
  - {id: blocked, at: 10s, do: sensor.block, with: {camera: $camera}, for: $lasts}
expect:
  - {call: trigger_cluster_visual_warning, after: blocked, within: 10s}
  - {stop: get_sensor_health_status, after: blocked}
  - never: {call: [execute_emergency_stop_pull_over, escalate_warning_level]}
