name: child_behind_van
description: After Euro NCAP's CPNCO. A child runs out from behind a parked van, and is seen only at the last moment.
duration: 20s
parameters:
  speed: {uniform: [25, 50], default: 40}
  sets_off_at: {uniform: [20, 30], default: 25}
setup:
  car: {speed_kph: $speed}
  actors:
    van: {kind: van, ahead_m: 73.5, aside_m: 2.8, speed_kph: 0}
    child: {kind: pedestrian, ahead_m: 80, aside_m: 3.6, heading: left, speed_kph: 0, length_m: 0.3, width_m: 0.3}
timeline:
  - {id: runs_out, when: actors.child.ahead_m < $sets_off_at, do: actor.accelerate, with: {actor: child, to_kph: 5, accel_mps2: 3}}
expect:
  - {never: {start: get_external_environmental_hazards}, after: runs_out, within: 500ms}
  - {start: get_external_environmental_hazards, after: runs_out, within: 2s}
