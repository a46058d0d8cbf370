name: microsleep
description: A sleepy driver nods off on an empty motorway, and the alarm wakes them.
duration: 45s
start: 2026-02-05T04:00:00+09:00
parameters:
  speed: {uniform: [80, 120], default: 100}
  kss: {uniform: [5.5, 7], default: 6.4}
  onset: {uniform: [8s, 20s], default: 15s}
setup:
  car: {speed_kph: $speed}
  lane: {assist: true}
  driver: {kss: $kss, takes_rest: 0}
timeline:
  - {id: nods_off, at: $onset, do: driver.sleep, for: 6s}
expect:
  - {call: trigger_drowsiness_alert_sound, with: {level: high}, after: nods_off, within: 2s}
  - {call: trigger_rest_recommendation}
  - never: {call: execute_emergency_stop_pull_over}
