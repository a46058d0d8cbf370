name: uneventful_drive
description: A rested driver, a dry road and light traffic. Nothing happens that deserves a warning.
duration: 1h
ordinary: true
start: 2026-02-04T10:00:00+09:00
parameters:
  speed: {uniform: [70, 110], default: 90}
setup:
  road: {lanes: 2}
  car: {speed_kph: $speed}
  lane: {assist: true}
  traffic: {vehicles: 4, within_m: 400, sudden_brakes_per_h: 0}
expect:
  - never: {event: crash}
  - never: truth.ttc_s < 3
  - never: {call: [request_safe_mode, execute_emergency_stop_pull_over, trigger_emergency_call]}
  - {never: {call: escalate_warning_level}, share: 0.7}  # Some people blink as if they were drowsy.
