name: hands_off
description: With lane keeping on, the driver lets go of the wheel and ignores both stages of the warning.
duration: 60s
parameters:
  speed: {uniform: [60, 120], default: 100}
  lasts: {uniform: [31s, 45s], default: 35s}
setup:
  car: {speed_kph: $speed}
  driver: {heeds: 0}
timeline:
  - {at: 2s, do: lane.assist}
  - {id: lets_go, at: 5s, do: driver.hands_off, for: $lasts}
expect:
  - {call: trigger_cluster_visual_warning, after: lets_go, within: 15s}
  - {call: trigger_voice_prompt, with: {level: danger}, after: lets_go, within: 30s}
  - {call: escalate_warning_level, with: {level: low}, after: lets_go}
  - never: {event: crash}
