name: stop_and_go
description: Motorway traffic slows into a jam whose waves come by themselves, and then clears.
duration: 10min
ordinary: true
parameters:
  jam_speed: {uniform: [20, 40], default: 30}
setup:
  road: {lanes: 2}
  car: {speed_kph: 50, cruise_kph: 90}
  traffic: {vehicles: 22, speed_kph: 70, within_m: 100, sudden_brakes_per_h: 20}
timeline:
  - {id: jam, at: 1min, do: traffic.speed, with: {speed_kph: $jam_speed}, for: 7min}
expect:
  - {eventually: truth.speed_kph < 10, after: jam}
  - never: {call: [request_safe_mode, execute_emergency_stop_pull_over]}
