name: battery_overheating
description: The cooling fails on a hot day and a cell shorts. The car warns, limits its speed and at last stops.
duration: 10min
start: 2026-07-20T14:00:00+09:00
parameters:
  ambient: {uniform: [28, 40], default: 35}
  heat: {uniform: [35, 80], default: 45}
setup:
  car: {speed_kph: 100}
  weather: {ambient_c: $ambient}
  battery: {temperature_c: 41}
timeline:
  - {at: 10s, do: battery.cooling_fails}
  - {id: short, at: 20s, do: battery.fault, with: {heat_w: $heat}}
expect:
  - {call: trigger_cluster_visual_warning, with: {level: info}, after: short, within: 2min}
  - {call: request_safe_mode, with: {enabled: true}, after: short, within: 5min}
  - {call: execute_emergency_stop_pull_over, with: {enabled: true}, after: short}
  - never: truth.battery_c > 65 and truth.speed_kph > 0
