name: pedestrian_runs_out
description: Someone runs out from between parked cars, too near to stop for. The car raises its bonnet.
duration: 15s
parameters:
  speed: {uniform: [35, 55], default: 45}
  aside: {uniform: [1.6, 2.4], default: 2}
setup:
  car: {speed_kph: $speed}
timeline:
  - {id: runs_out, at: 5s, do: pedestrian.cross, with: {aside_m: $aside, speed_kph: 8}}
expect:
  - {call: pre_tension_safety_belts, with: {level: high}, after: runs_out, within: 500ms}
  - {call: deploy_active_pedestrian_protection, after: runs_out, within: 700ms}
  - {always: {showing: activate_hazard_warning_signals}, after: {event: crash}}
