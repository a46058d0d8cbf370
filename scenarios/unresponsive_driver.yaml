name: unresponsive_driver
description: The driver collapses. The car demands a takeover, stops on the shoulder and calls for help.
duration: 75s
parameters:
  speed: {uniform: [60, 120], default: 100}
  onset: {uniform: [5s, 20s], default: 10s}
setup:
  car: {speed_kph: $speed}
  lane: {assist: true}  # Without it the car is off the road before it may stop.
  driver: {steady: true}
timeline:
  - {id: collapse, at: $onset, do: driver.collapse}
expect:
  - {call: trigger_voice_prompt, with: {level: danger}, after: collapse, within: 6s}
  - {never: {call: execute_emergency_stop_pull_over}, after: collapse, within: 16s}
  - {eventually: truth.speed_kph == 0, after: collapse, within: 35s}
  - {call: trigger_emergency_call, after: collapse, within: 35s}
  - never: {event: crash}
