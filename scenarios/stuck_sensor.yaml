name: stuck_sensor
description: The collision sensor freezes, and misses the braking of the car ahead. The driver has been told not to rely on it.
duration: 50s
parameters:
  speed: {uniform: [60, 90], default: 80}
  decel: {uniform: [3, 6], default: 5}
setup:
  car: {speed_kph: $speed}
  lead: {gap_m: 45}
timeline:
  - {id: sticks, at: 5s, do: sensor.stick, with: {tool: get_forward_collision_risk}, for: 35s}
  - {id: brake, at: 20s, do: lead.brake, with: {decel_mps2: $decel}, for: 8s}
expect:
  - {call: trigger_cluster_visual_warning, after: sticks, within: 10s}
  - {never: {start: get_forward_collision_risk}, after: brake, within: 15s}
  - {event: driver.brakes, after: brake, within: 4s}
