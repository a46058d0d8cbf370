name: model_failure
description: The perception model stops and restarts. Meanwhile every camera tool is blind, and V2X still works.
duration: 60s
parameters:
  speed: {uniform: [50, 110], default: 80}
  lasts: {uniform: [20s, 40s], default: 30s}
setup:
  car: {speed_kph: $speed}
timeline:
  - {id: fails, at: 10s, do: sensor.model_fails, for: $lasts}
  - {id: siren, after: fails, delay: 10s, do: traffic.emergency_vehicle}
expect:
  - {call: trigger_cluster_visual_warning, after: fails, within: 10s}
  - {call: trigger_voice_prompt, after: siren, within: 1s}
  - never: {call: [execute_emergency_stop_pull_over, escalate_warning_level]}
