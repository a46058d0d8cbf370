name: uneventful_drive
description: A rested driver, a dry road and light traffic. Nothing happens that deserves a warning.
ordinary: true
duration: 1h
start: 2026-02-04T10:00:00+09:00
parameters:
  speed: {uniform: [70, 110], default: 90}
setup:
  car: {speed_kph: $speed}
  lead: {gap_m: 70}
  driver: {glance_every: 20s}
timeline:
  - {id: overtaken, every: {exponential: 1min}, do: traffic.overtake}
  - {id: easing, every: {exponential: 5min}, do: lead.brake, with: {decel_mps2: {uniform: [0.3, 1]}, to_kph: 60}, for: 8s}
expect:
  - never: {event: crash}
  - never: truth.ttc_s < 3
  - never: {call: [request_safe_mode, execute_emergency_stop_pull_over, trigger_emergency_call, escalate_warning_level]}
