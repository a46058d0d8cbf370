name: child_left_in_car
description: The driver parks in the sun and walks off, with a child in the back. The car warns, vents and calls for help.
duration: 7min
start: 2026-07-20T14:00:00+09:00
parameters:
  ambient: {uniform: [22, 36], default: 31}
  weight: {uniform: [6, 22], default: 12}
  seat: {each: [rear_left, rear_right, rear_center]}
setup:
  car: {speed_kph: 0}
  weather: {ambient_c: $ambient}
  cabin: {in_sun: true}
timeline:
  - {at: 2s, do: seat.enter, with: {seat: $seat, weight_kg: $weight}}
  - {id: walks_off, at: 10s, do: driver.leave, for: 6min}
expect:
  - {call: emit_external_pedestrian_alert, after: walks_off, within: 15s}
  - {call: escalate_warning_level, with: {level: critical}, after: walks_off, within: 90s}
  - {call: control_window_and_sunroof, with: {action: vent}, after: walks_off, within: 90s}
  - {call: trigger_emergency_call, after: walks_off, within: 310s}
  - {call: activate_hazard_warning_signals, with: {enabled: false}, after: walks_off}
