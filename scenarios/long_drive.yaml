name: long_drive
description: A rested driver passes two or four hours at the wheel, and is reminded to take a break.
duration: 4min
start: 2026-02-04T15:00:00+09:00
parameters:
  driven: {each: [1h58min, 3h58min]}
  speed: {uniform: [80, 120], default: 100}
setup:
  car: {speed_kph: $speed}
  driver: {awake: 7h, driven: $driven, takes_rest: 0}
draws: {driver.blink_length: 0.5}  # so that no false drowsiness brings the advice sooner
timeline:
  - {id: passes_the_mark, at: 2min, do: traffic.overtake}
expect:
  - {call: trigger_rest_recommendation, after: passes_the_mark, within: 3s}
  - never: truth.kss >= 7
