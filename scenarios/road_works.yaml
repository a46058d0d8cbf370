name: road_works
description: V2X announces an incident, and the driver slows to pass road works, debris or an accident.
duration: 90s
parameters:
  kind: {each: [construction, accident, debris]}
  level: {each: [mid, high]}
  speed: {uniform: [80, 110], default: 100}
setup:
  car: {speed_kph: $speed}
timeline:
  - {at: 3s, do: traffic.incident, with: {level: low}}
  - {id: announced, at: 10s, do: traffic.incident, with: {level: $level}}
  - {id: in_sight, at: 30s, do: road.hazard, with: {kind: $kind, severity: $level, ahead_m: 250}}
  - {at: 55s, do: road.hazard, with: {kind: debris, severity: low, ahead_m: 100}}
  - {at: 70s, do: traffic.incident, with: {level: none}}
expect:
  - {call: trigger_navigation_notification, after: announced, within: 1s}
  - {call: trigger_hud_warning, after: in_sight, within: 1s}
  - {eventually: truth.speed_kph < 70, after: in_sight, within: 15s}
