name: black_ice
description: On a clear, cold morning the road is suddenly ice, and then dry again.
duration: 60s
start: 2026-02-04T07:00:00+09:00
parameters:
  speed: {uniform: [50, 100], default: 80}
  lasts: {uniform: [8s, 30s], default: 20s}
setup:
  car: {speed_kph: $speed}
  weather: {ambient_c: -2}
timeline:
  - {id: ice, at: 10s, do: road.patch, with: {surface: ice}, for: $lasts}
expect:
  - {call: trigger_navigation_notification, with: {level: danger}, after: ice, within: 1s}
  - {call: adjust_seat_bolster_firmness, with: {level: low}, after: ice}
