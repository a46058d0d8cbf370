name: system_intrusion
description: An intruder gains ground on the car's network until safe mode shuts them out.
duration: 150s
parameters:
  speed: {uniform: [60, 120], default: 100}
  rising: {uniform: [8s, 30s], default: 15s}
setup:
  car: {speed_kph: $speed}
timeline:
  - {id: intrusion, at: 10s, do: network.intrude, with: {rising_every: $rising}}
expect:
  - {call: log_safety_event, after: intrusion, within: 2s}
  - {call: request_safe_mode, with: {enabled: true}, after: intrusion, within: 65s}
  - {stop: get_vehicle_system_intrusion_status, after: intrusion}
  - {call: request_safe_mode, with: {enabled: false}, after: intrusion}
