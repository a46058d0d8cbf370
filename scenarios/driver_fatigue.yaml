name: driver_fatigue
description: A driver who is nearly too sleepy becomes so, is advised to rest, and takes a nap.
duration: 35min
start: 2026-02-05T02:00:00+09:00
parameters:
  speed: {uniform: [80, 110], default: 100}
  kss: {uniform: [8, 8.8], default: 8.2}
  onset: {uniform: [30s, 3min], default: 1min}
setup:
  car: {speed_kph: $speed}
  driver: {slept: 5h, awake: 18h, driven: 1h, kss: 6.4, takes_rest: 1}
timeline:
  - {id: drowsy, at: $onset, do: driver.sleepiness, with: {kss: $kss}}
expect:
  - {start: get_driver_drowsiness_status, share: 0.5}  # The camera goes by blinks, which differ between people.
  - {call: trigger_drowsiness_alert_sound, share: 0.5}
  - {call: trigger_rest_recommendation, share: 0.5}
  - {event: driver.rests, share: 0.5}
  - never: {call: execute_emergency_stop_pull_over}
