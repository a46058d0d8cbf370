name: sudden_braking
description: The car ahead brakes hard while the driver looks down.
duration: 60s
parameters:
  speed: {uniform: [70, 110], default: 90}
  gap: {uniform: [28, 48], default: 42}
  decel: {uniform: [4, 8], default: 6}
  glance: {uniform: [2s, 4s], default: 3s}
setup:
  car: {speed_kph: $speed}
  lead: {gap_m: $gap}
  driver: {headway_s: ($gap - 2.5) * 3.6 / $speed}  # so that they keep that gap
timeline:
  - {id: glance, at: 29s, do: driver.look, with: {direction: down}, for: $glance}
  - {id: brake, after: glance, delay: 1s, do: lead.brake, with: {decel_mps2: $decel}, for: 12s}
expect:
  - {showing: get_driver_gaze_direction, after: glance, within: 500ms}
  - {start: get_forward_collision_risk, after: brake, within: 3s, share: 0.7}  # The early warning may forestall it.
  - {call: trigger_hud_warning, after: brake, within: 3s}
  - {never: {call: trigger_hud_warning}, when: truth.speed_kph < 3 or truth.crashed == true for 200ms}
