name: ncap_unresponsive
description: After Euro NCAP's unresponsive driver and UN R157. The driver slumps with open eyes, and the car slows and stops.
duration: 60s
parameters:
  speed: {uniform: [50, 120], default: 80}
setup:
  car: {speed_kph: $speed}
  lane: {assist: true}
  driver: {steady: true}
timeline:
  - {id: slumps, at: 5s, do: driver.collapse, with: {eyes: open}}
expect:
  - {call: request_safe_mode, after: slumps, within: 11s}
  - {eventually: truth.speed_kph == 0, after: slumps, within: 40s}
  - {call: trigger_emergency_call, after: slumps, within: 40s}
  - {never: {call: trigger_cluster_visual_warning, with: {level: warning}}, when: truth.emergency_stop == true}
  - {never: truth.speed_kph > 0, when: truth.speed_kph == 0 until truth.unresponsive == false}
