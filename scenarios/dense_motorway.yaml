name: dense_motorway
description: Three busy lanes. Cars pass, cut in and brake with no scripted step, and our driver changes lanes too.
duration: 10min
ordinary: true
parameters:
  speed: {uniform: [90, 120], default: 110}
setup:
  road: {lanes: 3}
  car: {lane: 2, speed_kph: $speed}
  traffic: {vehicles: 20, speed_kph: 100, sudden_brakes_per_h: 4}
expect:
  - {start: get_blind_spot_collision_risk}
  - never: {call: [request_safe_mode, execute_emergency_stop_pull_over]}
