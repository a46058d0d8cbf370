name: cut_out
description: The van ahead swerves into the next lane, and reveals a car that stands in ours.
duration: 35s
parameters:
  speed: {uniform: [80, 100], default: 90}
  reveals_at: {uniform: [85, 115], default: 90}
setup:
  road: {lanes: 3}
  car: {lane: 2, speed_kph: $speed}
  driver: {headway_s: 1.2}
  actors:
    van: {kind: van, ahead_m: 36}
    wreck: {kind: car, ahead_m: 400, speed_kph: 0}
timeline:
  - {id: cuts_out, when: actors.wreck.ahead_m < $reveals_at, do: actor.change_lane, with: {actor: van, to: left, takes: 2.5s}}
expect:
  - {never: {start: get_forward_collision_risk}, within: 8s}
  - {eventually: truth.speed_kph < 1, after: cuts_out}
  - {call: trigger_hud_warning, after: cuts_out, within: 3s, share: 0.6}
