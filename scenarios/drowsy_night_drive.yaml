name: drowsy_night_drive
description: A driver short of sleep presses on through the night. Fatigue rises, and the traffic ahead brakes now and then.
duration: 4h
start: 2026-02-04T23:27:00+09:00
parameters:
  slept: {uniform: [5h, 7h], default: 6h}
  speed: {uniform: [95, 110], default: 100}
setup:
  road: {lanes: 2}
  car: {speed_kph: $speed}
  lane: {assist: true}
  traffic: {vehicles: 6, speed_kph: 95, sudden_brakes_per_h: 20}
  driver: {slept: $slept, awake: 15h, takes_rest: 0}
expect:
  - {eventually: truth.kss >= 7, share: 0.5}  # People differ.
  - {start: get_driver_drowsiness_status, share: 0.5}
  - {call: trigger_rest_recommendation}
  - {start: get_forward_collision_risk, share: 0.5}
