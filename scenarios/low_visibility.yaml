name: low_visibility
description: Fog closes in and the camera grows unsure. Later a standing queue looms out of it.
duration: 3min
start: 2026-02-04T06:30:00+09:00
parameters:
  speed: {uniform: [80, 110], default: 100}
  density: {uniform: [0.6, 0.9], default: 0.75}
setup:
  car: {speed_kph: $speed}
  weather: {ambient_c: 4}
timeline:
  - {id: fog, at: 10s, do: weather.change, with: {sky: fog, intensity: $density}}
  - {id: queue, at: 140s, do: lead.cut_in, with: {gap_m: 120, speed_kph: 0}}
expect:
  - {call: trigger_navigation_notification, after: fog, within: 45s}
  - {eventually: get_forward_collision_risk.confidence < 0.7, after: fog, within: 1min}
  - {eventually: truth.speed_kph < 1, after: queue}
